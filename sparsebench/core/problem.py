"""What the runner needs from a problem, and from a kind of problem."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from sparsebench.core.arrays import Array, Matrix, is_sparse, read_only
from sparsebench.core.errors import InputError, Skip

Scores = dict[str, float]

_FINEST_TARGET = 1e-8  # a scale is never so small that rounding would hide this suboptimality
_SAFETY = 10
_SUMMATION = 1e-12  # the relative rounding of a long sum


@dataclass(frozen=True)
class Data:
    """A dataset: a matrix with a row per sample or point, and what else is known."""

    A: Matrix
    y: Array | None = None
    truth: Array | None = None
    sigma: float | None = None
    names: tuple[str, ...] = ()  # of A's columns, and then of y's
    groups: tuple[int, ...] = ()  # of A's columns, where a factor has several
    # Further columns. The key is a parameter, such as "sigma", if the dataset names its column;
    # and "sigma:error" if the problem's parameter names the column "error".
    aside: Mapping[str, Array] = field(default_factory=dict)

    def protected(self) -> "Data":
        """The same data, read-only, as solvers get it."""
        y = None if self.y is None else read_only(self.y)
        return replace(self, A=read_only(self.A), y=y)

    def value_of(self, parameter: str, given: Any) -> Any:
        """A parameter that has an entry per row: as `given`, from the column that it names, or from
        the one that the dataset names."""
        if given is None:
            return self.aside.get(parameter)
        return self.aside[f"{parameter}:{given}"] if isinstance(given, str) else given

    @property
    def size(self) -> int:
        """About how many bytes it takes."""
        return int(12 * self.A.nnz if is_sparse(self.A) else self.A.nbytes)

    @property
    def target(self) -> Array:
        assert self.y is not None, "datasets are checked against the kind of problem"
        if self.y.ndim > 1:
            raise InputError(
                f"this problem takes one target, but the dataset has {self.y.shape[1]}"
            )
        return self.y


class Optimum(NamedTuple):
    """What suboptimality is measured from: it is (objective - bound) / scale.

    Without a certificate, `bound` is only the lowest value seen, and `impossible` is -infinity.
    """

    value: float
    bound: float
    scale: float
    impossible: float = -math.inf  # an objective below this contradicts the certificate
    least_scale: float = 0.0  # without a certificate: the scale at which rounding would show
    guard: str = ""  # a score whose square counts too, where the objective alone hides errors

    @classmethod
    def certified(
        cls, value: float, gap: float, noise: float, scale: float | None = None, guard: str = ""
    ) -> "Optimum":
        """`noise` is the rounding of the objective there. The scale is by default the value."""
        scale = max(value, noise / _FINEST_TARGET) if scale is None else scale
        slack = _SAFETY * noise + _SUMMATION * abs(value)
        return cls(value, value - gap, scale, value - gap - slack, guard=guard)

    @classmethod
    def lowest_seen(cls, value: float, least_scale: float) -> "Optimum":
        return cls(value, value, max(abs(value), least_scale), least_scale=least_scale)

    @property
    def is_certified(self) -> bool:
        return self.impossible > -math.inf

    def columns(self) -> Scores:
        """As the summary stores it."""
        return {"optimum": self.value, "optimum_gap": self.value - self.bound, "scale": self.scale}

    def suboptimality(self, scores: Mapping[str, Any]) -> Any:
        """Of one iterate, or of a whole curve's columns."""
        relative = np.maximum(scores["objective"] - self.bound, 0.0) / (self.scale or 1.0)
        return np.maximum(relative, np.square(scores[self.guard])) if self.guard else relative


class Problem(ABC):
    """One instance to solve. It scores iterates, so that no solver grades itself."""

    tol: float
    size: int  # the number of entries in an iterate
    keeps_iterates = False  # whether figures need the whole sequence
    scores_in_batches = False  # whether `score_many` is quicker than one at a time

    @property
    def shape(self) -> tuple[int, ...]:
        """Of an iterate."""
        return (self.size,)

    @abstractmethod
    def score(self, x: Array) -> Scores:
        """`objective`, then the problem's own metrics."""

    def score_many(self, iterates: Sequence[Array]) -> list[Scores]:
        """For problems that can score several iterates in one pass over their data."""
        return [self.score(x) for x in iterates]

    @abstractmethod
    def solved(self, scores: Scores) -> bool:
        """Whether a run can be stopped at this iterate."""

    def accepts(self, scores: Scores) -> bool:
        """Whether a solver that chose to end at this iterate has converged."""
        return self.solved(scores)

    def explain(self, x: Array) -> str:
        """Why a solver that ended at x has not converged, with a remedy, if the problem can tell."""
        return ""

    def features(self) -> set[str]:
        """What a solver must support here, beyond the plain problem."""
        return set()

    def inputs(self) -> dict[str, Any]:
        """The numbers and arrays that pose the problem, for a solver in another language."""
        raise Skip("this problem cannot be sent to a program")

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
    takes_text: bool = False  # whether columns of text become factors and classes
    # Parameters that have an entry per row, and may name a column.
    column_parameters: tuple[str, ...] = ()
    default_tol: float = 1e-10
    # Parameters that name a function in a user's file.
    code_parameters: tuple[str, ...] = ()
    # Set for problems judged by statistics over trials and not by convergence to an optimum.
    # A solver's entry may then override the problem's parameters. Lower is better.
    trial_metrics: tuple[str, ...] = ()
