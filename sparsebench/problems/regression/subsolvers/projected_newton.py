"""Newton's method on the smooth bilevel function φ(η), kept to η ≥ 0; `smooth` defines φ.

With ρ = 1/η + l2 and the slopes s, its Hessian is the block sums of

    (diag(1/η) - diag(1/η) (G + diag(ρ))⁻¹ diag(1/η)) ⊙ ssᵀ.

In place of the negative gradient, the right side is ‖s_g‖²(‖s_g‖/τ_g - 1), which is exact for one
group alone. Two to four steps then suffice.
"""

import math

import numpy as np
from scipy.linalg import lapack

from sparsebench.core.arrays import Array
from sparsebench.core.errors import Diverged
from sparsebench.problems.regression.design import by_row
from sparsebench.problems.regression.penalties import Penalty, Selection
from sparsebench.problems.regression.subsolvers.hessians import Hessian
from sparsebench.problems.regression.subsolvers.ridge import (
    cholesky,
    column_form_cost,
    conjugate_gradients,
    row_form_cost,
)
from sparsebench.problems.regression.subsolvers.smooth import Groupwise, Point, Smooth

_MOST_STEPS, _TYPICAL_STEPS = 30, 3
_IDLE_STEPS = 5  # in which the violation does not fall
_CLEAR_GAIN = 0.9  # of the least violation so far, which counts as a fall
_HALVINGS = 10
_BOUND_PASSES = 2
_ACCURACY, _MOST_PRODUCTS, _TYPICAL_PRODUCTS = 0.15, 50, 4  # of conjugate gradients, in double
_ROUNDING = 1e-13
_STEP_OVERHEAD = 400_000  # nanoseconds of Python
_SOLVE_ENTRY_COST = 0.06  # of an entry of the ridge system's factor, in one solve


def cost(hessian: Hessian, penalty: Penalty, members: Selection, x: Array) -> float:
    """Of `improve`; infinite where it does not apply."""
    if not hessian.gram_fits():
        return math.inf
    tasks, rows = x.size // len(x), hessian.design.n
    size = (len(x) + np.count_nonzero(x) / tasks) / 2
    by_rows, by_columns = row_form_cost(rows, int(size)), column_form_cost(int(size))
    solves = size * len(members.groups) / len(x) / 2 if tasks == 1 else _TYPICAL_PRODUCTS * tasks
    step = _STEP_OVERHEAD + _SOLVE_ENTRY_COST * size * min(size, 2 * rows) * (solves + 3 * tasks)
    if penalty.positive:  # each task has two factorisations of its own
        return _TYPICAL_STEPS * tasks * (step + 2 * by_columns) + hessian.gram_cost()
    factors = min(_TYPICAL_STEPS * by_rows, _TYPICAL_STEPS * by_columns + hessian.gram_cost())
    return _TYPICAL_STEPS * step + factors


def improve(hessian: Hessian, whole: Groupwise, x: Array, c: Array, enough: float) -> bool:
    """Improve x and c in place. Returns whether the optimality conditions hold within `enough`."""
    try:
        with np.errstate(all="ignore"):  # what goes wrong shows in the objective
            new_x = _minimise(hessian, whole, x, c, enough).x
            new_c = hessian.correlations_after(c, new_x - x)
            is_lower = whole.rise(x, c, new_x, new_c) <= 0
    except Diverged:
        is_lower = False
    if is_lower:
        x[:], c[:] = new_x, new_c
        if whole.violation(x, c) <= enough:
            return True
    hessian.is_ill_conditioned = True
    if hessian.single:
        hessian.use_double()
    return False


def _minimise(hessian: Hessian, whole: Groupwise, x: Array, c: Array, enough: float) -> Point:
    sizes = whole.penalty.norms(x, whole.groups)
    eta = whole.eta_for(np.where(sizes > 0, sizes, whole.preferred_sizes(x, c)))
    f, point = _solve_at(hessian, whole, None, eta, Point(eta, x, c))
    violation = whole.violation(point.x, point.c)
    least = violation
    idle = 0
    for _ in range(_MOST_STEPS):
        if violation <= enough:
            break
        step = _direction(whole, f, point)
        for halvings in range(_HALVINGS):
            eta = np.maximum(point.eta + 0.5**halvings * step, 0.0)
            f, trial = _solve_at(hessian, whole, f, eta, point)
            if whole.change(point, trial) <= 0:
                break
        else:
            break
        point = trial
        violation = whole.violation(point.x, point.c)
        idle = idle + 1 if violation > _CLEAR_GAIN * least else 0
        least = min(least, violation)
        if idle >= _IDLE_STEPS:
            break
    return point


def _solve_at(
    hessian: Hessian, whole: Groupwise, f: Smooth | None, eta: Array, near: Point
) -> tuple[Smooth | None, Point]:
    """The point on all the members, and φ on those with η > 0, whose ridge system is factorised."""
    active = (eta > 0) | ~whole.is_penalised
    x, c = near.x, near.c
    if f is None or (active != f.active).any():
        f = Smooth(hessian, whole, active) if active.any() else None
        kept = x * whole.penalty.spread(active, whole.groups, x)
        if (kept != x).any():
            x, c = kept, hessian.correlations_after(c, kept - x)
    if f is None:
        return f, Point(eta, x, c)
    step = np.zeros(x.shape)
    step[f.slots] = f.step_to(eta[active], x[f.slots], c[f.slots])
    return f, Point(eta, x + step, hessian.correlations_after(c, step))


