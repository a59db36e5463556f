"""Turn what users pass into float64 arrays, or say what is wrong with it."""

import copy
import math
import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sparsebench.core.errors import InputError

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # an Array or a SciPy CSC matrix


def is_sparse(value: object) -> bool:
    # Nothing is sparse until SciPy is imported, and a dense run should not pay for the import.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and type(value) is not np.ndarray and sparse.issparse(value)


def read_only(array: Matrix) -> Matrix:
    """A view that cannot be written through, so no solver can change the caller's data."""
    if is_sparse(array):
        matrix = copy.copy(array)
        for part in ("data", "indices", "indptr"):
            setattr(matrix, part, read_only(getattr(array, part)))
        return matrix
    view = array.view()
    view.setflags(write=False)
    return view


def as_floats(value: Any, name: str) -> Array:
    """A float64 array of any shape, copied only when its type requires it."""
    if type(value) is np.ndarray and value.dtype == np.float64:
        return value
    if is_sparse(value):
        value = value.toarray()
    if isinstance(value, np.ndarray) and np.any(getattr(value, "mask", False)):
        raise InputError(f"{name} has masked values; remove or fill them")
    try:
        array = np.asarray(value)
        if value is None or array.dtype.kind not in "biufO":
            raise TypeError(f"got {type(value).__name__} of {array.dtype.name}")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of real numbers ({error})") from None


def _largest_magnitude(array: Array) -> float:
    """NaN if there is one."""
    if array.ndim == 1 and array.flags.writeable:  # then positions are quicker to find than values
        return float(max(array[array.argmax()], -array[array.argmin()]))
    return float(max(array.max(), -array.min()))


def require_finite(values: Matrix, name: str) -> None:
    array = values.data if is_sparse(values) else values
    if array.size == 0 or math.isfinite(_largest_magnitude(array)):
        return
    where = np.argwhere(~np.isfinite(array))[0].tolist()
    if array is not values:
        entries = values.tocoo()
        where = [int(entries.row[where[0]]), int(entries.col[where[0]])]
    raise InputError(f"{name} contains NaN or infinity, first at index {where}")


def as_vector(value: Any, name: str) -> Array:
    array = as_floats(value, name)
    if array.ndim == 2 and 1 in array.shape:
        array = array.ravel()
    if array.ndim != 1 or array.size == 0:
        raise InputError(f"{name} must be a non-empty vector, but has shape {array.shape}")
    require_finite(array, name)
    return np.ascontiguousarray(array)


def as_target(value: Any, name: str, rows: int = 0) -> Array:
    """A vector, or a matrix with a column for each of several tasks."""
    array = as_floats(value, name)
    if array.ndim != 2 or array.shape[1] <= 1 or (len(array) <= 1 and rows != 1):
        return as_vector(array, name)
    require_finite(array, name)
    return np.ascontiguousarray(array)


def as_matrix(value: Any, name: str) -> Matrix:
    """A contiguous array in either order, or canonical CSC. Finiteness is the caller's to check."""
    sparse = is_sparse(value)
    matrix = value if sparse else as_floats(value, name)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"{name} must be a non-empty matrix, but has shape {matrix.shape}")
    if sparse:
        return _as_csc(matrix, name)
    flags = matrix.flags
    return matrix if flags.forc and flags.aligned else np.array(matrix, order="F")


def _as_csc(value: Any, name: str) -> Matrix:
    from scipy import sparse

    if value.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {value.dtype.name}")
    matrix = value
    if not isinstance(value, sparse.csc_matrix) or value.dtype != np.float64:
        matrix = sparse.csc_matrix(value.astype(np.float64, copy=False))
    if not (matrix.has_canonical_format and matrix.data.flags.c_contiguous):
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if matrix.indices.dtype != np.int32 and max(matrix.nnz, *matrix.shape) < 2**31:
        parts = matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
        matrix = sparse.csc_matrix(parts, shape=matrix.shape)
    return matrix


def as_dense(value: Matrix) -> Array:
    return np.asarray(value.toarray() if is_sparse(value) else value)


def require_target(A: Matrix, y: Array) -> None:
    """y must fit A, and be of a size whose square a double can hold."""
    size = _largest_magnitude(y)
    if size and not 1e-140 < size < 1e140:
        raise InputError(
            f"y is of size {size:.0e}, and its squares would overflow or vanish; rescale it"
        )
    if A.shape[0] != len(y):
        raise InputError(f"shapes do not match: A has {A.shape[0]} rows but y has {len(y)}")


def as_number(value: Any, name: str) -> float:
    """A finite number that is not negative."""
    try:
        number = math.nan if isinstance(value, str | bool | complex) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not 0 <= number < math.inf:
        raise InputError(f"{name} must be a finite, non-negative number, not {value!r}")
    return number


def as_count(value: Any, name: str) -> int:
    number = as_number(value, name)
    if number != int(number):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    return int(number)


def column_norms(A: Matrix) -> Array:
    if is_sparse(A):
        return np.sqrt(np.asarray(A.power(2).sum(axis=0)).ravel())
    return np.sqrt(np.einsum("ij,ij->j", A, A))


def as_equations(A: Any, y: Array) -> tuple[Matrix, Array]:
    """Read-only A and y, which has a row for each of A's. A's finiteness is the caller's to check."""
    A = as_matrix(A, "A")
    require_target(A, y)
    return read_only(A), read_only(y)


def take_rows(A: Matrix, rows: Array) -> Matrix:
    """A copy of these rows, stored as A is."""
    if is_sparse(A):
        part = A[rows]
        part.sort_indices()
        return part
    return A.T.take(rows, axis=1).T if A.flags.f_contiguous else A[rows]
