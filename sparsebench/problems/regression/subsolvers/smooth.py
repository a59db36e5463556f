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
        self.curvatures = penalty.means(diagonal, groups) + penalty.l2

    def slopes(self, x: Array, c: Array) -> Array:
        return c - self.penalty.l2 * x if self.penalty.l2 else c

    def preferred_sizes(self, x: Array, c: Array) -> Array:
        """About the norm that each group would take if it alone could move."""
        pulls = self.slopes(x, c) + self.penalty.spread(self.curvatures, self.groups, x) * x
        excess = np.maximum(self.penalty.norms(pulls, self.groups) - self.thresholds, 0.0)
        return excess / np.where(excess > 0, self.curvatures, 1.0)

    def violation(self, x: Array, c: Array) -> float:
        return self.penalty.violation(self.lam, x, c, self.groups)

    def rise(self, x: Array, c: Array, new_x: Array, new_c: Array) -> float:
        """Of the objective, from differences; 0 if it is within rounding."""
        norms, penalty = self.penalty.norms, self.penalty
        old, new = (self.thresholds @ norms(v, self.groups) + penalty.ridge(v) for v in (x, new_x))
        rise = float(new - old - 0.5 * np.vdot(new_x - x, c + new_c))
        return rise if abs(rise) > 1e-15 * old else 0.0


class Smooth(Groupwise):
    """φ on the `active` groups among the members. `slots` are their places in the working set."""

    def __init__(
        self, hessian: Hessian, penalty: Penalty, members: Selection, active: Array, lam: float,
        form: Form = "auto",
    ) -> None:  # fmt: skip
        self.slots = np.flatnonzero(penalty.spread(active, members, members.columns))
        self.ridge = ridge_on(hessian, self.slots, form)
        super().__init__(penalty, penalty.select(members.groups[active]), self.ridge.diagonal, lam)
        self.is_penalised = self.thresholds > 0
        self.least_rho = _PROXIMITY * penalty.spread(self.curvatures, self.groups, self.slots)

    def eta_for(self, sizes: Array) -> Array:
        """The best η for groups with these norms."""
        return sizes / np.where(self.is_penalised, self.thresholds, 1.0)

    def at(self, eta: Array, x: Array, c: Array, accuracy: float = 0.0) -> Point:
        """Solve the ridge regression, as a correction to any x with its correlations c."""
        pull = self.is_penalised / np.maximum(eta, _LEAST_ETA / self.curvatures)
        rho = self.penalty.spread(pull, self.groups, self.slots) + self.penalty.l2
        residual, rho = c - by_row(rho, x), np.maximum(rho, self.least_rho)
        if accuracy:
            step = self.ridge.solve_within(rho, residual, accuracy)
        else:
            self.ridge.factorise(rho)
            step = self.ridge.solve(residual)
        return Point(eta, x + step, c - self.ridge.product(step))

    def strengths(self, point: Point) -> Array:
        """‖s_g‖."""
        return self.penalty.norms(self.slopes(point.x, point.c), self.groups)

    def change(self, start: Point, end: Point) -> float:
        """φ(end) - φ(start), exactly ½ Σ (η - η₀)(τ² - s·s₀), which keeps its digits."""
        products = self.slopes(start.x, start.c) * self.slopes(end.x, end.c)
        overlaps = self.penalty.totals(products, self.groups)
        return 0.5 * float((end.eta - start.eta) @ (self.thresholds**2 - overlaps))
