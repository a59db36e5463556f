"""The work that the runner hands to an executor, and what comes back."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

from sparsebench.config.code import Code
from sparsebench.config.specs import Values
from sparsebench.core.data import Data
from sparsebench.core.optimum import Optimum
from sparsebench.core.recorder import Budget
from sparsebench.store.dependencies import Dependencies
from sparsebench.store.record import Record


class Contender(NamedTuple):
    """A solver with its options, as a worker needs it."""

    label: str
    name: str
    code: Code
    options: Values
    overrides: Values  # of the problem's parameters


@dataclass(frozen=True)
class Setup:
    """What all of an experiment's tasks share."""

    kind: str
    tol: float
    budget: Budget
    memory_gb: float | None
    threads: int
    contenders: list[Contender]
    models: dict[str, Code]  # the functions that problems' parameters name, by their references
    problem: Code | None  # a user's class
    metrics: dict[str, Code]

    def code_of(self, instance: "Instance") -> tuple[Code, ...]:
        """The users' code that posing and scoring this instance runs."""
        named = (value for value in instance.parameters.values() if isinstance(value, str))
        models = [self.models[value] for value in named if value in self.models]
        return *filter(None, [self.problem]), *models, *self.metrics.values()

    @property
    def problem_code(self) -> list[Code]:
        """Of any instance."""
        return [*filter(None, [self.problem]), *self.models.values(), *self.metrics.values()]

    def with_each_code(self, convert: Callable[[Any], Any]) -> "Setup":
        return replace(
            self,
            contenders=[c._replace(code=convert(c.code)) for c in self.contenders],
            models={reference: convert(code) for reference, code in self.models.items()},
            problem=self.problem and convert(self.problem),
            metrics={name: convert(code) for name, code in self.metrics.items()},
        )

    def as_json(self) -> dict[str, Any]:
        return {**vars(self.with_each_code(vars)), "budget": vars(self.budget)}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Setup":
        contenders = [Contender(*values) for values in fields["contenders"]]
        converted = {"budget": Budget(**fields["budget"]), "contenders": contenders}
        return cls(**{**fields, **converted}).with_each_code(code_from_json)


def code_from_json(fields: Any) -> Code:
    fields = {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}
    return Code(**fields)


@dataclass(frozen=True, eq=False)
class Instance:
    """One cell's problem, on one draw of data."""

    key: str
    label: str
    data: Any  # what the executor's `share` gave for the draw
    parameters: Values
    seed: int


class Task(NamedTuple):
    key: str
    instance: Instance
    contender: int
    repeat: int
    exhibits: bool  # whether to keep the arrays that figures use


class FinishedRun(NamedTuple):
    key: str  # the task's
    record: Record
    dependencies: Dependencies


class FoundOptimum(NamedTuple):
    key: str  # the instance's
    optimum: Optimum | None
    dependencies: Dependencies


class Report(NamedTuple):
    """What has finished since the last report, and what is going on now."""

    runs: list[FinishedRun]
    optima: list[FoundOptimum]
    activity: str


class Executor(Protocol):
    wave_bytes: float  # how much data it takes at a time
    jobs: int  # how many runs compete for one machine

    def machine(self) -> dict[str, Any]:
        """Where the work is done; part of every cache key."""

    def expect(self, contenders: Iterable[int]) -> None:
        """Tasks are coming for these, so what they need can be started while data is read."""

    def share(self, data: Data) -> Any:
        """Put the data where workers can read it, until the next `run` ends."""

    def run(self, tasks: list[Task], optima: dict[str, Optimum | None]) -> Iterator[Report]:
        """`optima` are those already known, by instance. The others are found and reported."""

    def close(self) -> None: ...
