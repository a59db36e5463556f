"""Systems (G + diag(ρ)) Δ = b, where G is the Hessian on some slots of the working set.

p × p form:  the system as it stands, by Cholesky's method or conjugate gradients.
n × n form:  with G = BᵀB and D = 1/ρ,  Δ = Db - DBᵀ(I + BDBᵀ)⁻¹BDb.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy.linalg import blas, lapack

from sparsebench.core import limits
from sparsebench.core.arrays import Array
from sparsebench.core.errors import Diverged
from sparsebench.problems.regression.design import by_row
from sparsebench.problems.regression.subsolvers.hessians import Hessian

Form = Literal["auto", "p-by-p", "n-by-n"]

WAY_OUT = "use the working-set solver"
_FLOP_COST = 0.04  # nanoseconds, in a factorisation or a matrix product
_CALL_COST = 15_000  # of the Python in one step of conjugate gradients
_PRODUCT_ENTRY_COST = 0.1  # in a product with the Gram matrix
_PRECONDITIONED_COST = 3  # of a step with two triangular solves, next to one without
_TYPICAL_STEPS = 6  # of conjugate gradients
_MOST_STEPS = 1000
_LEAST_ROW_RIDGE = 1e-7  # the n × n form subtracts terms of size 1/ρ
_SMALL = 60  # slots, for which the form hardly matters


def cholesky(system: Array) -> Array:
    """The factor of a column-major matrix's upper triangle."""
    diagonal = np.einsum("ii->i", system)
    # Near a sparse solution with λ ≈ 0, rounding can cost the system its definiteness.
    for jitter in (1e-15, 1e-13, 1e-11, 1e-9, 1e-7, 1e-5, 1e-3):
        factor, failed = lapack.dpotrf(system)
        if not failed:
            return np.asarray(factor)
        diagonal += jitter * diagonal
    raise Diverged("the ridge system broke down; try a smaller step")


class Ridge(ABC):
    factor_cost: float
    least_ridge = 1e-13  # of ρ over the diagonal, for which a solve still has some digits

    def __init__(self, diagonal: Array) -> None:
        self.diagonal = diagonal

    @abstractmethod
    def product(self, x: Array) -> Array:
        """Gx."""

    @abstractmethod
    def factorise(self, rho: Array) -> None: ...

    @abstractmethod
    def solve(self, b: Array) -> Array:
        """For the ρ last factorised."""

    @abstractmethod
    def inverse_parts(self) -> tuple[Array, float, Array]:
        """d, a sign and W, with (G + diag(ρ))⁻¹ = diag(d) + sign WᵀW."""

    @abstractmethod
    def inverse_form(self, U: Array) -> Array:
        """Uᵀ (G + diag(ρ))⁻¹ U."""

    def solve_within(self, rho: Array, b: Array, accuracy: float) -> Array:
        """A residual of `accuracy` times b's will do."""
        self.factorise(rho)
        return self.solve(b)


class RowRidge(Ridge):
    least_ridge = _LEAST_ROW_RIDGE

    def __init__(self, hessian: Hessian, slots: Array) -> None:
        super().__init__(hessian.diagonal[slots])
        self._columns = hessian.explicit(slots)  # Bᵀ
        self.factor_cost = row_form_cost(hessian.design.n, len(slots))

    def product(self, x: Array) -> Array:
        return self._columns @ (self._columns.T @ x)

    def factorise(self, rho: Array) -> None:
        self._D = 1 / rho
        system = blas.dsyrk(1.0, by_row(np.sqrt(self._D), self._columns).T)
        np.einsum("ii->i", system)[:] += 1.0
        # Products with the inverse factor are several times quicker than triangular solves.
        self._half = lapack.dtrtri(cholesky(system), overwrite_c=True)[0]

    def solve(self, b: Array) -> Array:
        free = by_row(self._D, b)
        held = self._columns.T @ free
        return free - by_row(self._D, self._columns @ (self._half @ (self._half.T @ held)))

    def inverse_parts(self) -> tuple[Array, float, Array]:
        return self._D, -1.0, blas.dtrmm(1.0, self._half, self._columns.T, trans_a=True) * self._D

    def inverse_form(self, U: Array) -> Array:
        free = by_row(self._D, U)
        held = self._half.T @ (self._columns.T @ free)
        return U.T @ free - held.T @ held


