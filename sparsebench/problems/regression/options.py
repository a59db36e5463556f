"""Check a regression's data and options, from Python or from a config, and pose the problem."""

import numbers
from typing import Any, NamedTuple

import numpy as np

from sparsebench.core.arrays import (
    Array,
    as_count,
    as_equations,
    as_floats,
    as_matrix,
    as_number,
    as_target,
    as_vector,
    read_only,
    require_finite,
)
from sparsebench.core.errors import InputError
from sparsebench.problems.regression.design import Design
from sparsebench.problems.regression.losses import Logistic, Loss
from sparsebench.problems.regression.penalties import Groups, Penalty, by_columns
from sparsebench.problems.regression.problem import Regression


class Options(NamedTuple):
    """As given; `sparsebench.lasso` says what each means."""

    intercept: Any = False
    weights: Any = None
    penalty_weights: Any = None
    l2: Any = 0.0
    positive: Any = False
    groups: Any = None
    standardize: Any = False
    x0: Any = None


def pose(A: Any, y: Any, loss: type[Loss], options: Options, tol: Any) -> Regression:
    """The problem at λ = 0. Whether A is finite is left to the first pass over it."""
    A = as_matrix(A, "A")
    A, y = as_equations(A, two_classes(y)[1] if loss is Logistic else as_target(y, "y", A.shape[0]))
    (n, p), intercept = A.shape, _flag(options.intercept, "intercept")
    weights = _weights(options.weights, "weights", n, "row of A")
    if weights is not None and not weights.any():
        raise InputError("weights are all zero, which leaves no row to fit")
    if weights is not None and loss is Logistic and np.ptp(y[weights > 0]) == 0:
        raise InputError("all rows of one class have weight 0; the logistic loss needs two classes")
    design = Design(A, _unless_ones(weights), intercept, _flag(options.standardize, "standardize"))
    shape = (p, *y.shape[1:])
    return Regression(
        design,
        loss(y, design.weights, intercept),
        _penalty(options, shape),
        0.0,
        as_number(tol, "tol"),
        _start(options.x0, shape),
    )


def two_classes(y: Any) -> tuple[Array, Array]:
    """The two labels in order, and y as -1 for the first and +1 for the second."""
    labels = _labels(y, "y")
    is_first = labels == labels[0]
    classes = np.unique(labels[[0, is_first.argmin()]])
    if len(classes) == 1 or not (is_first | (labels == labels[is_first.argmin()])).all():
        found = np.unique(labels).tolist()
        listed = ", ".join(f"{v:g}" if isinstance(v, float) else str(v) for v in found[:6])
        raise InputError(
            f"the logistic loss needs two classes, but y has {len(found):,} "
            f"({listed}{', ...' if len(found) > 6 else ''}); in a config, the dataset's `label:` "
            "sets some classes against the rest, and in Python, pass y == label"
        )
    return classes, np.where(labels == classes[1], 1.0, -1.0)


def _labels(value: Any, name: str) -> Array:
    """A vector of numbers, or of text."""
    try:
        labels = np.asarray(value)
    except ValueError:
        raise InputError(f"{name} must be a flat list of labels") from None
    if labels.dtype.kind == "O" and all(isinstance(label, str) for label in labels.flat):
        labels = labels.astype(str)
    if labels.dtype.kind == "O" and any(isinstance(label, str) for label in labels.flat):
        raise InputError(f"{name} has missing labels, or mixes text with numbers")
    # This also checks the shape, and that no number is missing.
    as_vector(np.zeros(labels.shape) if labels.dtype.kind in "US" else value, name)
    return labels.ravel()


def _penalty(options: Options, shape: tuple[int, ...]) -> Penalty:
    l2, positive = as_number(options.l2, "l2"), _flag(options.positive, "positive")
    labels = None if options.groups is None else _group_numbers(options.groups, shape[0])
    count, each = (shape[0], "column of A") if labels is None else (labels.max() + 1, "group")
    weights = _weights(options.penalty_weights, "penalty_weights", count, each)
    if labels is None or count == shape[0]:
        return by_columns(shape, _unless_ones(weights), l2, positive)
    return Groups(labels, weights, l2, positive)


def _group_numbers(groups: Any, p: int) -> Array:
    """Each column's group, numbered in order of first appearance."""
    if isinstance(groups, numbers.Number | str):
        if (size := as_count(groups, "groups")) == 0:
            raise InputError("groups must be a size of at least 1, or a label for each column")
        return np.arange(p) // size
    if (
        np.ndim(np.asarray(groups, dtype=object)) != 1
        or len(labels := _labels(groups, "groups")) != p
    ):
        raise InputError(f"groups must be a size, or a label for each column of A, {p} in all")
    _, firsts, numbers_by_label = np.unique(labels, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[numbers_by_label]


def _unless_ones(weights: Array | None) -> Array | None:
    """Weights of 1 are no weights, so solvers of the plain problem apply."""
    return None if weights is None or (weights == 1).all() else weights


def _flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_ | int) or value not in (0, 1):
        raise InputError(f"{name} must be True or False, not {value!r:.60}")
    return bool(value)


def _weights(value: Any, name: str, count: int, each: str) -> Array | None:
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
    return read_only(weights)


def _start(value: Any, shape: tuple[int, ...]) -> Array | None:
    if value is None:
        return None
    x0 = as_vector(value, "x0") if len(shape) == 1 else as_floats(value, "x0")
    if x0.shape != shape:
        raise InputError(f"x0 must have the solution's shape, {shape}, but has {x0.shape}")
    require_finite(x0, "x0")
    return read_only(x0) if x0.any() else None
