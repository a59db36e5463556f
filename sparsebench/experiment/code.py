"""A function named in a config: how to load it, and what its results depend on."""

import ast
import contextlib
import hashlib
import importlib
import importlib.util
import operator
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from sparsebench.core.errors import InputError, unknown
from sparsebench.core.recorder import describe_error
from sparsebench.core.solver import resolve
from sparsebench.experiment.environment import version_of

_DYNAMIC_IMPORTS = (
    "import_module",
    "__import__",
    "spec_from_file",
    "run_path",
    "exec(",
    "sys.path",
)

_loaded: dict[tuple[Path, str], Any] = {}
_local_files: set[str] = set()


@dataclass(frozen=True)
class Code:
    """A function in a user's `file`, or else in the installed `module`."""

    name: str
    module: str = ""
    file: Path | None = None
    sources: dict[Path, bytes] = field(default_factory=dict, compare=False, repr=False)
    digest: str = ""

    @property
    def is_ours(self) -> bool:
        return self.module.startswith("sparsebench.")

    def load(self) -> Callable[..., Any]:
        if self.is_ours:
            return resolve(f"{self.module}:{self.name}")
        try:
            module = _run_file(self) if self.file else importlib.import_module(self.module)
        except (Exception, SystemExit) as error:
            source = self.file or self.module
            raise InputError(f"cannot import {source}: {describe_error(error)}") from None
        if not callable(getattr(module, self.name.partition(".")[0], None)):
            names = [name for name, value in vars(module).items() if callable(value)]
            raise InputError(f"{self.file or self.module}: {unknown('function', self.name, names)}")
        return operator.attrgetter(self.name)(module)

    def unpacked(self, root: Path) -> "Code":
        """The same code with its files written below `root`, on a machine that lacks them."""
        if self.file is None:
            return self
        for path, source in self.sources.items():
            copy = root / path.relative_to(path.anchor)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(source)
        return replace(self, file=root / self.file.relative_to(self.file.anchor))


def is_file_reference(text: str) -> bool:
    return text.rpartition(":")[0].lower().endswith(".py") or text.lower().endswith(".py")


def local_path(text: str, folder: Path) -> Path:
    """A path from a config: relative to it, and with either kind of slash."""
    path = folder / os.path.expanduser(text)
    return path if os.path.exists(path) else folder / os.path.expanduser(text.replace("\\", "/"))


def from_file(reference: str, folder: Path) -> Code:
    location, _, name = reference.rpartition(":")
    if not location.lower().endswith(".py"):
        raise InputError(f"name the function too, as in {reference}:my_function")
    file = local_path(location, folder)
    if not os.path.isfile(file):
        raise InputError(f"there is no file {file}")
    return _traced(Code(name, file=file.resolve()), [file.resolve()], [])


def from_module(reference: str) -> Code:
    module, _, name = reference.partition(":")
    code = Code(name, module)
    if code.is_ours:
        return code
    top = module.partition(".")[0]
    return _traced(code, list(_files_of(top, sys.path)), [top])


def _traced(code: Code, files: list[Path], libraries: list[str]) -> Code:
    """Follow imports: local modules count by their text, installed ones by their version."""
    sources: dict[Path, bytes] = {}
    home = [str(code.file.parent)] if code.file else []
    while files:
        if (path := files.pop()) in sources:
            continue
        sources[path] = text = path.read_bytes()
        if code.file and any(marker.encode() in text for marker in _DYNAMIC_IMPORTS):
            files += _nearby_files(path.parent, text)
        for name in _imports(text) - set(libraries) - {"sparsebench"}:
            local = list(_files_of(name, home))
            if not local and name not in sys.stdlib_module_names:
                libraries.append(name)
                local = list(_files_of(name, sys.path, installed=False))
            files += local
    versions = [(name, version_of(name)) for name in sorted(libraries)]
    content = sorted(
        (path.name, hashlib.sha256(text).hexdigest()) for path, text in sources.items()
    )
    digest = hashlib.sha256(repr((code.name, content, versions)).encode()).hexdigest()
    return replace(code, sources=sources, digest=digest)


def _nearby_files(folder: Path, text: bytes) -> list[Path]:
    """Imports decided at run time may reach any file beside this one, or in a folder it names."""
    words = {
        node.value
        for node in _nodes(text)
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and len(node.value) < 200
    }
    folders = {folder} | {
        place
        for word in words
        for base in (folder, folder.parent)
        if "\0" not in word and os.path.isdir(place := base / word.lstrip("/"))
    }
    return [path.resolve() for place in folders for path in place.glob("*.py")]


def _nodes(text: bytes) -> Iterator[ast.AST]:
    try:
        return ast.walk(ast.parse(text))
    except (SyntaxError, ValueError):  # importing it will say what is wrong
        return iter(())


def _imports(text: bytes) -> set[str]:
    names = set()
    for node in _nodes(text):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module)
    return {name.partition(".")[0] for name in names}


def _files_of(name: str, search: list[str], installed: bool = True) -> Iterator[Path]:
    """The files of a top-level module or package; those in site-packages only if `installed`."""
    spec = PathFinder.find_spec(name, search)
    if spec is None and search is sys.path and name not in sys.modules:
        spec = importlib.util.find_spec(name)  # an editable install with a finder of its own
    if spec is None:
        return
    for place in map(Path, spec.submodule_search_locations or [spec.origin or ""]):
        if installed or not {"site-packages", "dist-packages"} & set(place.parts):
            found = (
                sorted([*place.rglob("*.py"), *place.rglob("*.so")]) if place.is_dir() else [place]
            )
            yield from (path.resolve() for path in found if path.is_file())


def _run_file(code: Code) -> Any:
    assert code.file is not None
    content = hashlib.sha256(b"".join(code.sources[path] for path in sorted(code.sources)))
    key = code.file, content.hexdigest()
    if key not in _loaded:
        _forget_local_modules(code)
        name = f"sparsebench_plugin_{hashlib.sha256(os.fsencode(code.file)).hexdigest()[:12]}"
        spec = importlib.util.spec_from_file_location(name, code.file)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        _loaded[key] = module
    return _loaded[key]


def _forget_local_modules(code: Code) -> None:
    """Make this file import its own helpers as they are now, not another's or an older version."""
    assert code.file is not None
    folder = code.file.parent
    _local_files.update(str(path) for path in code.sources if path != code.file)
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if file in _local_files and not name.startswith(("__main__", "sparsebench")):
            del sys.modules[name]
    for path in code.sources:
        # Python trusts bytecode whose source has the same size and the same second.
        with contextlib.suppress(OSError):
            os.unlink(importlib.util.cache_from_source(str(path)))
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    importlib.invalidate_caches()
