"""A run's curve, and the ways in which it can end."""

import itertools
from dataclasses import dataclass, field

from sparsebench.core.arrays import Array
from sparsebench.core.problem import Scores

STATUSES = ("converged", "budget", "stalled", "skipped", "diverged", "timeout", "failed")
FAILURES = ("diverged", "timeout", "failed")
LOGGED = "log."  # starts the name of a column that a solver logged
METRIC = "metric."  # starts the name of a metric whose own name is taken
RESERVED_COLUMNS = frozenset({
    "dataset", "solver", "repeat", "trial", "run", "status", "reason", "form", "instance",
    "iteration", "seconds", "objective", "gap", "suboptimality", "optimum", "optimum_gap", "scale",
    "certified", "signature", "memory_mb",
})  # fmt: skip
OUT_OF_TIME = "reached stop.seconds"
ENDED_SHORT = "the solver ended short of the tolerance"
BEATEN = "it stopped above the lowest objective that was reached"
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
    # Set if it converged without a certificate: the suboptimality that another run may disprove.
    claimed_error: float | None = None
    metrics: dict[str, None] = field(default_factory=dict)  # their columns, in order

    def keep_only(self, iterations: list[int]) -> None:
        """The last point stays too."""
        kept = [row["iteration"] in iterations or row is self.rows[-1] for row in self.rows]
        self.rows = list(itertools.compress(self.rows, kept))
        self.iterates = list(itertools.compress(self.iterates, kept))
