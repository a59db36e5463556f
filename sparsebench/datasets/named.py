"""Find or download a set from the LIBSVM collection.

libsvmdata supplies the catalogue only. Its own downloader can cache a truncated file and never
repairs its cache, and importing it takes a second, so the catalogue is kept in our cache too.
"""

import contextlib
import json
import logging
import os
import re
import time
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import quote

from sparsebench.core import limits
from sparsebench.core.errors import InputError, spelled, unknown
from sparsebench.datasets import files, libsvm

STALL_SECONDS = 30.0
PROGRESS_SECONDS = 2.0

_LOG = logging.getLogger(__name__)
_WIDTHS = {"usps": 256, "usps_test": 256}  # libsvmdata lists the number of training rows


class Entry(NamedTuple):
    file: str
    features: int


def _corrected(name: str, location: str) -> str:
    """libsvmdata points w3a to w6a at w1a's files."""
    if re.fullmatch(r"w[3-6]a(_test)?", name):
        return re.sub(r"w1a(?=(\.t)?$)", name[:3], location)
    return location


def catalogue(refresh: bool = False) -> dict[str, Entry]:
    cached = files.cache_folder() / "catalogue.json"
    if not refresh:
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
            return {name: Entry(*entry) for name, entry in json.loads(cached.read_bytes()).items()}
    from libsvmdata import ALL_DATASETS

    entries = {
        name: Entry(_corrected(name, listed.dataset_file), _WIDTHS.get(name, listed.n_features))
        for name, listed in ALL_DATASETS.items()
    }
    with contextlib.suppress(OSError), files.replacing(cached) as file:
        file.write(json.dumps(entries).encode())
    return entries


def known_name(name: str) -> str:
    for refresh in (False, True):
        entries = catalogue(refresh)
        if (exact := spelled(name, entries)) in entries:
            return exact
    raise InputError(unknown("LIBSVM set", name, entries))


def _spellings(location: str) -> list[str]:
    """As listed, and then compressed in the other ways; the collection has changed some."""
    bare = location.removesuffix(".bz2").removesuffix(".xz")
    return list(dict.fromkeys([location, f"{bare}.xz", f"{bare}.bz2", bare]))


def locate(name: str) -> Path:
    """The set's raw file: in SPARSEBENCH_DATA, else intact in the cache, else downloaded."""
    listed = Path(catalogue()[name].file)
    if folder := os.environ.get("SPARSEBENCH_DATA"):
        for candidate in (*_spellings(str(listed)), *_spellings(listed.name)):
            if (path := Path(folder).expanduser() / candidate).is_file():
                return path
    path = files.cache_folder() / "raw" / quote(name) / listed.name
    seal = path.with_name("sha256")
    with contextlib.suppress(OSError, InputError):
        if seal.read_bytes() == files.digest(path).encode():
            return path
    _download(name, path)
    with files.replacing(seal) as file:
        file.write(files.digest(path).encode())
    return path


def _download(name: str, path: Path) -> None:
    from http.client import HTTPException

    from libsvmdata import ALL_DATASETS

    url = _corrected(name, ALL_DATASETS[name].dataset_url)
    try:
        with files.replacing(path) as file:
            framed = _transfer(url, file)
            file.flush()
            partial = Path(file.name)
            if not framed and files.opener_for(partial) is open:
                raise OSError("the reply states no length, so it may have been cut short")
            try:
                libsvm.parse_ahead(partial, path)
            except InputError as error:
                reason = str(error).removeprefix(str(partial)).lstrip(",: ")
                raise OSError(f"the reply is not a whole LIBSVM file; {reason}") from None
    except (OSError, HTTPException) as error:
        folder = os.environ.get("SPARSEBENCH_DATA")
        where = f"in {folder}" if folder else "in a folder, and set SPARSEBENCH_DATA to that folder"
        raise InputError(
            f"cannot download {name}: {error}. Fetch {url} yourself, put it as {path.name} {where}"
        ) from None


def _open(url: str) -> Any:
    """The reply for the first of the URL's spellings that the server has."""
    import ssl
    from urllib.error import HTTPError
    from urllib.request import urlopen

    context = ssl.create_default_context()
    # Since Python 3.13 this flag rejects older public roots, such as the one that the collection's
    # server uses. The chain and the host name are still verified.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    for candidate in _spellings(url):
        try:
            return urlopen(candidate, timeout=STALL_SECONDS, context=context)
        except HTTPError as error:
            error.close()
            if error.code not in (403, 404, 410):
                raise
            refusal = error
    raise refusal


def _transfer(url: str, file: IO[bytes]) -> bool:
    """Returns whether the protocol vouches that the reply is complete."""
    with _open(url) as reply:
        promised, size, shown_at = reply.length, 0, time.monotonic()
        whole = "" if promised is None else f" of {promised / 1e6:.1f}"
        _LOG.info("Downloading %s", reply.url)
        while block := reply.read1(2**16):
            size += file.write(block)
            limits.require_text(size, size, url)
            if time.monotonic() - shown_at >= PROGRESS_SECONDS:
                _LOG.info("Downloaded %.1f%s MB", size / 1e6, whole)
                shown_at = time.monotonic()
        if promised is not None and size != promised:
            raise OSError(f"the reply ended after {size:,} of {promised:,} bytes")
        _LOG.info("Downloaded all %.1f MB", size / 1e6)
        return promised is not None or bool(reply.chunked)
