"""The figures of the Lasso and of logistic regression."""

from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.collections import LineCollection

from sparsebench.core.arrays import Array
from sparsebench.report.collection import Cell, Collection, Series
from sparsebench.report.figures.convergence import finish_axes
from sparsebench.report.figures.layout import Pages, panels
from sparsebench.report.figures.palette import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    INDIGO,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    WINE,
    line_styles,
)
from sparsebench.report.figures.style import stems, text
from sparsebench.report.look import Look

_MOST_STEMS = 2000
_MOST_PATHS = 2000
_PATH_COLOURS = BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK, WINE, INDIGO
_MOST_NAMES, _LONGEST_NAME = 30, 24


def _name_stems(axes: Any, sizes: Array, names: list[str]) -> None:
    """The largest come first, and a name that would touch one already there is left out."""
    named: list[int] = []
    count = min(np.count_nonzero(sizes), _MOST_STEMS)
    for j in np.argsort(-sizes, kind="stable")[:count].tolist():
        if all(abs(j - other) >= len(sizes) / _MOST_NAMES for other in named):
            named.append(j)
    labels = [
        names[j] if len(names[j]) <= _LONGEST_NAME else f"{names[j][: _LONGEST_NAME - 1]}…"
        for j in named
    ]
    axes.set_xticks(named, list(map(text, labels)), rotation=90, fontsize=7)
    axes.set_xlabel("")


def solution(collection: Collection) -> Pages:
    """A stem plot of each cell's solution, from the first solver that converged."""
    styles = line_styles(collection)

    def panel(axes: Any, cell: Cell) -> None:
        solved = [series for series in cell.series.values() if series.runs[0].solution is not None]
        converged = (series for series in solved if series.runs[0].status == "converged")
        best = next(converged, min(solved, key=lambda series: series.runs[0].values["gap"]))
        x = best.runs[0].solution
        assert x is not None
        what, y_label = (
            ("non-zeros", "value") if x.ndim == 1 else ("non-zero rows", "norm over the tasks")
        )
        x = x if x.ndim == 1 else np.linalg.norm(x, axis=1)
        count, sizes = np.count_nonzero(x), np.abs(x)
        shown = f", the largest {_MOST_STEMS:,} shown" if count > _MOST_STEMS else ""
        level = np.sort(sizes)[-_MOST_STEMS - 1] if shown else 0.0
        stems(
            axes,
            x * (sizes > level),
            collection.name_of(best.label),
            **{**styles[best.label], "markersize": 2.5},
        )
        axes.set(
            title=f"{text(collection.title_of(cell))}\n{count:,} {what}{shown}", ylabel=y_label
        )
        if names := best.runs[0].feature_names:
            _name_stems(axes, sizes, names)

    cells = [
        c
        for c in collection.cells
        if any(s.runs[0].solution is not None for s in c.series.values())
    ]
    return panels(collection.look, cells, panel)


def trajectories(collection: Collection) -> Pages:
    """Every coefficient against the iteration, solvers side by side; up to 200 coefficients."""

    def panel(axes: Any, item: tuple[Cell, Series]) -> None:
        cell, series = item
        run = series.runs[0]
        axes.set_prop_cycle(color=matplotlib.colormaps["viridis"](np.linspace(0, 0.9, 20)))
        iterations = run.trace["iteration"]
        axes.plot(
            iterations,
            np.asarray(run.exhibit("iterates")).reshape(len(iterations), -1),
            linewidth=1,
        )
        finish_axes(axes, True, "iteration", "coefficient")
        axes.set_title(
            f"{text(collection.name_of(series.label))}\n{text(collection.title_of(cell))}"
        )

    items = [
        (cell, series)
        for cell in collection.cells
        for series in cell.series.values()
        if series.runs[0].exhibit("iterates") is not None
    ]
    return panels(collection.look, items, panel, min(len(collection.labels), 4), sharey="row")


def draw_path(axes: Any, lams: Array, X: Array, names: list[str]) -> None:
    """X has a row for each λ, which falls to the right. The first features to enter are named."""
    X = X if X.ndim == 2 else np.linalg.norm(X, axis=2)
    used = np.flatnonzero(X.any(axis=0))
    used = used[np.lexsort((-np.abs(X[-1, used]), (X[:, used] != 0).argmax(axis=0)))]
    if len(rest := used[len(_PATH_COLOURS) : _MOST_PATHS]):
        lines = np.stack(np.broadcast_arrays(lams, X[:, rest].T), axis=2)
        axes.add_collection(LineCollection(list(lines), colors="#bbbbbb", linewidths=0.6))
    for j, colour in zip(used, _PATH_COLOURS, strict=False):
        axes.plot(lams, X[:, j], color=colour, gid=names[j] if names else f"column {j + 1}")
    axes.set_ylabel("coefficient")
    _along_lams(axes, lams)


def _along_lams(axes: Any, lams: Array) -> None:
    axes.set(xscale="log" if lams.min() > 0 else "linear", xlabel="λ")
    axes.invert_xaxis()


def path(collection: Collection) -> Pages:
    """Every coefficient against λ, from the solver that got nearest to the optimum."""

    def panel(axes: Any, item: tuple[Cell, Any]) -> None:
        cell, run = item
        # One legend cannot name the features of several panels.
        draw_path(axes, run.exhibit("lams"), run.solution, run.feature_names)
        if len(items) > 1:
            for line in axes.lines:
                line.set_gid(None)
        axes.set_title(text(collection.title_of(cell)))

    items = []
    for cell in collection.cells:
        runs = [s.runs[0] for s in cell.series.values() if s.runs[0].exhibit("lams") is not None]
        items += [(cell, min(runs, key=lambda run: run.values["objective"]))] if runs else []
    return panels(collection.look, items, panel)


def validation(
    look: Look, lams: Array, choice: Any, loss: str, X: Array, names: list[str]
) -> Pages:
    """The held-out loss, with a band of one standard error, beside the coefficients' paths."""
    means, standard_errors, place = choice

    def errors(axes: Any) -> None:
        axes.plot(lams, means, color=BLACK, marker="o", markersize=2, linewidth=1)
        edges = means - standard_errors, means + standard_errors
        axes.fill_between(lams, *edges, color=BLACK, alpha=0.15, linewidth=0)
        axes.set(title="Cross-validation", ylabel=f"held-out {loss}")
        _along_lams(axes, lams)

    def coefficients(axes: Any) -> None:
        draw_path(axes, lams, X, names)
        axes.set_title("Coefficients, in the data's units")

    def panel(axes: Any, draw: Callable[[Any], None]) -> None:
        draw(axes)
        axes.axvline(lams[place], color=GREY, linestyle="--", gid=f"λ = {lams[place]:.4g}")

    yield from panels(look, [errors, coefficients], panel)
