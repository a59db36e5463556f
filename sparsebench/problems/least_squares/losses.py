"""Robust losses, as in SciPy: the cost is ½c² Σ ρ((rᵢ/c)²) for a scale c.

A loss is folded into the residual, as sign(r) c √ρ. Half its squared norm is then the cost, so
every least-squares method applies unchanged.
"""

from typing import Literal, NamedTuple, get_args

import numpy as np

from sparsebench.core.arrays import Array, as_number
from sparsebench.core.errors import InputError, unknown

LossName = Literal["linear", "huber", "soft_l1", "cauchy"]

# Scales, in standard deviations, at which a fit to normal errors is 95% efficient.
EFFICIENT_SCALES = {"huber": 1.345, "soft_l1": 1.287, "cauchy": 2.385}


class Loss(NamedTuple):
    name: str = "linear"
    scale: float = 1.0

    def weights(self, r: Array) -> Array:
        """ρ′: how much each residual counts, from 1 down to 0."""
        size = np.abs(r) / self.scale
        if self.name == "huber":
            return 1 / np.maximum(size, 1.0)
        if self.name == "soft_l1":
            return 1 / np.hypot(1.0, size)
        return 1 / (1 + size**2) if self.name == "cauchy" else np.ones(len(r))

    def curvatures(self, r: Array) -> Array:
        """The derivative of each residual's pull, which is its weight times itself."""
        weights = self.weights(r)
        if self.name == "huber":
            return 1.0 * (weights == 1)
        return weights**3 if self.name == "soft_l1" else weights * (2 * weights - 1)

    def shrinkage(self, r: Array) -> Array:
        """The folded residual over the plain one."""
        weights = self.weights(r)
        if self.name == "huber":
            return np.sqrt(weights * (2 - weights))
        if self.name == "soft_l1":
            return np.sqrt(2 * weights / (1 + weights))
        squared = np.maximum((r / self.scale) ** 2, 1e-300)
        return np.sqrt(np.log1p(squared) / squared)

    def fold(self, r: Array) -> Array:
        return r if self.name == "linear" else r * self.shrinkage(r)

    def fold_jacobian(self, r: Array, J: Array) -> Array:
        return J if self.name == "linear" else J * (self.weights(r) / self.shrinkage(r))[:, None]


def checked_loss(name: str, scale: float | None) -> tuple[str, float | None]:
    if name not in get_args(LossName):
        raise InputError(unknown("loss", name, get_args(LossName)))
    if scale is not None and not as_number(scale, "loss_scale") > 0:
        raise InputError("loss_scale must be positive")
    if scale is not None and name == "linear":
        raise InputError("loss_scale has no effect without a robust `loss`, such as huber")
    return name, None if scale is None else float(scale)
