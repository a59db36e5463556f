"""Nonlinear least squares, as every solver sees it, and the rule for when a fit has converged."""

import copy
import functools
import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.errors import BadIterate, Skip
from sparsebench.core.imports import resolve
from sparsebench.core.optimum import Optimum
from sparsebench.core.problem import Problem, Scores
from sparsebench.problems.least_squares.losses import Loss
from sparsebench.problems.least_squares.points import DensePoint, Point
from sparsebench.problems.least_squares.steps import bounded_step, progress_of
from sparsebench.problems.least_squares.uncertainty import Uncertainty, uncertainty_of

_EPS = float(np.finfo(float).eps)
STALLED_NEAR_OPTIMUM = 1e-5  # about the least stationarity that comparing costs can resolve
SOLVED_TO_ROUNDING = 4  # a residual's norm, in roundings


@functools.cache
def _unbounded(size: int) -> Array:
    return np.outer([-np.inf, np.inf], np.ones(size))


class Verdict(NamedTuple):
    point: Point
    stationarity: float
    undetermined: list[int]  # parameters

    @property
    def converged(self) -> bool:
        return self.stationarity <= STALLED_NEAR_OPTIMUM and not self.undetermined

    def scores(self) -> Scores:
        return {
            "objective": self.point.cost,
            "stationarity": self.stationarity,
            "undetermined": len(self.undetermined),
        }


