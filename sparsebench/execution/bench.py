"""What a worker does with a task: find a cell's optimum, or time one run."""

import contextlib
import copy
import math
import random
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.budgets import BudgetSearch
from sparsebench.core.curve import FAILURES, OUT_OF_TIME, Curve
from sparsebench.core.errors import BadIterate, InputError, Skip
from sparsebench.core.iterate_log import IterateLog, Phase, Status
from sparsebench.core.optimum import Optimum
from sparsebench.core.parameters import check_options
from sparsebench.core.problem import Problem
from sparsebench.core.recorder import Budget, Recorder, Surroundings
from sparsebench.core.solver import import_requirements, traits_of
from sparsebench.core.tracebacks import describe_error
from sparsebench.execution import compiling, machine
from sparsebench.execution.memory import Meter
from sparsebench.execution.plug_ins import PlugIns
from sparsebench.execution.posing import Poser
from sparsebench.execution.program import Program, last_words
from sparsebench.execution.tasks import Instance, Setup, Task
from sparsebench.store.record import Record, make_record

_WARM_UP_ITERATIONS = 3
# A peer's layers of Python take a few calls to reach full speed, which shows on tiny problems.
_WARM_UP_CALLS, _WARM_UP_SECONDS = 20, 0.03
_LONGEST_COMPILATION = 600.0
_LONGEST_START = 20.0  # of a program, unless the time limit is longer
_LEAST_PATIENCE = 20.0  # with a user's problem, which may have work to do in its constructor
_LEAST_MODEL_PATIENCE, _LEAST_OWN_PATIENCE = 5.0, 600.0  # with a user's model; with our code alone
_LOG, _ERRORS = "iterates", "errors"  # files in a worker's folder


