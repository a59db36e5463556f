"""L-BFGS on the smooth bilevel function f(v) = φ(v²), on the working set.

A zero in v stays zero, and no other entry ever becomes exactly zero. So the minimisation goes in
legs. Each starts on the groups that would be non-zero if they alone could move, and ends by
screening out those that then prefer zero. For ℓ₁, once the signs are known, one linear system gives
the exact minimum.
"""

from collections import deque

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.problems.regression.losses import Fit
from sparsebench.problems.regression.penalties import L1, Penalty, Selection
from sparsebench.problems.regression.subsolvers import Request, Subsolver, in_correlations
from sparsebench.problems.regression.subsolvers.hessians import Hessian
from sparsebench.problems.regression.subsolvers.ridge import Form, ridge_on
from sparsebench.problems.regression.subsolvers.smooth import Groupwise, Point, Smooth

_MOST_LEGS = 12  # in a round
_FIRST_STEPS, _MOST_STEPS = 4, 300  # in a leg; doubled whenever a leg has not paid
_RIDGE_ACCURACY = 0.1  # a share of the residual that the step in v has caused
_SUFFICIENT_DECREASE = 1e-4
_HALVINGS = 12
_SIGN_REPAIRS = 3
_GAIN_PER_ROUND = 0.02  # of the violation
_POOR_LEG = 0.5  # a leg that leaves more of the violation has not paid
_LEG_ACCURACY = 0.1  # of the violation allowed
_SIGNED_ACCURACY, _LOOSEST_SIGNED = 0.3, 0.1  # of the violation allowed, and of the residual
_VANISHED = 1e-9  # of a coefficient's last value


