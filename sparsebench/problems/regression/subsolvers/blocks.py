"""The squared loss with groups or tasks on the working set, by the method that should cost least.

Block descent wins where a few sweeps suffice; it runs on the columns, or on their Gram matrix once
that pays. Projected Newton steps on the smooth bilevel function win with many tasks or correlated
columns, and take over when the sweeps would cost more.
"""

import math

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import block_descent, lanes, task_descent
from sparsebench.kernels.columns import Gram, for_descent
from sparsebench.kernels.descent import Accuracy
from sparsebench.problems.regression.losses import Fit
from sparsebench.problems.regression.penalties import Penalty, Selection
from sparsebench.problems.regression.subsolvers import (
    FEWEST_SWEEPS,
    MOST_SWEEPS,
    DescentSubsolver,
    Request,
    in_correlations,
    projected_newton,
)
from sparsebench.problems.regression.subsolvers.hessians import GRAM_SWEEP_ENTRY_COST, Hessian
from sparsebench.problems.regression.subsolvers.smooth import Groupwise

_TYPICAL_SWEEPS = 20  # left in a solve
_DIGITS_PER_ROUND = 3
_FALLBACK_SWEEPS = 30  # where Newton's method has not got far enough
_MARGIN = 3  # by which the moves in a sweep overstate the violation after it
_TASK_COST = 1.6  # of each of several tasks in a sweep, whose images crowd the cache
_LANES_FROM = 5  # tasks, from which they are swept side by side, in the lanes of a SIMD vector
_PASSES_PER_SWEEP = 1.5  # of a column: one for its slopes, and another if it moves
_LANE_COST = 0.07  # of a row in a lane, each time that a column passes
_BLOCK_COST = 15  # of a slot in a task, beyond the product with its column


class Blocks(DescentSubsolver):
    def __init__(self, hessian: Hessian, penalty: Penalty) -> None:
        super().__init__(hessian, penalty)
        self._widths = penalty.widths()
        self._places = np.append(0, block_descent.spectrum_lengths(self._widths).cumsum())
        self._spectra = np.empty(self._places[-1])
        self._spectra_edition = -1

    def improve(self, members: Selection, x: Array, c: Array, fit: Fit, request: Request) -> None:
        hessian, penalty = self.hessian, self._penalty
        hessian.cover(members.columns)
        request = in_correlations(request, penalty, members)
        tasks = x.size // len(x)
        on_gram = self._gram_pays(tasks)
        sweep_cost = self._sweep_cost(tasks, on_gram)
        newton_cost = projected_newton.cost(hessian, penalty, members, x)
        newton_applies = newton_cost != math.inf
        affordable = newton_cost / sweep_cost  # sweeps

        def descend(most: int) -> bool:
            goal = _MARGIN * request.goal
            spare = min(int(request.round_cost / sweep_cost), most // 2)
            accuracy = Accuracy(goal, max(goal, request.enough), spare, most)
            return self._descend(members, x, c, request.lam, accuracy, on_gram)

        if affordable > max(FEWEST_SWEEPS, _DIGITS_PER_ROUND * self._pace):
            before = x.copy()
            if descend(int(min(affordable, MOST_SWEEPS))) or not newton_applies:
                return
            c[:] = hessian.correlations_after(c, x - before)
        whole = Groupwise(penalty, members, hessian.diagonal, request.lam)
        if not projected_newton.improve(hessian, whole, x, c, request.enough):
            descend(_FALLBACK_SWEEPS)

    def _goes_in_lanes(self, tasks: int, on_gram: bool) -> bool:
        is_dense = on_gram or not self.hessian.design.sparse
        return tasks >= _LANES_FROM and is_dense and self._penalty.labels is None

    def _sweep_cost(self, tasks: int, on_gram: bool) -> float:
        hessian, size = self.hessian, len(self.hessian.members)
        if self._goes_in_lanes(tasks, on_gram):
            length = size if on_gram else _PASSES_PER_SWEEP * hessian.rows
            bundle_cost = 3 * _BLOCK_COST + _LANE_COST * lanes.WIDTH * length
            return size * math.ceil(tasks / lanes.WIDTH) * bundle_cost
        one_task = (
            size * (_BLOCK_COST + GRAM_SWEEP_ENTRY_COST * size) if on_gram else hessian.sweep_cost()
        )
        return one_task * tasks * _TASK_COST if tasks > 1 else one_task

    def _gram_pays(self, tasks: int) -> bool:
        if not self.hessian.rows:
            return True
        saving = self._sweep_cost(tasks, False) - self._sweep_cost(tasks, True)
        sweeps = max(_TYPICAL_SWEEPS, _DIGITS_PER_ROUND * self._pace)
        pays = saving > 0 and self.hessian.gram_cost() < self._spent + sweeps * saving
        return pays and self.hessian.gram_fits()

    def _descend(
        self, members: Selection, x: Array, c: Array, lam: float, accuracy: Accuracy, on_gram: bool
    ) -> bool:
        hessian, penalty = self.hessian, self._penalty
        tasks = x.size // len(x)
        A = for_descent(Gram(hessian.gram()) if on_gram else hessian.columns())
        thresholds = np.empty(len(members.groups))
        thresholds[:] = lam * penalty.weights_of(members)
        if self._goes_in_lanes(tasks, on_gram):
            by_task, slopes = task_descent.bundled(x), task_descent.bundled(c)
            image = np.zeros((len(by_task), (len(x) if on_gram else hessian.rows) * lanes.WIDTH))
            scratch = np.empty((len(by_task), lanes.WIDTH))
            rows = task_descent.Tasks(
                thresholds, penalty.l2, not penalty.positive, hessian.diagonal, scratch
            )
            done, sweeps, pace = task_descent.descend_tasks(
                A, rows, slopes, by_task, image, accuracy
            )
            x[:] = task_descent.unbundled(by_task, tasks)
        else:
            by_task, slopes = (np.ascontiguousarray(v.reshape(len(x), tasks).T) for v in (x, c))
            image = np.zeros((tasks, len(x))) if on_gram else hessian.blank_image(tasks)
            blocks = self._blocks(members, thresholds, tasks, image[0].copy())
            done, sweeps, pace = block_descent.descend_blocks(
                A, blocks, slopes, by_task, image, accuracy
            )
            x[:] = by_task.T.reshape(x.shape)
        if done or sweeps >= FEWEST_SWEEPS:
            self._pace = pace
        self._spent = 0.0 if on_gram else self._spent + sweeps * self._sweep_cost(tasks, False)
        return done

    def _blocks(
        self, members: Selection, thresholds: Array, tasks: int, blank: Array
    ) -> block_descent.Blocks:
        penalty, groups = self._penalty, members.groups
        if self._spectra_edition != self.hessian.edition:
            self._spectra[self._places[:-1]] = 0.0  # which the kernel reads as not yet found
            self._spectra_edition = self.hessian.edition
        starts = np.arange(len(groups) + 1) if members.starts is None else members.starts
        scratch = np.empty((3, tasks * self._widths[groups].max()))
        return block_descent.Blocks(
            thresholds,
            penalty.l2,
            not penalty.positive,
            starts,
            self._places[groups],
            self._spectra,
            blank,
            scratch,
        )
