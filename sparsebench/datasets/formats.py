"""Tell a file's format, and send it to its reader with the options that apply."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from sparsebench.core.arrays import Array, as_target
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError
from sparsebench.core.parameters import Column
from sparsebench.datasets import files, libsvm, matrices
from sparsebench.datasets.encoding import LibsvmEncoding, TableEncoding
from sparsebench.datasets.labels import against_the_rest

if TYPE_CHECKING:
    from sparsebench.datasets.table_cells import Table

Format = Literal["table", "xlsx", "parquet", "libsvm", "npz", "npy", "mat", "mtx"]

_OF_TABLES = {"columns", "factors", "sigma", "weights"}
_OF_TEXT = {"header", "skip", "decimal"}
_OF_NAMED_ARRAYS = {"matrix", "sigma", "weights"}
_OPTIONS = {  # beside `target` and `label`
    "table": {*_OF_TABLES, *_OF_TEXT, "delimiter"},
    "xlsx": {*_OF_TABLES, *_OF_TEXT, "sheet"},
    "parquet": _OF_TABLES,
    "libsvm": {"features", "index_base"},
    "npz": _OF_NAMED_ARRAYS,
    "mat": _OF_NAMED_ARRAYS,
    "npy": set(),
    "mtx": set(),
}
_TABLES = "table", "xlsx", "parquet"
_SIGNATURES: dict[bytes, Format] = {
    b"PAR1": "parquet", b"\x93NUMPY": "npy", b"MATLAB ": "mat", b"%%MatrixMarket": "mtx",
}  # fmt: skip
_SUFFIXES: dict[str, Format] = {
    ".svm": "libsvm", ".libsvm": "libsvm", ".svmlight": "libsvm", ".npz": "npz", ".npy": "npy",
    ".xlsx": "xlsx", ".parquet": "parquet", ".mat": "mat", ".mtx": "mtx", ".csv": "table",
    ".tsv": "table",
}  # fmt: skip
_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old .xls spreadsheet; save it as .xlsx",
    b"\x80\x04\x95": "a pickle, which could run code; save it as Parquet or .npz",
    b"\x80\x05\x95": "a pickle, which could run code; save it as Parquet or .npz",
}
_LIBSVM_ROW = re.compile(r"(?im)^[ \t]*[-+\d.,e]*[ \t]+(qid|\d+):[^\s:,;]+([ \t]+(\d+:|#)|[ \t]*$)")
_START_BYTES = 2**16


class Request(NamedTuple):
    what: Any  # a path, a name, or the points themselves
    has_target: bool
    takes_text: bool = False
    aside: Mapping[str, Column] = {}  # the columns that the problem's parameters name
    folder: Path = Path()  # that further paths are relative to
    like: Data | None = None  # for a test file: the data that is fitted


def format_of(path: Path) -> Format:
    """By its first bytes, else by its name, else by the look of its text."""
    start, _ = next(files.chunks(path, _START_BYTES), (b"", 1.0))
    for signature, what in _NOT_READ.items():
        if start.startswith(signature):
            raise InputError(f"{path}: this is {what}")
    if start.startswith(b"PK\x03\x04"):
        return "xlsx" if "xl/workbook.xml" in files.require_archive_size(path) else "npz"
    found = [format for signature, format in _SIGNATURES.items() if start.startswith(signature)]
    suffixes = [suffix.lower() for suffix in reversed(path.suffixes)]
    # A table's title, too, may start with such a word.
    if found and not {".csv", ".tsv"}.intersection(suffixes):
        return found[0]
    if ".mat" in suffixes and re.match(rb"[ -~]{8}", start):
        raise InputError(f"{path}: this is text; save it with -v7, or set `format: table`")
    if by_name := [_SUFFIXES[suffix] for suffix in suffixes if suffix in _SUFFIXES]:
        return by_name[0]
    text = start.decode("utf-8-sig", "replace").replace("\r", "\n")
    return "libsvm" if _LIBSVM_ROW.search(text) else "table"


def target_file(target: object, folder: Path) -> Path | None:
    """The second file that `target` names, if it names one and not a column."""
    if not isinstance(target, str):
        return None
    path = folder / os.path.expanduser(target)
    if path.suffix and os.path.isfile(path):
        return path
    if path.suffix.lower() in {*_SUFFIXES, ".txt", ".gz", ".bz2", ".xz"}:
        raise InputError(f"target: there is no file {path}")
    return None


def options_that_apply(options: Mapping[str, Any], format: Format) -> dict[str, Any]:
    """Those of one file's options that another file, of this format, can share."""
    shared = {"label", *_OPTIONS[format]} | (set() if format == "libsvm" else {"target"})
    return {name: value for name, value in options.items() if name in shared}


