"""Numba's `njit`, with a disk cache that is never stale and never required."""

import contextlib
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets loops vectorise. NaN and infinity keep their meaning.
OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}

_stamps: dict[str, bytes] = {}


def _stamp(module_name: str) -> bytes:
    """A digest of the module's source and of the project modules it draws on."""
    if module_name not in _stamps:
        module = sys.modules[module_name]
        digest = hashlib.sha256(Path(module.__file__ or "").read_bytes())
        _stamps[module_name] = digest.digest()  # ends any import cycle
        owners = {
            value.__name__ if isinstance(value, type(sys)) else getattr(value, "__module__", "")
            for value in vars(module).values()
        }
        package = module_name.partition(".")[0] + "."
        for owner in sorted(name for name in owners if name and name.startswith(package)):
            digest.update(_stamp(owner))
        _stamps[module_name] = digest.digest()
    return _stamps[module_name]


def _compile(function: Function, **options: Any) -> Function:
    dispatcher: Any = numba.njit(nogil=True, **{**OPTIONS, **options})(function)
    # With no writable folder, each process compiles for itself.
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
        # Numba watches the function's own file only, and so misses an edited helper.
        dispatcher._cache._cache_file._source_stamp = _stamp(function.__module__)
    return dispatcher


def jit(function: Function) -> Function:
    return _compile(function)


def exact_jit(function: Function) -> Function:
    """For code whose rounding must be IEEE's, operation by operation."""
    return _compile(function, fastmath=False)


def helper(function: Function) -> Function:
    """For code that only kernels call: it compiles faster without an entry point for Python."""
    return numba.njit(no_cpython_wrapper=True, **OPTIONS)(function)
