"""The sources a config can name. Each reader's keywords are its options in the config."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from annotated_types import Len

from sparsebench.core.arrays import (
    Matrix,
    as_matrix,
    as_number,
    as_target,
    as_vector,
    is_sparse,
    require_finite,
    require_target,
)
from sparsebench.core.errors import InputError
from sparsebench.core.parameters import Count
from sparsebench.core.problem import Data
from sparsebench.datasets import files, libsvm, named
from sparsebench.datasets.libsvm import Label

BUILTIN = ("breast-cancer", "diabetes", "digits", "iris", "wine")


class Request(NamedTuple):
    what: Any  # a path, a name, or the points themselves
    has_target: bool


def read_named(request: Request, label: Label | None = None, features: Count | None = None) -> Data:
    """A set from the LIBSVM collection."""
    width = named.catalogue()[request.what].features
    return _from_libsvm(named.locate(request.what), label, features, None, width)


def read_builtin(request: Request, label: Label | None = None) -> Data:
    """Real data that scikit-learn carries."""
    from sklearn import datasets

    A, y = getattr(datasets, f"load_{request.what.replace('-', '_')}")(return_X_y=True)
    return _against_the_rest(Data(A, y), label, request.what)


def read_points(request: Request) -> Data:
    """Rows written in the config; for regression the last column is the target."""
    rows = as_matrix(request.what, "points")
    return Data(rows[:, :-1], rows[:, -1]) if request.has_target else Data(rows)


def read_file(
    request: Request,
    format: Literal["libsvm", "table", "npz"] | None = None,
    target: str | int | None = None,
    columns: list[str | int] | None = None,
    sigma: str | int | None = None,
    header: bool | None = None,
    delimiter: Annotated[str, Len(1, 1)] | None = None,
    decimal: Literal[".", ","] | None = None,
    label: Label | None = None,
    features: Count | None = None,
    index_base: Literal[0, 1] | None = None,
) -> Data:
    """A LIBSVM file, a table or an .npz archive, told apart by content."""
    path, has_target = request
    format = format or _format_of(path)
    table_options = {
        "columns": columns,
        "sigma": sigma,
        "header": header,
        "delimiter": delimiter,
        "decimal": decimal,
    }
    libsvm_options = {"features": features, "index_base": index_base}
    misplaced: dict[str, Any] = {
        **({} if format == "table" else table_options),
        **({} if format == "libsvm" else libsvm_options),
        **({} if format != "libsvm" and has_target else {"target": target}),
    }
    for option, value in misplaced.items():
        if value is not None:
            raise InputError(f"{path}: `{option}` does not apply to this problem's {format} file")
    if format == "libsvm":
        return _from_libsvm(path, label, features, index_base)
    if format == "npz":
        from sparsebench.datasets.matrices import read_npz

        data = read_npz(path, has_target, None if target is None else str(target))
    else:
        from sparsebench.datasets.table import read_table

        data = read_table(path, has_target, target, columns, header, delimiter, decimal, sigma)
    return _against_the_rest(data, label, path)


def _format_of(path: Path) -> Literal["libsvm", "table", "npz"]:
    start = next(files.chunks(path, 2**16), b"")
    suffixes = {suffix.lower() for suffix in path.suffixes}
    if start.startswith(b"PK\x03\x04") or ".npz" in suffixes:
        return "npz"
    if suffixes & {".svm", ".libsvm", ".svmlight"}:
        return "libsvm"
    pair = (
        rb"(?im)^(\xef\xbb\xbf)?[ \t]*[-+\d.,e]*[ \t]+(qid|\d+):[^\s:,;]+([ \t]+(\d+:|#)|[ \t]*$)"
    )
    lines = start.replace(b"\0", b"").replace(b"\r", b"\n")
    return "libsvm" if not suffixes & {".csv", ".tsv"} and re.search(pair, lines) else "table"


def _from_libsvm(
    path: Path, label: Label | None, features: int | None, base: int | None, least_width: int = 0
) -> Data:
    parsed = libsvm.parse_cached(path)
    y, A = (
        libsvm.target(parsed, path, label),
        libsvm.assemble(parsed, path, features, base, least_width),
    )
    # The format is sparse even where the data is not.
    return Data(A.toarray() if 2 * A.nnz >= A.shape[0] * A.shape[1] else A, y)


def _against_the_rest(data: Data, label: Label | None, name: object) -> Data:
    if label is None or data.y is None:
        return data
    return replace(
        data, y=np.where(libsvm.carries(as_vector(data.y, f"{name}: y"), label, name), 1.0, -1.0)
    )


def checked(made: Any, has_target: bool) -> Data:
    """Validate what a reader or a user's generator returned, and give it the layout solvers get."""
    data = (
        made if isinstance(made, Data) else Data(*made) if isinstance(made, tuple) else Data(made)
    )
    A = as_matrix(data.A, "the matrix")
    require_finite(A, "the matrix")
    if not has_target:
        return replace(data, A=A if is_sparse(A) else np.ascontiguousarray(A), y=None)
    if data.y is None:
        raise InputError("this problem needs a target y, but the dataset has only points")
    y = as_target(data.y, "y")
    require_target(A, y)
    truth = None if data.truth is None else as_target(data.truth, "truth")
    sigma = None if data.sigma is None else as_number(data.sigma, "sigma")
    return Data(
        A if is_sparse(A) else np.asfortranarray(A), y, truth, sigma, data.names, data.errors
    )


def fingerprint(data: Data, rounded: bool) -> str:
    """A digest of the content. `rounded` ignores the last bits, which generators may not repeat."""
    digest = hashlib.sha256(repr(data.A.shape).encode())
    A: Matrix = data.A
    arrays = [A.indptr, A.indices, A.data] if is_sparse(A) else [A.ravel("K")]
    extras = [
        np.ravel(part) for part in (data.y, data.truth, data.sigma, data.errors) if part is not None
    ]
    for array in (*arrays, *extras):
        for start in range(0, len(array), 2**20):
            block: Any = array[start : start + 2**20]
            if rounded and block.dtype.kind == "f":
                block = (block.view(np.uint64) + 2**28) >> 29  # to single precision's 23 bits
            digest.update(block)
    return digest.hexdigest()[:16]
