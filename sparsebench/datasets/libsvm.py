"""Read LIBSVM files: choose the width and the labels, and build the matrix a piece at a time."""

import contextlib
import hashlib
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array, Matrix, as_count
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError, LimitError
from sparsebench.datasets import files
from sparsebench.datasets.encoding import LibsvmEncoding
from sparsebench.datasets.labels import carries
from sparsebench.datasets.libsvm_parser import Entries, Outline, parse

_CACHED_FROM_BYTES = 1_000_000
_PARSERS = "libsvm_parser.py", "libsvm_scanner.py", "number_scanner.py"
_DAMAGE = OSError, ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile


class Options(NamedTuple):
    features: int | None = None
    index_base: int | None = None
    label: Any = None
    least_width: int = 0


def read_libsvm(
    path: str | os.PathLike[str],
    *,
    features: int | None = None,
    index_base: Literal[0, 1] | None = None,
    label: float | Sequence[float] | None = None,
) -> tuple[Matrix, Array]:
    """Read a LIBSVM file, plain or compressed, as a CSR matrix and a vector.

    Indices start at 1 unless a 0 occurs or `index_base` says otherwise. `features` sets the width.
    With `label`, y is +1 for rows that carry that label (or one of these) and -1 for the rest.
    """
    path = Path(path).expanduser()
    outline, pieces = _parsed_in_memory(path, may_be_dense=False)
    base, width = _base_and_width(outline, path, Options(features, index_base))
    return _as_csr(outline, pieces, base, width), _target(outline, path, label)


def read_dataset(path: Path, options: Options) -> Data:
    """For an experiment: dense if it is at least half full, and parsed only once if it is large.

    The pieces go through the cache's file, so that memory holds little more than the matrix.
    """

    def build(outline: Outline, pieces: Iterable[Entries]) -> Data:
        y = _target(outline, path, options.label)
        base, width = _base_and_width(outline, path, options)
        rows, entries = len(y), int(outline.lengths.sum())
        if 2 * entries < rows * width:
            limits.require_sparse_shape((rows, width), entries, path)
            return Data(_as_csr(outline, pieces, base, width), y, encoding=LibsvmEncoding(base))
        limits.require_dense(rows * width, f"{path}: its dense matrix", "use a part of it")
        return Data(_as_dense(outline, pieces, base, width), y, encoding=LibsvmEncoding(base))

    stamp = _stamp(path)
    found = _from_cache(path, stamp, build)
    if found is None and path.stat().st_size >= _CACHED_FROM_BYTES:
        with contextlib.suppress(OSError):
            _write_cache(path, path, stamp, may_be_dense=True)
        found = _from_cache(path, stamp, build)
    return found or build(*_parsed_in_memory(path, may_be_dense=True))


def parse_ahead(download: Path, destination: Path) -> None:
    """Check that a download parses, and keep the result for when it is at its destination."""
    _write_cache(download, destination, _stamp(download), may_be_dense=False)


def _parsed_in_memory(path: Path, may_be_dense: bool) -> tuple[Outline, Iterator[Entries]]:
    pieces: list[Entries] = []
    outline = parse(path, pieces.append, may_be_dense)
    return outline, (pieces.pop(0) for _ in range(len(pieces)))  # each is freed once it is used


def _stamp(path: Path) -> str:
    """The cache is checked by the file's content and the parser's."""
    return files.digest(path) + "".join(
        files.digest(Path(__file__).with_name(name)) for name in _PARSERS
    )


def _cache_of(path: Path) -> Path:
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:24]
    return files.cache_folder() / "parsed" / f"{name}.npz"


def _write_cache(source: Path, destination: Path, stamp: str, may_be_dense: bool) -> None:
    with files.replacing(_cache_of(destination)) as file, zipfile.ZipFile(file, "w") as archive:

        def write(name: str, array: Any) -> None:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array))

        def keep(piece: Entries) -> None:
            number = len(archive.filelist) // len(piece)
            for field, array in piece._asdict().items():
                write(f"{field}{number}", array)

        for field, array in parse(source, keep, may_be_dense)._asdict().items():
            write(field, array)
        write("stamp", stamp)


def _from_cache(
    path: Path, stamp: str, build: Callable[[Outline, Iterable[Entries]], Data]
) -> Data | None:
    try:
        with open(_cache_of(path), "rb") as file, np.load(file) as stored:
            if stored["stamp"] != stamp:
                return None
            outline = Outline(*(stored[field] for field in Outline._fields))
            numbers = range(len(outline.piece_rows))
            return build(
                outline, (Entries(*(stored[f"{f}{i}"] for f in Entries._fields)) for i in numbers)
            )
    except InputError:
        raise
    except _DAMAGE:
        return None


def _base_and_width(outline: Outline, path: Path, options: Options) -> tuple[int, int]:
    (lowest, lowest_line), (highest, highest_line) = outline.extremes.tolist()
    if options.index_base not in (None, 0, 1):
        raise InputError(f"index_base must be 0 or 1, not {options.index_base!r}")
    if lowest == 0 and options.index_base == 1:
        raise InputError(f"{path}, line {lowest_line}: index 0 occurs, but index_base is 1")
    base = int(lowest != 0) if options.index_base is None else options.index_base
    needed = max(highest + 1 - base, 0)
    width = max(needed, options.least_width)
    if options.features is not None:
        width = as_count(options.features, "features")
    if width > limits.FEATURE_INDEX + 1:
        raise LimitError(f"features is past the limit of {limits.FEATURE_INDEX:,}")
    if width < needed:
        raise InputError(f"{path}, line {highest_line}: index {highest} is past features: {width}")
    if not width:
        raise InputError(f"{path}: no row has an index:value pair")
    return base, width


def _as_csr(outline: Outline, pieces: Iterable[Entries], base: int, width: int) -> Matrix:
    from scipy import sparse

    bounds, filled = np.append(0, outline.lengths.cumsum()), 0
    values, indices = np.empty(bounds[-1]), np.empty(bounds[-1], np.int32)
    for piece in pieces:
        place = slice(filled, filled + len(piece.values))
        values[place] = piece.values
        indices[place] = piece.indices - base
        filled = place.stop
    return sparse.csr_matrix((values, indices, bounds), shape=(len(outline.lengths), width))


def _as_dense(outline: Outline, pieces: Iterable[Entries], base: int, width: int) -> Array:
    A, top = np.zeros((len(outline.lengths), width), order="F"), 0
    for count, piece in zip(outline.piece_rows, pieces, strict=True):
        rows = np.arange(top, top + count).repeat(outline.lengths[top : top + count])
        A[rows, piece.indices - base] = piece.values
        top += count
    return A


def _target(outline: Outline, path: Path, label: Any) -> Array:
    counts, labels, lines = outline.label_counts, outline.labels, outline.lines
    if label is not None:
        row_of_label = np.repeat(np.arange(len(counts)), counts)
        chosen = np.zeros(len(counts), bool)
        chosen[row_of_label[carries(labels, label, path)]] = True
        return np.where(chosen, 1.0, -1.0)
    if counts.max() > 1:
        raise InputError(
            f"{path}, line {lines[np.argmax(counts > 1)]}: this is multilabel data (or has "
            f"decimal commas); choose one against the rest, as in `label: {labels.min():g}`"
        )
    if counts.min() == 0:
        raise InputError(f"{path}, line {lines[counts.argmin()]}: the label is missing")
    return labels
