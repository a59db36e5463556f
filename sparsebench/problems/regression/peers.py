"""Adapters for Celer, skglm and scikit-learn.

All three divide the loss by the number of rows, or by their total weight, so their α is λ over
that. None exposes its iterates, so each is called as its users call it, afresh at one tolerance
after another. A tolerance that it cannot reach would hold it in its inner loop, long after the
answer was good.
"""

import warnings
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, is_sparse
from sparsebench.core.errors import Skip
from sparsebench.core.solver import requires, supports, tolerance_at, tolerances
from sparsebench.problems.regression.design import Design
from sparsebench.problems.regression.problem import Regression

# High enough that the tolerance is what ends a call.
_WORKING_SETS = 1000
_EPOCHS = 1_000_000


def writable(array: Any) -> Any:
    """Cython refuses a read-only array even when it only reads. Copies only where it must."""
    if is_sparse(array):
        parts = writable(array.data), writable(array.indices), writable(array.indptr)
        return type(array)(parts, shape=array.shape)
    view = array.view()
    try:
        view.setflags(write=True)
    except ValueError:
        return array.copy(order="K")
    return view


def alpha_of(problem: Regression) -> float:
    return (problem.lam + problem.l2) / problem.design.total_weight


def l1_ratio_of(problem: Regression) -> float:
    return problem.lam / (problem.lam + problem.l2) if problem.l2 else 1.0


def fit(model: Any, problem: Regression, **arguments: Any) -> Array:
    """Fit a scikit-learn style estimator to the problem's data."""
    # Celer takes no such argument. A is only read, unless it is centred or weighted.
    model.copy_X = problem.intercept or problem.weights is not None
    if problem.x0 is not None:
        model.warm_start, model.coef_ = True, problem.in_data_units(problem.start()).T
        model.intercept_ = problem.intercept_at(model.coef_.T)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # whether it converged is the problem's to say
        model.fit(writable(problem.A), problem.y.copy(), **arguments)
    return np.reshape(model.coef_.T, problem.shape)


def _require(condition: bool, lacking: str) -> None:
    if not condition:
        raise Skip(f"this peer does not support {lacking}")


def _penalty_weights(problem: Regression) -> Array | None:
    """Standardising is a penalty weight for each column, which spares the peer a scaled copy."""
    weights = problem.penalty_weights
    _require(
        (weights is None and not problem.standardize) or not problem.l2,
        "l2 with penalty_weights or standardize",
    )
    if not problem.standardize:
        return None if weights is None else weights.copy()
    factors = Design(problem.A, problem.weights, True, True).factors
    assert factors is not None
    return (1.0 if weights is None else weights) / factors


@requires("celer")
@supports("intercept", "penalty_weights", "l2", "positive", "standardize", "x0")
@tolerances
def celer(problem: Regression, budget: int, prune: bool = True, p0: int = 10) -> Array:
    """Celer (Massias, Gramfort & Salmon 2018), at ever tighter tolerances."""
    import celer

    _require(problem.lam > 0, "λ = 0")
    _require(not problem.penalty.unpenalised_slots, "a penalty weight of 0")
    settings = {
        "alpha": alpha_of(problem),
        "tol": tolerance_at(budget),
        "max_iter": _WORKING_SETS,
        "prune": prune,
        "p0": p0,
        "fit_intercept": problem.intercept,
        "weights": _penalty_weights(problem),
        "positive": problem.positive,
    }
    if problem.l2:
        return fit(celer.ElasticNet(l1_ratio=l1_ratio_of(problem), **settings), problem)
    return fit(celer.Lasso(**settings), problem)


@requires("skglm")
@supports("intercept", "weights", "penalty_weights", "l2", "positive", "standardize")
@tolerances
def skglm(problem: Regression, budget: int, p0: int = 10) -> Array:
    """skglm (Bertrand et al. 2022), at ever tighter tolerances."""
    from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers

    _require(problem.lam > 0, "λ = 0")
    alpha, weights = alpha_of(problem), _penalty_weights(problem)
    if weights is not None:
        penalty = penalties.WeightedL1(alpha, weights, problem.positive)
    elif problem.l2:
        penalty = penalties.L1_plus_L2(alpha, l1_ratio_of(problem), problem.positive)
    else:
        penalty = penalties.L1(alpha, problem.positive)
    datafit = datafits.Quadratic()
    if problem.weights is not None:
        _require(not is_sparse(problem.A), "weights on sparse data")
        datafit = datafits.WeightedQuadratic(problem.weights.copy())
    tol = tolerance_at(budget) * alpha * l1_ratio_of(problem)  # skglm's is absolute
    solver = solvers.AndersonCD(_WORKING_SETS, p0=p0, tol=tol, fit_intercept=problem.intercept)
    return fit(GeneralizedLinearEstimator(datafit, penalty, solver), problem)


@requires("sklearn.linear_model")
@supports("intercept", "weights", "l2", "positive", "x0")
@tolerances
def sklearn(problem: Regression, budget: int, precompute: bool = False) -> Array:
    """scikit-learn's coordinate descent, on AᵀA if `precompute`, at ever tighter tolerances."""
    from sklearn.linear_model import ElasticNet

    model = ElasticNet(
        alpha_of(problem),
        l1_ratio=l1_ratio_of(problem),
        fit_intercept=problem.intercept,
        positive=problem.positive,
        precompute=precompute and not is_sparse(problem.A),
        tol=tolerance_at(budget),
        max_iter=_EPOCHS,
    )
    weights = None if problem.weights is None else problem.weights.copy()
    return fit(model, problem, sample_weight=weights)
