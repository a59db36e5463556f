"""Levenberg-Marquardt:  (JᵀJ + μD²) d = -Jᵀr.

D follows the norms of J's columns, which makes the method independent of units. It rises at once
(Moré) but falls only by half a step, so a fading parameter stays damped for a while, not for ever.
μ follows the ratio of actual to predicted gain (Nielsen). Geodesic acceleration
(Transtrum & Sethna) adds the second-order term along d, and rejects steps where that is large:
they are the ones that run off to a plateau where a parameter no longer matters.
"""

import math
from collections.abc import Generator, Iterator

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.problem import Scores
from sparsebench.core.solver import stops_itself
from sparsebench.kernels import cholesky
from sparsebench.kernels.jit import jit
from sparsebench.problems.least_squares.problem import LeastSquares, Point

_LARGEST_BEND = 0.75
_MEMORY = 0.5
_EASING = 0.2  # of the damping, after a step that the linear model predicted well
_REJECTIONS = 40


@jit
def damped_step(R: Array, z: Array, scale: Array, damping: float) -> tuple[Array, float, float]:
    """Minimise ‖z + Rd‖² + damping ‖scale ⊙ d‖² by rotations, which never square R.

    Raises `scale` to R's column norms. Returns d, the predicted fall in cost, and ‖scale ⊙ d‖.
    """
    k = len(z)
    upper, step, row = np.zeros((k, k)), np.zeros(k), np.empty(k)
    for j in range(k):
        squared = 0.0
        for i in range(k):
            squared += R[i, j] ** 2
        scale[j] = max(scale[j], math.sqrt(squared))
        upper[j, j] = math.sqrt(max(damping, 1e-32)) * scale[j] if scale[j] else 1.0
    for i in range(k):
        right_side = -z[i]
        for j in range(k):
            row[j] = R[i, j]
        for j in range(k):
            radius = math.hypot(upper[j, j], row[j])
            cosine, sine = upper[j, j] / radius, row[j] / radius
            for t in range(j, k):
                upper[j, t], row[t] = (
                    cosine * upper[j, t] + sine * row[t],
                    cosine * row[t] - sine * upper[j, t],
                )
            step[j], right_side = (
                cosine * step[j] + sine * right_side,
                cosine * right_side - sine * step[j],
            )
    cholesky.solve_backward(upper, 0, k, step)
    predicted, length = 0.0, 0.0
    for i in range(k):
        change = 0.0
        for j in range(k):
            change += R[i, j] * step[j]
        predicted -= change * (z[i] + 0.5 * change)
        length += (scale[i] * step[i]) ** 2
    return step, predicted, math.sqrt(length)


def descend_from(
    problem: LeastSquares, start: Array, tol: float, geodesic: bool = True
) -> Iterator[Point]:
    """Each accepted point; the start alone, if no step is."""
    here, scale, damping = problem.at(start), np.zeros(problem.size), problem.first_damping
    stationarity, noise = problem.progress(here)
    rejections, moved = 0, False
    while stationarity > tol and rejections < _REJECTIONS:
        step, predicted, length = damped_step(here.R, here.z, scale, damping)
        # Below this, a change in cost is rounding, and only the gradient can judge a step.
        blur = 4 * noise * math.sqrt(2 * here.cost) + 1e-14 * here.cost
        if predicted < 100 * blur and damping and not rejections:
            damping = 0.0  # it may be hiding a weak direction with much to gain
            continue
        if not (predicted > 0 and length > 0):
            break
        bend = here.bend(step) if geodesic and predicted > 1e6 * blur else None
        trial = None
        if bend is not None:
            correction, _, size = damped_step(here.R, bend, scale, damping)
            if 2 * size <= _LARGEST_BEND * length:
                trial = problem.at(problem.move(here.p, step + 0.5 * correction))
        else:
            trial = problem.at(problem.move(here.p, step))
        gain = -1.0 if trial is None else (here.cost - trial.cost) / predicted
        if trial is not None and predicted < blur and trial.cost <= here.cost + blur:
            improves = problem.progress(trial)[0] < stationarity
            if not improves and (rejections > 2 or stationarity < 1e-6):
                break
            gain = 1.0 if improves else -1.0
        if trial is not None and gain > 1e-4:
            here, rejections, moved = trial, 0, True
            stationarity, noise = problem.progress(here)
            damping *= max(_EASING, 1 - (2 * min(gain, 1.0) - 1) ** 3)
            scale *= _MEMORY
            yield here
        else:
            rejections += 1
            # The second term is the damping that would about halve this step.
            damping = max(2**rejections * damping, predicted / length / length)
    if not moved:
        yield here


@stops_itself
def levenberg_marquardt(
    problem: LeastSquares, geodesic: bool = True
) -> Generator[Array, None, Scores]:
    """Damped Gauss-Newton steps, scaled by the Jacobian, with geodesic acceleration."""
    for point in descend_from(problem, problem.own_start(), problem.tol, geodesic):
        yield point.p
    return problem.scores(point)
