"""A regression along a grid of λ, from the largest down, each solve starting from the last."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels.select import largest_outside
from sparsebench.problems.regression import batches
from sparsebench.problems.regression.certificate import errors_of
from sparsebench.problems.regression.default import evaluator_for, subsolver_for, using_threads
from sparsebench.problems.regression.evaluators import ByGram, Evaluator
from sparsebench.problems.regression.losses import Logistic
from sparsebench.problems.regression.penalties import L1
from sparsebench.problems.regression.problem import Regression
from sparsebench.problems.regression.solutions import Solutions
from sparsebench.problems.regression.subsolvers.quadratic import Quadratic
from sparsebench.problems.regression.working_set import WorkingSet

_BATCH = 18  # values of λ that one matrix product certifies
_BATCH_SPAN = 0.4  # the smallest of them over the last one solved
_LARGEST_BATCHED_SET = 1500
_LARGEST_REFACTORED_SET = 200  # where the ridge term changes, each λ needs a new factor
# Choosing among so few columns does not pay, without and with their Gram matrix.
_FEW_COLUMNS, _FEW_GRAM_COLUMNS = 64, 600
_NEARLY_FREE_DIGITS = 160  # columns, on which an exact solve costs little more than a rough one
_BATCH_ENTRIES = 200_000
_ATTEMPTS = 4  # at a batch
_LIKELY = 0.8  # a pressure above this share of the last λ is likely to enter during a batch
_NEARLY_VIOLATING = 0.97
_LEAST_ADMITTED = 50
_LONGEST_LEAP = 2  # of an extrapolation, next to the steps before it
_LOOSEST = 1e-2  # a tolerance that has grown along the path


class Grid(NamedTuple):
    """Descending values of λ, each with its ridge term's factor."""

    lams: Array
    l2s: Array

    def times(self, factor: float) -> "Grid":
        return Grid(factor * self.lams, factor * self.l2s)

    def part(self, start: int, stop: int) -> "Grid":
        return Grid(self.lams[start:stop], self.l2s[start:stop])


