"""Validate the grid: expand its ranges, and find what each key refers to."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sparsebench.config.dataset_entries import held_out, preprocessing
from sparsebench.config.document import Document
from sparsebench.config.entries import solver_value
from sparsebench.config.schema import Range
from sparsebench.config.specs import Axis, DatasetSpec, ProblemSpec, SolverSpec
from sparsebench.core import limits
from sparsebench.core.curve import RESERVED_COLUMNS
from sparsebench.core.errors import InputError, LimitError, spelled, unknown
from sparsebench.core.parameters import OptionError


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


class Owners(NamedTuple):
    """What a key of the grid can belong to."""

    problem: ProblemSpec
    datasets: list[DatasetSpec]
    solvers: list[SolverSpec]
    folder: Path


def read_axis(document: Document, key: str, given: Any, owners: Owners) -> Axis:
    with document.at("grid", key):
        if not isinstance(given, dict):
            return _axis(key, given if isinstance(given, list) else [given], owners)
        span = document.validated(Range, given, ("grid", key))
        values = _expand(span)
        try:
            return _axis(key, values, owners)
        except OptionError:
            if not (span.num and span.start.is_integer() and span.to.is_integer()):
                raise
        # So many values between two whole numbers, for a parameter that takes only such.
        return _axis(key, list(dict.fromkeys(map(round, values))), owners)


def problem_axis(name: str, values: list[Any]) -> Axis:
    """Its key becomes a column of the results, so it must not be the name of another."""
    return Axis(f"problem.{name}" if name in RESERVED_COLUMNS else name, "problem", name, values)


def _axis(key: str, values: list[Any], owners: Owners) -> Axis:
    if not values or None in values:
        raise InputError("a value is missing")
    require_grid_size(len(values))
    if key.lower().startswith("dataset."):
        axis = _dataset_axis(key, key.partition(".")[2], values, owners)
    elif "." in (name := key.removeprefix("problem.")):
        axis = _solver_axis(key, values, owners)
    else:
        own = (signature := owners.problem.signature).outline().names
        if (name := spelled(name, own)) not in own:
            if any(key in d.signature.outline().names for d in owners.datasets):
                raise InputError(f"unknown parameter {key!r}; did you mean 'dataset.{key}'?")
            raise InputError(unknown("parameter", key, own))
        axis = problem_axis(name, [signature.check(name, value) for value in values])
    if len({repr(value) for value in axis.values}) < len(values):
        raise InputError("a value is repeated")
    return axis


def _dataset_axis(key: str, name: str, values: list[Any], owners: Owners) -> Axis:
    datasets = owners.datasets
    members = [i for i, d in enumerate(datasets) if name in d.signature.outline().names]
    everyone = frozenset(range(len(datasets)))
    if name == "preprocess":
        return Axis(key, "dataset", name, [preprocessing(value) for value in values], everyone)
    if name == "test" and not members:
        tests = [held_out(value, owners.problem, owners.folder) for value in values]
        return Axis(key, "split", name, tests, everyone)
    if not members:
        known = {option for d in datasets for option in d.signature.outline().names}
        raise InputError(unknown("dataset parameter", name, sorted(known)))
    for spec in (datasets[i] for i in members):
        values = [spec.signature.check(name, value) for value in values]
    return Axis(key, "dataset", name, values, frozenset(members))


def _solver_axis(key: str, values: list[Any], owners: Owners) -> Axis:
    owner, _, name = key.rpartition(".")
    solvers = owners.solvers
    aliases = [spec.aliases for spec in solvers]
    owner = spelled(owner, [alias for names in aliases for alias in names])
    members = [i for i, names in enumerate(aliases) if owner in names]
    if not members:
        raise InputError(unknown("solver", owner, ["dataset", *(spec.name for spec in solvers)]))
    for i in members:
        checked = [solver_value(solvers[i], owners.problem, name, value) for value in values]
    target = "override" if checked[0][0] else "solver"
    return Axis(key, target, name, [value for _, value in checked], frozenset(members))
