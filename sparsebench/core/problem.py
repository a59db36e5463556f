"""What the runner needs from a problem."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from sparsebench.core.arrays import Array
from sparsebench.core.errors import Skip
from sparsebench.core.optimum import Optimum

Scores = dict[str, float]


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