class LeastSquares(Problem):
    """Solvers read `initial()`, `residual(p)` and `jacobian(p)`, or the summary `at(p)`.

    The residual has any sigma and robust loss folded in, and p holds only the free parameters.
    """

    keeps_iterates = True
    first_radius = 1.0  # of the trust region, relative to the residual's norm
    floor = 0.0  # a residual norm that counts as zero
    largest_zero = math.inf  # past this, even a residual that is all rounding is no exact fit
    loss = Loss()
    absolute_errors = False  # whether the residuals are already in standard deviations
    settled: Verdict | None = None  # where the default solver ended, to spare judging it again
    rows: int

    def __init__(self, names: Sequence[str], bounds: Array | None, tol: float) -> None:
        self.names, self.size, self.tol = names, len(names), tol
        self.is_bounded = bounds is not None and bool(np.isfinite(bounds).any())
        self.bounds = _unbounded(self.size) if bounds is None else bounds

    @abstractmethod
    def initial(self) -> Array: ...

    @abstractmethod
    def raw_residual(self, p: Array) -> Array:
        """Before the loss."""

    @abstractmethod
    def raw_jacobian(self, p: Array) -> Array: ...

    @abstractmethod
    def at(self, p: Array) -> Point: ...

    def residual(self, p: Array) -> Array:
        return self.loss.fold(self.raw_residual(p))

    def jacobian(self, p: Array) -> Array:
        J = self.raw_jacobian(p)
        return J if self.loss.name == "linear" else self.loss.fold_jacobian(self.raw_residual(p), J)

    def features(self) -> set[str]:
        features = {"bounds"} if self.is_bounded else set()
        return features if self.loss.name == "linear" else features | {"loss"}

    def inputs(self) -> dict[str, Any]:
        raise Skip("this problem cannot be sent to a program")

    def with_loss(self, loss: Loss) -> "LeastSquares":
        other = copy.copy(self)
        other.loss, other.settled = loss, None
        return other

    def move(self, p: Array, step: Array) -> Array:
        """p + step, to first order; a problem may bend the step along its own valleys."""
        if not self.is_bounded:
            return p + step
        moved, (lower, upper) = p + step, self.bounds
        # A step to a bound must land on it, whatever the rounding.
        slack = 4 * _EPS * np.abs(step)
        return np.where(
            moved - slack <= lower, lower, np.where(moved + slack >= upper, upper, moved)
        )

    def free_at(self, point: Point) -> Array:
        """Which parameters do not press on a bound."""
        gradient, (lower, upper) = point.z @ point.R, self.bounds
        return ~(((point.p <= lower) & (gradient > 0)) | ((point.p >= upper) & (gradient < 0)))

    def progress(self, point: Point) -> tuple[float, float]:
        """Stationarity, and the part of the residual's norm that is noise."""
        z, noise = point.z, point.noise if isinstance(point, DensePoint) else 0.0
        if self.is_bounded and not (free := self.free_at(point)).all():
            R, unbounded = point.R * free, _unbounded(self.size)
            z = R @ bounded_step(R, z, point.p, unbounded, np.zeros(self.size), np.inf)[0]
        # In a noisy model, a gain that comparing costs cannot show is none.
        unseen = math.sqrt(4 * noise * math.sqrt(2 * point.cost / self.rows))
        stationarity, blur = progress_of(
            point.R, z, point.p, point.cost, self.floor + noise + unseen
        )
        return stationarity, blur - unseen

    def judge(self, point: Point, explain: bool = False) -> Verdict:
        """With `explain`, look for undetermined parameters even if the point is not stationary."""
        if not math.isfinite(point.cost):
            return Verdict(point, math.nan, [])
        stationarity, noise = self.progress(point)
        if math.sqrt(2 * point.cost) <= min(SOLVED_TO_ROUNDING * noise, self.largest_zero):
            return Verdict(point, 0.0, [])
        if stationarity > STALLED_NEAR_OPTIMUM:
            stationarity = min(stationarity, self.stationarity_by_trial(point))
        stationary = stationarity <= max(self.tol, STALLED_NEAR_OPTIMUM)
        lost = self.undetermined(point, stationary) if stationary or explain else []
        return Verdict(point, stationarity, lost)

    def stationarity_by_trial(self, point: Point) -> float:
        """At a minimum where J is singular the linear model overpromises, and trials must decide."""
        return math.inf

    def undetermined(self, point: Point, stationary: bool) -> list[int]:
        return []

    def verdict_at(self, x: Array, explain: bool = False) -> Verdict:
        if self.settled is not None and np.array_equal(self.settled.point.p, x):
            return self.settled
        return self.judge(self.at(np.array(x)), explain)

    def score(self, x: Array) -> Scores:
        if self.is_bounded and ((x < self.bounds[0]) | (x > self.bounds[1])).any():
            raise BadIterate("an iterate is outside the bounds")
        return self.verdict_at(x).scores()

    def solved(self, scores: Scores) -> bool:
        return scores["stationarity"] <= self.tol and not scores["undetermined"]

    def accepts(self, scores: Scores) -> bool:
        stationary = scores["stationarity"] <= max(self.tol, STALLED_NEAR_OPTIMUM)
        return stationary and not scores["undetermined"]

    def explain(self, x: Array) -> str:
        verdict = self.verdict_at(x, explain=True)
        names = ", ".join(self.names[j] for j in verdict.undetermined)
        if not names:
            return ""
        if not verdict.point.R.any():
            return f"the model has no slope in {names} here; start where it overlaps the data"
        return (
            f"the data do not determine {names} here, on a plateau or in a valley to infinity; "
            "start nearer the answer, bound or fix them, or use a simpler model"
        )

    def optimum(self) -> Optimum | None:
        """No gap certifies a non-convex problem: this is the default solver's local minimum."""
        best = resolve(f"{__package__}.levenberg_marquardt:best_fit")(self).point
        return Optimum.lowest_seen(best.cost, 1e3 * self.progress(best)[1] ** 2 / _EPS)

    def uncertainty(self, x: Array) -> Uncertainty:
        point = (
            self.settled.point
            if self.settled is not None and self.settled.point.p is x
            else self.at(np.array(x))
        )
        return uncertainty_of(point, self.rows, self.absolute_errors)

    def describe(self, x: Array) -> Scores:
        # The signature tells an edited model from a better minimum of the same one.
        nudges = 0.01 * np.sin(np.arange(1, self.size + 1))
        start = self.initial()
        found = {"signature": self.at(self.move(start, (start + 1) * nudges)).cost}
        return {**self.fit_columns(x, self.uncertainty(x)), **found}

    def fit_columns(self, x: Array, uncertainty: Uncertainty) -> Scores:
        found = {"chi2": uncertainty.chi2, "dof": uncertainty.dof}
        if self.loss.name != "linear":
            found["loss_scale_used"] = self.loss.scale
        for j, name in enumerate(self.names):
            found[f"fit.{name}"] = float(x[j])
            found[f"stderr.{name}"] = float(uncertainty.stderr[j])
        return found

    def uncertainty_exhibits(self, uncertainty: Uncertainty, shown: slice) -> dict[str, Array]:
        arrays = {"covariance": uncertainty.covariance, "free": np.array(self.names, dtype=str)}
        if uncertainty.weights is not None:
            arrays["weights"] = uncertainty.weights[shown]
        return arrays