def _direction(whole: Groupwise, f: Smooth | None, point: Point) -> Array:
    """Newton's step for the groups with η > 0. The others take the step that each would alone."""
    step = np.where(point.eta > 0, 0.0, whole.eta_for(whole.preferred_sizes(point.x, point.c)))
    if f is None or not f.is_penalised.any():
        return step
    slopes = f.counted_slopes(point.x[f.slots], point.c[f.slots])
    eta = point.eta[f.active]
    if f.penalty.positive:
        slopes = slopes * (point.x[f.slots] > 0)
    kind = _Explicit if slopes.ndim == 1 or f.penalty.positive else _Implicit
    H = kind(f, slopes, np.where(eta > 0, eta, np.inf))
    strengths, levels = f.penalty.norms(slopes, f.groups), f.thresholds
    downhill = 0.5 * (strengths**2 - levels**2)
    right_side = strengths**2 * (strengths / np.where(f.is_penalised, levels, np.inf) - 1)
    # A group leaves if even its own curvature alone would take it past zero.
    leaving = (H.diagonal * eta + right_side <= 0) | ~f.is_penalised
    found = _bounded_step(H, right_side, eta, leaving)
    if not found @ downhill > 0:
        found = np.maximum(downhill / H.diagonal, -eta) * f.is_penalised
    step[f.active] = found
    return step


def _bounded_step(
    H: "_Explicit | _Implicit", right_side: Array, eta: Array, leaving: Array
) -> Array:
    """Solve Hd = right_side, with d = -η for the groups that leave; more leave if they pass zero."""
    for _ in range(_BOUND_PASSES):
        step = -eta * leaving
        if leaving.all():
            break
        rest = right_side - H.product(step) if step.any() else right_side
        step += H.solve(rest, ~leaving)
        if not (passing := eta + step < 0).any():
            break
        leaving = leaving | passing
    return np.maximum(step, -eta)


class _Explicit:
    """The Hessian as a matrix: for one task, or under x ≥ 0, where the tasks' supports differ."""

    def __init__(self, f: Smooth, slopes: Array, eta: Array) -> None:
        size, count = len(slopes), len(eta)
        owners = f.penalty.spread(np.arange(count), f.groups, f.slots)
        self._matrix, by_group = np.zeros((count, count)), np.zeros((size, count), order="F")
        for task in slopes.reshape(size, -1).T:
            if f.penalty.positive:
                f.hold(task > 0)
            by_group[np.arange(size), owners] = task / eta[owners]
            self._matrix -= f.ridge.inverse_form(by_group)
        own = f.penalty.totals(slopes * slopes, f.groups) / eta
        self.diagonal = _positive(own + self._matrix.diagonal(), own)
        np.einsum("ii->i", self._matrix)[:] = self.diagonal

    def product(self, v: Array) -> Array:
        return self._matrix @ v

    def solve(self, b: Array, free: Array) -> Array:
        solution = np.zeros(len(b))
        system = self._matrix if free.all() else self._matrix[free][:, free]
        solution[free] = lapack.dpotrs(cholesky(system.T), b[free])[0]
        return solution


class _Implicit:
    """For several tasks, whose slopes are nearly orthogonal: the Hessian is nearly its diagonal."""

    def __init__(self, f: Smooth, slopes: Array, eta: Array) -> None:
        self._f = f
        penalty, groups = f.penalty, f.groups
        pulls = penalty.spread(1 / eta, groups, f.slots)
        d, sign, W = f.ridge.inverse_parts()
        squares = np.einsum("ij,ij->i", slopes, slopes) * pulls
        # The Hessian is diag(uncoupled), plus a part from WᵀW whose diagonal is -sign · coupled.
        self._uncoupled = penalty.totals(squares * (1 - pulls * d), groups)
        coupled = penalty.totals(squares * pulls * np.einsum("ij,ij->j", W, W), groups)
        self.diagonal = _positive(self._uncoupled - sign * coupled, penalty.totals(squares, groups))
        # Where the two parts add, nothing cancels, and single precision is enough.
        precision = np.float32 if sign < 0 else np.float64
        lengths = np.sqrt(squares * pulls)
        unit = math.sqrt(coupled.max()) or 1.0
        self._W: Array = (W * (lengths / unit)).astype(precision, copy=False)
        self._directions: Array = by_row(
            pulls / np.where(lengths > 0, lengths, 1.0), slopes
        ).astype(precision)
        self._factor = -sign * unit**2

    def product(self, v: Array) -> Array:
        penalty, groups, directions = self._f.penalty, self._f.groups, self._directions
        size = np.abs(v).max() or 1.0
        spread = penalty.spread((v / size).astype(directions.dtype), groups, directions)
        image = self._W.T @ (self._W @ (spread * directions))
        overlaps = np.einsum("ij,ij->i", directions, image).astype(np.float64)
        return self._uncoupled * v + self._factor * size * penalty.totals(overlaps, groups)

    def solve(self, b: Array, free: Array) -> Array:
        def product(v: Array) -> Array:
            return self.product(v) * free

        inverse = free / self.diagonal
        return conjugate_gradients(
            product, lambda v: inverse * v, b * free, _ACCURACY, _MOST_PRODUCTS
        )[0]


def _positive(diagonal: Array, own: Array) -> Array:
    """It is a difference whose larger term is `own`, and carries that term's rounding."""
    return np.where(own > 0, np.maximum(diagonal, 0.0) + _ROUNDING * own, 1.0)
