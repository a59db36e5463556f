"""Curves along a run, and performance profiles, for any problem."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from sparsebench.core.curve import LOGGED
from sparsebench.core.targets import target_name
from sparsebench.report.collection import Cell, Collection
from sparsebench.report.figures.layout import Pages, panels
from sparsebench.report.figures.palette import line_styles
from sparsebench.report.figures.style import text
from sparsebench.report.ranking import time_matrix
from sparsebench.report.words import name_of
from sparsebench.store.curves import MedianCurve
from sparsebench.store.results import Run

FLOOR = 1e-16  # on a logarithmic axis, zero is drawn here
_LOG_FROM_RATIO = 15  # of the longest curve's end to the shortest's
_LOG_FROM_SPAN = 100  # of a quantity's greatest value to its least
_MARKERS_ON_A_CURVE = 14
_MOST_CELLS = 49  # that are searched for something to draw; more would not fit


def draw_runs(axes: Any, runs: list[Run], x: str, y: str, name: str, style: dict[str, Any]) -> None:
    """The median over repeats or trials, in a band from least to greatest."""
    curve = MedianCurve(runs)
    across, up = np.array(curve.of(x)), np.array(curve.of(y))
    kept = np.isfinite(up[0]) & (curve.forward_in_time() if x == "seconds" else True)
    if not kept.any():
        axes.plot([], [], gid=name, **style)
        return
    across, up, count = across[:, kept], up[:, kept], int(kept.sum())
    if axes.get_yscale() == "log":
        up = np.maximum(up, FLOOR * (1.0 if y == "suboptimality" else up[0].max() or 1.0))
    markers = sorted({*range(0, count, 1 + count // _MARKERS_ON_A_CURVE), count - 1})
    axes.plot(across[0], up[0], gid=name, markevery=markers, **style)
    band = {"color": style["color"], "alpha": 0.2, "linewidth": 0}
    if curve.spans_trials:
        axes.fill_between(across[0], up[1], up[2], **band)
    elif len(runs) > 1 and x == "seconds":
        whole = curve.is_in_every_run[kept]
        axes.fill_betweenx(up[0, whole], across[1, whole], across[2, whole], **band)


def spans_decades(collection: Collection, x: str) -> bool:
    """Whether, in any cell, some curves end far sooner than others."""
    for cell in collection.cells:
        ends = [end for s in cell.series.values() if (end := s.runs[0].values.get(x, 0)) > 0]
        if ends and max(ends) > _LOG_FROM_RATIO * min(ends):
            return True
    return False


def finish_axes(axes: Any, logarithmic: bool, x: str, y: str) -> None:
    if logarithmic:
        axes.set_xscale("log", nonpositive="mask")
    else:
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(
            MaxNLocator("auto", integer=x == "iteration", steps=[1, 2, 2.5, 5, 10])
        )
    axes.set(xlabel=name_of(x), ylabel=text(name_of(y)))


def curves(collection: Collection, x: str, y: str) -> Pages:
    styles, legends = line_styles(collection), collection.legends()
    logarithmic = spans_decades(collection, x)

    def panel(axes: Any, cell: Cell) -> None:
        axes.set(yscale="log", title=text(collection.title_of(cell)))
        for label, series in cell.series.items():
            draw_runs(axes, series.runs, x, y, legends[label], styles[label])
        finish_axes(axes, logarithmic, x, y)

    cells = collection.cells if y in collection.columns else []
    return panels(collection.look, cells, panel, notes=collection.caveats)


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


def quantities(collection: Collection, columns: list[str], x: str) -> Pages:
    """A panel for each cell and each of these columns of the traces."""
    styles, legends = line_styles(collection), collection.legends()
    x = "iteration" if collection.look.x in ("iteration", "iterations") else x
    logarithmic = x == "seconds" and spans_decades(collection, x)

    def values(cell: Cell, column: str) -> dict[str, Any]:
        found = {
            label: s.runs[0].trace.get(column, np.empty(0)) for label, s in cell.series.items()
        }
        return {label: v[np.isfinite(v)] for label, v in found.items() if np.isfinite(v).any()}

    def panel(axes: Any, item: tuple[Cell, str]) -> None:
        cell, column = item
        shown = np.concatenate(list((known := values(cell, column)).values()))
        if 0 < _LOG_FROM_SPAN * shown.min() < shown.max():
            axes.set_yscale("log")
        for label in known:
            draw_runs(axes, cell.series[label].runs, x, column, legends[label], styles[label])
        axes.set_title(text(collection.title_of(cell)))
        finish_axes(axes, logarithmic, x, column)

    cells = collection.cells[:_MOST_CELLS]
    items = [(cell, column) for cell in cells for column in columns if values(cell, column)]
    across = 2 if len(columns) == 2 else 3
    return panels(collection.look, items, panel, across, notes=collection.caveats)


def logged(collection: Collection) -> Pages:
    """The quantities that solvers logged, against the iteration."""
    columns = [column for column in collection.columns if column.startswith(LOGGED)]
    return quantities(collection, columns, "iteration")


def measured(collection: Collection) -> Pages:
    """Each metric, such as the test error, against time."""
    return quantities(collection, collection.metrics, "seconds")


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
            style = {**styles[label], "marker": "", "gid": collection.name_of(label)}
            axes.step([1, *solved, edge], [*shares, shares[-1]], where="post", **style)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(
            xlabel="time over the fastest solver's", ylabel="share of cells", ylim=(-0.03, 1.03)
        )
        axes.set_title(f"to {target_name(target)}")

    return panels(collection.look, collection.targets, panel, notes=collection.caveats)
