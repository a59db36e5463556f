"""Adapters for the squared loss: Celer, skglm and scikit-learn.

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
WORKING_SETS = 1000
EPOCHS = 1_000_000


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


def require(condition: bool, lacking: str) -> None:
    if not condition:
        raise Skip(f"this peer does not support {lacking}")


def _penalty_weights(problem: Regression) -> Array | None:
    """Standardising is a penalty weight for each column, which spares the peer a scaled copy."""
    weights = problem.penalty_weights
    is_weighted = weights is not None or problem.standardize
    require(not (is_weighted and problem.l2), "l2 with penalty_weights, groups or standardize")
    if not problem.standardize:
        return None if weights is None else weights.copy()
    require(problem.groups is None, "groups with standardize")
    factors = Design(problem.A, problem.weights, True, True).factors
    assert factors is not None
    return (1.0 if weights is None else weights) / factors


def _require_tasks_alone(problem: Regression, *allowed: str) -> None:
    others = problem.features() - {"tasks", *allowed}
    require(not others, f"tasks with {' or '.join(sorted(others))}")


def _group_layout(problem: Regression) -> tuple[Array, Array]:
    """Where each group starts, in a list of the columns by group; and that list."""
    everything = problem.penalty.everything
    return everything.starts, np.arange(problem.design.p)[everything.columns]


def celer_groups(problem: Regression) -> list[Any]:
    """Their sizes if each is a run of columns, and else their columns."""
    starts, columns = _group_layout(problem)
    if (np.diff(columns) == 1).all():
        return np.diff(starts).tolist()
    return [part.tolist() for part in np.split(columns, starts[1:-1])]


@requires("celer")
@supports("intercept", "penalty_weights", "l2", "positive", "standardize", "x0", "groups", "tasks")
@tolerances
def celer(problem: Regression, budget: int, *, prune: bool = True, p0: int = 10) -> Array:
    """Celer (Massias, Gramfort & Salmon 2018), at ever tighter tolerances."""
    import celer

    require(problem.lam > 0, "λ = 0")
    require(not problem.penalty.unpenalised_slots, "a penalty weight of 0")
    alpha = alpha_of(problem)
    effort = {"tol": tolerance_at(budget), "max_iter": WORKING_SETS, "prune": prune, "p0": p0}
    if problem.y.ndim > 1:  # its estimator for tasks fails on current scikit-learn
        _require_tasks_alone(problem)
        require(not is_sparse(problem.A), "tasks on sparse data")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            path = celer.homotopy.mtl_path(
                writable(problem.A), problem.y.copy("F"), alphas=[alpha], **effort
            )
        return path[1][:, :, 0].T
    settings = {"fit_intercept": problem.intercept, "weights": _penalty_weights(problem), **effort}
    if problem.groups is not None:
        require(not problem.positive, "groups with positive")
        return fit(celer.GroupLasso(celer_groups(problem), alpha, **settings), problem)
    if problem.l2:
        ratio = l1_ratio_of(problem)
        return fit(celer.ElasticNet(alpha, ratio, positive=problem.positive, **settings), problem)
    return fit(celer.Lasso(alpha, positive=problem.positive, **settings), problem)


def skglm_penalty(problem: Regression) -> Any:
    from skglm import penalties

    require(problem.lam > 0, "λ = 0")
    alpha, weights, positive = alpha_of(problem), _penalty_weights(problem), problem.positive
    if problem.groups is not None:
        starts, columns = (part.astype(np.int32) for part in _group_layout(problem))
        return penalties.WeightedGroupL2(alpha, weights, starts, columns, positive)
    if weights is not None:
        return penalties.WeightedL1(alpha, weights, positive)
    if problem.l2:
        return penalties.L1_plus_L2(alpha, l1_ratio_of(problem), positive)
    return penalties.L1(alpha, positive)


def skglm_tolerance(problem: Regression, budget: int) -> float:
    """skglm's is absolute."""
    return tolerance_at(budget) * problem.lam / problem.design.total_weight


@requires("skglm")
@supports(
    "intercept", "weights", "penalty_weights", "l2", "positive", "standardize", "groups", "tasks"
)
@tolerances
def skglm(problem: Regression, budget: int, *, p0: int = 10) -> Array:
    """skglm (Bertrand et al. 2022), at ever tighter tolerances."""
    from skglm import GeneralizedLinearEstimator, MultiTaskLasso, datafits, solvers

    tol = skglm_tolerance(problem, budget)
    settings = {"max_iter": WORKING_SETS, "p0": p0, "tol": tol, "fit_intercept": problem.intercept}
    if problem.y.ndim > 1:
        require(problem.lam > 0, "λ = 0")
        _require_tasks_alone(problem, "intercept")
        return fit(MultiTaskLasso(alpha_of(problem), **settings), problem)
    penalty, datafit, method = skglm_penalty(problem), datafits.Quadratic(), solvers.AndersonCD
    if problem.groups is not None:
        require(problem.weights is None, "groups with weights")
        datafit = datafits.QuadraticGroup(penalty.grp_ptr, penalty.grp_indices)
        method = solvers.GroupBCD
    elif problem.weights is not None:
        require(not is_sparse(problem.A), "weights on sparse data")
        datafit = datafits.WeightedQuadratic(problem.weights.copy())
    return fit(GeneralizedLinearEstimator(datafit, penalty, method(**settings)), problem)


@requires("sklearn.linear_model")
@supports("intercept", "weights", "l2", "positive", "x0", "tasks")
@tolerances
def sklearn(problem: Regression, budget: int, *, precompute: bool = False) -> Array:
    """scikit-learn's coordinate descent, on AᵀA if `precompute`, at ever tighter tolerances."""
    from sklearn.linear_model import ElasticNet, MultiTaskElasticNet

    settings = {
        "alpha": alpha_of(problem),
        "l1_ratio": l1_ratio_of(problem),
        "fit_intercept": problem.intercept,
        "tol": tolerance_at(budget),
        "max_iter": EPOCHS,
    }
    if problem.y.ndim > 1:
        _require_tasks_alone(problem, "intercept", "l2", "x0")
        model = MultiTaskElasticNet(**settings)
        takes_sparse = model.__sklearn_tags__().input_tags.sparse
        require(takes_sparse or not is_sparse(problem.A), "tasks on sparse data")
        return fit(model, problem)
    precompute = precompute and not is_sparse(problem.A)
    model = ElasticNet(positive=problem.positive, precompute=precompute, **settings)
    weights = None if problem.weights is None else problem.weights.copy()
    return fit(model, problem, sample_weight=weights)
