"""A whole path as one problem: an iterate holds a solution for each λ, and the worst one counts."""

import copy
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.imports import resolve
from sparsebench.core.optimum import PARTS, Optimum
from sparsebench.core.problem import Problem, Scores
from sparsebench.problems.regression.design import EVERY
from sparsebench.problems.regression.problem import Regression, certificate_in

_REFERENCE_TOL = 1e-13
_USEFUL_GAP = 1e-11  # of the objective; a λ that the path leaves above it is solved alone
_BATCH_ENTRIES = 2_000_000  # of the fitted values and correlations that are held at a time
_OPTIONS = "intercept", "weights", "penalty_weights", "l2", "positive", "groups", "standardize"


class RegressionPath(Problem):
    """Solvers read the descending `lams`, and what they would read at one λ."""

    def __init__(self, single: Regression, lams: Array) -> None:
        self.single, self.lams = single, lams
        self.shape = len(lams), *single.shape
        self.size = len(lams) * single.size
        self.A, self.y = single.A, single.y
        vars(self).update({name: getattr(single, name) for name in _OPTIONS})

    def features(self) -> set[str]:
        return self.single.features()

    def inputs(self) -> dict[str, Any]:
        return {**self.single.inputs(), "lam": None, "lams": self.lams}

    def _scores_along(self, X: Array, tol: float) -> list[Scores]:
        single, found = self.single, []
        design, single.tol = single.design, tol
        in_batches = single.y.ndim == 1 and not single.penalty.unpenalised_slots
        count = max(_BATCH_ENTRIES // max(design.n, design.p), 1)
        for start in range(0, len(X), count):
            batch = X[start : start + count]
            if in_batches:
                Z = design.times(EVERY, single.scaled(batch.T))
                fits = [single.loss.fit(z) for z in Z.T.copy()]
                C = design.correlate(np.array([fit.r for fit in fits]).T).T.copy()
            for i, x in enumerate(batch):
                single.lam = float(self.lams[start + i])
                found.append(single.score_fit(x, fits[i], C[i]) if in_batches else single.score(x))
        return found

    def score(self, x: Array) -> Scores:
        # Loose answers are the rule here, and a second look at each would cost more than the solve.
        along = self._scores_along(x, np.inf)
        objectives: Any = np.array([scores["objective"] for scores in along])
        return {
            "objective": float(objectives.sum()),
            "gap": sum(scores["gap"] for scores in along),
            "worst_error": max(certificate_in(scores).error for scores in along),
            "nonzeros": along[-1]["nonzeros"],
            PARTS: objectives,
        }

    def solved(self, scores: Scores) -> bool:
        return scores["worst_error"] <= self.tol

    def metrics(self, x: Array) -> Scores:
        """The least held-out errors along the path."""
        along = [self.single.metrics(solution) for solution in x]
        return {name: min(found[name] for found in along) for name in along[0]}

    def optimum(self) -> Optimum | None:
        X = resolve(f"{__package__}.path_solvers:uncertified_path")(self, _REFERENCE_TOL)
        parts = []
        for lam, scores in zip(self.lams, self._scores_along(X, _USEFUL_GAP), strict=True):
            value, gap = scores["objective"], scores["gap"]
            if not gap <= _USEFUL_GAP * value:
                alone = copy.copy(self.single)
                alone.lam = float(lam)
                optimum = alone.optimum()
                assert optimum is not None
                parts.append(optimum)
            else:
                parts.append(Optimum.certified(value, gap, _REFERENCE_TOL * value, value))
        value, bound, scale, impossible = np.sum([part[:4] for part in parts], axis=0).tolist()
        # One λ without a certificate must not pass for the lowest objective of any run.
        impossible = max(impossible, 0.0)
        return Optimum(value, bound, scale, impossible, parts=[(p.bound, p.scale) for p in parts])

    def describe(self, x: Array) -> Scores:
        return {"greatest_lambda": float(self.lams[0]), "least_lambda": float(self.lams[-1])}

    def exhibits(self, x: Array) -> dict[str, Array]:
        return {"lams": self.lams}
