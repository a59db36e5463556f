"""The squared loss with an ℓ₁ penalty on the working set, by the method that should cost least.

There are three, each dearer to start and quicker to finish than the one before: coordinate descent
on the columns, the same on their Gram matrix, and an exact active-set method. A method gives way to
the next once it has cost, or is about to cost, as much as starting that one.
"""

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import vectors
from sparsebench.kernels.active_set import NOT_DEFINITE, Factor, pivot, sweeps_worth_a_factor
from sparsebench.kernels.columns import Gram, for_descent
from sparsebench.kernels.descent import L1, Accuracy, descend
from sparsebench.kernels.jit import jit
from sparsebench.problems.regression.losses import Fit
from sparsebench.problems.regression.penalties import Penalty, Selection
from sparsebench.problems.regression.subsolvers import (
    FEWEST_SWEEPS,
    MOST_SWEEPS,
    DescentSubsolver,
    Request,
    in_correlations,
)
from sparsebench.problems.regression.subsolvers.hessians import (
    GRAM_SWEEP_ENTRY_COST,
    Hessian,
    grown,
)

_ALWAYS_PIVOT = 160  # slots
_ALWAYS_EXACT = 100  # slots; finishing on so few costs less than another round
_DIGITS_PER_ROUND = 5
_TALL = 12  # rows per slot
_MANY_SWEEPS = 60  # if so many did not finish, descent is too slow on any matrix
_FREE_DIGITS = 1e-4  # how far past the goal to go where that is nearly free
_ROUNDING = 1e-14  # of a correlation, relative to λ
_SLOT_COST = 10  # in a sweep, beyond the product with its row of the Gram matrix
_DIGITS_WORTH_DESCENT = 3  # that sweeps must gain for the price of a factor
_GONE = -1  # in place of a slot
_CLEARLY_CHEAPER = 3  # times, for a sweep on the Gram matrix


