"""The loss's Hessian on the working set: as columns, and as their Gram matrix once that pays.

It may be inexact: in single precision, or with a shifted diagonal. The next round starts from the
exact gradient, and corrects that, as in iterative refinement.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array, read_only
from sparsebench.kernels import columns, gram, sparse_gram, threads
from sparsebench.kernels.columns import CentredCsc, Columns, Csc
from sparsebench.kernels.jit import jit

# Added to the Gram matrix, relative to its diagonal: just above the rounding in each precision.
_SINGLE_SHIFT, _LARGEST_SINGLE_SHIFT, DOUBLE_SHIFT = 2e-6, 1e-4, 1e-13
_SINGLE_FROM_ROWS = 400
_SINGLE_RANGE = 1e-24, 1e24  # of squared norms
_NEARLY_SINGULAR = 0.93  # non-zeros per row
_ALWAYS_FITS = 1000  # slots
_SINGLE_SHIFT_GROWTH, _DOUBLE_SHIFT_GROWTH = 10, 1000  # after a failed factorisation

# Rough nanoseconds.
GRAM_SWEEP_ENTRY_COST = 0.19  # of an entry of the Gram matrix, in a sweep of descent
_FACTOR_COST = 0.003  # times the cube of the slots
_GATHER_COST = 0.4  # of a dense entry
_DENSE_COLUMN_COST, _SPARSE_COLUMN_COST = 20, 30.0  # in a sweep, beyond its entries
_CACHED_BYTES = 12e6
_CACHED_BYTE_COST, _UNCACHED_BYTE_COST = 0.025, 0.05  # in a sweep
_GRAM_ENTRY_COST, _GRAM_BYTE_COST = 0.5, 0.002  # of forming an entry, and per byte of its column


class Hessian(ABC):
    single = False
    is_ill_conditioned = False  # set by a subsolver whose quicker forms have lost too many digits
    rows = 0  # the length of a vector that `columns` act on
    column_cost = 100.0  # of taking a typical column in

    def __init__(self, design: Any) -> None:
        self.design = design
        self.weights = design.weights
        self._roots = None if self.weights is None else np.sqrt(self.weights)
        self.members = np.empty(0, np.int64)  # the column in each slot
        self.diagonal = np.empty(0)
        self.edition = 0  # changes whenever what was derived from the Gram matrix is void
        self._gram = np.empty((0, 0))
        self._in_gram = 0  # slots that it covers
        self._shift = _SINGLE_SHIFT if self.single else DOUBLE_SHIFT

    def cover(self, members: Array) -> None:
        """Take in the columns that follow those it has."""
        start = len(self.members)
        self.members = members
        if start < len(members):
            self._load(start)

    def keep(self, slots: Array) -> None:
        self._in_gram = _compact(self._gram, slots, self._in_gram)
        slots = slots[: np.searchsorted(slots, len(self.members))]
        self.members, self.diagonal = self.members[slots], self.diagonal[slots]
        self._keep(slots)

    def reweight(self, weights: Array) -> None:
        """Change the rows' weights. That leaves it with no columns."""
        self.members = self.members[:0]
        self.weights = weights
        self._roots = np.sqrt(weights)
        self._discard_gram()

    def use_double(self) -> None:
        self.single = False
        self._load(0)
        self._discard_gram()

    def suit_precision_to(self, x: Array) -> None:
        """A support that nearly fills the rows has a Gram matrix that is nearly singular."""
        if not self.single:
            return
        tasks = x.size / len(x)
        if np.count_nonzero(x) > _NEARLY_SINGULAR * self.design.n * tasks:
            self.use_double()

    def gram(self) -> Array:
        """The Gram matrix, in the top-left corner of a larger array."""
        size = len(self.members)
        if self._in_gram < size:
            if size > len(self._gram):
                room = min(size + max(size // 2, 64), self.design.p)
                self._gram = grown(self._gram, room, self._in_gram)
            self._extend_gram(self._in_gram, self._gram)
            _shift_diagonal(self._gram, self._in_gram, size, self._shift)
            self._in_gram = size
        return self._gram

    def block(self, slots: Array) -> Array:
        """A copy of the Gram matrix on these slots, which ascend."""
        block = np.empty((len(slots), len(slots)))
        _copy_block(self.gram(), slots, block)
        return block

    def explicit(self, slots: Array) -> Array:
        """A dense copy of these columns, with a row for each."""
        return self.design.explicit(self.members[slots], self.weights).T

    def product(self, slots: Array, x: Array, onto: Array) -> Array:
        """G[onto, slots] @ x, from the columns."""
        if x.ndim > 1:
            return np.column_stack([self.product(slots, task, onto) for task in x.T.copy()])
        return columns.normal_product(self.columns(), self.rows, slots, x, onto)

    def correlations_after(self, c: Array, step: Array) -> Array:
        """c - G step, over all the slots."""
        size = len(self.members)
        if not self.rows or (self.has_gram() and size < 2 * self.rows):
            return c - self.gram()[:size, :size] @ step
        every = np.arange(size)
        return c - self.product(every, step, every)

    def make_more_definite(self) -> None:
        """For when a factorisation has failed."""
        factor = _SINGLE_SHIFT_GROWTH if self.single else _DOUBLE_SHIFT_GROWTH
        if self.single and self._shift * factor > _LARGEST_SINGLE_SHIFT:
            self.use_double()
            return
        _shift_diagonal(self._gram, 0, self._in_gram, self._shift * (factor - 1))
        self._shift *= factor
        self.edition += 1

    def has_gram(self) -> bool:
        return self._in_gram == len(self.members)

    def gram_fits(self) -> bool:
        size = len(self.members)
        return size <= _ALWAYS_FITS or limits.dense_fits(4 * size**2)

    def _discard_gram(self) -> None:
        self._in_gram = 0
        self._shift = _SINGLE_SHIFT if self.single else DOUBLE_SHIFT
        self.edition += 1

    def columns(self) -> Columns:
        raise NotImplementedError

    def blank_image(self, *tasks: int) -> Array:
        """Zeros, for `columns` to act on."""
        return np.zeros((*tasks, self.rows), np.float32 if self.single else np.float64)

    def sweep_cost(self) -> float:
        """Of using every column twice."""
        return math.inf

    def gram_cost(self) -> float:
        """Of completing the Gram matrix."""
        return self._gram_cost(self._in_gram, len(self.members))

    def renewal_cost(self) -> float:
        """Of getting as far again after `reweight`."""
        gram_cost = self._gram_cost(0, len(self.members)) if self._in_gram else 0.0
        return 2 * self.sweep_cost() + gram_cost + _FACTOR_COST * self._in_gram**3

    def _gram_cost(self, start: int, size: int) -> float:
        return 0.0

    @abstractmethod
    def _load(self, start: int) -> None:
        """Read the columns from slot `start` on, and set the diagonal."""

    def _keep(self, slots: Array) -> None:  # noqa: B027
        pass

    @abstractmethod
    def _extend_gram(self, start: int, G: Array) -> None: ...


class DenseHessian(Hessian):
    """A compact copy of the columns, in single precision where that halves a cost that matters."""

    def __init__(self, design: Any, single: bool, basis: Array | None = None) -> None:
        """The rows of `basis` stand in for the first columns, and must lie in the span of the
        unpenalised ones. Those are refitted after each step, so only their span matters here."""
        self._basis = basis
        self.single = single and design.n >= _SINGLE_FROM_ROWS
        super().__init__(design)
        self.rows = design.n
        self.column_cost = 50.0 + design.n
        self._copy = np.empty((0, design.n), np.float32)

    def _load(self, start: int) -> None:
        design, size = self.design, len(self.members)
        dtype = np.float32 if self.single else np.float64
        if size > len(self._copy) or self._copy.dtype != dtype:
            # Pages cost nothing until touched, and gathering again spares holding two copies.
            room = design.p if self.single and design.n >= design.p else min(design.p, 4 * size)
            self._copy = np.empty((0, 0))
            self._copy = np.empty((room, design.n), dtype)
            start = 0
        means = design.means_under(self.weights, self.members[start:])

        def gather(a: int, b: int) -> Array:
            return design.gather(
                self.members[a:b], means[a - start : b - start], self._roots, self._copy[a:b]
            )

        squares = threads.divide(gather, start, size, _GATHER_COST * design.n * (size - start))
        self.diagonal = np.concatenate((self.diagonal[:start], *squares))
        if self._basis is not None and not start:
            self._copy[: len(self._basis)] = self._basis
            self.diagonal[: len(self._basis)] = np.einsum("ij,ij->i", self._basis, self._basis)
        if self.single and _is_outside(self.diagonal, *_SINGLE_RANGE):
            self.use_double()

    def _keep(self, slots: Array) -> None:
        _keep_rows(self._copy, slots)

    def _extend_gram(self, start: int, G: Array) -> None:
        def extend(a: int, b: int) -> None:
            gram.extend_dense(self._copy[:b], a, G)

        threads.divide(extend, start, len(self.members), self.gram_cost(), power=2)

    def columns(self) -> Columns:
        return self._copy

    def explicit(self, slots: Array) -> Array:
        return self._copy[slots].astype(np.float64, copy=False)

    def product(self, slots: Array, x: Array, onto: Array) -> Array:
        if x.ndim == 1:
            return super().product(slots, x, onto)
        copy = self._copy[: len(self.members)]
        spread = np.zeros((len(self.members), x.shape[1]))
        spread[slots] = x
        image = copy.T @ spread.astype(copy.dtype, copy=False)
        return (copy @ image)[onto].astype(float, copy=False)

    def sweep_cost(self) -> float:
        size = len(self.members) * self._copy.itemsize * self.rows  # in bytes
        byte_cost = _CACHED_BYTE_COST if size < _CACHED_BYTES else _UNCACHED_BYTE_COST
        return _DENSE_COLUMN_COST * len(self.members) + size * byte_cost

    def _gram_cost(self, start: int, size: int) -> float:
        entry_cost = _GRAM_ENTRY_COST + _GRAM_BYTE_COST * self._copy.itemsize * self.rows
        return (size**2 - start**2) * entry_cost


class SparseHessian(Hessian):
    def __init__(self, design: Any) -> None:
        super().__init__(design)
        self.rows = design.n + 1
        self.column_cost = 100 + 4 * design.A.nnz / design.p
        # Columns are copied only if they must be weighted or scaled.
        self._values, self._rows = np.empty(0), np.empty(0, design.stored.rows.dtype)
        self._starts, self._offsets = np.empty(0, design.stored.starts.dtype), np.empty(0)
        self._filled = 0

    def _load(self, start: int) -> None:
        design, members = self.design, self.members
        if self._roots is None and not design.standardized:
            self._selected = design.select(members)
            self.diagonal = design.moments.norms[members] ** 2
            self._entries = int(design.lengths(members).sum())
            return
        lengths = design.lengths(members)
        filled = self._filled if start else 0
        if filled + int(lengths[start:].sum()) > len(self._values):
            room = min(2 * int(lengths.sum()), len(design.stored.values))
            self._values, self._rows = np.empty(room), np.empty(room, self._rows.dtype)
            start = filled = 0
        offsets, squares = design.gather(
            members[start:], self._roots, self._values[filled:], self._rows[filled:]
        )
        ends = filled + lengths[start:].cumsum(dtype=lengths.dtype)
        self._filled = int(ends[-1]) if len(ends) else filled
        self._starts = np.concatenate((self._starts[:start], ends - lengths[start:]))
        self._offsets = np.concatenate((self._offsets[:start], offsets))
        self.diagonal = np.concatenate((self.diagonal[:start], squares))
        parts = self._values, self._rows, self._starts, self._starts + lengths
        self._selected = CentredCsc(Csc(*map(read_only, parts)), self._offsets)
        self._entries = int(lengths.sum())

    def _keep(self, slots: Array) -> None:
        if len(self._starts):
            self._starts, self._offsets = self._starts[slots], self._offsets[slots]
        self._load(len(slots))

    def _extend_gram(self, start: int, G: Array) -> None:
        self.design.extend_gram(self._selected, start, G)

    def columns(self) -> Columns:
        return self._selected

    def sweep_cost(self) -> float:
        return self._entries + _SPARSE_COLUMN_COST * len(self.members) + self.design.n

    def _gram_cost(self, start: int, size: int) -> float:
        if start == size:
            return 0.0
        return sparse_gram.cost(self._selected.raw, self.design.n, start) + 2 * (size**2 - start**2)


class KnownHessian(Hessian):
    """A part of the whole Gram matrix."""

    def __init__(self, design: Any, whole: Array) -> None:
        super().__init__(design)
        self._whole = whole

    def gram_fits(self) -> bool:
        return True

    def _load(self, start: int) -> None:
        self.diagonal = self._whole.diagonal()[self.members]

    def _extend_gram(self, start: int, G: Array) -> None:
        _extend_from(self._whole, self.members, start, G)


def grown(square: Array, size: int, filled: int) -> Array:
    """Room for `size` rows and columns, with the first `filled` of `square`."""
    # An odd number of cache lines per row keeps a column's entries out of each other's way.
    larger = np.empty((size, (size + 7) // 16 * 16 + 8))
    if filled:
        larger[:filled, :filled] = square[:filled, :filled]
    return larger


def _shift_diagonal(G: Array, start: int, size: int, shift: float) -> None:
    step = G.shape[1] + 1
    G.ravel()[start * step : size * step : step] *= 1 + shift


@jit
def _is_outside(squares: Array, least: float, most: float) -> bool:
    outside = False
    for square in squares:
        outside |= square != 0 and not least < square < most
    return outside


@jit
def _compact(G: Array, slots: Array, covered: int) -> int:
    """Keep the rows and columns `slots`, which ascend; return how many of them G covers."""
    count = 0
    for slot in slots:
        count += slot < covered
    for a in range(count):
        source, target = G[slots[a]], G[a]
        for b in range(count):
            target[b] = source[np.uint64(slots[b])]
    return count


@jit
def _keep_rows(copy: Array, slots: Array) -> None:
    for slot in range(len(slots)):
        if slots[slot] != slot:
            source, target = copy[slots[slot]], copy[slot]
            for i in range(len(target)):
                target[i] = source[i]


@jit
def _copy_block(G: Array, slots: Array, block: Array) -> None:
    for a in range(len(slots)):
        source, target = G[slots[a]], block[a]
        for b in range(len(slots)):
            target[b] = source[np.uint64(slots[b])]


@jit
def _extend_from(whole: Array, members: Array, start: int, G: Array) -> None:
    for a in range(start, len(members)):
        source = whole[members[a]]
        for b in range(a + 1):
            G[a, b] = G[b, a] = source[members[b]]
