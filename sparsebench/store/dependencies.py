"""The files that a result depends on, each with a mark that changes when the file does."""

import hashlib
import os

from sparsebench.core.ownership import is_installed

Dependencies = dict[str, str]  # marks by path

ABSENT = "absent"


def stat_mark(path: str) -> str:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return ABSENT
    return f"stat {found.st_size} {found.st_mtime_ns}"


def content_mark(path: str) -> str:
    if not os.path.isfile(path):
        return ABSENT
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ABSENT


def mark_of(path: str) -> str:
    """Installed files are many and are only ever replaced, so their size and date will do."""
    return stat_mark(path) if is_installed(path) else content_mark(path)
