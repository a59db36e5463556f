"""Turn scored iterates into a curve, and decide at which of them a run has converged."""

import bisect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sparsebench.core.arrays import Array
from sparsebench.core.curve import LOGGED, METRIC, RESERVED_COLUMNS, Curve
from sparsebench.core.errors import BadIterate
from sparsebench.core.optimum import PARTS, Optimum
from sparsebench.core.problem import Problem, Scores, one_number
from sparsebench.core.tracebacks import place_of

Metric = Callable[[Problem, Array], Any]  # returns a number, or numbers by name

# Without a certificate, a run has settled once its objective stays within the tolerance over the
# last third of its iterations, and over at least this many points.
_SETTLED_POINTS, _SETTLED_RESTARTS = 10, 3
_UNMOVED_POINTS = 100  # if it has never moved, since it may only be slow to start


class Scorer:
    """`target` is a suboptimality at which a run has converged, whatever the problem's own rule."""

    def __init__(
        self, problem: Problem, optimum: Optimum | None, target: float,
        metrics: Mapping[str, Metric],
    ) -> None:  # fmt: skip
        self._problem, self._optimum, self._metrics = problem, optimum, metrics
        self.target = target
        self.curve = Curve()
        self.may_settle = True  # unless the solver brings its own rule for that

    @property
    def is_open(self) -> bool:
        """Whether the reference will be known only once all the cell's runs have ended."""
        return self._optimum is not None and self._optimum.value == math.inf

    @property
    def _accuracy(self) -> float:
        return max(self._problem.tol, self.target)

    def add(self, iteration: int, seconds: float, x: Array, scores: Scores) -> tuple[Scores, bool]:
        """Put a point in its place on the curve. Returns its row, and whether it has converged."""
        curve, optimum = self.curve, self._optimum
        row = {"iteration": iteration, "seconds": seconds, **scores}
        row.pop(PARTS, None)
        # A user's objective may be infinite outside its constraints, where some methods start.
        is_infeasible = self.is_open and scores["objective"] == math.inf
        if not (is_infeasible or math.isfinite(scores["objective"])):
            curve.status = "diverged"
            curve.reason = f"NaN or infinity at iteration {iteration}; try a smaller step"
            return row, False
        if optimum is not None and scores["objective"] < optimum.impossible:
            curve.status = "failed"
            curve.reason = (
                f"its objective {scores['objective']:.12g} is below the certified bound "
                f"{optimum.bound:.12g}, so the data or the problem was changed"
            )
            return row, False
        # Only restarts come out of order. The curve ends at the first point that converged.
        place = bisect.bisect(curve.rows, iteration, key=_iteration_of)
        if optimum is not None:
            error = math.nan if self.is_open else optimum.suboptimality(scores)
            row["suboptimality"] = float(error)
        row.update(self._measured(x, row))
        is_solved = not is_infeasible and self._problem.solved(scores)
        is_near = not is_infeasible and self._is_near_the_reference(row, curve.rows, place)
        has_converged = is_solved or is_near
        if has_converged:
            del curve.rows[place:], curve.iterates[place:]
            curve.status, curve.claimed_error = "converged", None
            if not is_solved:
                curve.claimed_error = self._accuracy if self.is_open else row["suboptimality"]
        curve.rows.insert(place, row)
        if self._problem.keeps_iterates:
            curve.iterates.insert(place, x)
        if row is curve.rows[-1]:
            curve.x = x
        return row, has_converged

    def judge_the_end(self) -> None:
        """Of a solver that ended by itself before any iterate had converged."""
        curve = self.curve
        if not curve.rows:
            curve.status, curve.reason = "failed", "the solver gave no iterate"
        elif curve.rows[-1]["objective"] == math.inf:
            curve.reason = "it ended where the objective is infinite"
        elif self._problem.accepts(curve.rows[-1]):
            curve.status, curve.reason = "converged", ""
        elif self.is_open and "gap" not in curve.rows[-1]:
            curve.status, curve.reason, curve.claimed_error = "converged", "", self._accuracy
        elif curve.x is not None:
            curve.reason = self._problem.explain(curve.x) or curve.reason

    def _is_near_the_reference(self, row: Scores, rows: Sequence[Scores], place: int) -> bool:
        if not self.is_open:
            return row.get("suboptimality", math.inf) <= self.target
        slack = self._accuracy * self._problem.scale_at(row["objective"])
        if "gap" in row:
            return row["gap"] <= slack
        if not self.may_settle:
            return False
        last_third = bisect.bisect(rows, 2 * row["iteration"] / 3, key=_iteration_of)
        first = min(
            last_third, place - (_SETTLED_RESTARTS if self.curve.restarted else _SETTLED_POINTS)
        )
        if first < 0 or any(
            abs(earlier["objective"] - row["objective"]) > slack for earlier in rows[first:place]
        ):
            return False
        return place >= _UNMOVED_POINTS or abs(rows[0]["objective"] - row["objective"]) > slack

    def _measured(self, x: Array, row: Scores) -> Scores:
        """The problem's metrics and the config's. A name that is taken gets a prefix."""
        found: Scores = {}
        sources: list[tuple[Any, str, Any]] = [
            (self._problem.metrics, "", self._problem.metrics(x)),
            *((metric, name, metric(self._problem, x)) for name, metric in self._metrics.items()),
        ]
        for source, name, values in sources:
            if not isinstance(values, Mapping) and not name:
                raise BadIterate(f"metrics must return a dictionary{place_of(source)}")
            for key, value in values.items() if isinstance(values, Mapping) else [(name, values)]:
                column = str(key)
                while column in row or column in found or _is_reserved(column):
                    column = METRIC + column
                found[column] = one_number(value, source, f" for {key!r}")
                self.curve.metrics[column] = None
        return found


def _iteration_of(row: Scores) -> Any:
    return row["iteration"]


def _is_reserved(column: str) -> bool:
    return column in RESERVED_COLUMNS or column.startswith(LOGGED)


def logged_columns(quantities: Mapping[str, Any]) -> Scores:
    """A solver's own quantities as columns, under a prefix that no other column has."""
    columns = {}
    for name, value in quantities.items():
        if not name.isidentifier():
            raise BadIterate(f"cannot log {name!r}: use a name like a variable's")
        try:
            columns[LOGGED + name] = float(value)
        except (TypeError, ValueError):
            raise BadIterate(f"cannot log {name!r}: it must be one real number") from None
    return columns
