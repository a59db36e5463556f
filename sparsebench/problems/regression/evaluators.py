"""The loss and the correlations c = Aᵀr at the iterate, from passes over A or from its Gram matrix."""

import math
from abc import ABC, abstractmethod

import numpy as np

from sparsebench.core.arrays import Array, require_finite
from sparsebench.core.errors import InputError
from sparsebench.kernels.jit import jit
from sparsebench.problems.regression.compiled import CompiledDesign, SparseDesign, compiled
from sparsebench.problems.regression.design import by_row
from sparsebench.problems.regression.losses import Fit, SquaredFit
from sparsebench.problems.regression.penalties import Selection
from sparsebench.problems.regression.problem import Regression
from sparsebench.problems.regression.subsolvers.hessians import (
    DenseHessian,
    Hessian,
    KnownHessian,
    SparseHessian,
)

_WORTH_BOUNDING = 100_000  # the cost of a pass
_MOSTLY_ALL = 0.8  # past this share of the groups, a whole pass is as quick
_GRAM_ROUNDING = 2e-15


def own_copy(problem: Regression) -> Regression:
    """The problem in compiled form, with nothing yet derived from the data."""
    loss = type(problem.loss)(problem.y, problem.weights, problem.intercept)
    design = compiled(problem.design)
    return Regression(design, loss, problem.penalty, problem.lam, problem.tol, problem.x0)


class Evaluator(ABC):
    fit: Fit
    c: Array  # by column
    pressures: Array  # by group
    cost: float  # of one evaluation

    def __init__(self, problem: Regression) -> None:
        assert isinstance(problem.design, CompiledDesign)
        self.problem, self.design, self.penalty = problem, problem.design, problem.penalty

    @abstractmethod
    def move(self, support: Selection, x: Array, fit: Fit | None = None) -> None:
        """Go to x, whose `fit` a subsolver may know already."""

    def resolve(self, groups: Array, lam: float = math.inf) -> None:  # noqa: B027
        """Make c and the pressures exact for these groups, and for all that may be above `lam`."""

    @abstractmethod
    def visit(self, support: Selection, X: Array) -> tuple[list[Fit], Array]:
        """The fit and c at each row of X, for one task. The last row becomes the iterate."""

    @abstractmethod
    def hessian(self, single: bool) -> Hessian:
        """For a subsolver; `single` lets it use single precision."""

    def is_reliable(self, support: Selection, x: Array, objective: float) -> bool:
        """Whether the rounding of this evaluation is small next to the tolerance."""
        return True

    def _set(self, c: Array) -> None:
        everything = self.penalty.everything
        self.c, self.pressures = c, self.penalty.pressures(c[everything.columns], everything)

    def _require_finite(self, c: Array) -> None:
        if not math.isfinite(c.max() - c.min()):
            # A NaN or infinity in A reaches Aᵀy, so clean input is spared a pass to look for one.
            require_finite(self.design.A, "A")
            raise InputError("Aᵀy overflows; rescale A or y")


class ByPasses(Evaluator):
    """A column is read again only if its pressure may have passed λ since it was last read.

    If r has moved to αr + d, then cⱼ is within ‖aⱼ‖‖d‖ of αcⱼ. These bounds add up in `_doubts`.
    Late in a solve r moves little, so most of A is left alone and the certificate is still exact.
    """

    def __init__(self, problem: Regression) -> None:
        super().__init__(problem)
        self.cost = self.design.pass_cost * math.sqrt(problem.size / self.design.p)
        self._keeps_bounds = self.cost > _WORTH_BOUNDING
        self._doubts = np.zeros(self.penalty.count)
        self._has_moved = False

    def move(self, support: Selection, x: Array, fit: Fit | None = None) -> None:
        design, penalty = self.design, self.penalty
        if not self._has_moved and len(x):
            self._require_finite(design.moments.norms)
        if fit is None or penalty.unpenalised_slots:
            fit = self.problem.fit_at(support, x)
        if not self._has_moved:
            needs_moments = self._keeps_bounds or not design.is_plain
            c = design.survey(fit.r) if needs_moments else design.correlate(fit.r)
            self._require_finite(c)
            self._set(c)
            if self._keeps_bounds:
                norms = design.moments.norms[penalty.everything.columns]
                self._reaches = penalty.pressures(norms, penalty.everything)
        elif self._keeps_bounds:
            old, new = map(self.problem.loss.unweighted, (self.fit.r, fit.r))
            _drift(old.ravel(), new.ravel(), self._reaches, self.pressures, self._doubts)
            self._doubts[support.groups] = math.inf
        else:
            self._set(design.correlate(fit.r))
        self.fit, self._has_moved = fit, True

    def resolve(self, groups: Array, lam: float = math.inf) -> None:
        if not self._keeps_bounds:
            return
        doubtful = _doubtful(self.pressures, self._doubts, groups, lam)
        if len(doubtful) > _MOSTLY_ALL * self.penalty.count:
            self._set(self.design.correlate(self.fit.r))
            self._doubts[:] = 0.0
        elif len(doubtful):
            part = self.penalty.select(doubtful)
            self.c[part.columns] = c = self.design.correlate(self.fit.r, part.columns)
            self.pressures[doubtful] = self.penalty.pressures(c, part)
            self._doubts[doubtful] = 0.0

    def visit(self, support: Selection, X: Array) -> tuple[list[Fit], Array]:
        Z = np.ascontiguousarray(self.design.times(support.columns, X.T).T)
        fits = [self.problem.loss.fit(z) for z in Z]
        C = self.design.correlate(np.array([fit.r for fit in fits]).T).T
        self.fit = fits[-1]
        self._set(C[-1].copy())
        self._doubts[:] = 0.0
        return fits, C

    def hessian(self, single: bool) -> Hessian:
        if isinstance(self.design, SparseDesign):
            return SparseHessian(self.design)
        return DenseHessian(self.design, single)


