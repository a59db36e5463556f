"""Levenberg-Marquardt as a trust region: minimise the linear model within ‖scale ⊙ d‖ ≤ radius.

Two terms that the linear model lacks are estimated at no further cost. A poor trial shows how the
residual bends, and the step is bent to follow (Transtrum & Sethna's geodesic acceleration). And
successive Jacobians show Σ rᵢ∇²rᵢ, which matters where residuals are large (Dennis, Gay & Welsch).
"""

import math
from collections.abc import Iterator
from typing import Protocol

import numpy as np
from scipy.linalg import lapack

from sparsebench.core.arrays import Array
from sparsebench.kernels import vectors
from sparsebench.kernels.jit import jit
from sparsebench.problems.least_squares.differences import norm
from sparsebench.problems.least_squares.points import DensePoint, Point
from sparsebench.problems.least_squares.problem import (
    SOLVED_TO_ROUNDING,
    STALLED_NEAR_OPTIMUM,
    LeastSquares,
)
from sparsebench.problems.least_squares.steps import bounded_step, update_scale

# A step's gain ratio is the actual fall in cost over the predicted one. Above these:
_ACCEPTED = 1e-4  # the step is taken
_POOR = 0.25  # the radius does not shrink
_GOOD = 0.75  # the radius grows
_AS_PREDICTED = 0.9  # the surface need not improve on the trial

_LARGEST_BEND = 0.5  # of a correction, relative to its step
_SHARP_BELOW = 1e-5  # the stationarity at which forward differences begin to mislead
_REJECTIONS_UNTIL_SHARP = 3  # so many in a row suggest that the Jacobian is at fault
_MOST_REJECTIONS = 25
_CHORD_STEPS = 4  # further steps with the same Jacobian
_CHORD_GAIN = 0.2  # each must cut the cost to this share
_COST_ROUNDING = 1e-14  # relative
_FAST_FALL = 0.2  # a step that cuts the cost to this share suggests an exact fit
_SECANT_ERROR = 0.7  # the secant term is used if it cuts the model's error to this share
_PROMISING = 1e-2  # a stationarity at which steps should still gain much
_SLIGHT_GAIN = 1e-7  # of the cost; after a promising step gains less, Jacobians are sharp
_LEVEL_GAIN = 1e-10  # and with less than this, the descent ends
_VANISHING = 1e-3  # of a parameter's start
_FIRST_RADIUS = 10.0  # times the residual's norm; it lets each parameter change by its own size


class Surface(Protocol):
    """Where the descent gets its points."""

    undamped: Array  # the parameters that `at` solves for, which need no trust region

    def at(self, p: Array, sharp: bool, enough: float = 0.0) -> Point:
        """The point at p or, unless its cost is within `enough`, a better one near it.

        With `sharp`, its Jacobian is as accurate as it can be.
        """

    def sharpened(self, point: Point) -> Point: ...


class _Curvature:
    """A secant estimate of Σ rᵢ∇²rᵢ, used while it predicts costs better than leaving it out."""

    def __init__(self) -> None:
        self._S: Array | None = None
        self._helps = False

    def model(self, here: Point) -> tuple[Array, Array]:
        """R and z for the step."""
        if self._helps and self._S is not None:
            hessian = here.R.T @ here.R
            for share in (1.0, 0.5):
                R, failed = lapack.dpotrf(hessian + share * self._S)
                if not failed:
                    return np.ascontiguousarray(R), lapack.dtrtrs(R, here.z @ here.R, trans=1)[0]
        return here.R, here.z

    def judge(self, here: Point, trial: Point) -> None:
        if self._S is not None and math.isfinite(trial.cost):
            step = trial.p - here.p
            change = here.R @ step
            error = trial.cost - here.cost - change @ (here.z + 0.5 * change)
            if abs(error) > _COST_ROUNDING * here.cost:
                self._helps = abs(error - 0.5 * step @ self._S @ step) < _SECANT_ERROR * abs(error)

    def learn(self, old: DensePoint, new: DensePoint) -> None:
        if new.cost < _FAST_FALL * old.cost:  # the residuals may yet vanish, and the term with them
            self._S, self._helps = None, False
            return
        if self._S is None:
            self._S = np.zeros((len(new.p), len(new.p)))
        _update_secant(self._S, new.p - old.p, new.r @ new.J, new.r @ old.J, old.r @ old.J)


