"""Lay panels out on pages of a given width, with titles that fit and one legend below."""

import itertools
import logging
import math
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextToPath
from matplotlib.ticker import (
    FuncFormatter,
    LogFormatterSciNotation,
    LogLocator,
    MaxNLocator,
    NullLocator,
)

from sparsebench.core.errors import InputError
from sparsebench.report.figures.style import Page, power_of_ten, text
from sparsebench.report.look import Look

Item = TypeVar("Item")
Pages = Iterator[Figure]

MOST_PAGES = 4
_PANELS_PER_PAGE = 12
_MOST_IN_LEGEND = 30
_MOST_LINES = 5  # of a title or a legend's entry
# In inches.
_PANEL_WIDTH, _LONE_PANEL_WIDTH = 3.5, 5.2
_NARROWEST_PANEL, _NARROWEST_OF_MANY = 2.1, 1.6
# In units of the font's size.
_TICKS_AND_LABEL, _LEGEND_KEY, _LINE_HEIGHT, _LEAST_PANEL_HEIGHT = 6.0, 4.6, 1.7, 9.0
_BESIDE_A_COLOUR_BAR = 0.75  # of the room for a title
_SHORT_LOG_AXIS = 12  # its ends' ratio, under which 1, 3, 10 may be too few ticks
_SHORT_TICK_LABEL = 4  # characters
_POINTS_PER_INCH = 72
_MEASURER = TextToPath()


def panels(
    look: Look,
    items: Sequence[Item],
    draw: Callable[[Any, Item], None],
    columns: int = 3,
    aspect: float = 0.8,
    notes: Sequence[str] = (),
    **shared: Any,
) -> Pages:
    """A panel per item, over as many pages as it takes. `aspect` is a panel's height over its width."""
    if look.width is not None:
        narrowest = _NARROWEST_OF_MANY if len(items) > columns else _NARROWEST_PANEL
        columns = max(min(columns, int(look.width / narrowest)), 1)
    per_page = _PANELS_PER_PAGE // columns * columns
    if len(items) > MOST_PAGES * per_page:
        logging.getLogger(__name__).info(
            "Drew %d of %s panels; `--cell` chooses others", per_page, f"{len(items):,}"
        )
        items = items[:per_page]
    for start in range(0, len(items), per_page):
        page = items[start : start + per_page]
        across = 2 if len(page) == 4 and columns == 3 else min(columns, len(page))
        down = math.ceil(len(page) / across)
        width = look.width or (_LONE_PANEL_WIDTH if len(page) == 1 else _PANEL_WIDTH * across)
        height = max(aspect * width / across * (0.87 if len(page) == 1 else 1), _NARROWEST_OF_MANY)
        figure = Page(width, height * down)
        grid = figure.subplots(down, across, squeeze=False, **shared).ravel()
        for axes, item in zip(grid, page, strict=False):
            draw(axes, item)
        for unused in grid[len(page) :]:
            unused.remove()
        _drop_repeated_labels(grid[: len(page)], across)
        finish(figure, look, across, notes)
        yield figure


def _drop_repeated_labels(grid: Sequence[Any], across: int) -> None:
    labels = [(axes.get_xlabel(), axes.get_ylabel()) for axes in grid]
    for place, axes in enumerate(grid):
        if place + across < len(grid) and labels[place + across][0] == labels[place][0]:
            axes.set_xlabel("")
        if place % across and labels[place - 1][1] == labels[place][1]:
            axes.set_ylabel("")


def finish(figure: Figure, look: Look, across: int = 1, notes: Sequence[str] = ()) -> None:
    """Apply the look's limits, wrap the titles, and add the legend."""
    width, height = figure.get_size_inches()
    size = float(matplotlib.rcParams["font.size"])
    room = _POINTS_PER_INCH * width / across - _TICKS_AND_LABEL * size
    title_lines = 1
    plots = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
    room *= _BESIDE_A_COLOUR_BAR if len(plots) < len(figure.axes) else 1
    for axes in plots:
        title = wrapped(axes.get_title(), room, "axes.titlesize")
        axes.set_title(title, y=1.0)  # a fixed place spares measuring the ticks for it
        axes.set_xlabel(wrapped(axes.get_xlabel(), room, "axes.labelsize"))
        tall = _POINTS_PER_INCH * (look.height or height) * axes.get_position().height
        axes.set_ylabel(wrapped(axes.get_ylabel(), tall, "axes.labelsize"))
        title_lines = max(title_lines, title.count("\n") + 1)
        _set_limits(axes, look)
        for axis in axes.xaxis, axes.yaxis:
            _label_powers(axis, is_our_font=not (look.font or look.style))
        _space_ticks(axes.xaxis, room)
    rows = math.ceil(len(plots) / across)
    lines = _add_legend(figure, notes) + rows * (title_lines - 1)
    added = lines * _LINE_HEIGHT * size / _POINTS_PER_INCH
    least = added + rows * _LEAST_PANEL_HEIGHT * size / _POINTS_PER_INCH
    if look.height is not None and look.height < least:
        raise InputError(
            f"this figure needs a height of {least:.1f} inches; give it that, or show fewer cells"
        )
    figure.set_size_inches(width, look.height or height + added)


