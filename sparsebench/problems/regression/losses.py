"""The losses, as functions of the fitted values z = Ax. Each finds its own best intercept.

squared:   ½ Σ wᵢ ‖yᵢ - zᵢ - b‖²,  where yᵢ may hold several tasks
logistic:  Σ wᵢ ln(1 + exp(-yᵢ (zᵢ + b))),  where yᵢ = ±1
"""

import functools
import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, read_only
from sparsebench.core.errors import Unsolvable
from sparsebench.problems.regression.design import by_row

_INTERCEPT_STEPS = 200
_LINEAR_STEP = 1e-7  # of the intercept; after a smaller one, r is right to first order
_TAIL_STEP = 0.5  # where the loss is an exponential, Newton's steps are all about 1
_FIRST_REACH = 1.0  # of the steps that replace those, and double
_NO_LOSS = 1e-6  # of a margin, next to the greatest gain


class Fit(ABC):
    """A loss at one point."""

    value: float
    r: Array  # the negative gradient in z; with an intercept it sums to zero
    intercept: Any

    @abstractmethod
    def gap(self, shrink: float) -> float:
        """The loss's share of the duality gap at the dual point shrink · r, for 0 ≤ shrink ≤ 1."""


class Loss(ABC):
    greatest_curvature = 1.0  # of a row with weight 1

    def __init__(self, y: Array, weights: Array | None = None, intercept: bool = False) -> None:
        self.y, self.weights, self.has_intercept = y, weights, intercept

    @abstractmethod
    def fit(self, z: Array) -> Any:
        """The `Fit` at z, with the best intercept if there is one."""

    def fit_at_zero(self) -> Any:
        return self.fit(np.zeros(self.y.shape))

    def unweighted(self, r: Array) -> Array:
        """r over the roots of the weights, which is what the rows of `Design.explicit` go with."""
        if self.weights is None:
            return r
        return by_row(1 / np.sqrt(np.where(self.weights > 0, self.weights, np.inf)), r)

    def mean(self, values: Array) -> Any:
        if self.weights is None:
            return values.sum(axis=0) / len(values)
        return self.weights @ values / self.weights.sum()


class SquaredFit(Fit):
    def __init__(self, value: float, r: Any = None, intercept: Any = 0.0) -> None:
        """Where the loss comes from a Gram matrix, there is no r."""
        self.value, self.r, self.intercept = value, r, intercept

    def gap(self, shrink: float) -> float:
        return self.value * (1 - shrink) ** 2


class Squared(Loss):
    @functools.cached_property
    def _level_and_target(self) -> tuple[Any, Array]:
        reference = self.y[0 if self.weights is None else self.weights.argmax()]
        shifted = self.y - reference
        rest = self.mean(shifted)
        return reference + rest, shifted - rest

    @property
    def level(self) -> Any:
        """With an intercept, y's mean. It is taken off first, so that it costs r no digits."""
        return self._level_and_target[0] if self.has_intercept else 0.0

    @property
    def target(self) -> Array:
        return self._level_and_target[1] if self.has_intercept else self.y

    def fit_at_zero(self) -> SquaredFit:
        r = self.target if self.weights is None else by_row(self.weights, self.target)
        return SquaredFit(0.5 * float(np.vdot(r, self.target)), read_only(r), self.level)

    def fit(self, z: Array) -> SquaredFit:
        errors, intercept = self.target - z, self.level
        if self.has_intercept:
            rest = self.mean(errors)
            errors -= rest
            intercept = intercept + rest
        r = errors if self.weights is None else by_row(self.weights, errors)
        r.setflags(write=False)  # as y is, so that kernels are compiled for one type
        return SquaredFit(0.5 * float(np.vdot(r, errors)), r, intercept)

    def fit_many(self, Z: Array) -> tuple[Array, Array]:
        """The value and r at each column of Z, for one task."""
        errors = self.target[:, None] - Z
        if self.has_intercept:
            errors -= self.mean(errors)
        R = errors if self.weights is None else by_row(self.weights, errors)
        return 0.5 * np.einsum("ij,ij->j", R, errors), R


