"""Minimise exactly over the columns that have no ℓ₁ or group penalty, with the others fixed.

A dual point must be orthogonal to such columns, and this makes r so. Each Newton step is a weighted
least-squares problem, solved by QR; for the squared loss one step is enough.
"""

import functools

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.problems.regression.design import Design
from sparsebench.problems.regression.losses import Fit, Logistic, LogisticFit, Loss, Squared
from sparsebench.problems.regression.penalties import Penalty
from sparsebench.problems.regression.span import Span, can_factorise

_SQUARED_STEPS = 2  # the second removes the first one's rounding
_NEWTON_STEPS, _HALVINGS = 100, 50
_LAST_GAIN = 1e-14  # of the objective; the next step's would be its square
_ROUNDING = 1e-14  # of the objective, by which a step may seem to raise it
_NEGLIGIBLE = 1e-6  # of a step's largest entry; a negative one this small counts as zero


class Refit:
    def __init__(self, design: Design, loss: Loss, penalty: Penalty, columns: Array) -> None:
        self.design, self.loss, self.penalty, self.columns = design, loss, penalty, columns
        self.is_affordable = can_factorise(design.A, len(columns))
        # Then a refit takes no notice of where it starts.
        is_linear = isinstance(loss, Squared) and not (penalty.l2 or penalty.positive)
        self.is_projection = is_linear and self.is_affordable

    def __call__(self, x: Array, others: Array) -> tuple[Array, Fit]:
        """These columns' best coefficients, from a start at x, and the fit there.

        `others` is the part of z that comes from the other columns.
        """
        loss, design = self.loss, self.design
        if isinstance(loss, Logistic):
            return self._by_newton(loss, x, loss.fit(others + design.times(self.columns, x)))
        if self.is_projection:
            # A projection is free of the rounding that huge coefficients would bring to z.
            residual = loss.unweighted(loss.fit(others).r)
            fitted = loss.unweighted(self.fixed_span.projection(residual))
            return self.fixed_span.step(residual), loss.fit(others + fitted)
        fit = loss.fit(others + design.times(self.columns, x))
        for _ in range(_SQUARED_STEPS):
            x = x + self._step(self.fixed_span, loss.unweighted(fit.r), x)
            fit = loss.fit(others + design.times(self.columns, x))
        return x, fit

    def _by_newton(self, loss: Logistic, x: Array, fit: LogisticFit) -> tuple[Array, Fit]:
        penalty = self.penalty
        for _ in range(_NEWTON_STEPS):
            roots = np.sqrt(fit.curvatures)
            residual = fit.r / np.where(roots > 0, roots, np.inf)
            step = self._step(self._span(fit.curvatures), residual, x)
            change = self.design.times(self.columns, step)
            intercept_change = loss.intercept_step(fit, change)
            if not penalty.l2 and (not penalty.positive or step.min() >= -_NEGLIGIBLE * step.max()):
                loss.require_overlap(change + intercept_change)
            value = fit.value + penalty.ridge(x)
            for halvings in range(_HALVINGS):
                length = 0.5**halvings
                trial = loss.at(fit.z + length * change, fit.intercept + length * intercept_change)
                if trial.value + penalty.ridge(x + length * step) <= value * (1 + _ROUNDING):
                    break
            else:
                break
            gain = fit.curvatures @ (change + intercept_change) ** 2 + penalty.ridge(step)
            x = x + length * step
            fit = loss.with_best_intercept(trial)
            if not penalty.l2 and len(x) == self.design.p:
                loss.require_overlap(fit.z + fit.intercept)
            if gain <= _LAST_GAIN * value:
                break
        return x, fit

    @functools.cached_property
    def fixed_span(self) -> Span:
        return self._span(None)

    def _span(self, weights: Array | None) -> Span:
        block = self.design.explicit(self.columns, weights)
        if self.penalty.l2:
            block = np.vstack([block, np.sqrt(self.penalty.l2) * np.eye(len(self.columns))])
        return Span(block)

    def _step(self, span: Span, residual: Array, x: Array) -> Array:
        if self.penalty.l2:
            residual = np.concatenate([residual, -np.sqrt(self.penalty.l2) * x])
        return span.non_negative_step(residual, x) if self.penalty.positive else span.step(residual)
