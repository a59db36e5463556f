"""A QR factorisation that follows a support: A_S = QR, with Q's columns as the rows of `basis`.

R is the Cholesky factor of A_SᵀA_S, but found without squaring the condition number. It costs a
few passes over the support's columns, so solvers turn to it only when the normal equations fail.
"""

import math

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import cholesky, columns, vectors
from sparsebench.kernels.columns import Columns
from sparsebench.kernels.jit import helper

# The normal equations keep about ten digits until a column's squared sine to the others is this.
SMALL_PIVOT = 1e-6
# What is left of a vector after projection is rounding, if under this share of what was removed.
ROUNDING = 2e-15
_DEPENDENT = 1e-14  # a remainder this small has under two digits


@helper
def project_out(basis: Array, size: int, v: Array, coordinates: Array) -> None:
    """Split v into its coordinates in basis[:size] and a remainder, which replaces it."""
    coordinates[:size] = 0.0
    for _ in range(2):  # the second pass removes the first one's rounding
        for a in range(size):
            share = vectors.dot(basis[a], v)
            vectors.add(-share, basis[a], v)
            coordinates[a] += share


@helper
def stage(A: Columns, j: int, basis: Array, R: Array, size: int) -> Array:
    """Write column j into place `size` of the factors, and return its coordinates in the basis."""
    new, coordinates = basis[size], np.empty(size)
    new[:] = 0.0
    columns.column_add(A, j, 1.0, new)
    project_out(basis, size, new, coordinates)
    R[size, size] = math.sqrt(vectors.dot(new, new))
    for a in range(size):
        R[a, size] = coordinates[a]
    if R[size, size]:
        for i in range(len(new)):
            new[i] /= R[size, size]
    return coordinates


@helper
def stage_if_useful(
    A: Columns, j: int, basis: Array, R: Array, support: Array, norms: Array, rest: Array,
    least_gain: float,
) -> bool:  # fmt: skip
    """Stage column j. False if it depends on the support, or takes too little off `rest`."""
    size = len(support)
    weights = stage(A, j, basis, R, size)
    cholesky.solve_backward(R, 0, size, weights)
    # A small column can be the difference of large ones, and then carries their rounding.
    cancelled = norms[j]
    for a in range(size):
        cancelled += abs(weights[a]) * norms[support[a]]
    independent = R[size, size] > _DEPENDENT * cancelled
    return bool(independent and abs(vectors.dot(basis[size], rest)) > least_gain)
