"""The minimum-volume enclosing ellipsoid, through its dual: weights on the points (Todd 2016)."""

from sparsebench.core.data import Data
from sparsebench.core.kind import Kind
from sparsebench.core.problem import Problem

SOLVERS = {
    "active-set": f"{__name__}.active_set:active_set",
    "frank-wolfe": f"{__name__}.frank_wolfe:frank_wolfe",
    "wolfe-atwood": f"{__name__}.frank_wolfe:wolfe_atwood",
}


def build(data: Data, tol: float, solver: str) -> Problem:
    from sparsebench.problems.ellipsoid.problem import Ellipsoid

    return Ellipsoid(data.A, tol)


KINDS = [
    Kind(
        "ellipsoid",
        "the smallest ellipsoid that contains the points",
        SOLVERS,
        build,
        has_target=False,
        default_tol=1e-9,
    )
]
