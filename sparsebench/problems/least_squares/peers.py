"""The adapter for SciPy's `least_squares`."""

import math
from typing import Literal

import numpy as np
from scipy import optimize

from sparsebench.core.arrays import Array
from sparsebench.core.errors import Skip
from sparsebench.core.solver import Record, callback, supports
from sparsebench.problems.least_squares.problem import LeastSquares

_TIGHTEST = 1e-15


@supports("bounds", "loss")
@callback
def scipy(
    problem: LeastSquares, record: Record, *, method: Literal["lm", "trf", "dogbox"] | None = None
) -> None:
    """SciPy at its tightest tolerances; an iteration is an evaluation that lowers the cost.

    The method is by default `lm`, or `trf` where that cannot be used.
    """
    if method == "lm" and (features := problem.features()):
        raise Skip(f"SciPy's lm does not support {' or '.join(sorted(features))}")
    if method in (None, "lm"):
        method = "trf" if problem.features() or problem.rows < problem.size else "lm"
    best = math.inf

    # MINPACK has no callback, but it evaluates every point that it considers.
    def residual(p: Array) -> Array:
        nonlocal best
        raw = problem.raw_residual(p)
        r = problem.loss.fold(raw)
        if (cost := float(r @ r)) < best:
            if best < math.inf:
                record(p.copy())
            best = cost
        return raw

    result = optimize.least_squares(
        residual, problem.initial(), problem.raw_jacobian, bounds=tuple(problem.bounds),
        method=method, loss=problem.loss.name, f_scale=problem.loss.scale, x_scale="jac",
        max_nfev=100_000, ftol=_TIGHTEST, xtol=_TIGHTEST, gtol=_TIGHTEST,
    )  # fmt: skip
    # Its methods for bounds stay strictly inside them, and say which ones they have reached.
    lower, upper = problem.bounds
    record(np.choose(result.active_mask.astype(int) + 1, [lower, result.x, upper]))
