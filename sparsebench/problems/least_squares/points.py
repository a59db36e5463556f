"""A point of a least-squares problem, and the linear model around it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from sparsebench.core.arrays import Array
from sparsebench.kernels import cholesky, orthogonal, vectors
from sparsebench.kernels.jit import jit
from sparsebench.problems.least_squares.differences import Column, Jacobian, norm
from sparsebench.problems.least_squares.losses import Loss

_EXACT_CUT = 1e-15  # singular values below this are rounding, however exact the Jacobian is
_CLEAR_CUT = 1e-12  # the least error assumed of a column, when QR alone is to show full rank
_SAFETY = 2.0  # a direction counts if its singular value is so many times its error


class Point(Protocol):
    """Near p, ‖r(p + d)‖² is ‖r‖² - ‖z‖² + ‖z + Rd‖². R is k × k, so J need not be stored."""

    @property
    def p(self) -> Array: ...

    @property
    def cost(self) -> float: ...

    @property
    def R(self) -> Array: ...

    @property
    def z(self) -> Array: ...


class Factors(NamedTuple):
    """J = basis @ R[:rank], without the directions that J's own error could account for."""

    R: Array
    basis: Array
    null: Array  # those directions, a row each
    norms: Array  # of J's columns

    @property
    def rank(self) -> int:
        return self.basis.shape[1]


@jit
def _gram_schmidt(columns: Array, errors: Array) -> tuple[Array, Array, bool]:
    """Make the rows of `columns` orthonormal. Returns R, their norms, and whether the rank is full."""
    k = len(columns)
    R, norms, coordinates = np.zeros((k, k)), np.empty(k), np.empty(k)
    for j in range(k):
        column = columns[j]
        norms[j] = math.sqrt(vectors.dot(column, column))
        orthogonal.project_out(columns, j, column, coordinates)
        R[j, j] = math.sqrt(vectors.dot(column, column))
        for i in range(len(column)):
            column[i] /= R[j, j]
        for a in range(j):
            R[a, j] = coordinates[a]
    inverse, growth = cholesky.invert(R), 0.0
    for j in range(k):
        growth += vectors.dot(inverse[j], inverse[j]) * (norms[j] * (errors[j] + _CLEAR_CUT)) ** 2
    return R, norms, _SAFETY**2 * growth < 1


def factorise(J: Array, errors: Array) -> Factors:
    """By QR or, if the rank is in doubt, by an SVD of the columns scaled to unit norm."""
    rows, k = J.shape
    basis = np.array(J.T, order="C")
    R, norms, full_rank = _gram_schmidt(basis, errors)
    if full_rank:
        return Factors(R, basis.T, R[:0], norms)
    divisors = np.where(norms > 0, norms, 1.0)
    left, values, right, _ = lapack.dgesvd(J / divisors, full_matrices=rows < k, overwrite_a=True)
    direction_errors = np.sqrt(right**2 @ errors**2)
    real = np.zeros(k, bool)
    real[: len(values)] = values > _SAFETY * direction_errors[
        : len(values)
    ] + _EXACT_CUT * math.sqrt(rows)
    kept, R = real[: len(values)], np.zeros((k, k))
    R[: kept.sum()] = values[kept, None] * right[real] * norms
    return Factors(R, left[:, kept], right[~real] / divisors, norms)


class DensePoint:
    """A point that keeps its residual. Its Jacobian is found on first use.

    `find` gives the Jacobian of `raw`, the residual before the loss, and the noise in that.
    """

    # Using any of these finds them all.
    jacobian: Jacobian
    noise: float
    J: Array  # of r
    factors: Factors
    R: Array
    z: Array

    def __init__(
        self,
        p: Array,
        raw: Array,
        loss: Loss,
        find: Callable[["DensePoint"], tuple[Jacobian, float]],
    ) -> None:
        self.p, self.raw, self.loss, self._find = p, raw, loss, find
        self.r = loss.fold(raw)
        length = norm(self.r)
        self.cost = 0.5 * length * length

    def __getattr__(self, name: str) -> Any:
        if name not in DensePoint.__annotations__:
            raise AttributeError(name)
        self.jacobian, self.noise = self._find(self)
        self.J = self.loss.fold_jacobian(self.raw, self.jacobian.matrix)
        self.factors = factorise(self.J, self.jacobian.errors)
        self.R, self.z = self.factors.R, self.coordinates(self.r)
        return vars(self)[name]

    def columns(self, which: list[int]) -> dict[int, Column]:
        matrix, errors, _ = self.jacobian
        return {j: Column(matrix[:, j], float(errors[j])) for j in which}

    def coordinates(self, r: Array) -> Array:
        """A residual's part in the range of J, in the coordinates of z."""
        z = r @ self.factors.basis
        return z if len(z) == len(self.p) else np.concatenate([z, np.zeros(len(self.p) - len(z))])

    def with_jacobian(self, jacobian: Jacobian, noise: float) -> "DensePoint":
        return DensePoint(self.p, self.raw, self.loss, lambda _: (jacobian, noise))
