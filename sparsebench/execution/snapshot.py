"""Remember the state of users' modules, and put it back, so that no call gains from an earlier one.

Importing them afresh would do the same, but would also compile their kernels again for every run.
"""

import contextlib
import copy
import ctypes
import functools
import random
import types
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

_LARGEST_ARRAY = 8_000_000  # bytes; a larger one is taken for a table that is only read
_ABSENT = object()


def _is_code(value: Any) -> bool:
    """What was loaded or compiled on first use holds no data, and may stay."""
    compiled = type(value).__module__.startswith("numba.") and callable(value)
    return compiled or isinstance(value, types.ModuleType | ctypes.CDLL | ctypes._CFuncPtr)  # type: ignore[attr-defined]


def _restore_mapping(mapping: dict[Any, Any], saved: dict[Any, Any]) -> None:
    for key in [key for key in mapping if key not in saved and not _is_code(mapping[key])]:
        del mapping[key]
    for key, value in saved.items():
        if (now := mapping.get(key, _ABSENT)) is not value and not _is_code(now):
            mapping[key] = value


def _restore_class(cls: type, saved: dict[str, Any]) -> None:
    for name, value in list(vars(cls).items()):
        if saved.get(name, _ABSENT) is value or _is_code(value):
            continue
        if name in saved:
            setattr(cls, name, saved[name])
        else:
            delattr(cls, name)


def _restore_items(container: Any, saved: list[Any]) -> None:
    container.clear()
    if isinstance(container, set):
        container.update(saved)
    else:
        container.extend(saved)


class Snapshot:
    def __init__(self) -> None:
        self._steps: list[Callable[[], object]] = []
        self._seen: dict[int, Any] = {}  # it keeps them alive, so that their ids stay theirs
        self._modules: set[str] = set()

    def add(self, modules: Iterable[types.ModuleType]) -> None:
        """All that can be reached from these through containers and their own functions and classes."""
        namespaces = [vars(module) for module in modules]
        self._modules.update(namespace["__name__"] for namespace in namespaces)
        waiting: list[Any] = namespaces
        while waiting:
            if id(value := waiting.pop()) not in self._seen:
                self._seen[id(value)] = value
                waiting += self._remember(value)

    def restore(self) -> None:
        for step in self._steps:
            step()

    def _later(self, restore: Callable[..., object], *arguments: Any) -> None:
        self._steps.append(functools.partial(restore, *arguments))

    def _remember(self, value: Any) -> Iterable[Any]:
        """Note how to restore one object, and return those that it holds."""
        if isinstance(value, dict):
            self._later(_restore_mapping, value, dict(value))
            return [held for key, held in value.items() if key != "__builtins__"]
        if isinstance(value, list | set | deque):
            self._later(_restore_items, value, list(value))
            return value
        if isinstance(value, tuple):
            return value
        if isinstance(value, np.ndarray):
            if value.flags.writeable and value.nbytes <= _LARGEST_ARRAY:
                self._later(np.copyto, value, value.copy())
        elif isinstance(value, np.random.Generator):
            self._later(
                setattr, value.bit_generator, "state", copy.deepcopy(value.bit_generator.state)
            )
        elif isinstance(value, np.random.RandomState):
            self._later(value.set_state, value.get_state())
        elif isinstance(value, random.Random):
            self._later(value.setstate, value.getstate())
        elif isinstance(value, types.CellType):
            with contextlib.suppress(ValueError):  # it is empty
                self._later(setattr, value, "cell_contents", value.cell_contents)
                return [value.cell_contents]
        elif isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        elif isinstance(value, types.MethodType):
            return [value.__self__]
        elif isinstance(value, types.SimpleNamespace):
            return [vars(value)]
        elif not _is_code(value) and getattr(value, "__module__", None) in self._modules:
            return self._remember_own(value)
        return ()

    def _remember_own(self, value: Any) -> Iterable[Any]:
        if isinstance(value, type):
            self._later(_restore_class, value, dict(vars(value)))
            return list(vars(value).values())
        if hasattr(value, "cache_clear"):
            self._later(value.cache_clear)
        held = [getattr(value, "__dict__", None)]
        if isinstance(value, types.FunctionType):
            held += [value.__defaults__, value.__kwdefaults__, value.__closure__]
        return held
