"""Have pandas parse a table's cells: from text, from a spreadsheet or from Parquet."""

import contextlib
import io
import logging
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sparsebench.core import limits
from sparsebench.core.errors import InputError, spelled, unknown
from sparsebench.datasets import files
from sparsebench.datasets.table_heading import Hints
from sparsebench.datasets.table_layout import BLANKS, Layout, find_layout, lines_of
from sparsebench.datasets.table_words import SPACES, is_numeric, split

_QUOTED_CELL = re.compile(r'(?<![^,;|\s])"[^"\r\n]*"')
_WORDS = re.compile(r"[^\W\d][\w .+-]*")
OTHER_MARK = {".": ",", ",": "."}
_GROUPING = "' \xa0\u202f’"  # thousands separators, beside the other mark
# Older parsers can be a unit in the last place off, which would change the data's fingerprint.
_EXACTLY = (
    {"float_precision": "round_trip"}
    if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
    else {}
)


def _pattern(mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{OTHER_MARK[mark]}{_GROUPING}]\d{{3}})+"
    whole = rf"(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    return re.compile(rf"[-+−]?{whole}(?:[eEdD][-+−]?\d+)?", re.ASCII)


NUMBERS = {mark: _pattern(mark) for mark in OTHER_MARK}  # by the decimal mark
PLAIN = {
    mark: str.maketrans({**dict.fromkeys(other + _GROUPING), mark: ".", "−": "-", "d": "e", "D": "e"})
    for mark, other in OTHER_MARK.items()
}  # fmt: skip


@dataclass(frozen=True)
class Table:
    """`frame` has columns numbered from 0, NaN for empty cells, and each row's number as its index.

    A column is text wherever pandas could not read all its cells as numbers.
    """

    path: Path
    names: list[str]  # one per column, empty if it has none
    has_header: bool
    frame: Any
    mark: str = "."
    last_heading: int = 0
    delimiter: str = ""
    is_mark_a_guess: bool = False  # from some cell, against the separator's custom

    def fault(self, row: int, column: int, what: str) -> InputError:
        """The error for one cell. Where the row may not be data at all, it says how to pass it over."""
        name = (
            f" ({self.names[column]})" if self.names[column : column + 1] not in ([], [""]) else ""
        )
        above = self.frame.loc[: row - 1].select_dtypes(exclude="number").to_numpy().flat
        line = row + sum(cell.count("\n") for cell in above if isinstance(cell, str))
        cells = self.frame.loc[row].dropna()
        if line <= self.last_heading:
            what += f"; if the header is on line {self.last_heading}, set `skip: {self.last_heading - 1}`"
        elif row == self.frame.index[-1] or not any(
            is_numeric(str(cell).strip()) for cell in cells
        ):
            what += f"; if this line is not data, set `skip: [{line}]`"
        if row == self.frame.index[0] and not self.has_header:
            what += "; if it is the header, set `header: true`"
        return InputError(f"{self.path}, row {line}, column {column + 1}{name}: {what}")


class _Window(io.TextIOBase):
    """The rows of a text as a file, without a copy of them."""

    def __init__(self, layout: Layout) -> None:
        self._text, self._at, self._end = layout.text, layout.first.start, layout.end

    def read(self, size: int | None = -1) -> str:
        start = self._at
        self._at = self._end if size is None or size < 0 else min(start + size, self._end)
        return self._text[start : self._at]


def from_text_file(path: Path, hints: Hints, mark: str | None) -> Table:
    with contextlib.suppress(ValueError):  # the whole text will show what is wrong
        if (table := _if_regular(path, hints, mark)) is not None:
            return table
    return _from_text(files.text(path), path, hints, mark)


def _if_regular(path: Path, hints: Hints, mark: str | None) -> Table | None:
    """A large file of a heading and full rows of numbers and words, or None if it is anything else.

    Its two ends give the layout, and pandas reads the file itself, on several cores.
    """
    is_usual = not hints.skip and (hints.delimiter or ",").isascii()
    if not is_usual or (text := files.ends(path)) is None:
        return None
    layout = find_layout(text, path, hints)
    above, below = text[: layout.first.start], text[layout.end :]
    # pandas would count these lines otherwise.
    is_irregular = '"' in _QUOTED_CELL.sub("", above) or "\r" in above.replace("\r\n", "")
    width = len(split(layout.first.text, layout.delimiter))
    is_irregular |= mark == layout.delimiter
    if is_irregular or below.strip() or not 1 < width == len(layout.names):
        return None
    mark = mark or _decimal_mark(layout, path)
    frame = _parse(layout, mark, width, path)
    if not frame.index.equals(pd.RangeIndex(len(frame))):
        return None
    frame.index += layout.first.number
    frame = _without_empty_rows(frame)
    if frame.isna().any(axis=None) or not all(_is_regular(frame[j]) for j in frame):
        return None
    return Table(path, layout.names, layout.has_header, frame, mark, delimiter=layout.delimiter)