class ByGram(Evaluator):
    """For the squared loss on tall data: once AᵀA is known, A itself is never read again."""

    def __init__(self, problem: Regression) -> None:
        super().__init__(problem)
        zero = problem.loss.fit_at_zero()
        design = self.design
        self._at_zero = design.correlate(zero.r) if design.is_plain else design.survey(zero.r)
        self._require_finite(self._at_zero)
        self._loss_at_zero = zero.value
        self.gram = design.gram()
        self.cost = 0.2 * design.p * problem.size

    def move(self, support: Selection, x: Array, fit: Fit | None = None) -> None:
        c = self._at_zero - self.gram[support.columns].T @ x if len(x) else self._at_zero
        self.fit = self._fit(support, x, c)
        self._set(c)

    def visit(self, support: Selection, X: Array) -> tuple[list[Fit], Array]:
        C = self._at_zero - X @ self.gram[support.columns]
        fits = [self._fit(support, x, c) for x, c in zip(X, C, strict=True)]
        self.fit = fits[-1]
        self._set(C[-1])
        return fits, C

    def _fit(self, support: Selection, x: Array, c: Array) -> Fit:
        explained = 0.5 * float(np.vdot(x, (self._at_zero + c)[support.columns]))
        return SquaredFit(max(self._loss_at_zero - explained, 0.0))

    def hessian(self, single: bool) -> Hessian:
        return KnownHessian(self.design, self.gram)

    def is_reliable(self, support: Selection, x: Array, objective: float) -> bool:
        """With AᵀA, a residual is a difference of large terms, and their rounding goes unseen."""
        problem, norms = self.problem, np.sqrt(self.gram.diagonal())
        size = math.sqrt(2 * self._loss_at_zero) + by_row(norms[support.columns], np.abs(x)).sum()
        noise = _GRAM_ROUNDING * size
        if noise * size > problem.tol * objective:
            return False
        everything = self.penalty.everything
        reach = self.penalty.pressures(norms[everything.columns], everything).max()
        return bool(noise * reach <= problem.tol * problem.lam)


@jit
def _drift(old: Array, new: Array, reaches: Array, pressures: Array, doubts: Array) -> None:
    square = overlap = distance = 0.0
    for i in range(len(old)):
        square += old[i] * old[i]
        overlap += old[i] * new[i]
    scale = max(overlap / square, 0.0) if square else 0.0
    for i in range(len(old)):
        distance += (new[i] - scale * old[i]) ** 2
    distance = math.sqrt(distance)
    for g in range(len(pressures)):
        pressures[g] *= scale
        doubts[g] = (scale * doubts[g] if scale else 0.0) + distance * reaches[g]


@jit
def _doubtful(pressures: Array, doubts: Array, wanted: Array, lam: float) -> Array:
    for g in wanted:
        if doubts[g] > 0:
            doubts[g] = math.inf
    found, count = np.empty(len(doubts), np.int64), 0
    for g in range(len(doubts)):
        found[count] = g
        count += (doubts[g] > 0) & (pressures[g] + doubts[g] >= lam)
    return found[:count]
