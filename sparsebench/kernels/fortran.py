"""Call SciPy's Fortran routines from kernels, compiled or interpreted.

Compiled code binds a routine by its symbol's name, because a ctypes pointer would defeat the cache.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from sparsebench.core.errors import InputError
from sparsebench.kernels.jit import INTERPRETED


def _address(name: str, library: str) -> int:
    return int(get_cython_function_address(f"scipy.linalg.cython_{library}", name))


def routine(name: str, arguments: int, library: str = "blas") -> Any:
    """A subroutine that takes so many pointers."""
    if INTERPRETED:
        return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(_address(name, library))
    symbol = f"sparsebench_{name}"
    binding.add_symbol(symbol, _address(name, library))
    return types.ExternalFunction(symbol, types.void(*[types.voidptr] * arguments))


def by_reference(dtype: type) -> Any:
    """A function that gives a pointer to a scalar of this type, as Fortran wants its arguments."""
    if INTERPRETED:
        return lambda value: np.array(value, dtype).ctypes.data_as(ctypes.c_void_p)
    kind = numba.from_dtype(np.dtype(dtype))

    def define(_context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            scalar = context.cast(builder, arguments[0], signature.args[0], kind)
            return builder.bitcast(cgutils.alloca_once_value(builder, scalar), cgutils.voidptr_t)

        return types.voidptr(value), generate

    define.__name__ = f"pointer_to_{kind}"
    return intrinsic(define)


def _define_address(_context: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        fields = context.make_array(signature.args[0])(context, builder, arguments[0])
        return builder.bitcast(fields.data, cgutils.voidptr_t)

    return types.voidptr(array), generate


address_of: Any = (lambda array: array.ctypes.data) if INTERPRETED else intrinsic(_define_address)


def dot_product() -> Callable[..., float]:
    """BLAS's ddot(n, x, x's stride, y, y's stride)."""
    return ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_void_p] * 5)(_address("ddot", "blas"))


def require_32_bit_integers(ddot: Callable[..., float]) -> None:
    """Ask for a dot product whose length reads as 1 in 32 bits, and as negative in 64."""
    length = (ctypes.c_int32 * 2)(1, -1)
    stride = (ctypes.c_int32 * 2)(1, 0)
    one = (ctypes.c_double * 1)(1.0)
    if ddot(length, one, stride, one, stride) != 1.0:
        raise InputError(
            "this SciPy uses a BLAS with 64-bit integers (ILP64), which sparsebench's kernels "
            "cannot call; install a standard SciPy, such as the one from PyPI"
        )
