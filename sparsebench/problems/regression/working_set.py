"""The default solver: grow a working set from the worst violators, and solve on it.

Each round starts from Aᵀr in double precision over all columns, which gives the duality gap and
the violators. The step is then found on the working set alone, by whichever is predicted to be
cheapest: coordinate descent on the columns, the same on their Gram matrix, or an exact active-set
method. That inner problem may be inexact (single precision, a shifted diagonal): the next round's
exact gradient corrects it, as in iterative refinement.
"""

import contextlib
import math
from collections.abc import Generator

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array, require_finite
from sparsebench.core.errors import InputError, LimitError
from sparsebench.core.imports import resolve
from sparsebench.core.problem import Scores
from sparsebench.core.solver import last, stops_itself
from sparsebench.kernels.descent import descend
from sparsebench.kernels.jit import jit
from sparsebench.kernels.quadratic import Quadratic, sweeps_worth_a_factor
from sparsebench.kernels.select import count_above, largest, peak
from sparsebench.problems.regression.certificate import UNKNOWN, certify
from sparsebench.problems.regression.panels import Panel, panel_for
from sparsebench.problems.regression.problem import Lasso, certificate_in, scores_of
from sparsebench.problems.regression.unpenalised import unpenalised

# Added to the Gram matrix, relative to its diagonal: just above the rounding in each precision.
_SINGLE_SHIFT, _LARGEST_SINGLE_SHIFT, _DOUBLE_SHIFT = 2e-6, 1e-4, 1e-13
_NEAR = 0.9  # columns whose correlation is this near to λ are taken in with the violators
_CONTINUATION = 0.2
_LARGEST_FIRST_BATCH = 150
_ROUND_OVERHEAD = 30_000  # nanoseconds of Python
_FUTILE_ROUNDS = 4  # in which nothing improves
_CRAWLING_ROUNDS = 100  # in which the objective does, but the gap stays
_MOST_SWEEPS = 2000  # in a round
_ORDINARY_STALL = 1e-11  # an error that rounding can leave on well-conditioned data
_LARGEST_EXACT_SUPPORT = 2000  # for following the path instead, after a stall


@stops_itself
def working_set(problem: Lasso) -> Generator[Array, None, Scores | None]:
    """Working sets with coordinate descent or Newton steps, chosen by cost; the fastest."""
    if problem.lam == 0:
        return (yield from unpenalised(problem))
    work = WorkingSet(panel_for(problem.A, problem.y))
    x, stepped = np.zeros(problem.size), False
    for _ in work.rounds(problem.lam, problem.tol):
        x, stepped = np.zeros(problem.size), True
        x[work.members] = work.x
        yield x
    if not stepped:
        yield x
    if work.certificate.error <= max(problem.tol, _ORDINARY_STALL):
        return scores_of(work.certificate, work.x)
    return (yield from _after_stalling(problem, x))


def _after_stalling(problem: Lasso, x: Array) -> Generator[Array, None, Scores]:
    """Either only rounding hides that x is optimal, or the columns need a QR factorisation."""
    scores = problem.score(x)
    error = certificate_in(scores).error
    if error <= max(problem.tol, _ORDINARY_STALL) or np.count_nonzero(x) > _LARGEST_EXACT_SUPPORT:
        return scores
    knots = resolve("sparsebench.problems.regression.lars.knots:knots")
    with contextlib.suppress(LimitError):
        exact = last(knots(problem.A, problem.y, problem.lam)).solution(problem.size)
        if certificate_in(exact_scores := problem.score(exact)).error < error:
            yield exact
            return exact_scores
    return scores


