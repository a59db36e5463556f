"""Certificates for iterates that are as good as double precision allows.

Rounding x moves r by about ε(‖y‖ + Σ|xⱼ|‖aⱼ‖), and Aᵀr with it. With a large mean or uncentred
columns that can be far more than the tolerance on λ. Yet forgiving each correlation that much would
also pass wrong answers, where columns are nearly dependent. So the change in r that would make the
conditions exact is found by QR, and it is this change that must be small.
"""

import functools
import math

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.problems.regression.certificate import Certificate, certify
from sparsebench.problems.regression.design import Design, by_row
from sparsebench.problems.regression.losses import Fit, Loss, Squared, SquaredFit
from sparsebench.problems.regression.penalties import Penalty
from sparsebench.problems.regression.span import Span, can_factorise

_ROUNDING = 1e-15  # a few units in the last place
SUSPECT = 100  # conditions that hold within so many roundings are worth a factorisation
_EXACT_FIT = 1e-12  # a residual this small, relative to ‖y‖, counts as zero


def length_of(values: Array) -> float:
    return math.sqrt(np.vdot(values, values))


class Rounding:
    """The rounding of one problem's residuals, and the certificate that allows for it.

    Only the squared loss has residuals that are differences of large terms. x covers all columns.
    """

    def __init__(self, design: Design, loss: Loss, penalty: Penalty) -> None:
        self._design, self._loss, self._penalty = design, loss, penalty

    @functools.cached_property
    def _length(self) -> float:
        return math.sqrt(2 * self._loss.fit_at_zero().value)

    def of_residual(self, x: Array) -> float:
        if not isinstance(self._loss, Squared):
            return 0.0
        terms = float(by_row(self._design.moments.norms, np.abs(x)).sum())
        return _ROUNDING * (self._length + terms)

    def of_fit(self, x: Array) -> float:
        """The norm below which a residual counts as zero."""
        noise = self.of_residual(x)
        return noise + _EXACT_FIT * self._length if noise else 0.0

    def improved(self, lam: float, x: Array, fit: Fit, c: Array, plain: Certificate) -> Certificate:
        """A better certificate than `plain`, if only rounding is in its way."""
        if isinstance(self._loss, Squared):
            better = self._with_moved_residual(lam, x, fit, c, plain)
        else:
            better = self._with_rounded_products(lam, x, fit, c)
        return min(plain, better, key=lambda certificate: certificate.error)

    def _with_moved_residual(
        self, lam: float, x: Array, fit: Fit, c: Array, plain: Certificate
    ) -> Certificate:
        design, penalty = self._design, self._penalty
        noise, norms = self.of_residual(x), design.moments.norms
        if penalty.weights is None and lam * plain.violation > SUSPECT * noise * norms.max():
            return plain
        imbalances = self._imbalances(lam, x, c)
        if (SUSPECT * noise * norms < np.abs(imbalances).T).any():
            return plain
        columns = penalty.support(x).columns
        if not len(columns) or not can_factorise(design.A, len(columns)):
            return plain
        residual = self._loss.unweighted(fit.r)
        change = Span(design.explicit(columns)).excess(residual, (c - imbalances)[columns])
        dual = residual - change
        length, moved = length_of(dual), length_of(change)
        r = dual if design.weights is None else by_row(np.sqrt(design.weights), dual)
        found = self._with_rounded_products(
            lam, x, SquaredFit(0.5 * length**2, r), design.correlate(r)
        )
        violation = max(found.violation, max(moved - noise, 0.0) / (length or 1.0))
        return Certificate(plain.objective, found.gap + 0.5 * moved**2, violation)

    def _imbalances(self, lam: float, x: Array, c: Array) -> Array:
        everything, by_column = self._penalty.everything, np.empty(c.shape)
        columns = everything.columns
        by_column[columns] = self._penalty.imbalances(lam, x[columns], c[columns], everything)
        return by_column

    def _with_rounded_products(self, lam: float, x: Array, fit: Fit, c: Array) -> Certificate:
        """The product of A with r has its own, far smaller, rounding."""
        penalty, length = self._penalty, length_of(self._loss.unweighted(fit.r))
        slack = 2 * _ROUNDING * length * self._design.moments.norms
        c = c - np.clip(self._imbalances(lam, x, c).T, -slack, slack).T
        pressures = penalty.pressures(c[penalty.everything.columns], penalty.everything)
        support = penalty.support(x)
        return certify(
            fit, penalty, lam, support, x[support.columns], c[support.columns], pressures
        )
