"""LARS as a Lasso solver; the method is in `homotopy`."""

from collections.abc import Iterator
from itertools import islice

from sparsebench.core.arrays import Array
from sparsebench.core.solver import last, stops_itself
from sparsebench.problems.lasso.knots import knots
from sparsebench.problems.lasso.problem import Lasso
from sparsebench.problems.lasso.unpenalised import unpenalised


@stops_itself
def lars(problem: Lasso) -> Iterator[Array]:
    """The exact piecewise-linear path, followed down to λ; an iteration is a knot."""
    for knot in islice(knots(problem.A, problem.y, problem.lam), 1, None):
        yield (x := knot.solution(problem.size))
    if problem.lam == 0:
        # The path's normal equations pass over nearly dependent columns, which the end may need.
        best = last(unpenalised(problem))
        gain = problem.score(x)["objective"] - problem.score(best)["objective"]
        if gain > problem.tol * problem.scale:
            yield best
