"""A regression along a grid of λ, from the largest down, each solve starting from the last."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels.select import largest_outside
from sparsebench.problems.regression.certificate import certify_lassos, errors_of
from sparsebench.problems.regression.default import evaluator_for, subsolver_for, using_threads
from sparsebench.problems.regression.evaluators import ByGram, Evaluator
from sparsebench.problems.regression.losses import Logistic
from sparsebench.problems.regression.problem import Regression
from sparsebench.problems.regression.solutions import Solutions
from sparsebench.problems.regression.subsolvers.quadratic import Quadratic
from sparsebench.problems.regression.working_set import WorkingSet

_BATCH = 12  # values of λ that one matrix product certifies
_BATCH_SPAN = 0.5  # the smallest of them over the last one solved
_LARGEST_BATCHED_SET = 1500
_LARGEST_REFACTORED_SET = 200  # where the ridge term changes, each λ needs a new factor
_ONE_BATCH_COLUMNS = 600  # with the Gram matrix of so few, choosing among them does not pay
_ATTEMPTS = 4  # at a batch
_LIKELY = 0.7  # a pressure above this share of the last λ is likely to enter during a batch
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

    def _pose(self, i: int) -> None:
        self.problem.set_penalty(self.lams[i], self.l2s[i])

    def solve(self, make_evaluator: Callable[[Regression, int], Evaluator] = evaluator_for) -> None:
        problem, count = self.problem, int(self._pending.sum())
        if not count:
            return
        with using_threads(problem):
            self._pose(count - 1)
            evaluator = make_evaluator(problem, count)
            at_zero = evaluator.fit.value
            self._pose(0)
            is_newton = isinstance(problem.loss, Logistic)
            subsolver = subsolver_for(evaluator, single=self._against_zero and is_newton)
            self._work = work = WorkingSet(evaluator, subsolver)
            is_quadratic = isinstance(subsolver, Quadratic)
            is_one_product = not problem.design.sparse or isinstance(evaluator, ByGram)
            in_batches = is_quadratic and is_one_product and not problem.penalty.unpenalised_slots
            if in_batches and self._takes_all_columns():
                work.admit(np.setdiff1d(np.arange(problem.design.p), work.members.groups))
                self._solve_on_set(np.arange(count))
            for i in range(count):
                if i and self._pending[i] and in_batches:
                    self._solve_batch(i)
                if self._pending[i]:
                    if i and self._against_zero and (last := self.found.certificates[i - 1, 0]):
                        problem.tol = max(self._tol, min(self._tol * at_zero / last, _LOOSEST))
                    self._pose(i)
                    is_guess = not is_quadratic and self._extrapolate(i)
                    rounds = work.rounds(at_least_one=is_guess and not self._against_zero)
                    self.found.iterations += sum(1 for _ in rounds)
                    self._store(i)
        problem.tol = self._tol

    @property
    def _largest_set(self) -> int:
        return _LARGEST_BATCHED_SET if self.l2s[0] == self.l2s[-1] else _LARGEST_REFACTORED_SET

    def _takes_all_columns(self) -> bool:
        are_few = self.problem.design.p <= min(_ONE_BATCH_COLUMNS, self._largest_set)
        return are_few and isinstance(self._work.evaluator, ByGram)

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
        work, last_lam = self._work, float(self.lams[first - 1])
        batch = np.arange(first, min(first + _BATCH, len(self.lams)))
        batch = batch[self._pending[batch] & (self.lams[batch] >= _BATCH_SPAN * last_lam)]
        if len(batch) < 2 or len(work.x) > self._largest_set:
            return
        likely_level = max(float(self.lams[batch[-1]]), _LIKELY * last_lam)
        work.evict(0.9 * likely_level, work.nonzeros())
        priorities = work.evaluator.pressures / likely_level * _NEARLY_VIOLATING
        for _ in range(_ATTEMPTS):
            count = _LEAST_ADMITTED + work.nonzeros()
            work.admit(largest_outside(priorities, work.members.groups, count, _NEARLY_VIOLATING))
            priorities = self._solve_on_set(batch)
            batch = batch[self._pending[batch]]
            if priorities is None or not len(batch):
                return

    def _solve_on_set(self, batch: Array) -> Array | None:
        """Store those of the batch that the working set is enough for.

        Returns each column's greatest pressure over λ in the rest, or None if the set's Gram matrix
        was not definite.
        """
        work, members, penalty = self._work, self._work.members, self.problem.penalty
        assert isinstance(work.subsolver, Quadratic)
        self.found.iterations += 1
        work.subsolver.hessian.cover(members.columns)
        accuracy = min(max(0.1 * self._tol, 1e-15), 1e-9)
        if penalty.weights is not None:
            accuracy *= float(penalty.weights[members.groups].min(initial=1.0))
        lams, l2s = self.lams[batch], self.l2s[batch]
        stops = np.column_stack((lams, l2s, accuracy * lams))
        X = work.subsolver.follow(members, work.x, work.evaluator.c[members.columns], stops)
        if X is None:
            work.evaluator.move(members, work.x)
            return None
        losses, C = work.evaluator.visit(members, X)
        certificates, pressures = certify_lassos(losses, penalty, lams, l2s, members, X, C)
        is_done = errors_of(certificates) <= self._tol
        if is_done.any():
            self._store_many(batch[is_done], X[is_done], certificates[is_done])
        return (pressures[~is_done] / lams[~is_done, None]).max(axis=0, initial=0.0)

    def _store_many(self, places: Array, X: Array, certificates: Array) -> None:
        problem, found, members = self.problem, self.found, self._work.members
        slots = found.slots_of(members.columns)
        by_column = problem.in_data_units(X.T, members.columns)
        found.X[places[:, None], slots] = by_column.T
        if problem.intercept:
            found.intercepts[places] = problem.intercept_at(by_column, None, members.columns)
        found.certificates[places] = certificates
        self._pending[places] = False
        self.is_solved[places] = self._work.evaluator.are_reliable(
            members, X, certificates[:, 0], self.lams[places]
        )
