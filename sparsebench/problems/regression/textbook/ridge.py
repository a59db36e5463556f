"""The weighted ridge regression inside bilevel and IRLS:  min ‖Ax - y‖² + λ Σ (xⱼ / vⱼ)².

p × p form:  (diag(v) AᵀA diag(v) + λI) u = v ⊙ Aᵀy,  x = v ⊙ u.
n × n form:  (A diag(v²) Aᵀ + λI) α = y,  x = v² ⊙ Aᵀα.

y may have a column per task. Unlike the subsolvers' ridge systems, these hold at λ = 0 and at v = 0.
"""

import numpy as np
from scipy.linalg import blas, lapack, svd

from sparsebench.core import limits
from sparsebench.core.arrays import Array, Matrix, as_dense, column_norms, is_sparse
from sparsebench.problems.regression.compiled import full_gram
from sparsebench.problems.regression.design import by_row
from sparsebench.problems.regression.subsolvers.ridge import WAY_OUT, Form, cholesky

_NEGLIGIBLE = 1e-17  # of λ; adding less to it changes no digit
_RANK_CUT = 1e-13  # singular values under this share of the largest are rounding


def _independent_equations(A: Matrix, y: Array) -> tuple[Array, Array]:
    """Equations of full row rank whose solutions are those of least squares."""
    limits.require_dense(3 * A.shape[0] * A.shape[1], "the system at λ = 0", WAY_OUT)
    norms = column_norms(A)
    left, values, right = svd(as_dense(A) / np.where(norms > 0, norms, 1.0), full_matrices=False)
    rank = np.count_nonzero(values > _RANK_CUT * values[0])
    return right[:rank] * norms, by_row(1 / values[:rank], left[:, :rank].T @ y)


class Ridge:
    def __init__(self, A: Matrix, y: Array, lam: float, form: Form = "auto") -> None:
        if lam == 0:
            A, y = _independent_equations(A, y)
            form = "n-by-n"
        n, p = A.shape
        self.A, self.y, self.lam = A, y, lam
        self.by_columns = form == "p-by-p" or (form == "auto" and n >= p)
        size = p if self.by_columns else n
        limits.require_dense(2 * size**2, f"the {size:,} × {size:,} ridge system", WAY_OUT)
        self.at_zero = A.T @ y  # the correlations at x = 0
        self.squared_target = float(np.vdot(y, y))
        if self.by_columns:
            self.gram = full_gram(A).T

    def solve(self, v: Array) -> tuple[Array, Array]:
        """x, and Aᵀ(y - Ax) / λ, which has a limit as λ → 0."""
        if self.by_columns:
            return self._solve_by_columns(v)
        rows = self.A.multiply(v).T.tocsc() if is_sparse(self.A) else (self.A * v).T
        slope = self.A.T @ self._solve(full_gram(rows).T, self.y)
        return by_row(v * v, slope), slope

    def _solve_by_columns(self, v: Array) -> tuple[Array, Array]:
        # Near a sparse solution most vⱼ are too small to change the system in any digit. Leaving
        # them out spares the work, and their products, which are slow subnormal numbers.
        matters = v * v * self.gram.diagonal() > _NEGLIGIBLE * self.lam
        x, kept = np.zeros(self.at_zero.shape), v[matters]
        if len(kept):
            block = self.gram if matters.all() else self.gram.T[matters][:, matters].T
            right_side = by_row(kept, self.at_zero[matters])
            x[matters] = by_row(kept, self._solve(block * kept * kept[:, None], right_side))
        fitted = blas.dsymv(1.0, self.gram, x) if x.ndim == 1 else self.gram @ x
        slope = (self.at_zero - fitted) / self.lam
        x[~matters] = by_row(v * v, slope)[~matters]
        return x, slope

    def _solve(self, system: Array, right_side: Array) -> Array:
        np.einsum("ii->i", system)[:] += self.lam
        return np.asarray(lapack.dpotrs(cholesky(system), right_side)[0])
