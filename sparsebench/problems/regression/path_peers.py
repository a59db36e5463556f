"""The peers' own path functions, which start each λ from the one before.

Those of scikit-learn and Celer fit no intercept, so their users centre the data first. Here that is
on the clock. `peers` says how the tolerances are chosen.
"""

import warnings
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, as_dense, is_sparse
from sparsebench.core.solver import requires, supports, tolerance_at, tolerances
from sparsebench.problems.regression.losses import Logistic
from sparsebench.problems.regression.peers import (
    EPOCHS,
    WORKING_SETS,
    celer_groups,
    require,
    writable,
)
from sparsebench.problems.regression.timed_path import RegressionPath

_GRAM_COLUMNS = 1000  # scikit-learn forms a Gram matrix only from dense data, which then pays


def _data(problem: RegressionPath) -> tuple[Any, Array]:
    require(problem.lams[-1] > 0, "λ = 0")
    A, y = problem.A, problem.y
    if not problem.single.intercept:
        return writable(A), y.copy()
    require(not is_sparse(A), "an intercept on sparse data")
    return A - A.mean(axis=0), y - y.mean(axis=0)


@requires("sklearn.linear_model")
@supports("intercept", "positive", "tasks")
@tolerances
def sklearn(problem: RegressionPath, budget: int) -> Array:
    """scikit-learn's `lasso_path`, at ever tighter tolerances."""
    from sklearn.linear_model import lasso_path

    single = problem.single
    require(single.y.ndim == 1 or not single.positive, "tasks with positive")
    A, y = _data(problem)
    if is_sparse(A) and (y.ndim > 1 or A.shape[1] < min(_GRAM_COLUMNS, A.shape[0])):
        A = A.toarray(order="F") if y.ndim == 1 else as_dense(A)
    effort = {"tol": tolerance_at(budget), "max_iter": EPOCHS, "copy_X": False}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = lasso_path(A, y, alphas=problem.lams / len(y), positive=single.positive, **effort)
    return path[1].T


def _celer_path(problem: RegressionPath, budget: int) -> Array:
    from celer import celer_path

    single = problem.single
    require(not single.penalty.unpenalised_slots, "a penalty weight of 0")
    require(single.groups is None or not single.positive, "groups with positive")
    A, y = _data(problem)
    settings: dict[str, Any] = {
        "tol": tolerance_at(budget),
        "max_iter": WORKING_SETS,
        "prune": True,
    }
    if single.penalty_weights is not None:
        settings["weights"] = single.penalty_weights.copy()
    if isinstance(single.loss, Logistic):
        kind, alphas = "logreg", problem.lams.copy()
    elif single.groups is not None:
        kind, alphas = "grouplasso", problem.lams / len(y)
        settings["groups"] = celer_groups(single)
    else:
        kind, alphas = "lasso", problem.lams / len(y)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = celer_path(A, y, kind, alphas=alphas, positive=single.positive, **settings)
    return np.asarray(found[1]).T


@requires("celer")
@supports("intercept", "penalty_weights", "positive", "groups")
@tolerances
def celer(problem: RegressionPath, budget: int) -> Array:
    """Celer's `celer_path`, at ever tighter tolerances."""
    return _celer_path(problem, budget)


@requires("celer")
@tolerances
def celer_logistic(problem: RegressionPath, budget: int) -> Array:
    """Celer's `celer_path`, at ever tighter tolerances."""
    return _celer_path(problem, budget)
