"""Read a table of points or of regression data."""

import logging
import re
from pathlib import Path

from sparsebench.core.errors import InputError, unknown
from sparsebench.core.problem import Data
from sparsebench.datasets import files
from sparsebench.datasets.table_layout import Layout, find_layout
from sparsebench.datasets.table_numbers import read_numbers

Column = str | int  # a name, or a position counted from 1

_NAMES_A_ROW = re.compile(
    r"(row|sample|point|obs|observation|case|record|line|serial|s|sl|lfd)?[ ._]*"
    r"(|#|id|idx|index|n|no|nr|num|number|names?|n°|nº|№)\.?|unnamed: \d+|.*[ _]id"
)
_NAMES_A_VARIABLE = re.compile(r"([a-hp-z]|time|day|week|month|year|age|dose)([ _(\[].*|\d*)")
_ROWS_TO_SUSPECT = 4


def read_table(
    path: Path,
    has_target: bool,
    target: Column | None = None,
    columns: list[Column] | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
) -> Data:
    wanted = [
        name.strip().casefold() for name in (target, *(columns or [])) if isinstance(name, str)
    ]
    layout = find_layout(_text_of(path), path, wanted, delimiter, header)
    last = [] if target is None else [_position(layout, target, path)]
    if columns is None:
        used = _data_columns(layout, last, path)
    else:
        used = [_position(layout, column, path) for column in columns]
        if has_target and not last:
            filled = _filled_columns(layout)[-1]
            last = [] if filled in used else [filled]
    used = [column for column in dict.fromkeys(used) if column not in last] + last
    if len(used) < 1 + has_target:
        raise InputError(f"{path}: found one column, but a target and a feature are needed")
    table = read_numbers(layout, used, decimal, path)
    names = tuple(layout.names[column] for column in used)
    if has_target and target is None and names[-1]:
        logging.getLogger(__name__).info("%s: the target is the last column, %s", path, names[-1])
    if has_target:
        return Data(table[:, :-1], table[:, -1].copy(), names=names)
    return Data(table, names=names)


def _text_of(path: Path) -> str:
    from charset_normalizer import from_bytes

    content = b"".join(files.chunks(path))
    text = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100).best()
    if text is None or "\0" in str(text):
        raise InputError(f"{path}: this is not a text file; save the table as CSV")
    return str(text)


def _position(layout: Layout, column: Column, path: Path) -> int:
    name, names = str(column).strip(), layout.names
    matches = [j for j, known in enumerate(names) if known == name] or [
        j for j, known in enumerate(names) if known.casefold() == name.casefold()
    ]
    if len(matches) > 1:
        raise InputError(f"{path}: {len(matches)} columns are named {name!r}; choose by position")
    if matches:
        return matches[0]
    if isinstance(column, int) and 1 <= column <= len(names):
        return column - 1
    if isinstance(column, int) or not layout.has_header:
        raise InputError(f"{path}: no column {column!r}; give a position from 1 to {len(names)}")
    raise InputError(f"{path}: {unknown('column', name, filter(None, names))}")


def _values(layout: Layout, column: int, rows: int | None = None) -> list[str]:
    return ["".join(layout.cells(line)[column : column + 1]) for line in layout.lines[:rows]]


def _filled_columns(layout: Layout) -> list[int]:
    first = layout.cells(layout.lines[0])
    return [
        j
        for j, name in enumerate(layout.names)
        if name or any(first[j : j + 1]) or any(_values(layout, j))
    ]


def _data_columns(layout: Layout, chosen: list[int], path: Path) -> list[int]:
    """Every column but empty ones and those that only number or name the rows."""
    filled = _filled_columns(layout)
    kept = list(filled)
    for column in filled:
        name = layout.names[column].casefold()
        by_name = layout.has_header and _NAMES_A_ROW.fullmatch(name) is not None
        if column in chosen or len(kept) <= 2 or not (by_name or column == filled[0]):
            continue
        values = _values(layout, column, 1000)
        counting = _counts_rows(values)
        labels = len(set(values)) == len(values) and all(map(_is_label, values))
        # "n" and "no" are also names of quantities, and so need the counting too.
        if by_name and (counting or (labels and column == filled[0] and len(name) not in (1, 2))
                        or (labels and name == "id")):  # fmt: skip
            logging.getLogger(__name__).info(
                "%s: left out column %d, the row labels", path, column + 1
            )
            kept.remove(column)
        elif counting and len(values) >= _ROWS_TO_SUSPECT and not _NAMES_A_VARIABLE.fullmatch(name):
            raise InputError(
                f"{path}: column {column + 1} counts {values[0]}, {values[1]}, ... like a row "
                "number; list the columns to use with `columns:`, by name or position from 1"
            )
    return kept


def _is_label(cell: str) -> bool:
    return re.fullmatch(r"\d+|.*[^\W\deE].*", cell) is not None


def _counts_rows(values: list[str]) -> bool:
    try:
        numbers = [float(value.replace(",", ".")) for value in values]
    except ValueError:
        return False
    return numbers[0] in (0, 1) and all(n == numbers[0] + i for i, n in enumerate(numbers))
