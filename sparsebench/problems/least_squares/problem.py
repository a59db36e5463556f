"""Nonlinear least squares, as every solver sees it: a point, and the linear model around it."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from itertools import islice
from typing import Protocol

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.problem import Optimum, Problem, Scores
from sparsebench.kernels.jit import jit

_EPS = float(np.finfo(float).eps)
_STALLED_NEAR_OPTIMUM = 1e-5  # about the least stationarity that comparing costs can resolve
_REFERENCE_STEPS = 5000


class Point(Protocol):
    """Near p, ‖r(p + d)‖² is ‖r‖² - ‖z‖² + ‖z + Rd‖². R is k × k, so J need not be stored."""

    p: Array
    cost: float

    @property
    def R(self) -> Array: ...

    @property
    def z(self) -> Array: ...

    def bend(self, step: Array) -> Array | None:
        """The residual's second derivative along `step`, in the coordinates of z, if known."""


@jit
def progress_of(R: Array, z: Array, p: Array, cost: float, floor: float) -> tuple[float, float]:
    """Stationarity, and the part of ‖r‖ that is only the rounding of p.

    Stationarity is the share of ‖r‖ that a Gauss-Newton step could still remove: the gradient in
    the problem's own metric, whatever the units.
    """
    size, removable = 0.0, 0.0
    for i in range(len(p)):
        removable += z[i] ** 2
        for j in range(len(p)):
            size += (R[i, j] * p[j]) ** 2
    noise = 2 * _EPS * math.sqrt(size) + floor
    excess = math.sqrt(removable) - noise
    return 0.0 if excess <= 0 else excess / math.sqrt(2 * cost), noise


@jit
def _is_level(R: Array, z: Array, cost: float) -> bool:
    """Whether r is nearly orthogonal to every column of J."""
    for j in range(len(z)):
        slope = squared = 0.0
        for i in range(len(z)):
            slope, squared = slope + R[i, j] * z[i], squared + R[i, j] ** 2
        if slope**2 > 1e-11 * squared * cost:
            return False
    return True


def standard_errors(R: Array, cost: float, rows: int) -> Array:
    """From s²(JᵀJ)⁻¹; NaN without spare observations, or where J has lost rank."""
    norms, spare = np.linalg.norm(R, axis=0), rows - len(R)
    if spare > 0 and norms.all() and np.isfinite(norms).all():
        _, values, right = np.linalg.svd(R / norms)
        if values[-1] > 1e-15 * values[0]:
            return math.sqrt(2 * cost / spare) * np.linalg.norm(right.T / values, axis=1) / norms
    return np.full(len(R), np.nan)


class LeastSquares(Problem):
    """Solvers read `initial()`, `residual(p)` and `jacobian(p)`, or the summary `at(p)`."""

    keeps_iterates = True
    first_damping = 1.0  # cautious, since a start may be far off
    floor = 0.0  # a residual norm that counts as zero
    rows: int
    names: Sequence[str]

    @abstractmethod
    def initial(self) -> Array: ...

    @abstractmethod
    def residual(self, p: Array) -> Array: ...

    @abstractmethod
    def jacobian(self, p: Array) -> Array: ...

    @abstractmethod
    def at(self, p: Array) -> Point: ...

    def move(self, p: Array, step: Array) -> Array:
        """p + step, to first order; a problem may bend the step along its own valleys."""
        return p + step

    def progress(self, point: Point) -> tuple[float, float]:
        return progress_of(point.R, point.z, point.p, point.cost, self.floor)

    def scores(self, point: Point) -> Scores:
        stationarity = self.progress(point)[0] if math.isfinite(point.cost) else math.nan
        if stationarity > _STALLED_NEAR_OPTIMUM and _is_level(point.R, point.z, point.cost):
            stationarity = min(stationarity, self._attainable(point))
        return {"objective": point.cost, "stationarity": stationarity}

    def _attainable(self, point: Point) -> float:
        """Stationarity by trial. At a minimum where J is singular, the linear model overpromises."""
        norms = np.maximum(np.linalg.norm(point.R, axis=0), 1e-300)
        step = np.linalg.lstsq(point.R / norms, -point.z, rcond=1e-15)[0] / norms
        costs = [self.at(point.p + 0.25**k * step).cost for k in range(30)]
        return math.sqrt(max(1 - np.nanmin([point.cost, *costs]) / point.cost, 1e-14))

    def score(self, x: Array) -> Scores:
        return self.scores(self.at(np.array(x)))

    def solved(self, scores: Scores) -> bool:
        return scores["stationarity"] <= self.tol

    def accepts(self, scores: Scores) -> bool:
        return scores["stationarity"] <= max(self.tol, _STALLED_NEAR_OPTIMUM)

    def optimum(self) -> Optimum | None:
        """No gap certifies a non-convex problem: this is the default solver's local minimum."""
        from sparsebench.problems.least_squares.levenberg_marquardt import descend_from

        points = islice(descend_from(self, self.best_start(), 0.0), _REFERENCE_STEPS)
        best = min(points, key=lambda point: point.cost)
        return Optimum.lowest_seen(best.cost, 1e3 * self.progress(best)[1] ** 2 / _EPS)

    def own_start(self) -> Array:
        """Where the default solver starts. Looking for a better place is on its clock alone."""
        return self.initial()

    def best_start(self) -> Array:
        return self.initial()

    def describe(self, x: Array) -> Scores:
        point, found = self.at(np.array(x)), {}
        errors = standard_errors(point.R, point.cost, self.rows)
        for name, value, error in zip(self.names, x, errors, strict=True):
            found[f"fit.{name}"], found[f"stderr.{name}"] = float(value), float(error)
        # Tells an edited model from a better minimum of the same one.
        nudges = 0.01 * np.sin(np.arange(1, self.size + 1))
        return {**found, "signature": self.at(self.initial() * (1 + nudges) + nudges).cost}
