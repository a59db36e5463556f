"""A solver's cost along a key of the grid, or along the commits."""

import math
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, NullLocator

from sparsebench.core.errors import InputError, one_of
from sparsebench.core.targets import target_name
from sparsebench.report.collection import Cell, Collection, Series, first_reaching, median
from sparsebench.report.figures.layout import Pages, panels
from sparsebench.report.figures.palette import BLACK, line_styles
from sparsebench.report.figures.style import text
from sparsebench.report.history import commit_names, in_commit_order, steps_by_solver
from sparsebench.report.sweeps import Line, numeric_keys, sweep_key, sweeps
from sparsebench.report.words import axis_label

_COSTS = "time", "iterations", "memory"
_LOG_FROM_RATIO = 8  # of the greatest value to the least
_MOST_TICKS, _MOST_COMMITS_NAMED = 6, 12
_MOST_MARKERS = 40
_ABOVE = 0.97  # where misses are marked, in the panel's height
_HEADROOM = 0.2
_MISSES_APART = 0.035


def _costs(series: Series, cost: str, target: float) -> list[float]:
    """Each run's; infinite where it missed the target, and NaN if it did not take part."""
    if series.worst.status == "skipped":
        return [math.nan]
    if cost == "memory":
        return [run.values.get("memory_mb", math.inf) for run in series.runs]
    column = "seconds" if cost == "time" else "iteration"
    if not series.runs[0].results.manifest["trial_metrics"]:
        failed = series.has_failed
        return [math.inf if failed else first_reaching(run, target, column) for run in series.runs]
    return [run.values[column] if run.status == "converged" else math.inf for run in series.runs]


def _cost_label(collection: Collection, cost: str) -> str:
    goal = "" if collection.trial_metrics else f" to {target_name(collection.targets[-1])}"
    labels = f"time{goal} (s)", f"iterations{goal}", "added memory (MB)"
    return labels[_COSTS.index(cost)]


def _draw_costs(
    axes: Any, x: list[float], costs: list[list[float]], name: str, rank: int, style: dict[str, Any]
) -> None:
    """The median in a band from least to greatest. A miss is a cross along the top."""
    middle, least, greatest = (np.array([f(c) for c in costs]) for f in (median, min, max))
    is_missed = np.isinf(middle)
    thinned = {**style, "markevery": 1 + len(x) // _MOST_MARKERS}
    axes.plot(x, np.where(is_missed, np.nan, middle), gid=name, **thinned)
    band = {"color": style["color"], "alpha": 0.2, "linewidth": 0}
    if (greatest > least).any():
        axes.fill_between(x, least, greatest, where=np.isfinite(greatest), **band)
    if is_missed.any():
        cross = {"marker": "x", "markersize": 6, "linestyle": ""}
        across, height = np.array(x)[is_missed], _ABOVE - _MISSES_APART * (rank % 4)
        where = axes.get_xaxis_transform()
        axes.plot(across, [height] * len(across), transform=where, color=style["color"], **cross)
        axes.update_datalim([(value, 1.0) for value in across], updatey=False)


def _has_misses(axes: Any) -> bool:
    return any(line.get_marker() == "x" for line in axes.lines)


def _explain_marks(axes: Any) -> None:
    if _has_misses(axes):
        axes.plot([], [], "x", color=BLACK, markersize=6, gid="not reached")


def _all_costs(collection: Collection, cost: str) -> dict[str, list[float]]:
    """Each series' median in each cell."""
    found: dict[str, list[float]] = {}
    for cell in collection.cells:
        for label, series in cell.series.items():
            found.setdefault(label, []).append(median(_costs(series, cost, collection.targets[-1])))
    return found


def _scale_costs(axes: Any, everywhere: dict[str, list[float]]) -> None:
    """All the panels are logarithmic, or none. Misses get room of their own above the curves."""
    known = [cost for costs in everywhere.values() for cost in costs if math.isfinite(cost)]
    is_log = bool(known) and 0 < _LOG_FROM_RATIO * min(known) < max(known)
    if is_log and np.isfinite(axes.dataLim.intervaly).all():
        axes.set_yscale("log")
    else:
        axes.set_ylim(bottom=0)
    if _has_misses(axes):
        low, high = axes.get_ylim()
        is_log = axes.get_yscale() == "log"
        axes.set_ylim(top=high * ((high / low) ** _HEADROOM if is_log else 1 + _HEADROOM))


def _scale_key(axes: Any, values: list[float]) -> None:
    if 0 < _LOG_FROM_RATIO * min(values) <= max(values):
        axes.set_xscale("log")
    if len(values) <= _MOST_TICKS and (axes.get_xscale() == "log" or len(values) < 4):
        axes.set_xticks(
            values, [f"{value:,.4g}" if value < 1e4 else f"{value:,.0f}" for value in values]
        )
        axes.xaxis.set_minor_locator(NullLocator())
    elif axes.get_xscale() != "log":
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=all(v == int(v) for v in values)))


