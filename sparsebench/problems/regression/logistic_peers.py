"""Adapters for the logistic loss: Celer, skglm, and scikit-learn's SAGA and liblinear.

`peers` says how they are called. Here scikit-learn and Celer take C = 1/λ.
"""

from typing import Any

from sparsebench.core.arrays import Array, is_sparse
from sparsebench.core.solver import requires, supports, tolerance_at, tolerances
from sparsebench.problems.regression.peers import (
    EPOCHS,
    WORKING_SETS,
    fit,
    l1_ratio_of,
    require,
    skglm_penalty,
    skglm_tolerance,
)
from sparsebench.problems.regression.problem import Regression


@requires("celer")
@tolerances
def celer(problem: Regression, budget: int, *, p0: int = 10) -> Array:
    """Celer's proximal Newton method (Massias et al. 2020), at ever tighter tolerances."""
    from celer import LogisticRegression

    require(problem.lam > 0, "λ = 0")
    settings = {"tol": tolerance_at(budget), "max_iter": WORKING_SETS, "p0": p0}
    return fit(LogisticRegression(C=1 / problem.lam, **settings), problem)


@requires("skglm")
@supports("intercept", "penalty_weights", "l2", "positive", "standardize", "groups")
@tolerances
def skglm(problem: Regression, budget: int, *, p0: int = 10) -> Array:
    """skglm's proximal Newton method (Bertrand et al. 2022), at ever tighter tolerances."""
    from skglm import GeneralizedLinearEstimator, datafits, solvers

    penalty = skglm_penalty(problem)
    datafit, method = datafits.Logistic(), solvers.ProxNewton
    if problem.groups is not None:
        require(not is_sparse(problem.A), "groups on sparse data")
        datafit = datafits.LogisticGroup(penalty.grp_ptr, penalty.grp_indices)
        method = solvers.GroupProxNewton
    tol = skglm_tolerance(problem, budget)
    solver = method(p0=p0, max_iter=WORKING_SETS, tol=tol, fit_intercept=problem.intercept)
    return fit(GeneralizedLinearEstimator(datafit, penalty, solver), problem)


def _scikit_learn(problem: Regression, budget: int, solver: str, max_iter: int) -> Array:
    from sklearn.linear_model import LogisticRegression

    require(problem.lam > 0, "λ = 0")
    settings: dict[str, Any] = {"l1_ratio": l1_ratio_of(problem)}
    if LogisticRegression().get_params().get("penalty") == "l2":  # before scikit-learn 1.8
        settings = {"penalty": "elasticnet", **settings} if problem.l2 else {"penalty": "l1"}
    model = LogisticRegression(
        C=1 / (problem.lam + problem.l2),
        solver=solver,
        fit_intercept=problem.intercept,
        tol=tolerance_at(budget),
        max_iter=max_iter,
        random_state=0,
        **settings,
    )
    weights = None if problem.weights is None else problem.weights.copy()
    return fit(model, problem, sample_weight=weights)


@requires("sklearn.linear_model")
@supports("intercept", "weights", "l2")
@tolerances
def sklearn(problem: Regression, budget: int) -> Array:
    """scikit-learn's SAGA (Defazio et al. 2014), at ever tighter tolerances."""
    return _scikit_learn(problem, budget, "saga", EPOCHS)


@requires("sklearn.linear_model")
@supports("weights")
@tolerances
def liblinear(problem: Regression, budget: int) -> Array:
    """liblinear (Yuan, Ho & Lin 2012) through scikit-learn; it would penalise an intercept."""
    return _scikit_learn(problem, budget, "liblinear", WORKING_SETS)
