"""`lasso`, `lasso_path` and `lars_path`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import (
    Array,
    as_count,
    as_equations,
    as_floats,
    as_number,
    as_vector,
    require_finite,
)
from sparsebench.core.errors import InputError
from sparsebench.core.solve import MAX_ITERATIONS, SolverChoice, choose, solve, warn_unconverged
from sparsebench.problems.regression import SOLVERS
from sparsebench.problems.regression.certificate import UNKNOWN
from sparsebench.problems.regression.lars.homotopy import Knot
from sparsebench.problems.regression.lars.knots import knots
from sparsebench.problems.regression.path import Path
from sparsebench.problems.regression.problem import certificate_in, plain_lasso

_DEFAULT = "working-set"


@dataclass(frozen=True)
class LassoResult:
    x: Array
    gap: float
    objective: float
    converged: bool
    iterations: int


@dataclass(frozen=True)
class PathResult:
    """`x`, `objective` and `gap` have a row or entry per λ."""

    lams: Array
    x: Array
    gap: Array
    objective: Array
    converged: bool
    iterations: int


def lasso(
    A: Any,
    y: Any,
    lam: float,
    *,
    tol: float = 1e-8,
    solver: SolverChoice = _DEFAULT,
    max_iterations: int = MAX_ITERATIONS,
    **options: Any,
) -> LassoResult:
    """Minimise ½‖Ax - y‖² + lam ‖x‖₁ to a relative tolerance `tol`.

    It has converged when the duality gap is at most `tol` times the objective, and no correlation
    |aⱼᵀr| exceeds (1 + √tol) lam. A is n × p, dense or sparse. There is no intercept.
    `options` go to the solver.
    """
    problem = plain_lasso(
        *as_equations(A, as_vector(y, "y")), as_number(lam, "lam"), as_number(tol, "tol")
    )
    if solver != _DEFAULT or problem.lam == 0:  # the default finds out during its first pass
        require_finite(problem.A, "A")
    x, scores, converged, iterations = solve(
        problem, choose(solver, SOLVERS), options, max_iterations
    )
    return LassoResult(x, scores["gap"], scores["objective"], converged, iterations)


def lasso_path(
    A: Any, y: Any, lams: Any, *, tol: float = 1e-8, solver: SolverChoice = _DEFAULT, **options: Any
) -> PathResult:
    """Solve the Lasso at each of `lams`, given in any order; rows of `x` follow that order.

    The default solver starts each λ from the one before; the others start afresh.
    """
    A, y = as_equations(A, as_vector(y, "y"))
    lams, tol = as_vector(np.atleast_1d(as_floats(lams, "lams")), "lams"), as_number(tol, "tol")
    as_number(float(lams.min()), "each of lams")
    limits.require_dense(len(lams) * A.shape[1], "the path", "ask for fewer values of λ")
    order = np.argsort(-lams, kind="stable")
    descending, x = lams[order], np.zeros((len(lams), A.shape[1]))
    certificates, iterations, converged = [UNKNOWN] * len(lams), 0, True
    warm = int(np.count_nonzero(lams)) if solver == _DEFAULT and not options else 0
    if warm:
        path = Path(plain_lasso(A, y, 0.0, tol), descending[:warm], x)
        path.solve()
        certificates[:warm], iterations = path.certificates, path.iterations
    objective, gap, _ = np.array(certificates).T.copy()
    problem = plain_lasso(A, y, 0.0, tol)
    for i in [i for i, certificate in enumerate(certificates) if not certificate.error <= tol]:
        problem.lam = float(descending[i])
        # The path's own check may have been short of digits.
        if i < warm and (direct := certificate_in(problem.score(x[i]))).error <= tol:
            objective[i], gap[i] = direct.objective, direct.gap
            continue
        cold = lasso(A, y, problem.lam, tol=tol, solver=solver, **options)
        x[i], objective[i], gap[i] = cold.x, cold.objective, cold.gap
        iterations += cold.iterations
        converged &= cold.converged
    rank = np.argsort(order)
    if (np.diff(rank) != 1).any():
        x, objective, gap = x[rank], objective[rank], gap[rank]
    return PathResult(lams.copy(), x, gap, objective, converged, iterations)


def lars_path(
    A: Any, y: Any, *, lam_min: float = 0.0, max_knots: int | None = None, solver: str = "lars"
) -> PathResult:
    """Every knot of the exact Lasso path, from λ_max down to `lam_min`.

    Between two knots the solution is their linear interpolation. `converged` says that the path
    reached `lam_min`, and that its end passed the problem's own check.
    """
    if solver != "lars":
        raise InputError("only the solver 'lars' finds knots; `lasso_path` takes any solver")
    A, y = as_equations(A, as_vector(y, "y"))
    lam_min = as_number(lam_min, "lam_min")
    most = None if max_knots is None else max(as_count(max_knots, "max_knots"), 1)
    p = A.shape[1]
    found: list[Knot] = []
    for knot in knots(A, y, lam_min):
        if not np.isfinite(knot.lam):
            require_finite(A, "A")
        if found and knot.lam == found[-1].lam:
            found.pop()
        if len(found) == most:
            break
        found.append(knot)
        if len(found) % 64 == 0:
            limits.require_dense(len(found) * p, "the path", "set lam_min or max_knots")
    x = np.zeros((len(found), p))
    for row, knot in zip(x, found, strict=True):
        row[knot.support] = knot.values
    lams, objectives, gaps = np.array([(k.lam, *k.certificate[:2]) for k in found]).T.copy()
    end = plain_lasso(A, y, float(lams[-1]), 1e-8)
    scores = end.score(x[-1])
    objectives[-1], gaps[-1] = scores["objective"], scores["gap"]
    if not (converged := end.lam <= lam_min and end.solved(scores)):
        warn_unconverged(f"the path ends at λ = {end.lam:g}, with a gap of {gaps[-1]:g}")
    return PathResult(lams, x, gaps, objectives, converged, len(found) - 1)
