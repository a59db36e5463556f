"""benchopt's objectives, datasets and solvers, as our problems, generators and solvers.

Their classes are loaded, sampled and stopped by benchopt's own code.
"""

import copy
import functools
import inspect
import itertools
import math
import pickle
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from benchopt.benchmark import Benchmark
from benchopt.utils.dynamic_modules import _load_class_from_module, cloudpickle
from benchopt.utils.parametrized_name_mixin import product_param
from benchopt.utils.run_context import RunContext

from sparsebench.config.benchmarks import uncoupled
from sparsebench.config.code import Code
from sparsebench.config.signatures import Declaration, as_plain
from sparsebench.core.arrays import Array
from sparsebench.core.data import Data
from sparsebench.core.errors import BadIterate, Diverged, InputError, Skip
from sparsebench.core.problem import Problem, Scores
from sparsebench.core.solver import Stop, TimedSink, timed
from sparsebench.core.tracebacks import describe_error

_MOST_POINTS = 100  # of a curve; the default of `benchopt run`
_PREFIX, _VALUE = "objective_", "objective_value"  # as benchopt names an evaluation's entries
_OTHERS = " others"  # among a dataset's arrays: the rest of it, pickled


def load(code: Code) -> Callable[..., Any]:
    theirs = _class_of(code)
    if (error := getattr(theirs, "_exc", None)) is not None:
        if not isinstance(error, ImportError):
            raise InputError(f"cannot import {code.file}: {describe_error(error)}") from error
        needs = ", ".join(map(str, theirs.requirements or [error.name or "a package"]))
        trouble = Skip if code.name == "Solver" else InputError
        raise trouble(f"{theirs.name} needs {needs} ({error})")
    if code.name == "Objective":
        return type(str(theirs.name), (Objective,), {"_theirs": theirs, "_code": code})
    if code.name == "Dataset":
        return lambda **parameters: _generate(theirs, code, parameters)
    return timed(lambda problem, sink, **given: _Run(theirs, code, problem, sink, given).sample())


def declaration(code: Code) -> Declaration:
    theirs = _class_of(code)
    options = list(inspect.signature(theirs.__init__).parameters.values())[1:]
    keywords = [option.name for option in options if option.kind is not option.VAR_KEYWORD]
    try:
        return Declaration.of(theirs.name, theirs.parameters, keywords)
    except AttributeError:  # its file cannot be imported, which running it will report
        return Declaration.of(theirs.name, {}, keywords)


def _class_of(code: Code) -> Any:
    file = Path(code.file)
    folder = file.parent if code.name == "Objective" else file.parents[1]
    _open_benchmark(folder)
    return _load_class_from_module(folder, file, code.name)


_open_benchmark = functools.cache(Benchmark)  # which makes its `benchmark_utils` importable


def _instance(theirs: Any, given: Mapping[str, Any]) -> Any:
    """Values came as JSON, so each is matched with the declared one: a tuple stays a tuple."""
    declared = list(product_param(theirs.parameters))
    parameters = dict(declared[0])
    for name, value in uncoupled(dict(given)).items():
        alike = (row[name] for row in declared if name in row and as_plain(row[name]) == value)
        parameters[name] = next(alike, value)
    return theirs.get_instance(**parameters)


def _generate(theirs: Any, code: Code, parameters: Mapping[str, Any]) -> Data:
    dataset = _instance(theirs, parameters)
    context = RunContext(base_seed=str(code.seed), dataset_name=str(dataset), repetition=0)
    context.attach(None, dataset, None)
    np.random.seed(code.seed)
    content = dict(dataset._get_data())
    arrays = {
        name: content.pop(name)
        for name, value in list(content.items())
        if type(value) is np.ndarray and value.ndim and value.dtype.kind in "biufc"
    }
    arrays[_OTHERS] = np.frombuffer(cloudpickle.dumps((str(dataset), content)), np.uint8)
    return Data(np.zeros((0, 0)), named=arrays)


