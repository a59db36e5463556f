"""Cross-validation of a path, for any loss and penalty.

A fold is the same problem with weight 0 on the rows that it leaves out. So A is not copied, and each
fold is centred and scaled by its own rows. Its λ is scaled by its share of the weight.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple

import numpy as np

from sparsebench.core.arrays import Array, read_only
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError
from sparsebench.kernels import threads
from sparsebench.problems.regression.api import completed
from sparsebench.problems.regression.compiled import compiled
from sparsebench.problems.regression.design import Design
from sparsebench.problems.regression.evaluators import own_copy
from sparsebench.problems.regression.held_out import Errors, HeldOut
from sparsebench.problems.regression.losses import Logistic
from sparsebench.problems.regression.path import Grid, PathSolver
from sparsebench.problems.regression.problem import Regression
from sparsebench.problems.regression.row_sums import RowSums
from sparsebench.problems.regression.solutions import Solutions

Rule = Literal["min", "1se"]

_WORTH_THREADS = 300_000  # the cost of a pass; on less data, folds mostly wait for the interpreter
_ALWAYS_AFFORDABLE = 100e6  # bytes
_WIDEST_SHARED = 2  # columns per row, up to which folds gain from sharing a Gram matrix
_WORKING_SQUARES = 4  # matrices of p × p that one fold's solve holds


class Fold(NamedTuple):
    train: Array  # row numbers
    test: Array


class Choice(NamedTuple):
    """The mean held-out loss at each λ, its standard error, and the place of the λ chosen."""

    means: Array
    standard_errors: Array
    place: int


def choose(losses: Array, rule: Rule) -> Choice:
    """From a row of losses per fold. "1se" takes the largest λ within one standard error of the best."""
    means, folds = losses.mean(axis=0), len(losses)
    standard_errors = losses.std(axis=0) / np.sqrt(max(folds - 1, 1))
    best = int(means.argmin())
    if rule == "1se":
        best = int(np.argmax(means <= means[best] + standard_errors[best]))
    return Choice(means, standard_errors, best)


class CrossValidation:
    """`jobs` folds run at a time; by default as many as BLAS has threads, if the data is large."""

    def __init__(self, problem: Regression, folds: Sequence[Fold], jobs: int | None = None) -> None:
        self.problem, self.folds, self._jobs = problem, folds, jobs
        self._has_classes = isinstance(problem.loss, Logistic)
        self._weights = np.ones(problem.design.n) if problem.weights is None else problem.weights
        self._room = max(Data(problem.A).size, _ALWAYS_AFFORDABLE)  # one more copy of A
        for number, fold in enumerate(folds, 1):
            self._require_rows(fold, number)
        self._blocks: list[RowSums] = []
        if self._can_share_sums():
            with threads.borrowed():
                self._blocks = [RowSums.of(problem, fold.test) for fold in folds]

    def errors(self, grid: Grid, tol: float) -> Errors:
        """With a row per fold. Each fit's gap is within `tol` times the objective at x = 0."""

        def of_fold(number: int) -> Errors:
            return self._errors_of(number, grid, tol)

        with threads.borrowed() as available:
            jobs, numbers = self._jobs_for(available), range(len(self.folds))
            if jobs == 1:
                found = [of_fold(number) for number in numbers]
            else:
                with ThreadPoolExecutor(jobs) as pool:
                    found = list(pool.map(of_fold, numbers))
        losses = np.array([errors.loss for errors in found])
        misclassified = np.array([errors.misclassified for errors in found])
        return Errors(losses, misclassified if self._has_classes else None)

    def on_all_rows(self, grid: Grid) -> Solutions:
        """At the problem's own tolerance."""
        return _solve(PathSolver(own_copy(self.problem), grid), self._blocks)

    def _errors_of(self, number: int, grid: Grid, tol: float) -> Errors:
        whole, fold = self.problem, self.folds[number]
        weights = read_only(np.bincount(fold.train, minlength=whole.design.n) * self._weights)
        design = Design(whole.A, weights, whole.intercept, whole.standardize)
        problem = own_copy(Regression(design, whole.loss, whole.penalty, 0.0, tol))
        path = PathSolver(
            problem, grid.times(weights.sum() / self._weights.sum()), against_zero=True
        )
        found = _solve(path, self._blocks[:number] + self._blocks[number + 1 :])
        columns, X = found.used()
        if self._blocks:
            losses = self._blocks[number].squared_errors(columns, X, found.intercepts)
            if losses is not None:
                return Errors(losses)
        held_out = HeldOut(whole.A, whole.y, whole.weights, fold.test, self._has_classes)
        return held_out.errors(columns, X, found.intercepts)

    def _require_rows(self, fold: Fold, number: int) -> None:
        if not (self._weights[fold.train].any() and self._weights[fold.test].any()):
            raise InputError(f"fold {number} has no rows to fit, or none to test; use fewer folds")
        used = fold.train[self._weights[fold.train] > 0]
        if self._has_classes and np.ptp(self.problem.y[used]) == 0:
            raise InputError(
                f"fold {number} leaves only one class to fit; each class needs rows in two folds"
            )

    def _can_share_sums(self) -> bool:
        """Whether the data is not wide, and the folds hold out each row once and fit all the rest."""
        problem, n, p = self.problem, self.problem.design.n, self.problem.design.p
        if self._has_classes or problem.y.ndim > 1 or problem.penalty.unpenalised_slots:
            return False
        if p > _WIDEST_SHARED * n or 8 * p * p * (len(self.folds) + _WORKING_SQUARES) > self._room:
            return False

        def is_each_row_once(*parts: Array) -> bool:
            return bool((np.bincount(np.concatenate(parts), minlength=n) == 1).all())

        return is_each_row_once(*(fold.test for fold in self.folds)) and all(
            is_each_row_once(*fold) for fold in self.folds
        )

    def _jobs_for(self, available: int) -> int:
        if self._jobs is not None:
            return min(self._jobs, len(self.folds))
        design = compiled(self.problem.design)
        if design.pass_cost < _WORTH_THREADS:
            return 1
        # A working set is a copy of its columns, which on tall data may be all of them.
        n, p, size = design.n, design.p, Data(design.A).size
        each = 8 * _WORKING_SQUARES * p * p if self._blocks else size * min(3 * n / p, 1)
        return max(min(available, len(self.folds), int(self._room / each)), 1)


def _solve(path: PathSolver, blocks: list[RowSums]) -> Solutions:
    if blocks:
        path.solve(lambda problem, solves: RowSums.merged(blocks).evaluator(problem))
    else:
        path.solve()
    return completed(path)
