"""The Lasso along a grid of λ, from the largest down, each solve starting from the last."""

import numpy as np

from sparsebench.core.arrays import Array, Matrix, is_sparse
from sparsebench.kernels.active_set import NOT_DEFINITE, pivot
from sparsebench.kernels.jit import jit
from sparsebench.kernels.select import largest, peak
from sparsebench.problems.lasso.gram import gram_pays
from sparsebench.problems.lasso.panels import GramPanel, measure, panel_for
from sparsebench.problems.lasso.problem import duality_gap
from sparsebench.problems.lasso.working_set import WorkingSet

_BATCH = 12  # values of λ that one matrix product certifies
_BATCH_SPAN = 0.5  # the smallest of them over the last one solved
_LARGEST_BATCHED_SET = 1500


class Path:
    """Solutions for positive, descending `lams`, in `x`, with their objectives and gaps."""

    def __init__(self, A: Matrix, y: Array, lams: Array, allowed_gap: float, x: Array) -> None:
        self.lams, self.allowed_gap, self.x = lams, allowed_gap, x
        self.objectives, self.gaps = np.empty(len(lams)), np.full(len(lams), np.inf)
        self.iterations = 0
        # AᵀA costs about p/24 passes over A, and saves two for each λ.
        if gram_pays(A) and A.shape[1] < 48 * len(lams) and 2 * A.shape[1] <= A.shape[0]:
            self.work = WorkingSet(GramPanel(A, y))
        else:
            self.work = WorkingSet(panel_for(A, y, single=False))
        self.batches = not is_sparse(A) or isinstance(self.work.panel, GramPanel)

    def solve(self) -> None:
        for i, lam in enumerate(self.lams):
            if self.gaps[i] > self.allowed_gap and self.batches and i:
                self._solve_batch(i)
            if self.gaps[i] > self.allowed_gap:
                work = self.work
                self.iterations += sum(1 for _ in work.rounds(lam, self.allowed_gap))
                self._store(i, work.x, work.squared_residual, work.l1, work.gap)

    def _store(self, i: int, x: Array, squared_residual: float, l1: float, gap: float) -> None:
        self.x[i, self.work.members] = x
        self.objectives[i], self.gaps[i] = 0.5 * squared_residual + self.lams[i] * l1, gap

    def _solve_batch(self, first: int) -> None:
        """Solve several λ on one working set, and check them all with one product.

        The set is the columns that are near to entering. Where that guess fails, the columns it
        missed are added and the failed values solved again.
        """
        work, last = self.work, self.lams[first - 1]
        pending = np.arange(first, min(first + _BATCH, len(self.lams)))
        pending = pending[self.lams[pending] >= _BATCH_SPAN * last]
        pending = pending[self.gaps[pending] > self.allowed_gap]
        if len(pending) < 2 or len(work.x) > _LARGEST_BATCHED_SET:
            return
        level = max(self.lams[pending[-1]], 0.7 * last)
        work.trim(0.9 * level)
        pressure = work.c.copy()
        for _ in range(4):
            pressure[work.members] = 0.0
            work.admit(largest(pressure, 50 + work.nonzeros, level))
            work.complete_gram()
            inner, lams = work.quadratic, self.lams[pending]
            inner.reserve_factor()
            X = np.empty((len(lams), len(work.x)))
            factored = _follow(
                inner.matrix, work.c[work.members], work.x, lams, self.allowed_gap,
                inner.factor, inner.support, inner.factored, X,
            )  # fmt: skip
            inner.factored = max(factored, 0)
            self.iterations += 1
            if factored == NOT_DEFINITE:
                work.evaluate()
                return
            C, squared = work.panel.evaluate_many(work.members, X)
            work.c[:], work.squared_residual = C[-1], squared[-1]
            failed, pressure, level = [], np.zeros(len(work.c)), 0.97
            for row, i in enumerate(pending.tolist()):
                l1, alignment, work.nonzeros = measure(work.members, X[row], C[row])
                gap = duality_gap(squared[row], l1, alignment, peak(C[row]), lams[row])
                if gap <= self.allowed_gap:
                    self._store(i, X[row], squared[row], l1, gap)
                else:
                    failed.append(i)
                    _raise_to(pressure, C[row], 1 / lams[row])
            if not failed:
                return
            pending = np.array(failed)


@jit
def _raise_to(pressure: Array, c: Array, factor: float) -> None:
    for j in range(len(c)):
        pressure[j] = max(pressure[j], abs(c[j]) * factor)


@jit
def _follow(
    G: Array, c: Array, x: Array, lams: Array, allowed_gap: float, R: Array, support: Array,
    size: int, X: Array,
) -> int:  # fmt: skip
    for row in range(len(lams)):
        l1 = 0.0
        for value in x:
            l1 += abs(value)
        goal = min(0.1 * allowed_gap / l1, 1e-9 * lams[row]) if l1 else 0.0
        size = pivot(G, c, x, lams[row], True, max(goal, 1e-15 * lams[row]), R, support, size)
        if size == NOT_DEFINITE:
            break
        for slot in range(len(x)):
            X[row, slot] = x[slot]
    return size
