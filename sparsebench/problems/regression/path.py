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

# Which values of λ form a batch, to be solved on one working set and certified by one product.
_LONGEST_BATCH = 18
_BATCH_SPAN = 0.4  # the smallest of them over the last one solved
_BATCH_ENTRIES = 200_000  # that its residuals may always have
_COLUMNS_PER_RESIDUAL = 16  # beyond that, they stay small next to A

# The working set of a batch.
_LARGEST_BATCHED_SET = 1500
_LARGEST_REFACTORED_SET = 200  # where the ridge term changes, each λ needs a new factor
_FEW_COLUMNS = 64  # choosing among so few does not pay, even without their Gram matrix
_LIKELY = 0.8  # a pressure above this share of the last λ is likely to enter during a batch
_IDLE = 0.9  # of that likely pressure; a column at zero and below this may be evicted
_NEARLY_VIOLATING = 0.97  # of λ; such columns are admitted with those that an attempt missed
_LEAST_ADMITTED = 50
_ATTEMPTS = 4  # at guessing the set

# The violation that may remain in a batch, relative to λ.
_VIOLATION_PER_TOL = 0.25  # which keeps the gap to about half of what is allowed
_ROUNDING = 1e-15
_NEARLY_FREE_DIGITS = 160  # columns, on which an exact solve costs little more than a rough one
_EXACT_SHARE, _LOOSEST_EXACT = 0.4, 1e-9  # what is asked there: of the usual violation, and at most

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