class LogisticFit(Fit):
    def __init__(self, loss: "Logistic", z: Array, intercept: float) -> None:
        self.loss, self.z, self.intercept = loss, z, intercept
        (self.losses, self.r, self.curvatures), sums = loss._rows(z, intercept)
        self.value, self.slope, self.curvature = sums  # the last two are the intercept's

    def gap(self, shrink: float) -> float:
        return 0.0 if shrink == 1 else self.loss.divergence(self.losses, self.r, shrink)


class Logistic(Loss):
    greatest_curvature = 0.25

    def _rows(self, z: Array, intercept: float) -> tuple[Array, tuple[float, float, float]]:
        """Each row's loss, r and curvature, and their sums."""
        margins = self.y * (z + intercept)
        losses = np.logaddexp(0.0, -margins)
        wrong = np.exp(-np.logaddexp(0.0, margins))  # the probability of the other label
        rows = np.array([losses, self.y * wrong, wrong * np.exp(-losses)])
        rows *= 1.0 if self.weights is None else self.weights
        return rows, tuple(rows.sum(axis=1).tolist())

    def divergence(self, losses: Array, r: Array, shrink: float) -> float:
        """Σ w KL(shrink · q ‖ q), where q = |r|/w is the probability of the wrong label."""
        weights = 1.0 if self.weights is None else self.weights
        wrong = np.minimum(shrink * np.abs(self.unweighted(self.unweighted(r))), 1 - 2e-16)
        kept = (1 - wrong) * (weights * np.log1p(-wrong) + losses)
        return float(np.sum(weights * wrong * math.log(shrink or 1.0) + kept))

    def at(self, z: Array, intercept: float) -> LogisticFit:
        return LogisticFit(self, z, intercept)

    def fit(self, z: Array) -> LogisticFit:
        if not self.has_intercept:
            return self.at(z, 0.0)
        log_odds = math.log(self.mean(self.y > 0) / self.mean(self.y < 0))
        return self.with_best_intercept(self.at(z, log_odds - float(self.mean(z))))

    def with_best_intercept(self, fit: LogisticFit) -> LogisticFit:
        """Newton's method, kept within a bracket: a gradient step stalls on unbalanced classes."""
        if not self.has_intercept:
            return fit
        low, high, reach = -math.inf, math.inf, _FIRST_REACH
        for _ in range(_INTERCEPT_STEPS):
            step = fit.slope / fit.curvature if fit.curvature else math.copysign(reach, fit.slope)
            if not abs(step) > _LINEAR_STEP:
                fit.r = self.balanced_residual(fit)
                fit.value -= 0.5 * step * fit.slope
                fit.intercept, fit.slope = fit.intercept + step, 0.0
                break
            low, high = (fit.intercept, high) if step > 0 else (low, fit.intercept)
            if high - low == math.inf and abs(step) > _TAIL_STEP:
                step, reach = math.copysign(reach, step), 2 * reach
            if not low < (guess := fit.intercept + step) < high:
                guess = (low + high) / 2
            if guess in (low, high):
                break
            fit = self.at(fit.z, guess)
        return fit

    def balanced_residual(self, fit: LogisticFit) -> Array:
        """r after the intercept's Newton step, to first order. With an intercept it sums to zero."""
        if not self.has_intercept or not fit.slope:
            return fit.r
        return read_only(fit.r - fit.slope / fit.curvature * fit.curvatures)

    def intercept_step(self, fit: LogisticFit, change: Array) -> float:
        """The intercept's part in a Newton step that changes z by `change`."""
        if not self.has_intercept:
            return 0.0
        return (fit.slope - float(fit.curvatures @ change)) / fit.curvature

    def require_overlap(self, change: Array) -> None:
        """Raise if a change of z + b that costs no penalty lowers no margin, and raises some."""
        gains = self.y * change
        gains = gains if self.weights is None else gains[self.weights > 0]
        if gains.max() > _TAIL_STEP and gains.min() >= -_NO_LOSS * gains.max():
            raise Unsolvable(
                "this fit has no minimum: columns with no penalty separate the classes, wholly or "
                "in part, so their coefficients would grow without end; give them a penalty, with "
                "lam, penalty_weights or l2"
            )
