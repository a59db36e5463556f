"""A function's keyword parameters are its options: list them, and check values against them."""

import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from annotated_types import Ge, Gt, Interval

from sparsebench.core.errors import InputError, unknown

Count = Annotated[int, Ge(1)]
Natural = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Fraction = Annotated[float, Interval(gt=0, le=1)]
Column = str | int  # of a table: a name, or a position counted from 1


class OptionError(InputError):
    """A wrong option; `name` lets a config point at its line."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


@functools.cache
def options_of(
    function: Callable[..., Any], supplied: int | None = None
) -> dict[str, inspect.Parameter]:
    """Its keyword-only parameters.

    A plug-in need not mark them so. Its options are all that follow the `supplied` arguments.
    """
    parameters = list(inspect.signature(function).parameters.values())
    if supplied is None:
        return {option.name: option for option in parameters if option.kind is option.KEYWORD_ONLY}
    return {option.name: option for option in parameters[supplied:]}


@functools.cache
def adapter_for(function: Callable[..., Any], name: str) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    is_class = isinstance(function, type)
    annotated = function.__init__ if is_class else function
    try:
        hint = typing.get_type_hints(annotated, include_extras=True).get(name, Any)
    except NameError:  # a plug-in's annotation that only a type checker can resolve
        hint = Any
    settings = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
    return TypeAdapter(hint, config=settings)


def check_option(
    function: Callable[..., Any], name: str, value: Any, supplied: int | None = None
) -> Any:
    """The value converted to the annotated type."""
    from pydantic import ValidationError

    options = options_of(function, supplied)
    if name not in options:
        if any(option.kind is option.VAR_KEYWORD for option in options.values()):
            return value
        raise OptionError(unknown("parameter", name, options), name)
    try:
        checked = adapter_for(function, name).validate_python(value)
    except ValidationError as error:
        # Of a union's complaints, the deepest is about the form that was meant.
        deepest = max(error.errors(), key=lambda found: len(found["loc"]))
        if deepest["type"] == "extra_forbidden":
            raise OptionError(f"{name} has the unknown key {deepest['loc'][-1]!r}", name) from None
        reason = deepest["msg"].removeprefix("Input ")
        hint = " (only `grid` sweeps a list)" if isinstance(value, list) else ""
        raise OptionError(f"{name} {reason}, not {value!r:.60}{hint}", name) from None
    if isinstance(value, bool) and not isinstance(checked, bool):
        raise OptionError(f"{name} should be a number, not {str(value).lower()}", name)
    return checked


def check_options(
    function: Callable[..., Any], values: Mapping[str, Any], supplied: int | None = None
) -> dict[str, Any]:
    return {name: check_option(function, name, value, supplied) for name, value in values.items()}


def missing_options(
    function: Callable[..., Any], given: Mapping[str, Any], supplied: int | None = None
) -> list[str]:
    return [
        name
        for name, option in options_of(function, supplied).items()
        if option.default is option.empty
        and option.kind not in (option.VAR_KEYWORD, option.VAR_POSITIONAL)
        and name not in given
    ]
