"""The numbers behind the report's interactive chart."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from sparsebench.report import trials
from sparsebench.report.collection import Collection, Series
from sparsebench.report.figures.palette import colours
from sparsebench.report.sweeps import Line, sweep_key, sweeps
from sparsebench.report.table import printable
from sparsebench.report.words import axis_label
from sparsebench.store.curves import MedianCurve

_MOST_CELLS = 1000
_MOST_POINTS = 150_000  # past these, the remaining cells are left to traces.csv


def _short(values: Iterable[float], digits: int = 6) -> list[float | None]:
    return [float(f"{value:.{digits}g}") if math.isfinite(value) else None for value in values]


def chart_of(collection: Collection) -> dict[str, Any]:
    chart = _means(collection) if collection.trial_metrics else _curves(collection)
    names = {key: printable(axis_label(key)) for key in (*chart["xs"], *chart["ys"])}
    return {**chart, "names": names, "caveats": collection.caveats}


def _curve(series: Series, columns: list[str]) -> dict[str, Any]:
    curve = MedianCurve(series.runs)
    spreads = {name: curve.of(name) for name in curve.columns if name in columns}
    varying = {name: s for name, s in spreads.items() if (s.greatest > s.least).any()}
    if not curve.spans_trials:  # then only the clock differs between the runs
        varying = {name: s for name, s in varying.items() if name == "seconds"}
    return {
        "values": {k: _short(s.median, 12 if k == "objective" else 6) for k, s in spreads.items()},
        "bands": {name: [_short(s.least), _short(s.greatest)] for name, s in varying.items()},
        "late": np.flatnonzero(~curve.forward_in_time()).tolist(),  # not drawn against time
    }


def _curves(collection: Collection) -> dict[str, Any]:
    colour, legends, cells, points = colours(collection), collection.legends(), [], 0
    for cell in collection.cells[:_MOST_CELLS]:
        lines: list[dict[str, Any]] = [
            {"name": printable(legends[label]), "colour": colour[label]}
            | _curve(series, collection.columns)
            for label, series in cell.series.items()
        ]
        cells.append({"title": printable(collection.title_of(cell)), "lines": lines})
        points += sum(len(line["values"].get("iteration", ())) for line in lines)
        if points > _MOST_POINTS:
            break
    xs = ["seconds", "iteration"]
    ys = sorted((c for c in collection.columns if c not in xs), key=lambda c: c != "suboptimality")
    caption = "Each curve is the median of a solver's runs, and its band spans them."
    if left_out := len(collection.cells) - len(cells):
        caption += f" {left_out:,} more cells are in traces.csv."
    return {"cells": cells, "xs": xs, "ys": ys, "log": True, "caption": caption}


def _means_along(line: Line, first: Line, key: str, metrics: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = {"values": {key: [x for x, _ in line]}, "bands": {}, "marked": {}}
    rivals = dict(first) if line is not first else {}
    for metric in metrics:
        estimates = [trials.mean_and_margin(s.by_trial(metric).values()) for _, s in line]
        mean, margin = np.transpose(estimates)
        found["values"][metric] = _short(mean)
        found["bands"][metric] = [_short(mean - margin), _short(mean + margin)]
        found["marked"][metric] = [
            x in rivals and trials.differs(series, rivals[x], metric) for x, series in line
        ]
    return found


def _means(collection: Collection) -> dict[str, Any]:
    """Along the grid's longest numeric key."""
    key, colour, metrics = sweep_key(collection), colours(collection), trials.metrics_of(collection)
    cells = []
    for title, lines in list(sweeps(collection, key).items())[:_MOST_CELLS]:
        drawn = []
        for name, line in lines.items():
            means = _means_along(line, next(iter(lines.values())), key or "solver", metrics)
            if key is None:
                means["values"]["solver"] = [printable(name)]
            drawn.append({"name": printable(name), "colour": colour[line[0][1].label], **means})
        cells.append({"title": printable(title), "lines": drawn})
    caption = (
        "Each point is a mean over the trials, with its 95% confidence band. A star marks a "
        "significant paired difference from the first solver."
    )
    return {
        "cells": cells,
        "xs": [key or "solver"],
        "ys": metrics,
        "log": False,
        "caption": caption,
    }
