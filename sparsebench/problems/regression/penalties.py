"""The penalties  λ Σ f_g ‖x_g‖ + (l2/2) ‖x‖²,  perhaps with x ≥ 0. The ℓ₁ norm has groups of one.

A group's *pressure* is ‖c_g‖ / f_g, where c = Aᵀr holds the correlations: a group can stay at zero
only while its pressure is at most λ. A group with f_g = 0 is *unpenalised*; its pressure counts as 0.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.problems.regression.design import EVERY

_NONE = np.empty(0, np.int64)


class Selection(NamedTuple):
    """Some groups, in order. Vectors over a selection have an entry, or *slot*, per column."""

    groups: Any  # an array, or `EVERY`
    columns: Any
    starts: Any = None  # each group's first slot, and then the number of slots; None for ℓ₁


class Penalty(ABC):
    everything: Selection
    count: int  # of groups
    labels: Array | None = None

    def __init__(self, weights: Array | None, l2: float, positive: bool) -> None:
        self.weights, self.l2, self.positive = weights, l2, positive
        self.has_own_weights = weights is not None
        self.unpenalised, self.unpenalised_slots = _NONE, 0
        if weights is not None:
            self.unpenalised = np.flatnonzero(weights == 0)
            self.unpenalised_slots = len(self.select(self.unpenalised).columns)
            self._inverse_weights = 1 / np.where(weights > 0, weights, np.inf)

    @abstractmethod
    def select(self, groups: Array) -> Selection: ...

    @abstractmethod
    def widths(self) -> Array:
        """The number of columns in each group."""

    @abstractmethod
    def norms(self, values: Array, selection: Selection) -> Array:
        """The Euclidean norm of each group's values."""

    @abstractmethod
    def totals(self, values: Array, selection: Selection) -> Array:
        """The sum of each group's values."""

    @abstractmethod
    def means(self, values: Array, selection: Selection) -> Array: ...

    @abstractmethod
    def by_column(self, values: Array) -> Array:
        """From a value for every group, to one for every column."""

    @abstractmethod
    def spread(self, values: Array, selection: Selection, like: Array) -> Array:
        """Each group's value in all of its slots, shaped to multiply `like`."""

    def weights_of(self, selection: Selection) -> Any:
        return 1.0 if self.weights is None else self.weights[selection.groups]

    def pressures(self, c: Array, selection: Selection) -> Array:
        norms = self.norms(np.maximum(c, 0.0) if self.positive else c, selection)
        if self.weights is not None:
            norms *= self._inverse_weights[selection.groups]
        return norms

    def weighted_norm(self, x: Array, selection: Selection) -> float:
        norms = self.norms(x, selection)
        if self.weights is None:
            return float(np.add.reduce(norms))
        return float(norms.dot(self.weights[selection.groups]))

    def nonzeros(self, x: Array, selection: Selection) -> int:
        return int(np.count_nonzero(self.norms(x, selection)))

    def ridge(self, x: Array) -> float:
        return 0.5 * self.l2 * float(np.vdot(x, x)) if self.l2 else 0.0

    def support(self, x: Array) -> Selection:
        """The unpenalised groups, and then the others in which all of x is not zero."""
        nonzero = self.norms(x[self.everything.columns], self.everything) > 0
        nonzero[self.unpenalised] = False
        return self.select(np.concatenate((self.unpenalised, np.flatnonzero(nonzero))))

    def shrunk(self, values: Array, level: float, selection: Selection) -> Array:
        """The proximal operator of level · Σ f_g ‖x_g‖, with the constraint but not the ridge."""
        values = np.maximum(values, 0.0) if self.positive else values
        norms = self.norms(values, selection)
        kept = np.maximum(norms - level * self.weights_of(selection), 0.0)
        return values * self.spread(kept / np.where(norms > 0, norms, 1.0), selection, values)

    def imbalances(self, lam: float, x: Array, c: Array, selection: Selection) -> Array:
        """What each correlation must lose for x to be optimal."""
        sizes = self.norms(x, selection)
        rates = self.l2 + lam * self.weights_of(selection) / np.where(sizes > 0, sizes, 1.0)
        active = c - x * self.spread(rates, selection, x)
        if self.positive:
            active = np.where(x > 0, active, np.maximum(active, 0.0))
        return np.where(
            self.spread(sizes > 0, selection, x), active, self.shrunk(c, lam, selection)
        )

    def violation(self, lam: float, x: Array, c: Array, selection: Selection) -> float:
        """The largest norm of a group's imbalances."""
        return float(self.norms(self.imbalances(lam, x, c, selection), selection).max())