class Path:
    """Fills `found` for the grid's positive λ. `is_solved` says which it could certify.

    The problem is a solver's `own_copy`, whose λ is changed along the way. With `against_zero`, its
    tolerance is a share of the objective at x = 0, and not of the objective at each λ.
    """

    def __init__(self, problem: Regression, grid: Grid, against_zero: bool = False) -> None:
        problem.penalty = copy.copy(problem.penalty)
        self.problem, self.lams, self.l2s = problem, grid.lams, grid.l2s
        self.found = Solutions(len(grid.lams), problem.shape)
        self.is_solved = np.zeros(len(grid.lams), bool)
        self._pending = grid.lams > 0
        self._tol, self._against_zero = problem.tol, against_zero
        self._is_logistic = isinstance(problem.loss, Logistic)

    def _pose(self, i: int) -> None:
        self.problem.set_penalty(self.lams[i], self.l2s[i])

    def solve(self, make_evaluator: Callable[[Regression, int], Evaluator] = evaluator_for) -> None:
        problem, count = self.problem, int(self._pending.sum())
        if not count:
            return
        with using_threads(problem):
            self._pose(count - 1)
            evaluator = make_evaluator(problem, count)
            self._at_zero = evaluator.fit.value
            self._pose(0)
            self._work = WorkingSet(evaluator, subsolver_for(evaluator, False))
            in_batches = self._suits_batches()
            for i in range(count):
                if in_batches and self._pending[i] and (i or self._takes_all_columns()):
                    self._solve_batch(i)
                if self._pending[i]:
                    self._solve_one(i)
        problem.tol = self._tol

    def _tol_at(self, i: int) -> float:
        last_objective = self.found.certificates[i - 1, 0] if i and self._against_zero else 0.0
        if not last_objective:
            return self._tol
        return max(self._tol, min(self._tol * self._at_zero / last_objective, _LOOSEST))

    def _suits_batches(self) -> bool:
        problem = self.problem
        is_one_product = not problem.design.sparse or isinstance(self._work.evaluator, ByGram)
        is_all_l1 = isinstance(problem.penalty, L1) and not problem.penalty.unpenalised_slots
        return is_one_product and is_all_l1

    @property
    def _largest_set(self) -> int:
        is_refactored = self.l2s[0] != self.l2s[-1] and not self._is_logistic
        return _LARGEST_REFACTORED_SET if is_refactored else _LARGEST_BATCHED_SET

    def _takes_all_columns(self) -> bool:
        if self._is_logistic:
            return self.problem.design.p <= _FEW_COLUMNS and not self._pending[0]
        are_few = self.problem.design.p <= min(_FEW_GRAM_COLUMNS, self._largest_set)
        return are_few and isinstance(self._work.evaluator, ByGram)

    def _solve_one(self, i: int) -> None:
        self._pose(i)
        self.problem.tol = self._tol_at(i)
        is_guess = not isinstance(self._work.subsolver, Quadratic) and self._extrapolate(i)
        rounds = self._work.rounds(at_least_one=is_guess and not self._against_zero)
        self.found.iterations += sum(1 for _ in rounds)
        self._store(i)

    def _extrapolate(self, i: int) -> bool:
        """Start from the parabola in ln λ through the last three solutions, if there are such.

        A group that has just entered follows a line, and one that would cross zero stops there.
        """
        if i < 3 or not (np.diff(places := np.log(self.lams[i - 3 : i + 1])) < 0).all():
            return False
        a, b, c, at = places.tolist()
        if c - at > _LONGEST_LEAP * min(a - b, b - c) or not self._work.x.any():
            return False
        work, penalty, members = self._work, self.problem.penalty, self._work.members
        slots = self.found.slots_of(members.columns)
        oldest, older = (
            self.problem.scaled(x[slots], members.columns) for x in self.found.X[i - 3 : i - 1]
        )
        slope = (work.x - older) / (c - b)
        bend = (slope - (older - oldest) / (b - a)) / (c - a)
        bend *= penalty.spread(penalty.norms(oldest, members) > 0, members, bend)
        guess = work.x + (at - c) * (slope + (at - b) * bend)
        guess *= penalty.spread(penalty.totals(guess * work.x, members) > 0, members, guess)
        work.x = np.maximum(guess, 0.0) if penalty.positive else guess
        work.evaluator.move(members, work.x)
        return True

    def _store(self, i: int) -> None:
        problem, work, found = self.problem, self._work, self.found
        columns, certificate = work.members.columns, work.certificate
        slots = found.slots_of(columns)
        found.X[i, slots] = x = problem.in_data_units(work.x, columns)
        found.intercepts[i] = problem.intercept_at(x, work.evaluator.fit, columns)
        found.certificates[i] = certificate
        self._pending[i] = False
        self.is_solved[i] = certificate.error <= problem.tol and work.evaluator.is_reliable(
            work.members, work.x, certificate.objective
        )

    def _solve_batch(self, first: int) -> None:
        """Solve several λ on one working set, and check them all with one product.

        The set is the columns that are near to entering. Where that guess fails, the columns it
        missed are added and the failed values solved again.
        """
        work, design = self._work, self.problem.design
        batch = first + np.flatnonzero(self._pending[first:])
        if not isinstance(work.evaluator, ByGram):  # each λ then has vectors as long as y
            batch = batch[: max(_BATCH_ENTRIES // design.n, design.p // 16, 2)]
        if self._takes_all_columns():
            if len(work.x) < design.p:
                work.admit(np.delete(np.arange(design.p), work.members.groups))
            self._solve_on_set(batch)
            return
        last_lam = float(self.lams[first - 1])
        batch = batch[(batch < first + _BATCH) & (self.lams[batch] >= _BATCH_SPAN * last_lam)]
        if len(batch) < 2 or len(work.x) > self._largest_set:
            return
        likely_level = max(float(self.lams[batch[-1]]), _LIKELY * last_lam)
        work.evict(0.9 * likely_level, work.nonzeros())
        priorities = work.evaluator.pressures / likely_level * _NEARLY_VIOLATING
        for _ in range(_ATTEMPTS):
            count = _LEAST_ADMITTED + work.nonzeros() // 2
            work.admit(largest_outside(priorities, work.members.groups, count, _NEARLY_VIOLATING))
            missed = self._solve_on_set(batch)
            batch = batch[self._pending[batch]]
            if missed is None or not len(batch):
                return
            priorities = missed

    def _solve_on_set(self, batch: Array) -> Array | None:
        """Store those of the batch that the working set is enough for.

        Returns each column's greatest pressure over λ in the rest; or None, if they need more care.
        """
        problem, work, found = self.problem, self._work, self.found
        if not len(columns := work.members.columns):
            return None
        found.iterations += 1
        problem.tol, slots = self._tol_at(batch[0]), found.slots_of(columns)
        if self._is_logistic:
            known = np.maximum(batch[0] - [2, 1], 0)
            stops = self._stops(np.concatenate((known, batch)))
            last_two = found.X[known[:, None], slots]
            solved = batches.of_logistic_loss(work, stops, last_two, found.intercepts[known])
        else:
            solved = batches.of_squared_loss(work, self._stops(batch))
        if solved is None:
            return None
        is_done = errors_of(solved.certificates) <= problem.tol
        done, X = batch[: len(is_done)][is_done], solved.X[is_done]
        found.X[done[:, None], slots] = problem.in_data_units(X.T, columns).T
        found.intercepts[done] = solved.intercepts[is_done]
        found.certificates[done] = solved.certificates[is_done]
        self._pending[done] = False
        self.is_solved[done] = work.evaluator.are_reliable(
            work.members, X, found.certificates[done, 0], self.lams[done]
        )
        if len(is_done) < len(batch):
            return None
        return (solved.pressures[~is_done] / self.lams[batch[~is_done], None]).max(0, initial=0.0)

    def _stops(self, places: Array) -> Array:
        penalty, members = self.problem.penalty, self._work.members
        accuracy = max(0.25 * self.problem.tol, 1e-15)
        if not self._is_logistic and len(members.groups) <= _NEARLY_FREE_DIGITS:
            accuracy = max(min(0.4 * accuracy, 1e-9), 1e-15)
        if penalty.weights is not None:
            accuracy *= float(penalty.weights[members.groups].min(initial=1.0))
        lams = self.lams[places]
        return np.column_stack((lams, self.l2s[places], accuracy * lams))
