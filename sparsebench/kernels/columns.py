"""One set of column operations over five ways of holding a matrix.

- Dense: a C-contiguous array with a row per column, that is, the transpose of column-major A.
- `Csc`: compressed sparse columns, or any selection of them.
- `CentredCsc`: those with their means taken off, by a correction of rank one.
- `Gram`: AᵀA alone. A vector Ax is then represented by AᵀAx.
- `Either`: dense or `Gram`, told apart as the code runs. Descent changes from one to the other
  within a solve, and is thus compiled only once.

Numba picks the implementation from the type, so each algorithm is written once.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sparsebench.core.arrays import Array, Matrix, is_sparse, read_only
from sparsebench.kernels import blas, vectors
from sparsebench.kernels.dispatch import by_type
from sparsebench.kernels.jit import jit

Columns = Any


class Csc(NamedTuple):
    """Indices are unsigned, which spares Numba a test for negative ones at every access."""

    values: Array
    rows: Array
    starts: Array
    ends: Array


class CentredCsc(NamedTuple):
    """Column j is aⱼ - offsets[j] u, where u is a unit vector and offsets[j] = uᵀaⱼ.

    A vector v - (uᵀv) u is represented by v, followed by the entry uᵀv.
    """

    raw: Csc
    offsets: Array


class Gram(NamedTuple):
    matrix: Array


class Either(NamedTuple):
    matrix: Array
    is_gram: bool


def for_descent(A: Columns) -> Columns:
    if isinstance(A, Gram):
        return Either(A.matrix, True)
    return Either(A, False) if isinstance(A, np.ndarray) and A.dtype == np.float64 else A


def columns_of(A: Matrix) -> Columns:
    """A view of CSC or column-major A; a row-major A is copied."""
    if not is_sparse(A):
        return read_only(np.ascontiguousarray(A.T))
    unsigned = np.uint32 if A.indices.itemsize == 4 else np.uint64
    bounds = read_only(A.indptr.view(unsigned))
    return Csc(read_only(A.data), read_only(A.indices.view(unsigned)), bounds[:-1], bounds[1:])


def _by_storage(
    dense: Any, sparse: Any, gram: Any, centred: Any = None, either: Any = None
) -> Callable[..., Any]:
    return by_type(
        {np.ndarray: dense, Csc: sparse, Gram: gram, CentredCsc: centred, Either: either}
    )


is_gram = _by_storage(lambda A: False, lambda A: False, lambda A: True)


def _dense_dot(A: Array, j: int, v: Array) -> float:
    return vectors.dot(A[j], v)


def _sparse_dot(A: Csc, j: int, v: Array) -> float:
    total = 0.0
    for t in range(A.starts[j], A.ends[j]):
        total += A.values[t] * v[A.rows[t]]
    return total


def _gram_dot(A: Gram, j: int, v: Array) -> float:
    return float(v[j])


def _centred_dot(A: CentredCsc, j: int, v: Array) -> float:
    return column_dot(A.raw, j, v) - A.offsets[j] * v[np.uint64(len(v) - 1)]


def _either_dot(A: Either, j: int, v: Array) -> float:
    return float(v[j]) if A.is_gram else vectors.dot(A.matrix[j], v)


column_dot = _by_storage(_dense_dot, _sparse_dot, _gram_dot, _centred_dot, _either_dot)
"""column_dot(A, j, v) is aⱼ·v."""


def _dense_add(A: Array, j: int, alpha: float, out: Array) -> None:
    vectors.add(alpha, A[j], out)


def _sparse_add(A: Csc, j: int, alpha: float, out: Array) -> None:
    for t in range(A.starts[j], A.ends[j]):
        out[A.rows[t]] += alpha * A.values[t]


def _gram_add(A: Gram | Either, j: int, alpha: float, out: Array) -> None:
    vectors.add(alpha, A.matrix[j], out)


def _centred_add(A: CentredCsc, j: int, alpha: float, out: Array) -> None:
    column_add(A.raw, j, alpha, out)
    out[np.uint64(len(out) - 1)] += alpha * A.offsets[j]


column_add = _by_storage(_dense_add, _sparse_add, _gram_add, _centred_add, _gram_add)
"""column_add(A, j, alpha, out) adds alpha aⱼ to out."""


def _dense_combine(A: Array, which: Array, weights: Array, out: Array) -> None:
    # Four columns at a time quarter the traffic on `out`.
    whole = len(which) - len(which) % 4
    for t in range(0, whole, 4):
        a, b, c, d = A[which[t]], A[which[t + 1]], A[which[t + 2]], A[which[t + 3]]
        wa, wb, wc, wd = weights[t], weights[t + 1], weights[t + 2], weights[t + 3]
        for i in range(len(out)):
            out[i] += wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
    for t in range(whole, len(which)):
        vectors.add(weights[t], A[which[t]], out)


def _sparse_combine(A: Csc, which: Array, weights: Array, out: Array) -> None:
    for t in range(len(which)):
        column_add(A, which[t], weights[t], out)


def _gram_combine(A: Gram, which: Array, weights: Array, out: Array) -> None:
    combine(A.matrix, which, weights, out)


combine = _by_storage(_dense_combine, _sparse_combine, _gram_combine)
"""combine(A, which, weights, out) adds A[:, which] @ weights to out."""


def _dense_correlate(A: Array, v: Array, out: Array) -> None:
    blas.matvec(A, False, v, out)


def _sparse_correlate(A: Csc, v: Array, out: Array) -> None:
    for j in range(len(out)):
        out[j] = column_dot(A, j, v)


def _gram_correlate(A: Gram, v: Array, out: Array) -> None:
    vectors.copy(v, out)


correlate = _by_storage(_dense_correlate, _sparse_correlate, _gram_correlate)
"""correlate(A, v, out) sets out = Aᵀv."""


def _dense_norm(A: Array, j: int) -> float:
    total, column = 0.0, A[j]
    for i in range(len(column)):
        total += np.float64(column[i]) ** 2
    return total


def _sparse_norm(A: Csc, j: int) -> float:
    values = A.values[A.starts[j] : A.ends[j]]
    return vectors.dot(values, values)


def _gram_norm(A: Gram, j: int) -> float:
    return float(A.matrix[j, j])


squared_norm = _by_storage(_dense_norm, _sparse_norm, _gram_norm)


def _vector_inner(A: Columns, x: Array, image: Array, other_image: Array) -> float:
    return vectors.dot(image, other_image)


def _centred_inner(A: CentredCsc, x: Array, image: Array, other_image: Array) -> float:
    return vectors.dot(image[:-1], other_image[:-1]) - image[-1] * other_image[-1]


def _either_inner(A: Either, x: Array, image: Array, other_image: Array) -> float:
    return vectors.dot(x if A.is_gram else image, other_image)


inner = _by_storage(_vector_inner, _vector_inner, None, _centred_inner, _either_inner)
"""inner(A, x, Ax, Az) is Ax·Az."""


def _vector_cross(A: Columns, which: Array, j: int, blank: Array, out: Array) -> None:
    column_add(A, j, 1.0, blank)
    for t in range(len(which)):
        out[t] = column_dot(A, which[t], blank)
    column_add(A, j, -1.0, blank)


def _gram_cross(A: Gram, which: Array, j: int, blank: Array, out: Array) -> None:
    for t in range(len(which)):
        out[t] = A.matrix[j, which[t]]


def _either_cross(A: Either, which: Array, j: int, blank: Array, out: Array) -> None:
    for t in range(len(which)):
        out[t] = column_dot(A, which[t], A.matrix[j, : len(blank)])


cross = _by_storage(_vector_cross, _vector_cross, _gram_cross, _vector_cross, _either_cross)
"""cross(A, which, j, blank, out) sets out = A[:, which]ᵀaⱼ; `blank` is zero before and after."""


@jit
def squared_norms(A: Columns, start: int, stop: int, out: Array) -> None:
    for j in range(start, stop):
        out[j] = squared_norm(A, j)


@jit
def residual(A: Columns, y: Array, which: Array, x: Array, out: Array) -> float:
    """Set out = y - A[:, which] @ x, skipping zeros, and return its squared norm."""
    used, weights, count = np.empty(len(x), np.int64), np.empty(len(x)), 0
    for t in range(len(x)):
        if x[t] != 0:
            used[count], weights[count] = which[t], -x[t]
            count += 1
    vectors.copy(y, out)
    combine(A, used[:count], weights, out)
    return vectors.dot(out, out)


@jit
def normal_product(A: Columns, rows: int, which: Array, x: Array, onto: Array) -> Array:
    """A[:, onto].T @ A[:, which] @ x."""
    image, out = np.zeros(rows), np.empty(len(onto))
    for t in range(len(which)):
        if x[t] != 0:
            column_add(A, which[t], x[t], image)
    for t in range(len(onto)):
        out[t] = column_dot(A, onto[t], image)
    return out
