"""Tables for pdflatex. They need the booktabs package, and no other."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from sparsebench.report.table import Table, is_bold, printable, text_of

_TEXT = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}",
    "*": "{*}", '"': "''", "–": "--", "—": "---", "…": r"\dots{}", "‘": "`", "’": "'", "“": "``",
    "”": "''", "ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "ø": r"\o{}", "Ø": r"\O{}",
    "œ": r"\oe{}", "ł": r"\l{}", "Ł": r"\L{}", "ı": r"\i{}",
}  # fmt: skip
_MATHS = {
    "±": r"\pm", "×": r"\times", "·": r"\cdot", "−": "-", "⁄": "/", "→": r"\to", "≤": r"\le",
    "≥": r"\ge", "≈": r"\approx", "≠": r"\ne", "∞": r"\infty", "‖": r"\|", "√": r"\surd",
    "°": r"^\circ", "ℓ": r"\ell", "∇": r"\nabla", "∈": r"\in", "ε": r"\varepsilon", "λ": r"\lambda",
    "Λ": r"\Lambda", "ς": r"\varsigma", "ο": "o",
}  # fmt: skip
_GREEK_CAPITALS = "ΓΔΘΞΠΣΥΦΨΩ"  # the others look like Latin ones, and have no command
_ACCENTS = {
    "\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u",
    "\u0307": ".", "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0327": "c",
}  # fmt: skip
_SCRIPTS = {"<sub>": r"\textsubscript", "<super>": r"\textsuperscript"}

# In an average digit's width, on the page of a 10-point article with 3 points beside each column.
_LINE = {"": 66, r"\footnotesize": 78, r"\scriptsize": 84}
_BETWEEN_COLUMNS = 1.5
_WIDE_LETTERS = set("mwMW%@&—×→") | set("ABCDGHKNOQRUVXY")
_ROWS_ON_A_PAGE = 36
_LONGEST_ENTRY = 32  # a longer one is wrapped


def escaped(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", printable(text))))


def _character(character: str) -> str:
    if character in _TEXT or character.isascii():
        return _TEXT.get(character, character)
    if character in _MATHS:
        return f"${_MATHS[character]}$"
    if "α" <= character <= "ω" or character in _GREEK_CAPITALS:
        name = unicodedata.name(character).split()[-1]
        return f"$\\{name.lower() if character.islower() else name.title()}$"
    parts = unicodedata.normalize("NFKD", character)
    base, marks = parts[0], parts[1:]
    if command := _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0]):
        return f"{command}{{{escaped(parts)}}}"
    if base.isascii() and marks and all(map(unicodedata.combining, marks)):
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}" if marks[0] in _ACCENTS else escaped(base)
    if parts != character and not any(map(unicodedata.combining, parts)):
        return escaped(parts)
    return f"{{[}}U+{ord(character):04X}{{]}}"  # pdflatex has no glyph for it


def _letter_width(character: str) -> float:
    if character.isascii() or character in _WIDE_LETTERS:
        return 2 if character in _WIDE_LETTERS else 1
    return 13 if "U+" in _character(character) else 2


def _width(entry: Any) -> float:
    letters = sum(map(_letter_width, text_of(entry)))
    return min(letters * (1.15 if is_bold(entry) else 1), _LONGEST_ENTRY)


def _entry(entry: Any) -> str:
    text = escaped(text_of(entry))
    if _width(entry) >= _LONGEST_ENTRY:
        breakable = " ".join(
            escaped(word)
            if _width(word) < _LONGEST_ENTRY / 2
            else r"\allowbreak{}".join(map(escaped, word))
            for word in text_of(entry).split()
        )
        return rf"\parbox[t]{{{_LONGEST_ENTRY / 2:g}em}}{{\raggedright {breakable}\strut}}"
    return rf"\textbf{{{text}}}" if is_bold(entry) else text


def _tabular(table: Table, columns: Sequence[int], rows: list[list[Any]]) -> Iterator[str]:
    def line(row: Sequence[Any]) -> str:
        return " & ".join(_entry(row[j]) for j in columns) + r" \\"

    numeric = table.numeric()
    yield rf"\begin{{tabular}}{{{''.join('r' if numeric[j] else 'l' for j in columns)}}}"
    yield from (r"\toprule", line(table.columns), r"\midrule", *map(line, rows))
    yield from (r"\bottomrule", r"\end{tabular}")


def _widths(table: Table) -> list[float]:
    by_column = zip(table.columns, *table.rows, strict=True)
    return [max(map(_width, column)) + _BETWEEN_COLUMNS for column in by_column]


def _within_a_page(table: Table) -> Iterator[str]:
    """In smaller type if need be, and then in several parts that repeat the leading columns."""
    widths = _widths(table)
    size = next((size for size, line in _LINE.items() if sum(widths) <= line), r"\footnotesize")
    leading = list(range(table.leading))
    parts = [list(leading)]
    for j in range(table.leading, len(widths)):
        if parts[-1] != leading and sum(widths[k] for k in (*parts[-1], j)) > _LINE[size]:
            parts.append(list(leading))
        parts[-1].append(j)
    lines_in_a_row = 3 if max(widths) > _LONGEST_ENTRY else 1
    count = _ROWS_ON_A_PAGE // lines_in_a_row
    yield rf"{{{size}\setlength{{\tabcolsep}}{{3pt}}%"
    for start in range(0, max(len(table.rows), 1), count):
        for columns in parts:
            yield r"\par\medskip\noindent"
            yield from _tabular(table, columns, table.rows[start : start + count])
    yield r"\par}"


def as_latex(tables: Sequence[Table]) -> str:
    lines = []
    for table in tables:
        lines.append(f"% {escaped(table.title)}")
        if table.headings:
            table = replace(table, columns=table.headings)
            if sum(_widths(table)) > max(_LINE.values()):
                table = table.without_details()
            lines += _within_a_page(table)
        else:
            lines += _tabular(table, range(len(table.columns)), table.rows)
        lines += (
            [rf"\par{{\footnotesize {escaped(table.footer)}\par}}", ""] if table.footer else [""]
        )
    return "\n".join(lines)
