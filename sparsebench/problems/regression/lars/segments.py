"""The compiled steps of LARS with the Lasso modification (Efron, Hastie, Johnstone & Tibshirani 2004).

Between knots, with signs s on the support S, everything is linear in the penalty μ:

    d = (A_SᵀA_S)⁻¹s,   x(μ) = x + (λ - μ)d;
    u = A_S d,          r(μ) = rest + μu,    where rest is y's least-squares residual on S;
    q = Aᵀu,            c(μ) = e + μq,       where e = Aᵀrest.

A column enters at μ = |e| / (1 - sign(e) q), and leaves when its coefficient reaches zero. Where e
is rounding noise there is no event, which keeps out dependent columns and ties that need not enter.
Simultaneous events are taken one at a time, lowest column first, which cannot cycle (Murty's rule).

A column is staged when it has been written into the factors, just past the support, but has not
yet entered.

`basis` is the Q of A_S = QR. It is None while the normal equations serve, and Numba then
compiles none of the other case.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import cholesky, columns, orthogonal, vectors
from sparsebench.kernels.columns import Columns
from sparsebench.kernels.jit import helper, in_place, jit
from sparsebench.kernels.orthogonal import ROUNDING, SMALL_PIVOT
from sparsebench.kernels.select import peak, position_of_peak

# Why `advance` returned. The last two ask the caller to enlarge R, or to change to QR, and call again.
AT_KNOT, AT_END, NEEDS_ROOM, NEEDS_BASIS = range(4)

CARRIED_NOISE = 2e-13  # of a correlation that was updated along the path, relative to ‖aⱼ‖‖y‖
_LEAST_CARRIED_LAM = 1e-7  # on the same scale; below it such correlations have too few digits
_LARGEST_GROWTH = 1e7  # of d over s, a lower bound on the condition number of A_SᵀA_S
_EXACT_FIT = 1e-14  # of a residual's norm, relative to the terms that cancel in it
_TIE = 1e-13  # events this close, relative to λ, are simultaneous
_OVERDUE = 1e-6  # a correlation this far beyond λ should have entered already
_MOST_RETRIES = 8  # at one knot, of columns that were passed over before
_MOST_EXITS = 8  # at one λ, before they count as a cycle


class State(NamedTuple):
    """A point on the path. With a Gram matrix, y and r stand for Aᵀy and Aᵀr."""

    y: Array
    r: Array
    c: Array  # Aᵀr
    norms: Array  # of A's columns
    passed_over: Array  # whether a column was due to enter, but depended on the support
    length: float  # ‖y‖
    # The rest are by place in the support.
    support: Array
    x: Array
    signs: Array
    R: Array  # RᵀR = A_SᵀA_S
    solved: Array  # R⁻ᵀ signs


class Segment(NamedTuple):
    """The line from a point to the next knot, in the symbols above."""

    d: Array
    u: Array
    q: Array
    rest: Array
    e: Array


@jit
def begin(A: Columns, y: Array, c: Array, norms: Array) -> float:
    """Set the correlations and the norms, and return λ_max."""
    columns.correlate(A, y, c)
    for j in range(len(c)):
        norms[j] = math.sqrt(columns.squared_norm(A, j))
    return peak(c)


@helper
def _find_segment(
    A: Columns, basis: Array | None, at: State, size: int, lam: float, line: Segment
) -> None:
    d, u, q, rest, e = line
    u[:] = 0.0
    if basis is not None:  # then nothing is carried over, so nothing drifts
        vectors.copy(at.signs, at.solved[:size])
        cholesky.solve_forward(at.R, size, at.solved)
        for a in range(size):
            vectors.add(at.solved[a], basis[a], u)
        vectors.copy(at.y, rest)
        orthogonal.project_out(basis, size, rest, d)
        columns.correlate(A, rest, e)
    vectors.copy(at.solved, d[:size])
    cholesky.solve_backward(at.R, 0, size, d)
    if basis is None:
        columns.combine(A, at.support[:size], d, u)
    if size:
        columns.correlate(A, u, q)
    else:
        q[:] = 0.0
    if basis is None:
        _along(at.r, -lam, u, rest)
        _along(at.c, -lam, q, e)


@in_place
def _along(start: Array, distance: float, direction: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = start[i] + distance * direction[i]


@in_place
def _has_blown_up(at: State, size: int, d: Array) -> bool:
    """Small pivots are not the only sign of bad conditioning; moderate ones can compound."""
    before = after = 0.0
    for a in range(size):
        norm = at.norms[at.support[a]]
        before += 1 / norm**2
        after += (d[a] * norm) ** 2
    return bool(after > _LARGEST_GROWTH**2 * before)


@in_place
def _entry_points(
    at: State, size: int, lam: float, line: Segment, noise: float, out: Array
) -> None:
    """The μ at which each column would enter, or 0."""
    norms, e, q = at.norms, line.e, line.q
    for j in range(len(out)):
        mu = abs(e[j]) / max(1 - (q[j] if e[j] > 0 else -q[j]), abs(e[j]) / lam, 1e-300)
        mu = lam if mu > (1 - _TIE) * lam else mu
        out[j] = mu if abs(e[j]) > noise * norms[j] else 0.0
    for a in range(size):
        out[at.support[a]] = 0.0
    if size == len(at.x):  # the support has full rank
        out[:] = 0.0


@in_place
def _first_to_leave(at: State, size: int, lam: float, d: Array, noise: float) -> tuple[int, float]:
    """The place of the first coefficient to reach zero, and how far λ falls until then."""
    first, shortest = -1, np.inf
    for a in range(size):
        norm = at.norms[at.support[a]]
        if at.signs[a] * (at.x[a] + lam * d[a]) * norm < -noise:
            fall = max(-at.x[a] / d[a], 0.0) if at.signs[a] * d[a] < 0 else 0.0
            if fall < _TIE * lam and abs(at.x[a]) * norm <= noise:
                fall = 0.0
            if fall < shortest or (fall == shortest and at.support[a] < at.support[first]):
                first, shortest = a, fall
    return first, shortest


@in_place
def _stop_point(line: Segment, lam: float, end: float, eps: float) -> float:
    """`end`, or else the μ at which ‖r‖² = ‖rest‖² + μ²‖u‖² comes down to eps²."""
    spare = eps**2 - vectors.dot(line.rest, line.rest) if eps > 0 else 0.0
    if spare > 0:
        return max(end, min(lam, math.sqrt(spare / vectors.dot(line.u, line.u))))
    return end


@helper
def _refine(A: Columns, basis: Array | None, at: State, x: Array, lam: float, r: Array) -> None:
    """Newton steps from fresh residuals remove the drift of the whole path from x, and set r."""
    size = len(x)
    support, step, coordinates = at.support[:size], np.empty(size), np.empty(size)
    for _ in range(2):
        columns.residual(A, at.y, support, x, r)
        for a in range(size):
            step[a] = -math.copysign(lam, at.signs[a])
            if basis is None:
                step[a] += columns.column_dot(A, support[a], r)
        cholesky.solve_forward(at.R, size, step)
        if basis is not None:
            orthogonal.project_out(basis, size, r, coordinates)
            vectors.add(1.0, coordinates, step)
        cholesky.solve_backward(at.R, 0, size, step)
        if basis is not None and _would_change_a_sign(at, x, step) and lam > 0:
            break  # zeroing it would spoil a fit that rests on cancellation
        vectors.add(1.0, step, x)
    negligible = (CARRIED_NOISE if basis is None else ROUNDING) * at.length
    for a in range(size):
        share = x[a] * at.norms[support[a]]
        is_zero = (abs(share) <= negligible) if lam == 0 else (at.signs[a] * share <= 0)
        if is_zero:
            x[a] = 0.0
    columns.residual(A, at.y, support, x, r)


@in_place
def _would_change_a_sign(at: State, x: Array, step: Array) -> bool:
    for a in range(len(x)):  # noqa: SIM110
        if at.signs[a] * (x[a] + step[a]) < 0:
            return True
    return False


@helper
def _finish(
    A: Columns, basis: Array | None, at: State, size: int, lam: float, line: Segment, mu: float
) -> bool:
    """Move to the path's end at μ. False, with no move, if rounding may hide a knot on the way."""
    x, r = np.empty(size), np.empty(len(at.r))
    _along(at.x, lam - mu, line.d, x)
    _refine(A, basis, at, x, mu, r)
    if basis is None and mu < _least_carried_lam(at):
        cancelled = at.length
        for a in range(size):
            cancelled += abs(x[a]) * at.norms[at.support[a]]
        exact = not columns.is_gram(A) and vectors.dot(r, r) <= (_EXACT_FIT * cancelled) ** 2
        if mu > 0 or not (exact or size == len(at.x)):
            return False
    _move(basis, at, size, line, 0.0, mu)
    vectors.copy(x, at.x[:size])
    vectors.copy(r, at.r)
    return True


