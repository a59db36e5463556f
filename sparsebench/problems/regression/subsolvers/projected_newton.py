"""Newton's method on the smooth bilevel function φ(η), kept to η ≥ 0; `smooth` defines φ.

With ρ = 1/η + l2 and the slopes s, its Hessian is the block sums of

    (diag(1/η) - diag(1/η) (G + diag(ρ))⁻¹ diag(1/η)) ⊙ ssᵀ.

In place of the negative gradient, the right side is ‖s_g‖²(‖s_g‖/τ_g - 1), which is exact for one
group alone. Two to four steps then suffice.
"""

import math

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels.active_set import NOT_DEFINITE, Factor, pivot
from sparsebench.kernels.descent import L1
from sparsebench.problems.regression.design import by_row
from sparsebench.problems.regression.penalties import Penalty, Selection
from sparsebench.problems.regression.subsolvers.hessians import Hessian
from sparsebench.problems.regression.subsolvers.ridge import column_form_cost, row_form_cost
from sparsebench.problems.regression.subsolvers.smooth import Groupwise, Point, Smooth

_MOST_STEPS, _TYPICAL_STEPS = 30, 3
_HALVINGS = 10
_SHIFTS = 1e-13, 1e-10, 1e-7, 1e-4  # of the Hessian's larger term, whose rounding it carries
_STEP_OVERHEAD = 120_000  # nanoseconds of Python


def cost(hessian: Hessian, penalty: Penalty, members: Selection, x: Array) -> float:
    """Of `improve`; infinite where it does not apply."""
    if not hessian.gram_fits() or (penalty.positive and x.ndim > 1):
        return math.inf
    tasks, rows = x.size // len(x), hessian.design.n
    size = (len(x) + np.count_nonzero(x) / tasks) / 2
    by_rows, by_columns = row_form_cost(rows, int(size)), column_form_cost(int(size))
    solves = size if tasks > 1 else size * len(members.groups) / len(x)
    step = _STEP_OVERHEAD + 0.1 * size * min(size, 2 * rows) * (solves + 3 * tasks)
    return _TYPICAL_STEPS * step + min(
        _TYPICAL_STEPS * by_rows, _TYPICAL_STEPS * by_columns + hessian.gram_cost()
    )


def improve(hessian: Hessian, whole: Groupwise, x: Array, c: Array, enough: float) -> bool:
    """Improve x and c in place. Returns whether the optimality conditions hold within `enough`."""
    penalty = whole.penalty
    if penalty.positive:
        whole.free = x > 0
    point, violation = _minimise(hessian, whole, x, c, enough)
    new_x, new_c = point.x, point.c
    whole.free = None
    for halvings in range(_HALVINGS if penalty.positive else 1):
        if penalty.positive:
            new_x = np.maximum(x + 0.5**halvings * (point.x - x), 0.0)
            new_c = hessian.correlations_after(c, new_x - x)
            violation = whole.violation(new_x, new_c)
        if violation <= enough or whole.rise(x, c, new_x, new_c) <= 0:
            x[:], c[:] = new_x, new_c
            return violation <= enough
    return False


def _minimise(
    hessian: Hessian, whole: Groupwise, x: Array, c: Array, enough: float
) -> tuple[Point, float]:
    sizes = whole.penalty.norms(x, whole.groups)
    eta = whole.eta_for(np.where(sizes > 0, sizes, whole.preferred_sizes(x, c)))
    f, point = _solve_at(hessian, whole, None, eta, Point(eta, x, c))
    violation = whole.violation(point.x, point.c)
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
        last_violation, point = violation, trial
        violation = whole.violation(point.x, point.c)
        if violation > 0.5 * last_violation and np.abs(step).max() <= 1e-9 * point.eta.max():
            break
    return point, violation


def _solve_at(
    hessian: Hessian, whole: Groupwise, f: Smooth | None, eta: Array, near: Point
) -> tuple[Smooth | None, Point]:
    """The point on all the members, and φ on those with η > 0, whose ridge system is factorised."""
    active, x, c = (eta > 0) | ~whole.is_penalised, near.x, near.c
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
    slopes, moving = f.slopes(point.x[f.slots], point.c[f.slots]), f.is_penalised
    eta, strengths = point.eta[f.active], f.penalty.norms(slopes, f.groups)
    eta = np.where(moving, eta, 1.0)
    H = -_coupling(f, by_row(f.penalty.spread(1 / eta, f.groups, f.slots), slopes))
    if not moving.all():
        H = np.ascontiguousarray(H[moving][:, moving])
    eta, strengths, levels = eta[moving], strengths[moving], f.thresholds[moving]
    downhill, own = 0.5 * (strengths**2 - levels**2), strengths**2 / eta
    found = _bounded_step(H, own, strengths**2 * (strengths / levels - 1), eta)
    if not found @ downhill > 0:
        found = _bounded_step(H, own, downhill, eta)
    step[np.flatnonzero(f.active)[moving]] = np.where(strengths > 0, found, -eta)
    return step


def _coupling(f: Smooth, scaled: Array) -> Array:
    """The block sums of (G + diag(ρ))⁻¹ ⊙ uuᵀ, for u = s/η."""
    starts, size = f.groups.starts, len(scaled)
    if scaled.ndim > 1:
        entries = f.ridge.inverse() * (scaled @ scaled.T)
        if starts is None:
            return entries
        return np.add.reduceat(np.add.reduceat(entries, starts[:-1]), starts[:-1], axis=1)
    count = len(starts) - 1
    by_group = np.zeros((size, count), order="F")
    by_group[np.arange(size), np.arange(count).repeat(np.diff(starts))] = scaled
    return f.ridge.inverse_form(by_group)


def _bounded_step(coupling: Array, own: Array, right_side: Array, eta: Array) -> Array:
    """Minimise ½dᵀHd - right_sideᵀd with η + d ≥ 0, where H = coupling + diag(own)."""
    size, own = len(eta), np.where(own > 0, own, 1.0)
    scales = 1 / np.sqrt(own)
    H = np.ascontiguousarray(coupling * scales * scales[:, None])
    diagonal, bound_only = H.diagonal() + 1, L1(np.zeros(size), 0.0, False, own)
    for shift in _SHIFTS:
        np.einsum("ii->i", H)[:] = diagonal + shift
        moved, factor = eta / scales, Factor(np.empty((size, size)), np.empty(size, np.int64), 0)
        c = right_side * scales
        if pivot(H, bound_only, c, moved, 1e-6 * np.abs(c).max(), factor) != NOT_DEFINITE:
            return np.where(moved > 0, moved * scales - eta, -eta)
    return np.maximum(right_side / own, -eta)
