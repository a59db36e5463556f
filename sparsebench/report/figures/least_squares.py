"""Figures for fitted circles and fitted models."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sparsebench.core.recorder import FAILURES
from sparsebench.report.collection import Cell, Collection, Series
from sparsebench.report.figures.palette import BLACK, GREY
from sparsebench.report.figures.style import Pages, add_legend, line_styles, panels, text

_MOST_CIRCLES = 25
_TURN = np.linspace(0, 2 * np.pi, 721)


def circles(collection: Collection) -> Pages:
    """The points, with each solver's successive circles and the last one marked."""
    styles = line_styles(collection)

    def panel(axes: Any, item: tuple[Cell, Series]) -> None:
        cell, series = item
        run, colour = series.runs[0], styles[series.label]["color"]
        points, start, iterates = (
            np.asarray(run.exhibit(name)) for name in ("points", "start", "iterates")
        )

        def ring(p: Any, **look: Any) -> None:
            axes.plot(p[0] + p[2] * np.cos(_TURN), p[1] + p[2] * np.sin(_TURN), **look)

        ring(start, color=GREY, linestyle="--", linewidth=1, gid="start")
        for step in np.unique(np.geomspace(1, len(iterates), _MOST_CIRCLES).astype(int))[:-1]:
            ring(iterates[step - 1], color=colour, alpha=0.25, linewidth=0.7)
        last = iterates[-1]
        ring(last, color=colour, linewidth=2)
        axes.plot(*last[:2], "+", color=colour, markersize=9)
        axes.plot(
            *points.T, "o", color=BLACK, markersize=4 if len(points) < 200 else 1, gid="points"
        )
        # The whole circle, unless the points would shrink to a speck beside it.
        middle, reach = (
            (points.min(axis=0) + points.max(axis=0)) / 2,
            0.7 * np.ptp(points, axis=0).max(),
        )
        shown = start if run.status in FAILURES else last
        if abs(shown[2]) < 4 * reach:
            middle, reach = (
                shown[:2],
                max(1.35 * abs(shown[2]), 1.1 * np.abs(points - shown[:2]).max()),
            )
        axes.set(
            xlim=middle[0] + np.array([-reach, reach]), ylim=middle[1] + np.array([-reach, reach])
        )
        steps = int(run.values["iteration"])
        outcome = f"{run.status} after {steps:,} iteration{'s' * (steps != 1)}"
        axes.set(aspect="equal", title=f"{text(series.label)}\n{outcome}", xlabel=text(cell.title))

    items = [
        (cell, series)
        for cell in collection.cells[:48]
        for series in cell.series.values()
        if series.runs[0].exhibit("iterates") is not None
        and series.runs[0].exhibit("points") is not None
    ]
    return panels(items, panel, height=3.6)


def fit(collection: Collection) -> Pages:
    """Each cell's best fit over its data, with the residuals below."""
    styles = line_styles(collection)
    for cell in collection.cells:
        fitted = [
            series
            for series in cell.series.values()
            if series.runs[0].exhibit("fitted") is not None
        ]
        if not fitted:
            continue
        best = min(fitted, key=lambda series: series.runs[0].values["objective"])
        run, colour = best.runs[0], styles[best.label]["color"]
        y, model, labels = (np.asarray(run.exhibit(name)) for name in ("y", "fitted", "labels"))
        x, names = run.exhibit("x"), [str(label) for label in labels] or ["", ""]
        # With several predictors there is no one axis, so the data stands against the fit.
        x, across = (model, "fitted value") if x is None else (x, names[0] or "x")
        figure = Figure((5.2, 4.4), layout="constrained")
        top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 1])
        dots = {
            "marker": "o",
            "linestyle": "",
            "color": BLACK,
            "markersize": 3 if len(y) < 500 else 1,
        }
        top.plot(x, y, gid="data", **dots)
        curve = run.exhibit("curve")
        top.plot(
            *(curve if curve is not None else (np.sort(x), model[np.argsort(x)])),
            color=colour,
            gid=best.legend,
        )
        top.set(title=text(cell.title), ylabel=text(names[-1] or "y"))
        bottom.axhline(0, color=colour, linewidth=1)
        bottom.plot(x, y - model, **dots)
        bottom.set(xlabel=text(across), ylabel="residual")
        add_legend(figure)
        yield figure