class Bilevel(Subsolver):
    def __init__(self, hessian: Hessian, penalty: Penalty, memory: int, form: Form) -> None:
        super().__init__(hessian)
        self._penalty, self._memory, self._form = penalty, memory, form
        self._steps = _FIRST_STEPS

    def improve(self, members: Selection, x: Array, c: Array, fit: Fit, request: Request) -> None:
        self.hessian.cover(members.columns)
        request = in_correlations(request, self._penalty, members)
        whole = Groupwise(self._penalty, members, self.hessian.diagonal, request.lam)
        violation = whole.violation(x, c)
        if not isinstance(self._penalty, L1):
            # Every digit then costs steps, and deserves an iterate.
            request = request._replace(enough=max(request.enough, _GAIN_PER_ROUND * violation))
        for _ in range(_MOST_LEGS):
            new_x, new_c = self._leg(whole, x, c, request)
            if whole.rise(x, c, new_x, new_c) <= 0:
                x[:], c[:] = new_x, new_c
            before = violation
            violation = whole.violation(x, c)
            if violation <= request.enough:
                return
            if violation > _POOR_LEG * before:
                self._steps = min(2 * self._steps, _MOST_STEPS)

    def _leg(self, whole: Groupwise, x: Array, c: Array, request: Request) -> tuple[Array, Array]:
        penalty, members = self._penalty, whole.groups
        sizes = penalty.norms(x, members)
        sizes = np.where(sizes > 0, sizes, whole.preferred_sizes(x, c))
        if not sizes.any():
            return x, c
        f = Smooth(self.hessian, whole, sizes > 0, self._form)
        point = f.at(f.eta_for(sizes[sizes > 0]), x[f.slots], c[f.slots], _RIDGE_ACCURACY)
        point = self._minimise(f, point, request.enough)
        smooth_x = np.zeros_like(x)
        smooth_x[f.slots] = point.x
        stays = penalty.spread(f.preferred_sizes(point.x, point.c) > 0, f.groups, point.x)
        new_x = np.zeros_like(x)
        new_x[f.slots] = point.x * stays
        new_c = self.hessian.correlations_after(c, new_x - x)
        if isinstance(penalty, L1):
            new_x, new_c = self._with_signs_fixed(whole, new_x, new_c, request)
        if whole.rise(x, c, new_x, new_c) <= 0:
            return new_x, new_c
        return smooth_x, self.hessian.correlations_after(c, smooth_x - x)  # too soon to screen

    def _minimise(self, f: Smooth, point: Point, enough: float) -> Point:
        """L-BFGS (Nocedal 1980), started at each step from the diagonal of f's Hessian."""
        v = np.sqrt(point.eta)
        gradient, diagonal = _derivatives(f, v, point)
        history: deque[tuple[Array, Array, float]] = deque(maxlen=self._memory)
        for _ in range(self._steps):
            direction = -_inverse_hessian_times(gradient, diagonal, history)
            slope = float(direction @ gradient)
            if not slope < 0:
                break
            for halvings in range(_HALVINGS):
                step = 0.5**halvings * direction
                trial = f.at((v + step) ** 2, point.x, point.c, _RIDGE_ACCURACY)
                if f.change(point, trial) <= _SUFFICIENT_DECREASE * 0.5**halvings * slope:
                    break
            else:
                break
            v = v + step
            point = trial
            old_gradient = gradient
            gradient, diagonal = _derivatives(f, v, point)
            if (curvature := float(step @ (gradient - old_gradient))) > 0:
                history.append((step, gradient - old_gradient, curvature))
            # No group's own best move would change its correlations by more than this.
            moves = np.abs(f.preferred_sizes(point.x, point.c) - f.penalty.norms(point.x, f.groups))
            if (moves * f.curvatures).max() <= _LEG_ACCURACY * enough:
                break
        return point

    def _with_signs_fixed(
        self, whole: Groupwise, x: Array, c: Array, request: Request
    ) -> tuple[Array, Array]:
        """The exact minimum for x's signs, less what turns out to change sign, if that is lower."""
        new_x, new_c = x, c
        for _ in range(_SIGN_REPAIRS):
            support = np.flatnonzero(new_x)
            if not len(support) or (len(support) > self.hessian.design.n and not self._penalty.l2):
                break
            signs, thresholds = np.sign(new_x[support]), whole.thresholds[support]
            residual = whole.slopes(new_x, new_c)[support] - thresholds * signs
            worst = np.abs(residual).max() or 1.0
            accuracy = min(_LOOSEST_SIGNED, _SIGNED_ACCURACY * request.enough / worst)
            ridge = ridge_on(self.hessian, support, "p-by-p")
            step = np.zeros_like(x)
            step[support] = ridge.solve_within(
                np.full(len(support), self._penalty.l2), residual, accuracy
            )
            # A column that ties with λ yet stays out is left at zero only up to rounding.
            left = (new_x + step)[support] * signs
            flipped = support[(left <= _VANISHED * np.abs(new_x[support])) & (thresholds > 0)]
            step[flipped] = -new_x[flipped]
            new_x, new_c = new_x + step, self.hessian.correlations_after(new_c, step)
            if whole.rise(x, c, new_x, new_c) <= 0:
                x, c = new_x, new_c
            if not len(flipped):
                break
        return x, c


def _derivatives(f: Smooth, v: Array, point: Point) -> tuple[Array, Array]:
    """f's gradient, and its Hessian's diagonal if the groups were orthogonal, kept positive."""
    squares, levels = f.strengths(point) ** 2, f.thresholds**2
    fitted = point.eta * f.curvatures
    diagonal = 4 * np.maximum(squares, levels) * fitted / (1 + fitted) + np.abs(levels - squares)
    return v * (levels - squares) * f.is_penalised, np.where(diagonal > 0, diagonal, 1.0)


def _inverse_hessian_times(
    gradient: Array, diagonal: Array, history: deque[tuple[Array, Array, float]]
) -> Array:
    """The two-loop recursion, over pairs of a step and its change in the gradient."""
    result, shares = gradient.copy(), []
    for step, change, curvature in reversed(history):
        shares.append(step @ result / curvature)
        result -= shares[-1] * change
    result /= diagonal
    if history:
        _, change, curvature = history[-1]
        result *= curvature / (change @ (change / diagonal))
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        result += (share - change @ result / curvature) * step
    return result
