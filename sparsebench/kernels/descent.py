"""Accelerated coordinate descent on  ½‖A(x - x₀)‖² - cᵀ(x - x₀) + λ‖x‖₁.

Written about x₀, whose correlations c are exact, the problem tolerates an A in single precision.
Sweeps take the coordinates in random order and are joined by Nesterov's momentum, which stops at
zero and restarts when the objective rises. On correlated columns this needs several times fewer
sweeps than cyclic order with Anderson extrapolation.
"""

import math

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels.columns import Columns, column_add, column_dot, inner
from sparsebench.kernels.jit import helper, jit

_FULL_SWEEP_EVERY = 4  # the sweeps between pass over zeros that are far from entering
_PATIENCE = 8  # sweeps before the rate of progress is trusted


@helper
def _shuffle(order: Array, count: int, state: np.uint64) -> np.uint64:
    """Fisher-Yates with a linear congruential generator, so every run takes the same order."""
    for i in range(count - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        j = ((state >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
        order[i], order[j] = order[j], order[i]
    return state


@helper
def _sweep(
    A: Columns, diagonal: Array, c: Array, x: Array, image: Array, lam: float, signed: bool,
    order: Array,
) -> tuple[float, int]:  # fmt: skip
    """Return the worst violation met, and how many coordinates, moved to the front, stay live."""
    worst, live = 0.0, 0
    for t in range(len(order)):
        j = order[t]
        if diagonal[j] == 0:
            continue
        pull = c[j] - column_dot(A, j, image) + diagonal[j] * x[j]
        excess = (abs(pull) if signed else pull) - lam
        new = math.copysign(excess, pull) / diagonal[j] if excess > 0 else 0.0
        if new != x[j]:
            worst = max(worst, abs(new - x[j]) * diagonal[j])
            column_add(A, j, new - x[j], image)
            x[j] = new
        if excess > -0.1 * lam:
            order[t], order[live] = order[live], j
            live += 1
    return worst, live


@jit
def descend(
    A: Columns, rows: int, diagonal: Array, c: Array, x: Array, lam: float, signed: bool,
    goal: float, enough: float, least_sweeps: int, most_sweeps: int,
) -> tuple[Array, bool, int, float]:  # fmt: skip
    """Improve x in place; with `signed` false it is kept non-negative.

    Stops when the optimality conditions hold within `goal`, or within `enough` after
    `least_sweeps`; gives up when `most_sweeps` will not do. Returns A(x - x₀), whether it
    succeeded, the sweeps made and the sweeps that a tenfold gain took.
    """
    size = len(x)
    last_x = x.copy()
    image, last_image = np.zeros(rows), np.zeros(rows)
    step, change, total = np.empty(size), np.empty(rows), np.empty(rows)
    order, live, state = np.arange(size), size, np.uint64(size)
    first, best, pace, streak, full = 0.0, np.inf, 0.0, 0, True
    for sweep in range(1, most_sweeps + 1):
        count = size if full else live
        state = _shuffle(order, count, state)
        worst, live = _sweep(A, diagonal, c, x, image, lam, signed, order[:count])
        first, best = max(first, worst), min(best, worst)
        pace = sweep / max(math.log10(first / best), 0.1) if best > 0 else 1.0
        reached = worst <= (enough if sweep >= least_sweeps else goal)
        if reached and full:
            return image, True, sweep, pace
        hopeless = sweep >= _PATIENCE and sweep + pace * math.log10(best / enough) > most_sweeps
        if hopeless or sweep == most_sweeps:
            return image, False, sweep, pace
        full = reached or sweep < _FULL_SWEEP_EVERY or sweep % _FULL_SWEEP_EVERY == 0

        # The objective's rise, from differences, so that rounding does not swamp it.
        rise = 0.0
        for j in range(size):
            step[j] = x[j] - last_x[j]
            rise += lam * (abs(x[j]) - abs(last_x[j])) - c[j] * step[j]
        for i in range(rows):
            change[i], total[i] = image[i] - last_image[i], image[i] + last_image[i]
        rise += 0.5 * inner(A, step, change, total)
        streak = 0 if rise > 0 else streak + 1
        momentum = max(streak - 1, 0) / (streak + 2)
        for i in range(rows):
            last_image[i] = image[i]
            image[i] += momentum * change[i]
        for j in range(size):
            last_x[j] = x[j]
            x[j] += momentum * step[j]
            if x[j] != 0 and x[j] * last_x[j] <= 0:
                column_add(A, j, -x[j], image)
                x[j] = 0.0
    return image, False, 0, pace
