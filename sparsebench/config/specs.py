"""A config after validation: what to load, what to run, and under which limits."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sparsebench.config.code import Code
from sparsebench.config.signatures import Signature
from sparsebench.core.kind import Kind
from sparsebench.core.recorder import Budget
from sparsebench.datasets.preprocess import Preprocess

Values = dict[str, Any]


@dataclass(frozen=True)
class DatasetSpec:
    label: str
    source: str  # libsvm, file, builtin, points or synthetic
    what: Any
    reader: Callable[..., Any] | None  # None for a user's generator, which a worker runs
    signature: Signature = field(compare=False)
    options: Values
    preprocess: Preprocess
    code: Code | None = None  # of a user's generator


@dataclass(frozen=True)
class SolverSpec:
    label: str
    name: str
    code: Code
    signature: Signature = field(compare=False)
    options: Values
    overrides: Values  # of the problem's parameters


@dataclass(frozen=True)
class Axis:
    """One key of the grid. `members` are the datasets or solvers that it applies to."""

    key: str
    target: str  # dataset, problem, solver or override
    parameter: str
    values: list[Any]
    members: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Experiment:
    name: str
    file: Path | None
    folder: Path  # that its paths are relative to
    kind: Kind
    datasets: list[DatasetSpec]
    solvers: list[SolverSpec]
    parameters: Values
    code: dict[str, Code]  # for the parameters that name a function
    axes: list[Axis]
    tol: float
    budget: Budget
    memory_gb: float | None
    repeats: int
    trials: int
    seed: int
    threads: int
    plots: list[str] | None
    resolved: Values  # the config with its defaults filled in, as the manifest records it
