"""The user's choices for figures: from the config's `figure`, then from the command or the call."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Look:
    """`config.schema.FigureOptions` says what each means."""

    only: list[str] = field(default_factory=list)
    cells: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    colors: dict[str, str] = field(default_factory=dict)
    width: float | None = None
    height: float | None = None
    font: str | None = None
    font_size: float | None = None
    style: str | None = None
    style_text: str | None = None  # of the file that a config's `style` names
    xlim: list[float | None] | None = None
    ylim: list[float | None] | None = None
    x: str | None = None
    y: str | None = None
    target: float | None = None


def checked_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are set, as plain values."""
    if not (given := {name: value for name, value in given.items() if value is not None}):
        return {}
    from sparsebench.config.document import Document
    from sparsebench.config.schema import FigureOptions

    document = Document({"figure": given}, origin="")
    checked = document.validated(FigureOptions, document.values["figure"], ())
    return checked.model_dump(exclude_defaults=True)


def look_of(stored: Mapping[str, Any], given: Mapping[str, Any]) -> Look:
    options = {**stored, **given}
    if "style" in given:
        options.pop("style_text", None)
    for name in "labels", "colors":
        options[name] = {**stored.get(name, {}), **given.get(name, {})}
    return Look(**options)
