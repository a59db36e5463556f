"""A model's starting values, each with its bounds and whether it is fixed."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sparsebench.core.arrays import as_floats, as_vector
from sparsebench.core.errors import InputError, unknown


class Parameter(NamedTuple):
    value: float
    min: float = -math.inf
    max: float = math.inf
    fixed: bool = False


Start = list[Parameter] | dict[str, Parameter]


def _number(value: Any, name: str) -> float:
    number = as_floats(value, name)
    if number.size != 1 or np.isnan(number).any() or isinstance(value, bool):
        raise InputError(f"{name} must be a number, not {value!r}")
    return float(number.item())


def _parameter(name: str, given: Any) -> Parameter:
    fields = (
        {key: v for key, v in given.items() if v is not None}
        if isinstance(given, Mapping)
        else {"value": given}
    )
    for key in fields.keys() - Parameter._fields:
        raise InputError(f"start: {name}: {unknown('key', key, Parameter._fields)}")
    if "value" not in fields:
        raise InputError(f"start: {name} needs a `value`")
    if not isinstance(fixed := fields.pop("fixed", False), bool | np.bool_):
        raise InputError(f"start: {name}: `fixed` must be true or false, not {fixed!r}")
    numbers = {key: _number(value, f"start: {name}: {key}") for key, value in fields.items()}
    parameter = Parameter(**numbers, fixed=bool(fixed))
    if not math.isfinite(parameter.value):
        raise InputError(f"start: {name} must be finite")
    if not parameter.min <= parameter.value <= parameter.max:
        value, lower, upper, _ = parameter
        raise InputError(f"{name} starts at {value:g}, outside [{lower:g}, {upper:g}]")
    return parameter._replace(fixed=parameter.fixed or parameter.min == parameter.max)


def checked_start(start: Any) -> Start:
    if isinstance(start, Mapping):
        return {str(name): _parameter(name, given) for name, given in start.items()}
    if isinstance(start, list | tuple) and any(isinstance(given, Mapping) for given in start):
        return [_parameter(f"entry {i}", given) for i, given in enumerate(start, 1)]
    return [
        Parameter(value) for value in as_vector(np.atleast_1d(as_floats(start, "start")), "start")
    ]
