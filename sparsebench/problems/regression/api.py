"""`lasso`, `logistic` and their paths."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array, as_floats, as_number, as_vector, require_finite
from sparsebench.core.solve import MAX_ITERATIONS, SolverChoice, choose, solve
from sparsebench.problems.regression import LOGISTIC_SOLVERS, SOLVERS
from sparsebench.problems.regression.certificate import UNKNOWN
from sparsebench.problems.regression.evaluators import ByPasses, own_copy
from sparsebench.problems.regression.losses import Logistic, Squared
from sparsebench.problems.regression.options import Options, pose
from sparsebench.problems.regression.path import Grid, PathSolver
from sparsebench.problems.regression.problem import GRID_POINTS, Regression, certificate_in
from sparsebench.problems.regression.solutions import Solutions

_DEFAULT = "working-set"


@dataclass(frozen=True)
class RegressionResult:
    """`x` and `intercept` are in the data's units. `objective` is at most `gap` above the least."""

    x: Array
    gap: float
    objective: float
    converged: bool
    iterations: int
    intercept: Any = 0.0


@dataclass(frozen=True)
class PathResult:
    """`x`, `intercept`, `objective` and `gap` have a row or entry per λ."""

    lams: Array
    x: Array
    gap: Array
    objective: Array
    converged: bool
    iterations: int
    intercept: Array


def lasso(
    A: Any,
    y: Any,
    lam: float,
    *,
    intercept: bool = False,
    weights: Any = None,
    penalty_weights: Any = None,
    l2: float = 0.0,
    positive: bool = False,
    groups: Any = None,
    standardize: bool = False,
    x0: Any = None,
    tol: float = 1e-8,
    solver: SolverChoice = _DEFAULT,
    max_iterations: int = MAX_ITERATIONS,
    **options: Any,
) -> RegressionResult:
    """Minimise ½ Σ wᵢ(yᵢ - aᵢx - b)² + lam Σ fⱼ|xⱼ| + (l2/2)‖x‖².

    A is n × p, dense or sparse, and y has n entries. scikit-learn's `alpha` is `lam` / n. If y is
    n × T, this is the multitask Lasso: x is p × T, and |xⱼ| is the norm of its row j.

    intercept: fit b, which is never penalised; otherwise b = 0.
    weights: the n row weights w. They are not rescaled, so a weight of 2 is a repeated row.
    penalty_weights: the p factors f. A column with 0 has no ℓ₁ penalty.
    l2: the ridge term's factor, which makes this the elastic net.
    positive: keep x ≥ 0. With `lam` 0 this is non-negative least squares.
    groups: a size, or a label for each column. The penalty is then lam Σ f_g ‖x_g‖₂, and
        `penalty_weights` has an entry per group, in order of first appearance; by default √size.
    standardize: penalise as if each column had a weighted variance of 1.
    x0: where to start, in the data's units.
    tol: the call has converged when the duality gap is at most `tol` times the objective, and no
        correlation exceeds its bound by more than √tol of it.
    solver: a name or your own function; `options` go to it.
    """
    given = Options(intercept, weights, penalty_weights, l2, positive, groups, standardize, x0)
    problem = pose(A, y, Squared, given, tol)
    problem.lam = as_number(lam, "lam")
    return solve_posed(problem, solver, options, max_iterations)


def lasso_path(
    A: Any,
    y: Any,
    lams: Any = None,
    *,
    intercept: bool = False,
    weights: Any = None,
    penalty_weights: Any = None,
    l2: float = 0.0,
    positive: bool = False,
    groups: Any = None,
    standardize: bool = False,
    x0: Any = None,
    tol: float = 1e-8,
    solver: SolverChoice = _DEFAULT,
    **options: Any,
) -> PathResult:
    """Solve `lasso` at each of `lams`, given in any order; the rows of `x` follow that order.

    Without `lams` there are 100, spaced geometrically from the least λ that makes every penalised
    coefficient zero down to a thousandth of it, or a hundredth if A has fewer rows than columns.
    The default solver starts each λ from the one before; the others start afresh.
    """
    given = Options(intercept, weights, penalty_weights, l2, positive, groups, standardize, x0)
    return solve_path(pose(A, y, Squared, given, tol), lams, solver, options)


