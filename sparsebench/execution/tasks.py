"""What a worker process does: certify a cell's optimum, or time one run."""

import copy
import io
import json
import math
import random
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sparsebench.config import registry
from sparsebench.config.code import Code
from sparsebench.config.plan import Variant
from sparsebench.config.specs import Values
from sparsebench.core.arrays import Array
from sparsebench.core.budgets import BudgetSearch
from sparsebench.core.errors import InputError, Skip
from sparsebench.core.iterate_log import Tape
from sparsebench.core.problem import Data, Optimum, Problem
from sparsebench.core.recorder import FAILURES, OUT_OF_TIME, Budget, Curve, Recorder, describe_error
from sparsebench.core.solver import import_requirements, traits_of
from sparsebench.execution import machine as environment
from sparsebench.execution import plug_ins as importing
from sparsebench.store.record import Record

_WARM_UP_ITERATIONS = 3
# A peer's layers of Python take a few calls to reach full speed, which shows on tiny problems.
_WARM_UP_CALLS, _WARM_UP_SECONDS = 20, 0.03
_LONGEST_COMPILATION = 600.0


@dataclass(frozen=True)
class Setup:
    """What all of an experiment's tasks share."""

    kind: str
    tol: float
    budget: Budget
    memory_gb: float | None
    threads: int
    variants: list[Variant]
    code: dict[str, Code]


@dataclass(eq=False)
class Instance:
    """A cell on one draw of data."""

    key: str
    label: str
    data: Data
    parameters: Values
    seed: int
    optimum: Optimum | None = None
    certified: bool = False  # whether the optimum has been looked for


class Task(NamedTuple):
    key: str
    instance: Instance
    variant: int
    repeat: int
    exhibits: bool  # whether to keep the arrays that figures use


