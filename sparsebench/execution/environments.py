"""Find the Python that a solver asks for, building its environment with uv if need be."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sparsebench.config.code import Code
from sparsebench.core.errors import Skip
from sparsebench.datasets.files import cache_folder
from sparsebench.execution.boot import OLDEST_PYTHON

# What the problems need, at whatever versions the rest allow.
_ALWAYS = "numpy", "scipy", "numba>=0.62"
_PROBE = f"import sys, numpy; sys.exit(sys.version_info < {OLDEST_PYTHON})"
_INTERPRETER = Path("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


class BuildFailed(Exception):
    """Its argument is what uv printed."""


def python_for(code: Code) -> str:
    """Empty for this interpreter."""
    python = ""
    if code.python:
        named = Path(code.python) / _INTERPRETER if os.path.isdir(code.python) else code.python
        if not (python := shutil.which(str(named)) or ""):
            raise Skip(f"there is no Python at {code.python}")
    if code.requirements is None:
        if python and subprocess.run([python, "-E", "-c", _PROBE], capture_output=True).returncode:
            raise Skip(f"{code.python} is not Python 3.11 or later with NumPy")
        return python
    return str(built(code.requirements, python or sys.executable, code.folder))


def built(requirements: tuple[str, ...], python: str = sys.executable, folder: str = "") -> Path:
    """The interpreter of a cached environment that has these packages."""
    local = [os.path.join(folder, r) for r in requirements if r.startswith(".")]
    identity = sorted(requirements), local, os.path.realpath(python), platform.machine()
    home = (
        cache_folder() / "environments" / hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    )
    if (home / _INTERPRETER).exists():
        return home / _INTERPRETER
    home.parent.mkdir(parents=True, exist_ok=True)
    # It takes its name only when it is whole, so a failed or racing build does no harm.
    with tempfile.TemporaryDirectory(dir=home.parent) as building:
        draft = Path(building, "environment")
        _uv(folder, "venv", "--relocatable", "--no-project", "--python", python, str(draft))
        install = "pip", "install", "--python", str(draft / _INTERPRETER)
        _uv(folder, *install, "--", *_ALWAYS, *requirements)
        if not (home / _INTERPRETER).exists():
            shutil.rmtree(home, ignore_errors=True)
            draft.rename(home)
    return home / _INTERPRETER


def _uv(folder: str, *words: str) -> None:
    from uv import find_uv_bin

    done = subprocess.run(
        [find_uv_bin(), *words], capture_output=True, text=True, cwd=folder or None
    )
    if done.returncode:
        raise BuildFailed(done.stderr)
