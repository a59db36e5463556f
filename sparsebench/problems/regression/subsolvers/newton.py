"""Proximal Newton for the logistic loss (Lee, Sun & Saunders 2014), on the working set.

Each step solves a weighted Lasso, whose row weights are the loss's curvatures, and then searches
along the line. Centring by those weights gives the intercept its own Newton step. The weights, and
the Gram matrix and factor made from them, are kept for as long as renewing them would not pay.
"""

import math

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels.jit import jit
from sparsebench.problems.regression.compiled import CompiledDesign
from sparsebench.problems.regression.losses import Fit, Logistic, LogisticFit
from sparsebench.problems.regression.penalties import Penalty, Selection
from sparsebench.problems.regression.subsolvers import Request, Subsolver, in_correlations

_MOST_STEPS = 50  # in a round
_HALVINGS = 40
_SUFFICIENT_DECREASE = 1e-4
_HIDDEN_GAIN = 1e-12  # of the objective
_LEAST_CURVATURE = 1e-9  # next to the mean; rows that are far from the boundary get this much
_INNER_ACCURACY = 0.05  # of the violation at the step's start
_FRESH_RATE = 0.01  # of the violation, that a step with new weights should leave
_SLOWEST_RATE = 0.99  # that is assumed, so that the steps still needed are finite
_STALLED_RATE = 0.9
_INNER_SHARE = 0.5  # of the violation allowed, which leaves room for the quadratic model's error
_INNER_COST_SHARE = 0.2  # of a step's cost, that the inner solve may spend on further digits
_STEP_OVERHEAD, _RENEWAL_OVERHEAD = 100_000, 40_000  # nanoseconds of Python
_PRODUCTS_PER_STEP = 4  # with the members, counting the inner solve
_RENEWALS = 3  # of the weights, that a column typically lives through
_ROW_COST = 4.0  # of the loss


class Newton(Subsolver):
    def __init__(self, inner: Subsolver, loss: Logistic, penalty: Penalty) -> None:
        super().__init__(inner.hessian)
        self._inner, self._loss, self._penalty = inner, loss, penalty
        self._design: CompiledDesign = inner.hessian.design
        self._curvatures: Array | None = None  # that the Hessian has
        self._wasted = 0.0  # the cost of the extra steps that they have needed
        self._is_near = False  # to the minimum, as the last line search found
        self.hessian.column_cost *= _RENEWALS

    def keep(self, slots: Array) -> None:
        self._inner.keep(slots)

    def improve(self, members: Selection, x: Array, c: Array, fit: Fit, request: Request) -> Fit:
        assert isinstance(fit, LogisticFit)
        penalty, lam = self._penalty, request.lam
        wanted = in_correlations(request, penalty, members)
        design, columns = self._design.for_reuse(members.columns)
        violation = penalty.violation(lam, x, c, members)
        rate = 0.0  # the share of the violation that the last step left
        step_cost = (
            _STEP_OVERHEAD + _ROW_COST * design.n + _PRODUCTS_PER_STEP * design.cost_of(columns)
        )
        for steps in range(1, _MOST_STEPS + 1):
            is_fresh = self._renew_weights_if_that_pays(
                fit, rate, violation / wanted.enough, step_cost
            )
            share = max(_INNER_SHARE, _INNER_ACCURACY * violation / wanted.enough)
            inner = Request(
                lam,
                _INNER_SHARE * request.goal,
                share * request.enough,
                _INNER_COST_SHARE * step_cost,
            )
            target = x.copy()
            self._inner.improve(members, target, c.copy(), fit, inner)
            moved = self._search(members, x, c, fit, target, design.times(columns, target), lam)
            if moved is None:
                break
            fit = moved
            c = design.correlate(self._loss.balanced_residual(fit), columns)
            before = violation
            violation = penalty.violation(lam, x, c, members)
            rate = violation / (before or 1.0)
            is_dear = steps * step_cost > request.round_cost
            if violation <= (wanted.enough if is_dear else wanted.goal):
                break
            if rate > _STALLED_RATE and self._is_near and is_fresh:  # only rounding is left
                break
        return self._loss.with_best_intercept(fit)

    def _renew_weights_if_that_pays(
        self, fit: LogisticFit, rate: float, excess: float, step_cost: float
    ) -> bool:
        """With old weights, a step leaves about the share of the violation by which they have moved.

        `rate` is the share that the last step left, and `excess` is the factor still to gain.
        """
        hessian = self.hessian
        if self._curvatures is not None:
            drift = _distance(self._curvatures, fit.curvatures)
            rate = min(max(drift, rate, _FRESH_RATE), _SLOWEST_RATE)
            digits = math.log(max(excess, 2.0))
            extra_steps = digits / -math.log(rate) - digits / -math.log(_FRESH_RATE)
            if self._wasted + extra_steps * step_cost < hessian.renewal_cost() + _RENEWAL_OVERHEAD:
                self._wasted += step_cost * (1 - math.log(rate) / math.log(_FRESH_RATE))
                return False
        self._curvatures = fit.curvatures
        self._wasted = 0.0
        weights = 1.0 if self._loss.weights is None else self._loss.weights
        least = _LEAST_CURVATURE * fit.curvature / self._design.total_weight
        hessian.reweight(np.maximum(fit.curvatures, least * weights))
        return True

    def _search(
        self, members: Selection, x: Array, c: Array, fit: LogisticFit, target: Array,
        target_z: Array, lam: float,
    ) -> LogisticFit | None:  # fmt: skip
        """Move x towards the target, halving the step until the objective falls enough."""

        def penalty_at(point: Array) -> float:
            return lam * self._penalty.weighted_norm(point, members) + self._penalty.ridge(point)

        start = penalty_at(x)
        change = target_z - fit.z
        intercept_change = self._loss.intercept_step(fit, change)
        expected = penalty_at(target) - start - float(c @ (target - x))
        # So near the minimum the whole step is safe, and rounding would hide its gain.
        self._is_near = abs(expected) <= _HIDDEN_GAIN * (fit.value + start)
        if not (target != x).any():
            return None
        for halvings in range(_HALVINGS):
            length = 0.5**halvings
            point = x + length * (target - x) if halvings else target
            z = fit.z + length * change if halvings else target_z
            trial = self._loss.at(z, fit.intercept + length * intercept_change)
            fall = fit.value + start - trial.value - penalty_at(point)
            if self._is_near or fall >= -_SUFFICIENT_DECREASE * length * expected:
                x[:] = point
                return trial
        return None


@jit
def _distance(old: Array, new: Array) -> float:
    """How far the weights have moved, as a share of them all."""
    moved = total = 0.0
    for i in range(len(old)):
        moved += abs(new[i] - old[i])
        total += max(new[i], old[i])
    return moved / total
