"""Drive a solver for a library call: no clock, and as little scoring as stopping needs."""

import itertools
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from sparsebench.core.arrays import Array, as_count
from sparsebench.core.errors import ConvergenceWarning, Diverged, InputError, unknown
from sparsebench.core.imports import resolve
from sparsebench.core.parameters import check_options
from sparsebench.core.problem import Problem, Scores
from sparsebench.core.solver import (
    LAST_TOLERANCE_BUDGET,
    Stop,
    Traits,
    budget_for,
    drive,
    import_requirements,
    traits_of,
)

SolverChoice = str | Callable[..., Any]
MAX_ITERATIONS = 100_000
_LEAST_GROWTH = 4.0  # of a restarted solver's budget


class Outcome(NamedTuple):
    x: Array
    scores: Scores
    converged: bool
    iterations: int


class _Watcher:
    def __init__(self, problem: Problem, limit: int, checks: bool) -> None:
        self.problem, self.limit = problem, limit
        self.next_check = 1 if checks else limit
        self.iterations = 0
        self.x: Array | None = None

    def record(self, x: Array, /, **quantities: float) -> None:
        self.x = x
        self.iterations += 1
        if self.iterations < self.next_check:
            return
        scores = self.problem.score(np.asarray(x, dtype=float))
        if not math.isfinite(scores["objective"]):
            raise Diverged("the objective is no longer finite; try a smaller step")
        if self.iterations >= self.limit or self.problem.solved(scores):
            raise Stop
        self.next_check = min(self.limit, self.iterations + 1 + self.iterations // 8)

    def budgets(self, traits: Traits) -> Iterator[int]:
        """Only the last restart matters here, so they grow quickly."""
        if traits.tolerances:
            first = min(budget_for(self.problem.tol), self.limit)
            return iter(range(first, LAST_TOLERANCE_BUDGET + 1, 2))
        return (round(max(traits.growth, _LEAST_GROWTH) ** k) for k in itertools.count())

    def record_restart(
        self, x: Array, budget: int, quantities: Mapping[str, float], seconds: float | None
    ) -> None:
        self.iterations, self.next_check = budget - 1, 0
        self.record(x)


def choose(solver: SolverChoice, known: Mapping[str, str]) -> Callable[..., Any]:
    if callable(solver):
        return solver
    if not isinstance(solver, str) or solver not in known:
        raise InputError(unknown("solver", solver, known))
    return resolve(known[solver])


def warn_unconverged(reason: str, stacklevel: int = 3) -> None:
    warnings.warn(f"did not converge: {reason}", ConvergenceWarning, stacklevel=stacklevel)


def solve(
    problem: Problem, solver: Callable[..., Any], options: Mapping[str, Any], max_iterations: int
) -> Outcome:
    traits = traits_of(solver)
    if options:
        options = check_options(solver, options, traits.supplied)
    if traits.requires:
        import_requirements(solver)
    limit = max(as_count(max_iterations, "max_iterations"), 1)
    watcher = _Watcher(problem, limit, not traits.stops_itself)
    scores, ended = None, False
    reason = "the solver stalled; try another, or a larger tol"
    try:
        scores, ended = drive(solver, problem, options, watcher), True
    except Stop:
        reason = f"{limit} iterations were not enough; raise max_iterations or try another solver"
    except Diverged as error:
        reason = f"diverged: {error}"
    if watcher.x is None:
        raise InputError(f"the solver gave no iterate ({reason})")
    x = np.asarray(watcher.x, dtype=float)
    if scores is None or not traits.stops_itself:
        scores = problem.score(x)
    converged = bool(problem.accepts(scores) if ended else problem.solved(scores))
    if not converged:
        warn_unconverged((ended and problem.explain(x)) or reason, stacklevel=4)
    return Outcome(x, scores, converged, watcher.iterations)
