"""`least_squares`, `fit_curve` and `fit_circle`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, as_floats, as_number, as_vector, require_finite
from sparsebench.core.errors import InputError
from sparsebench.core.solve import MAX_ITERATIONS, Outcome, SolverChoice, choose, solve
from sparsebench.problems.least_squares import SOLVERS
from sparsebench.problems.least_squares.build import DEFAULT_TOL
from sparsebench.problems.least_squares.circle import Circle
from sparsebench.problems.least_squares.model import ModelFit
from sparsebench.problems.least_squares.problem import LeastSquares
from sparsebench.problems.least_squares.residuals import Residuals
from sparsebench.problems.least_squares.robust import with_loss
from sparsebench.problems.least_squares.start import checked_start
from sparsebench.problems.least_squares.uncertainty import Uncertainty

_DEFAULT = "levenberg-marquardt"


@dataclass
class FitResult:
    """A fit of k parameters to n observations.

    x: the k parameters, at a local minimum if `converged`.
    objective: ½‖r‖² at x, or the robust loss.
    converged: whether x is stationary, and not on a plateau or in a valley to infinity.
    iterations: how many points the solver reported.
    loss_scale: the robust loss's scale, as given or estimated; None with the linear loss.
    """

    x: Array
    objective: float
    converged: bool
    iterations: int
    loss_scale: float | None
    _uncertainty: Uncertainty = field(repr=False)

    @property
    def covariance(self) -> Array:
        """Of x, k × k. It is scaled by χ²/dof unless `sigma` was given."""
        return self._uncertainty.covariance

    @property
    def stderr(self) -> Array:
        """The k standard errors of x; NaN where the data do not determine one."""
        return np.sqrt(self.covariance.diagonal())

    @property
    def correlation(self) -> Array:
        """Of x, k × k."""
        with np.errstate(invalid="ignore"):
            return self.covariance / np.outer(self.stderr, self.stderr)

    @property
    def chi2(self) -> float:
        """The sum of squared residuals, each first divided by its sigma and multiplied by its weight."""
        return self._uncertainty.chi2

    @property
    def dof(self) -> float:
        """The degrees of freedom: the observations, by their weights, less the free parameters."""
        return self._uncertainty.dof

    @property
    def reduced_chi2(self) -> float:
        """χ²/dof; NaN without spare observations."""
        return self.chi2 / self.dof if self.dof > 0 else np.nan

    @property
    def weights(self) -> Array:
        """How much each of the n observations counts: 1, or down to 0 under a robust loss."""
        found = self._uncertainty
        return np.ones(int(found.effective_rows)) if found.weights is None else found.weights


@dataclass
class CurveResult(FitResult):
    """`x` and the errors cover every parameter, in the order of `names`; fixed ones have error 0."""

    names: list[str]
    _free: Array = field(repr=False)

    @property
    def parameters(self) -> dict[str, float]:
        return dict(zip(self.names, self.x.tolist(), strict=True))

    @property
    def covariance(self) -> Array:
        whole = np.zeros((len(self.x), len(self.x)))
        whole[np.ix_(self._free, self._free)] = self._uncertainty.covariance
        return whole


class CircleResult(FitResult):
    """`x` is (z1, z2, radius), and `center` its first two entries. An observation is a point."""

    @property
    def center(self) -> Array:
        return self.x[:2]

    @property
    def radius(self) -> float:
        return float(self.x[2])


def _summary(problem: LeastSquares, outcome: Outcome) -> dict[str, Any]:
    """The fields that every result has, apart from x."""
    x, scores, converged, iterations = outcome
    return {
        "objective": scores["objective"],
        "converged": converged,
        "iterations": iterations,
        "loss_scale": None if problem.loss.name == "linear" else problem.loss.scale,
        "_uncertainty": problem.uncertainty(x),
    }


def _checked_bounds(bounds: Any, size: int) -> Array | None:
    if bounds is None:
        return None
    try:
        lower, upper = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds
        return np.array([np.broadcast_to(as_floats(b, "bounds"), size) for b in (lower, upper)])
    except (TypeError, ValueError):
        raise InputError(
            f"bounds must be a pair (lower, upper), each a number or {size} numbers; "
            "use infinity for no bound"
        ) from None


def least_squares(
    residual: Callable[[Array], Any],
    x0: Any,
    *,
    jac: Callable[[Array], Any] | None = None,
    bounds: Any = None,
    loss: str = "linear",
    loss_scale: float | None = None,
    tol: float = DEFAULT_TOL,
    solver: SolverChoice = _DEFAULT,
    max_iterations: int = MAX_ITERATIONS,
    **options: Any,
) -> FitResult:
    """Find a local minimum of ½‖residual(x)‖², starting from x0.

    x0 has k entries, and `residual` maps k parameters to n residuals r.

    jac: maps x to the n × k Jacobian of r; by default it is found by differences.
    bounds: a pair (lower, upper), each a number or k numbers, with infinity for no bound.
    loss: linear, or one of the robust losses huber, soft_l1 and cauchy, as in SciPy.
    loss_scale: under a robust loss, residuals beyond this count less; by default it is estimated.
    tol: stop when a Gauss-Newton step would remove under this share of ‖r‖. A fit that stalls
        before that has still converged if the share is under 1e-5.
    solver: a name or your own function; `options` go to it.
    """
    if not callable(residual) or not (jac is None or callable(jac)):
        raise InputError("residual and jac must be functions of x")
    start = as_vector(np.atleast_1d(as_floats(x0, "x0")), "x0").copy()
    with np.errstate(all="ignore"):  # trial steps may overflow, and are then rejected
        limits = _checked_bounds(bounds, len(start))
        problem = with_loss(
            Residuals(residual, jac, start, limits, as_number(tol, "tol")), loss, loss_scale
        )
        outcome = solve(problem, choose(solver, SOLVERS), options, max_iterations)
        return FitResult(outcome.x, **_summary(problem, outcome))


def fit_curve(
    model: Callable[..., Any],
    x: Any,
    y: Any,
    start: Any,
    *,
    sigma: Any = None,
    loss: str = "linear",
    loss_scale: float | None = None,
    jac: Callable[..., Any] | None = None,
    tol: float = DEFAULT_TOL,
    solver: SolverChoice = _DEFAULT,
    max_iterations: int = MAX_ITERATIONS,
    **options: Any,
) -> CurveResult:
    """Fit `model(x, a, b, ...)` to y: minimise ½ Σ ((modelᵢ - yᵢ) / sigmaᵢ)².

    y has n entries, and x is an array with an axis of that length. `model` returns n values; it
    may also take its k parameters as one vector, as f(x, p) or f(p, x).

    start: a list of k entries, or a dict of them by name. Each is a number, or a dict with `value`
        and any of `min`, `max` and `fixed`.
    sigma: the standard deviation of y, one number or n. With it the errors are absolute; without,
        they are scaled by the residuals.
    jac: takes the model's arguments and returns its n × k derivatives, fixed parameters included.

    The other keywords are those of `least_squares`.
    """
    if not callable(model) or not (jac is None or callable(jac)):
        raise InputError("model and jac must be functions, such as f(x, a, b)")
    x, y = as_floats(x, "x"), as_vector(y, "y")
    require_finite(x, "x")
    if len(y) not in x.shape:
        raise InputError(f"shapes do not match: x has shape {x.shape} but y has {len(y)} values")
    with np.errstate(all="ignore"):
        problem = ModelFit(x, y, sigma, model, jac, checked_start(start), as_number(tol, "tol"))
        problem = with_loss(problem, loss, loss_scale)
        outcome = solve(problem, choose(solver, SOLVERS), options, max_iterations)
        whole = problem.whole(outcome.x)
        summary = _summary(problem, outcome)
        return CurveResult(whole, names=problem.all_names, _free=problem.free, **summary)


def fit_circle(
    points: Any,
    *,
    start: Any = None,
    loss: str = "linear",
    loss_scale: float | None = None,
    tol: float = DEFAULT_TOL,
    solver: SolverChoice = _DEFAULT,
    max_iterations: int = MAX_ITERATIONS,
    **options: Any,
) -> CircleResult:
    """Fit a circle: minimise ½ Σ (radius - ‖z - pointᵢ‖)² over the radius and the centre z.

    `points` is n × 2, with at least three rows that are not on one line.

    start: (z1, z2, radius). By default it is Taubin's algebraic fit or, with a robust `loss`, the
        circle through three of the points that has the least median distance to the rest.

    The other keywords are those of `least_squares`.
    """
    problem = with_loss(Circle(points, start, as_number(tol, "tol")), loss, loss_scale)
    outcome = solve(problem, choose(solver, SOLVERS), options, max_iterations)
    return CircleResult(outcome.x, **_summary(problem, outcome))
