"""Operations whose implementation Numba picks from the type of their first argument."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from sparsebench.kernels.jit import LEAF_OPTIONS
from sparsebench.kernels.pipeline import HelperCompiler

Implementations = dict[type, Callable[..., Any]]


def by_type(implementations: Implementations) -> Callable[..., Any]:
    """The keys are `np.ndarray` or named tuples. More may be added later. Each is a `leaf`."""

    def operation(first: Any, *arguments: Any) -> Any:
        return implementations[type(first)](first, *arguments)

    def choose(*arguments: Any) -> Any:
        is_array = isinstance(arguments[0], types.Array)
        return implementations[np.ndarray if is_array else arguments[0].instance_class]

    options = {**LEAF_OPTIONS, "pipeline_class": HelperCompiler}
    overload(operation, strict=False, jit_options=options)(choose)
    # The kernel cache follows this name to the source that a caller depends on.
    operation.__module__ = next(iter(implementations.values())).__module__
    return operation
