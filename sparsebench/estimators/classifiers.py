"""Sparse logistic regression, as skglm names and scales it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import log_expit, log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from sparsebench.core.arrays import Array, Matrix
from sparsebench.core.errors import InputError
from sparsebench.estimators.base import Penalised, Solved
from sparsebench.estimators.selection import CrossValidated
from sparsebench.problems.regression.losses import Logistic
from sparsebench.problems.regression.validation import Rule


class _Classifier(ClassifierMixin, Penalised):  # type: ignore[misc]
    """Of more than two classes, each is fitted against the rest."""

    _loss = Logistic

    def decision_function(self, X: Any) -> Array:
        """The log odds of `classes_[1]`; with more classes, a column for each."""
        scores = self._decision(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> Array:
        places = self._by_class(X).argmax(axis=1)
        return self.classes_[places]

    def predict_proba(self, X: Any) -> Array:
        return softmax(log_expit(self._by_class(X)), axis=1)

    def predict_log_proba(self, X: Any) -> Array:
        return log_softmax(log_expit(self._by_class(X)), axis=1)

    def _by_class(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return np.column_stack((-scores, scores)) if scores.ndim == 1 else scores

    def _validated(self, X: Any, y: Any) -> tuple[Matrix, Array, list[Array]]:
        X, y = self._checked(X, y)
        check_classification_targets(y)
        classes = np.unique(y)
        if len(classes) < 2:
            raise InputError(f"y has only one class, {classes[0]}; at least two are needed")
        return X, y, [y == label for label in (classes[1:] if len(classes) == 2 else classes)]

    def _keep(self, solved: Sequence[Solved], y: Array, dtype: Any) -> None:
        x, intercepts, gaps, iterations = zip(*solved, strict=True)
        self.classes_ = np.unique(y)
        self.coef_, self.intercept_ = np.array(x, dtype), np.array(intercepts, dtype)
        self.dual_gap_, self.n_iter_ = max(gaps), max(iterations)


class SparseLogisticRegression(_Classifier):
    """Minimise the mean logistic loss + alpha·l1_ratio·‖w‖₁ + alpha·(1 - l1_ratio)·‖w‖²/2.

    `coef_` has one row for two classes, and otherwise a row per class. scikit-learn's `C` is
    1 / (n·alpha).
    """

    def __init__(
        self,
        alpha: float = 1.0,
        l1_ratio: float = 1.0,
        *,
        tol: float = 1e-4,
        max_iter: int = 1000,
        max_epochs: int = 50_000,
        verbose: int = 0,
        fit_intercept: bool = True,
        warm_start: bool = False,
        standardize: bool = False,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.tol = tol
        self.max_iter = max_iter
        self.max_epochs = max_epochs
        self.verbose = verbose
        self.fit_intercept = fit_intercept
        self.warm_start = warm_start
        self.standardize = standardize

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # the default alpha selects no standardised column
        return tags


class SparseLogisticRegressionCV(CrossValidated, _Classifier):
    """`SparseLogisticRegression` at the `alpha_` with the least held-out logistic loss.

    The parameters are as in `ElasticNetCV`, and `loss_path_` has the losses. A number for `cv` gives
    stratified folds.
    """

    _losses_attribute = "loss_path_"

    def __init__(
        self,
        *,
        l1_ratio: Any = 1.0,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
        standardize: bool = False,
        rule: Rule = "min",
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.standardize = standardize
        self.rule = rule
