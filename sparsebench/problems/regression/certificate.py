"""The rule that says whether a Lasso iterate is within a tolerance. Every caller uses this one."""

import math
from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array

_INFLATED = 1e3


class Certificate(NamedTuple):
    """The gap is judged against the objective.

    That is not enough, since one huge coefficient inflates the objective, and the solution at a
    larger λ then has a small gap. So the violation, ‖Aᵀr‖∞/λ - 1, must be small too.
    """

    objective: float
    gap: float
    violation: float

    @property
    def error(self) -> float:
        """The least tolerance that the iterate meets."""
        relative_gap = self.gap / self.objective if self.objective else 0.0
        return max(relative_gap, self.violation * self.violation)


UNKNOWN = Certificate(1.0, math.inf, math.inf)


def is_inflated(objective: float, squared_residual: float) -> bool:
    """Whether the penalty so outweighs the squared error that the objective can hide a poor fit."""
    return objective > _INFLATED * 0.5 * squared_residual


def certify(lam: float, squared_residual: float, x: Array, c: Array, peak: float) -> Certificate:
    """For λ > 0. `x` may leave out zeros, `c` is Aᵀr at the same columns, and `peak` is ‖Aᵀr‖∞.

    The gap is P(x) - D(θ) for θ = r / max(1, peak / λ), arranged so that it never subtracts two
    objectives, and so keeps its digits when it is small.
    """
    penalty = lam * float(np.abs(x).sum())
    shrink = lam / max(lam, peak)
    gap = 0.5 * squared_residual * (1 - shrink) ** 2 + penalty - shrink * float(x @ c)
    objective, violation = 0.5 * squared_residual + penalty, max(peak / lam - 1, 0.0)
    if is_inflated(objective, squared_residual):
        # Then the gap also hides coefficients that are too large. One that is as good as zero
        # is excused by what it adds to the gap, next to the squared error.
        shortfalls = np.maximum(1 - np.sign(x) * c / lam, 0.0)
        shares = lam * np.abs(x) * shortfalls / (0.5 * squared_residual or objective)
        violation = max(violation, float(np.minimum(shortfalls, np.sqrt(shares)).max()))
    return Certificate(objective, max(gap, 0.0), violation)
