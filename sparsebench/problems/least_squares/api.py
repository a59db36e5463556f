"""`least_squares` and `fit_circle`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, as_floats, as_number, as_vector
from sparsebench.core.errors import InputError
from sparsebench.core.solve import MAX_ITERATIONS, Outcome, SolverChoice, choose, solve
from sparsebench.problems.least_squares import DEFAULT_TOL, SOLVERS
from sparsebench.problems.least_squares.circle import Circle
from sparsebench.problems.least_squares.problem import LeastSquares, standard_errors
from sparsebench.problems.least_squares.residuals import Residuals


@dataclass
class FitResult:
    x: Array
    objective: float  # ½‖r‖²
    converged: bool
    iterations: int
    _factor: Array = field(repr=False)
    _rows: int = field(repr=False)

    @property
    def stderr(self) -> Array:
        """The standard errors of x, from the Jacobian there."""
        return standard_errors(self._factor, self.objective, self._rows)


def _fields(problem: LeastSquares, outcome: Outcome) -> tuple[Array, float, bool, int, Array, int]:
    x, scores, converged, iterations = outcome
    factor = problem.at(x).R if scores["stationarity"] >= 0 else np.zeros((len(x), len(x)))
    return x, scores["objective"], converged, iterations, factor, problem.rows


class CircleResult(FitResult):
    @property
    def center(self) -> Array:
        return self.x[:2]

    @property
    def radius(self) -> float:
        return float(self.x[2])


def least_squares(
    residual: Callable[[Array], Any],
    x0: Any,
    *,
    jac: Callable[[Array], Any] | None = None,
    tol: float = DEFAULT_TOL,
    solver: SolverChoice = "levenberg-marquardt",
    max_iterations: int = MAX_ITERATIONS,
    **options: Any,
) -> FitResult:
    """Minimise ½‖residual(x)‖² from x0, until a Gauss-Newton step would remove under `tol` of ‖r‖."""
    if not callable(residual) or not (jac is None or callable(jac)):
        raise InputError("residual and jac must be functions of x")
    start = as_vector(np.atleast_1d(as_floats(x0, "x0")), "x0")
    with np.errstate(all="ignore"):  # trial steps may overflow, and are then rejected
        problem = Residuals(residual, jac, start, as_number(tol, "tol"))
        outcome = solve(problem, choose(solver, SOLVERS), options, max_iterations)
        return FitResult(*_fields(problem, outcome))


def fit_circle(
    points: Any,
    *,
    start: Any = None,
    tol: float = DEFAULT_TOL,
    solver: SolverChoice = "levenberg-marquardt",
    max_iterations: int = MAX_ITERATIONS,
    **options: Any,
) -> CircleResult:
    """The circle nearest to the points, a row each, in the sum of squared distances.

    `start` is (z1, z2, radius); by default it is Taubin's algebraic fit.
    """
    problem = Circle(points, start, as_number(tol, "tol"))
    outcome = solve(problem, choose(solver, SOLVERS), options, max_iterations)
    return CircleResult(*_fields(problem, outcome))
