"""Validate the grid: expand its ranges, and find what each key refers to."""

import math
from typing import Any

import numpy as np

from sparsebench.config.document import Document
from sparsebench.config.entries import PROBLEM_ARGUMENTS, preprocessing, solver_value
from sparsebench.config.schema import Range
from sparsebench.config.specs import Axis, DatasetSpec, SolverSpec
from sparsebench.core import limits
from sparsebench.core.errors import InputError, LimitError, spelled, unknown
from sparsebench.core.kind import Kind
from sparsebench.core.parameters import OptionError, check_option, options_of


def require_grid_size(points: float) -> None:
    if points > limits.GRID_POINTS:
        raise LimitError(
            f"{points:,.0f} points are past the limit of {limits.GRID_POINTS:,} for a grid; "
            "make it coarser, or split it over several configs"
        )


def _expand(span: Range) -> list[Any]:
    if span.num is not None and span.step is not None:
        raise InputError("give `num` or `step`, not both")
    if span.log and (span.num is None or min(span.start, span.to) <= 0):
        raise InputError("a logarithmic range needs `num`, and positive ends")
    if span.num is not None:
        require_grid_size(span.num)
        values = (np.geomspace if span.log else np.linspace)(span.start, span.to, span.num)
    else:
        if span.step is None and not (span.start.is_integer() and span.to.is_integer()):
            raise InputError("a range of fractions needs `num` or `step`")
        step = math.copysign(span.step or 1, span.to - span.start)
        require_grid_size(steps := (span.to - span.start) / step + 1e-9)
        values = span.start + step * np.arange(int(steps) + 1)
    # Twelve digits, so that 0.3 is 0.3 and the values are the same on every machine.
    rounded = [float(f"{value:.12g}") for value in values]
    return [int(value) for value in rounded] if all(v.is_integer() for v in rounded) else rounded


def _dataset_axis(key: str, name: str, values: list[Any], datasets: list[DatasetSpec]) -> Axis:
    if name == "preprocess":
        everyone = frozenset(range(len(datasets)))
        return Axis(key, "dataset", name, [preprocessing(value) for value in values], everyone)
    members = [i for i, d in enumerate(datasets) if name in d.signature.outline().names]
    if not members:
        known = {option for d in datasets for option in d.signature.outline().names}
        raise InputError(unknown("dataset parameter", name, sorted(known)))
    for spec in (datasets[i] for i in members):
        values = [spec.signature.check(name, value) for value in values]
    return Axis(key, "dataset", name, values, frozenset(members))


def _solver_axis(key: str, values: list[Any], solvers: list[SolverSpec], kind: Kind) -> Axis:
    owner, _, name = key.rpartition(".")
    aliases = [(spec.name, spec.label, spec.code.name) for spec in solvers]
    owner = spelled(owner, [alias for names in aliases for alias in names])
    members = [i for i, names in enumerate(aliases) if owner in names]
    if not members:
        raise InputError(unknown("solver", owner, ["dataset", *(spec.name for spec in solvers)]))
    for i in members:
        checked = [solver_value(solvers[i], kind, name, value) for value in values]
    target = "override" if checked[0][0] else "solver"
    return Axis(key, target, name, [value for _, value in checked], frozenset(members))


def read_axis(
    document: Document, key: str, given: Any, kind: Kind, datasets: list[DatasetSpec],
    solvers: list[SolverSpec],
) -> Axis:  # fmt: skip
    with document.at("grid", key):
        if not isinstance(given, dict):
            return _axis(
                key, given if isinstance(given, list) else [given], kind, datasets, solvers
            )
        span = document.validated(Range, given, ("grid", key))
        values = _expand(span)
        try:
            return _axis(key, values, kind, datasets, solvers)
        except OptionError:
            if not (span.num and span.start.is_integer() and span.to.is_integer()):
                raise
        # So many values between two whole numbers, for a parameter that takes only such.
        return _axis(key, list(dict.fromkeys(map(round, values))), kind, datasets, solvers)


def _axis(
    key: str, values: list[Any], kind: Kind, datasets: list[DatasetSpec], solvers: list[SolverSpec]
) -> Axis:
    if not values or None in values:
        raise InputError("a value is missing")
    require_grid_size(len(values))
    if key.lower().startswith("dataset."):
        axis = _dataset_axis(key, key.partition(".")[2], values, datasets)
    elif "." in key:
        axis = _solver_axis(key, values, solvers, kind)
    else:
        own = options_of(kind.build, PROBLEM_ARGUMENTS)
        if (name := spelled(key, own)) not in own:
            if any(key in d.signature.outline().names for d in datasets):
                raise InputError(f"unknown parameter {key!r}; did you mean 'dataset.{key}'?")
            raise InputError(unknown("parameter", key, own))
        values = [check_option(kind.build, name, value, PROBLEM_ARGUMENTS) for value in values]
        axis = Axis(name, "problem", name, values)
    if len({repr(value) for value in axis.values}) < len(values):
        raise InputError("a value is repeated")
    return axis
