"""The matrix of a regression: its row weights, and its centring and scaling, which stay implicit.

With `standardized`, coefficients and correlations here are those of the scaled columns. With
`centred`, a product with the matrix is right only up to a constant, which the loss's intercept
absorbs, and a vector to correlate must sum to zero.

This class uses only NumPy, since it scores iterates in environments that have nothing else.
`compiled` has the quicker versions that our solvers use.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sparsebench.core.arrays import Array, Matrix, as_dense, is_sparse, read_only

Index = Array | slice
EVERY = slice(None)

_LARGE_MEAN = 100  # standard deviations; products with such a column would lose digits
_CHUNK_ENTRIES, _CHUNK_COLUMNS = 100_000, 16  # a chunk has at least so many of each


class Moments(NamedTuple):
    means: Array  # in the data's units; zero unless the design is centred
    norms: Array  # of the weighted, centred and scaled columns
    factors: Array | None  # what each column is multiplied by


def by_row(factors: Array, values: Array) -> Array:
    """Multiply each entry of a vector, or each row of a matrix."""
    return factors * values if values.ndim == 1 else factors[:, None] * values


class Design:
    def __init__(
        self,
        A: Matrix,
        weights: Array | None = None,
        centred: bool = False,
        standardized: bool = False,
    ) -> None:
        self.A, self.weights, self.centred, self.standardized = A, weights, centred, standardized
        self.n, self.p = A.shape
        self.sparse = is_sparse(A)
        self.is_plain = weights is None and not centred and not standardized
        # A column with a large mean has one of its own entries taken off. A dense column loses it
        # whenever it is read, and a sparse one in the copy `matrix`.
        self.shifts: Array | None = None
        self.matrix = A
        self._moments: Moments | None = None

    @property
    def moments(self) -> Moments:
        if self._moments is None:
            self.survey(read_only(np.zeros(self.n)))
        assert self._moments is not None
        return self._moments

    @property
    def factors(self) -> Array | None:
        return self.moments.factors if self.standardized else None

    @property
    def total_weight(self) -> float:
        return self.n if self.weights is None else float(self.weights.sum())

    def survey(self, r: Array) -> Array:
        """`correlate`, which also finds the columns' moments if they are not yet known."""
        if self._moments is not None or r.ndim > 1:
            return self.correlate(r)
        c, sums, squares = self._sums(r)
        means = np.zeros(self.p)
        if self.centred:
            total = self.total_weight
            large = sums * (sums / total) > squares * (1 - _LARGE_MEAN**-2.0)
            if large.any():
                means = self._shift(np.flatnonzero(large))
                c, sums, squares = self._sums(r)
            means = means + sums / total
            squares = np.maximum(squares - sums * (sums / total), 0.0)
        about_mean = norms = np.sqrt(squares)
        if self.standardized and not self.centred:
            about_mean = type(self)(self.A, self.weights, centred=True).moments.norms
        factors = self.adopt(means, norms, about_mean).factors
        return c if factors is None else c * factors

    def adopt(self, means: Array, norms: Array, norms_about_mean: Array) -> Moments:
        """Set the moments from those of the columns before scaling."""
        factors = None
        if self.standardized:
            deviations = norms_about_mean / np.sqrt(self.total_weight)
            factors = 1 / np.where(deviations > 0, deviations, 1.0)
            norms = norms * factors
        self._moments = Moments(means, norms, factors)
        return self._moments

    def times(self, columns: Index, x: Array) -> Array:
        """The product of these columns with x, which is a vector or has a column per task."""
        factors = None if self.is_plain else self.moments.factors
        return self._times(columns, x if factors is None else by_row(factors[columns], x))

    def correlate(self, r: Array, columns: Index = EVERY) -> Array:
        """The products of these columns with r, which already has the weights in it."""
        factors = None if self.is_plain else self.moments.factors
        c = self._correlate(r, columns)
        return c if factors is None else by_row(factors[columns], c)

    def explicit(self, columns: Index = EVERY, weights: Array | None = None) -> Array:
        """A dense copy of these columns: centred, scaled, and times the roots of the weights."""
        weights = self.weights if weights is None else weights
        block = np.array(as_dense(self.A[:, columns]), order="F")
        if self.centred:
            block -= block[self._reference_row()].copy()
            block -= np.average(block, axis=0, weights=weights)
        if self.factors is not None:
            block *= self.factors[columns]
        if weights is not None:
            block *= np.sqrt(weights)[:, None]
        return block

    def _reference_row(self) -> int:
        return 0 if self.weights is None else int(self.weights.argmax())

    def _shift(self, columns: Array) -> Array:
        """A constant column becomes exactly zero."""
        self.shifts = np.zeros(self.p)
        self.shifts[columns] = as_dense(self.A[[self._reference_row()]])[0, columns]
        if self.sparse:
            like: Any = type(self.A)
            self.matrix = (self.A - like(np.ones((self.n, 1))) @ like(self.shifts[None])).tocsc()
            self.matrix.sort_indices()
        return self.shifts

    def _chunks(self, columns: Index) -> Iterator[tuple[slice, Array]]:
        """Shifted copies of dense columns, a few at a time, each with its place among them."""
        columns, width = np.arange(self.p)[columns], max(_CHUNK_ENTRIES // self.n, _CHUNK_COLUMNS)
        for start in range(0, len(columns), width):
            part = columns[start : start + width]
            block = self.A[:, part]
            if self.shifts is not None:
                block -= self.shifts[part]
            yield slice(start, start + width), block

    def _sums(self, r: Array) -> Array:
        """Three rows: each column's product with r, its weighted sum and its sum of squares."""
        weights = np.ones(self.n) if self.weights is None else self.weights
        if self.sparse:
            squares = weights @ self.matrix.power(2)
            return np.array([r @ self.matrix, weights @ self.matrix, squares])
        sums = np.empty((3, self.p))
        for place, block in self._chunks(EVERY):
            sums[:, place] = r @ block, weights @ block, weights @ (block * block)
        return sums

    def _is_read_in_chunks(self, columns: Index) -> bool:
        """Otherwise one product with the whole matrix is quicker than picking the columns out."""
        if self.sparse:
            return False
        if self.shifts is not None:
            return True
        few = not isinstance(columns, slice) and 3 * len(columns) < self.p
        return few and bool(self.A.flags.f_contiguous) and self.A.size > 50_000

    def _times(self, columns: Index, x: Array) -> Array:
        if self._is_read_in_chunks(columns):
            z = np.zeros((self.n, *x.shape[1:]))
            for place, block in self._chunks(columns):
                z += block @ x[place]
            return z
        if self.sparse and 8 * len(x) < self.p:
            return np.asarray(self.matrix[:, columns] @ x)
        spread = np.zeros((self.p, *x.shape[1:]))
        spread[columns] = x
        return np.asarray(self.matrix @ spread if self.sparse else (spread.T @ self.A.T).T)

    def _correlate(self, r: Array, columns: Index) -> Array:
        if self._is_read_in_chunks(columns):
            parts = [block.T @ r for _, block in self._chunks(columns)]
            return np.concatenate(parts) if parts else r[:0]
        if self.sparse and not isinstance(columns, slice) and 2 * len(columns) < self.p:
            return np.asarray(self.matrix[:, columns].T @ r)
        return np.asarray(self.matrix.T @ r if self.sparse else (r.T @ self.A).T)[columns]
