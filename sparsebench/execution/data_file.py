"""Datasets in a file that workers map into memory, so that they all share one copy."""

import mmap
from pathlib import Path
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, is_sparse
from sparsebench.core.data import Data

Layout = dict[str, Any]  # JSON: where one dataset lies in its file

_ALIGNMENT = 64
_ONE_FAULT = 2**16  # bytes that the system maps at a single touch
_VECTORS = "y", "truth"
_ASIDE = "aside "
_SPARSE_PARTS = "data", "indices", "indptr"


class DataWriter:
    def __init__(self, path: Path) -> None:
        self.path, self.size = path, 0
        self._file = open(path, "wb")  # noqa: SIM115

    def close(self) -> None:
        self._file.close()

    def add(self, data: Data) -> Layout:
        arrays = {name: v for name in _VECTORS if (v := getattr(data, name)) is not None}
        arrays.update({_ASIDE + key: column for key, column in data.aside.items()})
        if is_sparse(data.A):
            arrays.update({part: getattr(data.A, part) for part in _SPARSE_PARTS})
        else:
            arrays["A"] = data.A
        return {
            "file": str(self.path),
            "arrays": {name: self._write(array) for name, array in arrays.items()},
            "shape": data.A.shape,
            "sigma": data.sigma,
            "names": data.names,
            "groups": data.groups,
            "named": {name: self._write(array) for name, array in data.named.items()},
            "test": data.test and self.add(data.test),
        }

    def _write(self, array: Array) -> tuple[int, str, tuple[int, ...], str]:
        order = "C" if array.flags.c_contiguous else "F"
        start, padding = self.size, -array.nbytes % _ALIGNMENT or _ALIGNMENT
        self._file.write(array.ravel(order).data)  # type: ignore[arg-type]
        self._file.write(bytes(padding))
        self.size += array.nbytes + padding
        return start, array.dtype.str, array.shape, order


def map_file(path: str, private: bool) -> mmap.mmap:
    """A private map can be written to, but the changes stay in it. The other cannot."""
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY if private else mmap.ACCESS_READ)


def _read_arrays(memory: Any, places: dict[str, Any]) -> dict[str, Array]:
    arrays = {
        name: np.ndarray(shape, dtype, memory, start, order=order)
        for name, (start, dtype, shape, order) in places.items()
    }
    for array in arrays.values():
        if array.nbytes > _ONE_FAULT:  # bring its pages in now, and not on a solver's clock
            array.ravel("K")[:: mmap.PAGESIZE // array.itemsize].max()
    return arrays


def read_data(memory: Any, layout: Layout) -> Data:
    arrays = _read_arrays(memory, layout["arrays"])
    if "A" not in arrays:
        from scipy import sparse

        parts = tuple(arrays[part] for part in _SPARSE_PARTS)
        arrays["A"] = sparse.csc_matrix(parts, shape=layout["shape"])
    y, truth = (arrays.get(name) for name in _VECTORS)
    aside = {name.removeprefix(_ASIDE): arrays[name] for name in arrays if name.startswith(_ASIDE)}
    names, groups = tuple(layout["names"]), tuple(layout["groups"])
    test = layout["test"] and read_data(memory, layout["test"])
    named = _read_arrays(memory, layout["named"])
    return Data(arrays["A"], y, truth, layout["sigma"], names, groups, aside, test, named)
