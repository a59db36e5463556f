"""The ℓ₁-penalised quadratic on an explicit matrix: descend while that pays, then pivot."""

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import vectors
from sparsebench.kernels.active_set import NOT_DEFINITE, pivot
from sparsebench.kernels.columns import Gram
from sparsebench.kernels.descent import descend
from sparsebench.kernels.jit import jit

_ALWAYS_PIVOT = 48  # coordinates


@jit
def sweeps_worth_a_factor(size: int) -> int:
    """How many sweeps cost as much as factorising, and the first pivots after it."""
    return 12 + size // 16 + size * size // 12_000


class Quadratic:
    """Holds the matrix's storage and the support's factor between solves."""

    def __init__(self) -> None:
        self.matrix = np.empty((0, 0))
        self.pivoting = False
        self.pace = 0.0  # sweeps per tenfold gain, as last seen
        self.factor = np.empty((0, 0))
        self.support = np.empty(0, np.int64)
        self.factored = 0

    def reserve(self, size: int, filled: int, most: int) -> None:
        """Make room for `size` coordinates, keeping the first `filled`."""
        if size > len(self.matrix):
            self.matrix = _grown(self.matrix, min(size + max(size // 2, 64), most), filled)

    def reserve_factor(self) -> None:
        room = len(self.matrix)
        if len(self.factor) < room:
            self.factor = _grown(self.factor, room, self.factored)
            support, self.support = self.support, np.empty(room, np.int64)
            self.support[: self.factored] = support[: self.factored]

    def solve(
        self, diagonal: Array, c: Array, x: Array, lam: float, goal: float, enough: float,
        spare_sweeps: int,
    ) -> bool:  # fmt: skip
        """False if the matrix turns out not to be definite."""
        self.reserve_factor()
        factored, self.pivoting, pace = minimise(
            self.matrix, diagonal, c, x, lam, True, goal, enough, spare_sweeps,
            self.factor, self.support, self.factored, self.pivoting,
        )  # fmt: skip
        self.factored, self.pace = max(factored, 0), pace or self.pace
        return factored != NOT_DEFINITE


@jit
def minimise(
    G: Array, diagonal: Array, c: Array, x: Array, lam: float, signed: bool, goal: float,
    enough: float, spare_sweeps: int, R: Array, support: Array, factored: int, pivoting: bool,
) -> tuple[int, bool, float]:  # fmt: skip
    """Improve x and c in place. Returns `pivot`'s result, whether descent has failed, its pace."""
    size, pace = len(x), 0.0
    if not pivoting and size > _ALWAYS_PIVOT:
        most = sweeps_worth_a_factor(size)
        image, done, _, pace = descend(
            Gram(G), size, diagonal, c, x, lam, signed, goal, enough,
            min(spare_sweeps, most // 2), most,
        )  # fmt: skip
        vectors.add(-1.0, image, c)
        if done:
            return 0, False, pace
        pivoting, factored = True, 0
    tolerance = goal if spare_sweeps > size else enough
    return pivot(G, c, x, lam, signed, tolerance, R, support, factored), pivoting, pace


def _grown(square: Array, size: int, filled: int) -> Array:
    # An odd number of cache lines per row keeps a column's entries out of each other's way.
    grown = np.empty((size, (size + 7) // 16 * 16 + 8))
    grown[:filled, :filled] = square[:filled, :filled]
    return grown
