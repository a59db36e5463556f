"""Find the atom that OMP adds next: the column most correlated with the residual.

One signal passes over the dictionary for each atom. A batch shares the Gram matrix instead
(Rubinstein, Zibulevsky & Elad 2008). There the search is in single precision, which halves its cost,
and every column that comes within rounding of the best is judged again in double.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array, Matrix, is_sparse
from sparsebench.kernels import blas, columns, vectors
from sparsebench.kernels.columns import Columns
from sparsebench.kernels.dispatch import by_type
from sparsebench.kernels.jit import jit, leaf
from sparsebench.kernels.select import position_of_peak
from sparsebench.problems.regression.compiled import full_gram

_SINGLE_ROUNDING = 2.0**-24
_MAGNITUDE_BITS = np.int32(2**31 - 1)


class Partial(NamedTuple):
    """A signal and its fit so far."""

    number: int  # within its block
    y: Array
    length: float  # ‖y‖
    support: Array
    x: Array
    scales: Array  # of the correlations; zero on the support


class Direct(NamedTuple):
    """With room for the residual and the correlations."""

    normal: Columns  # gives the products of columns with each other
    r: Array
    c: Array


class Shared(NamedTuple):
    normal: columns.Gram
    norms: Array
    rough_gram: Array  # of unit columns with scaled ones
    rough_starts: Array  # of unit signals with scaled columns
    c: Array


class Batch:
    """What all the blocks of signals share."""

    def __init__(self, A: Matrix, norms: Array, scales: Array) -> None:
        self._gram, self._norms = full_gram(A), norms
        self._rough_gram = np.empty(self._gram.shape, np.float32)
        _scale(self._gram, norms, scales, self._rough_gram)
        scaled = A.multiply(scales).tocsc() if is_sparse(A) else (A * scales).T
        self._scaled = scaled.astype(np.float32) if is_sparse(A) else scaled.astype(np.float32, "C")

    def search_for(self, Y: Array) -> Shared:
        units = np.empty(Y.shape, np.float32)
        _normalise(Y, units)
        if is_sparse(self._scaled):
            starts = np.ascontiguousarray(units @ self._scaled)
        else:
            starts = np.empty((len(Y), len(self._norms)), np.float32)
            blas.matmul(units, False, self._scaled, True, starts)
        room = np.empty(len(self._norms), np.float32)
        return Shared(columns.Gram(self._gram), self._norms, self._rough_gram, starts, room)


@jit
def _scale(gram: Array, norms: Array, scales: Array, out: Array) -> None:
    for i in range(len(gram)):
        source, target, factor = gram[i], out[i], 1 / (norms[i] or 1.0)
        for j in range(len(source)):
            target[j] = source[j] * factor * scales[j]


@jit
def _normalise(Y: Array, out: Array) -> None:
    for i in range(len(Y)):
        source, target = Y[i], out[i]
        factor = 1 / (math.sqrt(vectors.dot(source, source)) or 1.0)
        for j in range(len(target)):
            target[j] = source[j] * factor


def _by_passes(search: Direct, A: Columns, fit: Partial, size: int) -> tuple[int, float]:
    r, c = search.r, search.c
    vectors.copy(fit.y, r)
    for a in range(size):
        columns.column_add(A, fit.support[a], -fit.x[a], r)
    columns.correlate(A, r, c)
    for j in range(len(c)):
        c[j] *= fit.scales[j]
    j = position_of_peak(c)
    return j, c[j] / fit.scales[j]


def _by_gram(search: Shared, A: Columns, fit: Partial, size: int) -> tuple[int, float]:
    top, weight = _rough_correlations(search, fit, size)
    rounding = _SINGLE_ROUNDING * (4 * math.sqrt(len(fit.y)) + size + 8) * (1 + weight)
    level, c = np.float32(top - 2 * rounding), search.c
    count = only = np.int32(0)
    for j in range(len(c)):
        is_near = np.int32(abs(c[j]) >= level)
        count, only = np.int32(count + is_near), np.int32(only + is_near * np.int32(j))
    if count == 1:
        return int(only), _exact_correlation(search, A, fit, size, int(only))
    best, correlation = 0, 0.0
    for j in range(len(fit.scales)):
        if abs(c[j]) >= level:
            found = _exact_correlation(search, A, fit, size, j)
            if abs(found) * fit.scales[j] > abs(correlation) * fit.scales[best]:
                best, correlation = j, found
    return best, correlation


@leaf
def _rough_correlations(search: Shared, fit: Partial, size: int) -> tuple[float, float]:
    """Fill `search.c`. Returns its largest magnitude, and the total weight of the rows taken off."""
    c, start, weight = search.c, search.rough_starts[fit.number], 0.0
    top = np.int32(0)
    for t in range(0, max(size, 1), 4):  # four rows at a time quarter the traffic on c
        a, wa = _weighted_row(search, fit, t, size)
        b, wb = _weighted_row(search, fit, t + 1, size)
        d, wd = _weighted_row(search, fit, t + 2, size)
        e, we = _weighted_row(search, fit, t + 3, size)
        weight += float(abs(wa) + abs(wb) + abs(wd) + abs(we))
        top = np.int32(0)  # only the last pass counts, but a pass of its own would cost more
        if t == 0:
            for j in range(len(c)):
                c[j] = value = start[j] - wa * a[j] - wb * b[j] - wd * d[j] - we * e[j]
                top = max(top, _magnitude_bits(value))
        else:
            for j in range(len(c)):
                c[j] = value = c[j] - wa * a[j] - wb * b[j] - wd * d[j] - we * e[j]
                top = max(top, _magnitude_bits(value))
    return float(np.int32(top).view(np.float32)), weight


@leaf
def _magnitude_bits(value: np.float32) -> np.int32:
    """Floats order as their bits do, and a maximum of integers vectorises."""
    return np.int32(np.float32(value).view(np.int32) & _MAGNITUDE_BITS)


@leaf
def _weighted_row(search: Shared, fit: Partial, place: int, size: int) -> tuple[Array, np.float32]:
    """Past the support's end, any row with the weight 0."""
    if place >= size:
        return search.rough_gram[0], np.float32(0)
    j = fit.support[place]
    return search.rough_gram[j], np.float32(fit.x[place] * search.norms[j] / fit.length)


@leaf
def _exact_correlation(search: Shared, A: Columns, fit: Partial, size: int, j: int) -> float:
    correlation = columns.column_dot(A, j, fit.y)
    for a in range(size):
        correlation -= fit.x[a] * search.normal.matrix[j, fit.support[a]]
    return correlation


strongest = by_type({Direct: _by_passes, Shared: _by_gram})
"""strongest(search, A, fit, size) is the next atom after `size` of them, and its correlation."""
