"""The recovery problem, posed with a bound on the residual or as a Lasso."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, Matrix, column_norms
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError, Unsolvable
from sparsebench.core.optimum import Optimum
from sparsebench.core.parameters import Natural, NonNegative
from sparsebench.core.problem import Problem, Scores
from sparsebench.problems.regression import SOLVERS as LASSO_SOLVERS
from sparsebench.problems.regression.design import Design
from sparsebench.problems.regression.losses import Fit, Squared
from sparsebench.problems.regression.parameters import set_lam
from sparsebench.problems.regression.penalties import L1
from sparsebench.problems.regression.problem import Regression

# Smooth solvers never reach zero, so the support is where |xⱼ|‖aⱼ‖ exceeds this share of the largest.
SUPPORT_THRESHOLD = 1e-6
_EXACT = 1e-9  # at eps = 0, a residual this small next to y's spread counts as zero
_ROUNDING = 1e-14  # of a residual, relative to the terms that cancel in it

_IGNORED_BY = {
    "omp": ("lam", "lam_ratio"),
    "lars": ("k",),
    "basis-pursuit": ("k", "lam", "lam_ratio"),
}
_LARGEST_EXHIBIT = 20_000


class _Judge:
    """Compares a solution with the truth, where the dataset knows it."""

    def __init__(self, data: Data) -> None:
        self.data, self.norms = data, column_norms(data.A)

    def metrics(self, x: Array, residual: float) -> Scores:
        shares, truth, sigma = np.abs(x) * self.norms, self.data.truth, self.data.sigma
        support = shares > SUPPORT_THRESHOLD * shares.max()
        found = {"residual": residual, "nonzeros": int(np.count_nonzero(support))}
        if truth is not None:
            error, size = x - truth, max(found["nonzeros"], int(np.count_nonzero(truth)))
            found["l2_error"] = math.sqrt((error @ error) / (truth @ truth or 1.0))
            found["support_distance"] = 1 - np.count_nonzero(truth[support]) / size if size else 0.0
        if sigma:
            ratio = residual**2 / (len(self.data.target) * sigma**2)
            found["discrepancy"] = abs(math.log(ratio)) if ratio else math.inf
        return found

    def exhibits(self) -> dict[str, Array]:
        truth = self.data.truth
        return {} if truth is None or len(truth) > _LARGEST_EXHIBIT else {"truth": truth}

    def shape(self) -> Scores:
        (n, p), truth = self.data.A.shape, self.data.truth
        return {} if truth is None else {"n_over_p": n / p, "k_over_n": np.count_nonzero(truth) / n}


class Recovery(Problem):
    """Solvers read `A`, `y`, `eps` and `k`; one of the last two may be None."""

    lam = None

    def __init__(self, data: Data, eps: float | None, k: int | None, tol: float) -> None:
        self.A, self.y, self.eps, self.k, self.tol = data.A, data.target, eps, k, tol
        self.size, self._judge = self.A.shape[1], _Judge(data)
        require_atoms(self.A, k)

    def score(self, x: Array) -> Scores:
        residual = self.residual_norm(x)
        return {
            "objective": float(np.abs(x).sum()),
            **self._judge.metrics(x, residual),
            "atoms": int(np.count_nonzero(x)),
            "within_eps": float(self.meets_eps(x, residual)),
        }

    def residual_norm(self, x: Array) -> float:
        support = np.flatnonzero(x)
        r = self.y - Design(self.A).times(support, x[support])
        return math.sqrt(r @ r)

    def inputs(self) -> dict[str, Any]:
        return {"A": self.A, "y": self.y, "eps": self.eps, "k": self.k}

    def meets_eps(self, x: Array, residual: float) -> bool:
        eps = self.eps or 0.0
        return residual <= eps or bool(meets(residual, eps, self.y, x, self._judge.norms))

    def solved(self, scores: Scores) -> bool:
        return False  # being within ε does not make an iterate the method's answer

    def accepts(self, scores: Scores) -> bool:
        if self.k is not None and self.k in (scores["nonzeros"], scores["atoms"]):
            return True
        return bool(scores["within_eps"]) and (self.k is None or scores["nonzeros"] < self.k)

    def optimum(self) -> Optimum | None:
        return None

    def describe(self, x: Array) -> Scores:
        return self._judge.shape()

    def exhibits(self, x: Array) -> dict[str, Array]:
        return self._judge.exhibits()


class PenalisedRecovery(Regression):
    """A Lasso that is also judged as a recovery, so every Lasso solver serves unchanged."""

    def __init__(self, data: Data, eps: float | None, k: int | None, tol: float) -> None:
        super().__init__(Design(data.A), Squared(data.target), L1(data.A.shape[1]), 0.0, tol)
        self.eps, self.k, self._judge = eps, k, _Judge(data)
        self.keeps_iterates = False

    def score_fit(self, x: Array, fit: Fit, c: Array | None) -> Scores:
        return {**super().score_fit(x, fit, c), **self._judge.metrics(x, math.sqrt(2 * fit.value))}

    def solved(self, scores: Scores) -> bool:
        # At λ = 0 every exact fit passes, long before it is the sparse one.
        return self.lam > 0 and super().solved(scores)

    def accepts(self, scores: Scores) -> bool:
        return super().solved(scores)

    def optimum(self) -> Optimum | None:
        return None

    def describe(self, x: Array) -> Scores:
        return {**super().describe(x), **self._judge.shape()}

    def exhibits(self, x: Array) -> dict[str, Array]:
        return self._judge.exhibits()


def meets(residual: Any, eps: float, y: Array, x: Array, norms: Array) -> Any:
    """Whether a residual's norm is within eps, rounding aside; y and x may have a row per signal."""
    allowed = (1 + _EXACT) * eps or _EXACT * math.sqrt(y.shape[-1]) * y.std(axis=-1)
    return residual <= allowed + _ROUNDING * (np.linalg.norm(y, axis=-1) + np.abs(x) @ norms)


def out_of_reach(eps: float, least: float) -> Unsolvable:
    return Unsolvable(
        f"no x meets eps = {eps:g}: the smallest residual norm is {least:.6g}; raise eps to that"
    )


def require_atoms(A: Matrix, k: int | None) -> None:
    if k is not None and k > A.shape[1]:
        raise InputError(f"k = {k} is more than the {A.shape[1]} columns of A")


def for_solver(solver: str, values: Mapping[str, Any]) -> Mapping[str, Any]:
    penalties = ("lam" in values) + ("lam_ratio" in values)
    if penalties > 1 or (not penalties and solver in LASSO_SOLVERS and solver != "lars"):
        raise InputError(f"{solver} solves the Lasso: set exactly one of `lam` and `lam_ratio`")
    return {name: v for name, v in values.items() if name not in _IGNORED_BY.get(solver, ())}


def build(
    data: Data,
    *,
    eps: NonNegative | None = None,
    k: Natural | None = None,
    lam: NonNegative | None = None,
    lam_ratio: NonNegative | None = None,
) -> Problem:
    if eps is None and k is None:
        eps = math.sqrt(len(data.target)) * (data.sigma or 0.0)
    if lam is None and lam_ratio is None:
        return Recovery(data, eps, k, Problem.tol)
    problem = PenalisedRecovery(data, eps, k, Problem.tol)
    set_lam(problem, lam, lam_ratio)
    return problem
