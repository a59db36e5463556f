"""Read a test table by the columns and levels of the table that is fitted."""

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError
from sparsebench.datasets.encoding import Source, TableEncoding
from sparsebench.datasets.labels import against_the_rest
from sparsebench.datasets.table import position_of
from sparsebench.datasets.table_cells import Table
from sparsebench.datasets.table_labels import require_no_summary
from sparsebench.datasets.table_values import factor, level_key, numbers


def read_alike(table: Table, encoding: TableEncoding, label: object) -> Data:
    factors = [_column(table, encoding, source) for source in encoding.features if source.levels]
    require_no_summary(table, factors)
    blocks = [
        _codes(table, encoding, source)[:, None] == np.arange(1, len(source.levels))
        if source.levels
        else numbers(table, [_column(table, encoding, source)])
        for source in encoding.features
    ]
    aside = {
        key: numbers(table, [_column(table, encoding, source)])[:, 0]
        for key, source in encoding.aside.items()
    }
    return Data(np.hstack(blocks, dtype=float), _targets(table, encoding, label), aside=aside)


def _targets(table: Table, encoding: TableEncoding, label: object) -> Array | None:
    if not encoding.targets:
        return None
    if levels := encoding.targets[0].levels:
        codes = _codes(table, encoding, encoding.targets[0])
        return np.where(np.isin(levels, encoding.positives)[codes], 1.0, -1.0)
    y = numbers(table, [_column(table, encoding, source) for source in encoding.targets])
    return against_the_rest(y[:, 0] if y.shape[1] == 1 else y, label, table.path)


def _column(table: Table, encoding: TableEncoding, source: Source) -> int:
    names = [other.name for other in encoding.features]
    if source.name and table.has_header and names.count(source.name) <= 1:
        return position_of(table, source.name)
    if len(table.names) != encoding.width:
        raise InputError(
            f"{table.path} has {len(table.names)} columns, but the table to fit has "
            f"{encoding.width}; without a header on both, their columns must be the same"
        )
    return source.position


def _codes(table: Table, encoding: TableEncoding, source: Source) -> Array:
    """Each row's place among the levels of the table that is fitted."""
    column = _column(table, encoding, source)
    found = factor(table, column, is_declared=True)
    assert found is not None
    places = {level_key(level): place for place, level in enumerate(source.levels)}
    places.update({level: place for place, level in enumerate(source.levels)})
    known = np.array([places.get(text, places.get(level_key(text), -1)) for text in found.levels])
    codes = known[found.codes]
    if codes.min() < 0:
        row = int(codes.argmin())
        level = found.levels[found.codes[row]]
        raise table.fault(
            table.frame.index[row], column, f"the rows to fit have no level {level!r}"
        )
    return codes
