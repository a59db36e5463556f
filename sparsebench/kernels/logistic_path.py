"""Follow the ℓ₁-penalised logistic loss through several λ, on a dense working set.

Each λ is predicted from the last two, and corrected by proximal Newton steps. So near the solution
they need no line search, and the Hessian is renewed only when the steps slow down. Where they fail,
this stops, and leaves that λ to the safeguarded subsolver.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import blas, logistic, vectors
from sparsebench.kernels.active_set import NOT_DEFINITE, Factor, pivot
from sparsebench.kernels.descent import L1
from sparsebench.kernels.jit import helper, jit

_MOST_STEPS = 20  # at one λ
_SLOW = 0.4  # a step that leaves this share of the violation calls for a new Hessian
_SHIFT = 1e-10  # of its diagonal
_INNER_ACCURACY = 0.02  # of the violation at the step's start
_FINEST_INNER = 0.3  # of the goal, which leaves room for the quadratic model's error
_LONGEST_LEAP = 2.0  # of a prediction, next to the step before it
_BAND_ROWS = 1024
_INTERCEPT_STEPS = 8


class Rows(NamedTuple):
    """`columns` has a row for each member of the working set."""

    columns: Array
    y: Array
    weights: Array
    has_intercept: bool


@helper
def _renew(rows: Rows, curvatures: Array, G: Array, means: Array) -> None:
    """The Hessian of the columns, centred by the curvatures if there is an intercept."""
    size, n = rows.columns.shape
    roots, total = np.sqrt(curvatures), curvatures.sum()
    for j in range(size):
        means[j] = vectors.dot(rows.columns[j], curvatures) / total if rows.has_intercept else 0.0
    G[:] = 0.0
    band = np.empty((size, min(n, _BAND_ROWS)))
    for top in range(0, n, _BAND_ROWS):
        height = min(n - top, _BAND_ROWS)
        for j in range(size):
            source, target, factors = rows.columns[j, top:], band[j], roots[top:]
            for i in range(height):
                target[i] = (source[i] - means[j]) * factors[i]
        blas.rank_update(band[:, :height], False, 1.0, 1.0, G)
    blas.mirror(G, 0)
    for j in range(size):
        G[j, j] *= 1 + _SHIFT


@helper
def _violation(penalty: L1, c: Array, x: Array) -> float:
    worst = 0.0
    for j in range(len(x)):
        slope, threshold = c[j] - penalty.ridge * x[j], penalty.thresholds[j]
        if x[j] == 0:
            worst = max(worst, (abs(slope) if penalty.signed else slope) - threshold)
        else:
            worst = max(worst, abs(slope - math.copysign(threshold, x[j])))
    return worst


@helper
def _fit(rows: Rows, x: Array, intercept: float, accuracy: float, z: Array, fit: Array) -> float:
    """Fill in each row's loss, r and curvature at the best intercept, and return that; else NaN."""
    z[:] = 0.0
    for j in range(len(x)):
        if x[j] != 0:
            vectors.add(x[j], rows.columns[j], z)
    for _ in range(_INTERCEPT_STEPS):
        _, slope, curvature = logistic.evaluate(rows.y, rows.weights, z, intercept, fit)
        step = slope / curvature if rows.has_intercept else 0.0
        intercept += step
        if abs(step) <= accuracy:
            vectors.add(-step, fit[2], fit[1])  # so that r sums to zero
            return intercept
    return np.nan


@jit
def follow(rows: Rows, at_one: L1, stops: Array, X: Array, losses: Array, R: Array) -> int:
    """Returns how many of the stops it solved. Each is a row holding λ, l2 and the goal.

    The first two rows of `stops` and X are the last solutions, and the others are filled in. The
    last column of X is the intercept. `losses` and R get each stop's values for every row of data.
    """
    size, n = rows.columns.shape
    G, factor = np.empty((size, size)), Factor(np.empty((size, size)), np.empty(size, np.int64), 0)
    z, c, fit, thresholds = np.empty(n), np.empty(size), np.empty((3, n)), np.empty(size)
    means, is_stale = np.empty(size), True
    for stop in range(2, len(stops)):
        lam, ridge, goal = stops[stop]
        for j in range(size):
            thresholds[j] = lam * at_one.thresholds[j]
        penalty = L1(thresholds, ridge, at_one.signed, at_one.diagonal)
        factor = Factor(factor.R, factor.support, factor.size * (ridge == stops[stop - 1, 1]))
        last_leap = math.log(stops[stop - 1, 0] / stops[stop - 2, 0])
        leap = (
            min(math.log(lam / stops[stop - 1, 0]) / last_leap, _LONGEST_LEAP) if last_leap else 0.0
        )
        for j in range(size + 1):
            guess = X[stop - 1, j] + leap * (X[stop - 1, j] - X[stop - 2, j])
            X[stop, j] = guess if j == size or guess * X[stop - 1, j] > 0 else 0.0
        x, violation, is_fresh = X[stop, :size], np.inf, False
        for step in range(_MOST_STEPS + 1):
            X[stop, size] = _fit(rows, x, X[stop, size], _INNER_ACCURACY * goal / lam, z, fit)
            if np.isnan(X[stop, size]):
                return stop - 2
            for j in range(size):
                c[j] = vectors.dot(rows.columns[j], fit[1])
            violation, before = _violation(penalty, c, x), violation
            if violation <= goal:
                break
            if step == _MOST_STEPS or not violation < (before if is_fresh else np.inf):
                return stop - 2
            is_fresh = is_stale or violation > _SLOW * before
            if is_fresh:
                _renew(rows, fit[2], G, means)
                factor, is_stale = Factor(factor.R, factor.support, 0), False
            X[stop, size] += vectors.dot(means, x)
            inner_goal = max(_FINEST_INNER * goal, _INNER_ACCURACY * violation)
            found = pivot(G, penalty, c, x, inner_goal, factor)
            if found == NOT_DEFINITE:
                return stop - 2
            factor = Factor(factor.R, factor.support, found)
            X[stop, size] -= vectors.dot(means, x)
        vectors.copy(fit[0], losses[stop - 2])
        vectors.copy(fit[1], R[stop - 2])
    return len(stops) - 2


@jit
def divergences(weights: Array, losses: Array, R: Array, shrinks: Array) -> Array:
    """The loss's share of the duality gap at each stop."""
    gaps = np.zeros(len(shrinks))
    for stop, shrink in enumerate(shrinks):
        if shrink < 1:
            gaps[stop] = logistic.divergence(weights, losses[stop], R[stop], shrink)
    return gaps
