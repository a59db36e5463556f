"""Numba's `njit`, with a disk cache that is never stale and never required."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba import types
from numba.core.registry import CPUDispatcher

from sparsebench.kernels.disk_cache import KernelCache
from sparsebench.kernels.pipeline import HelperCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets loops vectorise. NaN and infinity keep their meaning.
OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": True,  # the default, but a kernel would otherwise take it from its first caller
}

_IN_PLACE_OPTIONS = {**OPTIONS, "_nrt": False}
LEAF_OPTIONS = {**_IN_PLACE_OPTIONS, "forceinline": True}

# With NUMBA_DISABLE_JIT=1 the kernels run as plain Python, where a debugger can follow them.
INTERPRETED = bool(numba.config.DISABLE_JIT)


class _Helper(CPUDispatcher):  # type: ignore[misc]
    """Only kernels call it. Numba would compile it again for each constant that they pass."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)


def _helper(function: Function, options: dict[str, Any]) -> Any:
    if INTERPRETED:
        return function
    settings = {"nopython": True, "no_cpython_wrapper": True, **options}
    return _Helper(function, targetoptions=settings, pipeline_class=HelperCompiler)


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """Python calls it. Another kernel calls its twin, which has no machine code of its own."""

    twin: Any

    @property
    def _numba_type_(self) -> Any:
        return self.twin._numba_type_


def _compile(function: Function, **changes: Any) -> Function:
    if INTERPRETED:  # compiled arithmetic overflows without a warning
        return np.errstate(all="ignore")(function)
    options = {**OPTIONS, **changes}
    settings = {"nopython": True, "nogil": True, **options}
    kernel: Any = _Kernel(function, targetoptions=settings, pipeline_class=KernelCompiler)
    kernel.twin = _helper(function, options)
    # With no writable folder, each process compiles for itself.
    with contextlib.suppress(RuntimeError):
        kernel._cache = KernelCache(function)
    return kernel


def jit(function: Function) -> Function:
    return _compile(function)


def exact_jit(function: Function) -> Function:
    """For code whose rounding must be IEEE's, operation by operation."""
    return _compile(function, fastmath=False)


def helper(function: Function) -> Function:
    """For code that only kernels call: it compiles faster without an entry point for Python."""
    return _helper(function, OPTIONS)


def in_place(function: Function) -> Function:
    """A `helper` that allocates nothing, and so need not count references to its arrays."""
    return _helper(function, _IN_PLACE_OPTIONS)


def leaf(function: Function) -> Function:
    """An `in_place` helper that is copied into each caller, for use in an inner loop."""
    return _helper(function, LEAF_OPTIONS)


def prepare() -> None:
    """Build the tables that Numba needs before it can load any kernel. This starts no thread."""
    if not INTERPRETED:
        numba.core.registry.cpu_target.target_context.refresh()
