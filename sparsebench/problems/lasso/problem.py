"""The Lasso's objective and its certificate, in plain NumPy and independent of every solver."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, Matrix, column_norms, is_sparse
from sparsebench.core.errors import InputError
from sparsebench.core.parameters import NonNegative
from sparsebench.core.problem import Data, Optimum, Problem, Scores
from sparsebench.core.solver import last

_REFERENCE_TOL = 1e-14
_TRAJECTORY_COLUMNS = 200


def duality_gap(squared_residual: Any, l1: Any, alignment: Any, peak: Any, lam: Any) -> Any:
    """P(x) - D(θ) for θ = r / max(1, peak / λ), where alignment = xᵀAᵀr and peak = ‖Aᵀr‖∞.

    This arrangement never subtracts two objectives, so small gaps keep their digits.
    """
    shrink = lam / max(lam, peak)
    return max(0.5 * squared_residual * (1 - shrink) ** 2 + lam * l1 - shrink * alignment, 0.0)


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
        self.scale = 0.5 * float(np.einsum("i,i", y, y))  # the objective at zero
        self.keeps_iterates = self.size <= _TRAJECTORY_COLUMNS

    def score(self, x: Array) -> Scores:
        r = residual_of(self.A, self.y, x)
        c = self.A.T @ r
        squared, l1 = float(r @ r), float(np.abs(x).sum())
        if self.lam > 0:
            gap = duality_gap(squared, l1, float(x @ c), float(np.abs(c).max()), self.lam)
        else:
            # No gap can close at λ = 0; the largest |aⱼᵀr| / ‖aⱼ‖‖y‖ stands in for the relative gap.
            norms = column_norms(self.A)
            slope = float(np.max(np.abs(c) / np.where(norms > 0, norms, 1.0)))
            gap = slope * math.sqrt(self.scale / 2) if self.scale else slope
        return self.scores(squared, l1, gap, int(np.count_nonzero(x)))

    def scores(self, squared_residual: float, l1: float, gap: float, nonzeros: int) -> Scores:
        return {
            "objective": 0.5 * squared_residual + self.lam * l1,
            "gap": gap,
            "nonzeros": nonzeros,
        }

    def solved(self, scores: Scores) -> bool:
        return scores["gap"] <= self.tol * self.scale

    def zero_is_optimal(self) -> bool:
        return bool(np.abs(self.A.T @ self.y).max() <= self.lam)

    def optimum(self) -> Optimum | None:
        from sparsebench.problems.lasso.working_set import working_set

        exacting = copy.copy(self)
        exacting.tol = _REFERENCE_TOL
        scores = self.score(last(working_set(exacting)))
        return Optimum(scores["objective"], scores["objective"] - scores["gap"], self.scale)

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