def _is_regular(column: Any) -> bool:
    """Whether it holds only numbers or only words, which no other part of the text could change."""
    if column.dtype.kind in "fi":
        return True
    return all(isinstance(cell, str) and _WORDS.fullmatch(cell) for cell in column.unique())


def _from_text(text: str, path: Path, hints: Hints, mark: str | None) -> Table:
    if hints.delimiter and not hints.delimiter.isascii():  # which pandas's quick parser needs
        text, hints = text.replace(hints.delimiter, "\t"), hints._replace(delimiter="\t")
    layout = find_layout(text, path, hints)
    if mark == layout.delimiter == "," and not hints.delimiter and '"' not in text:
        layout = find_layout(text, path, hints._replace(delimiter=";"))  # it has one column
    stated, width = mark, len(layout.names)
    mark = stated or _decimal_mark(layout, path)
    try:
        frame = _parse(layout, mark, max(width, len(split(layout.first.text, layout.delimiter))))
    except pd.errors.ParserError:
        frame = _parse(layout, mark, _widest_row(layout, path))
    frame.index += layout.first.number
    table = Table(
        path,
        layout.names,
        layout.has_header,
        _without_empty_rows(frame),
        mark,
        layout.last_heading,
        layout.delimiter,
        is_mark_a_guess=not stated and mark != _customary_mark(layout),
    )
    if layout.text.find('"', layout.first.start) >= 0:
        _require_no_ditto_marks(table)
    _require_width(table, layout.delimiter == SPACES)
    return table


def _parse(layout: Layout, mark: str, width: int, file: Path | None = None) -> Any:
    """The rows of the layout's text, or of the `file` that it is a sample of."""
    with warnings.catch_warnings():
        # It warns of columns that are partly text, whose cells we then look at.
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        return pd.read_csv(
            file or _Window(layout),
            compression=None,
            skiprows=layout.first.number - 1 if file else 0,
            sep=r"\s+" if layout.delimiter == SPACES else layout.delimiter,
            decimal=mark,
            header=None,
            names=range(width),
            skipinitialspace=layout.text.find(" ", layout.first.start) >= 0,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            **_EXACTLY,
        )


def _rows(layout: Layout) -> Iterator[tuple[int, str]]:
    for line in lines_of(layout.text, layout.first.start, layout.first.number):
        if line.start >= layout.end:
            return
        yield line.number, line.text


def _widest_row(layout: Layout, path: Path) -> int:
    """The slow pass, for when a row has too many cells or a quotation does not end."""
    widest, opened = len(layout.names), 0
    for number, line in _rows(layout):
        widest = max(widest, len(split(line, layout.delimiter)))
        opened = (0 if opened else number) if line.count('"') % 2 else opened
    if opened:
        raise InputError(f"{path}, row {opened}: a quotation mark is never closed")
    limits.require_dense(
        widest * (number - layout.first.number), f"{path}: its widest row", "mend that"
    )
    return widest


def _without_empty_rows(frame: Any) -> Any:
    suspects = frame[frame[1 if frame.shape[1] > 1 else 0].isna()]
    if suspects.empty:
        return frame
    is_blank = suspects[0].map(lambda cell: not str(cell).strip(BLANKS))
    is_empty = (suspects[0].isna() | is_blank) & suspects.iloc[:, 1:].isna().all(axis=1)
    return frame.drop(suspects.index[is_empty]) if is_empty.any() else frame


def _require_width(table: Table, is_spaced: bool) -> None:
    frame, width = table.frame, len(table.names)
    extra = frame.iloc[:, width:].map(lambda cell: cell == cell and bool(str(cell).strip()))
    is_wrong = extra.any(axis=1)
    if is_spaced:  # then a short row does not tell which value is missing
        is_wrong |= frame[width - 1].isna()
    if is_wrong.any():
        row = int(is_wrong.idxmax())
        count = int(frame.loc[row].last_valid_index()) + 1
        raise table.fault(
            row, min(count, width), f"the row has {count} values but the table has {width} columns"
        )


