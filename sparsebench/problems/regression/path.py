"""A regression along a grid of λ, from the largest down, each solve starting from the last."""

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels.select import largest_outside
from sparsebench.problems.regression.certificate import UNKNOWN, Certificate
from sparsebench.problems.regression.default import evaluator_for, subsolver_for, using_threads
from sparsebench.problems.regression.evaluators import ByGram
from sparsebench.problems.regression.losses import Fit
from sparsebench.problems.regression.problem import Regression
from sparsebench.problems.regression.subsolvers.quadratic import Quadratic
from sparsebench.problems.regression.working_set import WorkingSet

_BATCH = 12  # values of λ that one matrix product certifies
_BATCH_SPAN = 0.5  # the smallest of them over the last one solved
_LARGEST_BATCHED_SET = 1500
_ATTEMPTS = 4  # at a batch
_LIKELY = 0.7  # a pressure above this share of the last λ is likely to enter during a batch
_NEARLY_VIOLATING = 0.97
_LEAST_ADMITTED = 50
_LONGEST_LEAP = 2  # of an extrapolation, next to the steps before it


class Path:
    """Solutions for positive, descending `lams`, in the rows of `x` and `intercepts`.

    The problem is a solver's `own_copy`, whose λ is changed along the way.
    """

    def __init__(self, problem: Regression, lams: Array, x: Array, intercepts: Array) -> None:
        self.problem, self.lams, self.x, self.intercepts = problem, lams, x, intercepts
        self.problem.lam = float(lams[-1])
        self.certificates = [UNKNOWN] * len(lams)
        self.iterations = 0

    def solve(self) -> None:
        problem = self.problem
        with using_threads(problem):
            evaluator = evaluator_for(problem, len(self.lams))
            problem.lam = float(self.lams[0])
            self._work = work = WorkingSet(evaluator, subsolver_for(evaluator, False))
            is_one_product = not problem.design.sparse or isinstance(evaluator, ByGram)
            is_exact = (
                isinstance(work.subsolver, Quadratic) and not problem.penalty.unpenalised_slots
            )
            self._pending = np.ones(len(self.lams), bool)
            for i in range(len(self.lams)):
                if i and self._pending[i] and is_one_product and is_exact:
                    self._solve_batch(i)
                if self._pending[i]:
                    problem.lam = float(self.lams[i])
                    is_guess = not isinstance(work.subsolver, Quadratic) and self._extrapolate(i)
                    self.iterations += sum(1 for _ in work.rounds(at_least_one=is_guess))
                    self._store(i, work.x, evaluator.fit, work.certificate)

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
        oldest, older = (
            self.problem.scaled(x[members.columns], members.columns) for x in self.x[i - 3 : i - 1]
        )
        slope = (work.x - older) / (c - b)
        bend = (slope - (older - oldest) / (b - a)) / (c - a)
        bend *= penalty.spread(penalty.norms(oldest, members) > 0, members, bend)
        guess = work.x + (at - c) * (slope + (at - b) * bend)
        guess *= penalty.spread(penalty.totals(guess * work.x, members) > 0, members, guess)
        work.x = np.maximum(guess, 0.0) if penalty.positive else guess
        work.evaluator.move(members, work.x)
        return True

    def _store(self, i: int, x: Array, fit: Fit, certificate: Certificate) -> None:
        members, self._pending[i] = self._work.members, False
        self.x[i][members.columns] = self.problem.in_data_units(x, members.columns)
        if self.problem.intercept:
            self.intercepts[i] = self.problem.intercept_at(self.x[i], fit)
        if self._work.evaluator.is_reliable(members, x, certificate.objective):
            self.certificates[i] = certificate

    def _solve_batch(self, first: int) -> None:
        """Solve several λ on one working set, and check them all with one product.

        The set is the columns that are near to entering. Where that guess fails, the columns it
        missed are added and the failed values solved again.
        """
        work, last = self._work, float(self.lams[first - 1])
        batch = np.arange(first, min(first + _BATCH, len(self.lams)))
        batch = batch[self._pending[batch] & (self.lams[batch] >= _BATCH_SPAN * last)]
        if len(batch) < 2 or len(work.x) > _LARGEST_BATCHED_SET:
            return
        level = max(float(self.lams[batch[-1]]), _LIKELY * last)
        work.evict(0.9 * level, work.nonzeros())
        priorities = work.evaluator.pressures / level * _NEARLY_VIOLATING
        for _ in range(_ATTEMPTS):
            count = _LEAST_ADMITTED + work.nonzeros()
            work.admit(largest_outside(priorities, work.members.groups, count, _NEARLY_VIOLATING))
            self.iterations += 1
            if (X := self._follow(batch)) is None:
                return
            priorities = self._check(batch, X)
            batch = batch[self._pending[batch]]
            if not len(batch):
                return

    def _follow(self, batch: Array) -> Array | None:
        """The solutions on the working set, a row for each; None if its matrix is not definite."""
        work, members = self._work, self._work.members
        assert isinstance(work.subsolver, Quadratic)
        work.subsolver.hessian.cover(members.columns)
        accuracy = min(max(0.1 * self.problem.tol, 1e-15), 1e-9)
        if self.problem.penalty_weights is not None:
            accuracy *= float(self.problem.penalty_weights[members.groups].min(initial=1.0))
        stops = self.lams[batch, None] * [1.0, accuracy]
        X = work.subsolver.follow(members, work.x, work.evaluator.c[members.columns], stops)
        if X is None:
            work.evaluator.move(members, work.x)
        return X

    def _check(self, batch: Array, X: Array) -> Array:
        """Store those that are solved. Returns each column's greatest pressure over λ in the rest."""
        problem, penalty, members = self.problem, self.problem.penalty, self._work.members
        fits, C = self._work.evaluator.visit(members, X)
        worst = np.zeros(penalty.count)
        for i, x, fit, c in zip(batch.tolist(), X, fits, C, strict=True):
            problem.lam = float(self.lams[i])
            pressures = penalty.pressures(c, penalty.everything)
            certificate = problem.certify(fit, members, x, c, pressures)
            if certificate.error <= problem.tol:
                self._store(i, x, fit, certificate)
            else:
                np.maximum(worst, pressures / problem.lam, out=worst)
        return worst