@jit
def _update_secant(S: Array, step: Array, gradient: Array, mixed: Array, last: Array) -> None:
    """Shrink S if it is too large, then change it least so that S·step = gradient - mixed.

    `mixed` is the old Jacobian's product with the new residual, and `last` the old gradient.
    """
    k = len(step)
    gradient_change, miss, S_step = np.empty(k), np.empty(k), np.empty(k)
    for j in range(k):
        gradient_change[j] = gradient[j] - last[j]
        miss[j] = gradient[j] - mixed[j]
        S_step[j] = vectors.dot(S[j], step)
    along = vectors.dot(gradient_change, step)
    assumed = abs(vectors.dot(S_step, step))
    if not along > 0:
        return
    shrink = min(abs(vectors.dot(miss, step)) / assumed, 1.0) if assumed else 1.0
    vectors.add(-shrink, S_step, miss)
    vectors.add(-0.5 * vectors.dot(miss, step) / along, gradient_change, miss)
    for i in range(k):
        for j in range(k):
            S[i, j] = (
                shrink * S[i, j]
                + (miss[i] * gradient_change[j] + gradient_change[i] * miss[j]) / along
            )


def is_sharp(point: Point) -> bool:
    return not isinstance(point, DensePoint) or point.jacobian.sharp


class Descent:
    """Iterating gives each accepted point; `here` is the latest, and may be sharpened meanwhile."""

    def __init__(
        self, problem: LeastSquares, surface: Surface, start: Point, tol: float, geodesic: bool
    ) -> None:
        self._problem, self._surface, self._tol, self._geodesic = problem, surface, tol, geodesic
        self._start, self._scale = start.p, np.zeros(problem.size)
        self._curvature = _Curvature()
        self._radius = _FIRST_RADIUS * problem.first_radius * math.sqrt(2 * start.cost)
        self._nearly_level = False
        self._tried_origin = False
        self._rate = 1.0  # at which the stationarity last fell
        self._move_to(start)

    def _move_to(self, point: Point) -> None:
        self.here = point
        self.stationarity, self._noise = self._problem.progress(point)

    def __iter__(self) -> Iterator[Point]:
        while True:
            if 0 < self.stationarity < _SHARP_BELOW / 10 and not is_sharp(self.here):
                self._move_to(self._surface.sharpened(self.here))
            if not self.stationarity > self._tol:
                return
            before = self.stationarity
            new = self._origin_if_exact() or self._better_point()
            if new is None:
                return
            old = self.here
            if isinstance(old, DensePoint) and isinstance(new, DensePoint):
                if self._ends_at(new):
                    self._move_to(new.with_jacobian(old.jacobian, old.noise))
                    yield self.here
                    return
                self._curvature.learn(old, new)
            self._move_to(new)
            self._rate = min(self.stationarity / before, 1.0)
            yield new
            # At a minimum where J is singular the linear model goes on promising, in vain.
            if self.stationarity > _PROMISING and old.cost - new.cost < _SLIGHT_GAIN * old.cost:
                self._nearly_level = True
                if old.cost - new.cost < _LEVEL_GAIN * old.cost:
                    return

    def _ends_at(self, new: Point) -> bool:
        """Whether the step must have met the tolerance, so that no new Jacobian is needed."""
        if math.sqrt(2 * new.cost) <= SOLVED_TO_ROUNDING * self._noise:
            return True
        close = is_sharp(self.here) and self.stationarity <= STALLED_NEAR_OPTIMUM
        return close and self.stationarity * max(self._rate, 1e-3) <= self._tol

    def _origin_if_exact(self) -> Point | None:
        """Nearing an exact fit at 0, rounding shrinks with the parameters, and never ends the descent."""
        p = self.here.p
        if (
            self.stationarity < 0.5
            or self._tried_origin
            or norm(p) >= _VANISHING * norm(self._start)
        ):
            return None
        self._tried_origin = True
        origin = self._surface.at(self._problem.move(p, -p), False, math.inf)
        return origin if origin.cost == 0 else None

    def _better_point(self) -> Point | None:
        """Try steps, adjusting the radius, until one is accepted. None if the descent is stuck."""
        problem = self._problem
        length = math.sqrt(2 * self.here.cost)
        update_scale(
            self._scale,
            self.here.R,
            self.here.p,
            self._start,
            _FIRST_RADIUS * length,
            self._surface.undamped,
        )
        for rejections in range(_MOST_REJECTIONS):
            if rejections == _REJECTIONS_UNTIL_SHARP and not is_sharp(self.here):
                self._move_to(self._surface.sharpened(self.here))
            here = self.here
            R, z = self._curvature.model(here)
            step, predicted, size = bounded_step(
                R, z, here.p, problem.bounds, self._scale, self._radius
            )
            # Below this, a change in cost is rounding, and only the gradient can judge a step.
            cost_noise = 4 * self._noise * length + _COST_ROUNDING * here.cost
            if predicted < 100 * cost_noise and not rejections and size > 0.5 * self._radius:
                self._radius *= 1e3  # it may be hiding a weak direction with much to gain
                step, predicted, size = bounded_step(
                    R, z, here.p, problem.bounds, self._scale, self._radius
                )
            if not predicted > 0:
                if not size > 0:
                    return None
                self._radius = 0.25 * min(size, self._radius)
                continue
            sharp = self._nearly_level or self.stationarity * self._rate < _SHARP_BELOW
            enough = here.cost - _AS_PREDICTED * predicted + cost_noise
            trial = self._surface.at(problem.move(here.p, step), sharp, enough)
            # The costs cannot be told apart, so the trial must be more nearly stationary.
            if predicted < cost_noise and trial.cost <= here.cost + cost_noise:
                if self._ends_at(trial) or problem.progress(trial)[0] < 0.9 * self.stationarity:
                    return trial
                if is_sharp(here):
                    return None
                self._move_to(self._surface.sharpened(here))
                continue
            self._curvature.judge(here, trial)
            poor = here.cost - trial.cost < _POOR * predicted
            if self._geodesic and poor and predicted > 1e4 * cost_noise:
                trial = self._bent(size, trial, sharp)
            gain = (here.cost - trial.cost) / predicted
            self._update_radius(gain, size)
            if gain > _ACCEPTED:
                return self._after_chord_steps(trial, sharp)
        return None

    def _update_radius(self, gain: float, size: float) -> None:
        """A gain of NaN, from a trial outside the model's domain, counts as the worst."""
        if not gain >= _POOR:
            self._radius = (0.5 if gain > -1 else 0.25) * min(size, self._radius)
        elif gain > _GOOD:
            self._radius = max(self._radius, 2.5 * size)

    def _bent(self, size: float, trial: Point, sharp: bool) -> Point:
        """The trial, or a better one that cancels what the linear model missed there."""
        here = self.here
        if not (
            isinstance(here, DensePoint) and isinstance(trial, DensePoint) and trial.cost < np.inf
        ):
            return trial
        missed = here.coordinates(trial.r - here.r) - here.R @ (trial.p - here.p)
        return self._corrected(
            trial, missed, _LARGEST_BEND * size, min(here.cost, trial.cost), sharp
        )

    def _after_chord_steps(self, trial: Point, sharp: bool) -> Point:
        """While the residual falls fast, the old Jacobian gives further steps at one call each."""
        here = self.here
        if not trial.cost < _CHORD_GAIN * here.cost:
            return trial
        for _ in range(_CHORD_STEPS):
            if not isinstance(here, DensePoint) or not isinstance(trial, DensePoint):
                break
            if math.sqrt(2 * trial.cost) <= SOLVED_TO_ROUNDING * self._noise:
                break
            wanted = _CHORD_GAIN * trial.cost
            trial = self._corrected(trial, here.coordinates(trial.r), self._radius, wanted, sharp)
            if not trial.cost < wanted:
                break
        return trial

    def _corrected(
        self, trial: DensePoint, z: Array, radius: float, wanted: float, sharp: bool
    ) -> Point:
        """Take z off the trial's residual by the old Jacobian, if that promises the wanted cost."""
        here, problem = self.here, self._problem
        assert isinstance(here, DensePoint)
        step = bounded_step(here.R, z, trial.p, problem.bounds, self._scale, radius)[0]
        if not 0.5 * norm(trial.r + here.J @ step) ** 2 < wanted:
            return trial
        corrected = self._surface.at(problem.move(trial.p, step), sharp, math.inf)
        return corrected if corrected.cost < trial.cost else trial
