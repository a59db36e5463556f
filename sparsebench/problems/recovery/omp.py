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
from sparsebench.kernels.jit import helper, in_place, jit
from sparsebench.kernels.orthogonal import ROUNDING, SMALL_PIVOT
from sparsebench.kernels.select import position_of_peak
from sparsebench.problems.recovery.atoms import Batch, Direct, Partial, strongest
from sparsebench.problems.recovery.problem import Recovery, meets, out_of_reach

# Limits of the normal equations, each relative to ‖y‖.
_LEAST_CORRELATION = 1e-9
_LARGEST_CANCELLATION = 1e3  # Σ|xⱼ|‖aⱼ‖
_EXACT_FIT = 1e-14
_NEARLY_EXACT = 1e-10  # a squared residual, over ‖y‖²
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


class _Goal(NamedTuple):
    most: int  # atoms
    eps: float


class _Room(NamedTuple):
    """Vectors that every signal uses in turn."""

    solved: Array  # R⁻ᵀAᵀy, on the support
    column: Array
    r: Array
    blank: Array  # zeros, as long as y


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
        _pursue_block(dictionary, search, norms, scales, Y, _Goal(most, eps or 0.0), found)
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
    A: Columns, search: Any, norms: Array, scales: Array, Y: Array, goal: _Goal, found: _Found
) -> None:
    n, most = Y.shape[1], goal.most
    room = _Room(np.empty(most), np.empty(most), np.empty(n), np.zeros(n))
    R = np.empty((min(most, _FIRST_ROOM), min(most, _FIRST_ROOM)))
    support, x = np.empty(most, np.int64), np.empty(most)
    unused = scales.copy()  # zero for the atoms in the support
    for signal in range(len(Y)):
        y = Y[signal]
        squared = vectors.dot(y, y)
        fit = Partial(signal, y, math.sqrt(squared), support, x, unused)
        size = 0
        while True:
            size, squared = _add_atoms(A, search, norms, fit, goal.eps, R, room, size, squared)
            if size < len(R) or size == most:
                break
            R = _enlarged(R, min(2 * size, most), min(2 * size, most))
        for a in range(size):
            unused[support[a]] = scales[support[a]]
        _settle(A, norms, fit, goal, R, room, size, found)


@in_place
def _add_atoms(
    A: Columns, search: Any, norms: Array, fit: Partial, eps: float, R: Array, room: _Room,
    size: int, squared: float,
) -> tuple[int, float]:  # fmt: skip
    """Go on from `size` atoms and a residual of this squared norm, until R is full or it is small."""
    support, x, solved = fit.support, fit.x, room.solved
    while size < len(R) and squared > eps**2:
        j, correlation = strongest(search, A, fit, size)
        if not abs(correlation) * fit.scales[j] > _LEAST_CORRELATION * fit.length:
            break
        columns.cross(search.normal, support[:size], j, room.blank, room.column)
        if not cholesky.append(R, size, room.column, norms[j] ** 2, SMALL_PIVOT):
            break
        support[size] = j
        solved[size] = correlation / R[size, size]
        fit.scales[j] = 0.0
        squared -= solved[size] ** 2
        size += 1
        vectors.copy(solved, x[:size])
        cholesky.solve_backward(R, 0, size, x)
        if squared < eps**2 + _NEARLY_EXACT * fit.length**2:  # the difference has few digits left
            squared = _residual(A, fit, size, room.r)
    return size, squared


@in_place
def _residual(A: Columns, fit: Partial, size: int, r: Array) -> float:
    """Set r, and return its squared norm."""
    for i in range(len(r)):
        r[i] = -fit.y[i]
    columns.combine(A, fit.support[:size], fit.x, r)
    for i in range(len(r)):
        r[i] = -r[i]
    return vectors.dot(r, r)


@in_place
def _settle(
    A: Columns, norms: Array, fit: Partial, goal: _Goal, R: Array, room: _Room, size: int,
    found: _Found,
) -> None:  # fmt: skip
    """Write the signal's answer, or mark it as unsolved if the normal equations lost its digits."""
    support, x = fit.support, fit.x
    squared = _residual(A, fit, size, room.r)
    # The normal equations lose digits, which shows in a near-exact fit; refinement restores them.
    if squared < _NEARLY_EXACT * fit.length**2:
        for _ in range(2):
            for a in range(size):
                room.column[a] = columns.column_dot(A, support[a], room.r)
            cholesky.solve(R, size, room.column)
            vectors.add(1.0, room.column, x[:size])
            squared = _residual(A, fit, size, room.r)
    cancelled = 0.0
    for a in range(size):
        cancelled += abs(x[a]) * norms[support[a]]
    has_ended = size == goal.most or squared <= max(goal.eps, _EXACT_FIT * fit.length) ** 2
    if not has_ended or cancelled > _LARGEST_CANCELLATION * fit.length:
        found.atoms[fit.number] = _UNSOLVED
        return
    found.residuals[fit.number] = math.sqrt(squared)
    found.atoms[fit.number] = size
    for a in range(size):
        found.X[fit.number, support[a]] = x[a]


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
