"""Time a solver and record its curve.

Iterates are copied with the clock paused and scored later, because scoring between steps evicts
the solver's data from the caches. Which iterates are kept depends on their number alone, and the
curve is cut at the first that meets the tolerance, so only the times depend on the machine.
"""

import math
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter, process_time, sleep
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.errors import BadIterate, Diverged, LimitError, Skip, Unsolvable
from sparsebench.core.problem import Optimum, Problem, Scores
from sparsebench.core.solver import Stop, drive
from sparsebench.core.tape import Tape

STATUSES = ("converged", "budget", "stalled", "skipped", "diverged", "timeout", "failed")
FAILURES = ("diverged", "timeout", "failed")
OUT_OF_TIME = "reached stop.seconds"

_THINNING = 50  # past the first 50 iterates, one is kept every 2%
_FIRST_CHECK_SECONDS = 0.02
_NAP_SECONDS, _SETTLING_NAPS = 0.01, 50
_GRACE_SECONDS = 0.5


@dataclass(frozen=True)
class Budget:
    seconds: float = 60.0
    iterations: int = 100_000
    suboptimality: float | None = None


@dataclass
class Curve:
    rows: list[Scores] = field(default_factory=list)
    x: Array | None = None
    iterates: list[Array] = field(default_factory=list)
    status: str = ""
    reason: str = ""