def _content(data: Data, objective: Any) -> tuple[str, dict[str, Any]]:
    """The dataset's name, and a copy of what `set_data` takes, which their code may change."""
    if not data.named:  # one of ours
        names = list(inspect.signature(objective.set_data).parameters)
        parts = [copy.deepcopy(part) for part in (data.A, data.y) if part is not None]
        return "data", dict(zip(names, parts, strict=False))
    name, content = pickle.loads(data.named[_OTHERS].data)
    arrays = {key: array.copy("K") for key, array in data.named.items() if key != _OTHERS}
    return name, {**arrays, **content}


def _numeric(result: Mapping[str, Any]) -> dict[str, Array]:
    arrays = {
        name: np.asarray(value)
        for name, value in result.items()
        if isinstance(value, np.ndarray | np.number | int | float)
    }
    return {name: array for name, array in arrays.items() if array.dtype.kind in "biuf"}


class _Goal(NamedTuple):
    """The entry of `evaluate_result` that solvers are ranked by."""

    key: str
    sign: int = 1  # -1 if it should be large

    @classmethod
    def chosen(cls, code: Code) -> "_Goal | None":
        name = code.minimize or code.maximize
        return cls(_PREFIX + name, -1 if code.maximize else 1) if name else None

    @classmethod
    def monitored(cls, owner: Any) -> "_Goal | None":
        """By the stopping criterion of this objective or solver."""
        criterion = getattr(owner, "stopping_criterion", None)
        key = getattr(criterion, "key_to_monitor_", None)
        return cls(key, 1 if criterion.minimize else -1) if criterion and key else None


class _Result(NamedTuple):
    values: Mapping[str, Any]
    goal: _Goal | None  # the solver's, for an objective that has no `value`


class Objective(Problem):
    """Our own solvers read the entries of `get_objective` as attributes, and yield a result."""

    _theirs: Any
    _code: Code

    def __init__(self, data: Data, **parameters: Any) -> None:
        self.source = objective = _instance(self._theirs, parameters)
        dataset_name, content = _content(data, objective)
        self.context = RunContext(
            base_seed=str(self._code.seed),
            objective_name=str(objective),
            dataset_name=dataset_name,
            repetition=0,
        )
        self.context.attach(objective, None, None)
        is_skipped, reason = objective.skip(**content)
        if is_skipped:
            raise Skip(str(reason))
        objective.set_data(**content)
        self.arguments = objective.get_objective()
        self.evaluation: dict[str, Any] = {}  # the latest, as benchopt's criteria read it
        self._goal = _Goal.chosen(self._code) or _Goal.monitored(objective)
        self._solvers_goal: _Goal | None = None
        self._key = ""  # of the objective in the evaluation
        self._shapes = {
            name: a.shape for name, a in _numeric(objective.get_one_result() or {}).items()
        }
        sizes = [math.prod(shape) for shape in self._shapes.values()]
        self.shape = next(iter(self._shapes.values())) if len(sizes) == 1 else (sum(sizes),)

    def __getattr__(self, name: str) -> Any:
        if name not in (arguments := vars(self).get("arguments", {})):
            raise AttributeError(f"the objective gives {', '.join(arguments)}, but no {name!r}")
        return arguments[name]

    def checked(self, x: Any) -> Array:
        """A result's numbers, in one array."""
        if not isinstance(x, Mapping):
            return super().checked(x) if self._shapes else np.asarray(x, float)
        arrays = _numeric({name: x[name] for name in (*self._shapes, *x) if name in x})
        if len(arrays) == 1:
            return next(iter(arrays.values())).astype(float)
        return np.concatenate([[], *(array.ravel() for array in arrays.values())])

    def examine(self, given: Any) -> tuple[Array, Scores]:
        if isinstance(given, _Result):
            self._solvers_goal = given.goal
            given = given.values
        if not isinstance(given, Mapping):
            return super().examine(given)
        return self.checked(given), self._evaluate(dict(given))

    def score(self, x: Array) -> Scores:
        shapes = self._shapes or dict.fromkeys(
            inspect.signature(self.source.evaluate_result).parameters, x.shape
        )
        ends = list(itertools.accumulate(math.prod(shape) for shape in shapes.values()))
        if ends[-1] != x.size:
            raise BadIterate(f"a result must hold {', '.join(shapes)}, as `get_one_result` does")
        parts = zip(shapes, np.split(x.flatten(), ends[:-1]), strict=True)
        return self._evaluate({name: part.reshape(shapes[name]) for name, part in parts})

    def _evaluate(self, result: dict[str, Any]) -> Scores:
        # Of several rows, benchopt's criteria read the last. The others' numbers become metrics.
        *earlier, last = self.source(result)
        self.evaluation = {
            **last,
            **{f"{k} {place}": v for place, row in enumerate(earlier, 1) for k, v in row.items()},
        }
        numbers = self._numbers()
        usual = _Goal(next(iter(numbers)) if len(numbers) == 1 else _VALUE)
        goal = self._goal or (usual if _VALUE in numbers else self._solvers_goal or usual)
        if goal.key not in numbers:
            names = ", ".join(key.removeprefix(_PREFIX) for key in numbers)
            raise BadIterate(
                f"evaluate_result gives {names}, but no {goal.key.removeprefix(_PREFIX)}; name the "
                "objective beside the folder, as `minimize: NAME` or `maximize: NAME`"
            )
        self._key = goal.key
        return {"objective": goal.sign * numbers[goal.key]}

    def _numbers(self) -> Scores:
        return {key: float(a.item()) for key, a in _numeric(self.evaluation).items() if a.size == 1}

    def metrics(self, x: Array) -> Scores:
        """The rest of what `evaluate_result` gave, for the x that was just scored."""
        others = (item for item in self._numbers().items() if item[0] != self._key)
        return {key.removeprefix(_PREFIX): value for key, value in others}


