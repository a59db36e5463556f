"""Narrow a collection to the solvers and cells that a figure should show."""

import copy
import dataclasses
import logging
import math
from collections.abc import Iterable, Mapping
from typing import Any

from sparsebench.config.text import describe_value
from sparsebench.core.errors import InputError, one_of, spelled, unknown
from sparsebench.report.collection import Cell, Collection, series_label
from sparsebench.report.look import Look


def selected(collection: Collection, look: Look) -> Collection:
    """In the order that the look gives, and with its labels."""
    view = copy.copy(collection)
    view.look = look
    if look.target is not None:
        view.targets = (look.target,)
    if not (look.only or look.cells or look.labels or look.colors):
        return view
    aliases = _aliases(collection)
    shown = [label for name in look.only for label in _matches(name, aliases)]
    view.labels = list(dict.fromkeys(shown)) or collection.labels
    view.cells = [
        Cell(cell.dataset, cell.point, series)
        for cell in _chosen_cells(collection, look.cells)
        if (series := {label: cell.series[label] for label in view.labels if label in cell.series})
    ]
    if not view.cells:
        raise InputError("no run is of these solvers in these cells")
    view.labels = [label for label in view.labels if any(label in c.series for c in view.cells)]
    colors = {label: c for name, c in look.colors.items() for label in _matches(name, aliases)}
    labels = _new_labels(collection, look, aliases)
    view.look = dataclasses.replace(look, colors=colors, labels=labels)
    return view


def still_applying(options: Mapping[str, Any], collection: Collection) -> dict[str, Any]:
    """Options that were stored earlier, without the solvers and cells that the results now lack."""

    def applies(**one: Any) -> bool:
        try:
            selected(collection, Look(**one))
        except InputError as error:
            logging.getLogger(__name__).warning("An option of the figures is ignored: %s", error)
            return False
        return True

    kept = dict(options)
    if "only" in kept:
        kept["only"] = [name for name in kept["only"] if applies(only=[name])]
    for name in kept.keys() & {"labels", "colors", "cells"}:
        kept[name] = {key: v for key, v in kept[name].items() if applies(**{name: {key: v}})}
    return kept


def _aliases(collection: Collection) -> dict[str, set[str]]:
    """Each series can be named by its label, its solver's, or that solver's function."""
    found: dict[str, set[str]] = {}
    for cell in collection.cells:
        for label, series in cell.series.items():
            if label not in found:
                run = series.runs[0]
                bare = run.solver.partition(" (")[0]
                found[label] = {label, series_label(run), run.solver, bare, bare.rpartition(":")[2]}
    return found


def _matches(name: str, aliases: dict[str, set[str]]) -> list[str]:
    proper = spelled(name, [alias for names in aliases.values() for alias in names])
    if not (found := [label for label, names in aliases.items() if proper in names]):
        raise InputError(unknown("solver", name, aliases))
    return found


def _new_labels(collection: Collection, look: Look, aliases: dict[str, set[str]]) -> dict[str, str]:
    """By the old ones. A solver's variants keep the part in which they differ."""
    datasets = {cell.dataset for cell in collection.cells}
    labels = {}
    for name, text in look.labels.items():
        if name in datasets or name in collection.keys:
            labels[name] = text
            continue
        for label in (matches := _matches(name, aliases)):
            rest = label[len(name) :] if label.lower().startswith(name.lower()) else f" ({label})"
            labels[label] = text + (rest if len(matches) > 1 else "")
    return labels


def _chosen_cells(collection: Collection, wanted: dict[str, Any]) -> list[Cell]:
    cells = collection.cells
    short = {key.rpartition(".")[2]: key for key in collection.keys}
    # Each key keeps the order of ties, so the first key is applied last, and decides the order most.
    for name, given in reversed(wanted.items()):
        key = one_of("key of a cell", short.get(name, name), ["dataset", *collection.keys])
        values = given if isinstance(given, list) else [given]
        known = [_value_in(cell, key) for cell in collection.cells]
        for value in values:
            if _place(value, known) is None:
                raise InputError(unknown(f"{key} of a cell", value, map(describe_value, known)))
        by_place: list[list[Cell]] = [[] for _ in values]
        for cell in cells:
            if (place := _place(_value_in(cell, key), values)) is not None:
                by_place[place].append(cell)
        cells = [cell for alike in by_place for cell in alike]
    return cells


def _value_in(cell: Cell, key: str) -> Any:
    return cell.dataset if key == "dataset" else cell.point.get(key)


def _place(value: Any, among: Iterable[Any]) -> int | None:
    """A number may be given to the four digits that titles show."""
    for place, other in enumerate(among):
        if isinstance(value, float) and isinstance(other, float):
            if math.isclose(value, other, rel_tol=5e-4):
                return place
        elif describe_value(value).lower() == describe_value(other).lower():
            return place
    return None
