"""Adapters for Celer, skglm and scikit-learn.

All three minimise ‖r‖²/2n + α‖x‖₁, so α = λ/n, and all fit an intercept unless told not to. None
exposes its iterates, so each is restarted with a growing budget. Their own stopping rules are set
far below the target: the problem decides when a run has converged.
"""

import warnings
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, is_sparse
from sparsebench.core.errors import Skip
from sparsebench.core.solver import requires, restarts
from sparsebench.problems.lasso.problem import Lasso

_UNREACHABLE = 1e-15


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


def fit(estimator: Any, problem: Lasso, **settings: Any) -> Array:
    """Fit a scikit-learn style Lasso estimator to the problem."""
    alpha = problem.lam / len(problem.y)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a small budget is meant not to converge
        model = estimator(alpha=alpha, fit_intercept=False, **settings)
        return np.ravel(model.fit(writable(problem.A), writable(problem.y)).coef_)


def _require_penalty(problem: Lasso) -> None:
    if problem.lam == 0:
        raise Skip("this peer does not support λ = 0")


@requires("celer")
@restarts()
def celer(problem: Lasso, budget: int, prune: bool = True, p0: int = 10) -> Array:
    """Celer (Massias, Gramfort & Salmon 2018); an iteration is a working set."""
    from celer import Lasso as Estimator

    _require_penalty(problem)
    return fit(Estimator, problem, max_iter=budget, tol=_UNREACHABLE, prune=prune, p0=p0)


@requires("skglm")
@restarts()
def skglm(problem: Lasso, budget: int, p0: int = 10) -> Array:
    """skglm (Bertrand et al. 2022); an iteration is a working set."""
    from skglm import Lasso as Estimator

    _require_penalty(problem)
    tol = _UNREACHABLE * problem.lam / len(problem.y)  # skglm's is absolute
    return fit(Estimator, problem, max_iter=budget, tol=tol, p0=p0)


@requires("sklearn.linear_model")
@restarts()
def sklearn(problem: Lasso, budget: int, precompute: bool = False) -> Array:
    """scikit-learn's coordinate descent, on AᵀA if `precompute`; an iteration is an epoch."""
    from sklearn.linear_model import Lasso as Estimator

    precompute = precompute and not is_sparse(problem.A)
    settings = {"max_iter": budget, "tol": _UNREACHABLE, "precompute": precompute}
    return fit(Estimator, problem, copy_X=False, **settings)