class _Run:
    """A fresh instance of their solver. Its set-up is timed once, and counts in every point."""

    def __init__(
        self, theirs: Any, code: Code, problem: Objective, sink: TimedSink, given: Mapping[str, Any]
    ) -> None:
        self._solver = solver = _instance(theirs, given)
        self._sink = sink
        problem.context.solver_name = str(solver)
        problem.context.attach(None, None, solver)
        solver._objective = problem.source
        solver._inherit_stopping_criterion(problem.source)
        is_skipped, reason = solver.skip(**problem.arguments)
        if is_skipped:
            raise Skip(str(reason))
        began = sink.now()
        solver.set_objective(**problem.arguments)
        self._setup_seconds = sink.now() - began if code.times_setup else 0.0
        self._criterion = solver._stopping_criterion.get_runner_instance(
            solver=solver, max_runs=_MOST_POINTS
        )
        solver.warm_up()
        self._strategy, self._stop_val = solver._solver_strategy, self._criterion.init_stop_val()
        self._curve: list[dict[str, Any]] = []
        self._status = "running"

    def sample(self) -> None:
        if self._strategy == "callback":
            self._run_with_callback()
        else:
            while self._status == "running":
                self._run_afresh()
        if self._status == "diverged":
            raise Diverged("benchopt's criterion found that the objective rose")
        if self._status == "max_runs":
            raise Stop(f"reached benchopt's limit of {_MOST_POINTS} points")

    def _run_afresh(self) -> None:
        self._solver.pre_run_hook(self._stop_val)
        began = self._sink.now()
        self._solver.run(self._stop_val)
        seconds = self._sink.now() - began
        counts_steps = self._strategy == "iteration"
        self._record(int(self._stop_val) if counts_steps else len(self._curve) + 1, seconds)

    def _run_with_callback(self) -> None:
        calls, seconds, resumed = 0, 0.0, 0.0

        def callback(*_: Any) -> bool:
            nonlocal calls, seconds, resumed
            seconds += self._sink.now() - resumed
            if calls == self._stop_val and self._status == "running":
                self._record(calls, seconds)
            calls += 1
            resumed = self._sink.now()
            return self._status == "running"

        self._solver.pre_run_hook(callback)
        resumed = self._sink.now()
        self._solver.run(callback)
        if self._status == "running":  # it ended by itself
            self._record(calls, seconds + self._sink.now() - resumed)
            self._status = "done"

    def _record(self, iteration: int, seconds: float) -> None:
        is_restart = self._strategy in ("iteration", "tolerance")
        total = self._setup_seconds + seconds
        result = _Result(self._solver.get_result(), _Goal.monitored(self._solver))
        scored: Any = self._sink.record_timed(result, iteration, total, is_restart)
        self._curve.append(scored.evaluation)
        _, self._status, self._stop_val = self._criterion.should_stop(self._stop_val, self._curve)
