"""What a config names as code: a function, and where it runs; or a program."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sparsebench.config import registry
from sparsebench.core.errors import InputError, one_of


@dataclass(frozen=True)
class Code:
    """A function in a user's `file` or in an installed `module`; or else a `command`."""

    name: str
    module: str = ""
    file: str = ""
    digest: str = ""  # of the file; the cache learns the rest by watching what a run opens
    command: tuple[str, ...] = ()
    folder: str = ""  # where the command runs
    python: str = ""  # another interpreter to run the function in
    requirements: tuple[str, ...] | None = None  # or the packages of an environment to build
    is_benchopt: bool = False  # then `name` is Objective, Dataset or Solver, and these apply:
    seed: int = 0
    times_setup: bool = True
    minimize: str = ""  # the entry of `evaluate_result` that is the objective
    maximize: str = ""

    @property
    def is_ours(self) -> bool:
        return self.module.startswith("sparsebench.") and not self.is_elsewhere

    @property
    def is_elsewhere(self) -> bool:
        return bool(self.command or self.python) or self.requirements is not None

    @property
    def fingerprint(self) -> str:
        """Of all that does not depend on where the project lies."""
        parts = self.name, self.module, self.digest, self.command, self.requirements
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def is_file_reference(text: str) -> bool:
    return text.rpartition(":")[0].lower().endswith(".py") or text.lower().endswith(".py")


def local_path(text: str, folder: Path) -> Path:
    """A path from a config: relative to it, and with either kind of slash."""
    path = folder / os.path.expanduser(text)
    return path if os.path.exists(path) else folder / os.path.expanduser(text.replace("\\", "/"))


def from_file(reference: str, folder: Path) -> Code:
    location, _, name = reference.rpartition(":")
    if not location.lower().endswith(".py"):
        raise InputError(f"name the function or class too, as in {reference}:my_name")
    file = local_path(location, folder)
    if not os.path.isfile(file):
        raise InputError(f"there is no file {file}")
    return Code(
        name, file=str(file.resolve()), digest=hashlib.sha256(file.read_bytes()).hexdigest()
    )


def from_module(reference: str) -> Code:
    module, _, name = reference.partition(":")
    return Code(name, module)


def plug_in(
    name: str, what: str, group: str, built_in: Iterable[str], folder: Path
) -> tuple[Code, str]:
    """From a file, or from an entry point of this group; with its name as that spells it."""
    if is_file_reference(name):
        return from_file(name, folder), name
    if not group:
        raise InputError(f"name the {what} as file.py:function, not {name!r}")
    installed = registry.installed(group)
    proper = one_of(what, name, [*built_in, *installed])
    return from_module(installed[proper]), proper
