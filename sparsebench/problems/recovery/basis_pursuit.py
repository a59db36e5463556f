"""Basis pursuit:  min ‖x‖₁  subject to  ‖y - Ax‖ ≤ ε.

It is the Lasso at the λ whose residual is ε, so the homotopy solves it exactly, ε = 0 included.
"""

import math
from collections.abc import Iterator

from sparsebench.core.arrays import Array
from sparsebench.core.solver import stops_itself
from sparsebench.problems.lasso.lars import Homotopy
from sparsebench.problems.recovery.problem import PenalisedRecovery, Recovery, meets, out_of_reach


@stops_itself
def basis_pursuit(problem: Recovery) -> Iterator[Array]:
    """The smallest ‖x‖₁ whose residual is within ε, exactly."""
    path, eps = Homotopy(problem.A, problem.y), problem.eps or 0.0
    path.advance(eps=eps)
    if not meets(residual := math.sqrt(path.r @ path.r), eps, path.length):
        raise out_of_reach(eps, residual)
    yield path.solution()


@stops_itself
def lars(problem: Recovery | PenalisedRecovery) -> Iterator[Array]:
    """LARS stopped at λ if one is set, or else between knots where the residual equals ε."""
    if isinstance(problem, Recovery):
        yield from basis_pursuit(problem)
        return
    path = Homotopy(problem.A, problem.y)
    path.advance(problem.lam)
    yield path.solution()
