"""Find kinds of problem, and the problems, solvers and datasets that installed packages add."""

import functools
import importlib
import pkgutil

from sparsebench import problems
from sparsebench.core.kind import Kind, users_kind

PROBLEM_GROUP = "sparsebench.problems"
SOLVER_GROUP = "sparsebench.solvers"
DATASET_GROUP = "sparsebench.datasets"


@functools.cache
def kinds() -> dict[str, Kind]:
    folders = pkgutil.iter_modules(problems.__path__, f"{problems.__name__}.")
    return {kind.name: kind for f in folders for kind in importlib.import_module(f.name).KINDS}


def kind_named(name: str) -> Kind:
    """Any other than ours is a user's."""
    return kinds().get(name) or users_kind(name)


def installed(group: str) -> dict[str, str]:
    """Entry points, as name -> "module:function"."""
    from importlib.metadata import entry_points

    return {point.name: f"{point.module}:{point.attr}" for point in entry_points(group=group)}
