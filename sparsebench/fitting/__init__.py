"""`sparsebench fit`: from a file to an answer. It builds a config, so it reads and checks as one does."""

from collections.abc import Iterable
from pathlib import Path

from sparsebench.core.errors import InputError, one_of
from sparsebench.core.imports import resolve
from sparsebench.fitting.request import Answer, Request

_FITTERS = {
    **dict.fromkeys(["lasso", "logistic"], f"{__name__}.regression:fit"),
    **dict.fromkeys(["least-squares", "circle", "ellipsoid"], f"{__name__}.shapes:fit"),
}
_FIGURE_FORMATS = "png", "svg", "pdf"


def fit(
    problem: str, file: Path, targets: list[str], settings: Iterable[str], plot: Path | None
) -> Answer:
    """`plot` is only checked here; the answer has the figure's content."""
    problem = one_of("problem to fit", problem, _FITTERS)
    format = None
    if plot is not None:
        if (format := plot.suffix[1:].lower()) not in _FIGURE_FORMATS:
            raise InputError(f"--plot {plot}: the name must end in .png, .svg or .pdf")
        if plot.is_dir() or (plot.exists() and file.exists() and plot.samefile(file)):
            raise InputError(f"--plot {plot}: this is the data, or a folder; name a new file")
    return resolve(_FITTERS[problem])(Request(problem, file, targets, list(settings), format))
