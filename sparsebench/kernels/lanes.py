"""Sixteen running sums, held in vector registers.

Numba vectorises only a loop's own iterations. These sums run across a row of an array while the
loop goes down a column, so they need a type of their own.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from sparsebench.core.arrays import Array
from sparsebench.kernels.jit import INTERPRETED

WIDTH = 16
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_lanes = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _row(context: Any, builder: Any, kinds: Any, array: Any, row: Any) -> Any:
    """A pointer to a row of a C-contiguous array that is WIDTH wide."""
    data = context.make_array(kinds[0])(context, builder, array).data
    row = context.cast(builder, row, kinds[1], types.intp)
    return cgutils.pointer_add(
        builder, data, builder.mul(row, row.type(8 * WIDTH)), _VECTOR.as_pointer()
    )


def _define_load(_context: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row(context, builder, signature.args, *arguments), align=8)

    return _lanes(array, row), generate


def _define_store(_context: Any, array: Any, row: Any, sums: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row(context, builder, signature.args, *arguments[:2]), align=8)
        return context.get_dummy_value()

    return types.none(array, row, sums), generate


def _define_add(_context: Any, sums: Any, factor: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, factor, other = arguments
        first = builder.insert_element(_VECTOR(None), factor, cgutils.int32_t(0))
        spread = builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, WIDTH)(None))
        product = builder.fmul(spread, other, flags=["contract"])
        return builder.fadd(sums, product, flags=["contract"])

    return _lanes(sums, types.float64, other), generate


def _interpreted_load(array: Array, row: int) -> Array:
    return array.reshape(-1, WIDTH)[row].copy()


def _interpreted_store(array: Array, row: int, sums: Array) -> None:
    array.reshape(-1, WIDTH)[row] = sums


def _interpreted_add(sums: Array, factor: float, other: Array) -> Array:
    return sums + factor * other


load: Any = _interpreted_load if INTERPRETED else intrinsic(_define_load)
"""load(array, row) gives that row of a C-contiguous array of doubles, taken as WIDTH wide."""

store: Any = _interpreted_store if INTERPRETED else intrinsic(_define_store)
"""store(array, row, sums) sets that row."""

add: Any = _interpreted_add if INTERPRETED else intrinsic(_define_add)
"""add(sums, factor, other) gives sums + factor · other."""
