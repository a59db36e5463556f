"""The whole Gram matrix, for the methods that pass over all of A at every step."""

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array, Matrix, is_sparse, read_only
from sparsebench.kernels import blas, columns
from sparsebench.kernels.columns import Columns


def gram_pays(A: Matrix) -> bool:
    """Whether AᵀA is smaller than A, and so cheaper to use at every step."""
    squared = A.shape[1] ** 2
    return bool(squared <= (4 * A.nnz if is_sparse(A) else A.size) and limits.dense_fits(squared))


def full_gram(A: Matrix) -> Array:
    if not is_sparse(A):
        row_major = not A.flags.f_contiguous
        return blas.row_products(read_only(A if row_major else A.T), row_major)
    G = np.empty((A.shape[1], A.shape[1]))
    columns.extend_sparse_gram(columns.columns_of(A), A.shape[0], 0, G)
    return G


def normal_form(A: Matrix, y: Array, allow_gram: bool = True) -> tuple[Columns, Array]:
    """A and y for the kernels: AᵀA and Aᵀy where that pays."""
    if allow_gram and gram_pays(A):
        return columns.Gram(full_gram(A)), read_only(A.T @ y)
    return columns.columns_of(A), read_only(y)
