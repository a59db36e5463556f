"""Figures: a module per problem, and this index, which imports none of them.

A figure is a function of a `Collection` that yields pages, and none if it has nothing to show.
"""

from sparsebench.report.collection import Collection


def _in(module: str, *names: str) -> dict[str, str]:
    return {name: f"{__name__}.{module}:{name.replace('-', '_')}" for name in names}


_CURVES = _in("convergence", "convergence", "iterations", "profile")
_LOGGED = _in("convergence", "logged")
_GAPS = _in("convergence", "gap", "gap-iterations")
_REGRESSION = {**_CURVES, **_GAPS, **_in("lasso", "solution", "trajectories")}

_FIGURES = {
    "lasso": _REGRESSION,
    "logistic": _REGRESSION,
    "recovery": _in(
        "recovery",
        "metrics",
        "lambda-error",
        "stems",
        "lambda-path",
        "objective",
        "phase-transition",
    ),
    "circle": {**_CURVES, **_in("least_squares", "circles")},
    "least-squares": {**_CURVES, **_in("least_squares", "fit")},
    "ellipsoid": {**_CURVES, **_GAPS, **_in("ellipsoid", "ellipse", "progress", "animation")},
}
_ON_REQUEST = {"gap", "gap-iterations", "trajectories", "animation"}


def figures_of(problem: str) -> dict[str, str]:
    return {**_FIGURES.get(problem, _CURVES), **_LOGGED}


def default_figures(collection: Collection) -> list[str]:
    left_out = _ON_REQUEST | (
        {"iterations"} if collection.problem in ("lasso", "logistic", "ellipsoid") else set()
    )
    left_out |= {"profile"} if len(collection.cells) < 4 else set()
    return [name for name in figures_of(collection.problem) if name not in left_out]
