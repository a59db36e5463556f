"""The sources a config can name. Each reader's keywords are its options in the config."""

import hashlib
import math
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Len

from sparsebench.core import limits
from sparsebench.core.arrays import (
    Matrix,
    as_floats,
    as_matrix,
    as_number,
    as_target,
    is_sparse,
    require_finite,
    require_target,
)
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError
from sparsebench.core.parameters import Column, Count, Natural
from sparsebench.datasets import formats, libsvm, named
from sparsebench.datasets.formats import Request
from sparsebench.datasets.labels import Label, against_the_rest

BUILTIN = ("breast-cancer", "diabetes", "digits", "iris", "wine")

_DIGESTED_ENTRIES = 2**20  # at a time


def read_named(
    request: Request, *, label: Label | None = None, features: Count | None = None
) -> Data:
    """A set from the LIBSVM collection."""
    options = libsvm.Options(features, None, label, named.catalogue()[request.what].features)
    return libsvm.read_dataset(named.locate(request.what), options)


def read_builtin(request: Request, *, label: Label | None = None) -> Data:
    """Real data that scikit-learn carries."""
    from sklearn import datasets

    found = getattr(datasets, f"load_{request.what.replace('-', '_')}")()
    names = (*map(str, found.feature_names), "")
    return Data(found.data, against_the_rest(found.target, label, request.what), names=names)


def read_points(request: Request) -> Data:
    """Rows written in the config; for regression the last column is the target."""
    rows = as_matrix(request.what, "points")
    return Data(rows[:, :-1], rows[:, -1]) if request.has_target else Data(rows)


def read_file(
    request: Request,
    *,
    format: formats.Format | None = None,
    target: Column | list[Column] | None = None,
    columns: list[Column] | None = None,
    factors: list[Column] | None = None,
    sigma: Column | None = None,
    weights: Column | None = None,
    header: bool | None = None,
    skip: Natural | list[int] | None = None,
    delimiter: Annotated[str, Len(1, 1)] | None = None,
    decimal: Literal[".", ","] | None = None,
    sheet: str | int | None = None,
    matrix: str | None = None,
    label: Label | None = None,
    features: Count | None = None,
    index_base: Literal[0, 1] | None = None,
) -> Data:
    """A table, a spreadsheet, a LIBSVM file or a file of arrays, told apart by content."""
    given = {name: value for name, value in locals().items() if value is not None}
    del given["request"]
    format = given.pop("format", None) or formats.format_of(request.what)
    return formats.read(request, format, given)


def _as_data(made: Any) -> Data:
    if isinstance(made, Data):
        return made
    return Data(*made) if isinstance(made, tuple) else Data(made)


def checked(made: Any, has_target: bool | None) -> Data:
    """Validate what a reader or a user's generator returned, and give it the layout solvers get.

    With `has_target` None, the data may have a y or not.
    """
    data = _as_data(made)
    if data.named:
        return data
    if has_target is None:
        has_target = data.y is not None
        if not is_sparse(data.A) and as_floats(data.A, "the matrix").ndim == 1:
            data = replace(data, A=np.reshape(data.A, (-1, 1)))
    if is_sparse(data.A) and data.A.ndim == 2:
        limits.require_sparse_shape(data.A.shape, data.A.nnz, "the matrix")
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
    A = A if is_sparse(A) else np.asfortranarray(A)
    data = replace(data, A=A, y=y, truth=truth, sigma=sigma)
    return data if data.test is None else with_test(data, data.test)


def with_test(data: Data, made: Any) -> Data:
    test = checked(made, has_target=True)
    if data.y is None or test.y is None:
        raise InputError("`test` needs a dataset with a target")
    for what, ours, theirs in ("features", data.A, test.A), ("targets", data.y, test.y):
        if ours.shape[1:] != theirs.shape[1:]:
            raise InputError(
                f"the test rows have {math.prod(theirs.shape[1:]):,} {what}, "
                f"but the rows to fit have {math.prod(ours.shape[1:]):,}"
            )
    return replace(data, test=test)


def fingerprint(data: Data, rounded: bool) -> str:
    """A digest of the content. `rounded` ignores the last bits, which generators may not repeat."""
    digest = hashlib.sha256(repr(data.A.shape).encode())
    A: Matrix = data.A
    arrays = [A.indptr, A.indices, A.data] if is_sparse(A) else [A.ravel("K")]
    extras = [
        np.ravel(part)
        for part in (data.y, data.truth, data.sigma, data.groups or None, *data.aside.values())
        if part is not None
    ]
    extras += [np.ravel(array) for array in data.named.values()]
    if data.test is not None:
        digest.update(fingerprint(data.test, rounded).encode())
    for array in (*arrays, *extras):
        for start in range(0, len(array), _DIGESTED_ENTRIES):
            block: Any = array[start : start + _DIGESTED_ENTRIES]
            if rounded and block.dtype == np.float64:
                block = (block.view(np.uint64) + 2**28) >> 29  # to single precision's 23 bits
            digest.update(block)
    return digest.hexdigest()[:16]
