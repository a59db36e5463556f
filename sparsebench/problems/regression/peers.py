"""Adapters for Celer, skglm and scikit-learn.

All three minimise ‖r‖²/2n + α‖x‖₁, so α = λ/n, and all fit an intercept unless told not to. None
exposes its iterates, so each is called as its users call it, afresh at one tolerance after another.
A tolerance that it cannot reach would hold it in its inner loop, long after the answer was good.
"""

import warnings
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, is_sparse
from sparsebench.core.errors import Skip
from sparsebench.core.solver import requires, tolerance_at, tolerances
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


def fit(estimator: Any, problem: Regression, **settings: Any) -> Array:
    """Fit a scikit-learn style Lasso estimator to the problem."""
    model = estimator(alpha=problem.lam / len(problem.y), fit_intercept=False, **settings)
    model.copy_X = False  # Celer takes no such argument; without an intercept, A is only read
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # whether it converged is the problem's to say
        return np.ravel(model.fit(writable(problem.A), writable(problem.y)).coef_)


def _require_penalty(problem: Regression) -> None:
    if problem.lam == 0:
        raise Skip("this peer does not support λ = 0")


@requires("celer")
@tolerances
def celer(problem: Regression, budget: int, prune: bool = True, p0: int = 10) -> Array:
    """Celer (Massias, Gramfort & Salmon 2018), at ever tighter tolerances."""
    from celer import Lasso as Estimator

    _require_penalty(problem)
    tol = tolerance_at(budget)
    return fit(Estimator, problem, tol=tol, max_iter=_WORKING_SETS, prune=prune, p0=p0)


@requires("skglm")
@tolerances
def skglm(problem: Regression, budget: int, p0: int = 10) -> Array:
    """skglm (Bertrand et al. 2022), at ever tighter tolerances."""
    from skglm import Lasso as Estimator

    _require_penalty(problem)
    tol = tolerance_at(budget) * problem.lam / len(problem.y)  # skglm's is absolute
    return fit(Estimator, problem, tol=tol, max_iter=_WORKING_SETS, p0=p0)


@requires("sklearn.linear_model")
@tolerances
def sklearn(problem: Regression, budget: int, precompute: bool = False) -> Array:
    """scikit-learn's coordinate descent, on AᵀA if `precompute`, at ever tighter tolerances."""
    from sklearn.linear_model import Lasso as Estimator

    precompute = precompute and not is_sparse(problem.A)
    return fit(
        Estimator, problem, tol=tolerance_at(budget), max_iter=_EPOCHS, precompute=precompute
    )
