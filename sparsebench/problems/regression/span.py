"""Orthogonal factorisations, for data on which the normal equations lose too many digits."""

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array, Matrix, as_dense, column_norms, is_sparse
from sparsebench.problems.regression.design import by_row

RANK_CUT = 1e-14  # a unit column this near to the span of the others depends on them
_LARGEST_DENSIFIED = 2e7  # entries
_LARGEST_FACTORISATION = 1e11  # np², which is several seconds
_BAND_ENTRIES = 2_000_000


def can_factorise(A: Matrix, count: int) -> bool:
    """Whether a dense copy of so many columns of A is affordable."""
    entries = A.shape[0] * count
    return limits.dense_fits(entries) and (not is_sparse(A) or entries <= _LARGEST_DENSIFIED)


def unit_columns(A: Matrix) -> tuple[Matrix, Array]:
    """A copy of A with columns of norm 1, so that units do not decide its rank, and the divisors."""
    norms = column_norms(A)
    norms[norms == 0] = 1.0
    return (A.multiply(1 / norms).tocsc() if is_sparse(A) else A / norms), norms


class Span:
    """The span of some dense columns, by QR with pivoting."""

    def __init__(self, A: Array) -> None:
        from scipy.linalg import qr

        scaled, self._norms = unit_columns(A)
        Q, R, self._order = qr(scaled, overwrite_a=True, mode="economic", pivoting=True)
        rank = np.count_nonzero(np.abs(R.diagonal()) > 10 * RANK_CUT)
        self.basis, self._rows = Q[:, :rank], R[:rank]
        self._R, self._independent = R[:rank, :rank], self._order[:rank]

    def projection(self, r: Array) -> Array:
        return self.basis @ (self.basis.T @ r)

    def excess(self, r: Array, wanted: Array) -> Array:
        """The least change to take from r, so that the columns' correlations with it are `wanted`."""
        from scipy.linalg import solve_triangular

        if not len(self._R):
            return np.zeros(r.shape)
        scaled = by_row(1 / self._norms, wanted)[self._independent]
        return self.basis @ (self.basis.T @ r - solve_triangular(self._R, scaled, trans="T"))

    def step(self, r: Array) -> Array:
        """A d with the least ‖r - Ad‖."""
        from scipy.linalg import solve_triangular

        step = np.zeros((len(self._norms), *r.shape[1:]))
        if len(self._R):
            step[self._independent] = solve_triangular(self._R, self.basis.T @ r)
        return by_row(1 / self._norms, step)

    def non_negative_step(self, r: Array, x: Array) -> Array:
        """The same, among those with x + d ≥ 0."""
        from scipy.optimize import nnls

        if r.ndim > 1:
            return np.column_stack(
                [self.non_negative_step(*task) for task in zip(r.T, x.T, strict=True)]
            )
        moved = np.zeros(len(x))
        if len(self._R):
            target = r @ self.basis + self._rows @ (x * self._norms)[self._order]
            moved[self._order] = nnls(self._rows, target, maxiter=100 + 30 * len(x))[0]
        return moved / self._norms - x


def fewer_rows(A: Matrix, y: Array) -> tuple[Array, Array]:
    """Few rows with the same ‖Ax - y‖ for every x, by QR of [A y], a band of rows at a time."""
    n, p = A.shape
    rows = A.tocsr() if is_sparse(A) else A
    height = max(4 * p, _BAND_ENTRIES // p)
    R = np.empty((0, p + y.size // n))
    for top in range(0, n, height):
        band = np.column_stack([as_dense(rows[top : top + height]), y[top : top + height]])
        R = np.asarray(np.linalg.qr(np.vstack([R, band]), mode="r"))
    return np.asfortranarray(R[:, :p]), R[:, p:].reshape(-1, *y.shape[1:]).copy()


def dense_form(A: Matrix, y: Array) -> tuple[Array, Array] | None:
    """Dense equations with the same ‖Ax - y‖ for every x, if they are affordable."""
    n, p = A.shape
    if can_factorise(A, p):
        return as_dense(A), y
    affordable = n * p * p <= _LARGEST_FACTORISATION and limits.dense_fits(6 * p * p)
    return fewer_rows(A, y) if n > p and affordable else None
