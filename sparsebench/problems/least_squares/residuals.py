"""Least squares for a residual given as a Python function."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, as_floats
from sparsebench.core.errors import Diverged, InputError
from sparsebench.core.imports import resolve
from sparsebench.problems.least_squares.differences import Column, Differences, Jacobian, norm
from sparsebench.problems.least_squares.points import DensePoint, Point
from sparsebench.problems.least_squares.problem import LeastSquares

_VANISHED = 1e-100  # of the first residual's norm, or of 1 if that is less
_EXACT = 1e-11  # of the first residual's norm
_HIDING = 1e-7  # rounding of this share of the residual may hide a slope
_SIGN_CHANGES = 0.15  # the share of signs that a scattered point changes


def checked_jacobian(given: Any, shape: tuple[int, int]) -> Array:
    """What a user's function returned, as a matrix; a vector of the right size will do."""
    J = as_floats(given, "the Jacobian")
    if J.shape != shape and not (J.ndim < 2 and J.size == math.prod(shape)):
        raise InputError(f"the Jacobian must have shape {shape}, not {J.shape}")
    return J.reshape(shape)


class Residuals(LeastSquares):
    """A residual function, with its Jacobian or without."""

    def __init__(
        self,
        residual: Callable[..., Any],
        jacobian: Callable[..., Any] | None,
        start: Array,
        bounds: Array | None,
        tol: float,
        names: list[str] | None = None,
    ) -> None:
        super().__init__(names or [f"p{i + 1}" for i in range(len(start))], bounds, tol)
        self._residual, self._jacobian, self._start = residual, jacobian, start
        self.has_jacobian = jacobian is not None
        for name, value, (lower, upper) in zip(self.names, start, self.bounds.T, strict=True):
            if not lower < upper:
                raise InputError(f"the lower bound of {name} must be below its upper bound")
            if not lower <= value <= upper:
                raise InputError(f"{name} starts at {value:g}, outside [{lower:g}, {upper:g}]")
        self.first_residual = as_floats(residual(start.copy()), "the residual").ravel().copy()
        if not self.first_residual.size or not np.isfinite(self.first_residual).all():
            raise InputError("the residual at the start is empty, or contains NaN or infinity")
        self.rows = self.first_residual.size
        self.largest_zero = _EXACT * norm(self.first_residual)
        self.floor = _VANISHED * min(norm(self.first_residual), 1.0)

    def initial(self) -> Array:
        return self._start.copy()

    def raw_residual(self, p: Array) -> Array:
        r = np.array(self._residual(p.copy()))
        if r.dtype.char != "d":
            # Python's own floats turn complex where NumPy's give NaN.
            r = np.where(r.imag == 0, r.real, np.nan) if r.dtype.kind == "c" else r
            r = r.astype(float)
        if r.size != self.rows:
            raise InputError(f"the residual changed its length from {self.rows} to {r.size}")
        return r if r.ndim == 1 else r.ravel()

    def trial_residual(self, p: Array) -> Array:
        """A trial step may leave the model's domain; that only makes it a bad step."""
        try:
            return self.raw_residual(p)
        except InputError:
            raise
        except (ArithmeticError, ValueError):
            return np.full(self.rows, np.nan)
        except TypeError as error:
            if "complex" not in str(error):
                raise
            return np.full(self.rows, np.nan)

    def probe(self, p: Array) -> Array:
        """The residual far from where the user sent us, so no error there is theirs."""
        with contextlib.suppress(Exception):
            return self.raw_residual(p)
        return np.full(self.rows, np.nan)

    def explore(self, p: Array) -> DensePoint | None:
        """Such a point with its Jacobian, if the model has both."""
        with contextlib.suppress(Exception):
            point = self.at(p)
            if math.isfinite(point.cost) and np.isfinite(point.J).all():
                return point
        return None

    def scattered(self, rng: np.random.Generator, decades: float) -> Array:
        """The start, with each parameter scaled by up to so many decades, within its bounds."""
        p = np.where(self._start != 0, self._start, rng.choice([-1.0, 1.0], self.size))
        p *= 10 ** rng.uniform(-decades, decades, self.size)
        p[rng.random(self.size) < _SIGN_CHANGES * min(decades - 0.5, 1)] *= -1
        lower, upper = self.bounds
        inside = lower + rng.random(self.size) * (upper - lower)
        outside = (p < lower) | (p > upper)
        return np.where(outside, np.where(np.isfinite(inside), inside, self._start), p)

    def in_other_units(self, decades: float, powers: Array) -> Array:
        """The start as it would be if x were in units so many decades away, within the bounds.

        Each parameter has a power of x's unit: 1 for a position, -1 for a rate, 0 for an amplitude.
        """
        return np.clip(self._start * 10.0 ** (decades * powers), *self.bounds)

    def differences(self) -> Differences:
        return Differences(self.trial_residual, self.bounds)

    def raw_jacobian(self, p: Array) -> Array:
        return self.at(p).jacobian.matrix if self._jacobian is None else self._given_jacobian(p)

    def _given_jacobian(self, p: Array) -> Array:
        assert self._jacobian is not None
        return checked_jacobian(self._jacobian(p.copy()), (self.rows, self.size)).copy()

    def jacobian_at(
        self, p: Array, raw: Array, differences: Differences, sharp: bool, known: dict[int, Column]
    ) -> tuple[Jacobian, float]:
        """The raw Jacobian, and the noise in the residual."""
        if self._jacobian is None:
            found = differences.jacobian(p, raw, sharp, known)
        else:
            found = Jacobian(self._given_jacobian(p), np.zeros(self.size), True)
        if not math.isfinite(norm(found.matrix.ravel("K"))):
            raise Diverged("the Jacobian is not finite here; try another start")
        return found, differences.noise

    def at(self, p: Array) -> DensePoint:
        return DensePoint(p, self.trial_residual(p), self.loss, self._best_jacobian)

    def _best_jacobian(self, point: DensePoint) -> tuple[Jacobian, float]:
        differences = self.differences()
        found, noise = self.jacobian_at(point.p, point.raw, differences, True, {})
        if len(point.with_jacobian(found, noise).factors.null) and not self.has_jacobian:
            found = differences.lengthened(point.p, point.raw, found)
        return found, noise

    def stationarity_by_trial(self, point: Point) -> float:
        return resolve(f"{__package__}.diagnosis:stationarity_by_trial")(self, point)

    def undetermined(self, point: Point, stationary: bool) -> list[int]:
        assert isinstance(point, DensePoint)
        if (
            stationary
            and not len(point.factors.null)
            and self.progress(point)[1] < _HIDING * norm(point.r)
        ):
            return []
        return resolve(f"{__package__}.diagnosis:undetermined")(self, point, stationary)