def read(request: Request, format: Format, options: Mapping[str, Any]) -> Data:
    """`options` are those of `sources.read_file` that are set."""
    path, target, label = request.what, options.get("target"), options.get("label")
    second = target_file(target, request.folder)
    _require_applicable(request, format, options, second is not None)
    aside = {key: options[key] for key in ("sigma", "weights") if key in options}
    aside.update(request.aside)
    targets: list[Column] = []
    if second is None and target is not None:
        targets = target if isinstance(target, list) else [target]
    has_target = request.has_target and not second
    table, encoding = None, request.like and request.like.encoding
    if format in _TABLES:
        from sparsebench.datasets.table import Choice, read_table
        from sparsebench.datasets.table_alike import read_alike

        columns, factors = options.get("columns"), options.get("factors", [])
        wanted = [*targets, *aside.values(), *(columns or []), *factors]
        table = _table(path, format, wanted, options)
        if isinstance(encoding, TableEncoding):
            data = read_alike(table, encoding, label)
        else:
            choice = Choice(has_target, targets, columns, factors, request.takes_text, aside, label)
            data = read_table(table, choice)
    elif format == "libsvm":
        given = libsvm.Options(
            options.get("features"), options.get("index_base"), None if second else label
        )
        if request.like is not None and isinstance(encoding, LibsvmEncoding):
            data = _libsvm_alike(path, given, encoding, request.like.A.shape[1])
        else:
            data = libsvm.read_dataset(path, given)
    else:
        arrays = matrices.read_arrays(path, format)
        data = matrices.dataset_in(arrays, path, has_target, options.get("matrix"), targets, aside)
        if data.y is not None:
            data = replace(data, y=against_the_rest(data.y, label, path))
    if second is None:
        return data
    y, names = _targets_in(second, options, request.takes_text, table)
    return replace(data, y=y, names=data.names and (*data.names, *names))


def _require_applicable(
    request: Request, format: Format, options: Mapping[str, Any], has_target_file: bool
) -> None:
    allowed = {"label", *_OPTIONS[format]}
    if not request.has_target:
        allowed -= {"sigma", "weights"}
    elif has_target_file or format != "libsvm":
        allowed.add("target")
    if has_target_file:
        allowed.add("decimal")
    if others := options.keys() - allowed:
        raise InputError(
            f"{request.what}: `{min(others)}` does not apply to this problem's {format} file"
        )


def _libsvm_alike(path: Path, given: libsvm.Options, encoding: LibsvmEncoding, width: int) -> Data:
    """Features that the fitted rows never have get no coefficient, so they are left out."""
    options = libsvm.Options(None, encoding.index_base, given.label, least_width=width)
    data = libsvm.read_dataset(path, options)
    return replace(data, A=data.A[:, :width])


def _table(path: Path, format: Format, wanted: list[Column], options: Mapping[str, Any]) -> "Table":
    from sparsebench.datasets import table_cells
    from sparsebench.datasets.table_heading import Hints

    if format == "parquet":
        return table_cells.from_parquet(path)
    names = [name.strip().casefold() for name in wanted if isinstance(name, str)]
    hints = Hints(names, options.get("delimiter"), options.get("header"), options.get("skip"))
    if format == "xlsx":
        return table_cells.from_spreadsheet(
            path, options.get("sheet"), hints, options.get("decimal")
        )
    return table_cells.from_text_file(path, hints, options.get("decimal"))


def _targets_in(
    path: Path, options: Mapping[str, Any], takes_text: bool, features: "Table | None"
) -> tuple[Array, tuple[str, ...]]:
    """y and its names, from a file that holds nothing else. It shares the option `decimal`."""
    label = options.get("label")
    if (format := format_of(path)) == "libsvm":
        raise InputError(f"{path}: a LIBSVM file cannot hold the target alone")
    if format in _TABLES:
        from sparsebench.datasets.table import Choice, all_as_targets
        from sparsebench.datasets.table_labels import require_same_rows

        table = _table(path, format, [], {"decimal": options.get("decimal")})
        if features is not None:
            require_same_rows(features, table)
        return all_as_targets(table, Choice(True, [], None, [], takes_text, {}, label))
    y = as_target(matrices.target_in(matrices.read_arrays(path, format), path), f"{path}: y")
    return against_the_rest(y, label, path), ("",) * (y.size // len(y))
