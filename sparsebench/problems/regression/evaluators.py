"""The loss and the correlations c = Aᵀr at the iterate, from passes over A or from its Gram matrix."""

import functools
import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, require_finite
from sparsebench.core.errors import InputError
from sparsebench.kernels.jit import jit
from sparsebench.kernels.select import peak
from sparsebench.problems.regression.compiled import CompiledDesign, SparseDesign, compiled
from sparsebench.problems.regression.compiled_loss import CompiledLogistic
from sparsebench.problems.regression.losses import Fit, Squared, SquaredFit
from sparsebench.problems.regression.penalties import Selection
from sparsebench.problems.regression.problem import Regression
from sparsebench.problems.regression.subsolvers.hessians import (
    DenseHessian,
    Hessian,
    KnownHessian,
    SparseHessian,
)

_WORTH_BOUNDING = 100_000  # the cost of a pass
_TASKS_PER_PASS = 5  # a dense product with so many costs as much as one with a vector
_MOSTLY_ALL = 0.8  # past this share of the groups, a whole pass is as quick
_GRAM_ENTRY_COST = 0.2  # in a product with AᵀA
_GRAM_ROUNDING = 2e-15  # of an entry of AᵀA, relative to the two columns' norms
_CENTRING_LOSS = 100  # a mean that is not large enough to be shifted still costs digits


def own_copy(problem: Regression) -> Regression:
    """The problem in compiled form, with nothing yet derived from the data."""
    kind = Squared if isinstance(problem.loss, Squared) else CompiledLogistic
    loss = kind(problem.y, problem.weights, problem.intercept)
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
    def visit(self, support: Selection, X: Array) -> tuple[Array, Array]:
        """The squared loss and c at each row of X, for one task. The last becomes the iterate."""

    @abstractmethod
    def hessian(self, single: bool) -> Hessian:
        """For a subsolver; `single` lets it use single precision."""

    def is_reliable(self, support: Selection, x: Array, objective: float) -> bool:
        """Whether the rounding of this evaluation is small next to the tolerance."""
        return True

    def are_reliable(self, support: Selection, X: Array, objectives: Array, lams: Array) -> Array:
        """`is_reliable` for each row of X."""
        return np.ones(len(X), bool)

    def _set(self, c: Array) -> None:
        everything = self.penalty.everything
        self.c, self.pressures = c, self.penalty.pressures(c[everything.columns], everything)


class ByPasses(Evaluator):
    """A column is read again only if its pressure may have passed λ since it was last read.

    If r has moved to αr + d, then cⱼ is within ‖aⱼ‖‖d‖ of αcⱼ. These bounds add up in `_error_bounds`.
    Late in a solve r moves little, so most of A is left alone and the certificate is still exact.
    """

    def __init__(self, problem: Regression) -> None:
        super().__init__(problem)
        design = self.design
        tasks = problem.size // design.p
        passes = tasks if design.sparse else max(tasks / _TASKS_PER_PASS, 1)
        self.cost = design.pass_cost * passes
        self._keeps_bounds = self.cost > _WORTH_BOUNDING
        self._error_bounds = np.zeros(self.penalty.count)
        self.fit = problem.loss.fit_at_zero()
        needs_moments = self._keeps_bounds or not design.is_plain
        self._set(design.survey(self.fit.r) if needs_moments else design.correlate(self.fit.r))
        if not math.isfinite(peak(self.c.ravel())):
            # A NaN or infinity in A reaches Aᵀy, so clean input is spared a pass to look for one.
            require_finite(design.A, "A")
            raise InputError("Aᵀy overflows; rescale A or y")

    @functools.cached_property
    def _reaches(self) -> Array:
        """How far each pressure can move when r moves by 1."""
        everything = self.penalty.everything
        return self.penalty.pressures(self.design.moments.norms[everything.columns], everything)

    def move(self, support: Selection, x: Array, fit: Fit | None = None) -> None:
        if fit is None or self.penalty.unpenalised_slots:
            fit = self.problem.fit_at(support, x)
        if self._keeps_bounds:
            old, new = map(self.problem.loss.unweighted, (self.fit.r, fit.r))
            _drift(old.ravel(), new.ravel(), self._reaches, self.pressures, self._error_bounds)
            self._error_bounds[support.groups] = math.inf  # so that they are read again
        else:
            self._set(self.design.correlate(fit.r))
        self.fit = fit

    def resolve(self, groups: Array, lam: float = math.inf) -> None:
        if not self._keeps_bounds:
            return
        doubtful = _doubtful(self.pressures, self._error_bounds, groups, lam)
        if len(doubtful) > _MOSTLY_ALL * self.penalty.count:
            self._set(self.design.correlate(self.fit.r))
            self._error_bounds[:] = 0.0
        elif len(doubtful):
            part = self.penalty.select(doubtful)
            self.c[part.columns] = c = self.design.correlate(self.fit.r, part.columns)
            self.pressures[doubtful] = self.penalty.pressures(c, part)
            self._error_bounds[doubtful] = 0.0

    def visit(self, support: Selection, X: Array) -> tuple[Array, Array]:
        used, loss = X.any(axis=0), self.problem.loss
        assert isinstance(loss, Squared)
        Z = self.design.times(support.columns[used], X.T[used])
        losses, R = loss.fit_many(Z)
        return losses, self.arrive(loss.fit(Z[:, -1]), R)

    def arrive(self, fit: Fit, R: Array) -> Array:
        """A row of correlations for each column of R. The last is the iterate's, with this fit."""
        C = np.ascontiguousarray(self.design.correlate(R).T)
        self.fit = fit
        self._set(C[-1].copy())
        self._error_bounds[:] = 0.0
        return C

    def hessian(self, single: bool) -> Hessian:
        if isinstance(self.design, SparseDesign):
            return SparseHessian(self.design)
        return DenseHessian(self.design, single, self._unpenalised_basis())

    def _unpenalised_basis(self) -> Array | None:
        """Orthogonal columns in place of the unpenalised ones, which may be nearly dependent."""
        problem = self.problem
        if not problem.projects_out_unpenalised:
            return None
        norms = self.design.moments.norms
        return problem.refit.fixed_span.basis.T * (np.median(norms) or norms.max())


