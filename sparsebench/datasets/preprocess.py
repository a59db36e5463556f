"""Scale and centre a dataset. This happens once, off the clock, for all solvers."""

from dataclasses import replace
from typing import Literal

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array, column_norms, is_sparse
from sparsebench.core.data import Data

Preprocess = Literal["none", "normalize", "normalize-rows", "standardize"]


def _inverse(sizes: Array) -> Array:
    return np.divide(1.0, sizes, out=np.zeros(len(sizes)), where=sizes > 0)


def preprocess(data: Data, method: Preprocess) -> Data:
    """The matrix, which is column-major or CSC, may be changed in place."""
    A, y = data.A, data.y
    if method == "none":
        return data
    if method == "normalize-rows":
        factors = _inverse(column_norms(A.T))
        if is_sparse(A):
            A.data *= factors[A.indices]
        else:
            A *= factors[:, None]
        return replace(data, truth=None)
    if method == "standardize":
        if is_sparse(A):
            what = f"standardising this {A.shape[0]:,} × {A.shape[1]:,} sparse matrix"
            limits.require_dense(A.shape[0] * A.shape[1], what, "use `preprocess: normalize`")
            A = A.toarray(order="F")
        sizes = _standardise(A)
        y = None if y is None else y - y.mean(axis=0)
    else:
        sizes = column_norms(A)
        if is_sparse(A):
            A.data *= np.repeat(_inverse(sizes), np.diff(A.indptr))
        else:
            A *= _inverse(sizes)
    truth = None if data.truth is None or y is None else (data.truth.T * sizes).T
    return replace(data, A=A, y=y, truth=truth)


def _standardise(A: Array) -> Array:
    """Mean 0 and variance 1, a block at a time while it is in cache; returns the deviations."""
    deviations, width = np.empty(A.shape[1]), max(60_000 // len(A), 1)
    for start in range(0, A.shape[1], width):
        block = A[:, start : start + width]
        block -= block[0].copy()  # a constant column becomes exactly zero
        block -= block.mean(axis=0)
        deviations[start : start + width] = found = column_norms(block) / np.sqrt(len(A))
        block *= _inverse(found)
    return deviations