class _ByColumn(Penalty):
    """Each column is a group."""

    everything = Selection(EVERY, EVERY)

    def __init__(
        self, p: int, weights: Array | None = None, l2: float = 0.0, positive: bool = False
    ) -> None:
        self.count = p
        super().__init__(weights, l2, positive)

    def select(self, groups: Array) -> Selection:
        return Selection(groups, groups)

    def widths(self) -> Array:
        return np.ones(self.count, np.int64)

    def means(self, values: Array, selection: Selection) -> Array:
        return values

    def by_column(self, values: Array) -> Array:
        return values


class L1(_ByColumn):
    def norms(self, values: Array, selection: Selection) -> Array:
        return np.abs(values)

    def totals(self, values: Array, selection: Selection) -> Array:
        return values

    def spread(self, values: Array, selection: Selection, like: Array) -> Array:
        return values


class Rows(_ByColumn):
    """For several tasks: a column's coefficients in all of them form a group."""

    def norms(self, values: Array, selection: Selection) -> Array:
        return np.sqrt(np.einsum("ij,ij->i", values, values)) if values.ndim > 1 else np.abs(values)

    def totals(self, values: Array, selection: Selection) -> Array:
        return np.einsum("ij->i", values) if values.ndim > 1 else values

    def spread(self, values: Array, selection: Selection, like: Array) -> Array:
        return values[:, None] if like.ndim > 1 else values


class Groups(Penalty):
    """`labels` holds each column's group, numbered from 0. With several tasks, a group spans them."""

    def __init__(self, labels: Array, weights: Array | None, l2: float, positive: bool) -> None:
        self.labels, self._widths = labels, np.bincount(labels)
        self.count = len(self._widths)
        self._starts = np.append(0, self._widths.cumsum())
        self._order = np.argsort(labels, kind="stable")
        is_contiguous = (labels[1:] >= labels[:-1]).all()
        self.everything = Selection(EVERY, EVERY if is_contiguous else self._order, self._starts)
        super().__init__(np.sqrt(self._widths) if weights is None else weights, l2, positive)
        self.has_own_weights = weights is not None

    def select(self, groups: Array) -> Selection:
        widths, starts = self._widths[groups], np.zeros(len(groups) + 1, np.int64)
        widths.cumsum(out=starts[1:])
        places = (self._starts[groups] - starts[:-1]).repeat(widths) + np.arange(starts[-1])
        return Selection(groups, self._order[places], starts)

    def widths(self) -> Array:
        return self._widths

    def norms(self, values: Array, selection: Selection) -> Array:
        return np.sqrt(self.totals(values * values, selection))

    def totals(self, values: Array, selection: Selection) -> Array:
        return np.add.reduceat(
            values.sum(axis=1) if values.ndim > 1 else values, selection.starts[:-1]
        )

    def means(self, values: Array, selection: Selection) -> Array:
        return self.totals(values, selection) / self._widths[selection.groups]

    def by_column(self, values: Array) -> Array:
        return values[self.labels]

    def spread(self, values: Array, selection: Selection, like: Array) -> Array:
        values = values.repeat(self._widths[selection.groups])
        return values[:, None] if like.ndim > 1 else values


def by_columns(shape: tuple[int, ...], weights: Array | None, l2: float, positive: bool) -> Penalty:
    """The penalty without groups, for an x of this shape."""
    return (L1 if len(shape) == 1 else Rows)(shape[0], weights, l2, positive)
