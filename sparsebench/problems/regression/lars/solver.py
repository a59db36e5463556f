"""LARS as a Lasso solver; the method is in `segments`."""

from collections.abc import Iterator
from itertools import islice

from sparsebench.core.arrays import Array
from sparsebench.core.solver import stops_itself
from sparsebench.problems.regression.lars.knots import knots
from sparsebench.problems.regression.problem import Regression


@stops_itself
def lars(problem: Regression) -> Iterator[Array]:
    """The exact piecewise-linear path, followed down to λ; an iteration is a knot."""
    for knot in islice(knots(problem.A, problem.y, problem.lam), 1, None):
        yield knot.solution(problem.size)
