"""Certificates for iterates that are as good as double precision allows.

Rounding x moves r by about ε(‖y‖ + Σ|xⱼ|‖aⱼ‖), and Aᵀr with it. With a large mean or uncentred
columns that can be far more than the tolerance on λ. Yet forgiving each correlation that much would
also pass wrong answers, where columns are nearly dependent. So the change in r that would make the
conditions exact is found by QR, and it is this change that must be small.
"""

import functools
import math

import numpy as np

from sparsebench.core.arrays import Array, Matrix, column_norms
from sparsebench.problems.regression.certificate import Certificate, certify
from sparsebench.problems.regression.span import Span, can_factorise, dense_form

_ROUNDING = 1e-15  # a few units in the last place
_SUSPECT = 100  # conditions that hold within so many roundings are worth a factorisation
_EXACT_FIT = 1e-12  # a residual this small, relative to ‖y‖, counts as zero
_NEARLY_ORTHOGONAL = 1e-4  # a cosine that is small enough to mislead


class Rounding:
    """The rounding of one problem's residuals, and the certificates that allow for it."""

    def __init__(self, A: Matrix, y: Array) -> None:
        self._A, self._y = A, y
        self._length = math.sqrt(float(np.einsum("i,i", y, y)))

    @functools.cached_property
    def norms(self) -> Array:
        return column_norms(self._A)

    @functools.cached_property
    def dense_form(self) -> tuple[Array, Array] | None:
        return dense_form(self._A, self._y)

    @functools.cached_property
    def _whole_span(self) -> Span:
        assert self.dense_form is not None
        return Span(self.dense_form[0])

    def of_residual(self, x: Array) -> float:
        return _ROUNDING * (self._length + float(np.abs(x) @ self.norms))

    def of_fit(self, x: Array) -> float:
        """The norm below which a residual counts as zero."""
        return self.of_residual(x) + _EXACT_FIT * self._length

    def penalised(
        self, lam: float, x: Array, r: Array, c: Array, plain: Certificate
    ) -> Certificate:
        """A better certificate than `plain`, if only rounding is in its way."""
        noise = self.of_residual(x)
        if lam * plain.violation > _SUSPECT * noise * self.norms.max():
            return plain
        if (np.abs(c - _nearest_optimal(lam, x, c)) > _SUSPECT * noise * self.norms).any():
            return plain
        support = np.flatnonzero(x)
        block = self._A[:, support]
        if not len(support) or not can_factorise(block):
            return plain
        change = Span(block).excess(r, lam * np.sign(x[support]))
        dual = r - change
        length, moved = math.sqrt(dual @ dual), math.sqrt(change @ change)
        c = self._A.T @ dual
        # The product with A has its own, far smaller, rounding.
        wanted, slack = _nearest_optimal(lam, x, c), 2 * _ROUNDING * length * self.norms
        c = np.clip(wanted, c - slack, c + slack)
        found = certify(lam, length**2, x, c, float(np.abs(c).max()))
        violation = max(found.violation, max(moved - noise, 0.0) / (length or 1.0))
        better = Certificate(plain.objective, found.gap + 0.5 * moved**2, violation)
        return min(plain, better, key=lambda certificate: certificate.error)

    def unpenalised(self, x: Array, r: Array, c: Array, by_qr: bool = True) -> Certificate:
        """No gap can close at λ = 0. The largest cosine of r to a column stands in for it.

        Nearly dependent columns can all be at right angles to r while a combination of them is not.
        With `by_qr` the gap is at least what refitting would gain.
        """
        squared, noise = float(r @ r), self.of_fit(x)
        length = math.sqrt(squared)
        if length <= noise:
            return Certificate(0.5 * squared, 0.0, 0.0)
        slope = float(np.max(np.abs(c) / np.where(self.norms > 0, self.norms, 1.0)))
        cosine = max(slope - self.of_residual(x), 0.0) / length
        gap = 0.5 * squared * cosine
        if by_qr and cosine < _NEARLY_ORTHOGONAL and self.dense_form is not None:
            A, y = self.dense_form
            fitted = float(np.linalg.norm(self._whole_span.excess(y - A @ x, np.zeros(len(x)))))
            gain = 0.5 * max(fitted - noise, 0.0) ** 2
            gap = gain if fitted <= _SUSPECT * noise else max(gap, gain)
        return Certificate(0.5 * squared, gap, cosine)


def _nearest_optimal(lam: float, x: Array, c: Array) -> Array:
    """The correlations nearest to c for which x would be optimal."""
    return np.where(x != 0, lam * np.sign(x), np.clip(c, -lam, lam))
