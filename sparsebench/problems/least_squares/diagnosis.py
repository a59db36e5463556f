"""Tell a minimum from a place where the slope has merely vanished.

Where the Jacobian has lost rank, a small gradient proves nothing. The fit may be on a plateau, or far
along a valley to infinity. It has converged only if the cost rises both ways in each lost direction,
or if the model is redundant, which means that it lacks the same rank everywhere.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.problems.least_squares.differences import norm
from sparsebench.problems.least_squares.points import DensePoint, Factors, factorise
from sparsebench.problems.least_squares.problem import STALLED_NEAR_OPTIMUM
from sparsebench.problems.least_squares.residuals import Residuals
from sparsebench.problems.least_squares.separable import Separable

_EPS = float(np.finfo(float).eps)
_GROWN = 1e5  # times its start; such a parameter may be on its way to infinity
_SWAMPING = 1e-6  # rounding of this share of the residual hides its slope
_ROUGHLY = 100  # the factor within which two estimates of a rounding agree
_VISIBLE = 0.02  # a change in the residual, relative to its norm, that a probe aims for
_RISE = 1e-6  # a relative change in cost that is not rounding
_PROBES = 24
_FARTHEST = 1e6  # times the terms of the model; beyond that a probe sees only rounding
_LINEAR = 1e-9  # the relative miss over a long step that still counts as linear
_STRIDE = 30  # the factor by which a probe's distance changes until the aim is bracketed
_NEAR = 1e-4, 1e-3, 1e-2, 0.1  # shares of a parameter's size
_OTHER_POINTS = 6  # scattered starts at which the rank is compared
_OTHER_UNITS = 3, 6, 9, 12, 15, 19  # and the start in units so many decades away
_ERROR_MARGIN = 30  # rank gained there must be well clear of the Jacobian's error
_ALONE = 0.999  # the leverage of a point that is fitted by itself
_INVOLVED = 0.1  # a parameter's least share of a direction, to be named
_SINGULAR = 1e-2  # of the residual's norm; a direction with a lower singular value needs trials
_NEARLY_LEVEL = 1e-4  # the stationarity that trials can resolve
_WEAK = 1e-4  # the least singular value of unit columns, below which a stalled fit is in a valley


class _Profile(NamedTuple):
    rise: float  # the relative change in cost
    distance: float  # at which it was found


def undetermined(problem: Residuals, point: DensePoint, stationary: bool) -> list[int]:
    """The parameters that the data do not determine here, unless the model is just redundant."""
    free = problem.free_at(point)
    if not free.any():
        return []
    if not point.J.any():
        return np.flatnonzero(free).tolist()
    no_slope = free & (point.factors.norms == 0)
    stepped = [j for j in np.flatnonzero(no_slope).tolist() if not _is_ignored(problem, point, j)]
    lost = [j for j in stepped if _is_plateau(problem, point, j)]
    with_slope = np.flatnonzero(free & ~no_slope)
    if not len(with_slope):
        return lost
    if (point.noise or stepped) and (amplitudes := _multiplying_rounding(problem, point)):
        return sorted({*amplitudes, *stepped, *_in_weakest_direction(point, with_slope)})
    factors = point.factors
    if len(with_slope) < problem.size:
        factors = factorise(point.J[:, with_slope], point.jacobian.errors[with_slope])
    if _is_linear(problem, point, with_slope):
        return lost
    # Parameters that have grown until their rounding is the whole residual have run along a valley.
    terms = factors.norms * np.abs(point.p[with_slope])
    first = norm(problem.first_residual)
    grown = np.abs(point.p[with_slope]) > _GROWN * np.abs(problem.initial()[with_slope])
    rounding = _EPS * terms[grown].max(initial=0)
    if rounding > max(_SWAMPING * norm(point.r), _EPS * _GROWN * first):
        return sorted({*lost, *_involved(with_slope, terms * grown)})
    if not point.cost:
        return lost
    # Along a lost direction, a fall in cost rules out a minimum; a level cost may be redundancy.
    flat, least_change = [], _least_change(point)
    for direction in factors.null:
        full = np.zeros(problem.size)
        full[with_slope] = direction
        changes = [_profile(problem, point, factors.basis, side * full).rise for side in (1, -1)]
        if min(changes) < -least_change:
            lost += _involved(with_slope, direction * factors.norms)
        elif min(changes) < least_change:
            flat += _involved(with_slope, direction * factors.norms)
    cancelling = rounding > _EPS * _GROWN * max(first, norm(point.r))
    if flat and not lost and not cancelling and _is_redundant(problem, point, with_slope, factors):
        flat = []
    if not stationary and not lost and not flat and factors.rank:
        lost = _weakly_determined(problem, point, with_slope, factors)
    return sorted({*lost, *flat})


def _least_change(point: DensePoint) -> float:
    """The relative change in cost that neither rounding nor the model's noise could make.

    Far along a valley a model often cancels, as 1 - exp(-x) does at a tiny x, and a descent comes
    to rest in a dip of that noise, from which the cost seems to rise both ways.
    """
    return max(_RISE, 2 * point.noise / norm(point.r))


def _multiplying_rounding(problem: Residuals, point: DensePoint) -> list[int]:
    """In a rough model, the amplitudes that have grown as what they multiply has cancelled.

    On a straight line, top·(1 - exp(-rate·t)) ends with a huge top times a few roundings of 1.
    The slope in top is then tiny, so that rounding is estimated from the slope at the start.
    """
    start = problem.explore(problem.initial())
    if start is None:
        return []
    first_slopes = np.linalg.norm(start.jacobian.matrix, axis=0)
    slopes = np.linalg.norm(point.jacobian.matrix, axis=0)
    rounding = _EPS * first_slopes * np.abs(point.p)
    cancelled = (first_slopes > _GROWN * slopes) & (slopes > _EPS * first_slopes / _ROUGHLY)
    swamping = rounding > _SWAMPING * norm(point.raw)
    if point.noise:  # noise of another size has another cause, such as an integrator
        swamping &= (rounding < _ROUGHLY * point.noise) & (point.noise < _ROUGHLY * rounding)
    return np.flatnonzero(cancelled & swamping).tolist()


def _in_weakest_direction(point: DensePoint, with_slope: Array) -> list[int]:
    unit_columns = point.J[:, with_slope] / point.factors.norms[with_slope]
    return _involved(with_slope, np.linalg.svd(unit_columns, full_matrices=False)[2][-1])


def _weakly_determined(
    problem: Residuals, point: DensePoint, with_slope: Array, factors: Factors
) -> list[int]:
    """For a stalled fit: the parameters in a nearly lost direction, or with hardly any effect."""
    _, values, right = np.linalg.svd(factors.R[: factors.rank] / factors.norms)
    in_valley = _involved(with_slope, right[factors.rank - 1]) if values[-1] < _WEAK else []
    effects = factors.norms * np.maximum(np.abs(point.p), np.abs(problem.initial()))[with_slope]
    return in_valley + with_slope[(effects > 0) & (effects < _WEAK * norm(point.r))].tolist()


def _is_linear(problem: Residuals, point: DensePoint, with_slope: Array) -> bool:
    """By one long step. A linear model has no valleys, and its Jacobian is exact."""
    sizes = (np.abs(point.p) + np.abs(problem.initial()))[with_slope]
    sizes += norm(point.r) / point.factors.norms[with_slope]
    step = np.zeros(problem.size)
    step[with_slope] = sizes * np.cos(np.arange(len(with_slope)))
    step = problem.move(point.p, step) - point.p
    miss = problem.probe(point.p + step) - point.raw - point.jacobian.matrix @ step
    return norm(miss) < _LINEAR * float(np.abs(step) @ point.factors.norms)


def _involved(parameters: Array, direction: Array) -> list[int]:
    return parameters[np.abs(direction) >= _INVOLVED * np.abs(direction).max()].tolist()


def _profile(problem: Residuals, point: DensePoint, basis: Array, direction: Array) -> _Profile:
    """The relative change in cost some way along a direction, refitted in `basis`."""
    aim = _VISIBLE * norm(point.r)
    short, long = 0.0, math.inf  # distances that bracket the aim
    distance = aim
    change = np.zeros(len(point.r))
    norms = point.factors.norms
    farthest = _FARTHEST * (norm(point.r) + np.abs(point.p) @ norms) / (np.abs(direction) @ norms)
    for _ in range(_PROBES):
        if distance > farthest:
            break
        moved = problem.loss.fold(problem.probe(problem.move(point.p, distance * direction)))
        size = norm(moved - point.r)
        if size <= 3 * aim:
            short, change = distance, moved - point.r
            if size >= aim / 3:
                break
        else:
            long = distance
        if 0 < short * long < math.inf:
            distance = math.sqrt(short * long)
        elif short:
            distance = _STRIDE * short
        else:
            distance = long / _STRIDE
    change -= basis @ (change @ basis)
    return _Profile(float(change @ (point.r + 0.5 * change)) / point.cost, short)


def _residual_with(problem: Residuals, point: DensePoint, j: int, value: float) -> Array:
    moved = point.p.copy()
    moved[j] = np.clip(value, *problem.bounds[:, j])
    return problem.probe(moved)


def _is_ignored(problem: Residuals, point: DensePoint, j: int) -> bool:
    """Whether the model never reads a parameter. If it reads it at all, NaN will show that."""
    return not np.isfinite(problem.bounds[:, j]).any() and _is_unchanged(
        problem, point, j, [*_far_values(point.p[j]), math.nan]
    )


def _far_values(value: float) -> list[float]:
    return [value + far * (abs(value) or 1.0) for far in (1, -1, 1e6, -1e6)]


def _is_unchanged(problem: Residuals, point: DensePoint, j: int, values: list[float]) -> bool:
    return all(np.array_equal(_residual_with(problem, point, j, v), point.raw) for v in values)


def _is_plateau(problem: Residuals, point: DensePoint, j: int) -> bool:
    """For a parameter that the model reads but has no slope in: false at a true minimum."""
    value = point.p[j]
    if _is_unchanged(problem, point, j, _far_values(value)):
        return True
    size = max(abs(value) or 1.0, abs(problem.initial()[j]))
    for side in (1, -1):
        raws = (_residual_with(problem, point, j, value + side * near * size) for near in _NEAR)
        rises = (0.5 * norm(problem.loss.fold(raw)) ** 2 / point.cost - 1 for raw in raws)
        first_visible = next((rise for rise in rises if not abs(rise) < _RISE), 0.0)
        if not first_visible > 0:
            return True
    return False


def _is_redundant(
    problem: Residuals, point: DensePoint, with_slope: Array, factors: Factors
) -> bool:
    """Whether the model lacks as much rank everywhere else, in these units or others."""
    if factors.rank == problem.rows:
        return True
    if (factors.basis**2).sum(axis=1).max() > _ALONE:  # it touches a few points and misses the rest
        return False
    rng, surface = np.random.default_rng(0), Separable(problem, [])
    powers = np.ones(problem.size)
    powers[list(surface.find_linear(surface.point(point.p, point.raw, False)))] = 0.0
    others = [problem.scattered(rng, spread) for spread in np.linspace(0.1, 2.5, _OTHER_POINTS)]
    others += [problem.in_other_units(side * d, powers) for d in _OTHER_UNITS for side in (1, -1)]
    for other in filter(None, map(problem.explore, others)):
        errors = _ERROR_MARGIN * other.jacobian.errors[with_slope]
        if factorise(other.J[:, with_slope], errors).rank > factors.rank:
            return False
    return True


def stationarity_by_trial(problem: Residuals, point: DensePoint) -> float:
    """As the linear model has it in J's strong directions, and as trials do in its weak ones."""
    free, length = problem.free_at(point), norm(point.r)
    norms, sizes = point.factors.norms, np.maximum(np.abs(point.p), np.abs(problem.initial()))
    # A unit of each parameter changes the residual by its own norm, unless that takes too long a step.
    units = free * np.minimum(length / np.maximum(norms, 1e-300), np.where(sizes > 0, sizes, 1.0))
    left, values, right = np.linalg.svd(point.R * units)
    slopes, weak = point.z @ left, values < _SINGULAR * length
    removable = norm(slopes[~weak]) ** 2
    if removable > (_NEARLY_LEVEL * length) ** 2:
        return math.inf
    basis = point.factors.basis @ left[: point.factors.rank, ~weak]
    for slope, direction in zip((slopes * values)[weak], right[weak] * units, strict=True):
        if slope and direction.any():
            trials = [_profile(problem, point, basis, side * direction) for side in (1, -1)]
            if min(trials).rise < _RISE:
                return math.inf
            curvature = min(2 * rise * point.cost / distance**2 for rise, distance in trials)
            removable += slope**2 / curvature
    stationarity = math.sqrt(removable) / length
    # Trials resolve less than a gradient does: this is a cost within 1e-8 of the minimum's.
    return (
        min(stationarity, STALLED_NEAR_OPTIMUM) if stationarity <= _NEARLY_LEVEL else stationarity
    )
