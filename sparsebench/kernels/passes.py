"""Passes over the data matrix: products with it, its columns' moments, and gathering columns.

A dense matrix is `stored` C-contiguous: with a row per column if it is column-major, and as it
stands if it is row-major. Each column has its shift taken off as it is read, so a column with a
huge mean keeps its digits and no centred copy is needed. `shifts` is None where all are
0, and `weights`, `roots` and `factors` where all are 1; Numba then compiles no code for them.
"""

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import columns
from sparsebench.kernels.columns import Csc
from sparsebench.kernels.jit import helper, jit, leaf

_TILE_ROWS = 32  # of a row-major matrix, which stay cached while each column is taken from them
_CACHE_LINE = 8  # doubles


@leaf
def _shift(shifts: Array | None, j: int | np.uint64) -> float:
    return 0.0 if shifts is None else shifts[j]


@leaf
def _factor(factors: Array | None, j: int) -> float:
    return 1.0 if factors is None else factors[j]


@helper
def _nonzeros(which: Array, x: Array) -> tuple[Array, Array]:
    """The columns in use and their coefficients, padded with zeros to a multiple of four."""
    used, values, count = np.empty(len(x) + 3, np.int64), np.empty(len(x) + 3), 0
    for t in range(len(x)):
        if x[t] != 0:
            used[count], values[count] = which[t], x[t]
            count += 1
    while count % 4:
        used[count], values[count] = used[0], 0.0
        count += 1
    return used[:count], values[:count]


@jit
def times_by_columns(stored: Array, shifts: Array | None, which: Array, x: Array) -> Array:
    """A[:, which] @ x. Four columns at a time quarter the traffic on the result."""
    used, values = _nonzeros(which, x)
    z = np.zeros(stored.shape[1])
    for t in range(0, len(used), 4):
        e, f, g, h = used[t], used[t + 1], used[t + 2], used[t + 3]
        a, b, c, d = stored[e], stored[f], stored[g], stored[h]
        sa, sb, sc, sd = _shift(shifts, e), _shift(shifts, f), _shift(shifts, g), _shift(shifts, h)
        xa, xb, xc, xd = values[t], values[t + 1], values[t + 2], values[t + 3]
        for i in range(len(z)):
            z[i] += xa * (a[i] - sa) + xb * (b[i] - sb) + xc * (c[i] - sc) + xd * (d[i] - sd)
    return z


@jit
def correlate_by_columns(stored: Array, shifts: Array | None, which: Array, r: Array) -> Array:
    """A[:, which].T @ r. Four columns at a time share the loads of r."""
    count, last = len(which), len(which) - 1
    out = np.empty(count + 3)
    for t in range(0, count, 4):
        e, f = which[t], which[min(t + 1, last)]
        g, h = which[min(t + 2, last)], which[min(t + 3, last)]
        a, b, c, d = stored[e], stored[f], stored[g], stored[h]
        sa, sb, sc, sd = _shift(shifts, e), _shift(shifts, f), _shift(shifts, g), _shift(shifts, h)
        ca = cb = cc = cd = 0.0
        for i in range(len(r)):
            ca += (a[i] - sa) * r[i]
            cb += (b[i] - sb) * r[i]
            cc += (c[i] - sc) * r[i]
            cd += (d[i] - sd) * r[i]
        out[t], out[t + 1], out[t + 2], out[t + 3] = ca, cb, cc, cd
    return out[:count]


@jit
def survey_by_columns(
    stored: Array, shifts: Array | None, weights: Array | None, r: Array
) -> Array:
    """Three rows: each column's product with r, its weighted sum, and its sum of squares."""
    last = len(stored) - 1
    out = np.zeros((3, last + 4))
    for e in range(0, last + 1, 4):
        f, g, h = min(e + 1, last), min(e + 2, last), min(e + 3, last)
        a, b, c, d = stored[e], stored[f], stored[g], stored[h]
        sa, sb, sc, sd = _shift(shifts, e), _shift(shifts, f), _shift(shifts, g), _shift(shifts, h)
        ca = cb = cc = cd = ma = mb = mc = md = qa = qb = qc = qd = 0.0
        for i in range(len(r)):
            ua, ub, uc, ud = a[i] - sa, b[i] - sb, c[i] - sc, d[i] - sd
            w = 1.0 if weights is None else weights[i]
            ca, cb, cc, cd = ca + ua * r[i], cb + ub * r[i], cc + uc * r[i], cd + ud * r[i]
            ma, mb, mc, md = ma + w * ua, mb + w * ub, mc + w * uc, md + w * ud
            qa, qb, qc, qd = qa + w * ua * ua, qb + w * ub * ub, qc + w * uc * uc, qd + w * ud * ud
        out[0, e], out[0, e + 1], out[0, e + 2], out[0, e + 3] = ca, cb, cc, cd
        out[1, e], out[1, e + 1], out[1, e + 2], out[1, e + 3] = ma, mb, mc, md
        out[2, e], out[2, e + 1], out[2, e + 2], out[2, e + 3] = qa, qb, qc, qd
    return out[:, : last + 1]


@jit
def gather_by_columns(
    stored: Array, which: Array, means: Array, factors: Array | None, roots: Array | None, top: int,
    out: Array,
) -> Array:  # fmt: skip
    """Write the rows from `top` on of the centred, scaled columns; return their squared norms."""
    squares, height = np.empty(len(which)), out.shape[1]
    for t in range(len(which)):
        source, target = stored[which[t], top : top + height], out[t]
        mean, factor, total = means[t], _factor(factors, t), 0.0
        for i in range(height):
            value = (source[i] - mean) * (factor if roots is None else factor * roots[i])
            target[i] = value
            total += value * value
        squares[t] = total
    return squares


