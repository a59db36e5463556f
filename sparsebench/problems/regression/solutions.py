"""The solutions along a path, kept over only the columns that were in some working set."""

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.problems.regression.certificate import UNKNOWN


class Solutions:
    """`X`, `intercepts` and `certificates` have a row per λ. Values are in the data's units."""

    def __init__(self, count: int, shape: tuple[int, ...]) -> None:
        self.columns = np.empty(0, np.int64)
        self.intercepts = np.zeros((count, *shape[1:]))
        self.certificates = np.full((count, len(UNKNOWN)), UNKNOWN)
        self.iterations = 0
        self.converged = True
        self._values = np.zeros((count, 0, *shape[1:]))
        self._slots = np.full(shape[0], -1)  # each column's place in `columns`

    @property
    def X(self) -> Array:
        """The coefficients of `columns`; all the others are zero."""
        return self._values[:, : len(self.columns)]

    def slots_of(self, columns: Array) -> Array:
        """Their places in `X`, which is widened to hold them."""
        slots = self._slots[columns]
        if len(new := columns[slots < 0]):
            known, wanted = len(self.columns), len(self.columns) + len(new)
            if wanted > self._values.shape[1]:
                count, _, *tasks = self._values.shape
                wider = np.zeros((count, min(2 * wanted, len(self._slots)), *tasks))
                wider[:, :known] = self.X
                self._values = wider
            self._slots[new] = np.arange(known, wanted)
            self.columns = np.concatenate((self.columns, new))
            slots = self._slots[columns]
        return slots

    def put(self, place: int, x: Array) -> None:
        """Replace one solution by an x over all the columns."""
        used = np.flatnonzero(x.reshape(len(x), -1).any(axis=1))
        slots = self.slots_of(used)
        self.X[place] = 0.0
        self.X[place, slots] = x[used]

    def whole(self, places: Array | int) -> Array:
        """These solutions over all the columns."""
        rows = np.atleast_1d(places)
        x = np.zeros((len(rows), len(self._slots), *self._values.shape[2:]))
        x[:, self.columns] = self.X[rows]
        return x if np.ndim(places) else x[0]

    def used(self) -> tuple[Array, Array]:
        """The columns that are not zero throughout, and their coefficients."""
        is_used = self.X.any(axis=(0, *range(2, self.X.ndim)))
        return self.columns[is_used], self.X[:, is_used]
