"""Basis pursuit:  min ‖x‖₁  subject to  ‖y - Ax‖ ≤ ε.

It is the Lasso at the λ whose residual is ε, so the homotopy solves it exactly, ε = 0 included.
"""

import math
from collections.abc import Iterator

from sparsebench.core.arrays import Array, Matrix
from sparsebench.core.solver import last, stops_itself
from sparsebench.problems.lasso.homotopy import Homotopy
from sparsebench.problems.lasso.knots import knots, screening_pays
from sparsebench.problems.lasso.problem import residual_of
from sparsebench.problems.recovery.problem import PenalisedRecovery, Recovery, meets, out_of_reach


def _end_of_path(A: Matrix, y: Array, lam: float, eps: float) -> Array:
    if screening_pays(A):
        return last(knots(A, y, lam, eps)).solution(A.shape[1])
    path = Homotopy(A, y)
    path.advance(lam, eps)
    return path.knot().solution(A.shape[1])


@stops_itself
def basis_pursuit(problem: Recovery) -> Iterator[Array]:
    """The smallest ‖x‖₁ whose residual is within ε, exactly."""
    A, y, eps = problem.A, problem.y, problem.eps or 0.0
    x = _end_of_path(A, y, 0.0, eps)
    r = residual_of(A, y, x)
    if not meets(residual := math.sqrt(r @ r), eps, math.sqrt(y @ y)):
        raise out_of_reach(eps, residual)
    yield x


@stops_itself
def lars(problem: Recovery | PenalisedRecovery) -> Iterator[Array]:
    """LARS stopped at λ if one is set, or else between knots where the residual equals ε."""
    if isinstance(problem, Recovery):
        yield from basis_pursuit(problem)
    else:
        yield _end_of_path(problem.A, problem.y, problem.lam, 0.0)