@jit
def times_by_rows(stored: Array, shifts: Array | None, which: Array, x: Array) -> Array:
    used, values = _nonzeros(which, x)
    n, p = stored.shape
    z, spread = np.empty(n), np.zeros(p)
    for t in range(len(used)):
        spread[used[t]] += values[t]
    for i in range(n):
        row, total = stored[i], 0.0
        if _CACHE_LINE * len(used) > p:  # every cache line is read anyway
            for j in range(p):
                total += (row[j] - _shift(shifts, j)) * spread[j]
        else:
            for t in range(len(used)):
                place = np.uint64(used[t])
                total += (row[place] - _shift(shifts, place)) * values[t]
        z[i] = total
    return z


@jit
def correlate_by_rows(stored: Array, shifts: Array | None, which: Array, r: Array) -> Array:
    n, p = stored.shape
    out, whole = np.zeros(len(which)), np.zeros(p)
    for top in range(0, n, 4):
        e, f, g = min(top + 1, n - 1), min(top + 2, n - 1), min(top + 3, n - 1)
        a, b, c, d = stored[top], stored[e], stored[f], stored[g]
        ra, rb, rc, rd = r[top], r[e] * (top + 1 < n), r[f] * (top + 2 < n), r[g] * (top + 3 < n)
        if _CACHE_LINE * len(which) > p:
            for j in range(p):
                s = _shift(shifts, j)
                whole[j] += ra * (a[j] - s) + rb * (b[j] - s) + rc * (c[j] - s) + rd * (d[j] - s)
        else:
            for t in range(len(which)):
                k = np.uint64(which[t])
                s = _shift(shifts, k)
                out[t] += ra * (a[k] - s) + rb * (b[k] - s) + rc * (c[k] - s) + rd * (d[k] - s)
    for t in range(len(which)):
        out[t] += whole[which[t]]
    return out


@jit
def survey_by_rows(stored: Array, shifts: Array | None, weights: Array | None, r: Array) -> Array:
    n, p = stored.shape
    out = np.zeros((3, p))
    products, sums, squares = out[0], out[1], out[2]
    for top in range(0, n, 2):
        e = min(top + 1, n - 1)
        a, b, ra, rb = stored[top], stored[e], r[top], r[e] * (top + 1 < n)
        wa, wb = (1.0, 1.0) if weights is None else (weights[top], weights[e])
        wb *= top + 1 < n
        for j in range(p):
            u, v = a[j] - _shift(shifts, j), b[j] - _shift(shifts, j)
            products[j] += ra * u + rb * v
            sums[j] += wa * u + wb * v
            squares[j] += wa * u * u + wb * v * v
    return out


@jit
def gather_by_rows(
    stored: Array, which: Array, means: Array, factors: Array | None, roots: Array | None, top: int,
    out: Array,
) -> Array:  # fmt: skip
    squares = np.zeros(len(which))
    for first in range(0, out.shape[1], _TILE_ROWS):
        tile = stored[top + first : top + first + _TILE_ROWS]
        for t in range(len(which)):
            target, j = out[t, first : first + _TILE_ROWS], np.uint64(which[t])
            mean, factor, total = means[t], _factor(factors, t), 0.0
            for i in range(len(target)):
                scale = factor if roots is None else factor * roots[first + i]
                value = (tile[i, j] - mean) * scale
                target[i] = value
                total += value * value
            squares[t] += total
    return squares


@jit
def times_sparse(A: Csc, rows: int, which: Array, x: Array) -> Array:
    z = np.zeros(rows)
    for t in range(len(x)):
        if x[t] != 0:
            columns.column_add(A, which[t], x[t], z)
    return z


@jit
def correlate_sparse(A: Csc, which: Array | None, r: Array) -> Array:
    out = np.empty(len(A.starts) if which is None else len(which))
    for t in range(len(out)):
        out[t] = columns.column_dot(A, t if which is None else which[t], r)
    return out


@jit
def survey_sparse(A: Csc, weights: Array | None, r: Array) -> Array:
    out = np.empty((3, len(A.starts)))
    for j in range(len(A.starts)):
        product = total = square = 0.0
        for t in range(A.starts[j], A.ends[j]):
            value, i = A.values[t], A.rows[t]
            weighted = value if weights is None else weights[i] * value
            product += value * r[i]
            total += weighted
            square += weighted * value
        out[0, j], out[1, j], out[2, j] = product, total, square
    return out


@jit
def gather_sparse(
    A: Csc, which: Array, factors: Array | None, roots: Array | None, values: Array, rows: Array
) -> tuple[Array, Array]:
    """Write the scaled columns end to end. Returns their sums times `roots`, and their squares."""
    sums, squares, place = np.empty(len(which)), np.empty(len(which)), np.uint64(0)
    for slot in range(len(which)):
        factor, total, square = _factor(factors, slot), 0.0, 0.0
        for t in range(A.starts[which[slot]], A.ends[which[slot]]):
            root = 1.0 if roots is None else roots[A.rows[t]]
            value = factor * root * A.values[t]
            values[place], rows[place] = value, A.rows[t]
            place += np.uint64(1)
            total += root * value
            square += value * value
        sums[slot], squares[slot] = total, square
    return sums, squares
