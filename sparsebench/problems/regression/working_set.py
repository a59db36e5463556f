"""The outer loop (as in Celer and skglm): certify, admit the worst violators, solve on the set.

A violator is a group outside the working set whose pressure exceeds λ. The loop knows nothing of
losses, of precision or of how the set is solved: the evaluator gives it exact correlations, and
the subsolver takes the step.
"""

import math
from collections.abc import Iterator

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels.select import count_outside, largest_outside, peak
from sparsebench.problems.regression.certificate import UNKNOWN, Certificate
from sparsebench.problems.regression.evaluators import Evaluator
from sparsebench.problems.regression.subsolvers import Request, Subsolver

ROUND_OVERHEAD = 30_000  # nanoseconds of Python
_NEAR = 0.9  # groups whose pressure is this near to λ are admitted with the violators
_STAGE = 0.2  # λ comes down by this factor at a time, where it comes down in stages
_SATURATING = 1.5  # columns per row, from which the support may well fill the rows
_FEWEST_ADMITTED, _MOST_ADMITTED_AT_FIRST = 10, 150  # columns
_NEARLY_ALL_USED = 0.85  # of the set: then twice as many are admitted
_CROWDED, _SMALL_SET = 1.3, 160  # groups per non-zero, and in all, past which some are evicted
_TALL = 4  # rows per column
_MANY_VIOLATORS = 0.05  # per non-zero: then the set is far from final
_ROUGH, _CLOSE = 0.1, 1e-3  # of the worst violation, which may remain after a round
_ROUNDING = 1e-16  # of the greatest pressure
_SLOW_REFINEMENT = 0.2  # of the gap; if a round on a final set leaves more, precision is too low
# At λ = 0: the cosine of r with a column that may remain, relative to `tol` and at most.
_COSINE_PER_TOL, _LARGEST_COSINE = 1e-4, 1e-12
_MOST_OF_THE_REST = 0.6  # of the groups outside; if so many would be admitted, all are


class Progress:
    """Tells when more rounds would be of no use."""

    _FUTILE_ROUNDS = 4  # in which nothing improves
    _CRAWLING_ROUNDS = 100  # in which the objective does, but the gap stays
    _CLEAR_GAIN = 0.7  # in the gap
    _LEAST_FALL = 1e-13  # of the objective, that is more than rounding

    def __init__(self) -> None:
        self.futile = self._crawling = 0
        self._best_gap = self._best_objective = self._gap_at_last_gain = math.inf

    def record(self, certificate: Certificate) -> None:
        objective, gap, _ = certificate
        lower = objective < (1 - self._LEAST_FALL) * self._best_objective
        has_improved = lower or gap < self._CLEAR_GAIN * self._best_gap
        self.futile = 0 if has_improved else self.futile + 1
        self._best_gap = min(self._best_gap, gap)
        self._best_objective = min(self._best_objective, objective)
        self._crawling += 1
        if gap < self._CLEAR_GAIN * self._gap_at_last_gain:
            self._crawling = 0
            self._gap_at_last_gain = gap

    @property
    def has_stalled(self) -> bool:
        return self.futile >= self._FUTILE_ROUNDS or self._crawling >= self._CRAWLING_ROUNDS


