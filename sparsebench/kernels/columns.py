"""One set of column operations over three ways of holding a matrix.

- Dense: a C-contiguous array with a row per column, that is, the transpose of column-major A.
- `Csc`: compressed sparse columns, or any selection of them.
- `Gram`: AᵀA alone. A vector Ax is then represented by AᵀAx.

Numba picks the implementation from the type, so each algorithm is written once.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from sparsebench.core.arrays import Array, Matrix, is_sparse, read_only
from sparsebench.kernels import blas, vectors
from sparsebench.kernels.jit import OPTIONS, helper, jit

Columns = Any


class Csc(NamedTuple):
    """Indices are unsigned, which spares Numba a test for negative ones at every access."""

    values: Array
    rows: Array
    starts: Array
    ends: Array


class Gram(NamedTuple):
    matrix: Array


def columns_of(A: Matrix) -> Columns:
    """A view of CSC or column-major A; a row-major A is copied."""
    if not is_sparse(A):
        return read_only(np.ascontiguousarray(A.T))
    unsigned = np.uint32 if A.indices.itemsize == 4 else np.uint64
    bounds = read_only(A.indptr.view(unsigned))
    return Csc(read_only(A.data), read_only(A.indices.view(unsigned)), bounds[:-1], bounds[1:])


def _by_storage(dense: Any, sparse: Any, gram: Any) -> Callable[..., Any]:
    def operation(*_arguments: Any) -> Any:
        raise NotImplementedError("for compiled code only")

    def choose(*arguments: Any) -> Any:
        if isinstance(arguments[0], types.Array):
            return dense
        return sparse if arguments[0].instance_class is Csc else gram

    overload(operation, strict=False, jit_options=OPTIONS)(choose)
    return operation


def _dense_dot(A: Array, j: int, v: Array) -> float:
    return vectors.dot(A[j], v)


def _sparse_dot(A: Csc, j: int, v: Array) -> float:
    total = 0.0
    for t in range(A.starts[j], A.ends[j]):
        total += A.values[t] * v[A.rows[t]]
    return total


def _gram_dot(A: Gram, j: int, v: Array) -> float:
    return float(v[j])


column_dot = _by_storage(_dense_dot, _sparse_dot, _gram_dot)
"""column_dot(A, j, v) is aⱼ·v."""


def _dense_add(A: Array, j: int, alpha: float, out: Array) -> None:
    vectors.add(alpha, A[j], out)


def _sparse_add(A: Csc, j: int, alpha: float, out: Array) -> None:
    for t in range(A.starts[j], A.ends[j]):
        out[A.rows[t]] += alpha * A.values[t]


def _gram_add(A: Gram, j: int, alpha: float, out: Array) -> None:
    vectors.add(alpha, A.matrix[j], out)


column_add = _by_storage(_dense_add, _sparse_add, _gram_add)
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


def _gram_inner(A: Gram, x: Array, image: Array, other_image: Array) -> float:
    return vectors.dot(x, other_image)


inner = _by_storage(_vector_inner, _vector_inner, _gram_inner)
"""inner(A, x, Ax, Az) is Ax·Az."""


@helper
def cross(A: Columns, which: Array, j: int, blank: Array, out: Array) -> None:
    """out = A[:, which]ᵀaⱼ. `blank` is zero, on entry and on return."""
    column_add(A, j, 1.0, blank)
    for t in range(len(which)):
        out[t] = column_dot(A, which[t], blank)
    column_add(A, j, -1.0, blank)


@jit
def squared_norms(A: Columns, start: int, stop: int, out: Array) -> None:
    for j in range(start, stop):
        out[j] = squared_norm(A, j)


@jit
def correlations(A: Columns, v: Array, out: Array) -> None:
    correlate(A, v, out)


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
def extend_sparse_gram(A: Csc, n_rows: int, start: int, G: Array) -> None:
    """Fill the rows and columns of G from `start` on, at a cost of one product per pair that meets.

    The matrix is transposed column by column, so a row holds just the columns that came before.
    """
    size = len(A.starts)
    first = np.zeros(n_rows + 1, np.uint64)
    one = np.uint64(1)
    for j in range(size):
        for t in range(A.starts[j], A.ends[j]):
            first[A.rows[t] + one] += one
    for i in range(n_rows):
        first[i + 1] += first[i]
    last = first.copy()
    seen, values = np.empty(first[n_rows], np.uint32), np.empty(first[n_rows])
    for j in range(size):
        products = G[j]
        if j >= start:
            products[: j + 1] = 0.0
        for t in range(A.starts[j], A.ends[j]):
            row, value = A.rows[t], A.values[t]
            seen[last[row]], values[last[row]] = j, value
            last[row] += one
            if j >= start:
                for s in range(first[row], last[row]):
                    products[seen[s]] += value * values[s]
    blas.mirror(G[:size, :size].T, start)
