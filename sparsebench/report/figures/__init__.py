"""Figures: a module per subject, and this index, which imports none of them.

A figure is a function of a `Collection` that yields pages, and none if it has nothing to show. Its
docstring's first line is its caption. Each kind of problem names those that suit it.
"""

from sparsebench.core.kind import Kind
from sparsebench.report.collection import Collection
from sparsebench.report.history import spans_commits
from sparsebench.report.sweeps import sweep_lengths

_MODULES = {
    "convergence": (
        "convergence",
        "iterations",
        "gap",
        "gap-iterations",
        "profile",
        "logged",
        "measured",
    ),
    "scaling": ("scaling", "history"),
    "lasso": ("solution", "trajectories", "path"),
    "recovery": (
        "metrics",
        "lambda-error",
        "stems",
        "lambda-path",
        "objective",
        "phase-transition",
    ),
    "least_squares": ("circles", "circle", "fit"),
    "ellipsoid": ("ellipse", "progress", "animation"),
}
_REFERENCES = {
    name: f"{__name__}.{module}:{name.replace('-', '_')}"
    for module, names in _MODULES.items()
    for name in names
}
_OF_ALL_CELLS = {"scaling", "profile", "history"}  # the others have a panel for each cell
_LEAST_PROFILED, _LEAST_SWEPT = 4, 3  # cells, and values of one key
_ONE_PAGE = 12  # cells


def figures_of(kind: Kind) -> dict[str, str]:
    names = [*kind.figures, *kind.more_figures, "logged"]
    names += ["measured", "history"] if "convergence" in names else []
    return {name: _REFERENCES[name] for name in names}


def default_figures(collection: Collection) -> list[str]:
    names = [*collection.kind.figures, "logged"]
    if "convergence" not in names:
        return names
    is_sweep = max(sweep_lengths(collection).values(), default=0) >= _LEAST_SWEPT
    if collection.metrics:
        names.append("measured")
    if spans_commits(collection):
        names.append("history")
    left_out = {"scaling"} if not is_sweep else set()
    if len(collection.cells) < (_LEAST_PROFILED if len(collection.folders) == 1 else 2):
        left_out.add("profile")
    if is_sweep and len(collection.cells) > _ONE_PAGE:
        left_out |= set(names) - _OF_ALL_CELLS
    return [name for name in names if name not in left_out]
