"""Orthogonal matching pursuit: add the column with the largest |aᵀr| / ‖a‖, and refit.

The refit extends a Cholesky factor. A signal on which those normal equations show signs of
losing digits is solved again with a QR factorisation.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array, Matrix, is_sparse, read_only
from sparsebench.core.solver import stops_itself
from sparsebench.kernels import cholesky, columns, orthogonal, threads, vectors
from sparsebench.kernels.columns import Columns
from sparsebench.kernels.jit import helper, jit
from sparsebench.kernels.orthogonal import ROUNDING, SMALL_PIVOT
from sparsebench.kernels.select import position_of_peak
from sparsebench.problems.recovery.atoms import Batch, Direct, Partial, strongest
from sparsebench.problems.recovery.problem import Recovery, meets, out_of_reach

# Limits of the normal equations, each relative to ‖y‖.
_LEAST_CORRELATION = 1e-9
_LARGEST_CANCELLATION = 1e3  # Σ|xⱼ|‖aⱼ‖
_EXACT_FIT = 1e-14
_UNSOLVED = -1  # in place of a number of atoms
_GRAM_ENTRIES = 2**26  # half a gigabyte
_FIRST_ROOM = 72  # atoms, in the Cholesky factor
_BLOCK = 256  # signals whose correlations are formed by one product
_BLOCK_ENTRIES = 2**22


class _Found(NamedTuple):
    """With a row or an entry for each signal."""

    X: Array
    residuals: Array
    atoms: Array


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
    batch: Batch | None = None
    X, residuals, atoms = np.zeros((count, p)), np.empty(count), np.empty(count, np.int64)
    norms = np.empty(p)
    columns.squared_norms(dictionary, 0, p, norms)
    norms = np.sqrt(norms)
    scales = (norms > 0) / (np.where(norms > 0, norms, 1.0) if by_angle else norms.max() or 1.0)
    height = max(min(_BLOCK, _BLOCK_ENTRIES // p), 1)

    def solve_block(rows: slice) -> None:
        Y = read_only(np.ascontiguousarray(signals[rows]))
        search = batch.search_for(Y) if batch else Direct(dictionary, np.empty(n), np.empty(p))
        found = _Found(X[rows], residuals[rows], atoms[rows])
        _pursue_block(dictionary, search, norms, scales, Y, most, eps or 0.0, found)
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
            batch = Batch(A, norms, scales) if shared else None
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


@helper
def _enlarged(old: Array, rows: int, width: int) -> Array:
    larger = np.empty((rows, width))
    for i in range(len(old)):
        vectors.copy(old[i], larger[i, : old.shape[1]])
    return larger


@jit
def _pursue_block(
    A: Columns, search: Any, norms: Array, scales: Array, Y: Array, most: int, eps: float,
    found: _Found,
) -> None:  # fmt: skip
    X, residuals, atoms = found
    R, support = (
        np.empty((min(most, _FIRST_ROOM), min(most, _FIRST_ROOM))),
        np.empty(most, np.int64),
    )
    x, solved, column = np.empty(most), np.empty(most), np.empty(most)
    r, blank = np.empty(Y.shape[1]), np.zeros(Y.shape[1])
    unused = scales.copy()  # zero for the atoms in the support
    for signal in range(len(Y)):
        y, size = Y[signal], 0
        squared = total = vectors.dot(y, y)
        fit = Partial(signal, y, math.sqrt(total), support, x, unused)
        while size < most and squared > eps**2:
            if size == len(R):
                R = _enlarged(R, min(2 * size, most), min(2 * size, most))
            j, correlation = strongest(search, A, fit, size)
            if not abs(correlation) * unused[j] > _LEAST_CORRELATION * fit.length:
                break
            columns.cross(search.normal, support[:size], j, blank, column)
            if not cholesky.append(R, size, column, norms[j] ** 2, SMALL_PIVOT):
                break
            support[size], solved[size] = j, correlation / R[size, size]
            unused[j] = 0.0
            squared -= solved[size] ** 2
            size += 1
            vectors.copy(solved, x[:size])
            cholesky.solve_backward(R, 0, size, x)
            if squared < eps**2 + 1e-10 * total:  # the running difference has too few digits left
                squared = columns.residual(A, y, support[:size], x[:size], r)
        for a in range(size):
            unused[support[a]] = scales[support[a]]
        squared = columns.residual(A, y, support[:size], x[:size], r)
        # The normal equations lose digits, which shows in a near-exact fit; refinement restores them.
        if squared < 1e-10 * total:
            for _ in range(2):
                for a in range(size):
                    column[a] = columns.column_dot(A, support[a], r)
                cholesky.solve(R, size, column)
                vectors.add(1.0, column, x[:size])
                squared = columns.residual(A, y, support[:size], x[:size], r)
        cancelled = 0.0
        for a in range(size):
            cancelled += abs(x[a]) * norms[support[a]]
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