def _swept_key(collection: Collection) -> str | None:
    if (asked := collection.look.x) is None:
        return sweep_key(collection)
    if not (keys := numeric_keys(collection)):
        raise InputError("no key of these results' grid takes several numbers")
    short = {key.rpartition(".")[2]: key for key in keys}
    return one_of("numeric key", short.get(asked, asked), keys)


def scaling(collection: Collection) -> Pages:
    """The time to the target, or the memory, along a numeric key of the grid."""
    if (key := _swept_key(collection)) is None:
        return iter(())
    cost = one_of("y", collection.look.y or "time", _COSTS)
    styles, target = line_styles(collection), collection.targets[-1]
    everywhere = _all_costs(collection, cost)
    taking_part = {label for label, costs in everywhere.items() if not np.isnan(costs).all()}

    def panel(axes: Any, item: tuple[str, dict[str, Line]]) -> None:
        title, lines = item
        values = sorted({x for line in lines.values() for x, _ in line if x is not None})
        for rank, (name, line) in enumerate(lines.items()):
            # A solver that does not have this key is a level to compare with.
            points = [(x, line[0][1]) for x in values] if line[0][0] is None else line
            costs = [_costs(series, cost, target) for _, series in points]
            if line[0][1].label not in taking_part:
                name += " (skipped)"
            _draw_costs(axes, [x for x, _ in points], costs, name, rank, styles[line[0][1].label])
        _scale_key(axes, values)
        _scale_costs(axes, everywhere)
        _explain_marks(axes)
        across = collection.look.labels.get(key) or axis_label(key)
        axes.set(title=text(title), xlabel=text(across), ylabel=_cost_label(collection, cost))

    items = list(sweeps(collection, key, with_levels=True).items())
    return panels(collection.look, items, panel, notes=collection.caveats)


def history(collection: Collection) -> Pages:
    """The iterations and the time to the target at each commit; a ring marks a change."""
    folders, target = in_commit_order(collection.folders), collection.targets[-1]
    styles, names = line_styles(collection), commit_names(folders)
    everywhere = {cost: _all_costs(collection, cost) for cost in ("iterations", "time")}
    first_labels: dict[str, str] = {}  # so that a solver has one style at all the commits

    def panel(axes: Any, item: tuple[Cell, str]) -> None:
        cell, cost = item
        changed = []
        for rank, (solver, steps) in enumerate(steps_by_solver(cell, folders, target).items()):
            label = first_labels.setdefault(solver, steps[0].series.label)
            costs = [_costs(step.series, cost, target) for step in steps]
            name = collection.name_of(label).removesuffix(label.removeprefix(solver))
            style = {**styles[label], "linestyle": "-"}
            _draw_costs(axes, [step.place for step in steps], costs, name, rank, style)
            changed += [
                (step.place, median(own))
                for step, own in zip(steps, costs, strict=True)
                if cost in step.change or "reached" in step.change
            ]
        if changed:
            ring = {"marker": "o", "markersize": 11, "fillstyle": "none", "linestyle": ""}
            axes.plot(*np.transpose(changed), color=BLACK, gid="changed", **ring)
        named = range(0, len(names), 1 + (len(names) - 1) // _MOST_COMMITS_NAMED)
        ticks = sorted({*named, *(place for place, _ in changed)})
        axes.set_xticks(ticks, [text(names[place]) for place in ticks], rotation=60, ha="right")
        axes.margins(0.08, 0.15)
        _scale_costs(axes, everywhere[cost])
        _explain_marks(axes)
        axes.set(title=text(collection.title_of(cell)), xlabel="commit")
        axes.set_ylabel(_cost_label(collection, cost))

    items = [(cell, cost) for cell in collection.cells for cost in ("iterations", "time")]
    return panels(collection.look, items, panel, 2, 0.9, collection.caveats)
