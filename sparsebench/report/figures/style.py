"""The look that all figures share, and the layout of their panels."""

import contextlib
import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import matplotlib
from matplotlib.figure import Figure

from sparsebench.report.collection import Collection
from sparsebench.report.figures.palette import colours
from sparsebench.report.table import printable

Item = TypeVar("Item")
Pages = Iterator[Figure]

_PANELS_PER_PAGE = 12
_MOST_IN_LEGEND = 30
_MARKERS = "osD^v<>PXh*"
_DASHES = "-", "--", "-.", ":"
_STYLE: Any = {
    "font.size": 9, "axes.titlesize": 9.5, "axes.spines.top": False, "axes.spines.right": False,
    "axes.grid": True, "axes.axisbelow": True, "grid.color": "#e6e6e6", "grid.linewidth": 0.6,
    "legend.frameon": False, "lines.linewidth": 1.5, "lines.markersize": 3.5, "savefig.dpi": 150,
    "pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "sparsebench", "text.usetex": False,
}  # fmt: skip


@contextlib.contextmanager
def paper_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as a glyph that the font lacks
        yield


def saved(figure: Figure, format: str) -> bytes:
    file = io.BytesIO()
    quick = {"pil_kwargs": {"compress_level": 3}} if format == "png" else {}
    figure.savefig(file, format=format, **quick)  # type: ignore[arg-type]
    return file.getvalue()


def text(label: str, width: int = 48) -> str:
    """A user's words, wrapped, and not read as mathematics."""
    return "\n".join(textwrap.wrap(printable(label), width, max_lines=4)).replace("$", r"\$")


def line_styles(collection: Collection) -> dict[str, dict[str, Any]]:
    """Markers tell series apart in grey print; dashes, once the colours have run out."""
    colour, uses, styles = colours(collection), {}, {}  # type: ignore[var-annotated]
    for i, label in enumerate(collection.labels):
        uses[colour[label]] = uses.get(colour[label], -1) + 1
        dashes = _DASHES[uses[colour[label]] % len(_DASHES)]
        styles[label] = {
            "color": colour[label],
            "marker": _MARKERS[i % len(_MARKERS)],
            "linestyle": dashes,
        }
    return styles


def panels(
    items: Sequence[Item],
    draw: Callable[[Any, Item], None],
    columns: int = 3,
    height: float = 2.9,
    **shared: Any,
) -> Pages:
    """A panel per item, over as many pages as it takes, with one legend below each page."""
    per_page = _PANELS_PER_PAGE // columns * columns
    for start in range(0, len(items), per_page):
        page = items[start : start + per_page]
        across = 2 if len(page) == 4 and columns == 3 else min(columns, len(page))
        down = math.ceil(len(page) / across)
        size = (5.2, 1.25 * height) if len(page) == 1 else (3.5 * across, height * down)
        figure = Figure(size, layout="constrained")
        grid = figure.subplots(down, across, squeeze=False, **shared).ravel()
        for axes, item in zip(grid, page, strict=False):
            draw(axes, item)
        for unused in grid[len(page) :]:
            unused.remove()
        add_legend(figure)
        yield figure


def add_legend(figure: Figure) -> None:
    # Gathered by hand: Matplotlib would leave out a name that starts with an underscore.
    entries = {
        artist.get_gid(): artist
        for axes in figure.axes
        for artist in (*axes.lines, *axes.collections)
        if artist.get_gid()
    }
    for axes in figure.axes:
        for artist in (*axes.lines, *axes.collections):
            artist.set_gid(None)  # it would become an identifier in SVG
    labels = [text(str(name), 80) for name in list(entries)[:_MOST_IN_LEGEND]]
    if labels:
        width, height = figure.get_size_inches()
        longest = max(len(line) for label in labels for line in label.split("\n"))
        columns = max(min(len(labels), int(width / (0.62 + 0.068 * longest))), 1)
        figure.set_size_inches(width, height + 0.2 * math.ceil(len(labels) / columns))
        figure.legend(
            list(entries.values())[: len(labels)], labels, loc="outside lower center", ncols=columns
        )


def stems(axes: Any, values: Any, name: str | None, **style: Any) -> None:
    where = values.nonzero()[0]
    axes.axhline(0, color="#888888", linewidth=0.6)
    axes.vlines(where, 0, values[where], color=style["color"], linewidth=0.8)
    axes.plot(where, values[where], gid=name, **{**style, "linestyle": ""})
    axes.set(xlabel="coefficient", xlim=(-0.02 * len(values) - 0.5, 1.02 * len(values) - 0.5))
