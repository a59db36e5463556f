"""Work out how a table's text is laid out: its separator, its header, and where its rows lie."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sparsebench.core.errors import InputError

SPACES = " "
BLANKS = " \t\r,;|\"'\xa0\x1a"  # a line of nothing else is empty
MISSING = {
    "",
    "-",
    "–",
    "--",
    "?",
    ".",
    "na",
    "n/a",
    "n.a.",
    "nd",
    "n.d.",
    "nan",
    "null",
    "inf",
    "-inf",
}

_SAMPLE_LINES, _FEWEST_LINES, _SAMPLE_CHARACTERS = 100, 10, 20_000
_SAMPLE_COLUMNS = 200
_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")
_NUMERIC = re.compile(r"[-+−(]?[.,]?\d[\d.,' \xa0\u202f’]*([eEdD][-+−]?\d+)?\)?")
_ERROR_CODE = re.compile(r"#(N/?[A-Z]\b|[^\s,;]+[!?]|##+([,;\t]|$))")
_UNIT = re.compile(
    r"[(\[].*|[-–]?|.*[/°%²³^].*|[GMkcmµμunp]?([msglLVAWJNKM]|Hz|Pa|mol|eV|Ohm|Ω)"
    r"|h|min|yr|years?|days?|counts?|a\.u\.|deg|rad|ppm"
)


class Hints(NamedTuple):
    """What the user has said of the layout. `names` are columns that the header should have."""

    names: list[str]
    delimiter: str | None = None
    header: bool | None = None
    skip: int | list[int] | None = None


class Line(NamedTuple):
    number: int
    start: int  # in the text
    text: str


class Layout(NamedTuple):
    text: str
    delimiter: str
    names: list[str]  # one per column, empty if it has none
    has_header: bool
    first: Line  # of data
    end: int  # of the last row, in the text
    last_heading: int  # a line further down that could head the table instead, or 0


def split(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return [cell.strip() for cell in line.split(None if delimiter == SPACES else delimiter)]
    line = line.replace("\t", " ").strip() if delimiter == SPACES else line
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # an endless quotation, which is reported when the cells are parsed
        cells = [line]
    return [cell.strip() for cell in cells]


def lines_of(text: str, start: int = 0, number: int = 1) -> Iterator[Line]:
    for count, found in enumerate(_LINE.finditer(text, start), number):
        yield Line(count, found.start(), found[1])


def is_numeric(cell: str) -> bool:
    return _NUMERIC.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING or _ERROR_CODE.match(cell) is not None


def is_word(cell: str) -> bool:
    """Not a number, with or without a currency or a bound, nor a stand-in for one."""
    stand_in = is_missing(cell) or cell.lower() in ("none", "true", "false") or cell.startswith("<")
    return not stand_in and not is_numeric(cell.strip("$€£¥%<>≤≥~ "))


def find_layout(text: str, path: Path, hints: Hints) -> Layout:
    text = _without(text, hints.skip, path)
    sample, comment = _sample(text)
    if not sample:
        raise InputError(f"{path}: the file has no data")
    if (count := sample[0].text.strip(BLANKS)).isdecimal() and len(sample) > 1:
        below = sum(_has_content(line.text) for line in lines_of(text, sample[1].start))
        if below == int(count):  # the first line only counts the rows
            sample = sample[1:]
    with_digits = [line.text for line in sample if re.search(r"\d", line.text)]
    delimiter = hints.delimiter or _delimiter((with_digits or [line.text for line in sample])[-50:])
    rows = [split(line.text, delimiter) for line in sample]
    heading = _Heading(rows, delimiter, path)
    names, first = heading.find(hints)
    if first >= len(sample):
        raise InputError(f"{path}: the file has no data below its header")
    if not names and comment and comment.number < sample[first].number:  # as NumPy writes it
        options = [split(comment.text.lstrip("# "), delimiter), split(comment.text, delimiter)]
        names = next((cells for cells in options if len(cells) == heading.width), [])
    names = heading.aligned(names, first, sample[-1].text)
    lower = [i for i in range(first + 1, len(rows) - 1) if heading.is_header(rows[i])]
    end = _end_of_rows(text, sample[first].start, heading)
    if text.find("#", sample[first].start, end) >= 0:
        text = re.sub(r"(?<![^\r\n])[ \t]*#[^\r\n]*", _blank_if_comment, text)
    padded = names + [""] * (heading.width - len(names))
    last_heading = sample[lower[-1]].number if lower else 0
    return Layout(text, delimiter, padded, bool(names), sample[first], end, last_heading)


def _without(text: str, skip: int | list[int] | None, path: Path) -> str:
    """The lines that are passed over stay as empty ones, so that the others keep their numbers."""
    if not skip:
        return text
    lines = re.split(r"\r\n|\r|\n", text.rstrip())
    for number in range(1, skip + 1) if isinstance(skip, int) else skip:
        if not 0 < abs(number) <= len(lines):
            raise InputError(
                f"{path}: `skip` names line {number}, but the lines are 1 to {len(lines)}"
            )
        lines[number - (number > 0)] = ""
    return "\n".join(lines)


def _is_comment(line: str) -> bool:
    """A spreadsheet's #N/A in the first column, or a row labelled #1, is not a comment."""
    start = line.lstrip()
    if not start.startswith("#") or start[1:2].isspace():
        return start.startswith("#")
    return not (_ERROR_CODE.match(start) or re.search(r"[,;\t] *[-+]?\d", start))


