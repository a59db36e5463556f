"""The Lasso, scored in plain NumPy and independently of every solver."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, Matrix, is_sparse
from sparsebench.core.errors import InputError
from sparsebench.core.parameters import NonNegative
from sparsebench.core.problem import Data, Optimum, Problem, Scores
from sparsebench.core.solver import last
from sparsebench.problems.regression.certificate import Certificate, certify, is_inflated
from sparsebench.problems.regression.rounding import Rounding

_REFERENCE_TOL = 1e-14
_ORDINARY_ROUNDING = 1e-13  # a certificate this good needs no second look
_TRAJECTORY_COLUMNS = 200
_WORTH_BATCHING = 4_000_000  # entries of A; beyond the caches, a pass costs the same for many


def scores_of(certificate: Certificate, x: Array) -> Scores:
    return {**certificate._asdict(), "nonzeros": int(np.count_nonzero(x))}


def certificate_in(scores: Scores) -> Certificate:
    return Certificate(scores["objective"], scores["gap"], scores["violation"])


def residual_of(A: Matrix, y: Array, x: Array) -> Array:
    if A.shape[0] * A.shape[1] > 50_000 and (is_sparse(A) or A.flags.f_contiguous):
        support = np.flatnonzero(x)
        if 8 * len(support) < len(x):
            return np.asarray(y - A[:, support] @ x[support])
    return np.asarray(y - A @ x)


class Lasso(Problem):
    """Solvers read `A` (n × p, dense or CSC), `y`, `lam` and `tol`."""

    def __init__(self, A: Matrix, y: Array, lam: float, tol: float) -> None:
        self.A, self.y, self.lam, self.tol = A, y, lam, tol
        self.size = A.shape[1]
        self.rounding = Rounding(A, y)
        self.scores_in_batches = not is_sparse(A) and A.size >= _WORTH_BATCHING
        self.keeps_iterates = self.size <= _TRAJECTORY_COLUMNS

    def score(self, x: Array) -> Scores:
        r = residual_of(self.A, self.y, x)
        return self._scores(x, r, self.A.T @ r)

    def score_many(self, iterates: Sequence[Array]) -> list[Scores]:
        A, y = self.A, self.y
        if not self.scores_in_batches:
            return super().score_many(iterates)
        # A lone iterate is paired, because BLAS would round it differently by itself, and how
        # iterates fall into batches depends on the clock.
        X = np.array([*iterates, *iterates] if len(iterates) == 1 else iterates)
        residuals = y - X @ A.T
        return list(map(self._scores, iterates, residuals, residuals @ A))

    def _scores(self, x: Array, r: Array, c: Array) -> Scores:
        if self.lam == 0:
            return scores_of(self.rounding.unpenalised(x, r, c), x)
        certificate = certify(self.lam, float(r @ r), x, c, float(np.abs(c).max()))
        if certificate.error > max(self.tol, _ORDINARY_ROUNDING):
            certificate = self.rounding.penalised(self.lam, x, r, c, certificate)
        return scores_of(certificate, x)

    def solved(self, scores: Scores) -> bool:
        return certificate_in(scores).error <= self.tol

    def inputs(self) -> dict[str, Any]:
        return {"A": self.A, "y": self.y, "lam": self.lam}

    def zero_is_optimal(self) -> bool:
        return bool(np.abs(self.A.T @ self.y).max() <= self.lam)

    def optimum(self) -> Optimum | None:
        from sparsebench.problems.regression.working_set import working_set

        exacting = copy.copy(self)
        exacting.tol = _REFERENCE_TOL
        x = last(working_set(exacting))
        value, gap, _ = certificate_in(exacting.score(x))
        error = float(np.linalg.norm(residual_of(self.A, self.y, x)))
        noise = error * self.rounding.of_residual(x) + self.rounding.of_fit(x) ** 2
        guard = "violation" if is_inflated(value, error**2) else ""
        return Optimum.certified(value, gap, noise, guard=guard)

    def describe(self, x: Array) -> Scores:
        return {"lambda": self.lam}


def check(solver: str, values: Mapping[str, Any]) -> None:
    if ("lam" in values) == ("lam_ratio" in values):
        raise InputError("set exactly one of `lam` and `lam_ratio`, at the top level or in `grid`")


def absolute_lam(data: Data, lam: float | None, lam_ratio: float | None) -> float:
    if lam_ratio is None:
        return lam or 0.0
    return lam_ratio * float(np.abs(data.A.T @ data.target).max())


def build(
    data: Data,
    tol: float,
    solver: str,
    lam: NonNegative | None = None,
    lam_ratio: NonNegative | None = None,
) -> Lasso:
    return Lasso(data.A, data.target, absolute_lam(data, lam, lam_ratio), tol)
