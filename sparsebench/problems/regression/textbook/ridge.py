"""The weighted ridge regression inside bilevel and IRLS:  min ‖Ax - y‖² + λ Σ (xⱼ / vⱼ)².

p × p form:  (diag(v) AᵀA diag(v) + λI) u = v ⊙ Aᵀy,  x = v ⊙ u.
n × n form:  (A diag(v²) Aᵀ + λI) α = y,  x = v² ⊙ Aᵀα.
"""

from typing import Literal

import numpy as np
from scipy.linalg import blas, lapack, svd

from sparsebench.core import limits
from sparsebench.core.arrays import Array, Matrix, as_dense, column_norms, is_sparse
from sparsebench.core.errors import Diverged

Form = Literal["auto", "p-by-p", "n-by-n"]

_NEGLIGIBLE = 1e-17
_WAY_OUT = "use the working-set solver"


def _upper_gram(A: Matrix) -> Array:
    """AᵀA, column-major; only the upper triangle is certain to be filled."""
    if is_sparse(A):
        return np.asarray((A.T @ A).toarray(order="F"))
    if A.flags.f_contiguous:
        return np.asarray(blas.dsyrk(1.0, A, trans=1))
    return np.asarray(blas.dsyrk(1.0, A.T))


def _independent_equations(A: Matrix, y: Array) -> tuple[Array, Array]:
    """Equations of full row rank whose solutions are those of least squares."""
    limits.require_dense(3 * A.shape[0] * A.shape[1], "the system at λ = 0", _WAY_OUT)
    norms = column_norms(A)
    left, values, right = svd(as_dense(A) / np.where(norms > 0, norms, 1.0), full_matrices=False)
    rank = np.count_nonzero(values > 1e-13 * values[0])
    return right[:rank] * norms, left[:, :rank].T @ y / values[:rank]


class Ridge:
    def __init__(self, A: Matrix, y: Array, lam: float, form: Form = "auto") -> None:
        if lam == 0:
            (A, y), form = _independent_equations(A, y), "n-by-n"
        n, p = A.shape
        self.A, self.y, self.lam = A, y, lam
        self.by_columns = form == "p-by-p" or (form == "auto" and n >= p)
        size = p if self.by_columns else n
        limits.require_dense(2 * size**2, f"the {size:,} × {size:,} ridge system", _WAY_OUT)
        self.at_zero, self.squared_target = A.T @ y, float(y @ y)
        if self.by_columns:
            self.gram = _upper_gram(A)

    def solve(self, v: Array) -> tuple[Array, Array]:
        """x, and Aᵀ(y - Ax) / λ, which has a limit as λ → 0."""
        if self.by_columns:
            return self._solve_by_columns(v)
        weighted = self.A.multiply(v).tocsc() if is_sparse(self.A) else self.A * v
        slope = self.A.T @ self._solve(_upper_gram(weighted.T), self.y)
        return v * v * slope, slope

    def _solve_by_columns(self, v: Array) -> tuple[Array, Array]:
        # Near a sparse solution most vⱼ are too small to change the system in any digit. Leaving
        # them out spares the work, and their products, which are slow subnormal numbers.
        counts = v * v * self.gram.diagonal() > _NEGLIGIBLE * self.lam
        if counts.all():
            x = v * self._solve(self.gram * v * v[:, None], v * self.at_zero)
            return x, (self.at_zero - blas.dsymv(1.0, self.gram, x)) / self.lam
        x, kept = np.zeros(len(v)), v[counts]
        if len(kept):
            block = self.gram.T[counts][:, counts].T
            x[counts] = kept * self._solve(
                block * kept * kept[:, None], kept * self.at_zero[counts]
            )
        slope = (self.at_zero - blas.dsymv(1.0, self.gram, x)) / self.lam
        return np.where(counts, x, v * v * slope), slope

    def _solve(self, system: Array, right_side: Array) -> Array:
        diagonal = np.einsum("ii->i", system)
        diagonal += self.lam
        # Near a sparse solution with λ ≈ 0, rounding can cost the system its definiteness.
        for jitter in (1e-15, 1e-13, 1e-11, 1e-9):
            _, solution, failed = lapack.dposv(system, right_side)
            if not failed:
                return np.asarray(solution)
            diagonal += jitter * diagonal.max()
        raise Diverged("the ridge system broke down; try a smaller step")
