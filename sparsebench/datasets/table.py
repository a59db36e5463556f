"""Choose a table's columns, and make a dataset of them."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError, spelled, unknown
from sparsebench.core.parameters import Column
from sparsebench.datasets.encoding import Source, TableEncoding
from sparsebench.datasets.labels import against_the_rest
from sparsebench.datasets.table_cells import Table
from sparsebench.datasets.table_labels import data_columns, filled_columns, require_no_summary
from sparsebench.datasets.table_values import Factor, factor, is_plain, numbers, text_of

_NAMES_A_TARGET = {"y", "target", "response", "label", "outcome"}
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
    targets = [position_of(table, column) for column in choice.targets]
    aside = {key: position_of(table, column) for key, column in choice.aside.items()}
    declared = [position_of(table, column) for column in choice.factors]
    if clashes := [key for key, column in aside.items() if column in targets]:
        raise InputError(
            f"{path}: `{clashes[0].partition(':')[0]}` must be another column than the target"
        )
    require_no_summary(table, declared)
    taken = [*targets, *aside.values()]
    if choice.columns is None:
        features = data_columns(table, [*taken, *declared])
    else:
        features = [position_of(table, column) for column in choice.columns]
    features = [column for column in dict.fromkeys(features) if column not in taken]
    if choice.has_target and not targets and features:
        targets = [features[-1] if choice.columns is None else _last_column(table, features, taken)]
        features = [column for column in features if column not in targets]
        if table.names[targets[0]]:
            _LOG.info("%s: the target is the last column, %s", path, table.names[targets[0]])
    if not features:
        raise InputError(f"{path}: found one column, but a target and a feature are needed")
    dtypes = table.frame.dtypes.tolist()
    worded = [j for j in features if j in declared or not is_plain(dtypes[j])]
    factors = {
        j: found for j in worded if choice.takes_text and (found := factor(table, j, j in declared))
    }
    A, names, groups = _features(table, features, factors)
    y, classes, positives = read_targets(table, targets, declared, choice)
    set_aside = {key: numbers(table, [column])[:, 0] for key, column in aside.items()}
    names += [table.names[column] for column in targets]
    encoding = TableEncoding(
        [
            Source(table.names[j], j, tuple(factors[j].levels if j in factors else ()))
            for j in features
        ],
        [Source(table.names[j], j, classes) for j in targets],
        {key: Source(table.names[j], j) for key, j in aside.items()},
        len(table.names),
        positives,
    )
    return Data(A, y, names=tuple(names), groups=groups, aside=set_aside, encoding=encoding)


class Targets(NamedTuple):
    y: Any
    classes: tuple[str, ...] = ()  # if they are text
    positives: tuple[str, ...] = ()  # those that became +1


def read_targets(table: Table, columns: list[int], declared: list[int], choice: Choice) -> Targets:
    """One column of text gives ±1: the classes that `label` names are +1, or else the later of two."""
    if not columns:
        return Targets(None)
    found = None
    if len(columns) == 1 and choice.takes_text:
        found = factor(table, columns[0], columns[0] in declared)
    if found is None:
        y = numbers(table, columns)
        y = y[:, 0] if len(columns) == 1 else y
        return Targets(against_the_rest(y, choice.label, table.path))
    levels = found.levels
    if choice.label is None and len(levels) != 2:
        raise InputError(
            f"{table.path}: the target has {len(levels)} classes ({', '.join(levels[:10])}), not two; "
            f"set some against the rest, as in `label: {levels[0]}`"
        )
    chosen = levels[1:]
    if choice.label is not None:
        labels = choice.label if isinstance(choice.label, list) else [choice.label]
        chosen = [spelled(text_of(label), levels) for label in labels]
    for level in set(chosen) - set(levels):
        raise InputError(f"{table.path}: {unknown('label', level, levels)}")
    _LOG.info("%s: y is +1 for %s, and -1 for the rest", table.path, " and ".join(chosen))
    y = np.where(np.isin(levels, chosen)[found.codes], 1.0, -1.0)
    return Targets(y, tuple(levels), tuple(chosen))


def all_as_targets(table: Table, choice: Choice) -> tuple[Array, tuple[str, ...]]:
    """For a file that holds only y."""
    require_no_summary(table, [])
    columns = data_columns(table, [], needed=1)
    are_whole = all(table.frame[j].dtype.kind == "i" for j in columns)
    if len(columns) == 2 and are_whole and not table.has_header and table.delimiter == ",":
        raise InputError(
            f"{table.path} may hold one target with decimal commas, or two targets; "
            'set `decimal: ","`, or give its two columns a header'
        )
    return read_targets(table, columns, [], choice).y, tuple(table.names[j] for j in columns)


def _features(
    table: Table, columns: list[int], factors: dict[int, Factor]
) -> tuple[Array, list[str], tuple[int, ...]]:
    """The matrix, its names, and each column's group if a factor takes several.

    A factor's first level is the baseline, and each of the others gets an indicator column.
    """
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
    groups = np.repeat(range(len(widths)), widths).tolist() if max(widths) > 1 else []
    return A, names, tuple(groups)


def position_of(table: Table, column: Column) -> int:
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


def _last_column(table: Table, features: list[int], taken: list[int]) -> int:
    """The target, where `columns` lists the features."""
    last = [j for j in filled_columns(table) if j not in taken][-1]
    unlisted = (name.casefold() for j, name in enumerate(table.names) if j not in features)
    if last in features and _NAMES_A_TARGET.intersection(unlisted):
        raise InputError(
            f"{table.path}: `columns` includes the last one; name the target with `target:`"
        )
    return features[-1] if last in features else last