def _blank_if_comment(line: re.Match[str]) -> str:
    return " " * len(line[0]) if _is_comment(line[0]) else line[0]


def _has_content(line: str) -> bool:
    return bool(line.strip(BLANKS)) and not _is_comment(line)


def _sample(text: str) -> tuple[list[Line], Line | None]:
    """The first lines with content, and the last comment above the first that holds a number."""
    sample: list[Line] = []
    comment, size, has_numbers = None, 0, False
    for line in lines_of(text):
        last = sample[-1].text if sample else ""
        if last.count('"') % 2 and line.text.count('"') % 2 and re.search(r'(^|[,;\t])"', last):
            sample[-1] = sample[-1]._replace(text=f"{last} {line.text}")  # a quoted line break
        elif _has_content(line.text):
            sample.append(line)
            size += len(line.text)
            has_numbers = (
                has_numbers
                or re.search(r"(^|[\s,;|\"])[-+.]?\d[^a-zA-Z]*$", line.text[-50:]) is not None
            )
        elif _is_comment(line.text) and not has_numbers:
            comment = line
        if len(sample) >= (_FEWEST_LINES if size > _SAMPLE_CHARACTERS else _SAMPLE_LINES):
            break
    return sample, comment


def _delimiter(lines: list[str]) -> str:
    """The first separator, by order of preference, that finds about as many numbers as the best."""
    sample = [line[: 10 * _SAMPLE_COLUMNS] for line in lines]

    def numbers(delimiter: str) -> int:
        rows = [cells for line in sample if len(cells := split(line, delimiter)) > 1]
        return sum(is_numeric(cell) and " " not in cell for cells in rows for cell in cells)

    def is_even(delimiter: str) -> bool:
        widths = Counter(len(split(line, delimiter)) for line in lines[-20:])
        return len(widths) == 1

    for delimiter in "\t;|":
        if 2 * sum(delimiter in line.strip() for line in sample) >= len(sample):
            # Tabs used to align columns come in runs, or mixed with spaces.
            return (
                SPACES if delimiter == "\t" and not is_even("\t") and is_even(SPACES) else delimiter
            )
    # "1,5 2,5" has decimal commas; "1, 5" and "1,5,2" have not.
    spaced = sum(bool(re.search(r"[\d\"] +[-+\"]?\d", line)) for line in sample)
    if 2 * spaced >= len(sample) and numbers(SPACES) >= len(sample):
        tokens = [cell for line in sample[-20:] for cell in split(line, SPACES)[:-1] or [line]]
        if not any(cell.endswith(",") or cell.count(",") > 1 for cell in tokens):
            return SPACES
    return (
        ","
        if (any("," in line for line in sample[-1:]) and not numbers(SPACES)) or numbers(",")
        else SPACES
    )


