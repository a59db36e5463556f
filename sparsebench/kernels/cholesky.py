"""A Cholesky factor that follows its matrix: G = RᵀR, with R upper triangular and row-major.

R sits in the top-left corner of a larger array, whose lower triangle is never read.
"""

import math

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import vectors
from sparsebench.kernels.jit import helper, in_place


@in_place
def solve_forward(R: Array, size: int, b: Array) -> None:
    """b = R⁻ᵀ b."""
    for i in range(size):
        b[i] /= R[i, i]
        vectors.add(-b[i], R[i, i + 1 : size], b[i + 1 : size])


@in_place
def solve_backward(R: Array, start: int, size: int, b: Array) -> None:
    """b = R⁻¹ b, for the entries from `start` on, which do not depend on the earlier ones."""
    for i in range(size - 1, start - 1, -1):
        b[i] = (b[i] - vectors.dot(R[i, i + 1 : size], b[i + 1 : size])) / R[i, i]


@in_place
def solve(R: Array, size: int, b: Array) -> None:
    """b = G⁻¹ b."""
    solve_forward(R, size, b)
    solve_backward(R, 0, size, b)


@in_place
def append(R: Array, size: int, column: Array, diagonal: float, least: float) -> bool:
    """Add a row and column to G, unless the squared pivot is below `least` times the diagonal.

    `column` holds the new entries of G on entry, and those of R on return.
    """
    solve_forward(R, size, column)
    pivot = diagonal - vectors.dot(column[:size], column[:size])
    if not pivot > least * diagonal:
        return False
    for i in range(size):
        R[i, size] = column[i]
    R[size, size] = math.sqrt(pivot)
    return True


@helper
def delete(R: Array, size: int, position: int, solved: Array, basis: Array | None) -> None:
    """Remove a row and column of G by Givens rotations, keeping `solved` = R⁻ᵀb current.

    If R is part of a QR factorisation, `basis` holds Q's columns as rows, and is kept current too.
    """
    for i in range(position):
        vectors.remove(R[i], position, size)
    carried = R[position, :size].copy()
    for i in range(position, size - 1):
        below, above, new = R[i + 1, i + 1 : size], carried[i + 1 :], R[i, i : size - 1]
        radius = math.sqrt(above[0] ** 2 + below[0] ** 2)
        cosine, sine = above[0] / radius, below[0] / radius
        for j in range(len(below)):
            new[j] = cosine * above[j] + sine * below[j]
            above[j] = cosine * below[j] - sine * above[j]
        first, second = solved[i], solved[i + 1]
        solved[i], solved[i + 1] = cosine * first + sine * second, cosine * second - sine * first
        if basis is not None:
            upper, lower = basis[i], basis[i + 1]
            for j in range(len(upper)):
                first, second = upper[j], lower[j]
                upper[j], lower[j] = cosine * first + sine * second, cosine * second - sine * first


@helper
def rank_one(R: Array, v: Array, weight: float) -> bool:
    """G += weight vvᵀ, for either sign of `weight`; False if G would lose definiteness."""
    size = len(v)
    rest = v * math.sqrt(abs(weight))
    sign = 1.0 if weight > 0 else -1.0
    for i in range(size):
        squared = R[i, i] ** 2 + sign * rest[i] ** 2
        if not squared > 0:
            return False
        cosine, sine = math.sqrt(squared) / R[i, i], rest[i] / R[i, i]
        R[i, i] *= cosine
        for j in range(i + 1, size):
            R[i, j] = (R[i, j] + sign * sine * rest[j]) / cosine
            rest[j] = cosine * rest[j] - sine * R[i, j]
    return True


@helper
def invert(R: Array) -> Array:
    """R⁻¹, with zeros below the diagonal."""
    size = len(R)
    inverse = np.zeros((size, size))
    for i in range(size - 1, -1, -1):
        row = inverse[i]
        row[i] = 1.0
        for j in range(i + 1, size):
            vectors.add(-R[i, j], inverse[j, j:], row[j:])
        for j in range(i, size):
            row[j] /= R[i, i]
    return inverse
