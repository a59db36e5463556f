"""List what an experiment runs: draws of data, the cells on each, and the runs in each cell."""

import hashlib
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sparsebench.config.specs import Axis, DatasetSpec, Experiment, SolverSpec, Values
from sparsebench.core.errors import InputError, spelled, unknown


@dataclass(frozen=True)
class Draw:
    """One dataset, at one point of its part of the grid, in one trial."""

    spec: DatasetSpec
    point: Values  # by grid key
    options: Values
    trial: int
    test: float | Values | None


@dataclass(frozen=True)
class Cell:
    """One point of the problem's part of the grid."""

    point: Values
    parameters: Values


@dataclass(frozen=True)
class Variant:
    """One solver, at one point of its part of the grid."""

    spec: SolverSpec
    point: Values
    options: Values
    overrides: Values


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def axes_for(experiment: Experiment, index: int, *targets: str) -> list[Axis]:
    return [
        axis
        for axis in experiment.axes
        if axis.target in targets and (axis.target == "problem" or index in axis.members)
    ]


def _points(axes: list[Axis]) -> Iterator[Values]:
    for values in itertools.product(*(axis.values for axis in axes)):
        yield {axis.key: value for axis, value in zip(axes, values, strict=True)}


def _settings(axes: list[Axis], point: Values, target: str) -> Values:
    return {axis.parameter: point[axis.key] for axis in axes if axis.target == target}


def draws(experiment: Experiment) -> Iterator[Draw]:
    for index, spec in enumerate(experiment.datasets):
        axes = axes_for(experiment, index, "dataset", "split")
        for point in _points(axes):
            options = {**spec.options, **_settings(axes, point, "dataset")}
            test = _settings(axes, point, "split").get("test", spec.test)
            for trial in range(experiment.trials):
                yield Draw(spec, point, options, trial, test)


def cells(experiment: Experiment) -> list[Cell]:
    axes = axes_for(experiment, 0, "problem")
    return [
        Cell(point, {**experiment.parameters, **_settings(axes, point, "problem")})
        for point in _points(axes)
    ]


def variants(experiment: Experiment) -> list[Variant]:
    found = []
    for index, spec in enumerate(experiment.solvers):
        axes = axes_for(experiment, index, "solver", "override")
        for point in _points(axes):
            options = {**spec.options, **_settings(axes, point, "solver")}
            overrides = {**spec.overrides, **_settings(axes, point, "override")}
            found.append(Variant(spec, point, options, overrides))
    return found


def chosen_variants(variants: list[Variant], only: Sequence[str]) -> set[int]:
    """The positions of those that `--only` names; without it, of all."""
    aliases = [variant.spec.aliases for variant in variants]
    chosen = set() if only else set(range(len(variants)))
    for name in only:
        proper = spelled(name, [alias for names in aliases for alias in names])
        matches = {i for i, names in enumerate(aliases) if proper == names[0]} or {
            i for i, names in enumerate(aliases) if proper in names
        }
        if not matches:
            raise InputError(f"--only: {unknown('solver', name, [names[0] for names in aliases])}")
        chosen |= matches
    return chosen


def count_runs(experiment: Experiment) -> int:
    def size(members: int, *targets: str) -> int:
        return sum(
            math.prod(len(axis.values) for axis in axes_for(experiment, index, *targets))
            for index in range(members)
        )

    data = size(len(experiment.datasets), "dataset", "split") * experiment.trials
    solvers = size(len(experiment.solvers), "solver", "override") * experiment.repeats
    return data * size(1, "problem") * solvers
