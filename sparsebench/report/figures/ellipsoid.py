"""Figures for enclosing ellipsoids."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from sparsebench.core.arrays import Array
from sparsebench.report.collection import Cell, Collection, Series
from sparsebench.report.figures.convergence import draw_runs, finish_axes, spans_decades
from sparsebench.report.figures.layout import Pages, finish, panels
from sparsebench.report.figures.palette import BLACK, BLUE, VERMILION, line_styles
from sparsebench.report.figures.style import text
from sparsebench.report.look import Look

_CIRCLE = np.exp(2j * np.pi * np.linspace(0, 1, 241)).view(float).reshape(-1, 2)
_FADED = "#c4c4c4"
_MOST_FRAMES = 40
_FRAME_MS, _LAST_FRAME_MS = 250, 2500
_LARGE_CORE = 99  # points; from here they get smaller dots, and a logarithmic axis
_PROGRESS = {"eps_plus": "ε₊", "core": "core-set size", "remaining": "points passing elimination"}


def _outline(center: Array, root: Array) -> Array:
    """The boundary of {center + v @ root : ‖v‖ ≤ 1} in the plane; `root` may have more rows."""
    return center + _CIRCLE @ np.linalg.qr(root, mode="r")


def _dot_size(points: Array) -> float:
    return 3.5 if len(points) <= 200 else 2 if len(points) <= 2000 else 1


def ellipse(collection: Collection) -> Pages:
    """The smallest ellipse found, with its core set; above two dimensions, its widest shadow."""

    def drawable(cell: Cell) -> list[Series]:
        return [
            s
            for s in cell.series.values()
            if (a := s.runs[0].exhibit("axes")) is not None and len(a) == 2
        ]

    def panel(axes: Any, cell: Cell) -> None:
        run = min(
            (series.runs[0] for series in drawable(cell)), key=lambda run: run.values["objective"]
        )
        points, core, plane, center, root = (
            np.asarray(run.exhibit(name))
            for name in ("points", "in_core", "axes", "center", "root")
        )
        axes.plot(
            *points[~core].T,
            "o",
            color=_FADED,
            markersize=_dot_size(points),
            gid="points",
            rasterized=True,
        )
        axes.plot(
            *points[core].T,
            "o",
            color=VERMILION,
            markersize=4 if core.sum() < _LARGE_CORE else 2,
            gid="core set",
        )
        axes.plot(*_outline(plane @ center, root @ plane.T).T, color=BLACK, gid="ellipsoid")
        if len(center) > 2:
            axes.set(xlabel=f"longest of {len(center)} axes", ylabel="second longest axis")
        else:
            axes.set(xlabel="x", ylabel="y")
        if 0.1 < np.divide(*np.ptp(points, axis=0)) < 10:
            axes.set_aspect("equal", adjustable="datalim")
        axes.set_title(text(collection.title_of(cell)))

    return panels(
        collection.look, [cell for cell in collection.cells if drawable(cell)], panel, aspect=0.95
    )


def progress(collection: Collection) -> Pages:
    """ε₊, the core set's size and the points that pass the elimination test, against the iteration."""
    styles, logarithmic = line_styles(collection), spans_decades(collection, "iteration")
    legends = collection.legends()

    def panel(axes: Any, item: tuple[Cell, str]) -> None:
        cell, column = item
        counts_few = column == "core" and all(
            s.runs[0].values.get("core", 0) < _LARGE_CORE for s in cell.series.values()
        )
        axes.set(yscale="linear" if counts_few else "log", title=text(collection.title_of(cell)))
        for label, series in cell.series.items():
            draw_runs(axes, series.runs, "iteration", column, legends[label], styles[label])
        finish_axes(axes, logarithmic, "iteration", _PROGRESS[column])
        if counts_few:
            axes.yaxis.set_major_locator(MaxNLocator(integer=True))

    return panels(
        collection.look,
        [(cell, column) for cell in collection.cells for column in _PROGRESS],
        panel,
    )


