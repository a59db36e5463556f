"""The reference that suboptimality is measured from."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

PARTS = "parts"  # a score that is an array: the objectives that add up to the whole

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
    parts: Sequence[Sequence[float]] = ()  # the bound and scale of each part; the worst counts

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

    @classmethod
    def among_runs(cls, value: float, bound: float, least_scale: float) -> "Optimum":
        """From the lowest objective of any run, and the highest bound that any run's gap gave."""
        seen = cls.lowest_seen(value, least_scale)
        # A bound above an objective shows that the gap is wrong.
        if not -math.inf < bound <= value + _FINEST_TARGET * seen.scale:
            return seen
        return seen._replace(bound=min(bound, value), impossible=min(bound, value))

    @property
    def is_certified(self) -> bool:
        return self.impossible > -math.inf

    def columns(self) -> dict[str, float]:
        """As the summary stores it."""
        return {
            "optimum": self.value,
            "optimum_gap": self.value - self.bound,
            "scale": self.scale,
            "certified": float(self.is_certified),
        }

    def suboptimality(self, scores: Mapping[str, Any]) -> Any:
        """Of one iterate, or of a whole curve's columns."""
        if self.parts:
            bounds, scales = np.transpose(self.parts)
            return max(((scores[PARTS] - bounds) / np.where(scales, scales, 1.0)).max(), 0.0)
        relative = np.maximum(scores["objective"] - self.bound, 0.0) / (self.scale or 1.0)
        return np.maximum(relative, np.square(scores[self.guard])) if self.guard else relative
