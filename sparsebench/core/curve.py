"""A run's curve, and the ways in which it can end."""

import itertools
from dataclasses import dataclass, field

from sparsebench.core.arrays import Array
from sparsebench.core.problem import Scores

STATUSES = ("converged", "budget", "stalled", "skipped", "diverged", "timeout", "failed")
FAILURES = ("diverged", "timeout", "failed")
LOGGED = "log."  # starts the name of a column that a solver logged
OUT_OF_TIME = "reached stop.seconds"
ENDED_SHORT = "the solver ended short of the tolerance"
OUT_OF_ITERATIONS = "reached stop.iterations"


@dataclass
class Curve:
    rows: list[Scores] = field(default_factory=list)
    x: Array | None = None
    iterates: list[Array] = field(default_factory=list)
    status: str = ""
    reason: str = ""
    details: str = ""  # a traceback, or a program's standard error
    restarted: bool = False
    by_reference: bool = False  # converged by its distance to the reference optimum alone

    def keep_only(self, iterations: list[int]) -> None:
        """The last point stays too."""
        kept = [row["iteration"] in iterations or row is self.rows[-1] for row in self.rows]
        self.rows = list(itertools.compress(self.rows, kept))
        self.iterates = list(itertools.compress(self.iterates, kept))
