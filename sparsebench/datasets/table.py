"""Read a table of points or of regression data."""

import logging
import re
from pathlib import Path

from sparsebench.core.errors import InputError, unknown
from sparsebench.core.problem import Data
from sparsebench.datasets import files
from sparsebench.datasets.table_layout import Layout, find_layout, is_numeric
from sparsebench.datasets.table_values import read_numbers

Column = str | int  # a name, or a position counted from 1

_NAMES_AN_INDEX = re.compile(r"(.*[ ._])?(#|id|idx|nr|n°|nº|№)\.?|row|index|unnamed: \d+")
# These also name quantities, so their values must look the part too.
_MAY_NAME_AN_INDEX = re.compile(
    r"(?=.)(row|sample|point|obs|observation|case|record|line|serial|s|sl)?[ ._]*"
    r"(|id|index|n|no|num|number|names?)\.?"
)
_NAMES_A_TARGET = {"y", "target", "response", "label", "outcome"}
_LOG = logging.getLogger(__name__)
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
    sigma: Column | None = None,
) -> Data:
    wanted = [
        name.strip().casefold()
        for name in (target, sigma, *(columns or []))
        if isinstance(name, str)
    ]
    layout = find_layout(_text_of(path), path, wanted, delimiter, header)
    last = [] if target is None else [_position(layout, target, path)]
    errors = [] if sigma is None else [_position(layout, sigma, path)]
    if errors and (errors == last or not has_target):
        raise InputError(f"{path}: `sigma` must be another column than the target")
    if columns is None:
        used = _data_columns(layout, last + errors, path)
    else:
        used = [_position(layout, column, path) for column in columns]
        if has_target and not last:
            filled = [j for j in _filled_columns(layout) if j not in errors][-1]
            last = [] if filled in used else [filled]
            unlisted = (name.casefold() for j, name in enumerate(layout.names) if j not in used)
            if not last and _NAMES_A_TARGET.intersection(unlisted):
                raise InputError(
                    f"{path}: `columns` includes the last one; name the target with `target:`"
                )
    used = [column for column in dict.fromkeys(used) if column not in last + errors] + last
    if len(used) < 1 + has_target:
        raise InputError(f"{path}: found one column, but a target and a feature are needed")
    table = read_numbers(layout, errors + used, decimal, path)
    deviations, table = table[:, 0].copy() if errors else None, table[:, len(errors) :]
    names = tuple(layout.names[column] for column in used)
    if has_target and target is None and names[-1]:
        _LOG.info("%s: the target is the last column, %s", path, names[-1])
    if has_target:
        return Data(table[:, :-1], table[:, -1].copy(), names=names, errors=deviations)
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
        if column not in chosen and _labels_rows(
            layout, column, column == filled[0], len(filled), path
        ):
            _LOG.info("%s: left out column %d, the row labels", path, column + 1)
            kept.remove(column)
    return kept


def _labels_rows(layout: Layout, column: int, is_first: bool, width: int, path: Path) -> bool:
    name = layout.names[column].casefold()
    certain, likely = _NAMES_AN_INDEX.fullmatch(name), _MAY_NAME_AN_INDEX.fullmatch(name)
    if not (certain or likely or is_first):
        return False
    if is_first and layout.has_header and not name:
        return True
    values = _values(layout, column, 1000)
    counting, labels = _counts_rows(values), all(map(_is_label, values))
    distinct = labels and len(set(values)) == len(values)
    worded = is_first and distinct and not any(map(is_numeric, values))
    if (certain and distinct) or (likely and (worded or (counting and width > 2))):
        return True
    suspect = counting and len(values) >= _ROWS_TO_SUSPECT and width > 2
    if (certain and labels) or (suspect and not _NAMES_A_VARIABLE.fullmatch(name)):
        raise InputError(
            f"{path}: column {column + 1} ({', '.join(values[:3])}, ...) looks like a row number; "
            "list the columns to use with `columns:`, by name or position from 1"
        )
    return False


def _is_label(cell: str) -> bool:
    return re.fullmatch(r"#?\d+|.*[^\W\deE].*", cell) is not None


def _counts_rows(values: list[str]) -> bool:
    try:
        numbers = [float(value.replace(",", ".")) for value in values]
    except ValueError:
        return False
    return numbers[0] in (0, 1) and all(n == numbers[0] + i for i, n in enumerate(numbers))
