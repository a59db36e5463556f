"""Figures for fitted circles and fitted models."""

from dataclasses import replace
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.curve import FAILURES
from sparsebench.report.collection import Cell, Collection, Series
from sparsebench.report.figures.layout import Pages, finish, panels
from sparsebench.report.figures.palette import BLACK, GREY, VERMILION, line_styles
from sparsebench.report.figures.style import Page, text
from sparsebench.report.words import counted

_MOST_CELLS = 48  # more would not fit on the pages
_MOST_CIRCLES = 25
_MOST_ERROR_BARS = 500
_DOWN_WEIGHTED = 0.5
_TURN = np.linspace(0, 2 * np.pi, 721)


def _mark_points(
    axes: Any, x: Array, y: Array, weights: Array | None, name: str, look: dict[str, Any]
) -> None:
    """With a cross for each point that a robust loss counts at under half."""
    weak = np.zeros(len(x), bool) if weights is None else weights < _DOWN_WEIGHTED
    axes.plot(x[~weak], y[~weak], gid=name, **look)
    if weak.any():
        crosses = {"marker": "x", "color": VERMILION, "markersize": 2 + look["markersize"]}
        axes.plot(x[weak], y[weak], gid="down-weighted", **{**look, **crosses})


def circles(collection: Collection) -> Pages:
    """The points, with each solver's successive circles and the last one marked."""
    return _circles(collection, with_steps=True)


def circle(collection: Collection) -> Pages:
    """The points, with each solver's fitted circle."""
    return _circles(collection, with_steps=False)


def _circles(collection: Collection, with_steps: bool) -> Pages:
    styles = line_styles(collection)

    def panel(axes: Any, item: tuple[Cell, Series]) -> None:
        cell, series = item
        run, colour = series.runs[0], styles[series.label]["color"]
        points, start, iterates = (
            np.asarray(run.exhibit(name)) for name in ("points", "start", "iterates")
        )

        def ring(p: Any, **look: Any) -> None:
            axes.plot(p[0] + p[2] * np.cos(_TURN), p[1] + p[2] * np.sin(_TURN), **look)

        if with_steps:
            ring(start, color=GREY, linestyle="--", linewidth=1, gid="start")
            for step in np.unique(np.geomspace(1, len(iterates), _MOST_CIRCLES).astype(int))[:-1]:
                ring(iterates[step - 1], color=colour, alpha=0.25, linewidth=0.7)
        last = iterates[-1]
        ring(last, color=colour, linewidth=2)
        axes.plot(*last[:2], "+", color=colour, markersize=9)
        size = 4 if len(points) < 200 else 1
        dots = {"marker": "o", "linestyle": "", "color": BLACK, "markersize": size}
        _mark_points(axes, points[:, 0], points[:, 1], run.exhibit("weights"), "points", dots)
        # The whole circle, unless the points would shrink to a speck beside it.
        middle = (points.min(axis=0) + points.max(axis=0)) / 2
        reach = 0.7 * np.ptp(points, axis=0).max()
        shown = start if run.status in FAILURES else last
        if abs(shown[2]) < 4 * reach:
            middle = shown[:2]
            reach = max(1.35 * abs(shown[2]), 1.1 * np.abs(points - middle).max())
        # The limits give way to the aspect, since a panel that did would push its title off the page.
        axes.dataLim.set_points(np.array([middle - reach, middle + reach]))
        axes.margins(0)
        axes.set_aspect("equal", adjustable="datalim")
        steps = int(run.values["iteration"])
        outcome = f"{run.status} after {counted(steps, 'iteration')}"
        if not with_steps and run.status == "converged":
            outcome = f"centre ({last[0]:.6g}, {last[1]:.6g}), radius {abs(last[2]):.6g}"
        title = text(f"{collection.name_of(series.label)} on {collection.title_of(cell)}")
        axes.set(title=f"{title}\n{outcome}", xlabel="x", ylabel="y")

    items = [
        (cell, series)
        for cell in collection.cells[:_MOST_CELLS]
        for series in cell.series.values()
        if series.runs[0].exhibit("iterates") is not None
        and series.runs[0].exhibit("points") is not None
    ]
    return panels(collection.look, items, panel, aspect=1.05)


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
        figure = Page(width := collection.look.width or 5.2, 0.85 * width)
        top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 1])
        dots = {
            "marker": "o",
            "linestyle": "",
            "color": BLACK,
            "markersize": 3 if len(y) < 500 else 1,
        }
        sigma, curve, band = (run.exhibit(name) for name in ("sigma", "curve", "band"))
        if sigma is not None and len(y) <= _MOST_ERROR_BARS:
            top.errorbar(x, y, sigma, linestyle="", color=GREY, linewidth=0.8, zorder=1)
        _mark_points(top, x, y, run.exhibit("weights"), "data", dots)
        if curve is None:
            curve = np.array([np.sort(x), model[np.argsort(x)]])
        top.plot(*curve, color=colour, gid=collection.name_of(best.label))
        if band is not None and np.isfinite(band).all():
            edges = curve[1] - band, curve[1] + band
            top.fill_between(curve[0], *edges, color=colour, alpha=0.25, linewidth=0)
            top.plot([], [], color=colour, alpha=0.25, linewidth=7, gid="95% confidence")
        top.set(title=text(collection.title_of(cell)), ylabel=text(names[-1] or "y"))
        bottom.axhline(0, color=colour, linewidth=1)
        residuals = (y - model) / (1.0 if sigma is None else sigma)
        _mark_points(bottom, x, residuals, run.exhibit("weights"), "data", dots)
        bottom.set(xlabel=text(across), ylabel="residual" if sigma is None else "residual / σ")
        finish(figure, replace(collection.look, ylim=None))
        top.set_ylim(*collection.look.ylim or ())
        yield figure
