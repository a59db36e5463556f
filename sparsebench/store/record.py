"""A finished run, as the cache stores it."""

import json
import math
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.curve import FAILURES, Curve
from sparsebench.core.optimum import Optimum

_SPARSE_FROM = 64  # entries; shorter solutions are not worth looking at


class Record(NamedTuple):
    reusable: bool
    outcome: str  # JSON: status, reason, trace columns, and final values
    trace: bytes
    solution: bytes  # its entries; or, if most are zero, the non-zeros and then their positions
    exhibits: bytes  # the arrays' entries, compressed; the outcome has their names and shapes


def pack_solution(x: Array) -> bytes:
    if len(x) < _SPARSE_FROM or 2 * np.count_nonzero(x) >= len(x):
        return x.tobytes()
    positions = np.flatnonzero(x).astype(np.int64)
    return x[positions].tobytes() + positions.tobytes()


def unpack_solution(packed: bytes, size: int) -> Array:
    if len(packed) == 8 * size:
        return np.frombuffer(packed)
    x, half = np.zeros(size), len(packed) // 2
    x[np.frombuffer(packed[half:], np.int64)] = np.frombuffer(packed[:half])
    return x


def unpack_exhibits(packed: bytes, listed: list[Any]) -> Iterator[tuple[str, Array]]:
    content, offset = zlib.decompress(packed), 0
    for name, dtype, shape in listed:
        array = np.frombuffer(content, dtype, math.prod(shape), offset)
        offset += array.nbytes
        yield name, array.reshape(shape)


def make_record(
    curve: Curve,
    form: str = "iterates",
    final: dict[str, float] | None = None,
    optimum: Optimum | None = None,
    arrays: dict[str, Array] | None = None,
    pools: list[dict[str, Any]] | None = None,
) -> Record:
    final = {**(final or {}), **(optimum.columns() if optimum else {})}
    columns = list({name: None for row in curve.rows for name in row})
    outcome: dict[str, Any] = {
        "status": curve.status,
        "reason": curve.reason,
        "form": form,
        "columns": columns,
        "size": 0 if curve.x is None else curve.x.size,
        "final": {name: value for name, value in final.items() if not math.isnan(value)},
    }
    if optimum and not optimum.is_certified:  # another run may yet lower it
        lowest = min([optimum.value, *(row["objective"] for row in curve.rows)])
        outcome["lowest"] = lowest, optimum.least_scale
        outcome["claimed_error"] = curve.claimed_error
    if optimum and optimum.value == math.inf:
        bounds = [row["objective"] - row["gap"] for row in curve.rows if "gap" in row]
        outcome["bound"] = max(filter(math.isfinite, bounds), default=-math.inf)
    if curve.metrics:
        outcome["metrics"] = list(curve.metrics)
    if curve.x is not None and curve.x.ndim != 1:
        outcome["shape"] = curve.x.shape
    if curve.details:
        outcome["details"] = curve.details
    if pools:
        outcome["pools"] = pools
    packed = b""
    if arrays:
        arrays = {name: np.asarray(array) for name, array in arrays.items()}
        outcome["exhibits"] = [(name, a.dtype.str, a.shape) for name, a in arrays.items()]
        packed = zlib.compress(b"".join(array.tobytes() for array in arrays.values()), 1)
    return Record(
        reusable=curve.status not in (*FAILURES, "skipped"),
        outcome=json.dumps(outcome),
        trace=np.array(
            [[row.get(c, math.nan) for c in columns] for row in curve.rows], float
        ).tobytes(),
        solution=b"" if curve.x is None else pack_solution(curve.x.ravel()),
        exhibits=packed,
    )
