"""The group Lasso, as skglm names and scales it."""

import numbers
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, as_count, as_vector
from sparsebench.core.errors import InputError
from sparsebench.estimators.base import Regressor
from sparsebench.estimators.selection import CrossValidated
from sparsebench.problems.regression.options import Options
from sparsebench.problems.regression.validation import Rule


class _ByGroups(Regressor):
    def _options(self, p: int) -> Options:
        labels = _labels(self.groups, p)
        count = labels.max() + 1
        weights = np.ones(count) if self.weights is None else as_vector(self.weights, "weights")
        if len(weights) != count:
            raise InputError(f"weights has {len(weights)} entries, but there are {count} groups")
        first_columns = np.unique(labels, return_index=True)[1]
        in_order_of_appearance = weights[first_columns.argsort()]
        return super()._options(p)._replace(groups=labels, penalty_weights=in_order_of_appearance)


class GroupLasso(_ByGroups):
    """Minimise ‖y - Xw - b‖²/(2n) + alpha·Σ weights_g·‖w_g‖₂.

    `groups` is the size of every group, a list of their sizes, or a list of each group's columns.
    `weights` has an entry per group, and is 1 by default.
    """

    def __init__(
        self,
        groups: Any = 1,
        alpha: float = 1.0,
        weights: Any = None,
        *,
        max_iter: int = 1000,
        max_epochs: int = 50_000,
        p0: int = 10,
        verbose: int = 0,
        tol: float = 1e-4,
        positive: bool = False,
        fit_intercept: bool = True,
        warm_start: bool = False,
        ws_strategy: str = "subdiff",
        standardize: bool = False,
    ) -> None:
        self.groups = groups
        self.alpha = alpha
        self.weights = weights
        self.max_iter = max_iter
        self.max_epochs = max_epochs
        self.p0 = p0
        self.verbose = verbose
        self.tol = tol
        self.positive = positive
        self.fit_intercept = fit_intercept
        self.warm_start = warm_start
        self.ws_strategy = ws_strategy
        self.standardize = standardize


class GroupLassoCV(CrossValidated, _ByGroups):
    """`GroupLasso` at the `alpha_` that cross-validation chooses, as in `ElasticNetCV`."""

    def __init__(
        self,
        groups: Any = 1,
        *,
        weights: Any = None,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        standardize: bool = False,
        rule: Rule = "min",
    ) -> None:
        self.groups = groups
        self.weights = weights
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.standardize = standardize
        self.rule = rule


def _labels(groups: Any, p: int) -> Array:
    """Each column's place in `groups`."""
    if not np.iterable(groups) or isinstance(groups, str):
        if not (size := as_count(groups, "groups")):
            raise InputError("groups must be a size of at least 1")
        return np.arange(p) // size
    if all(isinstance(group, numbers.Number) for group in groups):
        sizes = [as_count(size, "each size in groups") for size in groups]
        columns = np.arange(sum(sizes))
    else:
        sizes, columns = [len(group) for group in groups], np.concatenate(list(groups))
    if not all(sizes) or not np.array_equal(np.sort(columns), np.arange(p)):
        raise InputError(
            f"groups must share out X's {p} columns, each once, and none may be empty; "
            "give their sizes, or a list of each one's columns"
        )
    return np.repeat(np.arange(len(sizes)), sizes)[columns.argsort()]
