"""Tell the user's own files from those of libraries, and from ours."""

import os
import sys
from pathlib import Path

OWN_FOLDER = str(Path(__file__).parents[1]) + os.sep

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_SYSTEM = ("/usr/lib", "/lib", "/usr/bin", "/bin", "/etc/", "/usr/share/")
_PYTHONS = tuple(
    os.path.join(prefix, part, "")
    for prefix in (sys.prefix, sys.base_prefix)
    for part in ("lib", "Lib", "DLLs", "bin")
)


def is_installed(path: str) -> bool:
    """Whether a package manager put the file there, as opposed to the user."""
    in_library = not _LIBRARY_FOLDERS.isdisjoint(path.split(os.sep))
    return in_library or path.startswith((*_PYTHONS, *_SYSTEM))


def is_users(path: str) -> bool:
    return not is_installed(path) and not path.startswith(OWN_FOLDER)