def _require_no_ditto_marks(table: Table) -> None:
    """Two cells that hold only a quotation mark are read as one, with the rows between them."""
    edge = f"[{re.escape(table.delimiter)}\r\n]"
    for column, cells in table.frame.select_dtypes(exclude="number").items():
        for cell in cells.dropna().unique():
            if "\n" in str(cell) and re.fullmatch(f"(?s){edge}.*{edge}", cell):
                row = int((cells == cell).idxmax())
                raise table.fault(row, column, "a lone quotation mark takes in the rows below it")


def _customary_mark(layout: Layout) -> str:
    return "," if layout.delimiter == ";" else "."


def _decimal_mark(layout: Layout, path: Path) -> str:
    """The first cell that reads only one way decides. If none does, custom does, or the user."""
    customary, doubtful = _customary_mark(layout), None
    # A comma can be in a number only where it is no separator, or is quoted.
    clue = {",": '"', ";": "."}.get(layout.delimiter, ",")
    if layout.text.find(clue, layout.first.start, layout.end) < 0:
        return customary
    for number, line in _rows(layout):
        cells = split(line, layout.delimiter) if "." in line or "," in line else []
        for column, cell in enumerate(cells):
            marks = [mark for mark in OTHER_MARK if mark in cell]
            fitting = [mark for mark in OTHER_MARK if marks and NUMBERS[mark].fullmatch(cell)]
            if len(fitting) == 1:
                return fitting[0]
            if fitting and customary not in marks:
                doubtful = doubtful or f"row {number}, column {column + 1}: {cell}"
    if doubtful:
        raise ambiguous_mark(path, doubtful)
    return customary


def ambiguous_mark(path: Path, cell: str) -> InputError:
    return InputError(
        f"{path}, {cell} may have decimals or thousands; "
        'name the decimal mark with `decimal: "."` or `decimal: ","`'
    )


def from_spreadsheet(path: Path, sheet: str | int | None, hints: Hints, mark: str | None) -> Table:
    """A sheet is read as its text would be, since it has the same titles, units and closing lines."""
    files.require_extra("openpyxl", path)
    files.require_archive_size(path)
    with files.reading(path), pd.ExcelFile(path, engine="openpyxl") as book:
        titles = book.sheet_names
        chosen = spelled(str(sheet), titles)
        if isinstance(sheet, int) and chosen not in titles and 1 <= sheet <= len(titles):
            chosen = titles[sheet - 1]
        if sheet is not None and chosen not in titles:
            raise InputError(f"{path}: {unknown('sheet', sheet, titles)}")
        for title in titles if sheet is None else [chosen]:
            cells = pd.read_excel(book, title, header=None, dtype=object, na_filter=False)
            if not cells.empty:
                break
    if sheet is None and len(titles) > 1:
        logging.getLogger(__name__).info(
            "%s: read the sheet %r; `sheet:` chooses another", path, title
        )
    texts = {cell.strip() for cell in cells.to_numpy().flat if isinstance(cell, str)}
    has_commas = any(NUMBERS[","].fullmatch(c) and not NUMBERS["."].fullmatch(c) for c in texts)
    if (mark := mark or ("," if has_commas else None)) == ",":  # then numbers are written so too
        cells = cells.map(lambda c: repr(c).replace(".", ",") if isinstance(c, float) else c)
    cells = cells.replace(r"[\r\n]+", " ", regex=True)
    text = cells.to_csv(sep="\t", header=False, index=False, na_rep="#N/A")  # NaN is an error cell
    return _from_text(text, path, hints._replace(delimiter="\t"), mark)


def from_parquet(path: Path) -> Table:
    parquet = files.require_extra("pyarrow.parquet", path)
    with files.reading(path):
        about = parquet.read_metadata(path)
        limits.require_dense(about.num_rows * about.num_columns, str(path), "use a part of it")
        frame = pd.read_parquet(path)
    if frame.empty:
        raise InputError(f"{path}: the file has no data")
    names = [str(name).strip() for name in frame.columns]
    frame = frame.set_axis(range(len(names)), axis=1).set_axis(range(1, len(frame) + 1))
    for j in frame.columns[frame.dtypes == np.dtype(object)]:  # lists and records are only shown
        frame[j] = frame[j].map(lambda c: str(c) if isinstance(c, np.ndarray | list | dict) else c)
    return Table(path, names, True, frame)
