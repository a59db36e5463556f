"""Turn a table's cells into numbers, whichever mark it uses for decimals."""

import math
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.errors import InputError
from sparsebench.datasets.table_layout import SPACES, Layout

_COMPILED_FROM_CELLS = 300_000  # fewer are read in less time than Numba takes to load
_OTHER = {".": ",", ",": "."}


def _pattern(mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER[mark]}' \xa0\u202f’]\d{{3}})+"
    whole = rf"(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    return re.compile(rf"[-+−]?{whole}(?:[eEdD][-+−]?\d+)?", re.ASCII)


_NUMBER = {mark: _pattern(mark) for mark in _OTHER}
_PLAIN = {
    mark: str.maketrans({**dict.fromkeys(other + "' \xa0\u202f’"), mark: ".", "−": "-", "d": "e", "D": "e"})
    for mark, other in _OTHER.items()
}  # fmt: skip


def place(layout: Layout, path: Path, row: int, column: int) -> str:
    name = f" ({layout.names[column]})" if layout.names[column] else ""
    return f"{path}, row {layout.line_numbers[row]}, column {column + 1}{name}"


def _decimal_mark(layout: Layout, columns: list[int], path: Path) -> str:
    """The first cell that reads only one way decides. If none does, custom does, or the user."""
    doubtful: dict[str, tuple[int, int, str]] = {}
    if layout.delimiter != ";" and not any(
        ('"' if layout.delimiter == "," else ",") in line for line in layout.lines
    ):
        return "."
    for row, line in enumerate(layout.lines):
        cells = layout.cells(line)
        for column in columns:
            cell = cells[column] if column < len(cells) else ""
            if "." in cell or "," in cell:
                fitting = [mark for mark in _OTHER if _NUMBER[mark].fullmatch(cell)]
                if len(fitting) == 1:
                    return fitting[0]
                if fitting:
                    doubtful.setdefault("." if "." in cell else ",", (row, column, cell))
    customary = "," if layout.delimiter == ";" else "."
    if _OTHER[customary] in doubtful:
        row, column, cell = doubtful[_OTHER[customary]]
        raise InputError(
            f"{place(layout, path, row, column)}: {cell} may have decimals or thousands; "
            'name the decimal mark with `decimal: "."` or `decimal: ","`'
        )
    return customary


def read_numbers(layout: Layout, columns: list[int], mark: str | None, path: Path) -> Array:
    mark = mark or _decimal_mark(layout, columns, path)
    table, width = np.empty((len(layout.lines), len(columns))), len(layout.names)
    rows: Iterable[int] = range(len(table))
    if table.size >= _COMPILED_FROM_CELLS and layout.delimiter.isascii():
        rows = _read_regular_rows(layout, columns, mark, table)
    is_number, plain = _NUMBER[mark].fullmatch, _PLAIN[mark]
    for row in rows:
        line = layout.lines[row]
        cells = layout.cells(line)
        # With spaces between cells, a short row does not tell which value is missing.
        if any(cells[width:]) or (layout.delimiter == SPACES and len(cells) < width):
            raise InputError(
                f"{path}, row {layout.line_numbers[row]}, column {min(len(cells), width) + 1}: "
                f"the row has {len(cells)} values but the table has {width} columns"
            )
        cells += [""] * (width - len(cells))
        for position, column in enumerate(columns):
            cell = cells[column]
            value = float(cell.translate(plain)) if is_number(cell) else math.nan
            if not math.isfinite(value):
                raise InputError(f"{place(layout, path, row, column)}: {_fault(layout, row, cell)}")
            table[row, position] = value
    return table


def _read_regular_rows(layout: Layout, columns: list[int], mark: str, table: Array) -> list[int]:
    """Returns the rows that it left alone."""
    from sparsebench.datasets.number_scanner import powers_of_ten
    from sparsebench.datasets.table_scanner import scan

    places = np.full(len(layout.names), -1)
    places[columns] = range(len(columns))
    text = np.frombuffer("\n".join([*layout.lines, "\n"]).encode(), np.uint8)
    unusual = scan(text, ord(layout.delimiter), ord(mark), places, powers_of_ten(), table)
    return np.flatnonzero(unusual).tolist()


def _fault(layout: Layout, row: int, cell: str) -> str:
    if not cell:
        return "the value is missing"
    if any(pattern.fullmatch(cell) for pattern in _NUMBER.values()) and "e" not in cell.lower():
        return f"{cell!r} has another decimal mark than the rest of the table"
    hint = ""
    if row == 0:
        hint = "; choose the columns to use with `columns:`"
        hint += "" if layout.has_header else ", or set `header: true` if this row is the header"
    return f"{cell[:40]!r} is not a finite number{hint}"
