"""Read files of arrays: NumPy's, MATLAB's and Matrix Market. Pickles are never loaded."""

import io
import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import as_dense, as_floats, as_vector, is_sparse
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError
from sparsebench.datasets import files

_MATRIX_NAMES = "A", "X", "points", "arr_0"
_TARGET_NAMES = "y", "b", "target", "arr_1"
_SPARSE_FIELDS = {  # those that `scipy.sparse.save_npz` writes
    "format", "shape", "data", "indices", "indptr", "row", "col", "coords", "offsets", "_is_array",
}  # fmt: skip


def read_arrays(path: Path, format: str) -> dict[str, Any]:
    """By name; a format without names gives one array, called A."""
    with files.reading(path):
        return {"npz": _npz, "npy": _npy, "mat": _mat, "mtx": _mtx}[format](path)


def _without_pickles(load: Any, path: Path) -> Any:
    try:
        return load()
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise InputError(f"{path}: it must hold plain numeric arrays, no pickles") from None


def _npz(path: Path) -> dict[str, Any]:
    members = files.require_archive_size(path)
    if not all(name.endswith(".npy") for name in members):
        raise InputError(f"{path}: this archive is neither NumPy's nor an .xlsx spreadsheet")
    with np.load(path, allow_pickle=False) as stored:
        if not {"format", "shape"} <= set(stored.files):
            return _without_pickles(lambda: dict(stored), path)
        from scipy import sparse

        A = sparse.load_npz(path)
        if A.format in ("csr", "csc", "bsr"):
            A.check_format(full_check=True)
        others = [name for name in stored.files if name not in _SPARSE_FIELDS]
        return {**_without_pickles(lambda: {name: stored[name] for name in others}, path), "A": A}


def _npy(path: Path) -> dict[str, Any]:
    with files.opened(path) as file:
        return {
            "A": _without_pickles(lambda: np.lib.format.read_array(file, allow_pickle=False), path)
        }


def _mat(path: Path) -> dict[str, Any]:
    from scipy.io import matlab

    with files.opened(path) as file:
        if matlab.matfile_version(file)[0] > 1:
            raise InputError(f"{path}: MATLAB's version 7.3 is not read; save it with -v7")
        for name, shape, kind in matlab.whosmat(file):  # the file is compressed, and may be small
            entries = shape[-1] if kind in ("sparse", "logical") else math.prod(shape)
            limits.require_dense(entries, f"{path}: {name}", "use a part of it")
        arrays = matlab.loadmat(file)
    arrays = {name: array for name, array in arrays.items() if not name.startswith("__")}
    if arrays and all(array.dtype.names for array in arrays.values()):
        name = next(iter(arrays))
        raise InputError(
            f"{path}: {name} is a struct; save its fields, with `save FILE -struct {name}`"
        )
    return arrays


def _mtx(path: Path) -> dict[str, Any]:
    from scipy.io import mminfo, mmread

    with files.opened(path) as file:
        content = file.read()  # given an open file, `mminfo` can abort the process
    rows, columns, entries, form, *_ = mminfo(io.BytesIO(content))
    limits.require_dense(
        rows * columns if form == "array" else 2 * entries, str(path), "use a part of it"
    )
    return {"A": mmread(io.BytesIO(content))}


def find(arrays: Mapping[str, Any], path: Path, what: str, *names: Any) -> Any:
    exact = [key for key in arrays if key in names]
    alike = [key for key in arrays if key.lower() in [str(name).lower() for name in names]]
    # Beside A, x is a solution; but beside Y, b may be coefficients or the target.
    found = exact if exact and names != _TARGET_NAMES else alike
    if len(found) != 1:
        raise InputError(
            f"{path}: expected one array for {what}, named {' or '.join(map(str, names))}, "
            f"but it holds {', '.join(arrays) or 'nothing'}"
        )
    return arrays[found[0]]


def target_in(arrays: Mapping[str, Any], path: Path) -> Any:
    """Of a file that is there only for y."""
    only: Any = next(iter(arrays.values()), None)
    y = only if len(arrays) == 1 else find(arrays, path, "the target", *_TARGET_NAMES)
    if is_sparse(y):
        limits.require_dense(y.shape[0] * y.shape[1], f"{path}: the target", "name another file")
    return as_dense(y)


def dataset_in(
    arrays: Mapping[str, Any], path: Path, has_target: bool, matrix: str | None,
    targets: list[str | int], aside: Mapping[str, str | int],
) -> Data:  # fmt: skip
    """A target is an array's name or, where the matrix is all there is, a position in it."""
    is_alone = len(arrays) == 1 and matrix is None
    names = _MATRIX_NAMES if matrix is None else (matrix,)
    A = (
        next(iter(arrays.values()))
        if is_alone
        else find(arrays, path, "the matrix (see `matrix:`)", *names)
    )
    set_aside = {
        key: as_vector(find(arrays, path, key, name), f"{path}: {name}")
        for key, name in aside.items()
    }
    if not has_target:
        return Data(A, aside=set_aside)
    if is_alone:
        return _split(A, targets, path)
    named: list[Any] = [[name] for name in targets] or [_TARGET_NAMES]
    ys = [as_dense(find(arrays, path, "the target", *names)) for names in named]
    if len(ys) > 1:
        ys = [as_vector(y, f"{path}: {name}") for y, name in zip(ys, targets, strict=True)]
        if len({len(y) for y in ys}) > 1:
            raise InputError(f"{path}: the targets differ in length")
    sigma = (
        np.squeeze(arrays["sigma"]) if "sigma" in arrays and "sigma" not in aside.values() else None
    )
    return Data(
        A,
        ys[0] if len(ys) == 1 else np.column_stack(ys),
        arrays.get("truth"),
        sigma,
        aside=set_aside,
    )


def _split(A: Any, targets: list[str | int], path: Path) -> Data:
    width = A.shape[1] if A.ndim == 2 else 0
    is_position = [isinstance(target, int) and 1 <= target <= width for target in targets]
    if width < 2 or not all(is_position) or (is_sparse(A) and not targets):
        raise InputError(
            f"{path} holds one array, of shape {A.shape}; with `target:`, name the file that holds y, "
            "or its column's position from 1"
        )
    if not targets:
        logging.getLogger(__name__).info(
            "%s: the target is the last column; `target:` can name a file", path
        )
    if is_sparse(A):
        limits.require_sparse_shape(A.shape, A.nnz, path)
    A = A.tocsc() if is_sparse(A) else as_floats(A, str(path))
    chosen = [int(target) - 1 for target in targets] or [width - 1]
    return Data(A[:, np.delete(np.arange(width), chosen)], as_dense(A[:, chosen]))
