"""Accelerated descent on  ½‖A(x - x₀)‖² - cᵀ(x - x₀) + Ω(x),  one coordinate or block at a time.

Written about x₀, whose correlations c are exact, the problem tolerates an A in single precision.
Sweeps take the coordinates in random order and are joined by Nesterov's momentum, which stops at
zero and restarts when the objective rises. On correlated columns this needs several times fewer
sweeps than cyclic order with Anderson extrapolation.

x, c and the image A(x - x₀) have a row per task. The penalty Ω is `L1` here, and `block_descent`
adds groups.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import vectors
from sparsebench.kernels.columns import Columns, column_add, column_dot, inner
from sparsebench.kernels.dispatch import Implementations, by_type
from sparsebench.kernels.jit import helper, in_place, jit

_FULL_SWEEP_EVERY = 4  # the sweeps between pass over zeros that are far from entering
_PATIENCE = 8  # sweeps before the rate of progress is trusted
LIVE = 0.9  # a zero whose correlation is above this share of its threshold is in every sweep
_LEAST_DIGITS = 0.1  # counted as gained, so that the pace is finite
_MULTIPLIER, _INCREMENT = 6364136223846793005, 1442695040888963407  # of Knuth's MMIX generator


class L1(NamedTuple):
    """Ω(x) = Σ thresholds[j] |xⱼ| + ridge ‖x‖²/2, over x ≥ 0 unless `signed`."""

    thresholds: Array
    ridge: float
    signed: bool
    diagonal: Array  # of AᵀA


class Accuracy(NamedTuple):
    """Stop when the optimality conditions hold within `goal`, or within `enough` once
    `least_sweeps` are made. Give up when `most_sweeps` will not do."""

    goal: float
    enough: float
    least_sweeps: int
    most_sweeps: int


def _sweep(
    penalty: L1, A: Columns, c: Array, x: Array, image: Array, order: Array
) -> tuple[float, int]:
    c, x, image = c[0], x[0], image[0]
    diagonal = penalty.diagonal
    worst, live = 0.0, 0
    for t in range(len(order)):
        j = order[t]
        curvature = diagonal[j] + penalty.ridge
        if curvature == 0:
            continue
        pull = c[j] - column_dot(A, j, image) + diagonal[j] * x[j]
        strength = abs(pull) if penalty.signed else pull
        excess = strength - penalty.thresholds[j]
        new = math.copysign(excess, pull) / curvature if excess > 0 else 0.0
        if new != x[j]:
            worst = max(worst, abs(new - x[j]) * curvature)
            column_add(A, j, new - x[j], image)
            x[j] = new
        if strength > LIVE * penalty.thresholds[j]:
            order[t], order[live] = order[live], j
            live += 1
    return worst, live


def _growth(penalty: L1, x: Array, last: Array) -> float:
    growth = 0.0
    for j in range(x.shape[1]):
        growth += penalty.thresholds[j] * (abs(x[0, j]) - abs(last[0, j]))
    return growth


def _stop_at_zero(penalty: L1, A: Columns, x: Array, last: Array, image: Array) -> None:
    for j in range(x.shape[1]):
        if x[0, j] != 0 and x[0, j] * last[0, j] <= 0:
            column_add(A, j, -x[0, j], image[0])
            x[0, j] = 0.0


SWEEPS: Implementations = {L1: _sweep}
sweep = by_type(SWEEPS)
"""Returns the worst violation met, and how many of `order`, moved to its front, stay live."""

GROWTHS: Implementations = {L1: _growth}
growth = by_type(GROWTHS)
"""The change in Ω without its ridge term, from `last` to x."""

STOPS: Implementations = {L1: _stop_at_zero}
stop_at_zero = by_type(STOPS)
"""Undo the momentum that has carried x through zero, on its way from `last`."""


@in_place
def _shuffle(order: Array, count: int, state: np.uint64) -> np.uint64:
    """Fisher-Yates with a linear congruential generator, so every run takes the same order."""
    for i in range(count - 1, 0, -1):
        state = state * np.uint64(_MULTIPLIER) + np.uint64(_INCREMENT)
        j = ((state >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
        order[i], order[j] = order[j], order[i]
    return state


@helper
def accelerate(
    A: Columns, penalty: Any, c: Array, x: Array, image: Array, accuracy: Accuracy
) -> tuple[bool, int, float]:
    """Improve x in place, and keep `image`, which starts at zero, equal to A(x - x₀).

    Returns whether it succeeded, the sweeps made, and the pace: the sweeps per tenfold gain.
    """
    (tasks, size), rows, blocks = x.shape, image.shape[1], len(penalty.thresholds)
    goal, enough, least_sweeps, most_sweeps = accuracy
    last_x, last_image = x.copy(), image.copy()
    step, change, total = np.empty(size), np.empty_like(image[0]), np.empty_like(image[0])
    order, live, state = vectors.count_from(0, blocks), blocks, np.uint64(blocks)
    first, best, pace, streak, full = 0.0, np.inf, 0.0, 0, True
    for made in range(1, most_sweeps + 1):
        count = blocks if full else live
        state = _shuffle(order, count, state)
        worst, live = sweep(penalty, A, c, x, image, order[:count])
        first, best = max(first, worst), min(best, worst)
        pace = made / max(math.log10(first / best), _LEAST_DIGITS) if best > 0 else 1.0
        reached = worst <= (enough if made >= least_sweeps else goal)
        if reached and full:
            return True, made, pace
        hopeless = made >= _PATIENCE and made + pace * math.log10(best / enough) > most_sweeps
        if hopeless or made == most_sweeps:
            return False, made, pace
        full = reached or made < _FULL_SWEEP_EVERY or made % _FULL_SWEEP_EVERY == 0

        # The objective's rise, from differences, so that rounding does not swamp it.
        rise = growth(penalty, x, last_x)
        for task in range(tasks):
            now, before, slopes = x[task], last_x[task], c[task]
            for j in range(size):
                step[j] = now[j] - before[j]
                rise += (0.5 * penalty.ridge * (now[j] + before[j]) - slopes[j]) * step[j]
            now, before = image[task], last_image[task]
            for i in range(rows):
                change[i], total[i] = now[i] - before[i], now[i] + before[i]
            rise += 0.5 * inner(A, step, change, total)
        streak = 0 if rise > 0 else streak + 1
        momentum = max(streak - 1, 0) / (streak + 2)
        for task in range(tasks):
            _extrapolate(image[task], last_image[task], momentum)
            _extrapolate(x[task], last_x[task], momentum)
        stop_at_zero(penalty, A, x, last_x, image)
    return False, 0, pace


@in_place
def _extrapolate(now: Array, before: Array, momentum: float) -> None:
    factor = now.dtype.type(momentum)
    for i in range(len(now)):
        change = now[i] - before[i]
        before[i] = now[i]
        now[i] += factor * change


@jit
def descend(
    A: Columns, penalty: L1, c: Array, x: Array, image: Array, accuracy: Accuracy
) -> tuple[bool, int, float]:
    """`accelerate` for one task, whose c, x and image are vectors."""
    c, x, image = np.expand_dims(c, 0), np.expand_dims(x, 0), np.expand_dims(image, 0)
    return accelerate(A, penalty, c, x, image, accuracy)