class _Heading:
    """Tells a header, its units and a title from the data. A row that may be data is never skipped."""

    def __init__(self, rows: list[list[str]], delimiter: str, path: Path) -> None:
        self.rows, self.delimiter, self._path = rows, delimiter, path
        with_numbers = [row for row in rows if any(map(is_numeric, row))]
        if not with_numbers and len(rows) < 3:
            raise InputError(f"{path}: found no numbers in it")
        self.width = Counter(map(len, with_numbers or rows)).most_common(1)[0][0]
        full = [row for row in with_numbers or rows if len(row) >= self.width]
        self._typical = full[len(full) // 2 :]
        columns = list(zip(*self._typical, strict=False))[: self.width]
        self._used = sum(map(any, columns))
        shown = enumerate(columns[:_SAMPLE_COLUMNS])
        self._numeric = [j for j, cells in shown if 2 * sum(map(is_numeric, cells)) >= len(cells)]
        self._worded = [
            j
            for j, cells in enumerate(columns[:_SAMPLE_COLUMNS])
            if any(cells) and j not in self._numeric
        ]

    def _has_values(self, row: list[str]) -> bool:
        """Whether it holds a number, or a word that another row has in the same column."""
        others = [other for other in self.rows if other is not row and len(other) >= self.width]
        shared = (
            is_word(row[j]) and any(other[j] == row[j] for other in others)
            for j in self._worded
            if len(row) >= self.width
        )
        return any(map(is_numeric, row[:_SAMPLE_COLUMNS])) or any(shared)

    def is_header(self, row: list[str]) -> bool:
        if self._has_values(row) or sum(map(bool, row)) < self._used - 1:
            return False
        over_numbers = (
            [row[j] for j in self._numeric] if len(row) >= self.width and self._numeric else row
        )
        # The column of row labels that pandas writes has no name.
        needed = (len(self._numeric) or self._used) - (not row[0] and len(row) == self.width == 2)
        return sum(map(is_word, over_numbers)) >= min(2, max(needed, 1))

    def _is_units(self, row: list[str]) -> bool:
        """For a row below a header. A dash stands for no unit; other stand-ins are missing data."""
        cells = [row[j] for j in self._numeric if j < len(row) and row[j] not in ("", "-", "–")]
        return bool(cells) and all(map(is_word, cells)) and not self._has_values(row)

    def is_text(self, row: list[str], is_below: bool = False) -> bool:
        """Whether this is a title or a closing line, and not a damaged row."""
        filled = [cell for cell in row if cell] or [""]
        words, numbers = sum(map(is_word, filled)), sum(map(is_numeric, filled))
        is_phrase = " " in filled[0] or filled[0].endswith(":")
        if not is_word(filled[0]) or (is_below and 0 in self._worded and self._has_values(row)):
            return False
        if len(filled) == self._used:
            return self.delimiter == SPACES and words == len(filled) > 1 and bool(self._numeric)
        could_be_cut_short = (
            is_below and 0 in self._worded and not is_phrase and len(filled) < self._used
        )
        return (words > numbers or (is_phrase and words == numbers)) and not could_be_cut_short

    def find(self, hints: Hints) -> tuple[list[str], int]:
        """The header, if any, and the first row of data."""
        rows = self.rows

        def is_clean(row: list[str]) -> bool:
            numbers = len(row) >= self.width and all(is_numeric(row[j]) for j in self._numeric)
            return numbers and self._has_values(row)

        clean = next((i for i, row in enumerate(rows) if is_clean(row)), len(rows) - 1)
        headers = (
            [i for i in range(clean) if self.is_header(rows[i])]
            if hints.header is not False
            else []
        )
        if not self._numeric:  # a row of words that are found nowhere else may still be data
            headers = headers[:1]
        if headers:
            first = headers[-1] + 1
            first += first < clean and self._is_units(rows[first])
            return self._names_among(headers, first, hints.names), first
        first = 0
        while first < clean and hints.header is not False and self.is_text(rows[first]):
            first += 1
        while first < clean and self.is_text(rows[first]) and len(rows[first]) != self.width:
            first += 1
        if hints.header or (hints.header is None and self._counts_columns(first)):
            return rows[first], first + 1
        return [], first

    def _names_among(self, headers: list[int], first: int, wanted: list[str]) -> list[str]:
        """Several rows of words are a title and a header, or a header and its units."""
        rows = self.rows
        named = [
            i for i in headers if set(wanted) <= {cell.casefold() for cell in rows[i]}
        ] or headers
        units = sum(_UNIT.fullmatch(cell) is not None for cell in rows[named[-1]])
        has_units = len(named) > 1 and len(rows[named[-2]]) == len(rows[named[-1]]) < 2 * units
        chosen = named[-2] if has_units else named[-1]
        for row in rows[chosen + 1 : first]:
            logging.getLogger(__name__).info(
                "%s: read %r as units", self._path, ", ".join(row)[:80]
            )
        return rows[chosen]

    def _counts_columns(self, place: int) -> bool:
        """Whether this is a header of consecutive numbers, such as pandas gives unnamed columns."""
        row = self.rows[place]
        numbers = [cell for cell in row if is_numeric(cell)]
        if len(numbers) < 2 or not numbers[0].isdecimal():
            return False
        first = int(numbers[0])
        if numbers != [str(first + i) for i in range(len(numbers))]:
            return False
        if len(numbers) < len(row):
            is_a_level = any(other[-1:] == row[-1:] for other in self.rows[place + 1 :])
            return first == 0 and (not row[0] or (is_word(row[-1]) and not is_a_level))
        if first == 0 and len(row) >= 5:
            return True
        columns = zip(*self.rows[place + 1 :], strict=False)
        fractional = [not any(cell.lstrip("-").isdecimal() for cell in cells) for cells in columns]
        if any(fractional) and (first == 0 or (all(fractional) and len(row) > 2)):
            raise InputError(
                f"{self._path}: the first row, {', '.join(row[:9])}, may be a header or data; "
                "set `header: true` or `header: false`"
            )
        return False

    def aligned(self, names: list[str], first: int, last_line: str) -> list[str]:
        """A name for each column from the left, or none if this was only a title."""
        while len(names) > self.width and not names[-1]:
            names = names[:-1]
        if names and len(names) < self.width and any(self._typical[-1][len(names) :]):
            # R gives its row names no heading, and quotes them unless told not to.
            is_quoted, is_one_short = (
                last_line.lstrip().startswith('"'),
                len(names) == self.width - 1,
            )
            labels = [row[0] for row in self.rows[first:]]
            counts = labels[:3] == ["1", "2", "3"]
            if is_one_short and (
                is_quoted or 0 in self._worded or (counts and self.delimiter not in " ,")
            ):
                return ["", *names]
            if self.delimiter == SPACES and not counts:
                return []
            raise InputError(
                f"{self._path}: the header has {len(names)} names, but the rows have {self.width} values; "
                "is the separator also used inside numbers? If it is a title, or the first column has no "
                "name, pass over it with `skip:`, and choose `columns:` by position"
            )
        return [] if len(names) > self.width and self.delimiter == SPACES else names


def _end_of_rows(text: str, start: int, heading: _Heading) -> int:
    """Where the closing text begins."""
    end, newline = len(text), "\n" if "\n" in text else "\r"
    while (cut := text.rfind(newline, start, end)) >= 0:
        line = text[cut + 1 : end].strip("\r")
        if _has_content(line) and not heading.is_text(
            split(line, heading.delimiter), is_below=True
        ):
            break
        end = cut
    return end
