"""The logistic loss with compiled loops, for our solvers."""

import numpy as np

from sparsebench.core.arrays import Array, read_only
from sparsebench.kernels import logistic
from sparsebench.problems.regression.losses import Logistic


class CompiledLogistic(Logistic):
    def _rows(self, z: Array, intercept: float) -> tuple[Array, tuple[float, float, float]]:
        rows = np.empty((3, len(z)))
        sums = logistic.evaluate(self.y, self.weights, z, intercept, rows)
        return read_only(rows), sums

    def divergence(self, losses: Array, r: Array, shrink: float) -> float:
        return logistic.divergence(self.weights, losses, r, shrink)
