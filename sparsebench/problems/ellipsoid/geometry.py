"""The weighted mean and scatter of points, and distances in the metric they define.

Nothing here squares the condition number or copies the points, and the centre is held as a data
point plus an offset, so clouds that are thin or far from the origin keep their digits.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import blas, cholesky, vectors
from sparsebench.kernels.jit import exact_jit, helper, jit

_BLOCK_ENTRIES, _LEAST_BLOCK_ROWS = 4096, 128  # of the points whose leverages are found together
_FOLDED_ROWS = 512  # that are taken into R at a time


class Frame(NamedTuple):
    """The scatter is S = RᵀR, about the centre points[0] + offset."""

    offset: Array
    R: Array
    inverse: Array  # of R


@jit
def frame_of(points: Array, chosen: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The fields of a Frame, for weights that sum to 1, by a QR factorisation in blocks."""
    d, anchor = points.shape[1], points[0]
    offset, R = np.zeros(d), np.zeros((d, d))
    for t in range(len(chosen)):
        for j in range(d):
            offset[j] += weights[t] * (points[chosen[t], j] - anchor[j])
    height = min(len(chosen), _FOLDED_ROWS)
    block = np.empty((d, height))
    for top in range(0, len(chosen), height):
        count = min(height, len(chosen) - top)
        for t in range(count):
            root, point = math.sqrt(weights[top + t]), points[chosen[top + t]]
            for j in range(d):
                block[j, t] = root * difference(point[j], anchor[j], offset[j])
        # Householder reflections fold the block into R.
        for i in range(d):
            column = block[i, :count]
            squared = vectors.dot(column, column)
            if squared == 0:
                continue
            old, new = R[i, i], math.sqrt(R[i, i] ** 2 + squared)
            for j in range(i + 1, d):
                other = block[j, :count]
                above = (old * R[i, j] + vectors.dot(column, other)) / new
                vectors.add(-(R[i, j] + above) / (old + new), column, other)
                R[i, j] = above
            R[i, i] = new
    return offset, R, cholesky.invert(R)


@exact_jit
def difference(value: float, anchor: float, offset: float) -> float:
    """In this order, which reordering for speed would not keep."""
    return (value - anchor) - offset


@helper
def _centre(flat: Array, anchors: Array, offsets: Array, out: Array) -> None:
    for t in range(len(flat)):
        out[t] = difference(flat[t], anchors[t], offsets[t])


@jit
def leverages(points: Array, offset: Array, inverse: Array, out: Array) -> None:
    """wᵢ = 1 + (yᵢ - c)ᵀS⁻¹(yᵢ - c), which is xᵢᵀM⁻¹xᵢ for the lifted points."""
    m, d = points.shape
    height = min(m, max(_BLOCK_ENTRIES // d, _LEAST_BLOCK_ROWS))
    anchors, offsets = np.empty(height * d), np.empty(height * d)
    for t in range(height):
        for j in range(d):
            anchors[t * d + j], offsets[t * d + j] = points[0, j], offset[j]
    centred, images, flat = np.empty((height, d)), np.empty((d, height)), points.reshape(-1)
    for top in range(0, m, height):
        count = min(height, m - top)
        _centre(flat[top * d : (top + count) * d], anchors, offsets, centred.reshape(-1))
        blas.times_triangle(inverse, centred[:count], True, images[:, :count])
        sums = out[top : top + count]
        sums[:] = 1.0
        for j in range(d):
            row = images[j]
            for t in range(count):
                sums[t] += row[t] ** 2


@jit
def leverages_in_plane(points: Array, offset: Array, inverse: Array, out: Array) -> None:
    """`leverages` for d = 2, where a matrix product is mostly overhead."""
    flat, a, b, c = points.reshape(-1), inverse[0, 0], inverse[0, 1], inverse[1, 1]
    anchor_x, anchor_y, offset_x, offset_y = flat[0], flat[1], offset[0], offset[1]
    for i in range(len(out)):
        x = difference(flat[2 * i], anchor_x, offset_x)
        y = difference(flat[2 * i + 1], anchor_y, offset_y)
        out[i] = 1 + (a * x) ** 2 + (b * x + c * y) ** 2


@jit
def lifted(points: Array, chosen: Array, offset: Array, inverse: Array) -> Array:
    """The chosen points as columns, whitened by the frame, over a row of ones."""
    d = points.shape[1]
    centred, columns = np.empty((len(chosen), d)), np.ones((d + 1, len(chosen)))
    for t in range(len(chosen)):
        _centre(points[chosen[t]], points[0], offset, centred[t])
    blas.times_triangle(inverse, centred, True, columns[:d])
    return columns


@jit
def whiten(X: Array, u: Array, R: Array, Z: Array, w: Array) -> float:
    """Factor M = X diag(u) Xᵀ into R; set Z = R⁻ᵀX and the leverages w. Returns ln det M."""
    n, m = X.shape
    used = 0
    for t in range(m):
        if u[t] > 0:
            root = math.sqrt(u[t])
            for j in range(n):
                Z[j, used] = root * X[j, t]
            used += 1
    blas.rank_update(Z[:, :used], False, 1.0, 0.0, R)
    if not blas.factorise(R):
        return -np.inf
    blas.times_triangle(cholesky.invert(R), X, False, Z)
    w[:] = 0.0
    log_det = 0.0
    for j in range(n):
        log_det += 2 * math.log(R[j, j])
        row = Z[j]
        for t in range(m):
            w[t] += row[t] ** 2
    return log_det


@jit
def kumar_yildirim(X: Array) -> Array:
    """Weights on the two extremes along each of d directions, orthogonal to the earlier pairs."""
    d, m = len(X) - 1, X.shape[1]
    free, heights, u = np.eye(d), np.empty(m), np.zeros(m)  # `free` projects onto what is left
    span, pair = np.empty(d), np.empty(d)
    for _ in range(d):
        widest = 0
        for j in range(d):
            widest = j if free[j, j] > free[widest, widest] else widest
        blas.matvec(X[:d], True, free[widest], heights)
        high = low = 0
        for t in range(m):
            if heights[t] > heights[high]:
                high = t
            if heights[t] < heights[low]:
                low = t
        u[high] = u[low] = 1.0
        for j in range(d):
            pair[j] = X[j, high] - X[j, low]
        blas.matvec(free, False, pair, span)
        squared = vectors.dot(span, span)
        for j in range(d):
            vectors.add(-span[j] / squared, span, free[j])
    return u / u.sum()


@jit
def elimination_level(excess: float, n: int) -> float:
    """A leverage below this cannot be in the optimal support (Harman & Pronzato 2007)."""
    delta = max(excess, 0.0)
    root = math.sqrt(delta * (n - 1) + (delta * n) ** 2 / 4)
    return n * (1 + delta) / (1 + delta * n / 2 + root) * (1 - 1e-9)  # the same, without cancelling
