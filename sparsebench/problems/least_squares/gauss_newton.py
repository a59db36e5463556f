"""Gauss-Newton:  p ← p + step · argmin ‖r + Jd‖."""

from collections.abc import Iterator

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.parameters import Positive
from sparsebench.core.solver import stops_itself
from sparsebench.problems.least_squares.levenberg_marquardt import damped_step
from sparsebench.problems.least_squares.problem import LeastSquares
from sparsebench.problems.least_squares.undamped import follow


@stops_itself
def gauss_newton(problem: LeastSquares, step: Positive = 1.0) -> Iterator[Array]:
    """Undamped steps to the minimum of the linear model."""
    return follow(
        problem,
        lambda here: step * damped_step(here.R, here.z, np.zeros(problem.size), 0.0)[0],
        "use levenberg-marquardt, a smaller `step` or a closer start",
    )