class Recorder:
    least_growth = 1.0

    def __init__(
        self,
        problem: Problem,
        budget: Budget,
        optimum: Optimum | None,
        tape: Tape,
        threaded: bool = False,
    ) -> None:
        self._threaded = threaded
        self._problem, self._budget, self._optimum, self._tape = problem, budget, optimum, tape
        self._curve = Curve()
        self._target = -math.inf if budget.suboptimality is None else budget.suboptimality
        self._hard_limit = budget.seconds + max(_GRACE_SECONDS, 0.1 * budget.seconds)
        self._iteration, self._next_kept = 0, 1
        self._next_check = _FIRST_CHECK_SECONDS
        self._unkept: Array | None = None
        # `_origin` is when the clock read zero; pauses move it forward.
        self._origin = self._seconds = 0.0
        self._stop: Stop | None = None

    def run(self, solver: Callable[..., Any], posed: Problem, options: Mapping[str, Any]) -> Curve:
        """`posed` is the solver's own copy of the problem."""
        self._tape.clear()
        self._settle()
        self._start_clock(0.0)
        try:
            drive(solver, posed, options, self)
            if self._stop:
                raise self._stop
            if self._unkept is not None:
                self._keep(self._unkept, perf_counter() - self._origin)
        except Stop as stop:
            return self.finish("budget", str(stop))
        except Diverged as error:
            return self.finish("diverged", str(error))
        except (Skip, LimitError) as error:
            return self.finish("skipped", str(error))
        except BadIterate as error:
            return self.finish("failed", str(error))
        except Unsolvable:
            raise
        except (Exception, SystemExit) as error:
            return self.finish("failed", describe_error(error))
        curve = self.finish("stalled", "the solver ended short of the tolerance")
        if curve.status == "stalled" and not curve.rows:
            curve.status, curve.reason = "failed", "the solver gave no iterate"
        elif curve.status == "stalled" and self._problem.accepts(curve.rows[-1]):
            curve.status, curve.reason = "converged", ""
        return curve

    def finish(self, status: str, reason: str) -> Curve:
        """Score what the tape holds. The status applies unless an iterate decides another."""
        self._tape.relax()
        self._score_entries(self._tape.read())
        if not self._curve.status:
            self._curve.status, self._curve.reason = status, reason
        return self._curve

    def record(self, x: Array) -> None:
        seconds = perf_counter() - self._origin
        if self._stop:  # the solver swallowed it
            raise self._stop
        self._iteration += 1
        exhausted = self._exhausted(seconds)
        if self._iteration < self._next_kept and not exhausted:
            self._unkept = x
            return
        self._next_kept = self._iteration + 1 + self._iteration // _THINNING
        self._keep(x, seconds)
        if seconds >= self._next_check:
            self._next_check = 1.5 * seconds
            self._score_tape()
        self._resume(seconds, exhausted)

    def record_restart(self, x: Array, budget: int) -> None:
        """Each point has its own call's time; the time limit covers all the calls together."""
        total = perf_counter() - self._origin
        self._iteration = budget
        # The iterate's own gap closes much later than its distance to the certified optimum,
        # and every further restart would repeat all the work before it.
        self._target = max(self._target, self._problem.tol)
        self._keep(x, total - self._seconds)
        self._score_tape()
        self._resume(total, self._exhausted(total))

    def discount(self, seconds: float) -> None:
        """Take the compiler's time off the clock."""
        self._origin += seconds

    def _exhausted(self, seconds: float) -> str:
        step, self._seconds = seconds - self._seconds, seconds
        if self._iteration >= self._budget.iterations:
            return "reached stop.iterations"
        # A slow solver stops here rather than be killed in the middle of its next step.
        # The first step is no guide: it includes the set-up.
        next_step = 1.5 * step if self._iteration > 1 else 0.0
        late = seconds >= self._budget.seconds or seconds + next_step >= self._hard_limit
        return OUT_OF_TIME if late else ""

    def _resume(self, seconds: float, exhausted: str) -> None:
        if exhausted or self._curve.status:
            # Unwinding runs the solver's own handlers, so the deadline holds for that too.
            self._start_clock(min(seconds, self._budget.seconds))
            self._stop = Stop(exhausted)
            raise self._stop
        self._start_clock(seconds)

    def _start_clock(self, seconds: float) -> None:
        self._tape.deadline = perf_counter() - seconds + self._hard_limit
        self._origin = perf_counter() - seconds

    def _keep(self, x: Array, seconds: float) -> None:
        self._unkept = None
        self._tape.relax()
        try:
            vector = np.asarray(x)
        except ValueError:  # such as a pair of a vector and a cost
            vector = np.array(None)
        if vector.shape != (self._problem.size,) or vector.dtype.kind not in "biuf":
            found = f"{vector.dtype} of shape {vector.shape}" if vector.ndim else type(x).__name__
            raise BadIterate(
                f"an iterate must be a real vector of length {self._problem.size}, not {found}"
            )
        entry = self._iteration, seconds, vector.astype(np.float64, copy=False).tobytes()
        if not self._tape.append(entry):
            self._score_tape(entry)

    def _score_tape(self, *overflow: tuple[int, float, bytes]) -> None:
        """Replace the tape's iterates with their scores."""
        self._score_entries([*self._tape.read(), *overflow])
        self._tape.clear()
        if not self._tape.append((self._curve.rows, self._curve.x)):
            self._tape.append((self._curve.rows, None))
        if not self._curve.status:
            self._settle()

    def _settle(self) -> None:
        """After scoring or another solver, BLAS's idle threads spin for a while, and take a core."""
        for _ in range(_SETTLING_NAPS if self._threaded else 0):
            before = process_time()
            sleep(_NAP_SECONDS)
            if process_time() - before < 0.2 * _NAP_SECONDS:
                return

    def _score_entries(self, entries: list[Any]) -> None:
        for entry in entries:
            if self._curve.status:
                return
            if len(entry) == 3:
                self._score(entry[0], entry[1], np.frombuffer(entry[2]))
            elif not self._curve.rows:  # scored by a process that has since died
                self._curve.rows, self._curve.x = entry

    def _score(self, iteration: int, seconds: float, x: Array) -> None:
        curve = self._curve
        self._tape.relax()
        scores = self._problem.score(x) if np.isfinite(x).all() else {"objective": math.nan}
        if not math.isfinite(scores["objective"]):
            curve.status = "diverged"
            curve.reason = f"NaN or infinity at iteration {iteration}; try a smaller step"
            return
        row = {"iteration": iteration, "seconds": seconds, **scores}
        reached = self._problem.solved(scores)
        if self._optimum is not None:
            row["suboptimality"] = float(self._optimum.suboptimality(scores))
            reached = reached or row["suboptimality"] <= self._target
        curve.rows.append(row)
        curve.x = x
        if self._problem.keeps_iterates:
            curve.iterates.append(x)
        if reached:
            curve.status = "converged"


def describe_error(error: BaseException) -> str:
    """One line: the exception, and the place where it was raised."""
    name = "out of memory" if isinstance(error, MemoryError) else type(error).__name__
    text = " ".join(str(error).split())[:400]
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename[:1] != "<"]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{name}: {text}{place}"
