"""The covariance of a fit, from its Jacobian: s²(JᵀWJ)⁻¹, where W holds a robust loss's weights."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.problems.least_squares.points import DensePoint, Point, factorise

_INVOLVED = 1e-4  # a parameter's share of a lost direction, beyond which it has no error bar


@dataclass
class Uncertainty:
    R: Array  # RᵀR = JᵀWJ, with a zero row for each direction that is lost
    chi2: float  # Σ (wᵢrᵢ)²
    effective_rows: float  # Σ wᵢ
    absolute: bool  # then s = 1; else s² = correction · χ² / dof
    weights: Array | None = None
    correction: float = 1.0

    @property
    def dof(self) -> float:
        return self.effective_rows - int(np.count_nonzero(self.R.any(axis=1)))

    @functools.cached_property
    def covariance(self) -> Array:
        """NaN for parameters that the data do not determine, and without spare observations."""
        rank, norms = np.count_nonzero(self.R.any(axis=1)), np.linalg.norm(self.R, axis=0)
        if not np.isfinite(norms).all():
            return np.full(self.R.shape, np.nan)
        norms[norms == 0] = 1.0
        _, values, right = np.linalg.svd(self.R / norms)
        root = right[:rank] / values[:rank, None] / norms
        root[:, np.linalg.norm(right[rank:], axis=0) > _INVOLVED] = np.nan
        if self.absolute:
            variance = 1.0
        elif self.dof > 0:
            variance = self.correction * self.chi2 / self.dof
        else:
            variance = math.nan
        return variance * root.T @ root if rank else np.full(self.R.shape, np.nan)

    @property
    def stderr(self) -> Array:
        return np.sqrt(self.covariance.diagonal())


def uncertainty_of(point: Point, rows: int, absolute: bool) -> Uncertainty:
    if not math.isfinite(point.cost):
        return Uncertainty(np.full((len(point.p),) * 2, np.nan), math.nan, rows, absolute)
    if not isinstance(point, DensePoint) or point.loss.name == "linear":
        return Uncertainty(point.R, 2 * point.cost, rows, absolute)
    weights = point.loss.weights(point.raw)
    R = factorise(point.jacobian.matrix * np.sqrt(weights)[:, None], point.jacobian.errors).R
    # Huber's variance of an M-estimate, which stays bounded however far an outlier is.
    pulls = weights * point.raw
    curvature = float(point.loss.curvatures(point.raw).sum())
    correction = (float(weights.sum()) / curvature) ** 2 if curvature > 0 else math.nan
    return Uncertainty(R, float(pulls @ pulls), float(weights.sum()), absolute, weights, correction)
