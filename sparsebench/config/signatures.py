"""The options of a function that a config names, wherever that function lives."""

import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from sparsebench.config.code import Code
from sparsebench.core.parameters import check_option, missing_options, options_of
from sparsebench.core.solver import traits_of


class Outline(NamedTuple):
    is_random: bool  # whether it takes a random generator
    names: list[str]  # of the options
    required: list[str]
    defaults: dict[str, Any]
    has_target: bool = True  # of a user's problem


class Signature(Protocol):
    def outline(self) -> Outline: ...

    def check(self, name: str, value: Any) -> Any:
        """The value converted to the option's type."""


class Declaration(NamedTuple):
    """What a class of a benchopt benchmark says about itself."""

    name: str
    parameters: dict[str, Any]  # each with its values
    keywords: list[str]  # of its constructor

    @classmethod
    def of(cls, name: Any, parameters: Any, keywords: list[str]) -> "Declaration":
        return cls(str(name), as_plain(parameters), keywords)


def as_plain(value: Any) -> Any:
    """As JSON would carry it; a function or class is known by its name."""

    def convert(other: Any) -> Any:
        if hasattr(other, "tolist") and not isinstance(other, type):
            return other.tolist()
        return list(other) if isinstance(other, range) else getattr(other, "__name__", str(other))

    return json.loads(json.dumps(value, default=convert))


class Inspector(Protocol):
    """Describes users' code without running it in this process."""

    def signature(self, code: Code, role: str) -> Signature: ...

    def declaration(self, code: Code) -> Declaration: ...


def leading_arguments(function: Callable[..., Any], role: str) -> int:
    """How many the runner passes to a plug-in, before its options."""
    if role == "problem":
        return 1
    if role == "solver":
        return traits_of(function).supplied
    return int(takes_rng(function))


def takes_rng(function: Callable[..., Any]) -> bool:
    return list(inspect.signature(function).parameters)[:1] == ["rng"]


class OwnSignature:
    """Of a function in this process. It is loaded only once something is asked."""

    def __init__(self, load: Callable[[], Callable[..., Any]], role: str | None = None) -> None:
        """`role` says what a plug-in is for. Our own functions need none."""
        self._load, self._role = load, role

    def _supplied(self) -> int | None:
        return None if self._role is None else leading_arguments(self._load(), self._role)

    def outline(self) -> Outline:
        function, supplied = self._load(), self._supplied()
        options = options_of(function, supplied)
        defaults = {name: o.default for name, o in options.items() if o.default is not o.empty}
        required = missing_options(function, {}, supplied)
        has_target = bool(getattr(function, "has_target", True))
        return Outline(takes_rng(function), list(options), required, defaults, has_target)

    def check(self, name: str, value: Any) -> Any:
        return check_option(self._load(), name, value, self._supplied())


class UnknownSignature:
    """Of a program, or of a function in another environment, which checks its own options."""

    def outline(self) -> Outline:
        return Outline(False, [], [], {})

    def check(self, name: str, value: Any) -> Any:
        return value


def missing(signature: Signature, given: Mapping[str, Any]) -> list[str]:
    return [name for name in signature.outline().required if name not in given]
