"""Open a user's file, compressed or not, and keep our own files in the cache folder."""

import bz2
import codecs
import contextlib
import gzip
import hashlib
import lzma
import os
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from sparsebench.core import limits
from sparsebench.core.errors import InputError
from sparsebench.core.imports import load_module

_BLOCK_BYTES = 2**22
_END_BYTES, _END_LINES = 2**19, 12
_SUSPECT_EXPANSION = 25  # of the first block, for which the decompressor has read well ahead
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


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Around a library's reader, which can raise almost anything on a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise unreadable(path, error) from None


def _blocks(path: Path, size: int) -> Iterator[tuple[bytes, int, int]]:
    """Decompressed blocks, each with the bytes so far, in the content and on disk."""
    with reading(path), open(path, "rb") as raw:
        opener, total = opener_for(path), 0
        with raw if opener is open else opener(raw, "rb") as file:
            while block := file.read(size):
                total += len(block)
                limits.require_text(total, raw.tell(), path)
                yield block, total, raw.tell()


def _require_within_limits(path: Path) -> None:
    """Decompress it without keeping anything, so that a bomb is refused before it takes memory."""
    for _ in _blocks(path, _BLOCK_BYTES):
        pass


def chunks(path: Path, size: int = _BLOCK_BYTES) -> Iterator[tuple[bytes, float]]:
    """The content, within the limits on its size; each chunk with the share of the file read."""
    is_checked = False
    for block, total, on_disk in _blocks(path, size):
        if not is_checked and total >= _BLOCK_BYTES and total > _SUSPECT_EXPANSION * on_disk:
            _require_within_limits(path)
            is_checked = True
        yield block, on_disk / max(path.stat().st_size, on_disk)


def opened(path: Path) -> IO[bytes]:
    """The content, for a library to read."""
    if (opener := opener_for(path)) is not open:
        _require_within_limits(path)
    limits.require_text(size := path.stat().st_size, size, path)
    return opener(path, "rb")


def text(path: Path) -> str:
    from charset_normalizer import from_bytes

    with reading(path), opened(path) as file:
        content = file.read()
    readings = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100)
    if not readings:
        raise InputError(f"{path}: this is not a text file, nor one of the formats that are read")
    # They are ranked by how much they look like prose, which says little about a table.
    return str(max(readings, key=lambda one: one.encoding == "utf_8" and one.multi_byte_usage > 0))


def ends(path: Path) -> str | None:
    """The first and last lines of a large, uncompressed file, joined. They must be UTF-8."""
    with reading(path), open(path, "rb") as file:
        size = path.stat().st_size
        if size < 2 * _END_BYTES or opener_for(path) is not open:
            return None
        limits.require_text(size, size, path)
        head = file.read(_END_BYTES).rpartition(b"\n")[0]
        file.seek(size - _END_BYTES)
        tail = file.read().partition(b"\n")[2]
    has_enough = head.count(b"\n") >= _END_LINES and tail.strip()
    return (head + b"\n" + tail).decode("utf-8-sig") if has_enough else None


def text_chunks(path: Path, size: int = _BLOCK_BYTES) -> Iterator[tuple[str, float]]:
    """`chunks` as text, for formats in which only comments can hold more than ASCII."""
    decoder = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
    return ((decoder.decode(chunk), share) for chunk, share in chunks(path, size))


def require_archive_size(path: Path) -> list[str]:
    """The names in a zip archive whose content is within the limits."""
    with reading(path), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.require_text(size, path.stat().st_size, path)
        return archive.namelist()


def require_extra(module: str, path: Path) -> Any:
    try:
        return load_module(module)
    except ImportError:
        raise InputError(
            f"{path}: reading this format needs {module.partition('.')[0]}; "
            "install it with `pip install 'sparsebench[formats]'`"
        ) from None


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
    from platformdirs import user_cache_dir

    chosen = os.environ.get("SPARSEBENCH_CACHE") or user_cache_dir("sparsebench", appauthor=False)
    return Path(chosen).expanduser()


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
