"""The working set's columns, for each way of storing A, and what working on them costs.

Costs are rough nanoseconds on one core. Only their ratios matter, and they are constants, so the
solver takes the same decisions on every machine.
"""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, Matrix, is_sparse, read_only
from sparsebench.kernels import blas, columns, threads, vectors
from sparsebench.kernels.columns import Columns, Csc
from sparsebench.kernels.jit import jit
from sparsebench.problems.regression.gram import full_gram

_WORTH_BORROWING, _WORTH_A_THREAD = 25_000, 300_000
_SINGLE_FROM_ROWS = 400
_SINGLE_RANGE = 1e-24, 1e24  # of squared norms
_ROWS_PER_SUM = 4096  # a single-precision sum this long is then added up in double


class Panel(ABC):
    single = False
    threads = 1
    can_saturate = False  # whether the support may well grow to the number of rows
    pass_cost: float
    column_cost = 100.0  # of taking a typical column in

    def __init__(self, A: Matrix, y: Array) -> None:
        self.A = A
        self.n, self.p = A.shape
        self.y = read_only(y)
        self.residual = np.empty(self.n)

    def using_threads(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    @abstractmethod
    def evaluate(self, members: Array, x: Array, c: Array) -> float:
        """Set c = Aᵀr over all columns and return ‖r‖², in double precision."""

    def evaluate_many(self, members: Array, X: Array) -> tuple[Array, Array]:
        C = np.empty((len(X), self.p))
        return C, np.array([self.evaluate(members, x, c) for x, c in zip(X, C, strict=True)])

    @abstractmethod
    def load(self, members: Array, start: int, diagonal: Array) -> None:
        """Take in members[start:], and set their squared norms."""

    def keep(self, kept: Array, members: Array) -> None:  # noqa: B027
        """Retain the slots `kept`, which now hold `members`."""

    @abstractmethod
    def extend_gram(self, members: Array, start: int, G: Array) -> None: ...

    def columns(self) -> Columns:
        raise NotImplementedError

    def sweep_cost(self, size: int) -> float:
        return np.inf

    def gram_cost(self, start: int, size: int) -> float:
        return 0.0


class DensePanel(Panel):
    """A compact copy, in single precision where that halves a cost that matters."""

    def __init__(self, A: Array, y: Array, single: bool) -> None:
        super().__init__(A, y)
        self.row_major = not A.flags.f_contiguous
        self.stored = read_only(A if self.row_major else A.T)
        self.single = single and self.n >= _SINGLE_FROM_ROWS
        self.pass_cost, self.column_cost = 0.25 * A.size, 50.0 + self.n
        self._may_borrow = self.pass_cost > _WORTH_BORROWING
        self.can_saturate = self.p > 1.5 * self.n
        self.copy = np.empty((0, self.n), np.float32)

    def using_threads(self) -> contextlib.AbstractContextManager[Any]:
        return self._borrow() if self._may_borrow else super().using_threads()

    @contextlib.contextmanager
    def _borrow(self) -> Iterator[None]:
        with threads.borrowed() as self.threads:
            yield
        self._may_borrow, self.threads = self.threads > 1, 1  # asking again would only cost time

    def _split(self, start: int, stop: int, cost: float, power: int = 1) -> list[int]:
        return threads.split(start, stop, min(self.threads, 1 + int(cost / _WORTH_A_THREAD)), power)

    def evaluate(self, members: Array, x: Array, c: Array) -> float:
        A, y, r = self.stored, self.y, self.residual
        if self.row_major:
            bounds = self._split(0, self.n, self.pass_cost)
            shares = threads.share(
                lambda a, b: _evaluate_rows(A[a:b], y[a:b], members, x, r[a:b]), bounds
            )
            c[:] = sum((part for _, part in shares[1:]), shares[0][1])
            return sum(squared for squared, _ in shares)
        if self.threads == 1:
            return _evaluate(A, y, members, x, r, c)

        def negative_fit(a: int, b: int) -> Array:
            part = np.empty(self.n)
            columns.residual(A, read_only(np.zeros(self.n)), members[a:b], x[a:b], part)
            return part

        r = sum(threads.share(negative_fit, self._split(0, len(x), 0.25 * self.n * len(x))), y)
        bounds = self._split(0, self.p, self.pass_cost)
        threads.share(lambda a, b: blas.matvec(A[a:b], False, r, c[a:b]), bounds)
        return float(np.einsum("i,i", r, r))

    def evaluate_many(self, members: Array, X: Array) -> tuple[Array, Array]:
        assert not self.single
        R, C = np.empty((len(X), self.n)), np.empty((len(X), self.p))
        blas.matmul(X, False, self.copy[: len(members)], False, R)
        np.subtract(self.y, R, out=R)
        blas.matmul(R, False, self.stored, not self.row_major, C)
        return C, np.einsum("ij,ij->i", R, R)

    def load(self, members: Array, start: int, diagonal: Array) -> None:
        size, dtype = len(members), np.float32 if self.single else np.float64
        if size > len(self.copy) or self.copy.dtype != dtype:
            # Pages cost nothing until touched, and gathering again spares holding two copies.
            room = self.p if self.single and self.n >= self.p else min(self.p, 4 * size)
            self.copy = np.empty((0, 0))
            self.copy, start = np.empty((room, self.n), dtype), 0
        out_of_range = threads.share(
            lambda a, b: _gather(self.stored, self.row_major, members[:b], a, self.copy, diagonal),
            self._split(start, size, 0.4 * self.n * (size - start)),
        )
        if self.single and any(out_of_range):
            self.single = False
            self.load(members, 0, diagonal)

    def keep(self, kept: Array, members: Array) -> None:
        _keep_rows(self.copy, kept)

    def extend_gram(self, members: Array, start: int, G: Array) -> None:
        bounds = self._split(start, len(members), self.gram_cost(start, len(members)), power=2)
        threads.share(lambda a, b: _extend_dense_gram(self.copy[:b], a, G), bounds)

    def columns(self) -> Columns:
        return self.copy

    def sweep_cost(self, size: int) -> float:
        return size * (20 + 0.03 * self.copy.itemsize * self.n)

    def gram_cost(self, start: int, size: int) -> float:
        return (size**2 - start**2) * (0.5 + 0.0014 * self.copy.itemsize * self.n)


class SparsePanel(Panel):
    """Points into A, with no copy."""

    def __init__(self, A: Matrix, y: Array) -> None:
        super().__init__(A, y)
        self.all: Csc = columns.columns_of(A)
        self.pass_cost, self.column_cost = 0.5 * A.nnz + 4 * self.p, 100 + 10 * A.nnz / self.p
        self.chosen, self.entries = self.all, 0

    def evaluate(self, members: Array, x: Array, c: Array) -> float:
        return _evaluate(self.all, self.y, members, x, self.residual, c)

    def load(self, members: Array, start: int, diagonal: Array) -> None:
        self.keep(members, members)
        columns.squared_norms(self.chosen, start, len(members), diagonal)

    def keep(self, kept: Array, members: Array) -> None:
        starts, ends = read_only(self.all.starts[members]), read_only(self.all.ends[members])
        self.chosen = Csc(self.all.values, self.all.rows, starts, ends)
        self.entries = int((ends - starts).sum())

    def extend_gram(self, members: Array, start: int, G: Array) -> None:
        columns.extend_sparse_gram(self.chosen, self.n, start, G)

    def columns(self) -> Columns:
        return self.chosen

    def sweep_cost(self, size: int) -> float:
        return self.entries + 30.0 * size + self.n

    def gram_cost(self, start: int, size: int) -> float:
        new = 1 - (start / size) ** 2
        return self.entries * (2.5 + 0.4 * new * self.entries / self.n) + 2 * new * size**2


class GramPanel(Panel):
    """All of AᵀA, for a path on tall data, where it makes every later pass over A needless."""

    def __init__(self, A: Matrix, y: Array) -> None:
        super().__init__(A, y)
        self.gram, self.at_zero = full_gram(A), np.empty(self.p)
        self.squared_target = panel_for(A, y).evaluate(np.empty(0, int), np.empty(0), self.at_zero)
        self.pass_cost = 0.2 * self.p**2

    def evaluate(self, members: Array, x: Array, c: Array) -> float:
        columns.residual(columns.Gram(self.gram), self.at_zero, members, x, c)
        return max(self.squared_target - float(x @ (self.at_zero + c)[members]), 0.0)

    def load(self, members: Array, start: int, diagonal: Array) -> None:
        diagonal[start : len(members)] = self.gram.diagonal()[members[start:]]

    def extend_gram(self, members: Array, start: int, G: Array) -> None:
        size, block = len(members), self.gram[members[start:]][:, members]
        G[start:size, :size], G[:size, start:size] = block, block.T


def panel_for(A: Matrix, y: Array, single: bool = True) -> Panel:
    return SparsePanel(A, y) if is_sparse(A) else DensePanel(A, y, single)


@jit
def _evaluate(A: Columns, y: Array, members: Array, x: Array, r: Array, c: Array) -> float:
    squared = columns.residual(A, y, members, x, r)
    columns.correlate(A, r, c)
    return squared


@jit
def _evaluate_rows(A: Array, y: Array, members: Array, x: Array, r: Array) -> tuple[float, Array]:
    """‖r‖² and Aᵀr in one trip through memory: a band of rows is still cached for its second use."""
    n, p = A.shape
    spread, part, c, squared = np.zeros(p), np.empty(p), np.zeros(p), 0.0
    for t in range(len(x)):
        spread[members[t]] = x[t]
    height = max(40_000 // p, 16)
    for top in range(0, n, height):
        band, rest = A[top : top + height], r[top : top + height]
        if 8 * len(x) > p:
            blas.matvec(band, False, spread, rest)
        else:
            for i in range(len(band)):
                row, fitted = band[i], 0.0
                for t in range(len(x)):
                    fitted += row[np.uint64(members[t])] * x[t]
                rest[i] = fitted
        for i in range(len(rest)):
            rest[i] = y[top + i] - rest[i]
            squared += rest[i] ** 2
        blas.matvec(band, True, rest, part)
        vectors.add(1.0, part, c)
    return squared, c


@jit
def _gather(
    stored: Array, row_major: bool, members: Array, start: int, copy: Array, diagonal: Array
) -> bool:
    """Copy the new columns; True if any is outside the range that single precision can square."""
    n = copy.shape[1]
    diagonal[start : len(members)] = 0.0
    height = 32 if row_major else n
    for top in range(0, n, height):
        for slot in range(start, len(members)):
            target, total, j = copy[slot, top : top + height], 0.0, members[slot]
            if row_major:
                block = stored[top : top + height]
                for i in range(len(target)):
                    target[i] = block[i, j]
                    total += block[i, j] ** 2
            else:
                source = stored[j]
                for i in range(n):
                    target[i] = source[i]
                    total += source[i] ** 2
            diagonal[slot] += total
    for slot in range(start, len(members)):
        if diagonal[slot] != 0 and not _SINGLE_RANGE[0] < diagonal[slot] < _SINGLE_RANGE[1]:
            return True
    return False


@jit
def _keep_rows(copy: Array, kept: Array) -> None:
    for slot in range(len(kept)):
        if kept[slot] != slot:
            source, target = copy[kept[slot]], copy[slot]
            for i in range(len(target)):
                target[i] = source[i]


@jit
def _extend_dense_gram(copy: Array, start: int, G: Array) -> None:
    size, n = copy.shape
    part = np.empty((size, size - start), copy.dtype)
    height = _ROWS_PER_SUM if copy.itemsize == 4 else n
    for top in range(0, n, height):
        old, new = copy[:start, top : top + height], copy[start:, top : top + height]
        if start:
            blas.matmul(old, False, new, True, part[:start])
        blas.rank_update(new, False, 1.0, 0.0, part[start:])
        for a in range(size):
            skip = max(a - start, 0)
            source, target = part[a, skip:], G[a, start + skip : size]
            for b in range(len(target)):
                target[b] = source[b] + (target[b] if top else 0.0)
    blas.mirror(G[:size, :size], start)
