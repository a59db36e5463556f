"""`mvee`."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, as_number
from sparsebench.core.solve import MAX_ITERATIONS, SolverChoice, choose, solve, warn_unconverged
from sparsebench.problems.ellipsoid import SOLVERS
from sparsebench.problems.ellipsoid.problem import Ellipsoid

_NOTICEABLE_GROWTH = 0.01


@dataclass(frozen=True)
class EllipsoidResult:
    """(p - center)ᵀ shape (p - center) ≤ 1 for every point p, converged or not."""

    center: Array
    shape: Array
    _root: Array = field(repr=False)
    objective: float  # ln(volume / the unit ball's)
    gap: float  # a certified bound on ln(volume / the least possible)
    weights: Array
    converged: bool
    iterations: int

    @property
    def core_set(self) -> Array:
        """The indices of the points with positive weight."""
        return np.flatnonzero(self.weights)

    @property
    def semi_axes(self) -> Array:
        """Their lengths, longest first."""
        return np.linalg.svd(self._root, compute_uv=False)

    @property
    def axes(self) -> Array:
        """Their directions, a row each."""
        return np.linalg.svd(self._root)[2]

    @property
    def log_volume(self) -> float:
        half = len(self.center) / 2
        return self.objective + half * math.log(math.pi) - math.lgamma(half + 1)

    @property
    def volume(self) -> float:
        return float(np.exp(self.log_volume))

    @property
    def volume_bound(self) -> float:
        """The volume is certified to be at most this multiple of the least possible."""
        return float(np.exp(self.gap))


def mvee(
    points: Any,
    *,
    tol: float = 1e-7,
    solver: SolverChoice = "active-set",
    max_iterations: int = MAX_ITERATIONS,
    **options: Any,
) -> EllipsoidResult:
    """Find the ellipsoid of least volume that contains the points.

    points: of shape (m, d), a point in each row. They must not all lie in one hyperplane.
    tol: the bound on ε₊, which says how far the farthest point lies outside the ellipsoid that the
        current weights define. The result is enlarged to contain every point.
    solver: a name from `sparsebench list`, whose parameters may follow as further keywords.

    The result has the `center`, of shape (d,); the matrix `shape`, (d, d); and the `weights`, (m,),
    which are positive only for points on the surface. It also gives the axes and the volume.
    """
    problem = Ellipsoid(points, as_number(tol, "tol"))
    if callable(solver):
        problem.require_not_flat()
    u, scores, converged, steps = solve(problem, choose(solver, SOLVERS), options, max_iterations)
    enclosure = problem.enclosure(u, scores)
    if converged and enclosure.log_bound > scores["gap"] + _NOTICEABLE_GROWTH:
        converged = False
        warn_unconverged("the points are so nearly flat that rounding enlarges the ellipsoid")
    return EllipsoidResult(*enclosure, u, converged, steps)
