"""Orthogonal matching pursuit: add the column with the largest |aᵀr| / ‖a‖, and refit.

The refit extends a Cholesky factor. A batch shares the dictionary's Gram matrix, when that pays and
fits, and then never touches the dictionary (Rubinstein, Zibulevsky & Elad 2008). A signal on which
those normal equations show signs of losing digits is solved again with a QR factorisation.
"""

import math
from collections.abc import Iterator

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array, Matrix, is_sparse, read_only
from sparsebench.core.solver import stops_itself
from sparsebench.kernels import blas, cholesky, columns, orthogonal, threads, vectors
from sparsebench.kernels.columns import Columns
from sparsebench.kernels.jit import helper, jit
from sparsebench.kernels.orthogonal import ROUNDING, SMALL_PIVOT
from sparsebench.kernels.select import position_of_peak
from sparsebench.problems.recovery.problem import Recovery, meets, out_of_reach
from sparsebench.problems.regression.compiled import full_gram

# Limits of the normal equations, each relative to ‖y‖.
_LEAST_CORRELATION = 1e-9
_LARGEST_CANCELLATION = 1e3  # Σ|xⱼ|‖aⱼ‖
_EXACT_FIT = 1e-14
_UNSOLVED = -1  # in place of a number of atoms
_GRAM_ENTRIES = 2**26  # half a gigabyte
_BLOCK = 128  # signals whose correlations are formed by one product
_BLOCK_ENTRIES = 2**22


@stops_itself
def omp(problem: Recovery) -> Iterator[Array]:
    """Greedy atoms until there are k, or the residual is within ε."""
    yield pursue(problem.A, problem.y[None, :], problem.k, problem.eps)[0][0]


def pursue(
    A: Matrix, signals: Array, k: int | None, eps: float | None, by_angle: bool = True
) -> tuple[Array, Array, Array, bool]:
    """For signals in rows: the solutions in rows, the residuals' norms and the atoms used.

    The last value says whether every signal reached `k` or `eps`, if `eps` is given. Without
    `by_angle`, the next column is the one with the largest |aᵀr|, as in scikit-learn.
    """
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
    norms, inverse_norms = _norms(dictionary, p)
    scales = inverse_norms if by_angle else (norms > 0) / (norms.max() or 1.0)
    height = max(min(_BLOCK, _BLOCK_ENTRIES // p), 1)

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
            dictionary, dictionary if gram is None else gram, inverse_norms, scales, Y, starts,
            most, eps or 0.0, X[rows], residuals[rows], atoms[rows],
        )  # fmt: skip
        for i in np.flatnonzero(atoms[rows] == _UNSOLVED):
            row = rows.start + i
            residuals[row], atoms[row] = _pursue_by_qr(
                dictionary, norms, scales, Y[i], most, eps or 0.0, X[row]
            )

    def solve_range(start: int, stop: int) -> None:
        for top in range(start, stop, height):
            solve_block(slice(top, min(top + height, stop)))

    if count > 1:
        with threads.borrowed() as allowed:
            gram = columns.Gram(full_gram(A)) if shared else None
            threads.share(solve_range, threads.split(0, count, allowed))
    else:
        solve_range(0, 1)
    if eps is None:
        return X, residuals, atoms, True
    short = np.flatnonzero((residuals > eps) & (atoms != k))
    if len(short):
        short = short[~meets(residuals[short], eps, signals[short], X[short], norms)]
    if len(short) and k is None:
        raise out_of_reach(eps, residuals[short].max())
    return X, residuals, atoms, not len(short)


@jit
def _norms(A: Columns, p: int) -> tuple[Array, Array]:
    """The columns' norms, and their inverses, with 0 for a zero column."""
    norms, inverse = np.empty(p), np.empty(p)
    for j in range(p):
        norms[j] = math.sqrt(columns.squared_norm(A, j))
        inverse[j] = 1 / norms[j] if norms[j] else 0.0
    return norms, inverse


@helper
def _enlarged(old: Array, rows: int, width: int) -> Array:
    larger = np.empty((rows, width))
    for i in range(len(old)):
        vectors.copy(old[i], larger[i, : old.shape[1]])
    return larger


@jit
def _pursue_block(
    A: Columns, normal: Columns, inverse_norms: Array, scales: Array, Y: Array, starts: Array,
    most: int, eps: float, X: Array, residuals: Array, atoms: Array,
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
                c[j] *= scales[j]
            for a in range(size):
                c[support[a]] = 0.0
            if size == len(R):
                R = _enlarged(R, min(2 * size, most), min(2 * size, most))
            j = position_of_peak(c)
            if not abs(c[j]) > _LEAST_CORRELATION * math.sqrt(total):
                break
            columns.cross(normal, support[:size], j, blank, column)
            if not cholesky.append(R, size, column, 1 / inverse_norms[j] ** 2, SMALL_PIVOT):
                break
            support[size], solved[size] = j, c[j] / scales[j] / R[size, size]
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
        cancelled = 0.0
        for a in range(size):
            cancelled += abs(x[a]) / inverse_norms[support[a]]
        ended = size == most or squared <= max(eps**2, _EXACT_FIT**2 * total)
        if not ended or cancelled > _LARGEST_CANCELLATION * math.sqrt(total):
            atoms[signal] = _UNSOLVED
            continue
        residuals[signal] = math.sqrt(squared)
        atoms[signal] = size
        for a in range(size):
            X[signal, support[a]] = x[a]


@jit
def _pursue_by_qr(
    A: Columns, norms: Array, scales: Array, y: Array, most: int, eps: float, x: Array
) -> tuple[float, int]:
    """Set x, which is zero, and return the residual's norm and the atoms used."""
    room = min(most, 8)
    basis, R = np.empty((room, len(y))), np.empty((room, room))
    support, fit = np.empty(most, np.int64), np.empty(most)
    rest, c = np.empty(len(y)), np.empty(len(x))
    least_gain, size = ROUNDING * math.sqrt(vectors.dot(y, y)), 0
    while True:
        vectors.copy(y, rest)
        orthogonal.project_out(basis, size, rest, fit)
        length = math.sqrt(vectors.dot(rest, rest))
        if size == most or length <= max(eps, least_gain):
            break
        if size == room:
            room = min(2 * room, most)
            basis, R = _enlarged(basis, room, len(y)), _enlarged(R, room, room)
        columns.correlate(A, rest, c)
        for j in range(len(c)):
            c[j] *= scales[j]
        for a in range(size):
            c[support[a]] = 0.0
        j = position_of_peak(c)
        while c[j] != 0:
            if orthogonal.stage_if_useful(A, j, basis, R, support[:size], norms, rest, least_gain):
                break
            c[j] = 0.0
            j = position_of_peak(c)
        if c[j] == 0:
            break
        support[size] = j
        size += 1
    cholesky.solve_backward(R, 0, size, fit)
    for a in range(size):
        x[support[a]] = fit[a]
    return math.sqrt(columns.residual(A, y, support[:size], fit[:size], rest)), size
