"""Orthogonal matching pursuit: add the column with the largest |aᵀr| / ‖a‖, and refit.

The refit extends a Cholesky factor. A batch shares the dictionary's Gram matrix, when that pays and
fits, and then never touches the dictionary (Rubinstein, Zibulevsky & Elad 2008).
"""

import math
from collections.abc import Iterator

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array, Matrix, is_sparse, read_only
from sparsebench.core.solver import stops_itself
from sparsebench.kernels import blas, cholesky, columns, threads, vectors
from sparsebench.kernels.columns import Columns
from sparsebench.kernels.jit import helper, jit
from sparsebench.kernels.select import position_of_peak
from sparsebench.problems.lasso.gram import full_gram
from sparsebench.problems.recovery.problem import Recovery, meets, out_of_reach

_NOISE = 1e-13  # of a correlation, relative to ‖aⱼ‖‖y‖
_DEPENDENT = 1e-14
_GRAM_ENTRIES = 2**26  # half a gigabyte
_BLOCK = 128  # signals whose correlations are formed by one product
_BLOCK_ENTRIES = 2**22


@stops_itself
def omp(problem: Recovery) -> Iterator[Array]:
    """Greedy atoms until there are k, or the residual is within ε."""
    yield pursue(problem.A, problem.y[None, :], problem.k, problem.eps)[0][0]


def pursue(
    A: Matrix, signals: Array, k: int | None, eps: float | None
) -> tuple[Array, Array, Array]:
    """For signals in rows: the solutions in rows, the residuals' norms and the atoms used."""
    (n, p), count = A.shape, len(signals)
    most = min(n, p) if k is None else min(k, n, p)
    limits.require_dense(count * p, "the solutions", "pass fewer signals at a time")
    dictionary = columns.columns_of(A)
    # AᵀA costs about p/24 passes over A; each atom of each signal would cost one.
    shared = count > 1 and 24 * count * min(most, 16) > p and p * p <= _GRAM_ENTRIES
    shared = (
        shared and limits.dense_fits(p * p) and (not is_sparse(A) or p * min(most, 16) < 8 * A.nnz)
    )
    gram: columns.Gram | None = None
    X, residuals, atoms = np.zeros((count, p)), np.empty(count), np.empty(count, np.int64)
    inverse_norms, height = _inverse_norms(dictionary, p), max(min(_BLOCK, _BLOCK_ENTRIES // p), 1)

    def solve_block(rows: slice) -> None:
        Y = read_only(np.ascontiguousarray(signals[rows]))
        if gram is None:
            starts = Y
        elif is_sparse(A):
            starts = read_only(np.ascontiguousarray(Y @ A))
        else:
            blas.matmul(Y, False, dictionary, True, starts := np.empty((len(Y), p)))
            starts = read_only(starts)
        _pursue_block(
            dictionary, dictionary if gram is None else gram, inverse_norms, Y, starts, most,
            eps or 0.0, X[rows], residuals[rows], atoms[rows],
        )  # fmt: skip

    def solve_range(start: int, stop: int) -> None:
        for top in range(start, stop, height):
            solve_block(slice(top, min(top + height, stop)))

    if count > 1:
        with threads.borrowed() as allowed:
            gram = columns.Gram(full_gram(A)) if shared else None
            threads.share(solve_range, threads.split(0, count, allowed))
    else:
        solve_range(0, 1)
    if eps is not None:
        short = ~meets(residuals, eps, np.sqrt(np.einsum("ij,ij->i", signals, signals)))
        if short.any() and k is None:
            raise out_of_reach(eps, residuals[short].max())
    return X, residuals, atoms


@jit
def _inverse_norms(A: Columns, p: int) -> Array:
    inverse = np.zeros(p)
    for j in range(p):
        squared = columns.squared_norm(A, j)
        inverse[j] = 1 / math.sqrt(squared) if squared else 0.0
    return inverse


@helper
def _enlarged(R: Array, most: int) -> Array:
    larger = np.empty((min(2 * len(R), most), min(2 * len(R), most)))
    for i in range(len(R)):
        vectors.copy(R[i], larger[i, : len(R)])
    return larger


@jit
def _pursue_block(
    A: Columns, normal: Columns, inverse_norms: Array, Y: Array, starts: Array, most: int,
    eps: float, X: Array, residuals: Array, atoms: Array,
) -> None:  # fmt: skip
    """`normal` is A or its Gram matrix, and `starts` are the signals as it represents them."""
    p = len(inverse_norms)
    R, support = np.empty((min(most, 72), min(most, 72))), np.empty(most, np.int64)
    x, solved, column = np.empty(most), np.empty(most), np.empty(most)
    c, r, rest, blank = (
        np.empty(p),
        np.empty(Y.shape[1]),
        np.empty(starts.shape[1]),
        np.zeros(starts.shape[1]),
    )
    for signal in range(len(Y)):
        y, start, size = Y[signal], starts[signal], 0
        squared = total = vectors.dot(y, y)
        while size < most and squared > eps**2:
            columns.residual(normal, start, support[:size], x[:size], rest)
            columns.correlate(normal, rest, c)
            for j in range(p):
                c[j] *= inverse_norms[j]
            for a in range(size):
                c[support[a]] = 0.0
            if size == len(R):
                R = _enlarged(R, most)
            while True:
                j = position_of_peak(c)
                if not abs(c[j]) > _NOISE * math.sqrt(total):
                    j = -1
                    break
                columns.cross(normal, support[:size], j, blank, column)
                if cholesky.append(R, size, column, 1 / inverse_norms[j] ** 2, _DEPENDENT):
                    break
                c[j] = 0.0
            if j < 0:
                break
            support[size], solved[size] = j, c[j] / inverse_norms[j] / R[size, size]
            squared -= solved[size] ** 2
            size += 1
            vectors.copy(solved, x[:size])
            cholesky.solve_backward(R, 0, size, x)
            if squared < eps**2 + 1e-10 * total:  # the running difference has too few digits left
                squared = columns.residual(A, y, support[:size], x[:size], r)
        squared = columns.residual(A, y, support[:size], x[:size], r)
        # The normal equations lose digits, which shows in a near-exact fit; refinement restores them.
        for _ in range(2 if squared < 1e-10 * total else 0):
            for a in range(size):
                column[a] = columns.column_dot(A, support[a], r)
            cholesky.solve(R, size, column)
            vectors.add(1.0, column, x[:size])
            squared = columns.residual(A, y, support[:size], x[:size], r)
        residuals[signal] = math.sqrt(squared)
        atoms[signal] = size
        for a in range(size):
            X[signal, support[a]] = x[a]