class ColumnRidge(Ridge):
    """Conjugate gradients are preconditioned by the last factor, while that is cheaper than a new
    one. The system is scaled to a unit diagonal, which takes up most of the change in ρ."""

    def __init__(self, hessian: Hessian, slots: Array) -> None:
        super().__init__(hessian.diagonal[slots])
        self._hessian, self._slots = hessian, slots
        size = len(slots)
        self._factor: Array | None = None
        self._gram: Array | None = None
        self._spent = 0.0  # on conjugate gradients, since the last factorisation
        self.factor_cost = column_form_cost(size) + hessian.gram_cost()
        if not hessian.gram_fits():
            self.factor_cost = math.inf
        self._product_cost = min(_PRODUCT_ENTRY_COST * size**2, hessian.sweep_cost())
        if hessian.gram_fits() and self._product_cost < hessian.sweep_cost():
            self._gram = hessian.block(slots)

    def product(self, x: Array) -> Array:
        if self._gram is None:
            return self._hessian.product(self._slots, x, self._slots)
        return blas.dsymv(1.0, self._gram.T, x) if x.ndim == 1 else self._gram @ x

    def factorise(self, rho: Array) -> None:
        gram = self._hessian.block(self._slots) if self._gram is None else self._gram
        self._scales = 1 / np.sqrt(self.diagonal + rho)
        system = gram * self._scales
        system *= self._scales[:, None]
        np.einsum("ii->i", system)[:] += rho * self._scales**2
        self._factor = cholesky(system.T)
        self._spent = 0.0
        self.factor_cost = column_form_cost(len(rho))

    def solve(self, b: Array) -> Array:
        return self._precondition(self._scales, b)

    def inverse_parts(self) -> tuple[Array, float, Array]:
        return np.zeros(len(self._scales)), 1.0, lapack.dtrtri(self._factor)[0].T * self._scales

    def inverse_form(self, U: Array) -> Array:
        half = blas.dtrsm(1.0, self._factor, by_row(self._scales, U), trans_a=True)
        return half.T @ half

    def _precondition(self, scales: Array, b: Array) -> Array:
        b = by_row(scales, b)
        if self._factor is not None and b.ndim == 1:
            b = blas.dtrsv(self._factor, blas.dtrsv(self._factor, b, trans=1))
        elif self._factor is not None:
            b = lapack.dpotrs(self._factor, b)[0]
        return by_row(scales, b)

    def solve_within(self, rho: Array, b: Array, accuracy: float) -> Array:
        step_cost = _CALL_COST + self._product_cost * b.size / len(b)
        if self._factor is not None:
            step_cost *= _PRECONDITIONED_COST
        if self._spent + _TYPICAL_STEPS * step_cost > self.factor_cost:
            return super().solve_within(rho, b, accuracy)
        scales = 1 / np.sqrt(self.diagonal + rho)
        most = int(min((self.factor_cost - self._spent) / step_cost, _MOST_STEPS))
        solution, residual, steps = conjugate_gradients(
            lambda v: self.product(v) + by_row(rho, v),
            lambda v: self._precondition(scales, v),
            b,
            accuracy,
            most,
        )
        self._spent += steps * step_cost
        if steps == most < _MOST_STEPS:  # they have cost as much as a new factor
            solution += super().solve_within(rho, residual, accuracy)
        return solution


def conjugate_gradients(
    product: Callable[[Array], Array], precondition: Callable[[Array], Array], b: Array,
    accuracy: float, most: int,
) -> tuple[Array, Array, int]:  # fmt: skip
    """The solution, its residual and the steps taken. SciPy's has too much overhead for these."""
    solution, residual = np.zeros(b.shape), b.copy()
    direction = precondition(residual)
    first = size = float(np.vdot(residual, direction))
    for steps in range(most):
        if size <= accuracy**2 * first:
            return solution, residual, steps
        image = product(direction)
        if not (curvature := float(np.vdot(direction, image))) > 0:
            return solution, residual, steps
        solution += size / curvature * direction
        residual -= size / curvature * image
        preconditioned = precondition(residual)
        size, last_size = float(np.vdot(residual, preconditioned)), size
        direction = preconditioned + size / last_size * direction
    return solution, residual, most


def row_form_cost(rows: int, size: int) -> float:
    return _FLOP_COST * rows**2 * (size + rows / 3) + 2.0 * rows * size


def column_form_cost(size: int) -> float:
    return _FLOP_COST * size**3 / 3 + 4.0 * size**2


def ridge_on(hessian: Hessian, slots: Array, form: Form = "auto") -> Ridge:
    rows, size = hessian.design.n, len(slots)
    if form == "auto":
        cheaper = row_form_cost(rows, size) < column_form_cost(size) + hessian.gram_cost()
        suits = size > max(rows, _SMALL) and hessian.gram_fits() and not hessian.is_ill_conditioned
        form = "n-by-n" if cheaper and suits else "p-by-p"
    if form == "p-by-p":
        return ColumnRidge(hessian, slots)
    limits.require_dense(rows * (2 * rows + size), f"the {rows:,} × {rows:,} ridge system", WAY_OUT)
    return RowRidge(hessian, slots)
