"""The fonts and lines that all figures share, and how a figure is saved."""

import contextlib
import io
import math
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.style
from matplotlib import font_manager
from matplotlib.colors import is_color_like
from matplotlib.figure import Figure

from sparsebench.core.errors import InputError, unknown
from sparsebench.report.look import Look
from sparsebench.report.table import printable

_NARROW_INCHES = 4.5  # such a figure is for one column of a paper
_FALLBACK_FONT = "DejaVu Sans"  # which has the symbols that others lack
_GENERIC_FONTS = "serif", "sans-serif", "monospace"
_OURS = {
    "axes.titlesize": "medium", "axes.spines.top": False, "axes.spines.right": False,
    "axes.grid": True, "axes.axisbelow": True, "grid.color": "#e6e6e6", "grid.linewidth": 0.6,
    "legend.frameon": False, "lines.linewidth": 1.5, "lines.markersize": 3.5, "savefig.dpi": 150,
}  # fmt: skip
# No style may change these: fonts are embedded, text stays text, and the page has its stated size.
_ALWAYS = {
    "pdf.fonttype": 42, "pdf.use14corefonts": False, "svg.fonttype": "none",
    "svg.hashsalt": "sparsebench", "text.usetex": False, "text.parse_math": True,
    "savefig.bbox": "standard", "figure.autolayout": False,
}  # fmt: skip
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@contextlib.contextmanager
def paper_style(look: Look) -> Iterator[None]:
    for colour in look.colors.values():
        if not is_color_like(colour):
            raise InputError(
                f"{colour!r} is not a colour; write a name, or a code such as '#0072B2'"
            )
    is_narrow = look.width is not None and look.width < _NARROW_INCHES
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as a glyph that the font lacks
        settings: Any = matplotlib.rcParams
        settings.update({**_OURS, "font.size": 8 if is_narrow else 9})
        if look.style_text is not None:
            with tempfile.TemporaryDirectory() as folder:
                (file := Path(folder, "stored.mplstyle")).write_text(look.style_text, "utf-8")
                _use_style(str(file))
        elif look.style is not None:
            _use_style(look.style)
        if look.font is not None:
            settings["font.family"] = [_installed_font(look.font), _FALLBACK_FONT]
        settings.update({**_ALWAYS, "font.size": look.font_size or settings["font.size"]})
        yield


def _use_style(name: str) -> None:
    try:
        matplotlib.style.use(name)
    except OSError:
        raise InputError(unknown("Matplotlib style", name, matplotlib.style.available)) from None


def _installed_font(name: str) -> str:
    fonts = {font.name.lower(): font.name for font in font_manager.fontManager.ttflist}
    fonts.update({generic: generic for generic in _GENERIC_FONTS})
    if name.lower() not in fonts:
        raise InputError(unknown("font", name, sorted(fonts.values())))
    return fonts[name.lower()]


class Page(Figure):
    """Matplotlib reads some settings only as it saves, so this figure keeps those it was made with."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__((width, height), layout="constrained")
        self._settings: Any = {k: v for k, v in dict.items(matplotlib.rcParams) if k != "backend"}

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context(self._settings), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        return saved(self, "png")


def saved(figure: Figure, format: str) -> bytes:
    file = io.BytesIO()
    quick = {"pil_kwargs": {"compress_level": 3}} if format == "png" else {}
    figure.savefig(file, format=format, **quick)  # type: ignore[arg-type]
    return file.getvalue()


def text(label: str) -> str:
    """A user's words, not read as mathematics."""
    return printable(label).replace("$", r"\$")


def power_of_ten(value: float, _: Any = None) -> str:
    """A tick's label. Typesetting it as mathematics would take much of a figure's time."""
    exponent = math.floor(math.log10(value) + 1e-9) if value > 0 else 0
    power, factor = "10" + str(exponent).translate(_SUPERSCRIPTS), value / 10.0**exponent
    return power if math.isclose(factor, 1) else f"{factor:g}×{power}"


def stems(axes: Any, values: Any, name: str | None, **style: Any) -> None:
    where = values.nonzero()[0]
    axes.axhline(0, color="#888888", linewidth=0.6)
    axes.vlines(where, 0, values[where], color=style["color"], linewidth=0.8)
    axes.plot(where, values[where], gid=name, **{**style, "linestyle": ""})
    axes.set(xlabel="coefficient", xlim=(-0.02 * len(values) - 0.5, 1.02 * len(values) - 0.5))
