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
from sparsebench.problems.regression.penalties import L1, Penalty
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
        return noise and noise + _EXACT_FIT * self._length

    def improved(self, lam: float, x: Array, fit: Fit, c: Array, plain: Certificate) -> Certificate:
        """A better certificate than `plain`, if only rounding is in its way."""
        design, penalty = self._design, self._penalty
        if not (isinstance(self._loss, Squared) and isinstance(penalty, L1)):
            return plain
        noise, norms = self.of_residual(x), design.moments.norms
        if penalty.weights is None and lam * plain.violation > SUSPECT * noise * norms.max():
            return plain
        imbalances = penalty.imbalances(lam, x, c, penalty.everything)
        if (np.abs(imbalances) > SUSPECT * noise * norms).any():
            return plain
        support = penalty.support(x)
        if not len(support.columns) > 0 or not can_factorise(design.A, len(support.columns)):
            return plain
        residual = self._loss.unweighted(fit.r)
        wanted = (c - imbalances)[support.columns]
        change = Span(design.explicit(support.columns)).excess(residual, wanted)
        dual = residual - change
        length, moved = length_of(dual), length_of(change)
        c = design.correlate(dual if design.weights is None else dual * np.sqrt(design.weights))
        # The product with A has its own, far smaller, rounding.
        slack = 2 * _ROUNDING * length * norms
        c -= np.clip(penalty.imbalances(lam, x, c, penalty.everything), -slack, slack)
        pressures, inside = penalty.pressures(c, penalty.everything), support.columns
        found = certify(
            SquaredFit(0.5 * length**2), penalty, lam, support, x[inside], c[inside], pressures
        )
        violation = max(found.violation, max(moved - noise, 0.0) / (length or 1.0))
        better = Certificate(plain.objective, found.gap + 0.5 * moved**2, violation)
        return min(plain, better, key=lambda certificate: certificate.error)
