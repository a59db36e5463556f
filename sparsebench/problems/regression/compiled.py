"""The design for each way of storing A, with compiled passes, Gram matrices, and their costs.

Costs, here and in the subsolvers, are rough nanoseconds on one core. Only their ratios matter, and
they are constants, so the solver takes the same decisions on every machine.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array, Matrix, is_sparse, read_only
from sparsebench.kernels import blas, columns, gram, passes, sparse_gram, threads
from sparsebench.kernels.columns import CentredCsc, Columns, Csc
from sparsebench.problems.regression.design import EVERY, Design, Index

_DENSE_ENTRY_COST, _SPARSE_ENTRY_COST, _SPARSE_COLUMN_COST = 0.25, 0.5, 4.0
_COLUMNS_PER_PASS = 16  # a dense Gram matrix of so many columns costs one pass over them
_BAND_ROWS, _BAND_ENTRIES = 512, 50_000  # a band of rows has at least so many of each
_CACHE_LINE = 8  # doubles, all read for the sake of one entry of a row-major matrix
_CENTRING_ROUNDING = 1e-14  # of a squared norm, which is the least that centring can leave

Combine = Callable[[list[Array]], Array]


class CompiledDesign(Design, ABC):
    """Products with several tasks at once are left to BLAS and SciPy, as in `Design`."""

    pass_cost: float  # of correlating one vector with all the columns

    def _listed(self, columns: Index) -> Array:
        return np.arange(self.p) if isinstance(columns, slice) else columns

    def _shared(
        self, job: Callable[[int, int], Array], length: int, share: float, combine: Combine
    ) -> Array:
        """job(start, stop) over `length` items, in threads if its `share` of a pass is dear."""
        parts = threads.divide(job, 0, length, share * self.pass_cost)
        return parts[0] if len(parts) == 1 else combine(parts)

    def cost_of(self, columns: Array) -> float:
        """Of one product with these columns."""
        return self.pass_cost * len(columns) / self.p

    def for_reuse(self, columns: Array) -> tuple["CompiledDesign", Array]:
        """A design on which many products with these columns are quick, and their places in it."""
        return self, columns

    @abstractmethod
    def gram_cost(self) -> float: ...

    @abstractmethod
    def gram(self) -> Array:
        """The Gram matrix of all the weighted, centred and scaled columns."""

    def _factors_of(self, columns: Array) -> Array | None:
        return None if self.factors is None else self.factors[columns]


class DenseDesign(CompiledDesign):
    by_rows: bool

    def __init__(
        self,
        A: Array,
        weights: Array | None = None,
        centred: bool = False,
        standardized: bool = False,
    ) -> None:
        super().__init__(A, weights, centred, standardized)
        self.stored = read_only(A if self.by_rows else A.T)
        self.pass_cost = _DENSE_ENTRY_COST * A.size

    def means_under(self, weights: Array | None, columns: Array) -> Array:
        """Where these columns are centred, in the data's units, if the rows have these weights."""
        if not self.centred:
            return np.zeros(len(columns))
        if weights is self.weights:
            return self.moments.means[columns]
        assert weights is not None
        means = self._correlate(weights, columns) / weights.sum()
        return means if self.shifts is None else means + self.shifts[columns]

    def gather(
        self, columns: Array, means: Array, roots: Array | None, out: Array, top: int = 0
    ) -> Array:
        """Write each column as a row of `out`, from row `top` on; return the squared norms."""
        kernel = passes.gather_by_rows if self.by_rows else passes.gather_by_columns
        return kernel(self.stored, columns, means, self._factors_of(columns), roots, top, out)

    def gram_cost(self) -> float:
        return self.pass_cost * self.p / _COLUMNS_PER_PASS

    def gram(self) -> Array:
        def add_band(stored: Array, by_rows: bool, start: int, stop: int, G: Array) -> None:
            if self.p <= gram.NARROW and not by_rows:
                gram.add_narrow_band(stored, start, stop, G)
            else:
                gram.add_band(stored, by_rows, start, stop, G)

        def of_rows(start: int, stop: int) -> Array:
            G = np.zeros((self.p, self.p))
            if self.is_plain:
                add_band(self.stored, self.by_rows, start, stop, G)
                return G
            height = max(_BAND_ROWS, _BAND_ENTRIES // self.p)
            for top in range(start, stop, height):
                band = np.empty((self.p, min(height, stop - top)))
                part = None if roots is None else roots[top : top + band.shape[1]]
                self.gather(self._listed(EVERY), means, part, band, top)
                add_band(read_only(band), False, 0, band.shape[1], G)
            return G

        means = self.means_under(self.weights, self._listed(EVERY))
        roots = None if self.weights is None else np.sqrt(self.weights)
        G = self._shared(of_rows, self.n, self.p / _COLUMNS_PER_PASS, _total)
        gram.mirror(G)
        return G


class ColumnMajorDesign(DenseDesign):
    by_rows = False

    def _sums(self, r: Array) -> Array:
        def of_columns(a: int, b: int) -> Array:
            shifts = None if self.shifts is None else self.shifts[a:b]
            return passes.survey_by_columns(self.stored[a:b], shifts, self.weights, r)

        return self._shared(of_columns, self.p, 1.0, _joined)

    def _times(self, columns: Index, x: Array) -> Array:
        if x.ndim > 1:
            return super()._times(columns, x)
        which = self._listed(columns)

        def of_columns(a: int, b: int) -> Array:
            return passes.times_by_columns(self.stored, self.shifts, which[a:b], x[a:b])

        return self._shared(of_columns, len(x), len(x) / self.p, _total)

    def _correlate(self, r: Array, columns: Index) -> Array:
        if r.ndim > 1:
            return super()._correlate(r, columns)
        which = self._listed(columns) if self.shifts is not None or columns is not EVERY else None
        count = self.p if which is None else len(which)

        def of_columns(a: int, b: int) -> Array:
            if which is not None:
                return passes.correlate_by_columns(self.stored, self.shifts, which[a:b], r)
            blas.matvec(self.stored[a:b], False, r, c := np.empty(b - a))
            return c

        return self._shared(of_columns, count, count / self.p, _joined)


class RowMajorDesign(DenseDesign):
    by_rows = True

    def for_reuse(self, columns: Array) -> tuple[CompiledDesign, Array]:
        """A column-major copy, where picking the columns out would read several times as much."""
        if 3 * len(columns) > self.p:
            return self, columns
        block = np.empty((len(columns), self.n))
        shifts = np.zeros(len(columns)) if self.shifts is None else self.shifts[columns]
        self.gather(columns, shifts, None, block)
        return ColumnMajorDesign(block.T), np.arange(len(columns))

    def _sums(self, r: Array) -> Array:
        def of_rows(a: int, b: int) -> Array:
            weights = None if self.weights is None else self.weights[a:b]
            return passes.survey_by_rows(self.stored[a:b], self.shifts, weights, r[a:b])

        return self._shared(of_rows, self.n, 1.0, _total)

    def _times(self, columns: Index, x: Array) -> Array:
        if x.ndim > 1:
            return super()._times(columns, x)
        which = self._listed(columns)

        def of_rows(a: int, b: int) -> Array:
            return passes.times_by_rows(self.stored[a:b], self.shifts, which, x)

        return self._shared(of_rows, self.n, min(_CACHE_LINE * len(x) / self.p, 1.0), _joined)

    def _correlate(self, r: Array, columns: Index) -> Array:
        if r.ndim > 1:
            return super()._correlate(r, columns)
        which = self._listed(columns)

        def of_rows(a: int, b: int) -> Array:
            return passes.correlate_by_rows(self.stored[a:b], self.shifts, which, r[a:b])

        return self._shared(of_rows, self.n, min(_CACHE_LINE * len(which) / self.p, 1.0), _total)


class SparseDesign(CompiledDesign):
    def __init__(
        self,
        A: Matrix,
        weights: Array | None = None,
        centred: bool = False,
        standardized: bool = False,
    ) -> None:
        super().__init__(A, weights, centred, standardized)
        self.stored: Csc = columns.columns_of(A)
        self.pass_cost = _SPARSE_ENTRY_COST * A.nnz + _SPARSE_COLUMN_COST * self.p

    def _shift(self, which: Array) -> Array:
        shifts = super()._shift(which)
        self.stored = columns.columns_of(self.matrix)
        return shifts

    def _sums(self, r: Array) -> Array:
        return passes.survey_sparse(self.stored, self.weights, r)

    def _times(self, columns: Index, x: Array) -> Array:
        if x.ndim > 1:
            return super()._times(columns, x)
        return passes.times_sparse(self.stored, self.n, self._listed(columns), x)

    def _correlate(self, r: Array, columns: Index) -> Array:
        if r.ndim > 1:
            return super()._correlate(r, columns)
        return passes.correlate_sparse(
            self.stored, None if isinstance(columns, slice) else columns, r
        )

    def lengths(self, which: Array) -> Array:
        return self.stored.ends[which] - self.stored.starts[which]

    def select(self, which: Array) -> CentredCsc:
        """These columns without a copy, which is right if they need no weights or scaling."""
        whole = self.stored
        shifts = 0.0 if self.shifts is None else self.shifts[which]
        raw = Csc(
            whole.values, whole.rows, read_only(whole.starts[which]), read_only(whole.ends[which])
        )
        return CentredCsc(raw, (self.moments.means[which] - shifts) * np.sqrt(self.n))

    def gather(
        self, which: Array, roots: Array | None, values: Array, rows: Array
    ) -> tuple[Array, Array]:
        """Write these columns end to end, weighted and scaled. Returns their offsets and squared norms."""
        sums, squares = passes.gather_sparse(
            self.stored, which, self._factors_of(which), roots, values, rows
        )
        if not self.centred:
            return np.zeros(len(which)), squares
        offsets = sums / np.sqrt(self.n if roots is None else roots @ roots)
        return offsets, np.maximum(squares - offsets**2, _CENTRING_ROUNDING * squares)

    def cost_of(self, columns: Array) -> float:
        return _SPARSE_ENTRY_COST * int(self.lengths(columns).sum())

    def gram_cost(self) -> float:
        return sparse_gram.cost(self.stored, self.n, 0) + 2 * self.p**2

    def gram(self) -> Array:
        G, whole = np.empty((self.p, self.p)), self.stored
        if self.is_plain:
            sparse_gram.extend(whole, self.n, 0, G)
        elif self.weights is None and not self.standardized:
            self.extend_gram(self.select(np.arange(self.p)), 0, G)
        else:
            values, rows = np.empty(len(whole.values)), np.empty_like(whole.rows)
            roots = None if self.weights is None else np.sqrt(self.weights)
            offsets, _ = self.gather(np.arange(self.p), roots, values, rows)
            self.extend_gram(CentredCsc(whole._replace(values=read_only(values)), offsets), 0, G)
        return G

    def extend_gram(self, selected: CentredCsc, start: int, G: Array) -> None:
        sparse_gram.extend(selected.raw, self.n, start, G)
        if self.centred:
            sparse_gram.centre(G, start, selected.offsets)


def _total(parts: list[Array]) -> Array:
    return sum(parts[1:], parts[0])


def _joined(parts: list[Array]) -> Array:
    return np.concatenate(parts, axis=-1)


def compiled(design: Design) -> CompiledDesign:
    """A new one, which has yet to look at the data, so that a solver does that on its own clock."""
    kind: type[CompiledDesign] = SparseDesign
    if not design.sparse:
        kind = ColumnMajorDesign if design.A.flags.f_contiguous else RowMajorDesign
    return kind(design.A, design.weights, design.centred, design.standardized)


def gram_pays(A: Matrix) -> bool:
    """Whether AᵀA is smaller than A, and so cheaper to use at every step."""
    squared = A.shape[1] ** 2
    return bool(squared <= (4 * A.nnz if is_sparse(A) else A.size) and limits.dense_fits(squared))


def full_gram(A: Matrix) -> Array:
    return compiled(Design(A)).gram()


def normal_form(A: Matrix, y: Array, allow_gram: bool = True) -> tuple[Columns, Array]:
    """A and y for the kernels: AᵀA and Aᵀy where that pays."""
    if allow_gram and gram_pays(A):
        return columns.Gram(full_gram(A)), read_only(A.T @ y)
    return columns.columns_of(A), read_only(y)
