"""Gram matrices of dense and of sparse columns."""

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import blas
from sparsebench.kernels.columns import Csc
from sparsebench.kernels.jit import jit

_BAND_ENTRIES = 16_000
_ROWS_PER_SUM = 4096  # a single-precision sum this long is then added up in double
_COLUMNS_PER_PART = 256  # a product this wide runs at full speed, and needs little fresh memory


@jit
def add_band(stored: Array, by_rows: bool, start: int, stop: int, G: Array) -> None:
    """Add the products over these rows of A, stored by rows or by columns, to G's upper half."""
    blas.rank_update(
        stored[start:stop, :] if by_rows else stored[:, start:stop], by_rows, 1.0, 1.0, G
    )


@jit
def mirror(G: Array) -> None:
    blas.mirror(G, 0)


@jit
def extend_dense(copy: Array, start: int, G: Array) -> None:
    """Fill the rows and columns of G from `start` on. `copy` has a row per column."""
    size, n = copy.shape
    part = np.empty((min(size - start, _COLUMNS_PER_PART), size), copy.dtype)
    height = _ROWS_PER_SUM if copy.itemsize == 4 else n
    for top in range(0, n, height):
        for first in range(start, size, _COLUMNS_PER_PART):
            last = min(first + _COLUMNS_PER_PART, size)
            old, new = copy[:first, top : top + height], copy[first:last, top : top + height]
            if first:
                blas.matmul(new, False, old, True, part[: last - first, :first])
            corner = part[: last - first, first:last]
            blas.rank_update(new, False, 1.0, 0.0, corner)
            blas.mirror(corner, 0)
            for a in range(first, last):
                source, target = part[a - first], G[a, : a + 1]
                for b in range(len(target)):
                    target[b] = source[b] + (target[b] if top else 0.0)
    blas.mirror(G[:size, :size].T, start)


@jit
def centre(G: Array, start: int, offsets: Array) -> None:
    """Take offsets offsetsᵀ off the rows and columns of G from `start` on."""
    for a in range(len(offsets)):
        for b in range(start if a < start else 0, len(offsets)):
            G[a, b] -= offsets[a] * offsets[b]


@jit
def extend_sparse(A: Csc, n_rows: int, start: int, G: Array) -> None:
    """Fill the rows and columns of G from `start` on, at one product per pair of entries in a row.

    The matrix is transposed a band of rows at a time, so that the band stays in cache.
    """
    size, one, entries = len(A.starts), np.uint64(1), 0
    for j in range(size):
        entries += np.int64(A.ends[j] - A.starts[j])  # type: ignore[assignment]
        if j >= start:
            G[j, : j + 1] = 0.0
    height = min(n_rows, 1 + n_rows * max(_BAND_ENTRIES, 16 * size) // max(entries, 1))
    cursors, bounds = np.empty(size, np.uint64), np.empty(height + 1, np.uint64)
    for j in range(size):
        cursors[j] = A.starts[j]
    slots, values = np.empty(0, np.uint32), np.empty(0)
    for top in range(0, n_rows, height):
        first, bottom = np.uint64(top), np.uint64(min(top + height, n_rows))
        bounds[:] = 0
        for j in range(size):
            t, end = cursors[j], A.ends[j]
            while t < end and A.rows[t] < bottom:
                bounds[A.rows[t] - first + one] += one
                t += one
        for i in range(height):
            bounds[i + 1] += bounds[i]
        if bounds[height] > len(slots):
            slots, values = (
                np.empty(2 * np.int64(bounds[height]), np.uint32),
                np.empty(2 * np.int64(bounds[height])),
            )
        for j in range(size):
            t, end = cursors[j], A.ends[j]
            while t < end and A.rows[t] < bottom:
                place = bounds[A.rows[t] - first]
                slots[place], values[place] = j, A.values[t]
                bounds[A.rows[t] - first] = place + one
                t += one
            cursors[j] = t
        for i in range(height):
            low, high = bounds[i - 1] if i else np.uint64(0), bounds[i]
            # Two entries at a time share the loads of those before them.
            while high > low + one and slots[high - one - one] >= start:
                high -= one + one
                u, v = values[high], values[high + one]
                row_u, row_v = G[slots[high]], G[slots[high + one]]
                for s in range(low, high + one):
                    row_u[slots[s]] += u * values[s]
                    row_v[slots[s]] += v * values[s]
                row_v[slots[high + one]] += v * v
            if high > low and slots[high - one] >= start:
                u, row_u = values[high - one], G[slots[high - one]]
                for s in range(low, high):
                    row_u[slots[s]] += u * values[s]
    blas.mirror(G[:size, :size].T, start)