class Quadratic(DescentSubsolver):
    def __init__(self, hessian: Hessian, penalty: Penalty) -> None:
        super().__init__(hessian, penalty)
        self._descent_has_failed = False
        self._factor = Factor(np.empty((0, 0)), np.empty(0, np.int64), 0)
        self._factor_edition = hessian.edition
        self._factor_ridge = penalty.l2

    def improve(self, members: Selection, x: Array, c: Array, fit: Fit, request: Request) -> None:
        self.hessian.cover(members.columns)
        request = in_correlations(request, self._penalty, members)
        if sweeps := self._sweeps_on_columns(request):
            self._descend_on_columns(members, x, c, request, sweeps)
            return
        self._spent = 0.0
        size = len(x)
        self.hessian.suit_precision_to(x)
        spare_sweeps = int(request.round_cost / _gram_sweep_cost(size))
        if spare_sweeps > sweeps_worth_a_factor(size):
            finest = min(request.goal, _ROUNDING * request.lam)
            request = request._replace(goal=max(_FREE_DIGITS * request.goal, finest))
        # A pace that was too slow on the columns is no better on their Gram matrix.
        is_quick = (
            not self._descent_has_failed
            and self._pace < sweeps_worth_a_factor(size) / _DIGITS_WORTH_DESCENT
        )
        may_descend = size > _ALWAYS_PIVOT and is_quick
        if may_descend and self._descend_on_gram(members, x, c, request, spare_sweeps):
            return
        goal = request.goal if size < max(spare_sweeps, _ALWAYS_EXACT) else request.enough
        self.follow(members, x, c, np.array([[request.lam, self._penalty.l2, goal]]))

    def _terms(self, members: Selection, lam: float) -> L1:
        penalty, diagonal = self._penalty, self.hessian.diagonal
        thresholds = np.empty(len(diagonal))
        thresholds[:] = lam * penalty.weights_of(members)
        return L1(thresholds, penalty.l2, not penalty.positive, diagonal)

    def _price_of_gram(self) -> float:
        size = len(self.hessian.members)
        return self.hessian.gram_cost() + _gram_sweep_cost(size) * sweeps_worth_a_factor(size)

    def _sweeps_on_columns(self, request: Request) -> int:
        """How many to allow; none if the Gram matrix is the better choice."""
        if not self.hessian.gram_fits():
            return MOST_SWEEPS
        size = len(self.hessian.members)
        sweep_cost = self.hessian.sweep_cost()
        gram_is_ready = self.hessian.has_gram() and _gram_sweep_cost(size) < sweep_cost
        if self._descent_has_failed or gram_is_ready:
            return 0
        affordable = (self._price_of_gram() - self._spent) / sweep_cost
        if affordable >= MOST_SWEEPS:
            return MOST_SWEEPS
        is_tall = self.hessian.design.n > _TALL * size  # then every later round gains from it too
        fewest = FEWEST_SWEEPS * (3 if is_tall else 1)
        if affordable <= max(fewest, _DIGITS_PER_ROUND * self._pace):
            return 0
        more_to_come = request.enough > 10 * request.goal
        return int(max(affordable / 2, fewest) if more_to_come else affordable)

    def _descend_on_columns(
        self, members: Selection, x: Array, c: Array, request: Request, most: int
    ) -> None:
        hessian, sweep_cost = self.hessian, self.hessian.sweep_cost()
        accuracy = Accuracy(
            request.goal, request.enough, int(request.round_cost / sweep_cost), most
        )
        done, sweeps, self._pace = descend(
            for_descent(hessian.columns()),
            self._terms(members, request.lam),
            c,
            x,
            hessian.blank_image(),
            accuracy,
        )
        spent = sweeps * sweep_cost
        self._spent += spent if done else max(spent, self._price_of_gram() / 2)
        gram_is_no_cheaper = _CLEARLY_CHEAPER * _gram_sweep_cost(len(x)) > sweep_cost
        had_a_fair_chance = _MANY_SWEEPS < most < MOST_SWEEPS
        self._descent_has_failed = not done and had_a_fair_chance and gram_is_no_cheaper

    def _descend_on_gram(
        self, members: Selection, x: Array, c: Array, request: Request, spare_sweeps: int
    ) -> bool:
        G = for_descent(Gram(self.hessian.gram()))
        most = sweeps_worth_a_factor(len(x))
        image = np.zeros(len(x))
        accuracy = Accuracy(request.goal, request.enough, min(spare_sweeps, most // 2), most)
        done, _, pace = descend(G, self._terms(members, request.lam), c, x, image, accuracy)
        c -= image
        self._pace = pace or self._pace
        self._descent_has_failed = not done
        self._factor = Factor(self._factor.R, self._factor.support, 0)
        return done

    def follow(self, members: Selection, x: Array, c: Array, stops: Array) -> Array | None:
        """Solve by the active-set method at each stop, which is a row holding λ, l2 and the goal.

        Returns a row for each solution, or None if the matrix was not definite.
        """
        G = self.hessian.gram()
        R, support, size = self._factor
        if self._factor_edition != self.hessian.edition:
            size = 0
            self._factor_edition = self.hessian.edition
        if len(R) < len(G):
            R = grown(R, len(G), size)
            support = np.concatenate((support, np.empty(len(G) - len(support), np.int64)))
        at_one = self._terms(members, 1.0)._replace(ridge=self._factor_ridge)
        X, size = _follow(G, at_one, c, x, stops, Factor(R, support, size))
        self._factor = Factor(R, support, max(size, 0))
        self._factor_ridge = float(stops[-1, 1])
        if size == NOT_DEFINITE:
            self.hessian.make_more_definite()
            return None
        return X

    def keep(self, slots: Array) -> None:
        """Renumber the factor's slots. If one of them goes, so does the factor."""
        R, support, size = self._factor
        places = np.full(max(len(self.hessian.members), slots.max(initial=0) + 1), _GONE)
        places[slots] = np.arange(len(slots))
        support[:size] = places[support[:size]]
        self._factor = Factor(R, support, 0 if _GONE in support[:size] else size)
        super().keep(slots)


def _gram_sweep_cost(size: int) -> float:
    return size * (_SLOT_COST + GRAM_SWEEP_ENTRY_COST * size) + 1


@jit
def _follow(
    G: Array, at_one: L1, c: Array, x: Array, stops: Array, factor: Factor
) -> tuple[Array, int]:
    """`at_one` has the thresholds for λ = 1, and the ridge term that is in the factor."""
    X, thresholds = np.empty((len(stops), len(x))), np.empty(len(x))
    size, ridge = factor.size, at_one.ridge
    for row in range(len(stops)):
        if stops[row, 1] != ridge:
            size, ridge = 0, stops[row, 1]
        penalty = L1(thresholds, ridge, at_one.signed, at_one.diagonal)
        for slot in range(len(x)):
            thresholds[slot] = stops[row, 0] * at_one.thresholds[slot]
        size = pivot(G, penalty, c, x, stops[row, 2], Factor(factor.R, factor.support, size))
        if size == NOT_DEFINITE:
            break
        vectors.copy(x, X[row])
    return X, size
