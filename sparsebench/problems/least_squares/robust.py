"""Give a problem its robust loss, estimating the scale from the residuals if none is given."""

from typing import TypeVar

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.problems.least_squares.levenberg_marquardt import best_fit, refit
from sparsebench.problems.least_squares.losses import EFFICIENT_SCALES, Loss, checked_loss
from sparsebench.problems.least_squares.problem import LeastSquares

Fit = TypeVar("Fit", bound=LeastSquares)

_DEVIATIONS_PER_MEDIAN = 1.4826  # of normal errors' absolute values
_ROUNDS = 20
_SETTLED = 0.95  # a round that leaves this share of the deviation is the last
_NEARLY_ABSOLUTE = 0.05  # a scale, in deviations of the plain fit's residuals
_SMALLEST = 1e-10  # of the model's terms; exact inliers would shrink the scale for ever


def _deviation(problem: LeastSquares, p: Array) -> float:
    """From the median, without the smallest residuals, which a fit can make zero at will."""
    sizes = np.sort(np.abs(problem.raw_residual(p)))
    median = float(np.median(sizes[min(problem.size, len(sizes) - 1) :]))
    terms = float(np.median(np.abs(problem.raw_jacobian(p)) @ np.abs(p)))
    return max(_DEVIATIONS_PER_MEDIAN * median, _SMALLEST * terms) or 1.0


def _estimate_deviation(problem: LeastSquares) -> float:
    """Alternate a Cauchy fit and the deviation of its residuals, from two starts.

    One is the problem's own. The other is near the fit of least absolute values, which a poor start
    does not spoil, nor do outliers in y.
    """
    plain = _deviation(problem, best_fit(problem).point.p)
    absolute = best_fit(problem.with_loss(Loss("soft_l1", _NEARLY_ABSOLUTE * plain))).point.p
    found = []
    for p in (problem.with_loss(Loss("cauchy")).initial(), absolute):
        deviation = _deviation(problem, p)
        for _ in range(_ROUNDS):
            p = refit(problem.with_loss(Loss("cauchy", EFFICIENT_SCALES["cauchy"] * deviation)), p)
            last, deviation = deviation, _deviation(problem, p)
            if deviation > _SETTLED * last:
                break
        found.append(min(last, deviation))
    return min(found)


def with_loss(problem: Fit, name: str, scale: float | None) -> Fit:
    """The scale is part of the problem, so every solver gets the same; no fit made here is kept."""
    name, scale = checked_loss(name, scale)
    if name == "linear":
        return problem
    if scale is None:
        with np.errstate(all="ignore"):
            scale = EFFICIENT_SCALES[name] * _estimate_deviation(problem)
    problem.loss = Loss(name, scale)
    return problem
