"""The one curve that stands for a solver's repeats and trials in a cell."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sparsebench.core.arrays import Array

if TYPE_CHECKING:
    from sparsebench.store.results import Run

_MOST_RUNS = 50


class Spread(NamedTuple):
    """Over the runs, at each iteration."""

    median: Array
    least: Array
    greatest: Array


class MedianCurve:
    """Runs are aligned by iteration, and one that has ended stays at its last point."""

    def __init__(self, runs: Sequence["Run"]) -> None:
        traces = (run.trace for run in runs[:_MOST_RUNS])
        self._traces = [trace for trace in traces if len(trace["iteration"])]
        known = [trace["iteration"] for trace in self._traces]
        self.iterations = np.unique(np.concatenate([[], *known]))
        self._places = [
            np.maximum(np.searchsorted(own, self.iterations, side="right") - 1, 0) for own in known
        ]
        # A restarted solver's runs need not try the same budgets, and only those that did count.
        is_restarted = bool(known) and runs[0].form == "restarts"
        self._tried = np.array([np.isin(self.iterations, own) for own in known if is_restarted])
        self.spans_trials = len({run.trial for run in runs}) > 1
        # The clock may have stopped some repeats earlier than others.
        self.is_in_every_run = self.iterations <= min((own[-1] for own in known), default=0)

    @property
    def columns(self) -> list[str]:
        """Those that have a value."""
        trace = self._traces[0] if self._traces else {}
        return [name for name in trace if name != "run" and np.isfinite(trace[name]).any()]

    def of(self, column: str) -> Spread:
        if not self._traces or column not in self._traces[0]:
            return Spread(*np.full((3, len(self.iterations)), np.nan))
        if column == "iteration":
            return Spread(*[self.iterations] * 3)
        if len(self._traces) == 1:
            return Spread(*[self._traces[0][column][self._places[0]]] * 3)
        pairs = zip(self._traces, self._places, strict=True)
        values = np.array([trace[column][places] for trace, places in pairs])
        if not len(self._tried):
            return Spread(np.median(values, axis=0), values.min(axis=0), values.max(axis=0))
        values[~self._tried] = np.nan
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a column that has no values
            return Spread(np.nanmedian(values, 0), np.nanmin(values, 0), np.nanmax(values, 0))

    def forward_in_time(self) -> Array:
        """Which points to draw against time.

        A restart that took longer than one with a larger budget was only unlucky.
        """
        seconds = self.of("seconds").median
        return seconds <= np.minimum.accumulate(seconds[::-1])[::-1]


def curves_table(runs: Sequence["Run"]) -> Any:
    import pandas as pd

    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(repr((run.dataset, run.point, run.solver, run.variant)), []).append(run)
    records = []
    for group in groups.values():
        curve, run = MedianCurve(group), group[0]
        kept, columns = curve.forward_in_time(), {}
        for name in curve.columns:
            spread = curve.of(name)
            columns[name] = spread.median[kept].tolist()
            if name in ("seconds", "suboptimality"):
                columns[f"{name}_min"] = spread.least[kept].tolist()
                columns[f"{name}_max"] = spread.greatest[kept].tolist()
        labels = {"dataset": run.dataset, **run.point, **run.variant, "solver": run.solver}
        points = zip(*columns.values(), strict=True)
        records += [{**labels, **dict(zip(columns, point, strict=True))} for point in points]
    return pd.DataFrame(records)
