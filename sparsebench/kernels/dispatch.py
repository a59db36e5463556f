"""Operations whose implementation Numba picks from the type of their first argument."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from sparsebench.kernels.jit import OPTIONS

# They allocate nothing themselves, so they need not count references, which would show in a sweep.
_OPTIONS = {**OPTIONS, "_nrt": False, "forceinline": True}

Implementations = dict[type, Callable[..., Any]]


def by_type(implementations: Implementations) -> Callable[..., Any]:
    """The keys are `np.ndarray` or named tuples. More may be added to the dictionary later."""

    def operation(first: Any, *arguments: Any) -> Any:
        return implementations[type(first)](first, *arguments)

    def choose(*arguments: Any) -> Any:
        is_array = isinstance(arguments[0], types.Array)
        return implementations[np.ndarray if is_array else arguments[0].instance_class]

    overload(operation, strict=False, jit_options=_OPTIONS)(choose)
    # The kernel cache follows this name to the source that a caller depends on.
    operation.__module__ = next(iter(implementations.values())).__module__
    return operation
