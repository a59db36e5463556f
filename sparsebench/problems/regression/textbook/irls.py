"""Iteratively reweighted least squares (Elad, Sparse and Redundant Representations, ch. 5).

From x = 1, repeat  (λX⁻¹ + AᵀA) x = Aᵀy  with X = diag(|x| + ε). The factor is λ: the often
printed 2λ converges to the Lasso at 2λ.
"""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from sparsebench.core.arrays import Array, column_norms
from sparsebench.core.parameters import Count, NonNegative, Positive
from sparsebench.problems.regression.problem import Regression
from sparsebench.problems.regression.textbook.ridge import Ridge


def irls(
    problem: Regression,
    *,
    method: Literal["exact", "cg"] = "exact",
    cg_steps: Count = 10,
    smoothing: Positive = 1e-16,
    step_tol: NonNegative = 1e-15,
) -> Iterator[Array]:
    """Reweighted ridge regressions, exact or by `cg_steps` conjugate-gradient steps.

    ε is `smoothing` times ‖y‖/‖aⱼ‖. It stops once no coefficient moves by `step_tol` of that.
    """
    if problem.lam >= problem.lam_max():
        yield np.zeros(problem.size)
        return
    norms = column_norms(problem.A)
    units = math.sqrt(problem.y @ problem.y) / np.where(norms > 0, norms, norms.max())
    ridge = Ridge(problem.A, problem.y, problem.lam) if method == "exact" else None
    x = np.where(norms > 0, 1.0, 0.0)
    while True:
        previous, weights = x, np.abs(x) + smoothing * units
        if ridge is not None:
            x = ridge.solve(np.sqrt(weights))[0]
        else:
            x = _conjugate_gradients(problem, x, problem.lam / weights, norms, cg_steps)
        yield x
        # A coefficient that is tiny but growing has not settled.
        moved = np.abs(x - previous)
        if (moved <= step_tol * units).all() and (np.abs(x) <= 1.0001 * weights).all():
            return


def _conjugate_gradients(
    problem: Regression, x: Array, ridge: Array, norms: Array, steps: int
) -> Array:
    A, transposed = problem.A, problem.A.T
    diagonal = np.where(norms > 0, ridge + norms**2, 1.0)
    shape = problem.size, problem.size
    system = LinearOperator(shape, lambda d: transposed @ (A @ d) + ridge * d, dtype=float)
    jacobi = LinearOperator(shape, lambda d: d / diagonal, dtype=float)
    descent = transposed @ (problem.y - A @ x) - ridge * x
    return np.asarray(x + cg(system, descent, rtol=1e-12, maxiter=steps, M=jacobi)[0])
