"""The Lasso at λ = 0 is least squares, which has its own methods."""

from collections.abc import Generator

import numpy as np
from scipy.linalg import lstsq

from sparsebench.core.arrays import Array, Matrix, require_finite
from sparsebench.core.imports import resolve
from sparsebench.core.problem import Scores
from sparsebench.problems.regression.design import EVERY, by_row
from sparsebench.problems.regression.problem import Regression, scores_of
from sparsebench.problems.regression.span import RANK_CUT, unit_columns

_REFINEMENTS = 3


def least_squares(problem: Regression) -> Generator[Array, None, Scores]:
    """By QR, or by LSMR on a large sparse matrix; then again on the residual, if need be."""
    require_finite(problem.A, "A")
    design, equations, everything = problem.design, problem.equations, problem.penalty.everything
    B, target = equations.dense or (equations.matrix, equations.target)
    u = np.zeros((B.shape[1], *target.shape[1:]))
    for _ in range(_REFINEMENTS):
        u = u + _step(B, target - B @ u, problem.tol)
        x = u[: design.p]
        yield problem.in_data_units(x)
        fit = problem.loss.fit(design.times(EVERY, x))
        certificate = problem.certify(
            fit, everything, x[everything.columns], design.correlate(fit.r), x[:0]
        )
        if certificate.error <= problem.tol:
            return scores_of(certificate, x)
    return problem.score(problem.in_data_units(x))


def _step(B: Matrix, residual: Array, tol: float) -> Array:
    scaled, norms = unit_columns(B)
    if isinstance(B, np.ndarray):
        step = lstsq(scaled, residual, cond=RANK_CUT, overwrite_a=True, lapack_driver="gelsy")[0]
    else:
        lsmr, accuracy = resolve("scipy.sparse.linalg:lsmr"), 1e-3 * tol
        options = {
            "atol": accuracy,
            "btol": accuracy,
            "conlim": 0,
            "maxiter": 100 + 20 * min(B.shape),
        }
        step = np.apply_along_axis(lambda task: lsmr(scaled, task, **options)[0], 0, residual)
    return by_row(1 / norms, step)
