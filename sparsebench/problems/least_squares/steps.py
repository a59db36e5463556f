"""Steps that minimise the linear model ‖z + Rd‖, within a trust region and within bounds."""

import math

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import cholesky, vectors
from sparsebench.kernels.jit import helper, jit

_EPS = float(np.finfo(float).eps)
_RIDGE = 1e-16  # of each column's norm; it picks the shortest step where R has lost rank
_RADIUS_ACCURACY = 0.1
_DAMPING_STEPS = 30


@helper
def _column_norm(R: Array, j: int) -> float:
    squared = 0.0
    for i in range(len(R)):
        squared += R[i, j] ** 2
    return math.sqrt(squared)


@helper
def _damped(R: Array, z: Array, weights: Array, free: Array, upper: Array, step: Array) -> None:
    """Minimise ‖z + Rd‖² + ‖weights ⊙ d‖² in the free entries by rotations, which never square R.

    Leaves the triangular factor of that system in `upper`.
    """
    k = len(z)
    row = np.empty(k)
    upper[:] = 0.0
    step[:] = 0.0
    for j in range(k):
        upper[j, j] = max(weights[j], _RIDGE * _column_norm(R, j)) or 1.0
    for i in range(k):
        right_side = -z[i]
        for j in range(k):
            row[j] = R[i, j] if free[j] else 0.0
        for j in range(k):
            radius = math.hypot(upper[j, j], row[j])
            cosine, sine = upper[j, j] / radius, row[j] / radius
            for t in range(j, k):
                above = upper[j, t]
                upper[j, t] = cosine * above + sine * row[t]
                row[t] = cosine * row[t] - sine * above
            above = step[j]
            step[j] = cosine * above + sine * right_side
            right_side = cosine * right_side - sine * above
    cholesky.solve_backward(upper, 0, k, step)


@helper
def _scaled_length(step: Array, scale: Array) -> float:
    squared = 0.0
    for j in range(len(step)):
        squared += (scale[j] * step[j]) ** 2
    return math.sqrt(squared)


@helper
def _within_radius(R: Array, z: Array, scale: Array, radius: float, free: Array) -> Array:
    """Newton's method on 1/‖scale ⊙ d‖ finds the damping that gives this length (Moré 1978)."""
    k = len(z)
    step, weights, upper, damping = np.empty(k), np.empty(k), np.empty((k, k)), 0.0
    for _ in range(_DAMPING_STEPS):
        for j in range(k):
            weights[j] = math.sqrt(damping) * scale[j]
        _damped(R, z, weights, free, upper, step)
        length = _scaled_length(step, scale)
        if not length > (1 + _RADIUS_ACCURACY) * radius:
            break
        for j in range(k):
            weights[j] = scale[j] ** 2 * step[j] / length
        cholesky.solve_forward(upper, k, weights)
        damping += (length / radius - 1) / vectors.dot(weights, weights)
    return step


@jit
def bounded_step(
    R: Array, z: Array, p: Array, bounds: Array, scale: Array, radius: float
) -> tuple[Array, float, float]:
    """The step d, the fall in cost that the model predicts, and ‖scale ⊙ d‖, about within `radius`.

    `bounds` has a row of lower and a row of upper limits. A parameter that presses on its limit
    stays; one that would cross it stops there, and the others are solved for again.
    """
    k = len(z)
    free, held, rest = np.empty(k, np.bool_), np.zeros(k), z.copy()
    for j in range(k):
        slope = 0.0
        for i in range(k):
            slope += R[i, j] * z[i]
        free[j] = not ((p[j] <= bounds[0, j] and slope > 0) or (p[j] >= bounds[1, j] and slope < 0))
    while True:
        step = _within_radius(R, rest, scale, radius, free)
        first, nearest = -1, 1.0
        for j in range(k):
            room = bounds[1 if step[j] > 0 else 0, j] - p[j]
            if step[j] != 0 and room / step[j] < nearest:
                first, nearest = j, room / step[j]
        if first < 0:
            break
        free[first], held[first] = False, nearest * step[first]
        for i in range(k):
            rest[i] += R[i, first] * held[first]
    vectors.add(1.0, held, step)
    predicted = 0.0
    for i in range(k):
        change = vectors.dot(R[i], step)
        predicted -= change * (z[i] + 0.5 * change)
    return step, predicted, _scaled_length(step, scale)


@jit
def progress_of(R: Array, z: Array, p: Array, cost: float, noise: float) -> tuple[float, float]:
    """Stationarity, and the part of ‖r‖ that is only `noise` and the rounding of p.

    Stationarity is the share of ‖r‖ that a Gauss-Newton step could still remove: the gradient in
    the problem's own metric, whatever the units.
    """
    size = 0.0
    for j in range(len(p)):
        size += (_column_norm(R, j) * p[j]) ** 2
    noise += 2 * _EPS * math.sqrt(size)
    excess = math.sqrt(vectors.dot(z, z)) - noise
    return 0.0 if excess <= 0 else excess / math.sqrt(2 * cost), noise


@jit
def update_scale(
    scale: Array, R: Array, p: Array, start: Array, length: float, undamped: Array
) -> None:
    """The trust region's metric follows J's columns, which makes it independent of units.

    It rises at once (Moré) but falls by half a step, so a fading parameter stays damped for a
    while. Changing a parameter by its own size always counts as much as
    `length`, so that a weak one is not thrown onto a plateau where it no longer matters.
    """
    for j in range(len(p)):
        size = max(abs(p[j]), abs(start[j]))
        least = length / size if start[j] else 0.0
        scale[j] = 0.0 if undamped[j] else max(0.5 * scale[j], _column_norm(R, j), least)
