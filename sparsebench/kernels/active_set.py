"""An exact active-set method for  ½dᵀGd - cᵀd + Ω(x + d),  with G positive definite and
Ω an `L1` penalty.

Each round brings in a block of the worst violators and takes Newton steps on the support, each
ending where a coordinate reaches zero and leaves. The support's Cholesky factor is updated, never
recomputed. The caller adds a tiny multiple of the diagonal to G, so dependent columns need no
special case: the Newton step is then long in the null direction, and ends in a swap.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import blas, cholesky, vectors
from sparsebench.kernels.columns import combine
from sparsebench.kernels.descent import L1
from sparsebench.kernels.jit import helper, jit
from sparsebench.kernels.select import largest

NOT_DEFINITE = -1
_SPARE_PIVOTS, _PIVOTS_PER_COORDINATE = 100, 10  # a limit, in case rounding makes the method cycle
_LEAST_GAIN = 0.5  # a step that leaves more of the imbalance has only rounding left to remove


class Factor(NamedTuple):
    """R is the Cholesky factor of G + ridge I on support[:size], which is any set of coordinates."""

    R: Array
    support: Array
    size: int


@helper
def _extend(G: Array, ridge: float, R: Array, support: Array, size: int, grown: int) -> bool:
    """Bring support[size:grown] into the factor."""
    for b in range(size, grown):
        row = G[support[b]]
        for a in range(b + 1):
            R[a, b] = row[support[a]]
        R[b, b] += ridge
    border, corner = R[:size, size:grown], R[size:grown, size:grown]
    if size:
        blas.solve_transposed(R[:size, :size], border)
        blas.rank_update(border, True, -1.0, 1.0, corner)
    return blas.factorise(corner)


@helper
def _leave(R: Array, support: Array, solved: Array, size: int, position: int) -> int:
    cholesky.delete(R, size, position, solved, None)
    vectors.remove(support, position, size)
    return size - 1


@helper
def _newton(R: Array, support: Array, size: int, signs: Array, x: Array, solved: Array) -> int:
    """Minimise over the support's orthant, dropping what reaches zero; return the new size."""
    direction = np.empty(size)
    while size:
        # Newcomers sit last, so those that would move the wrong way are found and dropped cheaply.
        settled, before = size, size
        while settled and x[support[settled - 1]] == 0:
            settled -= 1
        vectors.copy(solved, direction)
        cholesky.solve_backward(R, settled, size, direction)
        for a in range(before - 1, settled - 1, -1):
            if direction[a] * signs[support[a]] <= 0:
                size = _leave(R, support, solved, size, a)
        if size < before:
            continue
        vectors.copy(solved, direction)
        cholesky.solve_backward(R, 0, size, direction)
        length, blocking = 1.0, -1
        for a in range(size):
            j = support[a]
            if signs[j] * (x[j] + length * direction[a]) < 0:
                length, blocking = -x[j] / direction[a], a
        for a in range(size):
            j = support[a]
            x[j] = signs[j] * max(signs[j] * (x[j] + length * direction[a]), 0.0)
            solved[a] *= 1 - length
        if blocking < 0:
            break
        x[support[blocking]] = 0.0
        size = _leave(R, support, solved, size, blocking)
    return size


@jit
def pivot(G: Array, penalty: L1, c: Array, x: Array, goal: float, factor: Factor) -> int:
    """Solve in place for x, and keep c the correlations at x, and the factor current.

    Returns the factor's new size, or NOT_DEFINITE. Stops when the optimality conditions hold
    within `goal`, or rounding prevails.
    """
    R, support, size = factor
    thresholds, ridge = penalty.thresholds, penalty.ridge
    count = len(x)
    signs, excess, solved = np.empty(count), np.empty(count), np.empty(count)
    moved, shifts = np.empty(count, np.int64), np.empty(count)
    before = np.empty(count)
    block, last_imbalance = 8 + size // 8, np.inf
    for _ in range(_SPARE_PIVOTS + _PIVOTS_PER_COORDINATE * count):
        for j in range(count):
            signs[j] = solved[j] = 0.0
        for a in range(size - 1, -1, -1):
            if x[support[a]] == 0:
                size = _leave(R, support, solved, size, a)
            else:
                signs[support[a]] = math.copysign(1.0, x[support[a]])
        grown, imbalance = size, 0.0
        for j in range(count):
            excess[j] = 0.0
            if x[j] == 0:
                over = (abs(c[j]) if penalty.signed else c[j]) - thresholds[j]
                excess[j] = over / math.sqrt(G[j, j] + ridge) if over > goal else 0.0
                continue
            if signs[j] == 0:
                signs[j], support[grown] = math.copysign(1.0, x[j]), j
                grown += 1
            imbalance = max(imbalance, abs(c[j] - ridge * x[j] - thresholds[j] * signs[j]))
        entering = largest(excess, block, 0.0)
        if not len(entering) and (imbalance <= goal or imbalance > _LEAST_GAIN * last_imbalance):
            break
        last_imbalance = np.inf if len(entering) else imbalance
        for j in entering:
            signs[j], support[grown] = math.copysign(1.0, c[j]), j
            grown += 1
        if grown > size and not _extend(G, ridge, R, support, size, grown):
            return NOT_DEFINITE
        for a in range(grown):
            j = support[a]
            solved[a] = c[j] - ridge * x[j] - thresholds[j] * signs[j]
        cholesky.solve_forward(R, grown, solved)
        vectors.copy(x, before)
        size = _newton(R, support, grown, signs, x, solved)

        changed, stayed = 0, 0
        for j in range(count):
            if x[j] != before[j]:
                moved[changed], shifts[changed] = j, before[j] - x[j]
                changed += 1
                stayed += before[j] == 0
        if not changed:
            break
        combine(G, moved[:changed], shifts, c)
        block = 2 * stayed + 4
    return size


def sweeps_worth_a_factor(size: int) -> int:
    """How many sweeps of descent cost as much as factorising, and the first pivots after it."""
    return 12 + size // 12
