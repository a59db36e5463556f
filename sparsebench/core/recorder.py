"""Time a solver and record its curve.

Iterates are copied with the clock paused and scored later, because scoring between steps evicts
the solver's data from the caches. Which iterates are kept depends on their number alone, and the
curve is cut at the first that meets the tolerance, so only the times depend on the machine.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from time import perf_counter, process_time, sleep
from typing import Any, NamedTuple, Protocol

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.budgets import BudgetSearch
from sparsebench.core.curve import (
    ENDED_SHORT,
    FAILURES,
    OUT_OF_ITERATIONS,
    OUT_OF_TIME,
    Curve,
)
from sparsebench.core.errors import (
    FROM_A_SOLVER,
    BadIterate,
    Diverged,
    LimitError,
    Skip,
    Unsolvable,
)
from sparsebench.core.iterate_log import IterateLog, Status
from sparsebench.core.optimum import Optimum
from sparsebench.core.problem import Problem, Scores
from sparsebench.core.scoring import Metric, Scorer, logged_columns
from sparsebench.core.solver import LAST_TOLERANCE_BUDGET, Stop, Traits, budget_for, drive
from sparsebench.core.targets import targets_for
from sparsebench.core.tracebacks import describe_error, full_traceback

_THINNING = 50  # past the first 50 iterates, one is kept every 2%
_FIRST_CHECK_SECONDS = 0.02
_BATCH = 32  # iterates scored together
_NAP_SECONDS, _SETTLING_NAPS = 0.01, 50
_GRACE_SECONDS = 0.5
_NOT_FINITE = {"objective": math.nan}


@dataclass(frozen=True)
class Budget:
    seconds: float = 60.0
    iterations: int = 100_000
    suboptimality: float | None = None


class _Iterate(NamedTuple):
    iteration: int
    seconds: float
    values: bytes
    shape: tuple[int, ...]
    logged: Scores


class Meter(Protocol):
    """Measures the solver's memory, and is paused while its iterates are scored."""

    def start(self) -> None: ...

    def pause(self) -> None: ...

    def resume(self) -> None: ...


class Surroundings(NamedTuple):
    log: IterateLog
    status: Status
    meter: Meter | None = None
    forget: Callable[[], None] = lambda: None  # before each call, undoes what earlier ones kept
    threaded: bool = False
    debug: bool = False  # then a solver's exception is not caught
    metrics: Mapping[str, Metric] = {}  # those that the config adds