def _set_limits(axes: Any, look: Look) -> None:
    if look.xlim:
        axes.set_xlim(*look.xlim)
    if look.ylim:
        axes.set_ylim(*look.ylim)


def _label_powers(axis: Any, is_our_font: bool) -> None:
    if axis.get_scale() != "log" or not isinstance(
        axis.get_major_formatter(), LogFormatterSciNotation
    ):
        return
    low, high = sorted(axis.get_view_interval())
    axis.set_minor_locator(NullLocator())
    if math.floor(math.log10(high)) <= math.ceil(math.log10(low)):  # under two powers of ten
        is_short = high < _SHORT_LOG_AXIS * low
        axis.set_major_locator(MaxNLocator(3) if is_short else LogLocator(subs=(1, 3)))
        is_plain = low >= 1e-4 and high < 1e6
        axis.set_major_formatter("{x:g}" if is_plain else FuncFormatter(power_of_ten))
    elif is_our_font:
        axis.set_major_formatter(FuncFormatter(power_of_ten))


def _space_ticks(axis: Any, room: float) -> None:
    """Matplotlib allows each label about four characters, and 0.0025 has more."""
    ticks, locator = axis.get_majorticklocs(), axis.get_major_locator()
    longest = max(axis.get_major_formatter().format_ticks(ticks), key=len, default="")
    if len(longest) <= _SHORT_TICK_LABEL or "$" in longest:
        return
    fitting = room / _points_wide(f"{longest}00", "xtick.labelsize")
    if axis.get_scale() == "linear" and isinstance(locator, MaxNLocator):
        locator.set_params(nbins=min(max(int(fitting), 2), len(ticks)))
    elif axis.get_scale() == "log" and isinstance(locator, MaxNLocator | LogLocator):
        low, high = sorted(axis.get_view_interval())
        shown = [tick for tick in ticks if low <= tick <= high]
        least_ratio = (high / low) ** (1 / fitting)
        if high < _SHORT_LOG_AXIS**2 * low and any(
            b < least_ratio * a for a, b in itertools.pairwise(shown)
        ):
            digits = LogLocator(subs="all").tick_values(low, high)
            spread = sorted({*shown, *(tick for tick in digits if low <= tick <= high)})
            axis.set_ticks([spread[0], spread[-1]])


def _points_wide(line: str, size_setting: str) -> float:
    font = FontProperties(size=matplotlib.rcParams[size_setting])  # type: ignore[index]
    return float(_MEASURER.get_text_width_height_descent(line, font, ismath=False)[0])


def wrapped(label: str, points: float, size_setting: str) -> str:
    """Broken into lines of at most this width, after a comma where that serves."""
    lines = []
    for line in label.splitlines():
        if (needed := _points_wide(line, size_setting)) <= points:
            lines.append(line)
            continue
        letters = max(int(0.92 * len(line) * points / needed), 8)
        glued = line.replace(" = ", "\xa0=\xa0").replace(r"\$", "\0")
        parts = textwrap.wrap(glued, letters, max_lines=_MOST_LINES, placeholder="…")
        lines += [part.replace("\xa0", " ").replace("\0", r"\$") for part in parts]
    return "\n".join(lines)


def _add_legend(figure: Figure, notes: Sequence[str]) -> int:
    """Of the artists that have a name as their `gid`. Returns how many lines it takes."""
    # Gathered by hand: Matplotlib would leave out a name that starts with an underscore.
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        for artist in (*axes.lines, *axes.collections):
            if name := artist.get_gid():
                entries.setdefault(name, artist)
                artist.set_gid(None)  # it would become an identifier in SVG
                artist.set_label(name)
    room = _POINTS_PER_INCH * figure.get_figwidth()
    key = _LEGEND_KEY * FontProperties(size=matplotlib.rcParams["legend.fontsize"]).get_size()
    labels = [wrapped(text(name), room - key, "legend.fontsize") for name in entries]
    labels = labels[:_MOST_IN_LEGEND]
    note = wrapped("\n".join(notes), 0.95 * room, "legend.fontsize")
    if not (labels or note):
        return 0
    lines = [line for label in labels for line in label.split("\n")]
    widest = max((_points_wide(line, "legend.fontsize") for line in lines), default=0)
    columns = max(min(len(labels), int(room / (widest + key))), 1)
    legend = figure.legend(
        list(entries.values())[: len(labels)], labels, loc="outside lower center", ncols=columns,
        title=note or None, title_fontsize=matplotlib.rcParams["legend.fontsize"], columnspacing=1.2,
    )  # fmt: skip
    legend.get_title().set(color="#555555", multialignment="center")
    return math.ceil(len(lines) / columns) + (note.count("\n") + 1 if note else 0)
