"""A config after validation: what to load, what to run, and under which limits."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sparsebench.config.benchmarks import Benchmark
from sparsebench.config.code import Code
from sparsebench.config.signatures import Signature
from sparsebench.core.kind import Kind
from sparsebench.core.recorder import Budget
from sparsebench.datasets.preprocess import Preprocess

Values = dict[str, Any]


@dataclass(frozen=True)
class ProblemSpec:
    kind: Kind
    written: Any  # how the config names it
    signature: Signature = field(compare=False)
    code: Code | None = None  # of a user's class, or of a benchopt objective
    benchmark: Benchmark | None = None


@dataclass(frozen=True)
class DatasetSpec:
    label: str
    source: str  # libsvm, file, builtin, points or synthetic
    what: Any
    reader: Callable[..., Any] | None  # None for a user's generator, which a worker runs
    signature: Signature = field(compare=False)
    code: Code | None = None  # of a user's generator
    options: Values = field(default_factory=dict)
    preprocess: Preprocess = "none"
    test: float | Values | None = None  # a share of the rows, or a file's name and options


@dataclass(frozen=True)
class SolverSpec:
    label: str
    name: str
    code: Code
    signature: Signature = field(compare=False)
    options: Values
    overrides: Values  # of the problem's parameters

    @property
    def aliases(self) -> tuple[str, str, str]:
        """What a grid key or `--only` may call it."""
        return self.label, self.name, self.code.name


@dataclass(frozen=True)
class Axis:
    """One key of the grid. `members` are the datasets or solvers that it applies to."""

    key: str
    target: str  # dataset, split, problem, solver or override
    parameter: str
    values: list[Any]
    members: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Experiment:
    name: str
    file: Path | None
    settings: list[str]  # those of `--set`
    folder: Path  # that its paths are relative to
    problem: ProblemSpec
    datasets: list[DatasetSpec]
    solvers: list[SolverSpec]
    parameters: Values
    models: dict[str, Code]  # the functions that parameters name, by their references
    metrics: dict[str, Code]
    axes: list[Axis]
    tol: float
    budget: Budget
    memory_gb: float | None
    repeats: int
    trials: int
    seed: int
    threads: int
    resolved: Values  # the config with its defaults filled in, as the manifest records it

    @property
    def kind(self) -> Kind:
        return self.problem.kind
