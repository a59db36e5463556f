"""The squared loss without any penalty, as explicit equations Bu ≈ t for QR or LSMR."""

import functools

import numpy as np

from sparsebench.core.arrays import Array, Matrix
from sparsebench.problems.regression.design import Design, by_row
from sparsebench.problems.regression.losses import Squared
from sparsebench.problems.regression.rounding import length_of
from sparsebench.problems.regression.span import Span, can_factorise, dense_form


class Equations:
    """u is x. A large sparse matrix is not centred: it gains a column, and u the intercept."""

    def __init__(self, design: Design, loss: Squared) -> None:
        self._design = design
        roots = np.ones(design.n) if design.weights is None else np.sqrt(design.weights)
        self.target = by_row(roots, loss.target)
        self.matrix: Matrix = design.A
        if design.is_plain:
            return
        if not design.sparse or can_factorise(design.A, design.p):
            self.matrix = design.explicit()
            return
        from scipy import sparse

        factors = design.moments.factors
        scaled = design.matrix if factors is None else design.matrix @ sparse.diags(factors)
        parts = [scaled, np.ones((design.n, 1))] if design.centred else [scaled]
        self.matrix = (sparse.diags(roots) @ sparse.hstack(parts)).tocsc()

    @functools.cached_property
    def dense(self) -> tuple[Array, Array] | None:
        """Dense equations with the same residual norms, if they are affordable."""
        if isinstance(self.matrix, np.ndarray):
            return self.matrix, self.target
        return dense_form(self.matrix, self.target)

    @functools.cached_property
    def _span(self) -> Span:
        assert self.dense is not None
        return Span(self.dense[0])

    def removable(self, x: Array) -> float:
        """The norm of the part of the residual at x that a refit would remove."""
        assert self.dense is not None
        B, t = self.dense
        residual = t - B[:, : len(x)] @ x
        if B.shape[1] > len(x):
            constant = B[:, -1:]
            residual -= constant @ (constant.T @ residual) / np.vdot(constant, constant)
        return length_of(self._span.projection(residual))
