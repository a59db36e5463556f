"""SciPy's BLAS for compiled code, on row-major arrays and on slices of them.

The routines are bound by symbol name, because a ctypes pointer would defeat Numba's cache.
All kernels use this one BLAS: alternating with NumPy's would make two thread pools compete.
"""

from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from sparsebench.core.arrays import Array
from sparsebench.kernels.jit import helper, jit


def _routine(name: str, arguments: int, library: str = "blas") -> Any:
    symbol = f"sparsebench_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return types.ExternalFunction(symbol, types.void(*[types.voidptr] * arguments))


_dgemv = _routine("dgemv", 11)
_dgemm, _sgemm = _routine("dgemm", 13), _routine("sgemm", 13)
_dsyrk, _ssyrk = _routine("dsyrk", 10), _routine("ssyrk", 10)
_dtrsm = _routine("dtrsm", 11)
_dpotrf = _routine("dpotrf", 5, "lapack")

_N, _T, _L, _R = (ord(letter) for letter in "NTLR")


def _pointer_to(kind: Any) -> Any:
    """An intrinsic that passes a scalar by reference, as Fortran wants it."""

    def define(_context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            scalar = context.cast(builder, arguments[0], signature.args[0], kind)
            return builder.bitcast(cgutils.alloca_once_value(builder, scalar), cgutils.voidptr_t)

        return types.voidptr(value), generate

    define.__name__ = f"pointer_to_{kind}"
    return intrinsic(define)


_char, _int = _pointer_to(types.uint8), _pointer_to(types.int32)
_single, _double = _pointer_to(types.float32), _pointer_to(types.float64)


def _define_data(_context: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        fields = context.make_array(signature.args[0])(context, builder, arguments[0])
        return builder.bitcast(fields.data, cgutils.voidptr_t)

    return types.voidptr(array), generate


_data: Any = intrinsic(_define_data)


@helper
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


@helper
def rank_update(a: Array, transposed: bool, alpha: float, beta: float, out: Array) -> None:
    """Upper triangle of out = alpha a @ a.T + beta out, or with a.T @ a."""
    side, op = _char(_L), _char(_N if transposed else _T)
    n, k = _int(out.shape[0]), _int(a.shape[0 if transposed else 1])
    lda, ldc = _int(_pitch(a)), _int(_pitch(out))
    if out.itemsize == 4:
        _ssyrk(side, op, n, k, _single(alpha), _data(a), lda, _single(beta), _data(out), ldc)
    else:
        _dsyrk(side, op, n, k, _double(alpha), _data(a), lda, _double(beta), _data(out), ldc)


@helper
def solve_transposed(upper: Array, b: Array) -> None:
    """b = inverse(upper.T) @ b."""
    _dtrsm(
        _char(_R), _char(_L), _char(_T), _char(_N), _int(b.shape[1]), _int(b.shape[0]),
        _double(1.0), _data(upper), _int(_pitch(upper)), _data(b), _int(_pitch(b)),
    )  # fmt: skip


@helper
def factorise(a: Array) -> bool:
    """Replace the upper triangle with R, where a = R.T @ R; False if a is not positive definite."""
    info = np.zeros(1, np.int32)
    _dpotrf(_char(_L), _int(a.shape[0]), _data(a), _int(_pitch(a)), _data(info))
    return bool(info[0] == 0)


@helper
def mirror(a: Array, start: int) -> None:
    """Copy the upper triangle's columns from `start` on to the lower, in tiles that stay cached."""
    size = a.shape[0]
    for top in range(0, size, 16):
        for j in range(max(top, start), size):
            for i in range(top, min(top + 16, j)):
                a[j, i] = a[i, j]


@jit
def row_products(a: Array, transposed: bool) -> Array:
    """a @ a.T, or a.T @ a."""
    size = a.shape[1 if transposed else 0]
    out = np.empty((size, size))
    rank_update(a, transposed, 1.0, 0.0, out)
    mirror(out, 0)
    return out
