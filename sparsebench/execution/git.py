"""What git knows about the commit that an experiment ran at."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

_PATIENCE_SECONDS = 5


class Place(NamedTuple):
    """Each of these orders commits."""

    ancestors: int | None  # unknown in a shallow clone
    seconds: int | None  # its date


def _ask(folder: Path, *words: str) -> str:
    try:
        reply = subprocess.run(
            ["git", *words], cwd=folder, capture_output=True, text=True, timeout=_PATIENCE_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if reply.returncode else reply.stdout.strip()


def commit_at(folder: Path) -> str | None:
    """Its hash, followed by "-dirty" if files have changed since."""
    return _ask(folder, "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*") or None


def place_of(commit: str | None, folder: Path) -> Place | None:
    """None unless the repository at `folder` has that commit."""
    if not re.fullmatch(r"[0-9a-f]{7,64}", commit := (commit or "").removesuffix("-dirty")):
        return None
    if not (date := _ask(folder, "show", "--no-patch", "--format=%ct", commit)).isdigit():
        return None
    is_whole = _ask(folder, "rev-parse", "--is-shallow-repository") == "false"
    count = _ask(folder, "rev-list", "--count", commit) if is_whole else ""
    return Place(int(count) if count else None, int(date))
