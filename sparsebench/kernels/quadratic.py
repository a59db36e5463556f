"""The ℓ₁-penalised quadratic on an explicit matrix: descend while that pays, then pivot."""

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import vectors
from sparsebench.kernels.active_set import Factor, pivot
from sparsebench.kernels.columns import Gram
from sparsebench.kernels.descent import L1, Accuracy, descend
from sparsebench.kernels.jit import anywhere, helper

_ALWAYS_PIVOT = 48  # coordinates


@helper
def minimise(
    G: Array, penalty: L1, c: Array, x: Array, goal: float, factor: Factor, pivoting: bool
) -> tuple[int, bool]:
    """Improve x and c in place. Returns `pivot`'s result, and whether descent has failed."""
    size = len(x)
    if not pivoting and size > _ALWAYS_PIVOT:
        image = np.zeros(size)
        accuracy = Accuracy(goal, goal, 0, sweeps_worth_a_factor(size))
        done = descend(Gram(G), penalty, c, x, image, accuracy)[0]
        vectors.add(-1.0, image, c)
        if done:
            return 0, False
        pivoting = True
    return pivot(G, penalty, c, x, goal, factor), pivoting


@anywhere
def sweeps_worth_a_factor(size: int) -> int:
    """How many sweeps cost as much as factorising, and the first pivots after it."""
    return 12 + size // 12
