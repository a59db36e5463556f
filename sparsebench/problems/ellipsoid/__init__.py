"""The minimum-volume enclosing ellipsoid, through its dual: weights on the points (Todd 2016)."""

from sparsebench.core.data import Data
from sparsebench.core.kind import CURVES, Kind
from sparsebench.core.problem import Problem

SOLVERS = {
    "active-set": f"{__name__}.active_set:active_set",
    "frank-wolfe": f"{__name__}.frank_wolfe:frank_wolfe",
    "wolfe-atwood": f"{__name__}.frank_wolfe:wolfe_atwood",
}


DEFAULT_TOL = 1e-9


def build(data: Data) -> Problem:
    from sparsebench.problems.ellipsoid.problem import Ellipsoid

    return Ellipsoid(data.A, DEFAULT_TOL).require_not_flat()


KINDS = [
    Kind(
        "ellipsoid",
        "the smallest ellipsoid that contains the points",
        build,
        SOLVERS,
        DEFAULT_TOL,
        has_reference_solver=True,
        cases=f"{__name__}.cases:cases",
        has_target=False,
        figures=(*CURVES, "ellipse", "progress"),
        more_figures=("iterations", "gap", "gap-iterations", "animation"),
    )
]
