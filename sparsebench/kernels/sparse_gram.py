"""Gram matrices of sparse columns: by strips for a few full columns, and by rows for many."""

import math

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import blas, lanes
from sparsebench.kernels.columns import Csc
from sparsebench.kernels.jit import jit

_BAND_ENTRIES = 16_000
_BAND_ENTRIES_PER_COLUMN = 16  # at least, since each band visits every column
_STRIP_ROWS = 2048
# Rough nanoseconds.
_PASSING_COST = 0.9  # of an entry over a strip
_VISIT_COST = 25  # of coming to a column in a band
_SPREADING_COST = 1.5  # of an entry into a strip
_ROW_COST, _ENTRY_COST, _PAIR_COST = 15.0, 3.5, 0.5  # when going by rows


def _costs(A: Csc, n_rows: int, start: int) -> tuple[float, float, float]:
    """By rows; by strips with the old columns passing over the new; and the other way round."""
    size, lengths = len(A.starts), A.ends - A.starts
    old, new = float(lengths[:start].sum()), float(lengths[start:].sum())
    share = 1 - (old / (old + new or 1)) ** 2
    per_entry = _ENTRY_COST + _PAIR_COST * share * (old + new) / n_rows
    by_rows = _ROW_COST * n_rows + (old + new) * per_entry
    visit = _VISIT_COST * math.ceil(n_rows / _STRIP_ROWS)
    pass_old = _PASSING_COST * old + visit * start
    pass_new = _PASSING_COST * new + visit * (size - start)
    old_strips, new_strips = math.ceil(start / lanes.WIDTH), math.ceil((size - start) / lanes.WIDTH)
    # From the fullest column down, a strip is passed by about a third of the new entries.
    corner = _SPREADING_COST * new + pass_new * (new_strips + 2) / 3
    over_new = _SPREADING_COST * new + new_strips * pass_old
    over_old = _SPREADING_COST * old + old_strips * pass_new
    return by_rows, corner + over_new, corner + over_old


def cost(A: Csc, n_rows: int, start: int) -> float:
    return min(_costs(A, n_rows, start))


def extend(A: Csc, n_rows: int, start: int, G: Array) -> None:
    """Fill the rows and columns of G from `start` on."""
    by_rows, over_new, over_old = _costs(A, n_rows, start)
    if by_rows < min(over_new, over_old):
        _extend_by_rows(A, n_rows, start, G)
        return
    old, new = np.arange(start), start + np.argsort((A.ends - A.starts)[start:])[::-1]
    if over_new <= over_old:
        _by_strips(A, n_rows, new, np.concatenate((new, old)), True, G)
    else:
        _by_strips(A, n_rows, new, new, True, G)
        _by_strips(A, n_rows, old, new, False, G)


@jit
def _by_strips(A: Csc, n_rows: int, spread: Array, passing: Array, same: bool, G: Array) -> None:
    """Spread columns side by side in a dense strip, and pass each of the others down it.

    The strip holds a band of rows at a time, and stays in cache. If `passing` starts with the
    `same` columns, those of earlier strips are left out.
    """
    strip, one = np.zeros((min(_STRIP_ROWS, n_rows), lanes.WIDTH)), np.uint64(1)
    cursors, sums = np.empty(len(passing), np.uint64), np.empty((len(passing), lanes.WIDTH))
    firsts, lasts = np.empty(lanes.WIDTH, np.uint64), np.empty(lanes.WIDTH, np.uint64)
    values, rows = A.values, A.rows
    for left in range(0, len(spread), lanes.WIDTH):
        lane_columns, skipped = spread[left : left + lanes.WIDTH], left if same else 0
        for b, j in enumerate(lane_columns):
            lasts[b] = A.starts[j]
        for a in range(skipped, len(passing)):
            cursors[a], sums[a] = A.starts[passing[a]], 0.0
        for top in range(0, n_rows, _STRIP_ROWS):
            first, bottom = np.uint64(top), np.uint64(top + _STRIP_ROWS)
            for b, j in enumerate(lane_columns):
                t = firsts[b] = lasts[b]
                while t < A.ends[j] and rows[t] < bottom:
                    strip[rows[t] - first, b] = values[t]
                    t += one
                lasts[b] = t
            for a in range(skipped, len(passing)):
                t, end, total = cursors[a], A.ends[passing[a]], lanes.load(sums, a)
                while t < end and rows[t] < bottom:
                    total = lanes.add(total, values[t], lanes.load(strip, rows[t] - first))
                    t += one
                cursors[a] = t
                lanes.store(sums, a, total)
            for b in range(len(lane_columns)):
                for t in range(firsts[b], lasts[b]):
                    strip[rows[t] - first, b] = 0.0
        for a in range(skipped, len(passing)):
            for b, j in enumerate(lane_columns):
                G[passing[a], j] = G[j, passing[a]] = sums[a, b]


@jit
def _extend_by_rows(A: Csc, n_rows: int, start: int, G: Array) -> None:
    """At one product per pair of entries in a row.

    The matrix is transposed a band of rows at a time, so that the band stays in cache.
    """
    size, one, entries = len(A.starts), np.uint64(1), 0
    for j in range(size):
        entries += np.int64(A.ends[j] - A.starts[j])  # type: ignore[assignment]
        if j >= start:
            G[j, : j + 1] = 0.0
    band_entries = max(_BAND_ENTRIES, _BAND_ENTRIES_PER_COLUMN * size)
    height = min(n_rows, 1 + n_rows * band_entries // max(entries, 1))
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


@jit
def centre(G: Array, start: int, offsets: Array) -> None:
    """Take offsets offsetsᵀ off the rows and columns of G from `start` on."""
    for a in range(len(offsets)):
        for b in range(start if a < start else 0, len(offsets)):
            G[a, b] -= offsets[a] * offsets[b]
