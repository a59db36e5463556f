"""Proximal gradient:  x ← soft(x - τAᵀ(Ax - y), τλ)  with τ = 1/‖A‖₂².

FISTA (Beck & Teboulle 2009) adds momentum, here with the adaptive restart of O'Donoghue & Candès.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from sparsebench.core.arrays import Array, Matrix, is_sparse
from sparsebench.core.parameters import Positive
from sparsebench.core.solver import requires
from sparsebench.problems.lasso.problem import Lasso, residual_of

_GRAM_COLUMNS = 2000


def _largest_eigenvalue(product: Callable[[Array], Array], size: int) -> float:
    """Lanczos iteration from a fixed start, until the estimate has five digits."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    if size <= 20:
        return float(np.linalg.eigvalsh(np.array([product(e) for e in np.eye(size)]))[-1])
    start = np.random.default_rng(0).standard_normal(size)
    if not product(start).any():
        return 0.0
    operator = LinearOperator((size, size), product, dtype=float)
    return float(eigsh(operator, 1, v0=start, ncv=10, tol=1e-5, return_eigenvectors=False)[0])


def _proximal_step(problem: Lasso, step: float) -> Callable[[Array], Array]:
    A: Matrix = problem.A
    (n, p), y, transposed = A.shape, problem.y, A.T
    if p <= _GRAM_COLUMNS and 2 * p * p <= (A.nnz if is_sparse(A) else A.size):
        gram, at_zero = transposed @ A, transposed @ y
        gram = gram.toarray() if is_sparse(gram) else gram
        lipschitz = _largest_eigenvalue(gram.dot, p)

        def descent(x: Array) -> Array:
            return residual_of(gram.T, at_zero, x)
    else:
        wide, tall = (A, transposed) if n < p else (transposed, A)
        lipschitz = _largest_eigenvalue(lambda v: wide @ (tall @ v), min(n, p))

        def descent(x: Array) -> Array:
            return np.asarray(transposed @ residual_of(A, y, x))

    tau = step / (lipschitz or 1.0)
    threshold = tau * problem.lam

    def proximal_step(x: Array) -> Array:
        moved = descent(x)
        moved *= tau
        moved += x
        moved -= np.minimum(np.maximum(moved, -threshold), threshold)
        return moved

    return proximal_step


@requires("scipy.sparse.linalg")
def ista(problem: Lasso, step: Positive = 1.0) -> Iterator[Array]:
    """Iterative soft thresholding; `step` is a multiple of 1/‖A‖₂²."""
    proximal_step, x = _proximal_step(problem, step), np.zeros(problem.size)
    while True:
        x = proximal_step(x)
        yield x


@requires("scipy.sparse.linalg")
def fista(problem: Lasso, step: Positive = 1.0, restart: bool = True) -> Iterator[Array]:
    """ISTA with momentum, dropped whenever it points uphill if `restart` is set."""
    proximal_step = _proximal_step(problem, step)
    x, ahead, t = np.zeros(problem.size), np.zeros(problem.size), 1.0
    while True:
        previous, x = x, proximal_step(ahead)
        yield x
        move = x - previous
        if restart and (ahead - x) @ move > 0:
            t = 1.0
        last_t, t = t, 0.5 + math.sqrt(0.25 + t * t)
        ahead = x + (last_t - 1) / t * move
