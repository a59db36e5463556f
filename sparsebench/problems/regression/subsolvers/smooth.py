"""The smooth bilevel function (Poon & Peyré 2021) on some groups of the working set.

Since τ‖x_g‖ is the least value of ‖x_g‖²/2η + τ²η/2 over η ≥ 0, with thresholds τ_g = λ f_g,

    φ(η) = min over x of  loss(x) + Σ ‖x_g‖²/2η_g + τ_g² η_g/2

has the same minimum as the problem. The inner problem is a ridge regression. φ is convex, and its
gradient is (τ_g² - ‖s_g‖²)/2, where the slopes s are the correlations less the ridge term's.
Under x ≥ 0 the inner problem has that constraint, and only the positive slopes count.
"""

from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.errors import Diverged
from sparsebench.kernels.active_set import NOT_DEFINITE, Factor, pivot
from sparsebench.kernels.descent import L1
from sparsebench.problems.regression.design import by_row
from sparsebench.problems.regression.penalties import Penalty, Selection
from sparsebench.problems.regression.subsolvers.hessians import Hessian
from sparsebench.problems.regression.subsolvers.ridge import Form, ridge_on

_LEAST_ETA = 1e-30  # times the curvature
_ROUNDING = 1e-15  # of the penalty


class Point(NamedTuple):
    eta: Array  # by group
    x: Array
    c: Array


class Groupwise:
    """The thresholds and curvatures of some groups, and what they say of each group alone."""

    def __init__(self, penalty: Penalty, groups: Selection, diagonal: Array, lam: float) -> None:
        self.penalty, self.groups, self.lam = penalty, groups, lam
        self.thresholds = lam * penalty.weights_of(groups) * np.ones(len(groups.groups))
        self.is_penalised = self.thresholds > 0
        curvatures = penalty.means(diagonal, groups) + penalty.l2
        self.curvatures = np.where(curvatures > 0, curvatures, 1.0)  # a group of zeros never moves

    def eta_for(self, sizes: Array) -> Array:
        """The best η for groups with these norms. An unpenalised group has none, and gets 0."""
        return sizes / np.where(self.is_penalised, self.thresholds, np.inf)

    def slopes(self, x: Array, c: Array) -> Array:
        return c - self.penalty.l2 * x if self.penalty.l2 else c

    def counted_slopes(self, x: Array, c: Array) -> Array:
        slopes = self.slopes(x, c)
        return np.maximum(slopes, 0.0) if self.penalty.positive else slopes

    def strengths(self, point: Point) -> Array:
        """‖s_g‖."""
        return self.penalty.norms(self.counted_slopes(point.x, point.c), self.groups)

    def change(self, start: Point, end: Point) -> float:
        """φ(end) - φ(start), exactly ½ Σ (η - η₀)(τ² - s·s₀), which keeps its digits.

        Under x ≥ 0, a slot that is at zero at only one of the two adds a term.
        """
        old, new = self.counted_slopes(start.x, start.c), self.counted_slopes(end.x, end.c)
        overlaps = self.penalty.totals(old * new, self.groups)
        change = (end.eta - start.eta) @ (self.thresholds**2 - overlaps)
        if self.penalty.positive:
            change += np.vdot(start.x, self.slopes(end.x, end.c) - new)
            change -= np.vdot(end.x, self.slopes(start.x, start.c) - old)
        return 0.5 * float(change)

    def preferred_sizes(self, x: Array, c: Array) -> Array:
        """About the norm that each group would take if it alone could move."""
        pulls = self.slopes(x, c) + self.penalty.spread(self.curvatures, self.groups, x) * x
        pulls = np.maximum(pulls, 0.0) if self.penalty.positive else pulls
        excess = np.maximum(self.penalty.norms(pulls, self.groups) - self.thresholds, 0.0)
        return excess / self.curvatures

    def violation(self, x: Array, c: Array) -> float:
        return self.penalty.violation(self.lam, x, c, self.groups)

    def rise(self, x: Array, c: Array, new_x: Array, new_c: Array) -> float:
        """Of the objective, from differences; 0 if it is within rounding."""
        norms, penalty = self.penalty.norms, self.penalty
        old, new = (self.thresholds @ norms(v, self.groups) + penalty.ridge(v) for v in (x, new_x))
        step = new_x - x
        curvature = max(float(np.vdot(step, c - new_c)), 0.0)  # which only rounding makes negative
        rise = float(new - old - np.vdot(step, c)) + 0.5 * curvature
        return 0.0 if abs(rise) <= _ROUNDING * old else rise


class Smooth(Groupwise):
    """φ on the `active` groups of `whole`. `slots` are their places in the working set."""

    def __init__(
        self, hessian: Hessian, whole: Groupwise, active: Array, form: Form = "auto"
    ) -> None:
        penalty, members = whole.penalty, whole.groups
        self.active = active
        (self.slots,) = penalty.spread(active, members, members.columns).nonzero()
        self.ridge = ridge_on(hessian, self.slots, form)
        super().__init__(
            penalty, penalty.select(members.groups[active]), self.ridge.diagonal, whole.lam
        )
        self._hessian = hessian
        diagonal = self.ridge.diagonal
        self._least_rho = self.ridge.least_ridge * np.where(diagonal > 0, diagonal, 1.0)

    def step_to(self, eta: Array, x: Array, c: Array, accuracy: float = 0.0) -> Array:
        """Solve the ridge regression, as a correction to any x with its correlations c.

        Without an `accuracy` or a constraint, the ridge system is left factorised.
        """
        pull = self.is_penalised / np.maximum(eta, _LEAST_ETA / self.curvatures)
        rho = self.penalty.spread(pull, self.groups, self.slots) + self.penalty.l2
        residual = c - by_row(rho, x)
        # The least ρ only holds x near its last value, where nothing else does.
        self._rho = np.maximum(rho, self._least_rho)
        if self.penalty.positive:
            return self._non_negative_step(x, residual)
        if accuracy:
            return self.ridge.solve_within(self._rho, residual, accuracy)
        self.ridge.factorise(self._rho)
        return self.ridge.solve(residual)

    def _non_negative_step(self, x: Array, residual: Array) -> Array:
        """By the active-set method, a task at a time."""
        system, size = self._hessian.block(self.slots), len(x)
        np.einsum("ii->i", system)[:] += self._rho
        bound_only = L1(np.zeros(size), 0.0, False, self._rho)
        factor = Factor(np.empty((size, size)), np.empty(size, np.int64), 0)
        moved = x.reshape(size, -1).T.copy()
        for task, right_side in zip(moved, residual.reshape(size, -1).T.copy(), strict=True):
            if pivot(system, bound_only, right_side, task, 0.0, factor) == NOT_DEFINITE:
                raise Diverged("the ridge system broke down")
        return moved.T.reshape(x.shape) - x

    def hold(self, is_free: Array) -> None:
        """Factorise the last ridge system with only these slots free to move."""
        self.ridge.factorise(np.where(is_free, self._rho, self._least_rho / _LEAST_ETA))

    def at(self, eta: Array, x: Array, c: Array, accuracy: float) -> Point:
        step = self.step_to(eta, x, c, accuracy)
        return Point(eta, x + step, c - self.ridge.product(step))
