"""Import on first use, one thread at a time.

Python locks each module alone. Two threads that enter a package like Numba by different modules
can each be handed the other's module half made.
"""

import functools
import importlib
import threading
from types import ModuleType
from typing import Any

_lock = threading.RLock()


def load_module(name: str) -> ModuleType:
    with _lock:
        return importlib.import_module(name)


@functools.cache
def resolve(reference: str) -> Any:
    """The object that "module:name" refers to."""
    module, _, name = reference.partition(":")
    return getattr(load_module(module), name)
