"""Scale and centre a dataset. This happens once, off the clock, for all solvers.

Test rows get the means and scales of the rows that are fitted, so that nothing leaks from them.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array, Matrix, column_norms, is_sparse
from sparsebench.core.data import Data

Preprocess = Literal["none", "normalize", "normalize-rows", "standardize"]

_CACHED_ENTRIES = 60_000


def preprocess(data: Data, method: Preprocess) -> Data:
    """The matrix, which is column-major or CSC, may be changed in place."""
    if method == "none" or data.named:
        return data
    if method == "normalize-rows":
        for part in filter(None, (data, data.test)):
            _divide_rows(part.A, column_norms(part.A.T))
        return replace(data, truth=None)
    if method == "standardize":
        data, sizes = _standardized(data)
    else:
        sizes = column_norms(data.A)
        for part in filter(None, (data, data.test)):
            _divide_columns(part.A, sizes)
    truth = None if data.truth is None or data.y is None else (data.truth.T * sizes).T
    return replace(data, truth=truth)


def _inverse(sizes: Array) -> Array:
    return np.divide(1.0, sizes, out=np.zeros(len(sizes)), where=sizes > 0)


def _divide_rows(A: Matrix, sizes: Array) -> None:
    if is_sparse(A):
        A.data *= _inverse(sizes)[A.indices]
    else:
        A *= _inverse(sizes)[:, None]


def _divide_columns(A: Matrix, sizes: Array) -> None:
    if is_sparse(A):
        A.data *= np.repeat(_inverse(sizes), np.diff(A.indptr))
    else:
        A *= _inverse(sizes)


def _dense(A: Matrix) -> Array:
    if not is_sparse(A):
        return A
    what = f"standardising this {A.shape[0]:,} × {A.shape[1]:,} sparse matrix"
    limits.require_dense(A.shape[0] * A.shape[1], what, "use `preprocess: normalize`")
    return A.toarray(order="F")


def _standardized(data: Data) -> tuple[Data, Array]:
    """With the columns' deviations. Each block of columns is finished while it is in cache."""
    A, test = _dense(data.A), data.test and replace(data.test, A=_dense(data.test.A))
    deviations, width = np.empty(A.shape[1]), max(_CACHED_ENTRIES // len(A), 1)
    for start in range(0, A.shape[1], width):
        columns = slice(start, start + width)
        block = A[:, columns]
        first_row = block[0].copy()
        block -= first_row  # a constant column becomes exactly zero
        rest = block.mean(axis=0)
        block -= rest
        deviations[columns] = column_norms(block) / np.sqrt(len(A))
        factors = _inverse(deviations[columns])
        block *= factors
        if test is not None:
            test.A[:, columns] = (test.A[:, columns] - first_row - rest) * factors
    if data.y is None:
        return replace(data, A=A), deviations
    level = data.y.mean(axis=0)
    test = test and replace(test, y=test.y - level)
    return replace(data, A=A, y=data.y - level, test=test), deviations
