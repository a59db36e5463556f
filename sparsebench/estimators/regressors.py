"""The Lasso, the elastic net and the multitask Lasso, as scikit-learn names and scales them."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from sparsebench.core.arrays import Array, Matrix, as_floats
from sparsebench.core.errors import InputError
from sparsebench.estimators.base import FIT_TOL, Regressor, Solved, grid_of
from sparsebench.estimators.selection import CrossValidated, alphas_for
from sparsebench.problems.regression.api import completed
from sparsebench.problems.regression.evaluators import own_copy
from sparsebench.problems.regression.losses import Squared
from sparsebench.problems.regression.options import Options, pose
from sparsebench.problems.regression.path import PathSolver
from sparsebench.problems.regression.validation import Rule


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    alphas: Any = 100,
    positive: bool = False,
    return_n_iter: bool = False,
    **unused: Any,
) -> tuple[Any, ...]:
    """The alphas in descending order, the p × len(alphas) coefficients, and the gaps.

    There is no intercept. scikit-learn's other keywords cannot change the answer.
    """
    problem = pose(X, y, Squared, Options(positive=positive), FIT_TOL)
    (alphas,) = alphas_for([problem], [l1_ratio], 100 if alphas is None else alphas, eps)
    path = PathSolver(own_copy(problem), grid_of(alphas, l1_ratio).times(problem.design.n))
    path.solve()
    found = completed(path)
    coefficients = found.whole(np.arange(len(alphas))).T
    results = alphas, coefficients, found.certificates[:, 1] / problem.design.n
    return (*results, [found.iterations] * len(alphas)) if return_n_iter else results


class _Net(Regressor):
    path = staticmethod(enet_path)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """X is n × p, and y has n entries or is n × T. The input is always checked."""
        return super().fit(X, y, sample_weight)

    __metadata_request__fit = {"check_input": "$UNUSED$"}  # noqa: RUF012

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class ElasticNet(_Net):
    """Minimise ‖y - Xw - b‖²/(2n) + alpha·l1_ratio·‖w‖₁ + alpha·(1 - l1_ratio)·‖w‖²/2.

    After `fit`, w is `coef_` and b is `intercept_`. With `standardize`, the penalty is as if each
    column had variance 1, and `coef_` is still in the data's units.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        standardize: bool = False,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.standardize = standardize


class Lasso(_Net):
    """Minimise ‖y - Xw - b‖²/(2n) + alpha·‖w‖₁, which is `ElasticNet` with an `l1_ratio` of 1."""

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        standardize: bool = False,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.standardize = standardize


class ElasticNetCV(CrossValidated, Regressor):
    """`ElasticNet` at the `alpha_` and `l1_ratio_` with the least mean squared error in `cv`'s folds.

    `alphas` is a list, or how many to space from the least that selects nothing down to `eps` times
    that. `mse_path_` has the errors, by `alphas_` and fold. With `rule="1se"`, `alpha_` is the
    largest whose error is within one standard error of the least.
    """

    path = staticmethod(enet_path)

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        standardize: bool = False,
        rule: Rule = "min",
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.standardize = standardize
        self.rule = rule


class LassoCV(CrossValidated, Regressor):
    """`Lasso` at the `alpha_` that cross-validation chooses, as in `ElasticNetCV`."""

    path = staticmethod(functools.partial(enet_path, l1_ratio=1.0))

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        standardize: bool = False,
        rule: Rule = "min",
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.standardize = standardize
        self.rule = rule


class MultiTaskLasso(Regressor):
    """Minimise ‖Y - XW - b‖²/(2n) + alpha·Σⱼ‖Wⱼ‖₂, so that all T tasks select the same features.

    `coef_` is Wᵀ, of shape T × p.
    """

    l1_ratio = 1.0
    path = staticmethod(enet_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        standardize: bool = False,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state
        self.selection = selection
        self.standardize = standardize

    def _validated(self, X: Any, y: Any) -> tuple[Matrix, Array, list[Array]]:
        X, y = self._checked(X, y, multi_output=True, y_numeric=True)
        if y.ndim == 1:
            raise InputError("y has one task; use Lasso")
        return X, y, [as_floats(y, "y")]

    def _keep(self, solved: Sequence[Solved], y: Array, dtype: Any) -> None:
        ((x, intercept, gap, self.n_iter_),) = solved
        self.dual_gap_: Any = gap
        self.coef_ = np.atleast_2d(x.T).astype(dtype)
        self.intercept_ = np.atleast_1d(intercept).astype(dtype) if self.fit_intercept else 0.0
        y = as_floats(y, "y")
        self.eps_ = self.tol * np.square(y - y.mean(axis=0) if self.fit_intercept else y).sum()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        return tags
