"""The figures of the Lasso and of logistic regression."""

from typing import Any

import matplotlib
import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.report.collection import Cell, Collection, Series
from sparsebench.report.figures.convergence import finish_axes
from sparsebench.report.figures.style import Pages, line_styles, panels, stems, text

_MOST_STEMS = 2000
_MOST_NAMES, _LONGEST_NAME = 30, 24


def _name_stems(axes: Any, sizes: Array, names: list[str]) -> None:
    """The largest come first, and a name that would touch one already there is left out."""
    named: list[int] = []
    for j in np.argsort(-sizes, kind="stable")[
        : min(np.count_nonzero(sizes), _MOST_STEMS)
    ].tolist():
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
        stems(axes, x * (sizes > level), best.label, **{**styles[best.label], "markersize": 2.5})
        axes.set(title=f"{text(cell.title)}\n{count:,} {what}{shown}", ylabel=y_label)
        if names := best.runs[0].feature_names:
            _name_stems(axes, sizes, names)

    cells = [
        c
        for c in collection.cells
        if any(s.runs[0].solution is not None for s in c.series.values())
    ]
    return panels(cells, panel)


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
        axes.set_title(f"{text(series.label)}\n{text(cell.title)}")

    items = [
        (cell, series)
        for cell in collection.cells[:48]
        for series in cell.series.values()
        if series.runs[0].exhibit("iterates") is not None
    ]
    return panels(items, panel, min(len(collection.labels), 4), sharey="row")
