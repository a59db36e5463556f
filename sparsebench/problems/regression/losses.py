"""The losses, as functions of the fitted values z = Ax. Each finds its own best intercept.

squared:   ½ Σ wᵢ ‖yᵢ - zᵢ - b‖²,  where yᵢ may hold several tasks
logistic:  Σ wᵢ ln(1 + exp(-yᵢ (zᵢ + b))),  where yᵢ = ±1
"""

import functools
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, read_only
from sparsebench.problems.regression.design import by_row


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
