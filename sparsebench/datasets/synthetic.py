"""Seeded generators. Each takes a NumPy generator, then the parameters that a config may set.

None calls BLAS, whose rounding differs between machines.
"""

import math
from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval
from numpy.random import Generator

from sparsebench.core import limits
from sparsebench.core.arrays import Array, Matrix, column_norms, is_sparse
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError
from sparsebench.core.parameters import Count, Fraction, Natural, NonNegative, Positive

Correlation = Annotated[float, Interval(gt=-1, lt=1)]


def _normal(rng: Generator, rows: int, columns: int) -> Array:
    limits.require_dense(rows * columns, f"a {rows:,} × {columns:,} matrix", "make it smaller")
    return rng.standard_normal((rows, columns))


def _correlated(rng: Generator, n: int, p: int, rho: float) -> Array:
    columns = _normal(rng, p, n)
    columns[1:] *= math.sqrt(1 - rho**2)
    for j in range(1, p):
        columns[j] += rho * columns[j - 1]
    return columns.T


def _default_k(n: int, p: int) -> int:
    return max(min(n, p) // 10, 1)


def _support(rng: Generator, p: int, k: int, what: str = "columns") -> Array:
    if k > p:
        raise InputError(f"k = {k} non-zeros do not fit in {p} {what}")
    return np.sort(rng.permutation(p)[:k])


def _signal(A: Matrix, support: Array, values: Array) -> tuple[Array, Array]:
    truth = np.zeros(A.shape[1])
    truth[support] = values
    return truth, A @ truth if is_sparse(A) else (A[:, support] * values).sum(axis=1)


def _regression(rng: Generator, A: Matrix, k: int | None, snr: float) -> Data:
    k = _default_k(*A.shape) if k is None else k
    truth, clean = _signal(A, _support(rng, A.shape[1], k), rng.standard_normal(k))
    return _with_noise(rng, A, truth, clean, snr)


def _with_noise(rng: Generator, A: Matrix, truth: Array, clean: Array, snr: float) -> Data:
    sigma = math.sqrt(np.mean(clean**2)) / snr or 1.0
    return Data(A, clean + sigma * rng.standard_normal(clean.shape), truth, sigma)


def gaussian(
    rng: Generator, *, n: Count = 100, p: Count = 200, k: Natural | None = None, snr: Positive = 3.0
) -> Data:
    """Independent normal entries; k normal coefficients (a tenth of min(n, p)); ‖Ax‖/‖e‖ ≈ snr."""
    return _regression(rng, _normal(rng, p, n).T, k, snr)


def correlated(
    rng: Generator,
    *,
    n: Count = 100,
    p: Count = 200,
    rho: Correlation = 0.6,
    k: Natural | None = None,
    snr: Positive = 3.0,
) -> Data:
    """As `gaussian`, but columns i and j have correlation rho^|i - j|."""
    return _regression(rng, _correlated(rng, n, p, rho), k, snr)


def grouped(
    rng: Generator,
    *,
    n: Count = 100,
    p: Count = 200,
    size: Count = 5,
    rho: Correlation = 0.6,
    k: Natural | None = None,
    snr: Positive = 3.0,
) -> Data:
    """As `correlated`, but the non-zeros fill k groups of `size` neighbouring columns."""
    A, count = _correlated(rng, n, p, rho), math.ceil(p / size)
    k = max(min(n, p) // (10 * size), 1) if k is None else k
    support = np.flatnonzero(np.isin(np.arange(p) // size, _support(rng, count, k, "groups")))
    return _with_noise(rng, A, *_signal(A, support, rng.standard_normal(len(support))), snr)


def multitask(
    rng: Generator,
    *,
    n: Count = 100,
    p: Count = 200,
    tasks: Count = 10,
    rho: Correlation = 0.0,
    k: Natural | None = None,
    snr: Positive = 3.0,
) -> Data:
    """As `correlated`, but y has a column for each task, and all tasks use the same k columns."""
    A, support = _correlated(rng, n, p, rho), _support(rng, p, _default_k(n, p) if k is None else k)
    limits.require_dense((n + p) * tasks, f"{tasks:,} tasks", "ask for fewer")
    truth = np.zeros((p, tasks))
    truth[support] = rng.standard_normal((len(support), tasks))
    return _with_noise(rng, A, truth, np.einsum("ij,jt->it", A[:, support], truth[support]), snr)


def two_classes(
    rng: Generator,
    *,
    n: Count = 100,
    p: Count = 200,
    size: Count = 1,
    rho: Correlation = 0.6,
    k: Natural | None = None,
    snr: Positive = 3.0,
    share: Annotated[float, Interval(gt=0, lt=1)] = 0.5,
) -> Data:
    """As `grouped`, but y is +1 on the `share` of rows where it was largest, and else -1."""
    data = grouped(rng, n=n, p=p, size=size, rho=rho, k=k, snr=snr)
    return Data(data.A, np.where(data.target > np.quantile(data.target, 1 - share), 1.0, -1.0))


def sparse_text(
    rng: Generator,
    *,
    n: Count = 1000,
    p: Count = 10_000,
    density: Fraction = 0.005,
    k: Natural | None = None,
    snr: Positive = 3.0,
) -> Data:
    """Sparse word counts with Zipf's frequencies and unit rows; repeats lower `density` a little."""
    from scipy import sparse

    words = max(round(density * p), 1)
    limits.require_dense(4 * n * words + 2 * p, "drawing the words", "lower n or density")
    weights = 1 / (np.arange(p) + 10.0)
    counts = rng.multinomial(n * words, weights / weights.sum())
    rows = rng.integers(n, size=n * words, dtype=np.int32)
    A = sparse.csc_matrix((np.ones(n * words), rows, np.append(0, counts.cumsum())), shape=(n, p))
    A.sum_duplicates()
    A.data /= np.sqrt(np.bincount(A.indices, A.data**2, n))[A.indices]
    return _regression(rng, A, k, snr)


def sparse_signal(
    rng: Generator,
    *,
    n: Count = 30,
    p: Count = 50,
    k: Natural = 5,
    sigma: NonNegative = 0.1,
    matrix: Literal["uniform", "gaussian"] = "uniform",
    delta: Positive | None = None,
    rho: Fraction | None = None,
) -> Data:
    """Unit columns, k coefficients ±U[1, 2], noise sigma; delta and rho set n = δp and k = ρn."""
    n = n if delta is None else max(round(delta * p), 1)
    k = k if rho is None else max(round(rho * n), 1)
    limits.require_dense(n * p, f"a {n:,} × {p:,} matrix", "make it smaller")
    A = (rng.uniform(-1, 1, (p, n)) if matrix == "uniform" else rng.standard_normal((p, n))).T
    A /= column_norms(A)
    draws = rng.uniform(-1, 1, k)
    truth, clean = _signal(A, _support(rng, p, k), draws + np.copysign(1, draws))
    return Data(A, clean + sigma * rng.standard_normal(n), truth, sigma)


def noisy_arc(
    rng: Generator,
    *,
    m: Count = 50,
    degrees: Positive = 180.0,
    noise: NonNegative = 0.1,
    radius: Positive = 3.0,
    center: tuple[float, float] = (2.0, 2.0),
    x: list[float] | None = None,
) -> Data:
    """m points evenly along the top of a circle, or at the abscissas x, plus normal noise."""
    if x is None:
        shifts = _normal(rng, m, 2)
        angles = np.radians(degrees) * ((np.arange(m) + 0.5) / m - 0.5)
        offsets = radius * np.column_stack([np.sin(angles), np.cos(angles)])
    else:
        shifts, across = _normal(rng, len(x), 2), np.array(x) - center[0]
        if (np.abs(across) > radius).any():
            raise InputError("every x must lie within `radius` of the centre")
        offsets = np.column_stack([across, np.sqrt(radius**2 - across**2)])
    return Data(center + offsets + noise * shifts, truth=np.array([*center, radius]))


def plane_cloud(rng: Generator, *, m: Count = 100) -> Data:
    """m plane points, each coordinate 3 N(0, 1) + 5 U[0, 1)."""
    return Data(3 * _normal(rng, m, 2) + 5 * rng.random((m, 2)))


def gaussian_cloud(rng: Generator, *, m: Count = 1000, d: Count = 2) -> Data:
    """m standard normal points in d dimensions."""
    return Data(_normal(rng, m, d))


def heavy_tailed(rng: Generator, *, m: Count = 1000, d: Count = 2, df: Positive = 3.0) -> Data:
    """m points from the multivariate Student distribution with df degrees of freedom."""
    return Data(_normal(rng, m, d) / np.sqrt(rng.chisquare(df, (m, 1)) / df))


def thin_shell(
    rng: Generator, *, m: Count = 1000, d: Count = 2, thickness: Fraction = 0.001
) -> Data:
    """m points just inside the unit sphere, so that nearly all are almost on the boundary."""
    points = _normal(rng, m, d)
    return Data(points * ((1 - thickness * rng.random(m)) / column_norms(points.T))[:, None])


GENERATORS: dict[str, Callable[..., Data]] = {
    generator.__name__.replace("_", "-"): generator
    for generator in (
        gaussian, correlated, grouped, multitask, two_classes, sparse_text, sparse_signal, noisy_arc,
        plane_cloud, gaussian_cloud, heavy_tailed, thin_shell,
    )
}  # fmt: skip
