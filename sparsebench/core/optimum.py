"""The reference that suboptimality is measured from."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

_FINEST_TARGET = 1e-8  # a scale is never so small that rounding would hide this suboptimality
_SAFETY = 10
_SUMMATION = 1e-12  # the relative rounding of a long sum


class Optimum(NamedTuple):
    """What suboptimality is measured from: it is (objective - bound) / scale.

    Without a certificate, `bound` is only the lowest value seen, and `impossible` is -infinity.
    """

    value: float
    bound: float
    scale: float
    impossible: float = -math.inf  # an objective below this contradicts the certificate
    least_scale: float = 0.0  # without a certificate: the scale at which rounding would show
    guard: str = ""  # a score whose square counts too, where the objective alone hides errors

    @classmethod
    def certified(
        cls, value: float, gap: float, noise: float, scale: float | None = None, guard: str = ""
    ) -> "Optimum":
        """`noise` is the rounding of the objective there. The scale is by default the value."""
        scale = max(value, noise / _FINEST_TARGET) if scale is None else scale
        slack = _SAFETY * noise + _SUMMATION * abs(value)
        return cls(value, value - gap, scale, value - gap - slack, guard=guard)

    @classmethod
    def lowest_seen(cls, value: float, least_scale: float) -> "Optimum":
        return cls(value, value, max(abs(value), least_scale), least_scale=least_scale)

    @property
    def is_certified(self) -> bool:
        return self.impossible > -math.inf

    def columns(self) -> dict[str, float]:
        """As the summary stores it."""
        return {"optimum": self.value, "optimum_gap": self.value - self.bound, "scale": self.scale}

    def suboptimality(self, scores: Mapping[str, Any]) -> Any:
        """Of one iterate, or of a whole curve's columns."""
        relative = np.maximum(scores["objective"] - self.bound, 0.0) / (self.scale or 1.0)
        return np.maximum(relative, np.square(scores[self.guard])) if self.guard else relative
