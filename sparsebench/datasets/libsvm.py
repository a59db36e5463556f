"""Read LIBSVM files."""

import codecs
import contextlib
import hashlib
import math
import os
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array, Matrix, as_count
from sparsebench.core.errors import InputError, LimitError
from sparsebench.datasets import files

Label = float | list[float]

_CACHED_FROM_BYTES = 1_000_000


class Parsed(NamedTuple):
    """The file's content before any option applies: a compressed matrix, and labels by row."""

    values: Array
    indices: Array
    indptr: Array
    labels: Array
    label_counts: Array
    lines: Array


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
    parsed = parse(path)
    return assemble(parsed, path, features, index_base), target(parsed, path, label)


def _whole_lines(path: Path) -> Iterator[bytes]:
    held: list[bytes] = []
    for number, chunk in enumerate(files.chunks(path)):
        chunk = chunk if number else chunk.removeprefix(codecs.BOM_UTF8)
        # A final CR is held back: its LF may open the next chunk.
        cut = 1 + max(chunk.rfind(b"\n"), chunk.rfind(b"\r", 0, -1))
        if cut:
            yield b"".join([*held, chunk[:cut], b"" if chunk[cut - 1] == 10 else b"\n"])
            held = []
        held.append(chunk[cut:])
    yield b"".join([*held, b"\n"])


