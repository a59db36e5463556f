"""Numerical Jacobians, with a step that adapts to each parameter and to the model's noise.

A parameter's size need not be its scale: it may be a timestamp, or happen to be near 0. And a model
may be rounded, in single precision, or the output of an integrator. So a sharp Jacobian searches for
the step at which the two one-sided differences agree best. Forward differences, at half the cost,
reuse what that search found.

A sample's doubt is its curvature, rounding and noise relative to its signal; the search minimises it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import vectors
from sparsebench.kernels.jit import jit

_EPS = float(np.finfo(float).eps)
_RELATIVE_STEP = 2e-6
_GOOD = 2e-4  # one-sided differences this close give a central one to about eight digits
_USELESS = 0.5  # this far apart, they say nothing about the slope
# Rounding harms the slope in proportion, and curvature only by its square.
_SHARP_WEIGHT, _ROUGH_WEIGHT = 1e5, 1e2
_LARGEST_TRUNCATION = 1e-5
_LARGEST_ERROR = 5e-3  # so that a faint column does not cast doubt on the others
_STRIDE, _LEAP = 16.0, 1e3  # the usual and the largest factor by which the search changes the step
_ABOVE_ROUNDING = 1e3  # a change of so many roundings is real
_MOST_SAMPLES = 14
_UNCHANGED = 0.01  # a slope that has changed more needs its step found again
_NEARBY = 300  # steps from a sharp Jacobian, within which its curvature still holds


class Column(NamedTuple):
    values: Array
    error: float  # relative to its norm


class Jacobian(NamedTuple):
    matrix: Array
    errors: Array  # of each column, relative to its norm
    sharp: bool  # as accurate as central differences, or better


class _Sample(NamedTuple):
    """What two more evaluations along one parameter show."""

    step: float
    slope: Array
    bend: Array  # the second difference
    signal: float  # the norm of the change over one step; NaN outside the model's domain
    roughness: float  # the norm of `bend`, which is curvature or noise


@jit
def norm(v: Array) -> float:
    return math.sqrt(vectors.dot(v, v))


@jit
def _row_norms(rows: Array) -> Array:
    norms = np.empty(len(rows))
    for j in range(len(rows)):
        norms[j] = norm(rows[j])
    return norms


@jit
def _size_of_terms(p: Array, norms: Array, r: Array) -> float:
    size = norm(r)
    for j in range(len(p)):
        size += abs(p[j]) * norms[j]
    return size


class Differences:
    """`residual` gives NaN outside the model's domain, and is never called outside `bounds`."""

    def __init__(self, residual: Callable[[Array], Array], bounds: Array) -> None:
        self._residual, self._bounds = residual, bounds.T.tolist()
        self.noise = 0.0  # of the residual, beyond rounding in double precision
        self._rounding_then = 1.0  # when that was measured
        self._rounding_weight = _SHARP_WEIGHT  # of rounding, in the search for a step
        self._norms = np.zeros(bounds.shape[1])  # of the last Jacobian's columns
        self._samples: dict[int, _Sample] = {}  # from the last sharp one
        self._sampled_at = np.full(bounds.shape[1], np.nan)  # NaN is near no point

    def rounding(self, p: Array, r: Array) -> float:
        return _EPS * _size_of_terms(p, self._norms, r)

    def looks_linear(self, j: int, p: Array, r: Array) -> bool:
        sample = self._samples[j]
        return sample.signal > 0 and sample.roughness <= 10 * (self.rounding(p, r) + self.noise)

    def jacobian(self, p: Array, r: Array, sharp: bool, known: dict[int, Column]) -> Jacobian:
        """`known` holds columns that the caller has already."""
        columns, errors = np.empty((len(p), len(r))), np.empty(len(p))
        wanted = [j for j in range(len(p)) if j not in known]
        for j, column in known.items():
            columns[j], errors[j] = column
        if self.noise and not 0.1 < self.rounding(p, r) / self._rounding_then < 10:
            self.noise, self._samples = 0.0, {}  # it was measured on a model of another size
        self._rounding_weight = _SHARP_WEIGHT if sharp else _ROUGH_WEIGHT
        sampled = all(j in self._samples for j in wanted)
        nearby = sampled and all(
            abs(p[j] - self._sampled_at[j]) <= _NEARBY * self._samples[j].step for j in wanted
        )
        if (sharp and not nearby) or self.noise or not sampled:
            self._sample_all(p, r, wanted)
            self._sampled_at = p if sharp else np.full(len(p), np.nan)
            noise = self.rounding(p, r) + self.noise
            for j in wanted:
                sample = self._samples[j]
                signal = sample.signal or math.inf  # a zero column has no error
                truncation = min((sample.roughness / signal) ** 2, _LARGEST_TRUNCATION)
                columns[j] = sample.slope
                errors[j] = noise / signal + truncation
        else:
            rounding = self.rounding(p, r)
            for j in wanted:
                columns[j], signal = self._forward(p, r, j, rounding, nearby)
                errors[j] = rounding / signal
        self._norms = _row_norms(columns)
        return Jacobian(
            columns.T, np.minimum(errors, _LARGEST_ERROR), sharp or nearby or not wanted
        )

    def lengthened(self, p: Array, r: Array, found: Jacobian) -> Jacobian:
        """With the column of each linear parameter to full precision, from a long step."""
        matrix, errors = found.matrix.copy(), found.errors.copy()
        for j, sample in self._samples.items():
            if errors[j] > 10 * _EPS and self.looks_linear(j, p, r):
                long = self._sample(p, r, j, max(abs(p[j]), sample.step / _RELATIVE_STEP))
                if norm(long.slope - matrix[:, j]) <= 10 * errors[j] * self._norms[j]:
                    matrix[:, j] = long.slope
                    errors[j] *= sample.step / long.step
        return Jacobian(matrix, errors, found.sharp)

    def change(self, p: Array, r: Array, j: int, step: float) -> tuple[Array, float]:
        """The change in r over about this step, the other way if need be, and the step taken."""
        (lower, upper), value = self._bounds[j], p.item(j)
        goal = value + step
        if not lower <= goal <= upper:
            down = value - lower > upper - value
            goal = max(value - abs(step), lower) if down else min(value + abs(step), upper)
        moved = p.copy()
        moved[j] = goal
        return self._residual(moved) - r, goal - value

    def _forward(
        self, p: Array, r: Array, j: int, rounding: float, nearby: bool
    ) -> tuple[Array, float]:
        """Column j from one evaluation if possible, and its signal, to divide the rounding by.

        `nearby` the last sharp Jacobian, that one's second difference corrects for curvature.
        """
        sample = self._samples[j]
        step = sample.step if nearby else self._first_step(p, j, rounding)
        change, step = self.change(p, r, j, step)
        signal = norm(change)
        if nearby and step and abs(signal - sample.signal) <= _UNCHANGED * sample.signal:
            return (change - 0.5 * (step / sample.step) ** 2 * sample.bend) / step, signal or np.inf
        if not nearby and _ABOVE_ROUNDING * rounding < signal < np.inf:
            return change / step, signal
        self._samples[j] = sample = self._search(p, r, j, abs(step) or sample.step, rounding)
        return sample.slope, sample.signal or np.inf

    def _first_step(self, p: Array, j: int, rounding: float) -> float:
        """Relative to the parameter, unless the last search showed that to be too short or long."""
        step, sample = _RELATIVE_STEP * abs(p[j]), self._samples.get(j)
        if sample is None or not self._norms[j] or not sample.signal:
            return step or _RELATIVE_STEP
        if self.noise:
            return sample.step
        step = max(step, 3 * self._rounding_weight * rounding / (_GOOD * self._norms[j]))
        curved = sample.roughness / sample.signal
        if curved * step > 0.3 * _GOOD * sample.step:
            step = max(sample.step * min(0.3 * _GOOD / curved, _LEAP), 1e4 * _EPS * abs(p[j]))
        return step or _RELATIVE_STEP

    def _sample_all(self, p: Array, r: Array, wanted: list[int]) -> None:
        rounding = self.rounding(p, r)
        firsts = {j: self._sample(p, r, j, self._first_step(p, j, rounding)) for j in wanted}
        for j, first in firsts.items():
            self._norms[j] = first.signal / first.step if first.signal > 0 else 0.0
        rounding = self.rounding(p, r)  # with the new norms
        had_noise = bool(self.noise)
        for j, first in firsts.items():
            self._samples[j] = self._search(p, r, j, first, rounding)
        if self.noise and not had_noise:  # the earlier columns were judged without it
            for j in wanted:
                self._samples[j] = self._search(p, r, j, self._samples[j], rounding)

    def _sample(self, p: Array, r: Array, j: int, step: float) -> _Sample:
        """Central differences; or two steps to one side, at a bound or at the domain's edge."""
        lower, upper = self._bounds[j]
        step = min(step, (upper - lower) / 4.5)
        step = float((p[j] + step) - p[j]) or math.ulp(p[j])

        def at(steps: int) -> Array | None:
            moved = p.copy()
            moved[j] += steps * step
            if not lower <= moved[j] <= upper:
                return None
            change = self._residual(moved) - r
            return change if math.isfinite(norm(change)) else None

        above, below = at(1), at(-1)
        if above is not None and below is not None:
            first, bend = 0.5 * (above - below), above + below
        else:
            side, near = (1, above) if below is None else (-1, below)
            far = None if near is None else at(2 * side)
            if near is None or far is None:
                return _Sample(step, np.zeros(len(r)), np.zeros(len(r)), math.nan, math.nan)
            first, bend = side * (2 * near - 0.5 * far), far - 2 * near
        return _Sample(step, first / step, bend, norm(first), norm(bend))

    def _doubt(self, sample: _Sample, rounding: float) -> float:
        if not sample.signal > 0:
            return math.inf
        return (
            sample.roughness + max(self._rounding_weight * rounding, self.noise)
        ) / sample.signal

    def _search(
        self, p: Array, r: Array, j: int, first: _Sample | float, rounding: float
    ) -> _Sample:
        """Walk from the first step towards the least doubt, and note any noise met on the way."""
        if not isinstance(first, _Sample):
            first = self._sample(p, r, j, first)
        if self._doubt(first, rounding) <= _GOOD:
            return first
        # Far beyond its own size a parameter's effect is no longer a slope. But 0 has no size,
        # and an amplitude may have to be as large as the data before it shows.
        longest = max(abs(p[j]), 1.0 if p[j] else 1 / _EPS, _RELATIVE_STEP * norm(r))
        tried = [first]
        while len(tried) < _MOST_SAMPLES and (step := self._next_step(tried, rounding, longest)):
            sample = self._sample(p, r, j, step)
            if any(sample.step == other.step for other in tried):
                break
            tried = sorted([*tried, sample], key=lambda other: other.step)
        best = min(tried, key=lambda sample: self._doubt(sample, rounding))
        if self._has_noise(tried, best, rounding) or self.noise:
            doubt = self._doubt(best, rounding)
            if _GOOD < doubt < _USELESS:  # a central difference can afford more curvature
                longer = self._sample(p, r, j, 0.5 * best.step / doubt ** (1 / 3))
                if longer.step > best.step and self._doubt(longer, rounding) < 0.1:
                    return longer
        if best.signal > 0 and best.roughness + 10 * rounding < _USELESS * best.signal:
            return best
        if first.signal > 1e6 * rounding and first.roughness < 4 * first.signal and not self.noise:
            return first  # a kink
        return _Sample(first.step, np.zeros(len(r)), np.zeros(len(r)), 0.0, 0.0)

    def _next_step(self, tried: list[_Sample], rounding: float, longest: float) -> float:
        """0 when the search is over. `tried` is in order of step."""
        doubts = [self._doubt(sample, rounding) for sample in tried]
        least, shortest, last = min(doubts), tried[0], tried[-1]
        if least <= _GOOD:
            return 0.0
        if math.isnan(shortest.signal):
            return shortest.step / _LEAP
        # Lengthen the step if rounding hides it, if the longest is best, or if none is of use.
        faint = last.signal + last.roughness <= self._rounding_weight * rounding
        if last.step < longest and (faint or doubts[-1] <= least or least >= _USELESS):
            quiet = last.roughness <= self._rounding_weight * rounding
            growth = min(max(5 * doubts[-1] / _GOOD, _STRIDE), _LEAP) if quiet else _STRIDE
            return min(growth * last.step, longest)
        # Shorten it likewise, while it stays well above rounding.
        clear = (
            shortest.signal + shortest.roughness
            > _ABOVE_ROUNDING * self._rounding_weight * rounding
        )
        if clear and (doubts[0] <= least or least >= _USELESS):
            return shortest.step / (_STRIDE if least < _USELESS else _STRIDE**2)
        return 0.0

    def _has_noise(self, tried: list[_Sample], best: _Sample, rounding: float) -> bool:
        """Roughness at a shorter step is noise if it is far more than curvature would leave."""
        if not self._doubt(best, rounding) < 0.2 * _USELESS:
            return False
        for sample in tried:
            curvature = best.roughness * (sample.step / best.step) ** 2
            if (
                sample.step < best.step
                and sample.roughness > 10 * curvature + _ABOVE_ROUNDING * rounding
            ):
                self.noise = max(self.noise, sample.roughness / 2)
                self._rounding_then = rounding
        return self.noise > 0