def animation(collection: Collection) -> Iterator[bytes]:
    """A GIF of the first solver's ellipse in each cell, for up to 20,000 points in the plane."""
    for cell in collection.cells:
        series = next(
            (s for s in cell.series.values() if s.runs[0].exhibit("iterates") is not None), None
        )
        if series is not None:
            yield _animate(
                f"{collection.name_of(series.label)} on {collection.title_of(cell)}", series
            )


def _states(points: Array, iterates: Array) -> Iterator[tuple[Array, Array, Array]]:
    """For each iterate: the outline, the core set, and the points not eliminated so far."""
    from sparsebench.problems.ellipsoid.geometry import elimination_level
    from sparsebench.problems.ellipsoid.problem import Ellipsoid

    problem, remaining = Ellipsoid(points, 0.0), np.ones(len(points), bool)
    for weights in iterates:
        frame = problem.weighted_frame(weights)[0]
        w = problem.leverages(frame)
        remaining = remaining & (w > elimination_level(w.max() / 3 - 1, 3))
        yield (
            _outline(points[0] + frame.offset, frame.R * np.sqrt(w.max() - 1)),
            weights > 0,
            remaining,
        )


def _animate(title: str, series: Series) -> bytes:
    run = series.runs[0]
    points, iterates = np.asarray(run.exhibit("points")), np.asarray(run.exhibit("iterates"))
    trace = run.trace
    states = list(_states(points, iterates))
    figure = Figure((5, 5), dpi=90, layout="constrained")
    canvas, axes = FigureCanvasAgg(figure), figure.subplots()
    dots: Any = {"marker": "o", "linestyle": "", "markersize": _dot_size(points), "animated": True}
    layers = [
        axes.plot([], [], color=_FADED, gid="eliminated", **dots)[0],
        axes.plot([], [], color=BLUE, gid="remaining", **dots)[0],
        axes.plot([], [], color=VERMILION, gid="core set", **{**dots, "markersize": 5})[0],
        axes.plot([], [], color=BLACK, animated=True)[0],
    ]
    low, high = states[-1][0].min(axis=0), states[-1][0].max(axis=0)
    (left, bottom), (right, top) = low - 0.15 * (high - low), high + 0.15 * (high - low)
    axes.set(xlim=(left, right), ylim=(bottom, top), title=text(title))
    caption = axes.text(0.02, 0.98, "", transform=axes.transAxes, va="top", animated=True)
    finish(figure, Look())
    for handle in figure.legends[0].legend_handles:
        handle.set(animated=False, markersize=5)  # type: ignore[union-attr]
    canvas.draw()  # type: ignore[no-untyped-call]
    background, frames = canvas.copy_from_bbox(figure.bbox), []  # type: ignore[no-untyped-call]
    for i in np.unique(np.geomspace(1, len(states), 2 * _MOST_FRAMES).round().astype(int) - 1):
        outline, core, remaining = states[i]
        for layer, shown in zip(
            layers, (points[~remaining], points[remaining], points[core], outline), strict=True
        ):
            layer.set_data(*shown.T)
        caption.set_text(
            f"iteration {trace['iteration'][i]:g},  ε₊ = {max(trace['eps_plus'][i], 0):.2g}"
        )
        canvas.restore_region(background)  # type: ignore[no-untyped-call]
        for artist in (*layers, caption):
            axes.draw_artist(artist)
        frames.append(Image.fromarray(np.array(canvas.buffer_rgba())[..., :3]))  # type: ignore[no-untyped-call]
    return _as_gif(frames)


def _as_gif(frames: list[Image.Image]) -> bytes:
    # One palette for all frames is quicker than one each, and does not flicker.
    sample = Image.fromarray(np.vstack([np.asarray(frames[i]) for i in (0, -1)])).quantize(
        64, Image.Quantize.FASTOCTREE
    )
    first, *rest = (frame.quantize(palette=sample, dither=Image.Dither.NONE) for frame in frames)
    file = io.BytesIO()
    first.save(
        file,
        "GIF",
        save_all=True,
        append_images=rest,
        duration=[_FRAME_MS] * len(rest) + [_LAST_FRAME_MS],
        loop=0,
        optimize=False,
    )
    return file.getvalue()
