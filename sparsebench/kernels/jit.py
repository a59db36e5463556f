"""Numba's `njit`, with a disk cache that is never stale and never required."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable

from sparsebench.kernels.disk_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets loops vectorise. NaN and infinity keep their meaning.
OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": True,  # the default, but a kernel would otherwise take it from its first caller
}

LEAF_OPTIONS = {**OPTIONS, "_nrt": False, "forceinline": True}

# With NUMBA_DISABLE_JIT=1 the kernels run as plain Python, where a debugger can follow them.
INTERPRETED = bool(numba.config.DISABLE_JIT)


def _compile(function: Function, **options: Any) -> Function:
    if INTERPRETED:  # compiled arithmetic overflows without a warning
        return np.errstate(all="ignore")(function)
    dispatcher: Any = numba.njit(nogil=True, **{**OPTIONS, **options})(function)
    # With no writable folder, each process compiles for itself.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = KernelCache(function)
    return dispatcher


def jit(function: Function) -> Function:
    return _compile(function)


def exact_jit(function: Function) -> Function:
    """For code whose rounding must be IEEE's, operation by operation."""
    return _compile(function, fastmath=False)


def helper(function: Function) -> Function:
    """For code that only kernels call: it compiles faster without an entry point for Python."""
    return numba.njit(no_cpython_wrapper=True, **OPTIONS)(function)


def leaf(function: Function) -> Function:
    """A `helper` that allocates nothing, and so need not count references in an inner loop."""
    return numba.njit(no_cpython_wrapper=True, **LEAF_OPTIONS)(function)


def prepare() -> None:
    """Build the tables that Numba needs before it can load any kernel. This starts no thread."""
    if not INTERPRETED:
        numba.core.registry.cpu_target.target_context.refresh()


def anywhere(function: Function) -> Function:
    """For a small function that Python calls as it stands, and that kernels compile in place."""
    return register_jitable(inline="always")(function)
