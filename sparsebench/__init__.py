"""Benchmarks and fast solvers for sparse regression and related problems."""

from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from sparsebench.api import catalogue, compare, figure, load, plot, run
    from sparsebench.core.data import Data
    from sparsebench.core.errors import ConvergenceWarning, Diverged, InputError, LimitError, Skip
    from sparsebench.core.problem import Problem
    from sparsebench.core.solver import callback, requires, restarts, supports
    from sparsebench.datasets.libsvm import read_libsvm
    from sparsebench.problems.ellipsoid.api import mvee
    from sparsebench.problems.least_squares.api import fit_circle, fit_curve, least_squares
    from sparsebench.problems.recovery.api import basis_pursuit, omp
    from sparsebench.problems.regression.api import lasso, lasso_path, logistic, logistic_path
    from sparsebench.problems.regression.lars.api import lars_path

__all__ = [
    "ConvergenceWarning", "Data", "Diverged", "InputError", "LimitError", "Problem", "Skip", "basis_pursuit",
    "callback", "catalogue", "compare", "figure", "fit_circle", "fit_curve", "lars_path",
    "lasso", "lasso_path", "least_squares", "load", "logistic", "logistic_path", "mvee", "omp", "plot",
    "read_libsvm", "requires", "restarts", "run", "supports",
]  # fmt: skip

# Names load on first use, so that `sparsebench --help` imports nothing heavy.
_HOMES = {
    "api": ("catalogue", "compare", "figure", "load", "plot", "run"),
    "core.errors": ("ConvergenceWarning", "Diverged", "InputError", "LimitError", "Skip"),
    "core.data": ("Data",),
    "core.problem": ("Problem",),
    "core.solver": ("callback", "requires", "restarts", "supports"),
    "datasets.libsvm": ("read_libsvm",),
    "problems.ellipsoid.api": ("mvee",),
    "problems.regression.api": ("lasso", "lasso_path", "logistic", "logistic_path"),
    "problems.regression.lars.api": ("lars_path",),
    "problems.least_squares.api": ("fit_circle", "fit_curve", "least_squares"),
    "problems.recovery.api": ("basis_pursuit", "omp"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        from sparsebench.core.imports import load_module

        if name == "testing":
            return load_module(f"{__name__}.testing")
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(load_module(f"{__name__}.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
