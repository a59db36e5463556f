"""Orthogonal matching pursuit, as scikit-learn names it."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import validate_data

from sparsebench.core.arrays import (
    Array,
    as_count,
    as_dense,
    as_floats,
    as_matrix,
    as_number,
    is_sparse,
)
from sparsebench.core.errors import InputError
from sparsebench.core.limits import require_dense
from sparsebench.estimators.base import Linear
from sparsebench.problems.recovery.omp import pursue

_DEFAULT_SHARE = 0.1  # of the columns


class OrthogonalMatchingPursuit(RegressorMixin, Linear):  # type: ignore[misc]
    """Add columns greedily, until there are `n_nonzero_coefs`, or else ‖y - Xw - b‖² ≤ `tol`."""

    def __init__(
        self,
        *,
        n_nonzero_coefs: int | None = None,
        tol: float | None = None,
        fit_intercept: bool = True,
        precompute: Any = "auto",
    ) -> None:
        self.n_nonzero_coefs = n_nonzero_coefs
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.precompute = precompute

    def fit(self, X: Any, y: Any) -> Self:
        """X is n × p, and y has n entries or is n × T."""
        X, y = validate_data(
            self, X, y, accept_sparse="csc", dtype=[np.float64, np.float32], multi_output=True,
            y_numeric=True,
        )  # fmt: skip
        (n, p), y = X.shape, as_floats(y, "y")
        atoms, bound = self._stops(p)
        A, means, level = X, np.zeros(p), np.zeros(y.shape[1:])
        if self.fit_intercept:
            if is_sparse(X):
                require_dense(n * p, "the centred X", "set fit_intercept=False")
            A = as_floats(as_dense(X), "X")
            means, level = A.mean(axis=0), y.mean(axis=0)
            A = A - means
        signals = (y - level).reshape(n, -1).T
        x, _, used, _ = pursue(
            as_matrix(A, "X"), signals, min(atoms or p, n), bound, by_angle=False
        )
        one = 0 if len(signals) == 1 else slice(None)
        self.coef_ = x.astype(X.dtype)[one]
        self.intercept_ = level - self.coef_ @ means if self.fit_intercept else 0.0
        self.n_iter_, self.n_nonzero_coefs_ = used.tolist()[one], atoms
        return self

    def predict(self, X: Any) -> Array:
        return self._decision(X)

    def _stops(self, p: int) -> tuple[int | None, float | None]:
        """The most columns, or the bound on the residual's norm."""
        if self.tol is not None:
            return None, math.sqrt(as_number(self.tol, "tol"))
        if self.n_nonzero_coefs is None:
            return max(int(_DEFAULT_SHARE * p), 1), None
        if not 1 <= as_count(self.n_nonzero_coefs, "n_nonzero_coefs") <= p:
            raise InputError(f"n_nonzero_coefs must be from 1 to {p}, the number of features")
        return self.n_nonzero_coefs, None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
