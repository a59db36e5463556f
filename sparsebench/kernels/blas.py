"""SciPy's BLAS for compiled code, on row-major arrays and on slices of them.

All kernels use this one BLAS: alternating with NumPy's would make two thread pools compete.
"""

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import fortran
from sparsebench.kernels.jit import helper, in_place, jit

fortran.require_32_bit_integers(fortran.dot_product())

_dgemv = fortran.routine("dgemv", 11)
_dgemm, _sgemm = fortran.routine("dgemm", 13), fortran.routine("sgemm", 13)
_dsyrk, _ssyrk = fortran.routine("dsyrk", 10), fortran.routine("ssyrk", 10)
_dtrsm = fortran.routine("dtrsm", 11)
_dpotrf = fortran.routine("dpotrf", 5, "lapack")
_dsyev = fortran.routine("dsyev", 9, "lapack")

_char, _int = fortran.by_reference(np.uint8), fortran.by_reference(np.int32)
_single, _double = fortran.by_reference(np.float32), fortran.by_reference(np.float64)
_data = fortran.address_of

_N, _T, _L, _R, _V = (ord(letter) for letter in "NTLRV")
_EIGEN_WORK = 34  # per row: dsyev is quickest with its block size, 32, and 2 more
_TILE_ROWS = 16
_BAND = 32  # columns of a triangle


@in_place
def _pitch(a: Array) -> int:
    return max(a.strides[0] // a.itemsize, a.shape[1], 1)


@jit
def matvec(a: Array, transposed: bool, x: Array, out: Array) -> None:
    """out = a @ x, or a.T @ x."""
    _dgemv(
        _char(_N if transposed else _T), _int(a.shape[1]), _int(a.shape[0]), _double(1.0),
        _data(a), _int(_pitch(a)), _data(x), _int(1), _double(0.0), _data(out), _int(1),
    )  # fmt: skip


@jit
def matmul(a: Array, transpose_a: bool, b: Array, transpose_b: bool, out: Array) -> None:
    """out = a @ b, each transposed on request, in the precision of `out`."""
    op_a, op_b = _char(_T if transpose_a else _N), _char(_T if transpose_b else _N)
    m, n, k = _int(out.shape[1]), _int(out.shape[0]), _int(a.shape[0 if transpose_a else 1])
    lda, ldb, ldc = _int(_pitch(a)), _int(_pitch(b)), _int(_pitch(out))
    if out.itemsize == 4:
        one, zero = _single(1.0), _single(0.0)
        _sgemm(op_b, op_a, m, n, k, one, _data(b), ldb, _data(a), lda, zero, _data(out), ldc)
    else:
        one, zero = _double(1.0), _double(0.0)
        _dgemm(op_b, op_a, m, n, k, one, _data(b), ldb, _data(a), lda, zero, _data(out), ldc)


@in_place
def times_triangle(upper: Array, b: Array, transpose_b: bool, out: Array) -> None:
    """out = upper.T @ b, or with b.T. Going by bands skips most of the zeros below the diagonal."""
    for start in range(0, len(upper), _BAND):
        stop = min(start + _BAND, len(upper))
        part = b[:, :stop] if transpose_b else b[:stop, :]
        matmul(upper[:stop, start:stop], True, part, transpose_b, out[start:stop])


@in_place
def rank_update(a: Array, transposed: bool, alpha: float, beta: float, out: Array) -> None:
    """Upper triangle of out = alpha a @ a.T + beta out, or with a.T @ a."""
    side, op = _char(_L), _char(_N if transposed else _T)
    n, k = _int(out.shape[0]), _int(a.shape[0 if transposed else 1])
    lda, ldc = _int(_pitch(a)), _int(_pitch(out))
    if out.itemsize == 4:
        _ssyrk(side, op, n, k, _single(alpha), _data(a), lda, _single(beta), _data(out), ldc)
    else:
        _dsyrk(side, op, n, k, _double(alpha), _data(a), lda, _double(beta), _data(out), ldc)


@in_place
def solve_transposed(upper: Array, b: Array) -> None:
    """b = inverse(upper.T) @ b."""
    _dtrsm(
        _char(_R), _char(_L), _char(_T), _char(_N), _int(b.shape[1]), _int(b.shape[0]),
        _double(1.0), _data(upper), _int(_pitch(upper)), _data(b), _int(_pitch(b)),
    )  # fmt: skip


@helper
def factorise(a: Array) -> bool:
    """Replace the upper triangle with R, where a = R.T @ R; False if a is not positive definite."""
    info = np.empty(1, np.int32)
    _dpotrf(_char(_L), _int(a.shape[0]), _data(a), _int(_pitch(a)), _data(info))
    return bool(info[0] == 0)


@helper
def eigen(a: Array, values: Array) -> None:
    """From a's upper triangle, its eigenvalues in ascending order; its rows become the vectors."""
    work, info = np.empty(_EIGEN_WORK * len(a)), np.empty(1, np.int32)
    _dsyev(
        _char(_V), _char(_L), _int(len(a)), _data(a), _int(_pitch(a)), _data(values), _data(work),
        _int(len(work)), _data(info),
    )  # fmt: skip


@in_place
def mirror(a: Array, start: int) -> None:
    """Copy the upper triangle's columns from `start` on to the lower, in tiles that stay cached."""
    size = a.shape[0]
    for top in range(0, size, _TILE_ROWS):
        for j in range(max(top, start), size):
            for i in range(top, min(top + _TILE_ROWS, j)):
                a[j, i] = a[i, j]


@jit
def row_products(a: Array, transposed: bool) -> Array:
    """a @ a.T, or a.T @ a."""
    size = a.shape[1 if transposed else 0]
    out = np.empty((size, size))
    rank_update(a, transposed, 1.0, 0.0, out)
    mirror(out, 0)
    return out
