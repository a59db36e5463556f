"""What the runner needs from a problem, whether it is built in or a user's."""

import contextlib
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, is_sparse
from sparsebench.core.data import Data
from sparsebench.core.errors import BadIterate
from sparsebench.core.optimum import Optimum
from sparsebench.core.tracebacks import place_of

Scores = dict[str, float]

_LEAST_SCALE = 1e-6  # of the objective at zero, since an optimum of 0 would give no scale


class Problem:
    """One instance to solve. It scores iterates, so that no solver grades itself.

    A subclass takes the `Data` and then the config's parameters. It sets `size`, the number of
    entries in an iterate, or else their `shape`. It defines `objective`, and may define `gap` and
    `metrics`. The other methods are there for problems that know more about themselves.
    """

    size: int
    tol = 1e-10  # the config's `stop.tol`, which is set after the constructor has run
    has_target = True  # whether a table's last column is y; if not, every column is in A
    keeps_iterates = False  # whether figures need the whole sequence
    scores_in_batches = False  # whether `score_many` is quicker than one at a time
    may_be_reshaped = False  # whether only an iterate's size is fixed

    def __init__(self, data: Data | None = None) -> None:
        self.data = data

    def objective(self, x: Array) -> float:
        """The value to minimise."""
        return self.score(x)["objective"]

    def gap(self, x: Array) -> float | None:
        """An upper bound on how far `objective(x)` is above its minimum, such as a duality gap."""
        return None

    def metrics(self, x: Array) -> Mapping[str, float]:
        """Further numbers to record at each iterate, by name."""
        return {}

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        """Of an iterate."""
        return (self.size,)

    def checked(self, x: Any) -> Array:
        """What a solver gave, as an array of doubles."""
        try:
            array = np.asarray(x)
        except ValueError:  # such as a pair of a vector and a cost
            array = np.array(None)
        shape = self.shape
        # A column in place of a vector would broadcast, and give a wrong objective in silence.
        is_reshaped = self.may_be_reshaped and array.size == self.size and 1 not in array.shape
        if not (array.shape == shape or is_reshaped) or array.dtype.kind not in "biuf":
            found = f"{array.dtype} of shape {array.shape}" if array.ndim else type(x).__name__
            wanted = (
                f"vector of length {shape[0]}" if len(shape) == 1 else f"array of shape {shape}"
            )
            raise BadIterate(f"an iterate must be a real {wanted}, not {found}")
        return array.astype(np.float64, copy=False)

    def score(self, x: Array) -> Scores:
        """`objective`, then the columns that decide convergence."""
        scores = {"objective": one_number(self.objective(x), self.objective)}
        if (gap := self.gap(x)) is not None:
            scores["gap"] = one_number(gap, self.gap)
        return scores

    def score_many(self, iterates: Sequence[Array]) -> list[Scores]:
        """For problems that can score several iterates in one pass over their data."""
        return [self.score(x) for x in iterates]

    def examine(self, given: Any) -> tuple[Array, Scores]:
        """A copy of what a solver gave, and its scores."""
        x = self.checked(given).copy()
        return x, self.score(x) if np.isfinite(x).all() else {"objective": math.nan}

    def solved(self, scores: Scores) -> bool:
        """Whether a run can be stopped at this iterate."""
        return scores.get("gap", math.inf) <= self.tol * self.scale_at(scores["objective"])

    def accepts(self, scores: Scores) -> bool:
        """Whether a solver that chose to end at this iterate has converged."""
        return self.solved(scores)

    def explain(self, x: Array) -> str:
        """Why a solver that ended at x has not converged, with a remedy, if the problem can tell."""
        return ""

    def features(self) -> set[str]:
        """What a solver must support here, beyond the plain problem."""
        return set()

    def inputs(self) -> dict[str, Any]:
        """The numbers and arrays that pose the problem, for a solver in another language."""
        return {
            name: value
            for name, value in vars(self).items()
            if name[0] != "_" and (isinstance(value, int | float | np.ndarray) or is_sparse(value))
        }

    def optimum(self) -> Optimum | None:
        """By default the runs themselves supply it. None if runs are not judged by convergence."""
        return Optimum.lowest_seen(math.inf, self._least_scale)

    def scale_at(self, objective: float) -> float:
        """What a distance from this objective is relative to."""
        return max(abs(objective), self._least_scale)

    @functools.cached_property
    def _least_scale(self) -> float:
        at_zero = abs(self._objective_if_defined(np.zeros(self.shape)))
        return _LEAST_SCALE * at_zero if math.isfinite(at_zero) else 0.0

    def _objective_if_defined(self, x: Array) -> float:
        with contextlib.suppress(Exception):
            return float(self.objective(x))
        return math.nan

    def describe(self, x: Array) -> Scores:
        """Further columns for the summary, from the final iterate."""
        # The objective at a fixed point tells an edited problem from a better or worse solver.
        probe = (2 + np.sin(np.arange(x.size))).reshape(x.shape) / (3 * max(x.size, 1))
        signature = self._objective_if_defined(probe)
        return {"signature": signature} if math.isfinite(signature) else {}

    def exhibits(self, x: Array) -> dict[str, Array]:
        """Arrays that figures need, since they are drawn from stored results alone."""
        return {}


def one_number(value: Any, source: Any, what: str = "") -> float:
    """`source` is the user's function that returned it, for the message."""
    array = np.asarray(value) if not isinstance(value, tuple | list) else np.array(None)
    if array.size == 1 and array.dtype.kind in "biuf":
        return float(array.item())
    found = f"an array of shape {array.shape}" if array.ndim else f"{value!r:.40}"
    name = getattr(source, "__name__", "the function")
    raise BadIterate(f"{name} must return one real number{what}, not {found}{place_of(source)}")
