"""Compile a kernel's machine code once.

Numba optimises each function that a kernel calls, and makes its machine code. It then links the
function into its caller and does both again, so code that is four calls deep is compiled five
times. Here whatever is compiled on a kernel's behalf is only translated, and the kernel itself is
optimised whole.
"""

import contextlib
import gc
from collections.abc import Iterator
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Translated(JITCodeLibrary):  # type: ignore[misc]
    """Code that can be linked into a caller, but not run."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _Optimised(JITCodeLibrary):  # type: ignore[misc]
    _optimize_functions = _Translated._optimize_functions  # the passes over the whole do that too


class KernelCompiler(Compiler):  # type: ignore[misc]
    """For a function that Python calls. Numba's compiler lock is held throughout."""

    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = _Optimised(codegen, function.__qualname__)
        self.state.library.enable_object_caching()
        with _translating_only(codegen), _collector_paused():
            return super().compile_extra(function)


@contextlib.contextmanager
def _translating_only(codegen: Any) -> Iterator[None]:
    def set_env(name: str, environment: Any) -> None:
        """Code that is only translated has no address at which to store one."""
        if codegen._engine.is_symbol_defined(name):
            type(codegen).set_env(codegen, name, environment)

    codegen._library_class, codegen.set_env = _Translated, set_env
    try:
        yield
    finally:
        del codegen._library_class, codegen.set_env  # its class's own are seen again


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """The compiler makes millions of objects, and looking among them for garbage is slow."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