class ByGram(Evaluator):
    """For the squared loss on tall data: once AᵀA is known, A itself is never read again."""

    def __init__(self, problem: Regression, gram: Array, c: Array, loss: float) -> None:
        """c and the loss are those at x = 0."""
        super().__init__(problem)
        self.gram = gram
        self._c_at_zero = c
        self._loss_at_zero = loss
        self.fit = SquaredFit(loss)
        self._set(c)
        self.cost = _GRAM_ENTRY_COST * self.design.p * self.problem.size

    def move(self, support: Selection, x: Array, fit: Fit | None = None) -> None:
        c = self._c_at_zero - self.gram.take(support.columns, 0).T.dot(x)
        explained = 0.5 * float(np.vdot(x, (self._c_at_zero + c)[support.columns]))
        self.fit = SquaredFit(max(self._loss_at_zero - explained, 0.0))
        self._set(c)

    def visit(self, support: Selection, X: Array) -> tuple[Array, Array]:
        C = self._c_at_zero - X @ self.gram[support.columns]
        explained = 0.5 * np.einsum("ij,ij->i", X, (self._c_at_zero + C)[:, support.columns])
        losses = np.maximum(self._loss_at_zero - explained, 0.0)
        self.fit = SquaredFit(float(losses[-1]))
        self._set(C[-1].copy())
        return losses, C

    def hessian(self, single: bool) -> Hessian:
        return KnownHessian(self.design, self.gram)

    def is_reliable(self, support: Selection, x: Array, objective: float) -> bool:
        terms = self._norms[support.columns].dot(np.abs(x) if x.ndim == 1 else np.abs(x).sum(1))
        return bool(self._is_reliable(terms, objective, self.problem.lam))

    def are_reliable(self, support: Selection, X: Array, objectives: Array, lams: Array) -> Array:
        return self._is_reliable(np.abs(X) @ self._norms[support.columns], objectives, lams)

    def _is_reliable(self, terms: Any, objective: Any, lam: Any) -> Any:
        size = math.sqrt(2 * self._loss_at_zero) + terms
        return gram_is_reliable(self.problem, self._norms, size, objective, lam)

    @functools.cached_property
    def _norms(self) -> Array:
        return np.sqrt(self.gram.diagonal())


def gram_is_reliable(problem: Regression, norms: Array, size: Any, objective: Any, lam: Any) -> Any:
    """With AᵀA, a residual is a difference of large terms, and their rounding goes unseen.

    `size` is ‖y‖ + Σ ‖aⱼ‖|xⱼ|. The last three arguments may have an entry for each of several x.
    """
    everything = problem.penalty.everything
    noise = _GRAM_ROUNDING * size * (_CENTRING_LOSS if problem.intercept else 1)
    reach = peak(problem.penalty.pressures(norms[everything.columns], everything))
    return (noise * size <= problem.tol * objective) & (noise * reach <= problem.tol * lam)


@jit
def _drift(old: Array, new: Array, reaches: Array, pressures: Array, error_bounds: Array) -> None:
    """Carry the pressures and their bounds from the residual `old` to `new`, without reading A."""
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
        error_bounds[g] = (scale * error_bounds[g] if scale else 0.0) + distance * reaches[g]


@jit
def _doubtful(pressures: Array, error_bounds: Array, wanted: Array, lam: float) -> Array:
    """The groups with inexact pressures that are `wanted`, or that may have reached `lam`."""
    for g in wanted:
        if error_bounds[g] > 0:
            error_bounds[g] = math.inf
    found, count = np.empty(len(error_bounds), np.int64), 0
    for g in range(len(error_bounds)):
        found[count] = g
        count += (error_bounds[g] > 0) & (pressures[g] + error_bounds[g] >= lam)
    return found[:count]
