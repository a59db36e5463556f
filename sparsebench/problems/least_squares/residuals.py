"""Least squares for a residual given as a Python function."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, as_floats
from sparsebench.core.errors import Diverged, InputError
from sparsebench.problems.least_squares.differences import central_differences, if_linear
from sparsebench.problems.least_squares.problem import LeastSquares, Point

_EXACT_CUT = 1e-14


class Residuals(LeastSquares):
    """A residual function, with its Jacobian or without."""

    def __init__(
        self,
        residual: Callable[..., Any],
        jacobian: Callable[..., Any] | None,
        start: Array,
        tol: float,
    ) -> None:
        self._residual, self._jacobian, self._start, self.tol = residual, jacobian, start, tol
        self.size = len(start)
        self.names = [f"p{i + 1}" for i in range(self.size)]
        # A singular value below this share of the largest is the Jacobian's own error.
        self.rank_cut = 1e-10 if jacobian is None else _EXACT_CUT
        first = as_floats(residual(start.copy()), "the residual")
        if not first.size or not np.isfinite(first).all():
            raise InputError("the residual at the start is empty, or contains NaN or infinity")
        self.rows = first.size
        self.floor = 1e-40 * float(np.linalg.norm(first))

    def initial(self) -> Array:
        return self._start.copy()

    def residual(self, p: Array) -> Array:
        r = np.array(self._residual(p.copy()), dtype=float).ravel()
        if r.size != self.rows:
            raise InputError(f"the residual changed its length from {self.rows} to {r.size}")
        return r

    def trial_residual(self, p: Array) -> Array:
        """A trial step may leave the model's domain; that only makes it a bad step."""
        try:
            return self.residual(p)
        except (ArithmeticError, ValueError) as error:
            if isinstance(error, InputError) or not (
                isinstance(error, ArithmeticError) or "domain" in str(error)
            ):
                raise
            return np.full(self.rows, np.nan)

    def jacobian(self, p: Array, r: Array | None = None) -> Array:
        if self._jacobian is None:
            return central_differences(self.trial_residual, p, self.residual(p) if r is None else r)
        J = as_floats(self._jacobian(p.copy()), "the Jacobian")
        if J.shape != (self.rows, self.size) and not (
            J.ndim < 2 and J.size == self.rows * self.size
        ):
            raise InputError(
                f"the Jacobian must have shape {(self.rows, self.size)}, not {J.shape}"
            )
        return J.reshape(self.rows, self.size)

    def at(self, p: Array) -> Point:
        return _ResidualPoint(self, p)


def _scaled_svd(J: Array) -> tuple[Array, Array, Array, Array]:
    """The columns' norms, and the SVD with those divided out."""
    norms = np.sqrt(np.einsum("ij,ij->j", J, J))
    if not np.isfinite(norms).all():
        raise Diverged("the Jacobian is not finite here; try another start")
    return norms, *np.linalg.svd(J / np.where(norms > 0, norms, 1.0), full_matrices=False)


class _ResidualPoint:
    """The Jacobian is found on first use, so a rejected step costs one residual."""

    def __init__(self, problem: Residuals, p: Array) -> None:
        self.problem, self.p, self.r = problem, p, problem.trial_residual(p)
        self.cost = 0.5 * float(self.r @ self.r)

    @functools.cached_property
    def _factors(self) -> tuple[Array, Array, Array]:
        J, k = self.problem.jacobian(self.p, self.r), len(self.p)
        norms, left, values, right = _scaled_svd(J)
        cut = self.problem.rank_cut
        if values[-1] <= cut * values[0] and cut > _EXACT_CUT:
            exact = if_linear(self.problem.trial_residual, self.p, J)
            if exact is not None:
                (norms, left, values, right), cut = _scaled_svd(exact), _EXACT_CUT
        rank = np.count_nonzero(values > cut * values[0])
        R, z = np.zeros((k, k)), np.zeros(k)
        R[:rank], z[:rank] = values[:rank, None] * right[:rank] * norms, self.r @ left[:, :rank]
        return R, z, left[:, :rank]

    @property
    def R(self) -> Array:
        return self._factors[0]

    @property
    def z(self) -> Array:
        return self._factors[1]

    def bend(self, step: Array) -> Array | None:
        R, _, basis = self._factors
        fraction, change = 0.1, np.zeros(len(step))
        change[: basis.shape[1]] = (
            self.problem.trial_residual(self.p + fraction * step) - self.r
        ) @ basis
        return 2 / fraction * (change / fraction - R @ step)
