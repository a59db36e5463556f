"""Work out how a table is laid out: its separator, its header, and where its data starts."""

import csv
import logging
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from sparsebench.core.errors import InputError

SPACES = " "

_SAMPLE = 100
_EMPTY = " \t,;|\"'\xa0\x1a"
_NUMERIC = re.compile(r"[-+−(]?[.,]?\d[\d.,' \xa0\u202f’]*([eEdD][-+−]?\d+)?\)?")
_ERROR_CODE = re.compile(r"#(N/?[A-Z]\b|[^\s,;]+[!?]|##+[,;\t])")
_STAND_INS = {"", "-", "?", "na", "n/a", "n.a.", "nd", "n.d.", "nan", "null", "none", "inf", "-inf"}
_STAND_INS |= {"true", "false"}


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]  # one per column, empty if it has none
    has_header: bool
    lines: list[str]  # the data
    line_numbers: list[int]

    def cells(self, line: str) -> list[str]:
        return split(line, self.delimiter)


def split(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return [cell.strip() for cell in line.split(None if delimiter == SPACES else delimiter)]
    line = line.replace("\t", " ").strip() if delimiter == SPACES else line
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # an endless quotation, which is then reported as not a number
        cells = [line]
    return [cell.strip() for cell in cells]


def is_numeric(cell: str) -> bool:
    return _NUMERIC.fullmatch(cell) is not None


def _is_name(cell: str) -> bool:
    """Not a value of any kind: a number, with or without a currency or a bound, or a stand-in."""
    stand_in = cell.lower() in _STAND_INS or cell.startswith("<") or _ERROR_CODE.match(cell)
    return not stand_in and not is_numeric(cell.strip("$€£¥%<>≤≥~ "))


def _delimiter(sample: list[str]) -> str:
    """The first separator, by order of preference, that finds about as many numbers as the best."""

    def numbers(delimiter: str) -> int:
        rows = [cells for line in sample if len(cells := split(line, delimiter)) > 1]
        return sum(is_numeric(cell) and " " not in cell for cells in rows for cell in cells)

    for delimiter in "\t;|":
        if 2 * sum(delimiter in line.strip() for line in sample) >= len(sample):
            # Tabs used to align columns come in runs, or mixed with spaces.
            uneven = len({len(split(line, delimiter)) for line in sample[-20:]}) > 1
            aligned = len({len(split(line, SPACES)) for line in sample[-20:]}) == 1
            return SPACES if delimiter == "\t" and uneven and aligned else delimiter
    # "1,5 2,5" has decimal commas; "1, 5" and "1,5,2" have not.
    spaced = sum(bool(re.search(r"[\d\"] +[-+\"]?\d", line)) for line in sample)
    if 2 * spaced >= len(sample) and numbers(SPACES) >= len(sample):
        tokens = [cell for line in sample[-20:] for cell in split(line, SPACES)]
        if not any(cell.endswith(",") or cell.count(",") > 1 for cell in tokens):
            return SPACES
    return "," if numbers(",") or not numbers(SPACES) else SPACES


def _counts_columns(row: list[str], body: list[list[str]], path: Path) -> bool:
    """Whether this is a header of consecutive numbers, such as pandas gives unnamed columns."""
    numbers = [cell for cell in row if is_numeric(cell)]
    if len(numbers) < 2 or not numbers[0].isdecimal():
        return False
    first = int(numbers[0])
    if numbers != [str(first + i) for i in range(len(numbers))]:
        return False
    if len(numbers) < len(row):
        return first == 0 and (not row[0] or _is_name(row[-1]))
    if first == 0 and len(row) >= 5:
        return True
    fractional = [
        not any(cell.lstrip("-").isdecimal() for cell in column)
        for column in zip(*body, strict=False)
    ]
    if any(fractional) and (first == 0 or (all(fractional) and len(row) > 2)):
        raise InputError(
            f"{path}: the first row, {', '.join(row[:9])}, may be a header or data; "
            "set `header: true` or `header: false`"
        )
    return False


def _find_header(
    rows: list[list[str]], width: int, wanted: list[str], header: bool | None, path: Path
) -> tuple[list[str], int]:
    """The header, if any, and the first row of data. A row that may be data is never skipped."""
    tail = [row for row in rows[len(rows) // 2 :] if len(row) >= width]
    numeric = [j for j in range(width) if 2 * sum(is_numeric(r[j]) for r in tail) >= len(tail)]
    used = sum(any(row[j] for row in tail) for j in range(width))
    clean = next(
        (i for i, r in enumerate(rows) if len(r) >= width and all(is_numeric(r[j]) for j in numeric)),
        len(rows) - 1,
    )  # fmt: skip
    headers = [
        i
        for i, row in enumerate(rows[:clean])
        if not any(map(is_numeric, row))
        and sum(map(bool, row)) >= used - 1
        and sum(map(_is_name, row)) >= min(2, used)
    ]
    if headers and header is not False:
        if len(headers) > 1:
            skipped = ", ".join(rows[headers[-1]])
            logging.getLogger(__name__).info(
                "%s: read %r as part of the heading", path, skipped[:80]
            )
        # Several rows of words are a title and a header, or a header and its units.
        named = [i for i in headers if set(wanted) <= {cell.casefold() for cell in rows[i]}]
        return rows[(named or headers)[-1]], headers[-1] + 1
    first = 0
    while first < clean and _is_title(rows[first], used):
        first += 1
    if header or (header is None and _counts_columns(rows[first], rows[first + 1 :], path)):
        return rows[first], first + 1
    return [], first


def _is_title(row: list[str], used: int) -> bool:
    filled = [cell for cell in row if cell]
    words, numbers = sum(map(_is_name, filled)), sum(map(is_numeric, filled))
    return _is_name(filled[0]) and len(filled) != used and words > numbers


def _records(text: str) -> list[str]:
    """Lines, with a quoted line break joined up; blanks keep the later lines' numbers."""
    lines = (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).split("\n")
    if '"' in text:
        for i, line in enumerate(lines[:-1]):
            if (
                line.count('"') % 2
                and lines[i + 1].count('"') % 2
                and re.search(r'(^|[,;\t])"', line)
            ):
                lines[i], lines[i + 1] = f"{line} {lines[i + 1]}", ""
    return lines


def find_layout(
    text: str, path: Path, wanted: list[str], delimiter: str | None, header: bool | None
) -> Layout:
    everything = _records(text)
    numbers = [i for i, line in enumerate(everything, 1) if line.strip(_EMPTY)]
    comments = [i for i in numbers if _is_comment(everything[i - 1])] if "#" in text else []
    numbers = sorted(set(numbers) - set(comments)) if comments else numbers
    lines = [everything[i - 1] for i in numbers]
    if not lines:
        raise InputError(f"{path}: the file has no data")
    if (
        re.fullmatch(r"\d+", lines[0].strip(_EMPTY))
        and int(lines[0].strip(_EMPTY)) == len(lines) - 1
    ):
        del lines[0], numbers[0]  # a count of the rows
    top = lines[:_SAMPLE]
    delimiter = delimiter or _delimiter(
        [line for line in top if re.search(r"\d", line)][-50:] or top
    )
    rows = [split(line, delimiter) for line in top]
    if not any(is_numeric(cell) for row in rows for cell in row):
        raise InputError(f"{path}: found no numbers in its first {len(top)} lines")
    width = Counter(len(row) for row in rows if any(map(is_numeric, row))).most_common(1)[0][0]
    names, first = _find_header(rows, width, wanted, header, path)
    above = [i for i in comments if i < numbers[min(first, len(numbers) - 1)]]
    if not names and above:  # NumPy writes its header as a comment
        line = everything[above[-1] - 1].strip()
        options = [split(line.lstrip("# "), delimiter), split(line, delimiter)]
        names = next((cells for cells in options if len(cells) == width), [])
    if names and len(names) < width and any(rows[-1][len(names) :]):
        if len(names) < width - 1 or (delimiter == "," and not top[-1].startswith('"')):
            raise InputError(
                f"{path}: the header has {len(names)} names, but the rows have {width} values; "
                "is the separator also used inside numbers?"
            )
        names = ["", *names]  # R gives its row names no heading
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) > width and delimiter == SPACES:
        names = []  # a title, or names with spaces in them
    if first >= len(lines):
        raise InputError(f"{path}: the file has no data below its header")
    padded = names + [""] * (width - len(names))
    return Layout(delimiter, padded, bool(names), lines[first:], numbers[first:])


def _is_comment(line: str) -> bool:
    """A spreadsheet's #N/A in the first column, or a row labelled #1, is not a comment."""
    start = line.lstrip()
    if not start.startswith("#") or start[1:2].isspace():
        return start.startswith("#")
    return not (_ERROR_CODE.match(start) or re.search(r"[,;\t] *[-+]?\d", start))
