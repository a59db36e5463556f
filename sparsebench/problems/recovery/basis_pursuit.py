"""Basis pursuit:  min ‖x‖₁  subject to  ‖y - Ax‖ ≤ ε.

It is the Lasso at the λ whose residual is ε, so the homotopy solves it exactly, ε = 0 included.
"""

from collections.abc import Iterator

from sparsebench.core.arrays import Array, Matrix
from sparsebench.core.solver import last, stops_itself
from sparsebench.problems.recovery.problem import PenalisedRecovery, Recovery, out_of_reach
from sparsebench.problems.regression.lars.homotopy import Homotopy
from sparsebench.problems.regression.lars.knots import knots, screening_pays
from sparsebench.problems.regression.problem import plain_lasso
from sparsebench.problems.regression.unpenalised import least_squares

_LEAST_SQUARES_TOL = 1e-10


def _end_of_path(A: Matrix, y: Array, lam: float, eps: float) -> Array:
    if screening_pays(A):
        return last(knots(A, y, lam, eps)).solution(A.shape[1])
    path = Homotopy(A, y)
    path.advance(lam, eps, one_knot=False)
    return path.knot().solution(A.shape[1])


def _is_within(problem: Recovery, x: Array) -> bool:
    return problem.meets_eps(x, problem.residual_norm(x))


@stops_itself
def basis_pursuit(problem: Recovery) -> Iterator[Array]:
    """The smallest ‖x‖₁ whose residual is within ε, exactly."""
    A, y, eps = problem.A, problem.y, problem.eps or 0.0
    x = _end_of_path(A, y, 0.0, eps)
    if not _is_within(problem, x):
        # Only a least-squares fit can show that no x is.
        closest = last(least_squares(plain_lasso(A, y, 0.0, _LEAST_SQUARES_TOL)))
        if not _is_within(problem, closest):
            least = min(map(problem.residual_norm, (x, closest)))
            raise out_of_reach(eps, least)
    yield x


@stops_itself
def lars(problem: Recovery | PenalisedRecovery) -> Iterator[Array]:
    """LARS stopped at λ if one is set, or else between knots where the residual equals ε."""
    if isinstance(problem, Recovery):
        yield from basis_pursuit(problem)
    else:
        yield _end_of_path(problem.A, problem.y, problem.lam, 0.0)