class PathSolver:
    """Fills `found` for the grid's positive λ. `is_solved` says which it could certify.

    The problem is a solver's `own_copy`, whose λ is changed along the way. With `against_zero`, its
    tolerance is a share of the objective at x = 0, and not of the objective at each λ.
    """

    def __init__(self, problem: Regression, grid: Grid, against_zero: bool = False) -> None:
        problem.penalty = copy.copy(problem.penalty)
        self.problem = problem
        self.lams, self.l2s = grid
        self.found = Solutions(len(grid.lams), problem.shape)
        self.is_solved = np.zeros(len(grid.lams), bool)
        self._pending = grid.lams > 0
        self._tol = problem.tol
        self._against_zero = against_zero
        self._is_logistic = isinstance(problem.loss, Logistic)

    def _pose(self, i: int) -> None:
        self.problem.set_penalty(self.lams[i], self.l2s[i])

    def solve(self, make_evaluator: Callable[[Regression, int], Evaluator] = evaluator_for) -> None:
        problem = self.problem
        count = int(self._pending.sum())
        if not count:
            return
        with using_threads(problem):
            self._pose(count - 1)  # the evaluator must suit the smallest λ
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
        fit_in_a_set = self.problem.design.p <= self._largest_set
        return fit_in_a_set and isinstance(self._work.evaluator, ByGram)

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
        a, b, c, at = places.tolist()  # ln λ of the three solutions, oldest first, and of this one
        if c - at > _LONGEST_LEAP * min(a - b, b - c) or not self._work.x.any():
            return False
        work, penalty, members = self._work, self.problem.penalty, self._work.members
        slots = self.found.slots_of(members.columns)
        oldest, older = (
            self.problem.scaled(x[slots], members.columns) for x in self.found.X[i - 3 : i - 1]
        )
        # Newton's divided differences.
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
        columns = work.members.columns
        certificate = work.certificate
        slots = found.slots_of(columns)
        found.X[i, slots] = x = problem.in_data_units(work.x, columns)
        found.intercepts[i] = problem.intercept_at(x, work.evaluator.fit, columns)
        found.certificates[i] = certificate
        self._pending[i] = False
        self.is_solved[i] = certificate.error <= problem.tol and work.evaluator.is_reliable(
            work.members, work.x, certificate.objective
        )

    def _solve_batch(self, first: int) -> None:
        """Solve several λ from `first` on with one working set. Any that fail stay pending."""
        design = self.problem.design
        batch = first + np.flatnonzero(self._pending[first:])
        if not isinstance(self._work.evaluator, ByGram):  # each λ then has a residual as long as y
            longest = max(_BATCH_ENTRIES // design.n, design.p // _COLUMNS_PER_RESIDUAL, 2)
            batch = batch[:longest]
        if self._takes_all_columns():
            self._solve_on_all_columns(batch)
            return
        last_lam = float(self.lams[first - 1])
        is_near = (batch < first + _LONGEST_BATCH) & (self.lams[batch] >= _BATCH_SPAN * last_lam)
        batch = batch[is_near]
        if len(batch) > 1 and len(self._work.x) <= self._largest_set:
            self._solve_on_likely_columns(batch, last_lam)

    def _solve_on_all_columns(self, batch: Array) -> None:
        work, p = self._work, self.problem.design.p
        if len(work.x) < p:
            work.admit(np.delete(np.arange(p), work.members.groups))
        self._solve_on_set(batch)

    def _solve_on_likely_columns(self, batch: Array, last_lam: float) -> None:
        """Guess which columns will enter. Where that fails, add those it missed and solve again."""
        work = self._work
        likely_pressure = max(float(self.lams[batch[-1]]), _LIKELY * last_lam)
        work.evict(_IDLE * likely_pressure, work.nonzeros())
        # A column is admitted if its priority is above _NEARLY_VIOLATING.
        priorities = work.evaluator.pressures / likely_pressure * _NEARLY_VIOLATING
        for _ in range(_ATTEMPTS):
            count = _LEAST_ADMITTED + work.nonzeros() // 2
            work.admit(largest_outside(priorities, work.members.groups, count, _NEARLY_VIOLATING))
            solved = self._solve_on_set(batch)
            if solved is None or len(solved.X) < len(batch):
                return  # the method broke down, which more columns would not cure
            has_failed = self._pending[batch]
            batch = batch[has_failed]
            if not len(batch):
                return
            relative_pressures = solved.pressures[has_failed] / self.lams[batch, None]
            priorities = relative_pressures.max(axis=0, initial=0.0)

    def _solve_on_set(self, batch: Array) -> batches.Batch | None:
        """Solve on the working set as it is, and store the solutions that it is enough for.

        The result may end short of the batch, and is None if no λ was reached.
        """
        work, found = self._work, self.found
        if not len(work.members.columns):
            return None
        found.iterations += 1
        self.problem.tol = self._tol_at(batch[0])
        slots = found.slots_of(work.members.columns)
        if self._is_logistic:
            known = np.maximum(batch[0] - [2, 1], 0)  # the two λ before, to extrapolate from
            stops = self._stops(np.concatenate((known, batch)))
            last_two = found.X[known[:, None], slots]
            solved = batches.of_logistic_loss(work, stops, last_two, found.intercepts[known])
        else:
            solved = batches.of_squared_loss(work, self._stops(batch))
        if solved is not None:
            self._store_certified(batch[: len(solved.X)], solved, slots)
        return solved

    def _store_certified(self, places: Array, solved: batches.Batch, slots: Array) -> None:
        problem, work, found = self.problem, self._work, self.found
        is_done = errors_of(solved.certificates) <= problem.tol
        done, X = places[is_done], solved.X[is_done]
        found.X[done[:, None], slots] = problem.in_data_units(X.T, work.members.columns).T
        found.intercepts[done] = solved.intercepts[is_done]
        found.certificates[done] = solved.certificates[is_done]
        self._pending[done] = False
        objectives = found.certificates[done, 0]
        self.is_solved[done] = work.evaluator.are_reliable(
            work.members, X, objectives, self.lams[done]
        )

    def _stops(self, places: Array) -> Array:
        """A row for each place in the grid: λ, l2, and the violation that may remain."""
        penalty, members = self.problem.penalty, self._work.members
        accuracy = max(_VIOLATION_PER_TOL * self.problem.tol, _ROUNDING)
        if not self._is_logistic and len(members.groups) <= _NEARLY_FREE_DIGITS:
            accuracy = max(min(_EXACT_SHARE * accuracy, _LOOSEST_EXACT), _ROUNDING)
        if penalty.weights is not None:
            accuracy *= float(penalty.weights[members.groups].min(initial=1.0))
        lams = self.lams[places]
        return np.column_stack((lams, self.l2s[places], accuracy * lams))
