"""Hold rows out at random. Each class keeps its share on every side."""

from dataclasses import replace

import numpy as np

from sparsebench.core.arrays import Array, take_rows
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError


def _shuffled_by_class(y: Array, rng: np.random.Generator) -> Array:
    """The rows in a random order; with two classes, all of one come before the other."""
    order = rng.permutation(len(y))
    if y.ndim == 1 and ((y == y.min()) | (y == y.max())).all():
        return order[np.argsort(y[order], kind="stable")]
    return order


def fold_numbers(y: Array, folds: int, rng: np.random.Generator) -> Array:
    """Each row's fold."""
    numbers = np.empty(len(y), int)
    numbers[_shuffled_by_class(y, rng)] = np.arange(len(y)) % folds
    return numbers


def hold_out(data: Data, share: float, rng: np.random.Generator) -> Data:
    """The same data, with this share of its rows moved to `test`."""
    if data.y is None:
        raise InputError("`test` needs a dataset with a target")
    count = round(share * (n := len(data.y)))
    if not 0 < count < n:
        side = "fit" if count else "test"
        raise InputError(f"`test: {share:g}` of {n:,} rows leaves no row to {side}")
    is_held = np.zeros(n, bool)
    evenly = ((np.arange(count) + 0.5) * n / count).astype(int)
    is_held[_shuffled_by_class(data.y, rng)[evenly]] = True
    test = _rows(data, np.flatnonzero(is_held))
    return replace(_rows(data, np.flatnonzero(~is_held)), test=test)


def _rows(data: Data, rows: Array) -> Data:
    assert data.y is not None
    aside = {key: column[rows] for key, column in data.aside.items()}
    return replace(data, A=take_rows(data.A, rows), y=data.y[rows], aside=aside)
