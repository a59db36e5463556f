"""The Lasso at λ = 0 is least squares, which has its own methods."""

from collections.abc import Iterator

import numpy as np

from sparsebench.core.arrays import Array, column_norms, is_sparse
from sparsebench.problems.lasso.problem import Lasso

_REFINEMENTS = 3


def unpenalised(problem: Lasso) -> Iterator[Array]:
    """Columns are scaled to unit norm first, so that their units do not decide the rank."""
    from scipy.linalg import lstsq
    from scipy.sparse.linalg import lsmr

    A, y = problem.A, problem.y
    norms = column_norms(A)
    norms[norms == 0] = 1.0
    x = np.zeros(problem.size)
    for _ in range(_REFINEMENTS):
        if is_sparse(A):
            scaled, accuracy = A.multiply(1 / norms).tocsc(), 1e-3 * problem.tol
            steps = 100 + 20 * min(A.shape)
            step = lsmr(scaled, y - A @ x, atol=accuracy, btol=accuracy, conlim=0, maxiter=steps)
        else:
            step = lstsq(A / norms, y - A @ x, cond=1e-13, overwrite_a=True, lapack_driver="gelsy")
        x = x + step[0] / norms
        yield x
        if problem.solved(problem.score(x)):
            return