def parse(path: Path) -> Parsed:
    from sparsebench.datasets import libsvm_scanner as scanner
    from sparsebench.datasets.number_scanner import powers_of_ten

    parts: list[list[Array]] = [[] for _ in Parsed._fields]
    first_line = 1
    for text in _whole_lines(path):
        # The shortest pair is four bytes and the shortest label two; spare room is never touched.
        indices, values = np.empty(len(text) // 4 + 1, np.int32), np.empty(len(text) // 4 + 1)
        labels, rows = np.empty(len(text) // 2 + 1), np.empty((len(text) // 2 + 1, 3), np.int32)
        doubts = np.empty((len(text) // 4 + 1, 4), np.int32)
        n_rows, n_doubts, n_lines, fault, position = scanner.scan(
            np.frombuffer(text, np.uint8), limits.FEATURE_INDEX, powers_of_ten(),
            indices, values, labels, rows, doubts,
        )  # fmt: skip
        if fault:
            raise _complaint(fault, text[position : position + 60], path, first_line + n_lines)
        for slot, start, end, line in doubts[:n_doubts].tolist():
            number = float(text[start:end])
            if not math.isfinite(number):
                raise InputError(f"{path}, line {first_line + line}: a number is too large")
            (values if slot >= 0 else labels)[max(slot, ~slot)] = number
        lines, pairs, label_ends = rows[:n_rows].T
        n_pairs, n_labels = (pairs[-1], label_ends[-1]) if n_rows else (0, 0)
        found: tuple[Array, ...] = (
            values[:n_pairs].copy(), indices[:n_pairs].copy(), np.diff(pairs, prepend=0),
            labels[:n_labels].copy(), np.diff(label_ends, prepend=0), lines + np.int64(first_line),
        )  # fmt: skip
        for part, array in zip(parts, found, strict=True):
            part.append(array)
        first_line += n_lines
    parsed = Parsed(*(_join(part) for part in parts))
    if not len(parsed.lines):
        raise InputError(f"{path}: the file has no data")
    return _sorted(parsed._replace(indptr=np.concatenate([[0], parsed.indptr.cumsum()])), path)


def _join(pieces: list[Array]) -> Array:
    whole = np.concatenate(pieces)
    pieces.clear()
    return whole


def _complaint(fault: int, text: bytes, path: Path, line: int) -> InputError:
    from sparsebench.datasets import libsvm_scanner as scanner

    place, token = f"{path}, line {line}", text.split()[0].decode(errors="replace")
    if b"\0" in text:
        return InputError(f"{place}: this is not plain text; if it is UTF-16, save it as UTF-8")
    if fault == scanner.LARGE_INDEX:
        return LimitError(
            f"{place}: the index in {token!r} is past the limit of {limits.FEATURE_INDEX:,}; "
            "renumber the features"
        )
    expected = {
        scanner.BAD_LABEL: "a numeric label (a comment or title starts with #)",
        scanner.BAD_PAIR: "index:value",
        scanner.BAD_VALUE: "a finite number, with a decimal point, after the colon",
    }
    return InputError(f"{place}: expected {expected[fault]}, but found {token!r}")


def _sorted(parsed: Parsed, path: Path) -> Parsed:
    from scipy import sparse

    shape = len(parsed.lines), int(parsed.indices.max(initial=0)) + 1
    matrix = sparse.csr_matrix(parsed[:3], shape=shape)
    if not matrix.has_canonical_format:
        matrix.sort_indices()
        repeats = np.setdiff1d(np.flatnonzero(np.diff(matrix.indices) == 0) + 1, matrix.indptr)
        if len(repeats):
            line = parsed.lines[np.searchsorted(matrix.indptr, repeats[0]) - 1]
            raise InputError(f"{path}, line {line}: index {matrix.indices[repeats[0]]} is repeated")
    return parsed._replace(values=matrix.data, indices=matrix.indices, indptr=matrix.indptr)


def parse_cached(path: Path) -> Parsed:
    """`parse`, remembered for large files. The cache is checked by content and rebuilt at need."""
    content = files.digest(path)
    if path.stat().st_size < _CACHED_FROM_BYTES:
        return parse(path)
    parsers = "libsvm.py", "libsvm_scanner.py", "number_scanner.py"
    stamp = content + "".join(files.digest(Path(__file__).with_name(name)) for name in parsers)
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:24]
    cached = files.cache_folder() / "parsed" / f"{name}.npz"
    damage = OSError, ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile
    with contextlib.suppress(*damage), open(cached, "rb") as file, np.load(file) as stored:
        if stored["stamp"] == stamp:
            return Parsed(*(stored[field] for field in Parsed._fields))
    parsed = parse(path)
    with contextlib.suppress(OSError), files.replacing(cached) as partial:
        np.savez(partial, stamp=stamp, **parsed._asdict())
    return parsed


def _line_of_entry(parsed: Parsed, entry: Any) -> int:
    return int(parsed.lines[np.searchsorted(parsed.indptr, entry, side="right") - 1])


def assemble(
    parsed: Parsed, path: Path, features: int | None, index_base: int | None, least_width: int = 0
) -> Matrix:
    """The CSR matrix. It takes over the arrays of `parsed`."""
    from scipy import sparse

    indices = parsed.indices
    if index_base not in (None, 0, 1):
        raise InputError(f"index_base must be 0 or 1, not {index_base!r}")
    has_zero = indices.min(initial=1) == 0
    if has_zero and index_base == 1:
        line = _line_of_entry(parsed, indices.argmin())
        raise InputError(f"{path}, line {line}: index 0 occurs, but index_base is 1")
    base = int(not has_zero) if index_base is None else index_base
    needed = int(indices.max(initial=base - 1)) + 1 - base
    width = max(needed, least_width) if features is None else as_count(features, "features")
    if width > limits.FEATURE_INDEX + 1:
        raise LimitError(f"features is past the limit of {limits.FEATURE_INDEX:,}")
    if width < needed:
        line = _line_of_entry(parsed, indices.argmax())
        raise InputError(f"{path}, line {line}: index {indices.max()} is past features: {width}")
    if not width:
        raise InputError(f"{path}: no row has an index:value pair")
    indices -= base
    matrix = sparse.csr_matrix(parsed[:3], shape=(len(parsed.lines), width))
    if not matrix.data.all():
        matrix.eliminate_zeros()
    return matrix


def target(parsed: Parsed, path: Path, label: float | Sequence[float] | None) -> Array:
    counts = parsed.label_counts
    if label is not None:
        row_of_label = np.repeat(np.arange(len(counts)), counts)
        chosen = np.zeros(len(counts), bool)
        chosen[row_of_label[carries(parsed.labels, label, path)]] = True
        return np.where(chosen, 1.0, -1.0)
    if counts.max() > 1:
        raise InputError(
            f"{path}, line {parsed.lines[np.argmax(counts > 1)]}: this is multilabel data (or has "
            f"decimal commas); choose one against the rest, as in `label: {parsed.labels.min():g}`"
        )
    if counts.min() == 0:
        raise InputError(f"{path}, line {parsed.lines[counts.argmin()]}: the label is missing")
    return parsed.labels


def carries(labels: Array, label: float | Sequence[float], name: object) -> Array:
    """Which of `labels` are the chosen ones."""
    present = np.unique(labels)
    absent = np.setdiff1d(label, present)
    if len(absent):
        listed = ", ".join(f"{value:g}" for value in present[:20])
        raise InputError(f"{name}: no row has the label {absent[0]}; its labels include {listed}")
    return np.isin(labels, label)
