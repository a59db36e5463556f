"""Open a user's file, compressed or not, and keep our own files in the cache folder."""

import bz2
import contextlib
import gzip
import hashlib
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from sparsebench.core import limits
from sparsebench.core.errors import InputError

_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def opener_for(path: Path) -> Callable[..., Any]:
    """Chosen by the first bytes, so the name's ending and its letter case do not matter."""
    with open(path, "rb") as file:
        start = file.read(5)
    return next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), open)


def chunks(path: Path, size: int = 2**22) -> Iterator[bytes]:
    """The decompressed content, within the limits on its size."""
    try:
        opener, total = opener_for(path), 0
        with open(path, "rb") as raw, raw if opener is open else opener(raw, "rb") as file:
            while chunk := file.read(size):
                total += len(chunk)
                limits.require_text(total, raw.tell(), path)
                yield chunk
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise unreadable(path, error) from None


def unreadable(path: Path, error: Exception) -> InputError:
    reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
    return InputError(f"{path}: cannot read it: {reason}")


def digest(path: Path) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise unreadable(path, error) from None


def cache_folder() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "sparsebench"
    return Path(os.environ.get("SPARSEBENCH_CACHE") or base).expanduser()


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write beside `path`, and take its place only when the whole file is written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with open(partial, "wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
