"""Vector loops. On short vectors they beat a BLAS call, and they compile faster than NumPy's."""

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels.jit import helper, leaf


@leaf
def dot(a: Array, b: Array) -> float:
    """Over the length of `b`, in its precision."""
    total = b.dtype.type(0)
    for i in range(len(b)):
        total += a[i] * b[i]
    return float(total)


@leaf
def add(alpha: float, a: Array, out: Array) -> None:
    """out += alpha a, over the length of `out`."""
    factor = out.dtype.type(alpha)
    for i in range(len(out)):
        out[i] += factor * a[i]


@leaf
def copy(a: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = a[i]


@leaf
def remove(a: Array, position: int, size: int) -> None:
    """Close the gap that entry `position` leaves among the first `size`."""
    tail = a[position:size]
    for i in range(len(tail) - 1):
        tail[i] = tail[i + 1]


@helper
def count_from(start: int, size: int) -> Array:
    """So many consecutive integers."""
    integers = np.empty(size, np.int64)
    for i in range(size):
        integers[i] = start + i
    return integers
