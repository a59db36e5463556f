"""Work out how a table's text is laid out: its separator, its header, and where its rows lie."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sparsebench.core.errors import InputError
from sparsebench.datasets.table_heading import SAMPLE_COLUMNS, Heading, Hints
from sparsebench.datasets.table_words import ERROR_CODE, SPACES, is_numeric, split

BLANKS = " \t\r,;|\"'\xa0\x1a"  # a line of nothing else is empty

_SAMPLE_LINES, _FEWEST_LINES, _SAMPLE_CHARACTERS = 100, 10, 20_000
_TAIL = 50  # characters of a line, or lines of the sample, that show what the data is like
_EVEN_LINES = 20  # the last ones, which should all have as many cells
_ENDS_IN_A_NUMBER = re.compile(r"(^|[\s,;|\"])[-+.]?\d[^a-zA-Z]*$")
_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")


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


def lines_of(text: str, start: int = 0, number: int = 1) -> Iterator[Line]:
    for count, found in enumerate(_LINE.finditer(text, start), number):
        yield Line(count, found.start(), found[1])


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
    delimiter = hints.delimiter or _delimiter(
        (with_digits or [line.text for line in sample])[-_TAIL:]
    )
    rows = [split(line.text, delimiter) for line in sample]
    heading = Heading(rows, delimiter, path)
    names, first = heading.find(hints)
    if first >= len(sample):
        raise InputError(f"{path}: the file has no data below its header")
    if not names and comment and comment.number < sample[first].number:  # as NumPy writes it
        options = [split(comment.text.lstrip("# "), delimiter), split(comment.text, delimiter)]
        names = next((cells for cells in options if len(cells) == heading.width), [])
    names = heading.aligned(names, first, sample[-1].text, hints)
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
        lines[number - 1 if number > 0 else number] = ""
    return "\n".join(lines)


def _is_comment(line: str) -> bool:
    """A spreadsheet's #N/A in the first column, or a row labelled #1, is not a comment."""
    start = line.lstrip()
    if not start.startswith("#") or start[1:2].isspace():
        return start.startswith("#")
    return not (ERROR_CODE.match(start) or re.search(r"[,;\t] *[-+]?\d", start))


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
            has_numbers = has_numbers or bool(_ENDS_IN_A_NUMBER.search(line.text[-_TAIL:]))
        elif _is_comment(line.text) and not has_numbers:
            comment = line
        if len(sample) >= (_FEWEST_LINES if size > _SAMPLE_CHARACTERS else _SAMPLE_LINES):
            break
    return sample, comment


def _delimiter(lines: list[str]) -> str:
    """The first separator, by order of preference, that finds about as many numbers as the best."""
    sample = [line[: 10 * SAMPLE_COLUMNS] for line in lines]

    def numbers(delimiter: str) -> int:
        rows = [cells for line in sample if len(cells := split(line, delimiter)) > 1]
        return sum(is_numeric(cell) and " " not in cell for cells in rows for cell in cells)

    def is_even(delimiter: str) -> bool:
        widths = Counter(len(split(line, delimiter)) for line in lines[-_EVEN_LINES:])
        return len(widths) == 1

    unquoted = [re.sub(r'"[^"]*"', '""', line.strip()) for line in sample]
    for delimiter in "\t;|":
        is_common = 2 * sum(delimiter in line for line in unquoted) >= len(sample)
        if is_common and (delimiter == "\t" or numbers(delimiter) or not numbers(",")):
            # Tabs used to align columns come in runs, or mixed with spaces.
            return (
                SPACES if delimiter == "\t" and not is_even("\t") and is_even(SPACES) else delimiter
            )
    # "1,5 2,5" has decimal commas; "1, 5" and "1,5,2" have not.
    spaced = sum(bool(re.search(r"[\d\"] +[-+\"]?\d", line)) for line in sample)
    if 2 * spaced >= len(sample) and numbers(SPACES) >= len(sample):
        tokens = [
            cell for line in sample[-_EVEN_LINES:] for cell in split(line, SPACES)[:-1] or [line]
        ]
        if not any(cell.endswith(",") or cell.count(",") > 1 for cell in tokens):
            return SPACES
    has_commas = any("," in line for line in sample[-1:])
    return "," if numbers(",") or (has_commas and not numbers(SPACES)) else SPACES


def _end_of_rows(text: str, start: int, heading: Heading) -> int:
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
