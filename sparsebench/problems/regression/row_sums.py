"""Sums over a block of rows, which pose a squared loss without the rows themselves.

Unless the data is wide, cross-validation finds them once for each fold's held-out rows. A fold's
Gram matrix is then the total less its own block. That difference is formed by adding the other
blocks, each about its own mean (Chan, Golub & LeVeque), since subtracting would lose a column's
digits to an outlier.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array, as_matrix, read_only
from sparsebench.problems.regression.compiled import compiled
from sparsebench.problems.regression.design import Design
from sparsebench.problems.regression.evaluators import ByGram
from sparsebench.problems.regression.held_out import rows_of
from sparsebench.problems.regression.losses import Squared
from sparsebench.problems.regression.problem import Regression

_LEAST_RELIABLE = 1e-7  # a squared error, next to the terms that it is the difference of


class RowSums(NamedTuple):
    """y stands as a last column, after those of A."""

    weight: float
    means: Array
    products: Array  # of the weighted columns, about their means

    @classmethod
    def of(cls, problem: Regression, rows: Array) -> "RowSums":
        weights = None if problem.weights is None else read_only(problem.weights[rows])
        block = read_only(as_matrix(rows_of(problem.A, rows), "A"))
        design = compiled(Design(block, weights, centred=True))
        at_zero = Squared(problem.y[rows], weights, intercept=True).fit_at_zero()
        products = np.empty((design.p + 1, design.p + 1))
        products[-1, :-1] = products[:-1, -1] = design.survey(at_zero.r)
        products[:-1, :-1] = design.gram()
        products[-1, -1] = 2 * at_zero.value
        means = np.append(design.moments.means, at_zero.intercept)
        return cls(design.total_weight, means, products)

    @classmethod
    def merged(cls, blocks: Sequence["RowSums"]) -> "RowSums":
        weights = np.array([block.weight for block in blocks])
        # Measured from one block's means, a constant column stays exactly zero.
        origin = blocks[0].means
        offsets = np.array([block.means for block in blocks]) - origin
        centre = weights @ offsets / weights.sum()
        spread = (offsets - centre) * np.sqrt(weights)[:, None]
        products = spread.T @ spread
        for block in blocks:
            products += block.products
        return cls(float(weights.sum()), origin + centre, products)

    def evaluator(self, problem: Regression) -> ByGram:
        """For a solver's `own_copy` of the problem on these rows."""
        products, means = self.products, self.means[:-1]
        about_mean = np.sqrt(np.maximum(products.diagonal()[:-1], 0.0))
        if not problem.intercept:
            products = products + self.weight * np.outer(self.means, self.means)
            means = np.zeros_like(means)
        gram, c = products[:-1, :-1].copy(), products[-1, :-1].copy()
        norms = np.sqrt(np.maximum(gram.diagonal(), 0.0))
        if (factors := problem.design.adopt(means, norms, about_mean).factors) is not None:
            gram *= factors
            gram *= factors[:, None]
            c *= factors
        return ByGram(problem, gram, c, 0.5 * float(products[-1, -1]))

    def squared_errors(self, columns: Array, X: Array, intercepts: Array) -> Array | None:
        """Their mean for each row of X, or None if they are lost in rounding."""
        columns = np.append(columns, len(self.means) - 1)
        X = np.column_stack((X, np.full(len(X), -1.0)))
        products = self.products[np.ix_(columns, columns)]
        about_mean = np.einsum("ij,ij->i", X @ products, X)
        sizes = np.abs(X) @ np.sqrt(np.abs(products.diagonal()))
        if (about_mean < _LEAST_RELIABLE * sizes**2).any():
            return None
        return about_mean / self.weight + (X @ self.means[columns] + intercepts) ** 2
