"""The logistic loss of every row, in loops that vectorise.

The C library's exp and log take one number at a time, and then cost more than a pass over sparse
data. These series are accurate to a few units in the last place.
"""

import math

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels.jit import jit, leaf

_LN_2 = math.log(2)
_LEAST_EXPONENT = -700.0  # exp is still a normal number here
_NEARLY_ONE = 1 - 2e-16  # a probability p for which ln(1 - p) is still finite
_BIAS, _FRACTION_BITS = 1023, 52  # of a double
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(14))
_ATANH_SERIES = tuple(2 / k for k in range(1, 20, 2))


@leaf
def _power_of_two(k: np.signedinteger) -> float:
    return np.int64((np.int64(k) + _BIAS) << _FRACTION_BITS).view(np.float64)


@leaf
def _series(coefficients: tuple[float, ...], t: float) -> float:
    """Horner's rule on the even and the odd terms apart, so that neither waits for the other."""
    even = odd = 0.0
    for k in range(len(coefficients) - 2, -1, -2):
        even = even * (t * t) + coefficients[k]
        odd = odd * (t * t) + coefficients[k + 1]
    return even + t * odd


@leaf
def _exp(t: float) -> float:
    """For t ≤ 0."""
    t = t if t > _LEAST_EXPONENT else _LEAST_EXPONENT
    halvings = np.floor(t * (1 / _LN_2) + 0.5)
    return _series(_EXP_SERIES, t - halvings * _LN_2) * _power_of_two(np.int32(halvings))


@leaf
def _log1p(u: float) -> float:
    """With 1 + u = 2ᵏm and m near 1, this is k ln 2 + 2 atanh((m - 1)/(m + 1))."""
    k = (np.float64((1 + u) * math.sqrt(2)).view(np.int64) >> _FRACTION_BITS) - _BIAS
    excess = u if k == 0 else (1 + u) * _power_of_two(-k) - 1
    ratio = excess / (2 + excess)
    return np.int32(k) * _LN_2 + ratio * _series(_ATANH_SERIES, ratio * ratio)


@jit
def evaluate(
    y: Array, weights: Array | None, z: Array, intercept: float, out: Array
) -> tuple[float, float, float]:
    """Fill three rows: each row's loss, r = -∇L, and the curvature. Returns their sums."""
    losses, r, curvatures = out[0], out[1], out[2]
    value = slope = curvature = 0.0
    for i in range(len(y)):  # a loop of its own, since a short one keeps more rows in flight
        losses[i] = _exp(-abs(z[i] + intercept))
    for i in range(len(y)):
        margin = y[i] * (z[i] + intercept)
        weight = 1.0 if weights is None else weights[i]
        odds = losses[i]
        likely = 1 / (1 + odds)
        unlikely = odds * likely
        loss = weight * (_log1p(odds) + (0.0 if margin > 0 else -margin))
        pull = weight * y[i] * (unlikely if margin > 0 else likely)
        bend = weight * likely * unlikely
        losses[i], r[i], curvatures[i] = loss, pull, bend
        value, slope, curvature = value + loss, slope + pull, curvature + bend
    return value, slope, curvature


@jit
def divergence(weights: Array | None, losses: Array, r: Array, shrink: float) -> float:
    """Σ w KL(shrink · q ‖ q), where q = |r|/w is the probability of the wrong label."""
    total, log_shrink = 0.0, math.log(shrink) if shrink > 0 else 0.0
    for i in range(len(r)):
        weight = 1.0 if weights is None else weights[i]
        wrong = shrink * abs(r[i]) / weight if weight > 0 else 0.0
        wrong = wrong if wrong < _NEARLY_ONE else _NEARLY_ONE
        total += weight * wrong * log_shrink + (1 - wrong) * (weight * _log1p(-wrong) + losses[i])
    return total
