"""A function named in a config: how to load it, and what its results depend on."""

import ast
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
from sparsebench.core.imports import resolve
from sparsebench.core.recorder import describe_error
from sparsebench.execution import plug_ins as importing
from sparsebench.execution.machine import version_of

_DYNAMIC_IMPORTS = ("import_module", "__import__", "spec_from_file", "run_path", "exec(")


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
            module = (
                importing.run_file(self.file, self.sources)
                if self.file
                else importlib.import_module(self.module)
            )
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
    """Imports the file, since it may extend `sys.path` and so reach more local modules."""
    location, _, name = reference.rpartition(":")
    if not location.lower().endswith(".py"):
        raise InputError(f"name the function too, as in {reference}:my_function")
    file = local_path(location, folder)
    if not os.path.isfile(file):
        raise InputError(f"there is no file {file}")
    importing.deactivate()
    bare = Code(name, file=file.resolve())
    first = _traced(bare, [file.resolve()], [])
    first.load()
    code = _traced(bare, [file.resolve()], [])
    importing.note_sources(file.resolve(), code.sources)
    return code


def from_module(reference: str) -> Code:
    module, _, name = reference.partition(":")
    code = Code(name, module)
    if code.is_ours:
        return code
    top = module.partition(".")[0]
    return _traced(code, list(_files_of(top, sys.path)), [top])


def _traced(code: Code, unread: list[Path], libraries: list[str]) -> Code:
    """Follow imports: local modules count by their text, installed ones by their version."""
    sources: dict[Path, bytes] = {}
    home = importing.folders_of(code.file) if code.file else []
    while unread:
        if (path := unread.pop()) in sources:
            continue
        sources[path] = text = path.read_bytes()
        if code.file and any(marker.encode() in text for marker in _DYNAMIC_IMPORTS):
            unread += path.parent.glob("*.py")  # it may import any of them
        for name in _imports(text) - set(libraries) - {"sparsebench"}:
            local = list(_files_of(name, home))
            if not local and name not in sys.stdlib_module_names:
                libraries.append(name)
                local = list(_files_of(name, sys.path, installed=False))
            unread += local
    versions = [(name, version_of(name)) for name in sorted(libraries)]
    content = sorted(
        (path.name, hashlib.sha256(text).hexdigest()) for path, text in sources.items()
    )
    digest = hashlib.sha256(repr((code.name, content, versions)).encode()).hexdigest()
    return replace(code, sources=sources, digest=digest)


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
        if installed or not importing.LIBRARY_FOLDERS & set(place.parts):
            found = (
                sorted([*place.rglob("*.py"), *place.rglob("*.so")]) if place.is_dir() else [place]
            )
            yield from (path.resolve() for path in found if path.is_file())
