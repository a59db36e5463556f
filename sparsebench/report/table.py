"""A table, and its renderings. Text from users stays text in each."""

import csv
import io
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sparsebench.config.text import describe_value, to_cell


class Figure(NamedTuple):
    """A number as people read it, and the named values behind it for programs."""

    text: str
    value: float | None
    extras: dict[str, float | None] = {}  # noqa: RUF012


@dataclass
class Table:
    name: str
    title: str
    columns: list[str]
    rows: list[list[Any]] = field(default_factory=list)
    note: str = ""
    leading: int = 0  # columns that name the cell, which a narrow terminal shows as headings

    def records(self) -> list[dict[str, Any]]:
        """The rows with plain values; a target that was not reached is None."""
        records = []
        for row in self.rows:
            record = {}
            for column, entry in zip(self.columns, row, strict=True):
                record[column] = _finite(entry.value) if isinstance(entry, Figure) else entry
                for suffix, extra in entry.extras.items() if isinstance(entry, Figure) else ():
                    record[f"{column} {suffix}"] = _finite(extra)
            records.append(record)
        return records

    def to_pandas(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self.records())

    def texts(self) -> list[list[str]]:
        return [[_text(entry) for entry in row] for row in self.rows]

    def numeric(self) -> list[bool]:
        return [
            any(isinstance(row[j], Figure | int | float) for row in self.rows[:50])
            for j in range(len(self.columns))
        ]


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _text(entry: Any) -> str:
    if isinstance(entry, float):
        return f"{entry:.6g}"
    return entry.text if isinstance(entry, Figure) else printable(describe_value(entry))


def printable(text: str) -> str:
    """Without line breaks, or the control characters that would drive a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def number(value: float | None, style: str = ".3g") -> Figure:
    return Figure("" if value is None or math.isnan(value) else format(value, style), value)


def duration(seconds: float, *spread: float) -> str:
    """Such as "12.3 ms (11.9–13)"."""
    unit, name = (1.0, "s") if seconds >= 0.9995 else (1e-3, "ms")
    main, *ends = (f"{float(f'{value / unit:.3g}'):g}" for value in (seconds, *spread))
    return f"{main} {name}" + (f" ({'–'.join(ends)})" if ends else "")


def as_json(tables: Sequence[Table]) -> str:
    return json.dumps({table.name: table.records() for table in tables}, indent=2) + "\n"


def as_csv(tables: Sequence[Table]) -> str:
    """The first table alone, since CSV holds one."""
    records, text = tables[0].records(), io.StringIO()
    columns = list(dict.fromkeys(key for record in records for key in record)) or tables[0].columns
    rows: list[list[Any]] = [columns, *([record.get(key) for key in columns] for record in records)]
    csv.writer(text, lineterminator="\n").writerows(map(to_cell, row) for row in rows)
    return text.getvalue()


def _markdown_text(text: str) -> str:
    # An underscore inside a word starts no emphasis.
    text = re.sub(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def as_markdown(tables: Sequence[Table]) -> str:
    parts = []
    for table in tables:
        header, *rows = (
            [_markdown_text(printable(t)) for t in row] for row in [table.columns, *table.texts()]
        )
        rule = ["---:" if numeric else "---" for numeric in table.numeric()]
        grid = "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows]) if rows else ""
        parts += [f"### {_markdown_text(table.title)}", grid, _markdown_text(table.note)]
    return "\n\n".join(filter(None, parts)) + "\n"


_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
        "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}",
        "*": "{*}", "–": "--", "±": r"$\pm$", "×": r"$\times$", "λ": r"$\lambda$",
        "ε": r"$\varepsilon$", "→": r"$\to$", "≤": r"$\le$",
    }
)  # fmt: skip


def as_latex(tables: Sequence[Table]) -> str:
    """`tabular` environments for the booktabs package."""
    lines = []
    for table in tables:
        header, *rows = (
            " & ".join(printable(text).translate(_LATEX) for text in row) + r" \\"
            for row in [table.columns, *table.texts()]
        )
        alignment = "".join("r" if numeric else "l" for numeric in table.numeric())
        lines += [f"% {printable(table.title)}", rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"]
        lines += [header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
        note = printable(table.note).translate(_LATEX)
        lines += [rf"\par{{\footnotesize {note}}}\par", ""] if note else [""]
    return "\n".join(lines)


FORMATS = {"json": as_json, "csv": as_csv, "markdown": as_markdown, "latex": as_latex}
