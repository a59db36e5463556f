"""The Lasso along a grid of λ, from the largest down, each solve starting from the last."""

import math

import numpy as np

from sparsebench.core.arrays import Array, Matrix, is_sparse
from sparsebench.kernels.active_set import NOT_DEFINITE, pivot
from sparsebench.kernels.jit import jit
from sparsebench.kernels.select import largest, peak
from sparsebench.problems.regression.certificate import UNKNOWN, certify
from sparsebench.problems.regression.gram import gram_pays
from sparsebench.problems.regression.panels import GramPanel, panel_for
from sparsebench.problems.regression.working_set import WorkingSet

_BATCH = 12  # values of λ that one matrix product certifies
_BATCH_SPAN = 0.5  # the smallest of them over the last one solved
_LARGEST_BATCHED_SET = 1500
_GRAM_ROUNDING = 2e-15


class Path:
    """Solutions for positive, descending `lams`, in `x`, with their certificates."""

    def __init__(self, A: Matrix, y: Array, lams: Array, tol: float, x: Array) -> None:
        self.lams, self.tol, self.x = lams, tol, x
        self.certificates = [UNKNOWN] * len(lams)
        self.iterations = 0
        # AᵀA costs about p/24 passes over A, and saves two for each λ.
        if gram_pays(A) and A.shape[1] < 48 * len(lams) and 2 * A.shape[1] <= A.shape[0]:
            self.work = WorkingSet(GramPanel(A, y))
        else:
            self.work = WorkingSet(panel_for(A, y, single=False))
        self.batches = not is_sparse(A) or isinstance(self.work.panel, GramPanel)

    def solve(self) -> None:
        work = self.work
        for i, lam in enumerate(self.lams.tolist()):
            if self.certificates[i] is UNKNOWN and self.batches and i:
                self._solve_batch(i)
            if self.certificates[i] is UNKNOWN:
                self.iterations += sum(1 for _ in work.rounds(lam, self.tol))
                self.x[i, work.members], self.certificates[i] = work.x, work.certificate
        if isinstance(work.panel, GramPanel):
            self._discard_doubtful(work.panel)

    def _discard_doubtful(self, panel: GramPanel) -> None:
        """With AᵀA, a residual is a difference of large terms, and their rounding goes unseen."""
        norms = np.sqrt(panel.gram.diagonal())
        sizes = math.sqrt(panel.squared_target) + np.abs(self.x[: len(self.lams)]) @ norms
        objectives = np.array([certificate.objective for certificate in self.certificates])
        doubtful = _GRAM_ROUNDING * sizes**2 > self.tol * objectives
        doubtful |= _GRAM_ROUNDING * sizes * norms.max() > self.tol * self.lams
        for i in np.flatnonzero(doubtful):
            self.certificates[i] = UNKNOWN

    def _solve_batch(self, first: int) -> None:
        """Solve several λ on one working set, and check them all with one product.

        The set is the columns that are near to entering. Where that guess fails, the columns it
        missed are added and the failed values solved again.
        """
        work, last = self.work, self.lams[first - 1]
        pending = np.arange(first, min(first + _BATCH, len(self.lams)))
        pending = pending[self.lams[pending] >= _BATCH_SPAN * last]
        pending = pending[[self.certificates[i] is UNKNOWN for i in pending]]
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
                inner.matrix, work.c[work.members], work.x, lams, self.tol,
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
            work.nonzeros, inside = int(np.count_nonzero(work.x)), C[:, work.members]
            for row, (i, lam) in enumerate(zip(pending.tolist(), lams.tolist(), strict=True)):
                certificate = certify(lam, float(squared[row]), X[row], inside[row], peak(C[row]))
                if certificate.error <= self.tol:
                    self.x[i, work.members], self.certificates[i] = X[row], certificate
                else:
                    failed.append(i)
                    _raise_to(pressure, C[row], 1 / lam)
            if not failed:
                return
            pending = np.array(failed)


@jit
def _raise_to(pressure: Array, c: Array, factor: float) -> None:
    for j in range(len(c)):
        pressure[j] = max(pressure[j], abs(c[j]) * factor)


@jit
def _follow(
    G: Array, c: Array, x: Array, lams: Array, tol: float, R: Array, support: Array,
    size: int, X: Array,
) -> int:  # fmt: skip
    for row in range(len(lams)):
        goal = min(max(0.1 * tol, 1e-15), 1e-9) * lams[row]
        size = pivot(G, c, x, lams[row], True, goal, R, support, size)
        if size == NOT_DEFINITE:
            break
        for slot in range(len(x)):
            X[row, slot] = x[slot]
    return size
