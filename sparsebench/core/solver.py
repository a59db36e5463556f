"""The forms of a solver, and the one loop that drives them all."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from types import GeneratorType
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.errors import Skip
from sparsebench.core.imports import load_module
from sparsebench.core.problem import Problem, Scores

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Record = Callable[..., None]  # record(x, **quantities to log)

_RESTARTS_WITHOUT_CHANGE = 10
_BUDGETS_PER_DIGIT = 2
LAST_TOLERANCE_BUDGET = 16 * _BUDGETS_PER_DIGIT


@dataclass(frozen=True)
class Traits:
    form: Literal["iterates", "callback", "restarts", "timed"] = "iterates"
    growth: float = 1.1
    tolerances: bool = False  # whether a budget stands for a tolerance
    stops_itself: bool = False
    requires: tuple[str, ...] = ()
    supports: frozenset[str] = frozenset()

    @property
    def supplied(self) -> int:
        """How many leading arguments the driver passes."""
        return 1 if self.form == "iterates" else 2


_PLAIN = Traits()


def traits_of(solver: Callable[..., Any]) -> Traits:
    return getattr(solver, "traits", _PLAIN)


def _with_traits(**changes: Any) -> Callable[[Function], Function]:
    def mark(solver: Function) -> Function:
        solver.traits = replace(traits_of(solver), **changes)  # type: ignore[attr-defined]
        return solver

    return mark


def callback(solver: Function) -> Function:
    """Mark `solver(problem, record, ...)`, which owns its loop and calls `record(x)` in it."""
    return _with_traits(form="callback")(solver)


def restarts(growth: float = 1.1) -> Callable[[Function], Function]:
    """Mark `solver(problem, budget, ...) -> x`, which is called afresh with each budget."""
    if callable(growth):  # used without parentheses
        return restarts()(growth)
    return _with_traits(form="restarts", growth=growth)


def tolerances(solver: Function) -> Function:
    """Mark a restarted solver that runs until its own tolerance, `tolerance_at(budget)`."""
    return _with_traits(form="restarts", growth=1.0, tolerances=True)(solver)


def timed(solver: Function) -> Function:
    """Mark `solver(problem, sink, ...)`, an adapter that chooses its own points and times them."""
    return _with_traits(form="timed")(solver)


def tolerance_at(budget: int) -> float:
    return 10.0 ** (-budget / _BUDGETS_PER_DIGIT)


def budget_for(tol: float) -> int:
    """The least budget whose tolerance is within `tol`."""
    budgets = range(1, LAST_TOLERANCE_BUDGET)
    return next((b for b in budgets if tolerance_at(b) <= tol), LAST_TOLERANCE_BUDGET)


def stops_itself(solver: Function) -> Function:
    """Mark a solver that ends at `problem.tol`, so a library call need not score its iterates.

    It may return the problem's scores of its last iterate, to spare the call a second pass.
    Experiments ignore both.
    """
    return _with_traits(stops_itself=True)(solver)


def requires(*modules: str) -> Callable[[Function], Function]:
    """Name modules to import before the clock starts; without them the solver is skipped."""
    return _with_traits(requires=modules)


def supports(*features: str) -> Callable[[Function], Function]:
    """Name what the solver honours beyond the plain problem; it is skipped on anything else."""
    return _with_traits(supports=frozenset(features))


def import_requirements(solver: Callable[..., Any]) -> None:
    for module in traits_of(solver).requires:
        try:
            load_module(module)
        except ImportError as error:
            raise Skip(f"needs the {module.partition('.')[0]} package ({error})") from None


def last(iterates: Iterable[Item]) -> Item:
    """Run a generator to its end, keeping only what it yielded last."""
    return deque(iterates, 1)[0]


class Timed(NamedTuple):
    """A restart's iterate, with the time that the solver itself measured."""

    x: Array
    seconds: float


def _with_quantities(item: Any) -> tuple[Any, Mapping[str, Any]]:
    """A solver gives x, or a pair of x and the quantities that it wants logged."""
    if type(item) is tuple and len(item) == 2 and isinstance(item[1], Mapping):
        return item
    return item, {}


class Stop(BaseException):
    """Unwinds a solver. Not an Exception, so that a solver's own handlers let it pass."""


class Sink(Protocol):
    """Receives iterates, and raises Stop when it has had enough."""

    def record(self, x: Array, /, **quantities: float) -> None: ...

    def budgets(self, traits: Traits) -> Iterator[int]:
        """For a restarted solver; each is asked for once the last has been recorded."""

    def record_restart(
        self, x: Array, budget: int, quantities: Mapping[str, float], seconds: float | None
    ) -> None: ...


class TimedSink(Protocol):
    """What an experiment gives to a `timed` solver."""

    def now(self) -> float:
        """Seconds on the solver's clock."""

    def record_timed(self, result: Any, iteration: int, seconds: float, restarted: bool) -> Problem:
        """Returns the problem that scored it, which is not the solver's own copy."""


def drive(
    solver: Callable[..., Any], problem: Problem, options: Mapping[str, Any], sink: Sink
) -> Scores | None:
    """Run a solver to its end, and pass on what it returns."""
    traits = traits_of(solver)
    if lacking := problem.features() - traits.supports:
        raise Skip(f"this solver does not support {' or '.join(sorted(lacking))}")
    if traits.form == "callback":
        solver(problem, sink.record, **options)
        return None
    if traits.form == "timed":
        solver(problem, sink, **options)
        return None
    if traits.form == "restarts":
        _restart(solver, problem, options, sink)
        return None
    iterates = solver(problem, **options)
    if iterates is None:
        raise TypeError("a solver must yield its iterates, but this one returned None")
    iterator = iter([iterates] if isinstance(iterates, np.ndarray) else iterates)
    record = sink.record
    try:
        while True:
            if type(item := next(iterator)) is tuple:
                x, quantities = _with_quantities(item)
                record(x, **{str(name): value for name, value in quantities.items()})
            else:
                record(item)
    except StopIteration as end:
        return end.value
    finally:
        if isinstance(iterator, GeneratorType):
            iterator.close()  # now, while its clean-up is still under the deadline


def _restart(
    solver: Callable[..., Any], problem: Problem, options: Mapping[str, Any], sink: Sink
) -> None:
    traits, unchanged, previous = traits_of(solver), 0, None
    for budget in sink.budgets(traits):
        item = solver(problem, budget, **options)
        item, seconds = item if isinstance(item, Timed) else (item, None)
        x, quantities = _with_quantities(item)
        sink.record_restart(x, budget, quantities, seconds)
        unchanged = unchanged + 1 if previous is not None and np.array_equal(x, previous) else 0
        # Loose tolerances may all give zero, and their budgets end anyway.
        if unchanged >= _RESTARTS_WITHOUT_CHANGE and not traits.tolerances:
            return
        previous = np.array(x)