class Bench:
    """Runs tasks inside one worker, remembering the problem it built last."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.kind = registry.kinds()[setup.kind]
        self._built: tuple[Instance | None, dict[Any, Problem]] = None, {}
        self._searches: dict[int, BudgetSearch] = {}  # on that problem, by variant
        self._warm: set[Any] = set()
        self._solvers: dict[Code, Callable[..., Any]] = {}
        self._recorder: Recorder | None = None
        self._tape: Tape
        self._pools: list[dict[str, Any]] = []
        self._modules, self._listening = 0, False

    def import_solver(self, variant: int) -> Callable[..., Any]:
        """Called before workers are forked too, so that they share one import."""
        code = self.setup.variants[variant].spec.code
        if code.file or code not in self._solvers:  # loading a file also makes it the active one
            solver = code.load()
            import_requirements(solver)
            self._solvers[code] = solver
        return self._solvers[code]

    def _begin(self, tape: Tape) -> None:
        """Off the clock too, a user's model may hang."""
        seconds = self.setup.budget.seconds
        tape.patience = max(2 * seconds, 5.0) if self.setup.code else max(10 * seconds, 600.0)
        self._tape = tape
        tape.relax()
        self._prepare_process()

    def certify(self, instance: Instance, tape: Tape) -> Optimum | None:
        self._begin(tape)
        problem = self._problem(instance, None)
        self._prepare_process()
        return problem.optimum()

    def run(self, task: Task, tape: Tape) -> Record:
        self._begin(tape)
        variant = self.setup.variants[task.variant]
        problem = self._problem(task.instance, variant)
        try:
            solver = self.import_solver(task.variant)
        except Skip as reason:
            return self._record(task, problem, Curve(status="skipped", reason=str(reason)))
        data = task.instance.data
        types = variant.spec.code, repr(variant.options), type(data.A), type(problem)
        if types not in self._warm:
            # The real problem has the right array types, and a solver that breaks here has
            # left its curve on the tape just as in a timed run.
            self._warm.add(types)
            steps = 1 if traits_of(solver).form == "restarts" else _WARM_UP_ITERATIONS
            brief = replace(self.setup.budget, iterations=min(steps, self.setup.budget.iterations))
            began = time.perf_counter()
            for _ in range(_WARM_UP_CALLS if traits_of(solver).form == "restarts" else 1):
                curve = self._time(task, problem, solver, brief, tape)
                if curve.status in FAILURES:
                    return self._record(task, problem, curve)
                if time.perf_counter() - began > _WARM_UP_SECONDS:
                    break
        curve = self._time(task, problem, solver, self.setup.budget, tape)
        return self._record(task, problem, curve, traits_of(solver).form)

    def salvage(self, task: Task, tape: Tape, status: str, reason: str) -> Record:
        """Score what a dead worker left on its tape."""
        self._begin(tape)
        problem = self._problem(task.instance, self.setup.variants[task.variant])
        curve = Recorder(problem, self.setup.budget, task.instance.optimum, tape).finish(
            status, reason
        )
        form = traits_of(self.import_solver(task.variant)).form
        if form == "restarts" and curve.status == "timeout" and curve.rows:
            # How long a larger budget will take cannot be foreseen, and the curve so far stands.
            curve.status, curve.reason = "budget", OUT_OF_TIME
        return self._record(task, problem, curve, form)

    def _time(
        self, task: Task, problem: Problem, solver: Callable[..., Any], budget: Budget, tape: Tape
    ) -> Curve:
        variant = self.setup.variants[task.variant]
        self._prepare_process()
        if not variant.spec.code.is_ours:
            random.seed(task.instance.seed)
            np.random.seed(task.instance.seed)
        threaded = self.setup.threads > 1
        self._recorder = Recorder(problem, budget, task.instance.optimum, tape, threaded)
        recorder, timed = self._recorder, budget is self.setup.budget
        if timed and task.repeat:
            recorder.earlier_search = self._searches.get(task.variant)
        try:
            # Nothing that a solver attaches to a copy reaches the scoring or the next run.
            curve = recorder.run(solver, copy.copy(problem), variant.options)
        finally:
            self._recorder = None
        if timed and recorder.search:
            self._searches[task.variant] = recorder.search
            if task.repeat:
                curve.keep_only(recorder.search.decisive())
        return curve

    def _prepare_process(self) -> None:
        if len(sys.modules) == self._modules:  # else a new library may have brought a thread pool
            return
        np.seterr(all="ignore")
        warnings.simplefilter("ignore", RuntimeWarning)
        self._pools = environment.pin_threads(self.setup.threads)
        if not self._listening and ("numba" in sys.modules or self.setup.code):
            self._listen_to_compiler()
        self._modules = len(sys.modules)

    def _listen_to_compiler(self) -> None:
        """A warm-up cannot reach every kernel, and compiling must not look like a hang."""
        from numba.core import event

        bench, self._listening = self, True

        class Listener(event.Listener):  # type: ignore[misc]
            depth, began = 0, 0.0

            def on_start(self, _: Any) -> None:
                self.depth += 1
                if self.depth == 1:
                    self.began = time.perf_counter()
                    bench._tape.deadline += _LONGEST_COMPILATION

            def on_end(self, _: Any) -> None:
                self.depth -= 1
                if self.depth == 0:
                    pause = time.perf_counter() - self.began
                    bench._tape.deadline += pause - _LONGEST_COMPILATION
                    if bench._recorder:
                        bench._recorder.discount(pause)

        event.register("numba:compiler_lock", Listener())

    def _problem(self, instance: Instance, variant: Variant | None) -> Problem:
        if self._built[0] is not instance:
            self._built, self._searches = (instance, {}), {}
        # Only problems judged by trials are posed differently for different solvers.
        name, overrides = (variant.spec.name, variant.overrides) if variant else ("", {})
        key = (name, repr(overrides)) if self.kind.trial_metrics else None
        if key not in self._built[1]:
            data, parameters = instance.data, {**instance.parameters, **overrides}
            for parameter in self.kind.code_parameters:
                if parameter in parameters:
                    parameters[parameter] = self.setup.code[parameters[parameter]].load()
            self._built[1][key] = self.kind.build(
                data.protected(), self.setup.tol, name, **parameters
            )
        return self._built[1][key]

    def _record(self, task: Task, problem: Problem, curve: Curve, form: str = "iterates") -> Record:
        final: dict[str, float] = {}
        arrays: dict[str, Array] = {}
        if curve.x is not None:
            try:
                final = problem.describe(curve.x)
                arrays = problem.exhibits(curve.x) if task.exhibits else {}
            except (InputError, ArithmeticError, np.linalg.LinAlgError) as error:
                curve.reason = curve.reason or describe_error(error)
        if task.exhibits and curve.iterates and len(curve.iterates) == len(curve.rows):
            arrays["iterates"] = np.array(curve.iterates)
        pools = self._pools if task.exhibits else []
        record = make_record(task.key, curve, final, arrays, form, pools, task.instance.optimum)
        if self.setup.variants[task.variant].spec.code.file or self.setup.code:
            return record._replace(imports=json.dumps(importing.untraced_imports()))
        return record


def make_record(
    key: str, curve: Curve, final: dict[str, float], arrays: dict[str, Array], form: str,
    pools: list[dict[str, Any]], optimum: Optimum | None = None,
) -> Record:  # fmt: skip
    final = {**final, **(optimum.columns() if optimum else {})}
    outcome: dict[str, Any] = {
        "status": curve.status,
        "reason": curve.reason,
        "form": form,
        "columns": list(curve.rows[0]) if curve.rows else [],
        "final": {name: value for name, value in final.items() if not math.isnan(value)},
    }
    if optimum and not optimum.is_certified:  # another run may yet lower it
        lowest = min([optimum.value, *(row["objective"] for row in curve.rows)])
        outcome["lowest"] = lowest, optimum.least_scale
        outcome["by_reference"] = curve.by_reference
    packed = io.BytesIO()
    if arrays:
        np.savez_compressed(packed, **arrays)  # type: ignore[arg-type]
    if pools:
        outcome["pools"] = pools
    return Record(
        key, curve.status not in (*FAILURES, "skipped"), json.dumps(outcome),
        np.array([list(row.values()) for row in curve.rows], float).tobytes(),
        b"" if curve.x is None else curve.x.tobytes(), packed.getvalue(),
    )  # fmt: skip