class WorkingSet:
    """The state of a solve, which carries over from one λ to the next."""

    def __init__(self, evaluator: Evaluator, subsolver: Subsolver) -> None:
        self.problem, self.penalty = evaluator.problem, evaluator.penalty
        self.evaluator, self.subsolver = evaluator, subsolver
        self.certificate = UNKNOWN
        self.members = self.penalty.select(self.penalty.unpenalised)
        self.x = np.zeros((len(self.members.columns), *self.problem.shape[1:]))  # by slot
        if self.problem.x0 is not None:
            self._start_from(self.problem.start())
        if len(self.x):
            evaluator.move(self.members, self.x)

    def _start_from(self, start: Array) -> None:
        """A start that is worse than zero is of no use, and can leave a loss with no curvature."""
        problem, support = self.problem, self.penalty.support(start)
        x = start[support.columns]
        with np.errstate(all="ignore"):
            loss = problem.loss.fit(problem.design.times(support.columns, x)).value
            penalty = problem.lam * self.penalty.weighted_norm(x, support) + self.penalty.ridge(x)
        if loss + penalty <= self.evaluator.fit.value:
            self.members, self.x = support, x

    def solution(self) -> Array:
        """x over all the columns, in the data's units."""
        x = np.zeros(self.problem.shape)
        x[self.members.columns] = self.x
        return self.problem.in_data_units(x)

    def rounds(self, at_least_one: bool = False) -> Iterator[None]:
        """Yield after each round, until the certificate is within `tol` or will not improve."""
        lam, hessian = self.problem.lam, self.subsolver.hessian
        progress = Progress()
        top = self._certify()
        stage = math.inf if self._descends_in_stages(top) else lam  # the λ that a round solves at
        is_refining = False  # whether the set and the stage are final, so that only digits remain
        last_gap = math.inf
        while at_least_one or not self.certificate.error <= self.problem.tol:
            at_least_one = False
            progress.record(self.certificate)
            refining_is_slow = is_refining and self.certificate.gap > _SLOW_REFINEMENT * last_gap
            last_gap = self.certificate.gap
            if hessian.single and (progress.futile or refining_is_slow):
                hessian.use_double()
            if progress.has_stalled:
                return

            stage = lam if progress.futile else max(lam, min(stage, _STAGE * top))
            goal = max(self._allowed_violation(top), _ROUNDING * top)
            nonzeros = self.nonzeros()
            violators = self._admit_violators(stage, goal, nonzeros)

            is_refining = not violators and stage == lam
            slack = _ROUGH if violators > _MANY_VIOLATORS * nonzeros else _CLOSE
            enough = goal if is_refining else max(goal, slack * (top - stage))
            self._improve(Request(stage, goal, enough, self.evaluator.cost + ROUND_OVERHEAD))
            yield
            top = self._certify()

    def _descends_in_stages(self, top: float) -> bool:
        """Whether λ comes down from `top` in stages, which needs room for two.

        Where the support can fill the rows, a set that is still too small would otherwise be fitted
        almost exactly, and then swapped out column by column.
        """
        design = self.problem.design
        can_fill_rows = not design.sparse and design.p > _SATURATING * design.n
        return can_fill_rows and 0 < self.problem.lam < _STAGE**2 * top

    def _improve(self, request: Request) -> None:
        evaluator = self.evaluator
        c = evaluator.c[self.members.columns]
        if self.problem.projects_out_unpenalised:
            # Huge values there would cost the step digits.
            self.x[: self.penalty.unpenalised_slots] = 0.0
        fit = self.subsolver.improve(self.members, self.x, c, evaluator.fit, request)
        evaluator.move(self.members, self.x, fit)

    def _certify(self) -> float:
        """Update the certificate. Returns the greatest pressure, net of the ridge term's pull."""
        evaluator, members, l2 = self.evaluator, self.members, self.penalty.l2
        evaluator.resolve(members.groups, self.problem.lam)
        pressures = evaluator.pressures
        self.certificate = self.problem.certify(
            evaluator.fit, members, self.x, evaluator.c, pressures
        )
        if l2:
            pressures = pressures.copy()
            slopes = evaluator.c[members.columns] - l2 * self.x
            pressures[members.groups] = self.penalty.pressures(slopes, members)
        return peak(pressures)

    def nonzeros(self) -> int:
        return self.penalty.nonzeros(self.x, self.members)

    def _allowed_violation(self, top: float) -> float:
        """If the optimality conditions hold within v, the gap is under 2v‖x‖₁ + ½(v‖r‖/λ)²."""
        lam, tol, objective = self.problem.lam, self.problem.tol, self.certificate.objective
        if not lam:
            norms = self.problem.design.moments.norms
            least = float(norms.min(initial=norms.max(), where=norms > 0))
            return min(_COSINE_PER_TOL * tol, _LARGEST_COSINE) * least * math.sqrt(objective)
        penalty = objective - self.evaluator.fit.value
        share = objective / penalty if penalty > 0 else 1.0
        return lam * min(0.25 * tol * share, 0.5 * math.sqrt(tol))

    def _admit_violators(self, lam: float, goal: float, nonzeros: int) -> int:
        """Admit the worst of them, and count them all."""
        pressures, groups = self.evaluator.pressures, self.members.groups
        violators = count_outside(pressures, groups, lam + goal)
        if violators:
            count, level = self._admission(lam, violators, nonzeros)
            self.evict(level, nonzeros)
            self.admit(largest_outside(pressures, groups, count, level))
        return violators

    def _admission(self, lam: float, violators: int, nonzeros: int) -> tuple[int, float]:
        """How many groups to admit, and the least pressure that they must have."""
        design = self.problem.design
        size = len(self.members.groups)
        tasks = self.problem.size / design.p
        width = design.p / self.penalty.count * math.sqrt(tasks)  # what a group costs, in columns
        # Newcomers should cost about as much as the pass that found them, or double the support.
        worth = (self.evaluator.cost + ROUND_OVERHEAD) / self.subsolver.hessian.column_cost / width
        smallest = math.ceil(_FEWEST_ADMITTED / width)
        count = max(nonzeros, int(min(worth, _MOST_ADMITTED_AT_FIRST / width)), smallest)
        if nonzeros > _NEARLY_ALL_USED * size:
            count *= 2
        entries = self.problem.y.size  # the support's groups never outnumber them
        count = min(count, max(entries - nonzeros, entries // 3, 3 * smallest))
        # On tall data, the last few columns cost less than the rounds that would find them.
        left = self.penalty.count - size
        if (
            design.n > _TALL * design.p
            and _MOST_OF_THE_REST * left < min(count, violators) + worth / 4
        ):
            return left, 0.0
        return count, _NEAR * lam

    def admit(self, newcomers: Array) -> None:
        self.evaluator.resolve(newcomers)
        self.members = self.penalty.select(np.concatenate((self.members.groups, newcomers)))
        longer = np.zeros((len(self.members.columns), *self.x.shape[1:]))
        longer[: len(self.x)] = self.x
        self.x = longer

    def evict(self, level: float, nonzeros: int) -> None:
        """On wide data, drop the groups at zero whose pressure has fallen to `level`, if many."""
        design, members = self.problem.design, self.members
        if design.n >= design.p or len(members.groups) <= max(_CROWDED * nonzeros, _SMALL_SET):
            return
        stays = self.penalty.norms(self.x, members) > 0
        stays |= self.evaluator.pressures[members.groups] > level
        stays[: len(self.penalty.unpenalised)] = True
        (slots,) = self.penalty.spread(stays, members, members.columns).nonzero()
        self.members = self.penalty.select(members.groups[stays])
        self.x = self.x[slots]
        self.subsolver.keep(slots)
