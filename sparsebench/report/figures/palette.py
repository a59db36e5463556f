"""One colour per solver, from Okabe and Ito's colour-blind safe set and two of Paul Tol's."""

from sparsebench.report.collection import Collection

BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
)
BLACK, WINE, INDIGO, GREY = "#000000", "#882255", "#332288", "#999999"

_PALETTE = BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK, WINE, INDIGO, GREY
_USUAL = {
    **dict.fromkeys(["bilevel", "levenberg-marquardt", "wolfe-atwood", "omp"], BLUE),
    **dict.fromkeys(["celer", "scipy", "frank-wolfe"], VERMILION),
    **dict.fromkeys(["working-set", "gauss-newton", "active-set"], GREEN),
    **dict.fromkeys(["ista", "gradient-descent", "basis-pursuit"], PURPLE),
    **dict.fromkeys(["lars", "barzilai-borwein"], ORANGE),
    "bilevel-gd": SKY, "irls": BLACK, "fista": WINE, "skglm": INDIGO, "sklearn": GREY,
}  # fmt: skip


def colours(collection: Collection) -> dict[str, str]:
    """Built-in solvers keep their colour in every experiment; other series take what is left."""
    chosen: dict[str, str] = {}
    for label in sorted(collection.labels, key=lambda label: label not in _USUAL):
        usual = _USUAL.get(label.partition(" ")[0])
        if usual and usual not in chosen.values():
            chosen[label] = usual
    spare = [colour for colour in _PALETTE if colour not in chosen.values()] + list(_PALETTE)
    for i, label in enumerate(label for label in collection.labels if label not in chosen):
        chosen[label] = spare[i % len(spare)]
    return chosen
