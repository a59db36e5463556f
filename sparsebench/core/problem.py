"""What the runner needs from a problem, and from a kind of problem."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sparsebench.core.arrays import Array, Matrix, read_only

Scores = dict[str, float]


@dataclass(frozen=True)
class Data:
    """A dataset: a matrix with a row per sample or point, and what else is known."""

    A: Matrix
    y: Array | None = None
    truth: Array | None = None
    sigma: float | None = None
    names: tuple[str, ...] = ()  # of a table's columns, the target's last

    def protected(self) -> "Data":
        """The same data, read-only, as solvers get it."""
        y = None if self.y is None else read_only(self.y)
        return Data(read_only(self.A), y, self.truth, self.sigma, self.names)

    @property
    def target(self) -> Array:
        assert self.y is not None, "datasets are checked against the kind of problem"
        return self.y


class Optimum(NamedTuple):
    """Suboptimality is (objective - bound) / scale; `value - bound` is the certificate's gap."""

    value: float
    bound: float
    scale: float

    def suboptimality(self, objective: float) -> float:
        return max(objective - self.bound, 0.0) / (self.scale or 1.0)


class Problem(ABC):
    """One instance to solve. It scores iterates, so that no solver grades itself."""

    tol: float
    size: int  # the length of an iterate
    keeps_iterates = False  # whether figures need the whole sequence

    @abstractmethod
    def score(self, x: Array) -> Scores:
        """`objective`, then the problem's own metrics."""

    @abstractmethod
    def solved(self, scores: Scores) -> bool:
        """Whether a run can be stopped at this iterate."""

    def accepts(self, scores: Scores) -> bool:
        """Whether a solver that chose to end at this iterate has converged."""
        return self.solved(scores)

    def optimum(self) -> Optimum | None:
        return None

    def describe(self, x: Array) -> Scores:
        """Further columns for the summary, from the final iterate."""
        return {}

    def exhibits(self, x: Array) -> dict[str, Array]:
        """Arrays that figures need, since they are drawn from stored results alone."""
        return {}


@dataclass(frozen=True)
class Kind:
    """A kind of problem. Each folder of `problems/` lists its own in `KINDS`."""

    name: str
    summary: str
    # "module:function" references, so that nothing is imported before it is needed.
    solvers: Mapping[str, str]
    # build(data, tol, solver name, **parameters); its keywords are the config's parameters.
    build: Callable[..., Problem]
    # check(solver name, parameters) raises InputError for a combination that cannot run.
    check: Callable[[str, Mapping[str, Any]], None] = field(default=lambda solver, values: None)
    has_target: bool = True  # whether the last column of a table is y
    default_tol: float = 1e-10
    # Parameters that name a function in a user's file.
    code_parameters: tuple[str, ...] = ()
    # Set for problems judged by statistics over trials and not by convergence to an optimum.
    # A solver's entry may then override the problem's parameters. Lower is better.
    trial_metrics: tuple[str, ...] = ()
