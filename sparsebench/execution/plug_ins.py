"""Load users' functions, and watch which files their code really reads."""

import contextlib
import hashlib
import importlib
import importlib.util
import operator
import os
import shutil
import sys
import tempfile
import types
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from sparsebench.config.code import Code
from sparsebench.core.errors import InputError, unknown
from sparsebench.core.imports import resolve
from sparsebench.core.ownership import OWN_FOLDER, is_users
from sparsebench.core.tracebacks import describe_error
from sparsebench.execution.snapshot import Snapshot
from sparsebench.store.dependencies import Dependencies, mark_of, stat_mark

BENCHOPT_LOADER = "sparsebench.execution.benchopt_adapter:load"

_NOT_INPUT = (
    "/proc/",
    "/sys/",
    "/dev/",
    OWN_FOLDER,
    os.path.join(tempfile.gettempdir(), "sparsebench-"),
)
_COMPILED = ".nbi", ".nbc"  # Numba's cache, which follows the sources
_CHANGED = "changed while it was in use"


class Watcher:
    """Python's audit hooks report each file that is opened, imported, loaded or executed."""

    def __init__(self) -> None:
        self._opened: dict[str, str] = {}  # since the last report, with their state then
        self._known: set[str] = set()
        self._loaded_a_library = self._paused = False
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = arguments
            self.note(path, written=bool(flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)))
        elif event == "ctypes.dlopen" or (event == "import" and arguments[1]):
            self._loaded_a_library = True
            path = arguments[1] if event == "import" else arguments[0]
            if path and os.sep in os.fsdecode(path):  # else the system looks for it
                self.note(path)
        elif event == "subprocess.Popen":
            _, words, folder, _ = arguments
            self.note_command(list(words) if isinstance(words, list | tuple) else [words], folder)

    def note_command(self, words: list[Any], folder: Any) -> None:
        words = [os.fsdecode(word) for word in words]
        for path in (os.path.join(os.fsdecode(folder or ""), word) for word in words):
            if os.path.isfile(path):
                self.note(path)
        self.note(shutil.which(words[0]))

    def note(self, file: Any, written: bool = False) -> None:
        if self._paused or not isinstance(file, str | bytes | os.PathLike):
            return
        path = os.path.abspath(os.fsdecode(file))
        if path.endswith(".pyc"):
            with contextlib.suppress(ValueError):
                path = importlib.util.source_from_cache(path)
        if path not in self._known:
            self._known.add(path)  # a file that was first written is the solver's own output
            if not (written or path.startswith(_NOT_INPUT) or path.endswith(_COMPILED)):
                self._opened[path] = stat_mark(path)

    def news(self) -> Dependencies:
        """The files used since the last call. They are read only now, off the clock."""
        if self._loaded_a_library:  # and with it any that it links to
            self._loaded_a_library = False
            with contextlib.suppress(OSError):
                for line in Path("/proc/self/maps").read_text().splitlines():
                    fields = line.split(None, 5)
                    if "x" in fields[1] and fields[-1].startswith("/") and is_users(fields[-1]):
                        self.note(fields[-1].removesuffix(" (deleted)"))
        opened, self._opened, self._paused = self._opened, {}, True
        try:
            return {
                path: mark_of(path) if stat_mark(path) == then else _CHANGED
                for path, then in opened.items()
                if not os.path.isdir(path)
            }
        finally:
            self._paused = False


class PlugIns:
    """The users' code in one process, and its state as it was when imported."""

    def __init__(self) -> None:
        self._functions: dict[Code, Callable[..., Any]] = {}
        self._modules: dict[str, types.ModuleType] = {}  # by file
        self._before = set(sys.modules)
        self._packages: set[str] = set()  # installed ones, which entry points name
        self._snapshot = Snapshot()
        self._covered = 0  # how many modules there were when the snapshot was last extended

    def import_from_source(self) -> None:
        """For the rest of this process, ignore the bytecode of users' files, and leave it alone.

        Python trusts bytecode whose source has the same size and the same second.
        """
        get_code, exec_module = SourceFileLoader.get_code, SourceFileLoader.exec_module

        def get_fresh_code(loader: SourceFileLoader, name: str) -> Any:
            if is_users(loader.path):
                return loader.source_to_code(loader.get_data(loader.path), loader.path)
            return get_code(loader, name)

        def exec_and_remember(loader: SourceFileLoader, module: types.ModuleType) -> None:
            exec_module(loader, module)
            if self._covered and sys.modules.get(module.__name__) is module and self._owns(module):
                self._snapshot.add([module])  # a helper that is imported late, inside a run

        SourceFileLoader.get_code = get_fresh_code  # type: ignore[assignment]
        SourceFileLoader.exec_module = exec_and_remember  # type: ignore[assignment]

    def function(self, code: Code) -> Callable[..., Any]:
        if code.module.startswith("sparsebench."):
            return resolve(f"{code.module}:{code.name}")
        if code not in self._functions:
            self._covered = 0
            self._functions[code] = self._load(code)
            self._snapshot.add(self._own_modules())
            self._covered = len(sys.modules)
        return self._functions[code]

    def restore(self) -> None:
        """Undo whatever users' code has kept since it was imported."""
        self._snapshot.restore()

    def unload(self) -> None:
        for module in self._own_modules():
            del sys.modules[module.__name__]

    def _owns(self, module: Any) -> bool:
        name, file = (getattr(module, "__dict__", {}).get(key) for key in ("__name__", "__file__"))
        return isinstance(file, str) and (
            is_users(file) or str(name).partition(".")[0] in self._packages
        )

    def _own_modules(self) -> list[types.ModuleType]:
        new = (module for name, module in list(sys.modules.items()) if name not in self._before)
        return list({id(module): module for module in new if self._owns(module)}.values())

    def _load(self, code: Code) -> Callable[..., Any]:
        if code.is_benchopt:
            return resolve(BENCHOPT_LOADER)(code)
        source = code.file or code.module
        self._packages.add(code.module.partition(".")[0])
        try:
            module = (
                self._run_file(code.file) if code.file else importlib.import_module(code.module)
            )
        except (Exception, SystemExit) as error:
            raise InputError(f"cannot import {source}: {describe_error(error)}") from error
        if not callable(getattr(module, code.name.partition(".")[0], None)):
            names = [name for name, value in vars(module).items() if callable(value)]
            raise InputError(f"{source}: {unknown('name', code.name, names)}")
        return operator.attrgetter(code.name)(module)

    def _run_file(self, file: str) -> types.ModuleType:
        if file not in self._modules:
            folder = Path(file).parent
            for helper in self._own_modules():  # a model's helper must not stand in for a solver's
                twin = folder / f"{helper.__name__}.py"
                if twin.exists() and str(twin) != helper.__file__:
                    del sys.modules[helper.__name__]
            sys.path.insert(0, str(folder))
            importlib.invalidate_caches()
            name = f"sparsebench_plugin_{hashlib.sha256(os.fsencode(file)).hexdigest()[:12]}"
            spec = importlib.util.spec_from_file_location(name, file)
            assert spec is not None and spec.loader is not None
            sys.modules[name] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            self._modules[file] = module
        return self._modules[file]
