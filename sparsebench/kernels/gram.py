"""Gram matrices of dense columns."""

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import blas
from sparsebench.kernels.jit import jit

NARROW = 24  # columns
_NARROW_ROWS = 2048
_ROWS_PER_SUM = 4096  # a single-precision sum this long is then added up in double
_COLUMNS_PER_PART = 768  # a product this wide runs at full speed, and needs little fresh memory


@jit
def add_band(stored: Array, by_rows: bool, start: int, stop: int, G: Array) -> None:
    """Add the products over these rows of A, stored by rows or by columns, to G's upper half."""
    blas.rank_update(
        stored[start:stop, :] if by_rows else stored[:, start:stop], by_rows, 1.0, 1.0, G
    )


@jit
def add_narrow_band(stored: Array, start: int, stop: int, G: Array) -> None:
    """`add_band` for a few columns, stored by columns, on which BLAS is slow."""
    last = len(stored) - 1
    for top in range(start, stop, _NARROW_ROWS):
        bottom = min(top + _NARROW_ROWS, stop)
        for i in range(0, last + 1, 3):
            a, b = stored[i, top:bottom], stored[min(i + 1, last), top:bottom]
            c = stored[min(i + 2, last), top:bottom]
            for j in range(i, last + 1, 3):
                d, e = stored[j, top:bottom], stored[min(j + 1, last), top:bottom]
                f = stored[min(j + 2, last), top:bottom]
                ad = ae = af = bd = be = bf = cd = ce = cf = 0.0
                for k in range(len(a)):
                    ad, ae, af = ad + a[k] * d[k], ae + a[k] * e[k], af + a[k] * f[k]
                    bd, be, bf = bd + b[k] * d[k], be + b[k] * e[k], bf + b[k] * f[k]
                    cd, ce, cf = cd + c[k] * d[k], ce + c[k] * e[k], cf + c[k] * f[k]
                for t, total in enumerate((ad, ae, af, bd, be, bf, cd, ce, cf)):
                    if i + t // 3 <= last and j + t % 3 <= last:
                        G[i + t // 3, j + t % 3] += total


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
