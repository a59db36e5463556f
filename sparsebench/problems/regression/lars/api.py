"""`lars_path`."""

from typing import Any

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import as_count, as_equations, as_number, as_vector, require_finite
from sparsebench.core.errors import InputError
from sparsebench.core.solve import warn_unconverged
from sparsebench.problems.regression.api import PathResult
from sparsebench.problems.regression.lars.homotopy import Knot
from sparsebench.problems.regression.lars.knots import knots
from sparsebench.problems.regression.problem import plain_lasso

_KNOTS_PER_MEMORY_CHECK = 64
_END_TOL = 1e-8  # the default of `lasso`


def lars_path(
    A: Any, y: Any, *, lam_min: float = 0.0, max_knots: int | None = None, solver: str = "lars"
) -> PathResult:
    """Every knot of the exact Lasso path, from λ_max down to `lam_min`.

    The objective is ½‖y - Ax‖² + λ‖x‖₁. A is n × p, dense or sparse, and y has n entries.

    lam_min: the λ at which the path ends, which is its last knot.
    max_knots: return at most so many, counting the one at λ_max.
    solver: only "lars".

    For K knots, the result's `lams` has K falling values and `x` is K × p; between two knots the
    solution is their linear interpolation. `objective` and `gap` have an entry per knot,
    `intercept` is zeros, and `iterations` is K - 1. `converged` says that the path reached
    `lam_min`, and that its end passed the problem's own check.
    """
    if solver != "lars":
        raise InputError("only the solver 'lars' finds knots; `lasso_path` takes any solver")
    A, y = as_equations(A, as_vector(y, "y"))
    lam_min = as_number(lam_min, "lam_min")
    most = None if max_knots is None else max(as_count(max_knots, "max_knots"), 1)
    p = A.shape[1]
    found: list[Knot] = []
    for knot in knots(A, y, lam_min, certified=True):
        if not np.isfinite(knot.lam):
            require_finite(A, "A")
        if found and knot.lam == found[-1].lam:
            found.pop()
        if len(found) == most:
            break
        found.append(knot)
        if len(found) % _KNOTS_PER_MEMORY_CHECK == 0:
            limits.require_dense(len(found) * p, "the path", "set lam_min or max_knots")
    x = np.zeros((len(found), p))
    for row, knot in zip(x, found, strict=True):
        row[knot.support] = knot.values
    lams, objectives, gaps = np.array([(k.lam, *k.certificate[:2]) for k in found]).T.copy()
    end = plain_lasso(A, y, float(lams[-1]), _END_TOL)
    scores = end.score(x[-1])
    objectives[-1], gaps[-1] = scores["objective"], scores["gap"]
    converged = end.lam <= lam_min and end.solved(scores)
    if not converged:
        warn_unconverged(f"the path ends at λ = {end.lam:g}, with a gap of {gaps[-1]:g}")
    return PathResult(lams, x, gaps, objectives, converged, len(found) - 1, np.zeros(len(lams)))