def logistic(
    A: Any,
    y: Any,
    lam: float,
    *,
    intercept: bool = False,
    weights: Any = None,
    penalty_weights: Any = None,
    l2: float = 0.0,
    positive: bool = False,
    groups: Any = None,
    standardize: bool = False,
    x0: Any = None,
    tol: float = 1e-8,
    solver: SolverChoice = _DEFAULT,
    max_iterations: int = MAX_ITERATIONS,
    **options: Any,
) -> RegressionResult:
    """Minimise Σ wᵢ ln(1 + exp(-yᵢ(aᵢx + b))) + lam Σ fⱼ|xⱼ| + (l2/2)‖x‖².

    y has n entries with any two labels; the one that sorts last is +1, and the other -1. The
    keywords are those of `lasso`. scikit-learn's `C` is 1 / `lam`.
    """
    given = Options(intercept, weights, penalty_weights, l2, positive, groups, standardize, x0)
    problem = pose(A, y, Logistic, given, tol)
    problem.lam = as_number(lam, "lam")
    return solve_posed(problem, solver, options, max_iterations)


def logistic_path(
    A: Any,
    y: Any,
    lams: Any = None,
    *,
    intercept: bool = False,
    weights: Any = None,
    penalty_weights: Any = None,
    l2: float = 0.0,
    positive: bool = False,
    groups: Any = None,
    standardize: bool = False,
    x0: Any = None,
    tol: float = 1e-8,
    solver: SolverChoice = _DEFAULT,
    **options: Any,
) -> PathResult:
    """Solve `logistic` at each of `lams`, as `lasso_path` solves `lasso`."""
    given = Options(intercept, weights, penalty_weights, l2, positive, groups, standardize, x0)
    return solve_path(pose(A, y, Logistic, given, tol), lams, solver, options)


def solve_posed(
    problem: Regression,
    solver: SolverChoice = _DEFAULT,
    options: dict[str, Any] | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> RegressionResult:
    if solver != _DEFAULT:  # the default finds out during its first pass
        require_finite(problem.A, "A")
    known = LOGISTIC_SOLVERS if isinstance(problem.loss, Logistic) else SOLVERS
    x, scores, converged, iterations = solve(
        problem, choose(solver, known), options or {}, max_iterations
    )
    intercept = scores["intercept"] if "intercept" in scores else problem.intercept_at(x)
    return RegressionResult(x, scores["gap"], scores["objective"], converged, iterations, intercept)


def top_of_grid(problem: Regression) -> float:
    """`lam_max`, by a compiled pass that also checks that A is finite."""
    at_zero = ByPasses(problem := own_copy(problem))
    return (
        problem.lam_max() if problem.penalty.unpenalised_slots else float(at_zero.pressures.max())
    )


def default_grid(problem: Regression) -> Array:
    return top_of_grid(problem) * np.geomspace(1, problem.grid_depth, GRID_POINTS)


def solve_path(
    problem: Regression,
    lams: Any,
    solver: SolverChoice = _DEFAULT,
    options: dict[str, Any] | None = None,
) -> PathResult:
    options = dict(options or {})
    max_iterations = options.pop("max_iterations", MAX_ITERATIONS)
    problem = own_copy(problem)
    lams = default_grid(problem) if lams is None else np.atleast_1d(as_floats(lams, "lams"))
    lams = as_vector(lams, "lams")
    as_number(float(lams.min()), "each of lams")
    limits.require_dense(len(lams) * problem.size, "the path", "ask for fewer values of λ")
    order = np.argsort(-lams, kind="stable")
    path = PathSolver(problem, Grid(lams[order], np.full(len(lams), problem.l2)))
    if solver == _DEFAULT and not options and max_iterations == MAX_ITERATIONS:
        path.solve()
    found = completed(path, solver, options, max_iterations)
    rank = np.argsort(order)
    objective, gap, _ = found.certificates[rank].T.copy()
    x, intercepts = found.whole(rank), found.intercepts[rank]
    return PathResult(lams.copy(), x, gap, objective, found.converged, found.iterations, intercepts)


def completed(
    path: PathSolver,
    solver: SolverChoice = _DEFAULT,
    options: dict[str, Any] | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> Solutions:
    """The path's solutions, with a solve from scratch at each λ that it has not certified."""
    problem, found = own_copy(path.problem), path.found
    for i in np.flatnonzero(~path.is_solved).tolist():
        problem.set_penalty(path.lams[i], path.l2s[i])
        if i and (path.lams[i], path.l2s[i]) == (path.lams[i - 1], path.l2s[i - 1]):
            for by_lam in found.X, found.intercepts, found.certificates:
                by_lam[i] = by_lam[i - 1]
            continue
        # The path's own check may have been short of digits.
        was_tried = found.certificates[i, 1] < math.inf
        direct = certificate_in(problem.score(found.whole(i))) if was_tried else UNKNOWN
        if direct.error <= problem.tol:
            found.certificates[i] = direct
            continue
        cold = solve_posed(problem, solver, options, max_iterations)
        found.put(i, cold.x)
        found.intercepts[i], found.certificates[i, :2] = cold.intercept, (cold.objective, cold.gap)
        found.iterations += cold.iterations
        found.converged &= cold.converged
    return found
