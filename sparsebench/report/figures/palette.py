"""Each solver's colour and line. A colour depends on the solver's name, not on its rivals."""

import colorsys
import math
import zlib
from typing import Any

from sparsebench.report.collection import Collection, series_label

# Okabe and Ito's colour-blind safe set, and two of Paul Tol's.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, BLACK, GREY = "#E69F00", "#56B4E9", "#000000", "#999999"
WINE, INDIGO = "#882255", "#332288"

_USUAL = {
    **dict.fromkeys(["bilevel", "levenberg-marquardt", "wolfe-atwood", "omp"], BLUE),
    **dict.fromkeys(["celer", "scipy", "frank-wolfe"], VERMILION),
    **dict.fromkeys(["working-set", "gauss-newton", "active-set"], GREEN),
    **dict.fromkeys(["ista", "gradient-descent", "basis-pursuit"], PURPLE),
    **dict.fromkeys(["lars", "barzilai-borwein", "liblinear"], ORANGE),
    "bilevel-gd": SKY, "irls": BLACK, "fista": WINE, "skglm": INDIGO, "sklearn": GREY,
}  # fmt: skip
_LIGHTNESSES = 0.28, 0.38, 0.5
_SATURATION = 0.72
_MARKERS = "osD^v<>PXh*"
_DASHES = "-", "--", "-.", ":"
_ALIKE = 0.3  # a distance between colours, whose parts are from 0 to 1


def _colour_of(name: str) -> str:
    number = zlib.crc32(name.lower().encode())
    hue, lightness = number % 360 / 360, _LIGHTNESSES[number // 360 % len(_LIGHTNESSES)]
    parts = colorsys.hls_to_rgb(hue, lightness, _SATURATION)
    return "#" + "".join(f"{round(255 * part):02X}" for part in parts)


def colours(collection: Collection) -> dict[str, str]:
    """A built-in solver's usual colour goes to it, or else to the first of its variants."""
    names = {label: series_label(s.runs[0]) for label, s in collection.first_series().items()}
    owners: dict[str, str] = {}
    for name in sorted(names.values(), key=lambda name: name.lower() not in _USUAL):
        owners.setdefault(name.partition(" (")[0].lower(), name)
    usual = {name: _USUAL[solver] for solver, name in owners.items() if solver in _USUAL}
    chosen = {label: usual.get(name) or _colour_of(name) for label, name in names.items()}
    return {**chosen, **collection.look.colors}


def line_styles(collection: Collection) -> dict[str, dict[str, Any]]:
    """Markers tell series apart in grey print, and dashes where their colours are alike."""
    from matplotlib.colors import to_rgb

    styles, colour = {}, colours(collection)
    earlier: list[tuple[float, ...]] = []
    for place, label in enumerate(collection.labels):
        parts = to_rgb(colour[label])
        alike = sum(math.dist(parts, other) < _ALIKE for other in earlier)
        earlier.append(parts)
        styles[label] = {
            "color": colour[label],
            "marker": _MARKERS[place % len(_MARKERS)],
            "linestyle": _DASHES[alike % len(_DASHES)],
        }
    return styles
