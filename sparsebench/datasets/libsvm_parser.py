"""Parse LIBSVM text a few megabytes at a time, before any option applies."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array, Matrix
from sparsebench.core.errors import InputError, LimitError
from sparsebench.datasets import files

_SURELY = 0.7  # of a size that is projected from the start of a file


class Entries(NamedTuple):
    """The non-zeros of some whole rows, sorted within each."""

    values: Array
    indices: Array


class Outline(NamedTuple):
    """All of a file but its entries. The first three have an entry per row."""

    lengths: Array
    lines: Array
    label_counts: Array
    labels: Array
    piece_rows: Array  # how many rows each piece of entries covers
    extremes: Array  # the lowest index and its line, then the highest and its line


def parse(path: Path, keep: Callable[[Entries], None], may_be_dense: bool) -> Outline:
    """`keep` is given the pieces in order. A file that would be too large as a dense matrix is
    refused as soon as that is clear, if it `may_be_dense`."""
    parts: list[tuple[Array, ...]] = []
    lowest, highest = (limits.FEATURE_INDEX + 1, 0), (-1, 0)
    first_line, rows, entries = 1, 0, 0
    for text, share_read in _whole_lines(path):
        matrix, lines, label_counts, labels, line_count = _scan(text, path, first_line)
        first_line += line_count
        if matrix.nnz:
            ends = matrix.indices.argmin(), matrix.indices.argmax()
            low, high = (
                (matrix.indices[e], lines[matrix.indptr.searchsorted(e, "right") - 1]) for e in ends
            )
            lowest, highest = min(lowest, low), max(highest, high)
        if not matrix.data.all():
            matrix.eliminate_zeros()
        rows, entries = rows + len(lines), entries + matrix.nnz
        if may_be_dense and 2 * entries >= (cells := rows * int(highest[0])):
            projected = max(cells, _SURELY * cells / share_read)
            limits.require_dense(
                projected, f"{path}: its dense matrix, or more,", "use a part of it"
            )
        keep(Entries(matrix.data, matrix.indices))
        parts.append((np.diff(matrix.indptr), lines, label_counts, labels, np.array([len(lines)])))
    if not rows:
        raise InputError(f"{path}: the file has no data")
    return Outline._make(
        [*map(np.concatenate, zip(*parts, strict=True)), np.array([lowest, highest])]
    )


def _whole_lines(path: Path) -> Iterator[tuple[bytes, float]]:
    """Pieces of text that end in a line feed, each with the share of the file that has been read."""
    held: list[str] = []
    for chunk, share_read in files.text_chunks(path):
        # A final CR is held back: its LF may open the next chunk.
        cut = 1 + max(chunk.rfind("\n"), chunk.rfind("\r", 0, -1))
        if cut:
            ending = "" if chunk[cut - 1] == "\n" else "\n"
            yield "".join([*held, chunk[:cut], ending]).encode(), share_read
            held = []
        held.append(chunk[cut:])
    yield "".join([*held, "\n"]).encode(), 1.0


def _scan(text: bytes, path: Path, first_line: int) -> tuple[Matrix, Array, Array, Array, int]:
    """A CSR matrix; each row's line and number of labels; the labels; and the number of lines."""
    from scipy import sparse

    from sparsebench.datasets import libsvm_scanner as scanner
    from sparsebench.datasets.number_scanner import powers_of_ten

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
        if slot >= 0:
            values[slot] = number
        else:
            labels[~slot] = number
    lines = rows[:n_rows, 0] + np.int64(first_line)
    bounds, label_bounds = (np.append(np.int32(0), rows[:n_rows, k]) for k in (1, 2))
    parts = values[: bounds[-1]].copy(), indices[: bounds[-1]].copy(), bounds
    matrix = sparse.csr_matrix(parts, shape=(n_rows, limits.FEATURE_INDEX + 1))
    if not matrix.has_canonical_format:
        matrix.sort_indices()
        repeats = np.setdiff1d(np.flatnonzero(np.diff(matrix.indices) == 0) + 1, matrix.indptr)
        if len(repeats):
            line = lines[np.searchsorted(matrix.indptr, repeats[0]) - 1]
            raise InputError(f"{path}, line {line}: index {matrix.indices[repeats[0]]} is repeated")
    return matrix, lines, np.diff(label_bounds), labels[: label_bounds[-1]].copy(), n_lines


def _complaint(fault: int, text: bytes, path: Path, line: int) -> InputError:
    from sparsebench.datasets import libsvm_scanner as scanner

    place, token = f"{path}, line {line}", (text.split() or [text])[0].decode(errors="replace")
    if fault == scanner.LARGE_INDEX:
        return LimitError(
            f"{place}: the index in {token!r} is past the limit of {limits.FEATURE_INDEX:,}; "
            "renumber the features"
        )
    expected = {
        scanner.BAD_LABEL: "a numeric label in UTF-8 (a comment or title starts with #)",
        scanner.BAD_PAIR: "index:value",
        scanner.BAD_VALUE: "a finite number, with a decimal point, after the colon",
    }
    return InputError(f"{place}: expected {expected[fault]}, but found {token!r}")
