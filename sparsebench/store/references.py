"""Where no solve has certified a cell's optimum, its runs supply one. They are measured from it."""

import logging
import math
from typing import Any

from sparsebench.core.arrays import Array
from sparsebench.core.curve import BEATEN
from sparsebench.core.optimum import Optimum

_ANOTHER_MINIMUM = 1e-8  # a relative difference that rounding does not explain
_LOG = logging.getLogger(__name__)


class References:
    """By instance. Every outcome is noted before the first is measured."""

    def __init__(self) -> None:
        self._lowest: dict[str, tuple[float, float]] = {}  # with its least scale
        self._bounds: dict[str, float] = {}

    def note(self, instance: str, outcome: dict[str, Any]) -> None:
        if "lowest" in outcome:
            seen = tuple(outcome["lowest"])
            self._lowest[instance] = min(seen, self._lowest.get(instance, seen))
            bound = outcome.get("bound", -math.inf)
            self._bounds[instance] = max(bound, self._bounds.get(instance, bound))

    def measure(self, instance: str, outcome: dict[str, Any], trace: Array) -> Array:
        """Returns the trace with its suboptimality, and changes the outcome in place."""
        if "lowest" not in outcome:
            return trace
        (value, least_scale), bound = self._lowest[instance], self._bounds[instance]
        reference = Optimum.among_runs(value, bound, least_scale)
        if value == math.inf:  # no run gave an iterate
            outcome["final"] = {}
            return trace
        if bound > -math.inf and not reference.is_certified:
            _LOG.warning(
                "The problem's `gap` is too small: it puts the minimum above an objective that was "
                "reached. It is not used for the reference optimum."
            )
        outcome["final"].update(reference.columns())
        if not len(trace):
            return trace
        columns, trace = outcome["columns"], trace.copy()
        errors = reference.suboptimality({"objective": trace[:, columns.index("objective")]})
        claimed = outcome["claimed_error"]
        if claimed is not None and is_beaten(errors[-1], claimed):
            outcome.update(status="stalled", reason=BEATEN)
        trace[:, columns.index("suboptimality")] = errors
        return trace


def is_beaten(error: float, claimed: float) -> bool:
    return error > claimed + _ANOTHER_MINIMUM
