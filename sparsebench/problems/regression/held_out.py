"""The error of predictions on rows that the fit has not seen. This needs only NumPy."""

from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array, Matrix, is_sparse, take_rows

_CHUNK_ENTRIES = 500_000  # of A or of the predictions, that are copied at a time


class Errors(NamedTuple):
    """Means over the rows, with an entry per solution."""

    loss: Array  # the squared error, or for classes the logistic loss
    misclassified: Array | None = None


class HeldOut(NamedTuple):
    """Some rows of A, with y and the weights of all its rows."""

    A: Matrix
    y: Array
    weights: Array | None
    rows: Array
    has_classes: bool

    def errors(self, columns: Array, X: Array, intercepts: Array) -> Errors:
        """X has a row for each solution, with the coefficients of `columns`."""
        by_column = np.moveaxis(X, 1, 0).reshape(len(columns), intercepts.size)
        sparse = self.A[:, columns][self.rows].tocsr() if is_sparse(self.A) else None
        width = intercepts.size + (len(columns) if sparse is None else 0)
        height = max(_CHUNK_ENTRIES // width, 1)
        weights = np.ones(len(self.rows)) if self.weights is None else self.weights[self.rows]
        loss, misclassified = np.zeros(len(X)), np.zeros(len(X))
        for top in range(0, len(self.rows), height):
            part = slice(top, top + height)
            rows = self.rows[part]
            block = rows_of(self.A, rows, columns) if sparse is None else sparse[part]
            Z = np.asarray(block @ by_column).reshape(len(rows), *intercepts.shape) + intercepts
            if self.has_classes:
                margins = self.y[rows, None] * Z
                losses = np.log1p(np.exp(-np.abs(margins))) + np.maximum(-margins, 0.0)
                misclassified += weights[part] @ ((Z > 0) != (self.y[rows, None] > 0))
            else:
                squares = np.square(Z - self.y[rows, None])
                losses = squares if squares.ndim == 2 else squares.mean(axis=2)
            loss += weights[part] @ losses
        total = weights.sum()
        return Errors(loss / total, misclassified / total if self.has_classes else None)


def rows_of(A: Matrix, rows: Array, columns: Array | None = None) -> Matrix:
    """These rows, stored as A is. Consecutive ones may be a view."""
    if (np.diff(rows) == 1).all():
        part = A[rows[0] : rows[-1] + 1]
        return part if columns is None else part[:, columns]
    return take_rows(A, rows) if columns is None else A.T[np.ix_(columns, rows)].T