class Bench:
    """Runs tasks one after another."""

    def __init__(
        self, setup: Setup, plug_ins: PlugIns, status: Status, folder: Path, debug: bool = False
    ) -> None:
        self._setup, self._plug_ins, self._status, self._folder = setup, plug_ins, status, folder
        self._debug, self._poser = debug, Poser(setup, plug_ins)
        self._log, self._meter = IterateLog(folder / _LOG), Meter()
        self._instance = ""  # the key of the last task's
        self._searches: dict[int, BudgetSearch] = {}  # on it, by contender
        self._solvers: dict[int, tuple[Callable[..., Any], Mapping[str, Any]]] = {}
        self._warm: set[Any] = set()
        self._recorder: Recorder | None = None
        self._pools: list[dict[str, Any]] = []
        self._modules = 0  # how many were loaded when the process was last prepared
        self._listening = False  # to Numba's compiler
        seconds = setup.budget.seconds
        # Off the clock too, a user's model may hang.
        if setup.problem or setup.metrics:
            self._patience = max(2 * seconds, _LEAST_PATIENCE)
        elif setup.models:
            self._patience = max(2 * seconds, _LEAST_MODEL_PATIENCE)
        else:
            self._patience = max(10 * seconds, _LEAST_OWN_PATIENCE)

    def close(self) -> None:
        self._log.close()
        self._meter.close()

    def release_data(self) -> None:
        self._instance = ""
        self._poser.release_data()

    def certify(self, instance: Instance) -> Optimum | None:
        self._begin(instance)
        problem = self._poser.shared(instance, None, protected=False)
        self._prepare_process()
        return problem.optimum()

    def run(self, task: Task, optimum: Optimum | None) -> Record:
        self._begin(task.instance)
        contender = self._setup.contenders[task.contender]
        try:
            # Other people's code gets data of its own, and is scored on data that nothing can change.
            problem = self._poser.shared(task.instance, contender, not contender.code.is_ours)
            optimum = self._reference(problem, optimum)
            if contender.code.command:
                return self._run_program(task, problem, optimum)
            solver, options = self._solver(task.contender)
        except Skip as reason:
            return make_record(Curve(status="skipped", reason=str(reason)), optimum=optimum)
        form = traits_of(solver).form
        if (failure := self._warm_up(task, problem, solver, options, optimum)) is not None:
            return self._record(task, problem, failure, optimum, form)
        curve = self._time(task, problem, solver, options, optimum, self._meter)
        return self._record(task, problem, curve, optimum, form, self._meter)

    def salvage(
        self, task: Task, optimum: Optimum | None, folder: Path, status: str, reason: str
    ) -> Record:
        """Score what a dead worker left in its folder."""
        self._begin(task.instance)
        problem = self._poser.shared(task.instance, self._setup.contenders[task.contender], True)
        optimum = self._reference(problem, optimum)
        with contextlib.closing(IterateLog(folder / _LOG)) as log:
            around = Surroundings(log, self._status, metrics=self._poser.metrics())
            curve = Recorder(problem, self._setup.budget, optimum, around).finish(status, reason)
        curve.details = last_words(folder / _ERRORS)
        is_program = bool(self._setup.contenders[task.contender].code.command)
        if curve.restarted and curve.status == "timeout" and not is_program:
            # How long a larger budget will take cannot be foreseen, and the curve so far stands.
            curve.status, curve.reason = "budget", OUT_OF_TIME
        form = "restarts" if curve.restarted or is_program else "iterates"
        return self._record(task, problem, curve, optimum, form)

    def _reference(self, problem: Problem, found: Optimum | None) -> Optimum | None:
        return found if self._poser.kind.has_reference_solver else problem.optimum()

    def _begin(self, instance: Instance) -> None:
        self._log.clear()
        if instance.key != self._instance:
            self._poser.turn_to(instance)
            self._instance, self._searches = instance.key, {}
        self._prepare_process()
        self._status.patience = self._patience
        self._status.relax()

    def _solver(self, index: int) -> tuple[Callable[..., Any], Mapping[str, Any]]:
        if index not in self._solvers:
            contender = self._setup.contenders[index]
            self._status.deadline = time.perf_counter() + _LONGEST_COMPILATION
            solver, options = self._plug_ins.function(contender.code), contender.options
            import_requirements(solver)
            if options and not contender.code.is_ours:
                with contextlib.suppress(ImportError):  # another environment may lack pydantic
                    options = check_options(solver, options, traits_of(solver).supplied)
            self._solvers[index] = solver, options
        return self._solvers[index]

    def _warm_up(
        self, task: Task, problem: Problem, solver: Callable[..., Any], options: Mapping[str, Any],
        optimum: Optimum | None,
    ) -> Curve | None:  # fmt: skip
        """A few steps on the real problem, which has the right array types. Returns a failure."""
        layout = task.instance.data
        types = task.contender, "A" in layout["arrays"], repr(layout["named"]), type(problem)
        if types in self._warm or self._debug:
            return None
        self._warm.add(types)
        restarts, budget = traits_of(solver).form == "restarts", self._setup.budget
        brief = replace(
            budget, iterations=min(1 if restarts else _WARM_UP_ITERATIONS, budget.iterations)
        )
        began = time.perf_counter()
        for _ in range(_WARM_UP_CALLS if restarts else 1):
            curve = self._time(task, problem, solver, options, optimum, None, brief)
            if curve.status in FAILURES:
                return curve
            if time.perf_counter() - began > _WARM_UP_SECONDS:
                break
        return None

    def _run_program(self, task: Task, problem: Problem, optimum: Optimum | None) -> Record:
        contender, errors = self._setup.contenders[task.contender], self._folder / _ERRORS
        meter = None
        with contextlib.ExitStack() as stack:
            try:
                self._status.phase = Phase.STARTING
                self._status.patience = max(self._setup.budget.seconds, _LONGEST_START)
                self._status.relax()
                program = Program(contender.code, self._folder, errors)
                stack.callback(program.close)
                program.load(self._setup.kind, problem, contender.options)
                self._status.phase, self._status.patience = Phase.WORKING, self._patience
                brief = replace(self._setup.budget, iterations=1)
                curve = self._time(task, problem, program, {}, optimum, None, brief)
                if curve.status not in (*FAILURES, "skipped"):
                    meter = stack.enter_context(contextlib.closing(Meter(program.process.pid)))
                    curve = self._time(task, problem, program, {}, optimum, meter)
            except BadIterate as error:
                curve = Curve(status="failed", reason=str(error))
        curve.details = last_words(errors) if curve.status in FAILURES else ""
        return self._record(task, problem, curve, optimum, "restarts", meter)

    def _time(
        self, task: Task, problem: Problem, solver: Callable[..., Any], options: Mapping[str, Any],
        optimum: Optimum | None, meter: Meter | None, brief: Budget | None = None,
    ) -> Curve:  # fmt: skip
        contender = self._setup.contenders[task.contender]
        trusted = contender.code.is_ours or bool(contender.code.command)
        self._status.relax()
        # Nothing that a solver attaches to its own problem reaches the scoring or the next run.
        posed = copy.copy(problem) if trusted else self._poser.private(task.instance, contender)
        self._prepare_process()

        def forget() -> None:
            self._plug_ins.restore()
            if not trusted:
                random.seed(task.instance.seed)
                np.random.seed(task.instance.seed)

        threaded = self._setup.threads > 1
        around = Surroundings(
            self._log, self._status, meter, forget, threaded, self._debug, self._poser.metrics()
        )
        self._recorder = recorder = Recorder(problem, brief or self._setup.budget, optimum, around)
        if task.repeat and not brief:
            recorder.earlier_search = self._searches.get(task.contender)
        try:
            curve = recorder.run(solver, posed, options)
        finally:
            self._recorder = None
        # Without an optimum, nobody knows yet which budgets are the decisive ones.
        if recorder.search and not brief and not (optimum and optimum.value == math.inf):
            self._searches[task.contender] = recorder.search
            if task.repeat:
                curve.keep_only(recorder.search.decisive())
        return curve

    def _prepare_process(self) -> None:
        if len(sys.modules) == self._modules:  # else a new library may have brought a thread pool
            return
        np.seterr(all="ignore")
        warnings.simplefilter("ignore", RuntimeWarning)
        self._pools = machine.pin_threads(self._setup.threads)
        if not self._listening and not self._debug:
            self._listening = True
            compiling.whenever(compiling.LOADING_OR_COMPILING, self._off_the_clock)
            compiling.whenever(compiling.COMPILING, self._saying_so)
        self._modules = len(sys.modules)

    @contextlib.contextmanager
    def _saying_so(self) -> Iterator[None]:
        before, self._status.phase = self._status.phase, Phase.COMPILING
        yield
        self._status.phase = before

    @contextlib.contextmanager
    def _off_the_clock(self) -> Iterator[None]:
        """A warm-up cannot reach every kernel, and compiling must not look like a hang."""
        status, began = self._status, time.perf_counter()
        status.deadline += _LONGEST_COMPILATION
        yield
        pause = time.perf_counter() - began
        status.deadline += pause - _LONGEST_COMPILATION
        if self._recorder:
            self._recorder.discount(pause)

    def _record(
        self, task: Task, problem: Problem, curve: Curve, optimum: Optimum | None, form: str,
        meter: Meter | None = None,
    ) -> Record:  # fmt: skip
        final: dict[str, float] = {}
        arrays: dict[str, Array] = {}
        if form == "timed":
            form = "restarts" if curve.restarted else "callback"
        if curve.x is not None:
            try:
                final = problem.describe(curve.x)
                arrays = problem.exhibits(curve.x) if task.exhibits else {}
            except (InputError, ArithmeticError, np.linalg.LinAlgError) as error:
                curve.reason = curve.reason or describe_error(error)
            final["memory_mb"] = round(meter.added / 1e6, 1) if meter else math.nan
        if task.exhibits and curve.iterates and len(curve.iterates) == len(curve.rows):
            arrays["iterates"] = np.array(curve.iterates)
        return make_record(
            curve, form, final, optimum, arrays, self._pools if task.exhibits else []
        )
