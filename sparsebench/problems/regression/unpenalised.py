"""The Lasso at λ = 0 is least squares, which has its own methods."""

from collections.abc import Generator

import numpy as np
from scipy.linalg import lstsq

from sparsebench.core.arrays import Array
from sparsebench.core.imports import resolve
from sparsebench.core.problem import Scores
from sparsebench.problems.regression.problem import Lasso, scores_of
from sparsebench.problems.regression.span import RANK_CUT, dense_form, unit_columns

_REFINEMENTS = 3


def unpenalised(problem: Lasso) -> Generator[Array, None, Scores]:
    """By QR, or by LSMR on a large sparse matrix; then again on the residual, if need be."""
    A, r, x = problem.A, problem.y, np.zeros(problem.size)
    dense = (A, problem.y) if isinstance(A, np.ndarray) else dense_form(A, problem.y)
    for _ in range(_REFINEMENTS):
        if dense is not None:
            scaled, norms = unit_columns(dense[0])
            rest = dense[1] - dense[0] @ x
            step = lstsq(scaled, rest, cond=RANK_CUT, overwrite_a=True, lapack_driver="gelsy")[0]
        else:
            scaled, norms = unit_columns(A)
            accuracy, most = 1e-3 * problem.tol, 100 + 20 * min(A.shape)
            lsmr = resolve("scipy.sparse.linalg:lsmr")
            step = lsmr(scaled, r, atol=accuracy, btol=accuracy, conlim=0, maxiter=most)[0]
        x = x + step / norms
        yield x
        r = problem.y - A @ x
        certificate = problem.rounding.unpenalised(x, r, A.T @ r, by_qr=False)
        if certificate.error <= problem.tol:
            return scores_of(certificate, x)
    return problem.score(x)
