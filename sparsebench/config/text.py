"""Values as text: in CSV cells and back, and in labels."""

import contextlib
import json
from typing import Any

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def to_cell(value: Any) -> str:
    """Text that a spreadsheet would evaluate gets a leading apostrophe."""
    if isinstance(value, str):
        return f"'{value}" if value.lstrip(" ").startswith(_FORMULA_STARTS) else value
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else json.dumps(value)


def text_of(cell: str) -> str:
    return cell.removeprefix("'")


def value_of(cell: str) -> Any:
    with contextlib.suppress(ValueError):
        return json.loads(cell)
    return text_of(cell)


def describe_value(value: Any) -> str:
    return value if isinstance(value, str) else to_cell(value)


def describe_values(values: dict[str, Any]) -> str:
    return ", ".join(f"{key}={describe_value(value)}" for key, value in values.items())
