"""The smooth bilevel function (Poon & Peyré 2021) on some groups of the working set.

Since τ‖x_g‖ is the least value of ‖x_g‖²/2η + τ²η/2 over η ≥ 0, with thresholds τ_g = λ f_g,

    φ(η) = min over x of  loss(x) + Σ ‖x_g‖²/2η_g + τ_g² η_g/2

has the same minimum as the problem. The inner problem is a ridge regression. φ is convex, and its
gradient is (τ_g² - ‖s_g‖²)/2, where the slopes s are the correlations less the ridge term's.
"""

from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.problems.regression.design import by_row
from sparsebench.problems.regression.penalties import Penalty, Selection
from sparsebench.problems.regression.subsolvers.hessians import Hessian
from sparsebench.problems.regression.subsolvers.ridge import Form, ridge_on

_PROXIMITY = 1e-11  # relative to the diagonal: holds x near its last value where nothing else does
_LEAST_ETA = 1e-30  # times the curvature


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
        self.free: Array | None = None  # if set, the other slots are held at zero

    def eta_for(self, sizes: Array) -> Array:
        """The best η for groups with these norms. An unpenalised group has none, and gets 0."""
        return sizes / np.where(self.is_penalised, self.thresholds, np.inf)

    def slopes(self, x: Array, c: Array) -> Array:
        slopes = c - self.penalty.l2 * x if self.penalty.l2 else c
        return slopes if self.free is None else slopes * self.free

    def strengths(self, point: Point) -> Array:
        """‖s_g‖."""
        return self.penalty.norms(self.slopes(point.x, point.c), self.groups)

    def change(self, start: Point, end: Point) -> float:
        """φ(end) - φ(start), exactly ½ Σ (η - η₀)(τ² - s·s₀), which keeps its digits."""
        products = self.slopes(start.x, start.c) * self.slopes(end.x, end.c)
        overlaps = self.penalty.totals(products, self.groups)
        return 0.5 * float((end.eta - start.eta) @ (self.thresholds**2 - overlaps))

    def preferred_sizes(self, x: Array, c: Array) -> Array:
        """About the norm that each group would take if it alone could move."""
        pulls = self.slopes(x, c) + self.penalty.spread(self.curvatures, self.groups, x) * x
        excess = np.maximum(self.penalty.norms(pulls, self.groups) - self.thresholds, 0.0)
        return excess / self.curvatures

    def violation(self, x: Array, c: Array) -> float:
        return self.penalty.violation(
            self.lam, x, c if self.free is None else c * self.free, self.groups
        )

    def rise(self, x: Array, c: Array, new_x: Array, new_c: Array) -> float:
        """Of the objective, from differences; 0 if it is within rounding."""
        norms, penalty = self.penalty.norms, self.penalty
        old, new = (self.thresholds @ norms(v, self.groups) + penalty.ridge(v) for v in (x, new_x))
        rise = float(new - old - 0.5 * np.vdot(new_x - x, c + new_c))
        return rise if abs(rise) > 1e-15 * old else 0.0


class Smooth(Groupwise):
    """φ on the `active` groups of `whole`. `slots` are their places in the working set."""

    def __init__(
        self, hessian: Hessian, whole: Groupwise, active: Array, form: Form = "auto"
    ) -> None:
        penalty, members, self.active = whole.penalty, whole.groups, active
        (self.slots,) = penalty.spread(active, members, members.columns).nonzero()
        self.ridge = ridge_on(hessian, self.slots, form)
        super().__init__(
            penalty, penalty.select(members.groups[active]), self.ridge.diagonal, whole.lam
        )
        self.free = None if whole.free is None else whole.free[self.slots]
        self._typical = penalty.spread(self.curvatures, self.groups, self.slots)

    def step_to(self, eta: Array, x: Array, c: Array, accuracy: float = 0.0) -> Array:
        """Solve the ridge regression, as a correction to any x with its correlations c.

        Without an `accuracy`, the ridge system is left factorised.
        """
        pull = self.is_penalised / np.maximum(eta, _LEAST_ETA / self.curvatures)
        rho = self.penalty.spread(pull, self.groups, self.slots) + self.penalty.l2
        residual, rho = c - by_row(rho, x), np.maximum(rho, _PROXIMITY * self._typical)
        if self.free is not None:
            rho = np.where(self.free, rho, self._typical / _LEAST_ETA)
        if accuracy:
            return self.ridge.solve_within(rho, residual, accuracy)
        self.ridge.factorise(rho)
        step = self.ridge.solve(residual)
        return step if self.free is None else step * self.free

    def at(self, eta: Array, x: Array, c: Array, accuracy: float) -> Point:
        step = self.step_to(eta, x, c, accuracy)
        return Point(eta, x + step, c - self.ridge.product(step))
