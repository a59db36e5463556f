"""A walk along the exact Lasso path; `segments` has the method.

It starts on the normal equations, which are quick. Once they show signs of losing digits, it goes
on with a QR factorisation of the support.
"""

import copy
import math
from typing import NamedTuple

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array, Matrix, read_only
from sparsebench.kernels import columns
from sparsebench.kernels.select import peak
from sparsebench.problems.regression.certificate import UNKNOWN, Certificate, certify
from sparsebench.problems.regression.compiled import gram_pays, normal_form
from sparsebench.problems.regression.lars import segments
from sparsebench.problems.regression.losses import SquaredFit
from sparsebench.problems.regression.penalties import L1, Selection
from sparsebench.problems.regression.span import fewer_rows

_FIRST_ROOM = 136  # columns of the support that R can hold before it must grow


class Knot(NamedTuple):
    lam: float
    support: Array  # the columns of the non-zeros, and perhaps others
    values: Array
    certificate: Certificate  # UNKNOWN unless it was asked for

    def solution(self, size: int) -> Array:
        x = np.zeros(size)
        x[self.support] = self.values
        return x


class Homotopy:
    """The path at `lam`, with `size` columns in the support. `basis` is None until QR is needed."""

    def __init__(self, A: Matrix, y: Array, allow_gram: bool = False) -> None:
        self._data = A, y
        p, most = A.shape[1], min(A.shape)
        room = min(most, _FIRST_ROOM)
        self._penalty = L1(p)
        self.A, target = normal_form(A, y, allow_gram)
        self.at = segments.State(
            y=target,
            r=target.copy(),
            c=np.empty(p),
            norms=np.empty(p),
            passed_over=np.zeros(p, bool),
            length=math.sqrt(y @ y),
            support=np.zeros(most, np.int64),
            x=np.empty(most),
            signs=np.empty(most),
            R=np.empty((room, room)),
            solved=np.empty(most),
        )
        self.lam = segments.begin(self.A, target, self.at.c, self.at.norms)
        self.basis: Array | None = None
        self.size = 0
        self.finished = False

    @property
    def support(self) -> Array:
        return self.at.support[: self.size]

    def advance(self, lam: float, eps: float, one_knot: bool) -> None:
        """The path ends at `lam`, or where ‖r‖ = `eps`, which needs `allow_gram` false."""
        while not self.try_to_advance(lam, eps, one_knot):
            self._orthogonalise()

    def try_to_advance(self, lam: float, eps: float, one_knot: bool) -> bool:
        """False if it stopped short, where the normal equations no longer serve."""
        while True:
            self.size, self.lam, outcome = segments.advance(
                self.A, self.basis, self.at, self.size, self.lam, lam, eps, one_knot
            )
            if outcome != segments.NEEDS_ROOM:
                self.finished = outcome == segments.AT_END
                return outcome != segments.NEEDS_BASIS
            self._make_room()

    def _make_room(self) -> None:
        room = min(2 * self.size + 8, len(self.at.x))
        limits.require_dense(room**2, "the factor of the support", "raise λ")
        self.at = self.at._replace(R=np.pad(self.at.R, (0, room - self.size)))
        if self.basis is not None:
            old, self.basis = self.basis, self._empty_basis()
            self.basis[: self.size] = old

    def _empty_basis(self) -> Array:
        shape = len(self.at.R), len(self.at.y)
        limits.require_dense(math.prod(shape), "an orthogonal basis of the support", "raise λ")
        return np.empty(shape)

    def _orthogonalise(self) -> None:
        A, y = self._data
        if gram_pays(A) and A.shape[0] > 2 * A.shape[1]:
            A, y = fewer_rows(A, y)
            self.A = columns.columns_of(A)
        elif isinstance(self.A, columns.Gram):
            self.A = columns.columns_of(A)
        self.at = self.at._replace(y=read_only(y), r=np.empty(len(y)))
        self.basis = self._empty_basis()
        segments.orthogonalise(self.A, self.basis, self.at, self.size, self.lam)

    def knot(self, certified: bool = False) -> Knot:
        support, x = self.support.copy(), self.at.x[: self.size].copy()
        return Knot(self.lam, support, x, self._certificate(support, x) if certified else UNKNOWN)

    def _certificate(self, support: Array, x: Array) -> Certificate:
        """From the correlations carried along the path."""
        at, c = self.at, self.at.c[support]
        if isinstance(self.A, columns.Gram):
            squared = max(at.length**2 - float(x @ (at.y[support] + c)), 0.0)
        elif self.basis is None:
            squared = float(at.r @ at.r)
        else:  # x's own, whose rounding can be large here
            squared = columns.residual(self.A, at.y, support, x, np.empty(len(at.y)))
        if self.lam == 0:
            return Certificate(0.5 * squared, 0.0, 0.0)
        fit, members = SquaredFit(0.5 * squared), Selection(support, support)
        top = np.array([peak(at.c)])
        return certify(fit, self._penalty, self.lam, members, x, c, top)

    def restricted(self, chosen: Array) -> "Homotopy":
        """A copy that sees only these dense columns, which are sorted and include the support."""
        part, at = copy.copy(self), self.at
        part.A = read_only(self.A[chosen])
        part.at = at._replace(
            r=at.r.copy(),
            c=at.c[chosen],
            norms=at.norms[chosen],
            support=np.searchsorted(chosen, at.support),
            x=at.x.copy(),
            signs=at.signs.copy(),
            R=at.R.copy(),
            solved=at.solved.copy(),
        )
        return part

    def adopt(self, part: "Homotopy", chosen: Array, c: Array) -> None:
        """Move to where a restricted copy has got; `c` are all the correlations there."""
        self.at.support[: part.size] = chosen[part.support]
        self.at = part.at._replace(c=c, norms=self.at.norms, support=self.at.support)
        self.lam, self.size, self.finished = part.lam, part.size, part.finished