class Recorder:
    def __init__(
        self, problem: Problem, budget: Budget, optimum: Optimum | None, around: Surroundings
    ) -> None:
        self._problem, self._budget, self._optimum, self._around = problem, budget, optimum, around
        self._log, self._status = around.log, around.status
        target = -math.inf if budget.suboptimality is None else budget.suboptimality
        self._scorer = Scorer(problem, optimum, target, around.metrics)
        self._hard_limit = budget.seconds + max(_GRACE_SECONDS, 0.1 * budget.seconds)
        self._iteration, self._next_kept = 0, 1
        self._next_check = _FIRST_CHECK_SECONDS
        self._unkept: tuple[Array, Mapping[str, float]] | None = None
        # `_origin` is when the clock read zero; pauses move it forward.
        self._origin = self._seconds = 0.0
        self._stop: Stop | None = None
        self.search: BudgetSearch | None = None  # of a restarted solver's budgets
        self.earlier_search: BudgetSearch | None = None  # by another repeat of this run

    @property
    def _curve(self) -> Curve:
        return self._scorer.curve

    def run(self, solver: Callable[..., Any], posed: Problem, options: Mapping[str, Any]) -> Curve:
        """`posed` is the solver's own copy of the problem."""
        self._log.clear()
        self._around.forget()
        self._settle()
        if self._around.meter:
            self._around.meter.start()
        self._start_clock(0.0)
        try:
            drive(solver, posed, options, self)
            if self._stop:
                raise self._stop
            if self._unkept is not None:
                self._keep(*self._unkept, perf_counter() - self._origin)
        except Stop as stop:
            return self.finish("budget", str(stop))
        except Diverged as error:
            return self.finish("diverged", str(error))
        except (Skip, LimitError) as error:
            return self.finish("skipped", str(error))
        except (Exception, SystemExit) as error:
            self.finish("", "")
            self._fail(error)
            return self._curve
        if self.finish("stalled", ENDED_SHORT).status == "stalled":
            self._scorer.judge_the_end()
        return self._curve

    def finish(self, status: str, reason: str) -> Curve:
        """Score what the log holds. The status applies unless an iterate decides another."""
        self._pause()
        self._score_entries(self._log.read())
        if not self._curve.status:
            self._curve.status, self._curve.reason = status, reason
        return self._curve

    def _pause(self) -> None:
        """Before work of our own, which counts against neither the deadline nor the memory."""
        self._status.relax()
        if self._around.meter:
            self._around.meter.pause()

    def record(self, x: Array, /, **quantities: float) -> None:
        seconds = perf_counter() - self._origin
        if self._stop:  # the solver swallowed it
            raise self._stop
        self._iteration += 1
        exhausted = self._out_of_time(seconds)
        if self._iteration >= self._budget.iterations:
            exhausted = OUT_OF_ITERATIONS
        if self._iteration < self._next_kept and not exhausted:
            self._unkept = x, quantities
            return
        self._next_kept = self._iteration + 1 + self._iteration // _THINNING
        self._keep(x, quantities, seconds)
        if seconds >= self._next_check:
            began = perf_counter()
            self._score_log()
            # Where scoring is dear, waiting as long as it took makes larger batches.
            self._next_check = seconds + min(max(perf_counter() - began, seconds / 2), 3 * seconds)
        self._resume(seconds, exhausted, bool(self._curve.status))

    def budgets(self, traits: Traits) -> Iterator[int]:
        tol, most = self._problem.tol, self._budget.iterations
        if traits.tolerances:
            most = min(most, LAST_TOLERANCE_BUDGET)
        # The iterate's own gap closes much later than its distance to the optimum, and every
        # further restart would repeat all the work before it.
        self._scorer.target = max(self._scorer.target, tol)
        targets = targets_for(tol, self._budget.suboptimality)
        self.search = BudgetSearch(traits.growth, targets, self._scorer.target, most)
        if self.earlier_search:
            self.search.learn_from(self.earlier_search)
        elif traits.tolerances and self._optimum is None:  # then only the last call matters
            yield min(budget_for(tol), most)
        while (budget := self.search.next_budget()) is not None:
            yield budget
        if most == self._budget.iterations:
            raise Stop(OUT_OF_ITERATIONS)

    def record_restart(
        self, x: Array, budget: int, quantities: Mapping[str, float], seconds: float | None
    ) -> None:
        """Each point has its own call's time; the time limit covers all the calls together."""
        total = self.now()
        assert self.search is not None
        self._curve.restarted = True
        seconds = total - self._seconds if seconds is None else seconds
        row, converged = self._score_at_once(x, budget, seconds, logged_columns(quantities))
        error = row.get("suboptimality", math.nan)
        self.search.report(budget, min(self._scorer.target, error) if converged else error)
        self._around.forget()
        self._save_scores()
        # With no better optimum known, a tighter tolerance could only keep a peer spinning.
        best = -math.inf if self._optimum is None or self._scorer.is_open else self._optimum.value
        is_at_best = row["objective"] <= best and not self._curve.status
        if is_at_best:
            self._curve.status, self._curve.reason = "stalled", "only rounding is left to gain"
        self._resume(total, self._out_of_time(total), is_at_best or self._curve.status in FAILURES)

    def record_timed(self, result: Any, iteration: int, seconds: float, restarted: bool) -> Problem:
        total = self.now()
        if self._stop:
            raise self._stop
        self._curve.restarted, self._scorer.may_settle = restarted, False
        self._score_at_once(result, iteration, seconds, {})
        self._save_scores()
        exhausted = self._out_of_time(total)
        if iteration >= self._budget.iterations:
            exhausted = OUT_OF_ITERATIONS
        self._resume(total, exhausted, bool(self._curve.status))
        return self._problem

    def _score_at_once(
        self, given: Any, iteration: int, seconds: float, logged: Scores
    ) -> tuple[Scores, bool]:
        self._iteration = iteration
        self._pause()
        x, scores = self._problem.examine(given)
        return self._scorer.add(iteration, seconds, x, {**scores, **logged})

    def now(self) -> float:
        return perf_counter() - self._origin

    def discount(self, seconds: float) -> None:
        """Take the compiler's time off the clock."""
        self._origin += seconds

    def _out_of_time(self, seconds: float) -> str:
        step, self._seconds = seconds - self._seconds, seconds
        # A slow solver stops here rather than be killed in the middle of its next step.
        # The first step is no guide: it includes the set-up.
        next_step = 1.5 * step if self._iteration > 1 else 0.0
        late = seconds >= self._budget.seconds or seconds + next_step >= self._hard_limit
        return OUT_OF_TIME if late else ""

    def _resume(self, seconds: float, exhausted: str, decided: bool) -> None:
        if exhausted or decided:
            # Unwinding runs the solver's own handlers, so the deadline holds for that too.
            self._start_clock(min(seconds, self._budget.seconds))
            self._stop = Stop(exhausted)
            raise self._stop
        self._start_clock(seconds)

    def _start_clock(self, seconds: float) -> None:
        self._status.deadline = perf_counter() - seconds + self._hard_limit
        self._origin = perf_counter() - seconds

    def _keep(self, x: Array, quantities: Mapping[str, float], seconds: float) -> None:
        self._unkept = None
        self._status.relax()
        logged, x = logged_columns(quantities), self._problem.checked(x)
        entry = _Iterate(self._iteration, seconds, x.tobytes(), x.shape, logged)
        if not self._log.append(entry):
            self._score_log(entry)

    def _score_log(self, *overflow: _Iterate) -> None:
        """Replace the log's iterates with their scores."""
        self._pause()
        self._score_entries([*self._log.read(), *overflow])
        self._save_scores()

    def _save_scores(self) -> None:
        self._log.clear()
        if not self._log.append(replace(self._curve, iterates=[])):
            self._log.append(replace(self._curve, iterates=[], x=None))
        if self.search or not self._curve.status:
            self._settle()
        if self._around.meter:
            self._around.meter.resume()

    def _settle(self) -> None:
        """After scoring or another solver, BLAS's idle threads spin for a while, and take a core."""
        if self._around.threaded:
            for _ in range(_SETTLING_NAPS):
                before = process_time()
                sleep(_NAP_SECONDS)
                if process_time() - before < 0.2 * _NAP_SECONDS:
                    return

    def _score_entries(self, entries: list[Any]) -> None:
        if entries and isinstance(entries[0], Curve):
            saved = entries.pop(0)
            if not self._curve.rows:  # scored by a process that has since died
                self._scorer.curve = saved
        size = _BATCH if self._problem.scores_in_batches else 1
        for first in range(0, len(entries), size):
            if self._curve.status:
                return
            self._status.relax()
            try:
                self._score_batch(entries[first : first + size])
            except Exception as error:
                self._fail(error)

    def _score_batch(self, batch: list[_Iterate]) -> None:
        iterates = [np.frombuffer(entry.values).reshape(entry.shape) for entry in batch]
        finite = list(itertools.takewhile(lambda x: np.isfinite(x).all(), iterates))
        scores = [*(self._problem.score_many(finite) if finite else ()), _NOT_FINITE]
        for entry, x, found in zip(batch, iterates, scores, strict=False):
            if not self._curve.status:
                self._scorer.add(entry.iteration, entry.seconds, x, {**found, **entry.logged})

    def _fail(self, error: BaseException) -> None:
        """End the curve with an exception, unless an earlier iterate has decided its status."""
        if isinstance(error, Unsolvable):
            raise error
        is_explained = isinstance(error, BadIterate)
        if self._around.debug and not is_explained:
            error.add_note(FROM_A_SOLVER)
            raise error
        curve = self._curve
        if not curve.status:
            curve.status = "failed"
            curve.reason = str(error) if is_explained else describe_error(error)
            curve.details = "" if is_explained else full_traceback(error)
