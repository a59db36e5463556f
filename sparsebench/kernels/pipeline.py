"""Compile a kernel's machine code once.

Numba optimises each function that a kernel calls, and makes its machine code. It then links the
function into its caller and does both again, so code that is four calls deep is compiled five
times. Here whatever is compiled on a kernel's behalf is only translated, and the kernel itself is
optimised whole.

Numba also types each use of an operator afresh, by trying a long list of templates. Here the
answers are remembered.
"""

import contextlib
import gc
import operator
from collections.abc import Iterator
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# These look for what kernels do not use: closures, comprehensions, `with`, `literal_unroll`,
# functions that ask for Numba's own inlining, and array expressions long enough to fuse.
_IDLE_PASSES = {
    "InlineClosureLikes",
    "MakeFunctionToJitFunction",
    "WithLifting",
    "LiteralUnroll",
    "FindLiterallyCalls",
    "InlineInlinables",
    "NopythonRewrites",
}
_OPERATORS = {*filter(callable, vars(operator).values()), range, len, abs, max, min}
_signatures: dict[Any, Any] = {}  # by an operator and the types of its operands


class _Translated(JITCodeLibrary):  # type: ignore[misc]
    """Code that can be linked into a caller, but not run."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        """What it calls is linked into the kernel once, and not into each caller on the way."""
        self._finalized = True


class _Optimised(JITCodeLibrary):  # type: ignore[misc]
    _optimize_functions = _Translated._optimize_functions  # the passes over the whole do that too

    def finalize(self) -> None:
        self._linking_libraries = _callees(self, [])[::-1]  # a callee links only after its callers
        super().finalize()

    def _optimize_final_module(self) -> None:
        # Variables go into registers first. LLVM otherwise sees too late that an index from `range`
        # is never negative, and leaves loops such as the logistic loss's unvectorised.
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.run(self._final_module, self._codegen._pass_builder())
        super()._optimize_final_module()


def _callees(library: Any, found: list[Any]) -> list[Any]:
    """Add all that the library needs to `found`, each after its own callees."""
    for callee in library._linking_libraries:
        if callee not in found:
            if isinstance(callee, _Translated):
                _callees(callee, found)
            found.append(callee)
    return found


class HelperCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [step for step in pipeline.passes if step[0].__name__ not in _IDLE_PASSES]
        return [pipeline]


class KernelCompiler(HelperCompiler):
    """For a function that Python calls. Numba's compiler lock is held throughout."""

    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = _Optimised(codegen, function.__qualname__)
        self.state.library.enable_object_caching()
        with (
            _translating_only(codegen),
            _remembering_operators(self.state.typingctx),
            _collector_paused(),
        ):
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
def _remembering_operators(typing: Any) -> Iterator[None]:
    def resolve(function: Any, operands: Any, keywords: Any) -> Any:
        afresh = type(typing).resolve_function_type
        if getattr(function, "typing_key", function) not in _OPERATORS:
            return afresh(typing, function, operands, keywords)
        key = function, tuple(operands)
        if key not in _signatures:
            _signatures[key] = afresh(typing, function, operands, keywords)
        return _signatures[key]

    typing.resolve_function_type = resolve
    try:
        yield
    finally:
        del typing.resolve_function_type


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