@in_place
def _least_carried_lam(at: State) -> float:
    return _LEAST_CARRIED_LAM * peak(at.norms) * at.length


@in_place
def _move(basis: Array | None, at: State, size: int, line: Segment, fall: float, mu: float) -> None:
    vectors.add(fall, line.d, at.x[:size])
    _along(line.rest, mu, line.u, at.r)
    _along(line.e, mu, line.q, at.c)
    if basis is not None:  # a large column's rounding can exceed μ, and is no violation
        noise = ROUNDING * math.sqrt(vectors.dot(at.r, at.r))
        for j in range(len(at.c)):
            if mu < abs(at.c[j]) <= mu + noise * at.norms[j]:
                at.c[j] = math.copysign(mu, at.c[j])
        for a in range(size):
            at.c[at.support[a]] = mu * at.signs[a]


@helper
def _stage_by_cholesky(A: Columns, at: State, size: int, j: int) -> bool:
    """Write column j into place `size` of R; False if that would lose too many digits."""
    column = np.empty(size)
    columns.cross(A, at.support[:size], j, np.zeros(len(at.r)), column)
    return cholesky.append(at.R, size, column, at.norms[j] ** 2, SMALL_PIVOT)


@helper
def _stage_by_qr(
    A: Columns, basis: Array, at: State, size: int, lam: float, rest: Array, entries: Array
) -> int:
    """Stage the first column to enter that is of any use, and clear the entries before it."""
    noise = ROUNDING * math.sqrt(vectors.dot(at.r, at.r))
    for j in range(len(entries)):
        # Such a column is at the edge of the numerical rank, and trying it at every knot would crawl.
        if at.passed_over[j] and abs(at.c[j]) > (1 + _OVERDUE) * lam + noise * at.norms[j]:
            entries[j] = 0.0
    members, least_gain = at.support[:size], ROUNDING * at.length
    retries = 0
    while True:
        j = position_of_peak(entries)
        retries += at.passed_over[j]
        worth_trying = retries <= _MOST_RETRIES or not at.passed_over[j]
        if entries[j] == 0 or (
            worth_trying
            and orthogonal.stage_if_useful(A, j, basis, at.R, members, at.norms, rest, least_gain)
        ):
            return j
        entries[j], at.passed_over[j] = 0.0, True


