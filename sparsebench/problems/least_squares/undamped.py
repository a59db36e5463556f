"""The loop of the methods that take every step they propose, and so may blow up."""

from collections.abc import Callable, Iterator

from sparsebench.core.arrays import Array
from sparsebench.core.errors import Diverged
from sparsebench.problems.least_squares.points import Point
from sparsebench.problems.least_squares.problem import LeastSquares

_BLOWN_UP = 1e12
_STEPS_ABOVE_START = 100  # an unstable step can also settle into a cycle


def follow(problem: LeastSquares, move: Callable[[Point], Array], remedy: str) -> Iterator[Array]:
    here = start = problem.at(problem.initial())
    if problem.progress(here)[0] <= problem.tol:
        yield here.p
    above = 0
    while problem.progress(here)[0] > problem.tol:
        p = here.p + move(here)
        if (p == here.p).all():
            yield p
            return
        here = problem.at(p)
        above = above + 1 if here.cost > start.cost * (1 + 1e-6) else 0
        yield p
        if not here.cost <= _BLOWN_UP * start.cost or above >= _STEPS_ABOVE_START:
            raise Diverged(f"the cost rose from {start.cost:.3g} to {here.cost:.3g}; {remedy}")