class WorkingSet:
    """The state of a solve. It carries over from one λ to the next."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.members = np.empty(0, np.int64)  # the column in each slot
        self.x = np.empty(0)  # by slot
        self.diagonal = np.empty(0)
        self.quadratic = Quadratic()
        self.in_gram = 0  # slots that the Gram matrix covers
        self.shift = _SINGLE_SHIFT if panel.single else _DOUBLE_SHIFT
        self.rent = 0.0  # spent on sweeps that a Gram matrix would have saved
        self.c = np.empty(panel.p)
        self.certificate, self.nonzeros = UNKNOWN, 0
        self.evaluate()
        if not math.isfinite(peak(self.c)):
            # A NaN or infinity in A reaches Aᵀy, so clean input is spared a pass to look for one.
            require_finite(panel.A, "A")
            raise InputError("Aᵀy overflows; rescale A or y")

    def evaluate(self) -> None:
        with self.panel.using_threads():
            self.squared_residual = self.panel.evaluate(self.members, self.x, self.c)

    def rounds(self, lam: float, tol: float) -> Generator[None, None, None]:
        """Yield after each step, until the certificate is within `tol` or will not improve."""
        futile, best_gap, best_objective, refining = 0, math.inf, math.inf, False
        aim = math.inf if lam < _CONTINUATION**2 * peak(self.c) else lam  # a lone stage is no use
        crawling, milestone = 0, math.inf
        while True:
            top, last_gap = peak(self.c), self.certificate.gap
            self.nonzeros = int(np.count_nonzero(self.x))
            self.certificate = certify(
                lam, self.squared_residual, self.x, self.c[self.members], top
            )
            if self.certificate.error <= tol:
                return
            objective, gap, _ = self.certificate
            improved = gap < 0.7 * best_gap or objective < (1 - 1e-13) * best_objective
            best_gap, best_objective = min(best_gap, gap), min(best_objective, objective)
            futile = 0 if improved else futile + 1
            crawling = 0 if gap < 0.7 * milestone else crawling + 1
            milestone = milestone if crawling else gap
            if self.panel.single and (futile or (refining and gap > 0.2 * last_gap)):
                self.use_double()
            if futile >= _FUTILE_ROUNDS or crawling >= _CRAWLING_ROUNDS:
                return
            # Where the support can fill the rows, a set that is still too small would be fitted
            # almost exactly, and then swapped out column by column. So λ comes down in stages.
            staged = self.panel.can_saturate and not futile
            aim = max(lam, min(aim, _CONTINUATION * top)) if staged else lam
            goal = max(self._allowed_violation(lam, tol), 1e-16 * top)
            with self.panel.using_threads():
                violators = self._renew(aim, goal)
                refining = not violators and aim == lam
                slack = 0.1 if violators > 0.05 * self.nonzeros else 0.0 if refining else 1e-3
                self._step(aim, goal, max(goal, slack * (top - aim)))
            yield
            self.evaluate()

    def _allowed_violation(self, lam: float, tol: float) -> float:
        """If the optimality conditions hold within v, the gap is under 2v‖x‖₁ + ½(v‖r‖/λ)²."""
        objective = self.certificate.objective
        penalty = objective - 0.5 * self.squared_residual
        return lam * min(0.25 * tol * objective / (penalty or objective), 0.5 * math.sqrt(tol))

    def _renew(self, lam: float, goal: float) -> int:
        """Admit the worst of the violators outside the set, and count them all."""
        panel, outside = self.panel, self.c.copy()
        outside[self.members] = 0.0
        violators = count_above(outside, lam + goal)
        if violators:
            # A batch should cost about as much as the pass that found it, or double the support.
            worth = (panel.pass_cost + _ROUND_OVERHEAD) / panel.column_cost
            count = max(self.nonzeros, min(int(worth), _LARGEST_FIRST_BATCH), 10)
            if self.nonzeros > 0.85 * len(self.x):  # nearly all that were offered were taken
                count *= 2
            count = min(count, max(panel.n - self.nonzeros, panel.n // 3, 30))
            level, left = _NEAR * lam, panel.p - len(self.x)
            # On tall data, the last few columns cost less than the rounds that would find them.
            if panel.n > 4 * panel.p and 0.6 * left < min(count, violators) + worth / 4:
                count, level = left, 0.0
            self.trim(level)
            self.admit(largest(outside, count, level))
        return violators

    def admit(self, newcomers: Array) -> None:
        start = len(self.x)
        self.members = np.concatenate((self.members, newcomers))
        blanks = np.zeros(len(newcomers))
        self.x = np.concatenate((self.x, blanks))
        self.diagonal = np.concatenate((self.diagonal, blanks))
        single = self.panel.single
        self.panel.load(self.members, start, self.diagonal)
        if single != self.panel.single:
            self._discard_gram()

    def trim(self, level: float) -> None:
        """On wide data, evict idle columns whose correlation has fallen to `level`."""
        if self.panel.n >= self.panel.p or len(self.x) <= 1.3 * self.nonzeros + 16:
            return
        inner = self.quadratic
        kept, self.in_gram = _compact(
            self.members, self.x, self.c, level, inner.matrix, self.in_gram,
            inner.support[: inner.factored],
        )  # fmt: skip
        self.members, self.x, self.diagonal = self.members[kept], self.x[kept], self.diagonal[kept]
        self.panel.keep(kept, self.members)

    def use_double(self) -> None:
        self.panel.single = False
        self.panel.load(self.members, 0, self.diagonal)
        self._discard_gram()

    def _discard_gram(self) -> None:
        self.in_gram = self.quadratic.factored = 0
        self.shift = _DOUBLE_SHIFT

    def _step(self, lam: float, goal: float, enough: float) -> None:
        """Solve on the set within `goal`, or within `enough` once that has cost a round."""
        size, panel, inner = len(self.x), self.panel, self.quadratic
        round_cost, c = panel.pass_cost + _ROUND_OVERHEAD, self.c[self.members]
        sweep_cost, gram_sweep_cost = panel.sweep_cost(size), size * (10 + 0.15 * size) + 1
        price = panel.gram_cost(self.in_gram, size) + gram_sweep_cost * sweeps_worth_a_factor(size)
        too_large = size > 1000 and sweep_cost < math.inf and not limits.dense_fits(4 * size**2)
        # Rent sweeps until they have cost, or are about to cost, as much as buying the matrix.
        affordable = (
            _MOST_SWEEPS if too_large else min((price - self.rent) / sweep_cost, _MOST_SWEEPS)
        )
        expected = 0 if affordable == _MOST_SWEEPS else max(8, 5 * inner.pace)
        if too_large or (affordable > expected and not inner.pivoting):
            _, done, sweeps, inner.pace = descend(
                panel.columns(), panel.n, self.diagonal, c, self.x, lam, True,
                goal, enough, int(round_cost / sweep_cost), int(affordable),
            )  # fmt: skip
            self.rent += sweeps * sweep_cost if done else max(sweeps * sweep_cost, price / 2)
            # If they failed, sweeps on the Gram matrix are worth trying only if much cheaper.
            inner.pivoting = (
                not done and 100 < affordable < _MOST_SWEEPS and 3 * gram_sweep_cost > sweep_cost
            )
            return
        if panel.single and size > 0.9 * panel.n:  # the block is nearly singular
            self.use_double()
        self.rent = 0.0
        self.complete_gram()
        spare_sweeps = int(round_cost / gram_sweep_cost)
        if spare_sweeps > sweeps_worth_a_factor(size):  # then extra digits are nearly free
            goal = max(1e-4 * goal, min(goal, 1e-14 * lam))
        if not inner.solve(self.diagonal, c, self.x, lam, goal, enough, spare_sweeps):
            self._raise_shift(10 if panel.single else 1000)

    def complete_gram(self) -> None:
        size, inner = len(self.x), self.quadratic
        if self.in_gram < size:
            inner.reserve(size, self.in_gram, self.panel.p)
            self.panel.extend_gram(self.members, self.in_gram, inner.matrix)
            _shift_diagonal(inner.matrix, self.in_gram, size, self.shift)
            self.in_gram = size

    def _raise_shift(self, factor: float) -> None:
        if self.panel.single and self.shift * factor > _LARGEST_SINGLE_SHIFT:
            self.use_double()
            return
        _shift_diagonal(self.quadratic.matrix, 0, self.in_gram, self.shift * (factor - 1))
        self.shift *= factor


@jit
def _shift_diagonal(G: Array, start: int, size: int, shift: float) -> None:
    for slot in range(start, size):
        G[slot, slot] *= 1 + shift


@jit
def _compact(
    members: Array, x: Array, c: Array, level: float, G: Array, in_gram: int, support: Array
) -> tuple[Array, int]:
    """Drop idle slots from G and renumber `support`; return those kept, and how many G covers."""
    place = np.zeros(len(x), np.int64)
    for slot in support:
        place[slot] = 1
    kept, count, covered = np.empty(len(x), np.int64), 0, 0
    for slot in range(len(x)):
        if place[slot] or x[slot] != 0 or abs(c[members[slot]]) > level:
            kept[count], place[slot] = slot, count
            count += 1
            covered += slot < in_gram
    for a in range(covered):
        source, target = G[kept[a]], G[a]
        for b in range(covered):
            target[b] = source[np.uint64(kept[b])]
    for a in range(len(support)):
        support[a] = place[support[a]]
    return kept[:count], covered
