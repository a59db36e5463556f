"""Numerical Jacobians by central differences, with a step that adapts to each parameter."""

import math
from collections.abc import Callable

import numpy as np

from sparsebench.core.arrays import Array

_RELATIVE_STEP = 6e-6  # the cube root of the machine's precision
_ATTEMPTS = 8
_USELESS = 0.5  # one-sided differences this far apart say nothing about the slope


def central_differences(residual: Callable[[Array], Array], p: Array, r: Array) -> Array:
    columns = np.empty((len(p), len(r)))
    for j in range(len(p)):
        columns[j] = _derivative(residual, p, r, j)
    return columns.T


def if_linear(residual: Callable[[Array], Array], p: Array, J: Array) -> Array | None:
    """J to full precision, from long steps, if they agree with it; else None."""
    steps = np.where(p != 0, np.abs(p), 1.0)
    exact = np.array([residual(p + e) - residual(p - e) for e in np.diag(steps)]).T / (2 * steps)
    errors, sizes = (np.linalg.norm(matrix, axis=0) for matrix in (exact - J, J))
    return exact if (errors <= 1e-6 * sizes).all() else None


def _derivative(residual: Callable[[Array], Array], p: Array, r: Array, j: int) -> Array:
    """A parameter's size need not be its scale: it may be an epoch's timestamp, or happen to be 0.

    So the step shrinks while the two one-sided differences disagree, and grows while they vanish.
    """
    step, shrunk, rounding = _RELATIVE_STEP * (abs(p[j]) or 1.0), False, 1e-9 * math.sqrt(r @ r)
    best, least_doubt = np.zeros(len(r)), _USELESS
    for _ in range(_ATTEMPTS):
        above, below = p.copy(), p.copy()
        above[j] += step
        below[j] -= step
        if above[j] == below[j]:
            break
        up, down = residual(above) - r, r - residual(below)
        total, mismatch = up + down, up - down
        size, curved = math.sqrt(total @ total), math.sqrt(mismatch @ mismatch)
        if not math.isfinite(size):  # at the edge of the model's domain
            side = up if np.isfinite(up).all() else down
            best = side / step if least_doubt == _USELESS else best
            step, shrunk = 1e-2 * step, True
            continue
        doubt = (curved + 1e-7 * rounding) / size if size else 1e300
        if doubt < least_doubt:
            best, least_doubt = total / (above[j] - below[j]), doubt
        if size <= rounding and not shrunk and curved <= rounding:
            step *= 1e3
        elif doubt <= 1e-3 or (doubt > 10 * least_doubt and least_doubt < _USELESS):
            break
        else:
            step, shrunk = 1e-2 * step, True
    return best
