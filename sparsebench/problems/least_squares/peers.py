"""The adapter for SciPy's `least_squares`."""

import math
from typing import Literal

from scipy import optimize

from sparsebench.core.arrays import Array
from sparsebench.core.solver import Record, callback
from sparsebench.problems.least_squares.problem import LeastSquares

_TIGHTEST = 1e-15


@callback
def scipy(
    problem: LeastSquares, record: Record, method: Literal["lm", "trf", "dogbox"] = "lm"
) -> None:
    """SciPy at its tightest tolerances; an iteration is an evaluation that lowers the cost."""
    best = math.inf

    # MINPACK has no callback, but it evaluates every point that it considers.
    def residual(p: Array) -> Array:
        nonlocal best
        r = problem.residual(p)
        if (cost := float(r @ r)) < best:
            if best < math.inf:
                record(p.copy())
            best = cost
        return r

    result = optimize.least_squares(
        residual, problem.initial(), problem.jacobian, x_scale="jac", max_nfev=100_000,
        method="trf" if method == "lm" and problem.rows < problem.size else method,
        ftol=_TIGHTEST, xtol=_TIGHTEST, gtol=_TIGHTEST,
    )  # fmt: skip
    record(result.x)