@in_place
def _enter(at: State, size: int, j: int, sign: float) -> None:
    """Complete the entry of a column that is staged."""
    at.support[size] = j
    at.x[size] = 0.0
    at.signs[size] = sign
    for a in range(size):
        sign -= at.R[a, size] * at.solved[a]
    at.solved[size] = sign / at.R[size, size]


@helper
def _leave(basis: Array | None, at: State, size: int, place: int) -> None:
    cholesky.delete(at.R, size, place, at.solved, basis)
    vectors.remove(at.support, place, size)
    vectors.remove(at.x, place, size)
    vectors.remove(at.signs, place, size)


@jit
def advance(
    A: Columns, basis: Array | None, at: State, size: int, lam: float, end: float, eps: float,
    one_knot: bool,
) -> tuple[int, float, int]:  # fmt: skip
    """Follow the path from `lam` down to `end`, to where ‖r‖ = `eps`, or past one knot.

    Returns the support's size, the λ reached, and why it stopped.
    """
    if lam <= end or (eps > 0 and not size and at.length <= eps):
        return size, lam, AT_END
    n, p = len(at.r), len(at.c)
    line = Segment(np.empty(len(at.x)), np.empty(n), np.empty(p), np.empty(n), np.empty(p))
    entries = np.empty(p)  # the μ at which each column would enter
    least_lam = _least_carried_lam(at)
    barred, barred_count = np.empty(p, np.int64), 0  # from entering again at this λ
    exits = 0  # at this λ
    while True:
        if size == len(at.R) < len(at.x):
            return size, lam, NEEDS_ROOM
        _find_segment(A, basis, at, size, lam, line)
        cycling = exits > _MOST_EXITS  # rounding has defeated Murty's rule
        if basis is None:
            if cycling or _has_blown_up(at, size, line.d):
                return size, lam, NEEDS_BASIS
            fit_noise = entry_noise = CARRIED_NOISE * at.length
        else:
            fit_noise = ROUNDING * at.length
            entry_noise = 0.1 * ROUNDING * math.sqrt(vectors.dot(line.rest, line.rest))

        # The next column to enter is j.
        _entry_points(at, size, lam, line, entry_noise, entries)
        for j in barred[:barred_count]:
            entries[j] = 0.0
        if basis is None:
            j = position_of_peak(entries)
        else:
            j = _stage_by_qr(A, basis, at, size, lam, line.rest, entries)

        # The next event is that entry, an exit or the path's end, whichever has the largest μ.
        mu, fall = entries[j], lam - entries[j]
        place, leaving_fall = _first_to_leave(at, size, lam, line.d, fit_noise)
        leaves = leaving_fall < fall or (leaving_fall == fall and at.support[place] < j)
        if leaves:
            mu, fall = lam - leaving_fall, leaving_fall
        stop = _stop_point(line, lam, end, eps)
        if mu <= stop:
            finished = _finish(A, basis, at, size, lam, line, stop)
            return (size, stop, AT_END) if finished else (size, lam, NEEDS_BASIS)
        if basis is None:
            if mu < least_lam:
                return size, lam, NEEDS_BASIS
            if not leaves and not _stage_by_cholesky(A, at, size, j):
                return size, lam, NEEDS_BASIS

        _move(basis, at, size, line, fall, mu)
        if leaves:
            if cycling:
                barred[barred_count] = at.support[place]
                barred_count += 1
            _leave(basis, at, size, place)
            size -= 1
            exits += 1
        else:
            sign = math.copysign(1.0, line.e[j])
            if basis is not None and mu == lam:
                # Rounding, or seeming dependent, can make a column late. It then keeps the
                # correlation that it has, so that x stays on the line and nothing cycles.
                sign *= max(1.0, sign * at.c[j] / lam)
            _enter(at, size, j, sign)
            size += 1
        if mu < lam:
            lam = mu
            exits = barred_count = 0
            if one_knot:
                return size, lam, AT_KNOT


@jit
def orthogonalise(A: Columns, basis: Array, at: State, size: int, lam: float) -> None:
    """Factor the support again by QR, and find x afresh from the factors."""
    for a in range(size):
        orthogonal.stage(A, at.support[a], basis, at.R, a)
    _refine(A, basis, at, at.x[:size], lam, at.r)
