"""Choose a table's columns, and make a dataset of them."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array
from sparsebench.core.errors import InputError, spelled, unknown
from sparsebench.core.parameters import Column
from sparsebench.core.problem import Data
from sparsebench.datasets.labels import against_the_rest
from sparsebench.datasets.table_cells import Table
from sparsebench.datasets.table_values import Factor, factor, is_plain, numbers, text_of
from sparsebench.datasets.table_words import is_numeric

_NAMES_AN_INDEX = re.compile(
    r"(.*[ ._])?(#|id|idx|nr|n°|nº|№)\.?|row([ ._]?names?)?|index|unnamed: \d+|\.\.\.1|__index_level_0__"
)
# These also name quantities, so their values must look the part too.
_MAY_NAME_AN_INDEX = re.compile(
    r"(?=.)(row|sample|point|obs|observation|case|record|line|serial|s|sl)?[ ._]*"
    r"(|id|index|n|no|num|number|names?)\.?"
)
_NAMES_A_TARGET = {"y", "target", "response", "label", "outcome"}
_NAMES_A_VARIABLE = re.compile(r"([a-hp-z]|time|day|week|month|year|age|dose)([ _(\[].*|\d*)")
_ROWS_TO_SUSPECT, _ROWS_TO_LOOK_AT = 4, 1000
_LOG = logging.getLogger(__name__)


class Choice(NamedTuple):
    """Which columns are wanted for what."""

    has_target: bool
    targets: Sequence[Column]  # by default the last column
    columns: Sequence[Column] | None
    factors: Sequence[Column]
    takes_text: bool  # whether the problem can use factors and classes
    aside: Mapping[str, Column]  # by their key in `Data.aside`
    label: object = None


def read_table(table: Table, choice: Choice) -> Data:
    path = table.path
    targets = [_position(table, column) for column in choice.targets]
    aside = {key: _position(table, column) for key, column in choice.aside.items()}
    declared = [_position(table, column) for column in choice.factors]
    if clashes := [key for key, column in aside.items() if column in targets]:
        raise InputError(
            f"{path}: `{clashes[0].partition(':')[0]}` must be another column than the target"
        )
    taken = [*targets, *aside.values()]
    if choice.columns is None:
        features = _data_columns(table, [*taken, *declared])
    else:
        features = [_position(table, column) for column in choice.columns]
    features = [column for column in dict.fromkeys(features) if column not in taken]
    if choice.has_target and not targets and features:
        targets = [features[-1] if choice.columns is None else _last_column(table, features, taken)]
        features = [column for column in features if column not in targets]
        if table.names[targets[0]]:
            _LOG.info("%s: the target is the last column, %s", path, table.names[targets[0]])
    if not features:
        raise InputError(f"{path}: found one column, but a target and a feature are needed")
    A, names, groups = _features(table, features, declared, choice.takes_text)
    y = read_targets(table, targets, declared, choice) if targets else None
    set_aside = {key: numbers(table, [column])[:, 0] for key, column in aside.items()}
    names += [table.names[column] for column in targets]
    return Data(A, y, names=tuple(names), groups=groups, aside=set_aside)


def read_targets(table: Table, columns: list[int], declared: list[int], choice: Choice) -> Array:
    """One column of text gives ±1: the classes that `label` names are +1, or else the later of two."""
    found = (
        factor(table, columns[0], columns[0] in declared)
        if len(columns) == 1 and choice.takes_text
        else None
    )
    if found is None:
        y = numbers(table, columns)
        return against_the_rest(y[:, 0] if len(columns) == 1 else y, choice.label, table.path)
    levels, labels = (
        found.levels,
        choice.label if isinstance(choice.label, list) else [choice.label],
    )
    if choice.label is None and len(levels) != 2:
        raise InputError(
            f"{table.path}: the target has {len(levels)} classes ({', '.join(levels[:10])}), not two; "
            f"set some against the rest, as in `label: {levels[0]}`"
        )
    chosen = (
        levels[1:]
        if choice.label is None
        else [spelled(text_of(label), levels) for label in labels]
    )
    for level in set(chosen) - set(levels):
        raise InputError(f"{table.path}: {unknown('label', level, levels)}")
    _LOG.info("%s: y is +1 for %s, and -1 for the rest", table.path, " and ".join(chosen))
    return np.where(np.isin(found.codes, [levels.index(level) for level in chosen]), 1.0, -1.0)


def all_as_targets(table: Table, choice: Choice) -> tuple[Array, tuple[str, ...]]:
    """For a file that holds only y."""
    columns = _data_columns(table, [], needed=1)
    return read_targets(table, columns, [], choice), tuple(table.names[j] for j in columns)


def _features(
    table: Table, columns: list[int], declared: list[int], takes_text: bool
) -> tuple[Array, list[str], tuple[int, ...]]:
    """The matrix, its names, and each column's group if a factor takes several.

    A factor's first level is the baseline, and each of the others gets an indicator column.
    """
    dtypes = table.frame.dtypes.tolist()
    worded = [j for j in columns if takes_text and (j in declared or not is_plain(dtypes[j]))]
    factors: dict[int, Factor] = {
        j: found for j in worded if (found := factor(table, j, j in declared))
    }
    values = numbers(table, [j for j in columns if j not in factors])
    if not factors:
        return values, [table.names[j] for j in columns], ()
    widths = [len(factors[j].levels) - 1 if j in factors else 1 for j in columns]
    limits.require_dense(
        len(values) * sum(widths), f"{table.path}: its indicator columns", "use fewer factors"
    )
    A, plain = np.empty((len(values), sum(widths)), order="F"), iter(values.T)
    names: list[str] = []
    for j in columns:
        if j not in factors:
            A[:, len(names)] = next(plain)
            names.append(table.names[j])
            continue
        name, levels = table.names[j] or f"column {j + 1}", factors[j].levels
        _LOG.info("%s: %s is a factor, measured against its level %s", table.path, name, levels[0])
        for code, level in enumerate(levels[1:], 1):
            A[:, len(names)] = factors[j].codes == code
            names.append(f"{name}={level}")
    return (
        A,
        names,
        tuple(np.repeat(range(len(widths)), widths).tolist()) if max(widths) > 1 else (),
    )


def _position(table: Table, column: Column) -> int:
    name, names, path = str(column).strip(), table.names, table.path
    matches = [j for j, known in enumerate(names) if known == name] or [
        j for j, known in enumerate(names) if known.casefold() == name.casefold()
    ]
    if len(matches) > 1:
        raise InputError(f"{path}: {len(matches)} columns are named {name!r}; choose by position")
    if matches:
        return matches[0]
    if isinstance(column, int) and 1 <= column <= len(names):
        return column - 1
    if isinstance(column, int) or not table.has_header:
        raise InputError(f"{path}: no column {column!r}; give a position from 1 to {len(names)}")
    raise InputError(f"{path}: {unknown('column', name, filter(None, names))}")


def _filled_columns(table: Table) -> list[int]:
    first = table.frame.iloc[0].tolist()
    return [
        j
        for j, name in enumerate(table.names)
        if name or text_of(first[j]) or any(map(text_of, table.frame[j].dropna()))
    ]


def _last_column(table: Table, features: list[int], taken: list[int]) -> int:
    """The target, where `columns` lists the features."""
    last = [j for j in _filled_columns(table) if j not in taken][-1]
    unlisted = (name.casefold() for j, name in enumerate(table.names) if j not in features)
    if last in features and _NAMES_A_TARGET.intersection(unlisted):
        raise InputError(
            f"{table.path}: `columns` includes the last one; name the target with `target:`"
        )
    return features[-1] if last in features else last


def _data_columns(table: Table, chosen: list[int], needed: int = 2) -> list[int]:
    """Every column but empty ones and those that only number or name the rows."""
    filled = _filled_columns(table)
    suspects = [j for j in filled if j not in chosen and len(filled) > 1]
    labels = [j for j in suspects if _labels_rows(table, j, j == filled[0], len(filled) > needed)]
    for column in labels:
        _LOG.info("%s: left out column %d, the row labels", table.path, column + 1)
    return [j for j in filled if j not in labels]


def _labels_rows(table: Table, column: int, is_first: bool, can_be_spared: bool) -> bool:
    """True only on firm evidence. On less, the user is asked."""
    name = table.names[column].casefold()
    certain, likely = _NAMES_AN_INDEX.fullmatch(name), _MAY_NAME_AN_INDEX.fullmatch(name)
    if not (certain or likely or is_first):
        return False
    values = [text_of(cell) for cell in table.frame[column].iloc[:_ROWS_TO_LOOK_AT].tolist()]
    are_labels = all(re.fullmatch(r"#?\d+|\d+[-/:]\d.*|.*[^\W\deE].*", value) for value in values)
    distinct = are_labels and len(set(values)) == len(values)
    worded = distinct and not any(map(is_numeric, values))
    counts = all(value.isdecimal() for value in values) and bool(
        (np.diff(list(map(int, values))) == 1).all()
    )
    counts_rows = counts and values[0] in ("0", "1") and can_be_spared
    is_unnamed = is_first and table.has_header and not name
    if is_unnamed and (distinct or all(value.isdecimal() for value in values)):
        return True
    if (certain and distinct) or (likely and (counts_rows or (is_first and worded))):
        return True
    # R calls the row numbers X when it reads its own file again.
    from_r = table.names[column] == "X" and "Y" not in table.names
    is_suspect = (counts_rows and (from_r or not _NAMES_A_VARIABLE.fullmatch(name))) or (
        counts and likely and is_first and can_be_spared and not _NAMES_A_VARIABLE.fullmatch(name)
    )
    if is_unnamed or (certain and are_labels) or (is_suspect and len(values) >= _ROWS_TO_SUSPECT):
        raise InputError(
            f"{table.path}: column {column + 1} ({', '.join(values[:3])}, ...) "
            f"{'has no name, and may label the rows' if is_unnamed else 'looks like a row number'}; "
            "list the columns to use with `columns:`, by name or position from 1"
        )
    return False
