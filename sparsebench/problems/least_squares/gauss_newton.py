"""Gauss-Newton:  p ← p + step · argmin ‖r + Jd‖."""

from collections.abc import Iterator

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.parameters import Positive
from sparsebench.core.solver import stops_itself, supports
from sparsebench.problems.least_squares.problem import LeastSquares
from sparsebench.problems.least_squares.steps import bounded_step
from sparsebench.problems.least_squares.undamped import follow


@supports("loss")
@stops_itself
def gauss_newton(problem: LeastSquares, *, step: Positive = 1.0) -> Iterator[Array]:
    """Undamped steps to the minimum of the linear model."""
    undamped = np.zeros(problem.size)
    return follow(
        problem,
        lambda here: (
            step * bounded_step(here.R, here.z, here.p, problem.bounds, undamped, np.inf)[0]
        ),
        "use levenberg-marquardt, a smaller `step` or a closer start",
    )
