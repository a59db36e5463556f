"""Check a regression's data and options, from Python or from a config, and pose the problem."""

from typing import Any, NamedTuple

import numpy as np

from sparsebench.core.arrays import (
    Array,
    as_equations,
    as_floats,
    as_number,
    as_vector,
    read_only,
    require_finite,
)
from sparsebench.core.errors import InputError
from sparsebench.problems.regression.design import Design
from sparsebench.problems.regression.losses import Squared
from sparsebench.problems.regression.penalties import L1
from sparsebench.problems.regression.problem import Regression


class Options(NamedTuple):
    """As given; `sparsebench.lasso` says what each means."""

    intercept: Any = False
    weights: Any = None
    penalty_weights: Any = None
    l2: Any = 0.0
    positive: Any = False
    standardize: Any = False
    x0: Any = None


def pose(A: Any, y: Any, options: Options, tol: Any) -> Regression:
    """The problem at λ = 0. Whether A is finite is left to the first pass over it."""
    A, y = as_equations(A, as_vector(y, "y"))
    n, p = A.shape
    intercept = _flag(options.intercept, "intercept")
    weights = _weights(options.weights, "weights", n, "row of A")
    if weights is not None and not weights.any():
        raise InputError("weights are all zero, which leaves no row to fit")
    design = Design(A, weights, intercept, _flag(options.standardize, "standardize"))
    penalty = L1(
        p,
        _weights(options.penalty_weights, "penalty_weights", p, "column of A"),
        as_number(options.l2, "l2"),
        _flag(options.positive, "positive"),
    )
    x0 = _start(options.x0, (p, *y.shape[1:]))
    return Regression(
        design, Squared(y, weights, intercept), penalty, 0.0, as_number(tol, "tol"), x0
    )


def _flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_ | int) or value not in (0, 1):
        raise InputError(f"{name} must be True or False, not {value!r:.60}")
    return bool(value)


def _weights(value: Any, name: str, count: int, each: str) -> Array | None:
    """None if all are 1, so that solvers of the plain problem apply."""
    if value is None:
        return None
    weights = as_vector(value, name)
    if len(weights) != count:
        raise InputError(
            f"{name} needs an entry for each {each}, {count} in all, but has {len(weights)}"
        )
    lowest = int(weights.argmin())
    if weights[lowest] < 0:
        raise InputError(f"{name} must not be negative, but entry {lowest} is {weights[lowest]:g}")
    return None if weights[lowest] == 1 == weights.max() else read_only(weights)


def _start(value: Any, shape: tuple[int, ...]) -> Array | None:
    if value is None:
        return None
    x0 = as_vector(value, "x0") if len(shape) == 1 else as_floats(value, "x0")
    if x0.shape != shape:
        raise InputError(f"x0 must have the solution's shape, {shape}, but has {x0.shape}")
    require_finite(x0, "x0")
    return read_only(x0) if x0.any() else None
