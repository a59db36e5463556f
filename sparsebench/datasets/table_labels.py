"""Tell the columns that only number or name a table's rows from those that hold data."""

import logging
import re

import numpy as np

from sparsebench.core.errors import InputError
from sparsebench.datasets.table_cells import Table
from sparsebench.datasets.table_values import is_plain, text_of
from sparsebench.datasets.table_words import is_numeric

_NAMES_AN_INDEX = re.compile(
    r"(.*[ ._])?(#|id|idx|nr|n°|nº|№)\.?|row([ ._]?names?)?|index|unnamed: \d+|\.\.\.1|__index_level_0__"
)
# These also name quantities, so their values must look the part too.
_MAY_NAME_AN_INDEX = re.compile(
    r"(?=.)(row|sample|point|obs|observation|case|record|line|serial|s|sl)?[ ._]*"
    r"(|id|index|n|no|num|number|names?)\.?"
)
_NAMES_A_VARIABLE = re.compile(r"([a-hp-z]|time|day|week|month|year|age|dose)([ _(\[].*|\d*)")
_NAMES_A_SUMMARY = re.compile(
    r"(grand )?totals?|sum(me)?|gesamt|mean|mittelwert|average|avg|median|sd|std|st(andar)?d?\.? ?dev.*"
)
_LABEL = re.compile(r"#?\d+|\d+[-/:]\d.*|.*[^\W\deE].*")  # a count, a date or time, or a word
_ROWS_TO_SUSPECT, _ROWS_TO_LOOK_AT = 4, 1000
_SUMMARY_ROWS = 8  # the last rows, among which one is looked for
_LOG = logging.getLogger(__name__)


def filled_columns(table: Table) -> list[int]:
    first = table.frame.iloc[0].tolist()
    return [
        j
        for j, name in enumerate(table.names)
        if name or text_of(first[j]) or any(map(text_of, table.frame[j].dropna()))
    ]


def data_columns(table: Table, chosen: list[int], needed: int = 2) -> list[int]:
    """Every column but empty ones and those that only number or name the rows."""
    filled = filled_columns(table)
    suspects = [j for j in filled if j not in chosen and len(filled) > 1]
    labels = [j for j in suspects if _labels_rows(table, j, j == filled[0], len(filled) > needed)]
    for column in labels:
        _LOG.info("%s: left out column %d, the row labels", table.path, column + 1)
    return [j for j in filled if j not in labels]


def _labels_rows(table: Table, column: int, is_first: bool, can_be_spared: bool) -> bool:
    """True only on firm evidence. On less, the user is asked."""
    name = table.names[column].casefold()
    certain, likely = _NAMES_AN_INDEX.fullmatch(name), _MAY_NAME_AN_INDEX.fullmatch(name)
    if not (certain or likely or is_first or (table.has_header and not name)):
        return False
    values = [text_of(cell) for cell in table.frame[column].iloc[:_ROWS_TO_LOOK_AT].tolist()]
    are_labels = all(map(_LABEL.fullmatch, values))
    distinct = are_labels and len(set(values)) == len(values)
    worded = distinct and not any(map(is_numeric, values))
    counts = all(value.isdecimal() for value in values) and bool(
        (np.diff(list(map(int, values))) == 1).all()
    )
    counts_rows = counts and values[0] in ("0", "1") and can_be_spared
    is_unnamed = table.has_header and not name and (is_first or not any(table.names[:column]))
    if is_unnamed and (distinct or all(value.isdecimal() for value in values)):
        return True
    if (certain and distinct) or (likely and (counts_rows or (is_first and worded))):
        return True
    # R calls the row numbers X when it reads its own file again.
    from_r = table.names[column] == "X" and "Y" not in table.names
    is_a_variable = _NAMES_A_VARIABLE.fullmatch(name)
    counts_on = counts and likely and is_first and can_be_spared  # as in a part of a longer table
    is_suspect = (counts_rows and from_r) or ((counts_rows or counts_on) and not is_a_variable)
    if is_unnamed or (certain and are_labels) or (is_suspect and len(values) >= _ROWS_TO_SUSPECT):
        raise InputError(
            f"{table.path}: column {column + 1} ({', '.join(values[:3])}, ...) "
            f"{'has no name, and may label the rows' if is_unnamed else 'looks like a row number'}; "
            "list the columns to use with `columns:`, by name or position from 1"
        )
    return False


def require_no_summary(table: Table, factors: list[int]) -> None:
    """A row of totals or means below the data looks like one more observation."""
    for column in filled_columns(table)[:1]:
        cells = table.frame[column]
        if column in factors or is_plain(cells.dtype):
            return
        for row, cell in cells.iloc[-_SUMMARY_ROWS:].items():
            label = text_of(cell)
            if (
                _NAMES_A_SUMMARY.fullmatch(label.casefold().strip(":."))
                and (cells == cell).sum() == 1
            ):
                below = [int(number) for number in cells.loc[row:].index]
                raise InputError(
                    f"{table.path}, row {row}: {label!r} looks like a summary of the other rows; "
                    f"pass over it with `skip: {below}`, or list its column in `factors:` if it is data"
                )


def require_same_rows(table: Table, other: Table) -> None:
    """Two files are paired row by row, so any labels that they share must be in the same order."""
    mine, theirs = (
        [text_of(cell) for cell in each.frame[filled_columns(each)[0]].tolist()]
        for each in (table, other)
    )
    is_labelled = len(filled_columns(other)) > len(data_columns(other, [], needed=1))
    if is_labelled and mine != theirs and sorted(mine) == sorted(theirs):
        raise InputError(
            f"{other.path} labels its rows in another order than {table.path}; sort them alike"
        )
