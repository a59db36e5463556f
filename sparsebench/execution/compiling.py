"""Learn when Numba is compiling, without importing it for code that never uses it."""

import contextlib
import importlib.abc
import sys
from collections.abc import Callable
from typing import Any

Around = Callable[[], contextlib.AbstractContextManager[None]]

_EVENTS = "numba.core.event"
LOADING_OR_COMPILING, COMPILING = "numba:compiler_lock", "numba:compile"


def _register(event: Any, kind: str, around: Around) -> None:
    class Listener(event.Listener):  # type: ignore[misc]
        def __init__(self) -> None:
            self._depth, self._stack = 0, contextlib.ExitStack()

        def on_start(self, _: Any) -> None:
            self._depth += 1
            if self._depth == 1:
                self._stack.enter_context(around())

        def on_end(self, _: Any) -> None:
            self._depth -= 1
            if self._depth == 0:
                self._stack.close()

    event.register(kind, Listener())


class _OnImport(importlib.abc.MetaPathFinder):
    def __init__(self, kind: str, around: Around) -> None:
        self._kind, self._around, self._waiting = kind, around, True

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        """Finds nothing. Numba imports many more modules after its events, before it can compile."""
        if self._waiting and hasattr(sys.modules.get(_EVENTS), "register"):
            self._waiting = False
            _register(sys.modules[_EVENTS], self._kind, self._around)
        return None


def whenever(kind: str, around: Around) -> None:
    """From now on, enter `around()` for as long as Numba does this kind of work."""
    if _EVENTS in sys.modules:
        _register(sys.modules[_EVENTS], kind, around)
    else:
        sys.meta_path.insert(0, _OnImport(kind, around))
