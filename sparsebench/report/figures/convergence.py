"""Convergence curves and performance profiles, for any problem."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, NullFormatter, NullLocator

from sparsebench.core.curve import LOGGED
from sparsebench.core.targets import target_name
from sparsebench.report.collection import Cell, Collection
from sparsebench.report.figures.style import Pages, line_styles, panels, text
from sparsebench.report.ranking import time_matrix
from sparsebench.store.results import Run

_FLOOR = 1e-16
_LOG_FROM_RATIO = 15  # of the longest curve's end to the shortest's
_MOST_RUNS, _MOST_CELLS = 50, 48
_LABELS = {"suboptimality": "relative suboptimality", "gap": "duality gap", "seconds": "time (s)"}


def draw_runs(axes: Any, runs: list[Run], x: str, y: str, name: str, style: dict[str, Any]) -> None:
    """The median over repeats or trials, in a band from least to greatest."""
    traces = [trace for run in runs[:_MOST_RUNS] if y in (trace := run.trace) and len(trace[y])]
    if not traces:
        axes.plot([], [], gid=name, **style)
        return
    # Runs are aligned by iteration; one that has ended stays at its last point.
    steps = np.unique(np.concatenate([trace["iteration"] for trace in traces]))
    places = [
        np.maximum(np.searchsorted(t["iteration"], steps, side="right") - 1, 0) for t in traces
    ]
    xs, ys = (
        np.array([t[column][at] for t, at in zip(traces, places, strict=True)]) for column in (x, y)
    )
    if axes.get_yscale() == "log":
        ys = np.maximum(ys, _FLOOR * (1.0 if y == "suboptimality" else np.nanmax(ys) or 1.0))
    if runs[0].form == "restarts":  # its runs need not try the same budgets
        tried = np.array([np.isin(steps, t["iteration"]) for t in traces])
        xs, ys = (
            np.where(tried, v, np.nanmedian(np.where(tried, v, np.nan), axis=0)) for v in (xs, ys)
        )
    across, up = steps if x == "iteration" else np.median(xs, axis=0), np.median(ys, axis=0)
    # A restart that took longer than one with a larger budget was only unlucky.
    kept = across <= np.minimum.accumulate(across[::-1])[::-1]
    steps, across, up, xs, ys = steps[kept], across[kept], up[kept], xs[:, kept], ys[:, kept]
    markers = sorted({*range(0, len(steps), 1 + len(steps) // 14), len(steps) - 1})
    axes.plot(across, up, gid=name, markevery=markers, **style)
    band = {"color": style["color"], "alpha": 0.2, "linewidth": 0}
    if len({run.trial for run in runs}) > 1:
        axes.fill_between(across, ys.min(axis=0), ys.max(axis=0), **band)
    elif len(traces) > 1 and x == "seconds":
        # Only where every repeat has the point: the clock may have stopped some earlier.
        whole = steps <= min(trace["iteration"][-1] for trace in traces)
        axes.fill_betweenx(up[whole], xs.min(axis=0)[whole], xs.max(axis=0)[whole], **band)


def spans_decades(collection: Collection, x: str) -> bool:
    """Whether, in any cell, some curves end far sooner than others."""
    for cell in collection.cells:
        ends = [end for s in cell.series.values() if (end := s.runs[0].values.get(x, 0)) > 0]
        if ends and max(ends) > _LOG_FROM_RATIO * min(ends):
            return True
    return False


def finish_axes(axes: Any, logarithmic: bool, x: str, y: str) -> None:
    if logarithmic:
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=x == "iteration", steps=[1, 2, 5, 10]))
    if axes.get_yscale() == "log":
        low, high = axes.get_ylim()
        if high < 100 * low:  # whole decades, so that the axis has labels
            axes.set_ylim(10 ** np.floor(np.log10(low)), 10 ** np.ceil(np.log10(high)))
        axes.yaxis.set_minor_locator(NullLocator())
    axes.set(xlabel=_LABELS.get(x, x), ylabel=_LABELS.get(y, y))


def curves(collection: Collection, x: str, y: str) -> Pages:
    styles, logarithmic = line_styles(collection), spans_decades(collection, x)

    def panel(axes: Any, cell: Cell) -> None:
        axes.set(yscale="log", title=text(cell.title))
        for label, series in cell.series.items():
            draw_runs(axes, series.runs, x, y, series.legend, styles[label])
        finish_axes(axes, logarithmic, x, y)

    return panels(collection.cells, panel)


def convergence(collection: Collection) -> Pages:
    """Suboptimality against time."""
    return curves(collection, "seconds", "suboptimality")


def iterations(collection: Collection) -> Pages:
    """Suboptimality against the iteration."""
    return curves(collection, "iteration", "suboptimality")


def gap(collection: Collection) -> Pages:
    """The duality gap against time."""
    return curves(collection, "seconds", "gap")


def gap_iterations(collection: Collection) -> Pages:
    """The duality gap against the iteration."""
    return curves(collection, "iteration", "gap")


def logged(collection: Collection) -> Pages:
    """The quantities that solvers logged, against the iteration."""
    styles = line_styles(collection)

    def panel(axes: Any, item: tuple[Cell, str]) -> None:
        cell, column = item
        shown = []
        for label, series in cell.series.items():
            trace = series.runs[0].trace
            if (known := np.isfinite(trace.get(column, []))).any():
                shown.append(trace[column][known])
                style = {**styles[label], "markevery": 1 + len(shown[-1]) // 14}
                axes.plot(trace["iteration"][known], shown[-1], gid=series.legend, **style)
        values = np.concatenate(shown)
        if values.min() > 0 and values.max() > 100 * values.min():
            axes.set_yscale("log")
        axes.set_title(text(cell.title))
        finish_axes(axes, False, "iteration", text(column.removeprefix(LOGGED)))

    items = []
    for cell in collection.cells[:_MOST_CELLS]:
        traces = [series.runs[0].trace for series in cell.series.values()]
        columns = (c for t in traces for c in t if c.startswith(LOGGED) and np.isfinite(t[c]).any())
        items += [(cell, column) for column in dict.fromkeys(columns)]
    return panels(items, panel)


def profile(collection: Collection) -> Pages:
    """Performance profiles: the share of cells solved within a factor of the fastest solver."""
    styles = line_styles(collection)

    def panel(axes: Any, target: float) -> None:
        times = time_matrix(collection, target)
        ratios = times / np.nanmin(times, axis=0)
        edge = 1.5 * max(ratios[np.isfinite(ratios)].max(initial=1), 2)
        for label, row, tried in zip(collection.labels, ratios, ~np.isnan(times), strict=True):
            solved = np.sort(row[np.isfinite(row)])
            shares = np.arange(len(solved) + 1) / tried.sum()
            style = {**styles[label], "marker": ""}
            axes.step([1, *solved, edge], [*shares, shares[-1]], where="post", gid=label, **style)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(
            xlabel="time over the fastest solver's", ylabel="share of cells", ylim=(-0.03, 1.03)
        )
        axes.set_title(f"to {target_name(target)}")

    return panels(collection.targets, panel)
