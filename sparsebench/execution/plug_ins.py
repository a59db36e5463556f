"""Import users' files, each with its own helpers, and afresh when any of them has changed."""

import contextlib
import hashlib
import importlib.util
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sparsebench.datasets import files

LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


@dataclass
class _PlugIn:
    """An imported file. Its folders and helpers are visible only while it is the active one."""

    sources: dict[Path, bytes]
    search: list[str]
    helpers: dict[str, Any] = field(default_factory=dict)
    module: Any = None


_loaded: dict[Path, _PlugIn] = {}
_active: list[tuple[_PlugIn, set[str], list[str]]] = []  # with the modules and path before it


def run_file(file: Path, sources: dict[Path, bytes]) -> Any:
    """Import the file unless it is unchanged, and make it the active plug-in."""
    plug_in = _loaded.get(file)
    if plug_in is not None and plug_in.module is not None and plug_in.sources == sources:
        _activate(plug_in)
        return plug_in.module
    _activate(plug_in := _PlugIn(sources, [str(file.parent)]))
    _loaded[file] = plug_in
    for path in sources:
        # Python trusts bytecode whose source has the same size and the same second.
        with contextlib.suppress(OSError):
            os.unlink(importlib.util.cache_from_source(str(path)))
    importlib.invalidate_caches()
    name = f"sparsebench_plugin_{hashlib.sha256(os.fsencode(file)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    plug_in.module, plug_in.search = module, _added_folders()
    return module


def folders_of(file: Path) -> list[str]:
    """Where the file looks for its helpers, as far as is known."""
    return _loaded[file].search if file in _loaded else [str(file.parent)]


def note_sources(file: Path, sources: dict[Path, bytes]) -> None:
    _loaded[file].sources = sources


def _added_folders() -> list[str]:
    plug_in, _, before = _active[0]
    return list(dict.fromkeys(f for f in sys.path if f not in before or f in plug_in.search))


def _is_local(module: Any) -> bool:
    file = getattr(module, "__dict__", {}).get("__file__")
    return (
        isinstance(file, str)
        and file.endswith(".py")
        and not file.startswith(os.path.dirname(os.__file__))
        and not LIBRARY_FOLDERS & set(file.split(os.sep))
        and not module.__name__.startswith(("sparsebench", "__main__"))
    )


def _helpers() -> dict[str, Any]:
    """The local modules imported since the active plug-in became so."""
    new = sys.modules.keys() - _active[0][1]
    packages = {name.partition(".")[0] for name in new if _is_local(sys.modules[name])}
    return {name: sys.modules[name] for name in new if name.partition(".")[0] in packages}


def _activate(plug_in: _PlugIn) -> None:
    """Two plug-ins may each have their own `helper.py`, and either may import it late."""
    if _active and _active[0][0] is plug_in:
        return
    deactivate()
    own = {str(path) for path in plug_in.sources}
    for name, module in list(sys.modules.items()):  # the caller's own import may be out of date
        if getattr(module, "__dict__", {}).get("__file__") in own and _is_local(module):
            del sys.modules[name]
    _active.append((plug_in, set(sys.modules), list(sys.path)))
    sys.modules.update(plug_in.helpers)
    sys.path[:0] = plug_in.search


def deactivate() -> None:
    if _active:
        plug_in, _, before = _active[0]
        plug_in.helpers, plug_in.search, sys.path[:] = _helpers(), _added_folders(), before
        for name in plug_in.helpers:
            del sys.modules[name]
        _active.clear()


def untraced_imports() -> dict[str, str]:
    """Local files that the active plug-in has imported, though reading it did not reveal them."""
    helpers = _helpers().values() if _active else ()
    paths = {Path(module.__file__).resolve() for module in helpers if _is_local(module)}
    return {
        str(p): files.digest(p) for p in paths if p not in _active[0][0].sources and p.is_file()
    }
