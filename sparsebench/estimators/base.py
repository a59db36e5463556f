"""What the estimators share: scikit-learn's input checks and scaling, and one fit per target."""

import contextlib
import numbers
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn import exceptions
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsebench.core.arrays import Array, Matrix, as_count, as_floats, as_matrix, as_number
from sparsebench.core.errors import ConvergenceWarning, InputError
from sparsebench.problems.regression.api import solve_posed
from sparsebench.problems.regression.losses import Loss, Squared
from sparsebench.problems.regression.options import Options, pose
from sparsebench.problems.regression.path import Grid
from sparsebench.problems.regression.problem import Regression

# The last digits cost our solvers little, so a fit is this accurate whatever `tol` allows.
FIT_TOL, _TIGHTEST_TOL = 1e-10, 1e-13
_SPARSE_FORMATS = "csc", "csr", "coo"


class Solved(NamedTuple):
    """For one target. The gap is in scikit-learn's scaling."""

    x: Array
    intercept: Any
    gap: float
    iterations: int


class Linear(BaseEstimator):  # type: ignore[misc]
    coef_: Array
    intercept_: Any

    def _decision(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse=_SPARSE_FORMATS, reset=False)
        return X @ self.coef_.T + self.intercept_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class Penalised(Linear):
    """A subclass says how y becomes targets, and how their solutions become attributes."""

    _loss: type[Loss] = Squared

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is n × p: an array, a data frame or a sparse matrix. Weights count as repeated rows."""
        X, y, targets = self._validated(X, y)
        grid = grid_of(np.array([as_number(self.alpha, "alpha")]), self._setting("l1_ratio", 1))
        rounds = as_count(self.max_iter, "max_iter")
        solved = []
        with as_scikit_learns_warnings():
            for problem in self._problems(X, targets, sample_weight):
                total = problem.design.total_weight
                problem.set_penalty(total * grid.lams[0], total * grid.l2s[0])
                found = solve_posed(problem, max_iterations=rounds)
                solved.append(Solved(found.x, found.intercept, found.gap / total, found.iterations))
        self._keep(solved, y, X.dtype)
        return self

    def _validated(self, X: Any, y: Any) -> tuple[Matrix, Array, list[Array]]:
        """X, y, and the target of each problem to solve."""
        raise NotImplementedError

    def _keep(self, solved: Sequence[Solved], y: Array, dtype: Any) -> None:
        raise NotImplementedError

    def _checked(self, X: Any, y: Any, **checks: Any) -> tuple[Matrix, Array]:
        return validate_data(
            self, X, y, accept_sparse=_SPARSE_FORMATS, dtype=[np.float64, np.float32], **checks
        )

    def _setting(self, name: str, default: Any) -> Any:
        """A parameter that only some estimators have."""
        return getattr(self, name, default)

    def _options(self, p: int) -> Options:
        return Options(
            intercept=self.fit_intercept,
            positive=self._setting("positive", False),
            standardize=self.standardize,
        )

    def _problems(self, X: Matrix, targets: list[Array], sample_weight: Any) -> list[Regression]:
        A, (n, p) = as_matrix(X, "X"), X.shape
        options = self._options(p)._replace(weights=_row_weights(sample_weight, n))
        tol = min(max(as_number(self.tol, "tol"), _TIGHTEST_TOL), FIT_TOL)
        return [
            pose(A, target, self._loss, options._replace(x0=start), tol)
            for target, start in zip(targets, self._starts(targets, p), strict=True)
        ]

    def _starts(self, targets: list[Array], p: int) -> Sequence[Array | None]:
        """The last fit's coefficients, if they are wanted and are of this problem's size."""
        shape = (len(targets), *targets[0].shape[1:], p)
        last = getattr(self, "coef_", None) if self._setting("warm_start", False) else None
        if last is None or np.size(last) != np.prod(shape):
            return [None] * len(targets)
        return [start.T for start in np.reshape(last, shape)]


def grid_of(alphas: Array, l1_ratio: Any) -> Grid:
    """λ and l2 for a total weight of 1."""
    if (share := as_number(l1_ratio, "l1_ratio")) > 1:
        raise InputError(f"l1_ratio must be between 0 and 1, not {l1_ratio!r}")
    return Grid(alphas * share, alphas * (1 - share))


class Regressor(RegressorMixin, Penalised):  # type: ignore[misc]
    """Each column of y is a problem of its own."""

    def predict(self, X: Any) -> Array:
        return self._decision(X)

    @property
    def sparse_coef_(self) -> Any:
        return sparse.csr_matrix(np.atleast_2d(self.coef_))

    def _validated(self, X: Any, y: Any) -> tuple[Matrix, Array, list[Array]]:
        takes_several = self.__sklearn_tags__().target_tags.multi_output
        X, y = self._checked(X, y, multi_output=takes_several, y_numeric=True)
        y = as_floats(y, "y")
        return X, y, list(y.reshape(len(y), -1).T)

    def _keep(self, solved: Sequence[Solved], y: Array, dtype: Any) -> None:
        x, intercepts, gaps, iterations = zip(*solved, strict=True)
        one = 0 if len(solved) == 1 else slice(None)
        self.coef_ = np.array(x, dtype)[one]
        self.dual_gap_ = np.array(gaps)[one]
        self.n_iter_ = list(iterations)[one]
        self.intercept_ = np.array(intercepts, dtype)[0 if y.ndim == 1 else slice(None)]
        if not self.fit_intercept:
            self.intercept_ = 0.0


def _row_weights(sample_weight: Any, n: int) -> Array | None:
    if sample_weight is None or isinstance(sample_weight, numbers.Number):
        return None
    weights = as_floats(sample_weight, "sample_weight")
    if weights.shape != (n,):
        raise InputError(f"sample_weight must have shape {(n,)}, but has {weights.shape}")
    return weights


@contextlib.contextmanager
def as_scikit_learns_warnings() -> Iterator[None]:
    """So that a program's filters for its ConvergenceWarning go on working."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        yield
    for warning in caught:
        is_ours = issubclass(warning.category, ConvergenceWarning)
        category = exceptions.ConvergenceWarning if is_ours else warning.category
        warnings.warn(str(warning.message).replace("max_iterations", "max_iter"), category, 4)
