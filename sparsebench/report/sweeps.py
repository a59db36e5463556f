"""Regroup a collection along one numeric key of its grid."""

from dataclasses import replace
from typing import Any

from sparsebench.report.collection import Collection, Series, series_label

Line = list[tuple[Any, Series]]  # with the key's value; None for a solver that lacks the key


def sweep_lengths(collection: Collection) -> dict[str, int]:
    """How many numbers each key takes."""
    values: dict[str, set[float]] = {}
    for cell in collection.cells:
        for series in cell.series.values():
            for key, value in {**cell.point, **series.runs[0].variant}.items():
                if isinstance(value, int | float) and not isinstance(value, bool):
                    values.setdefault(key, set()).add(value)
    return {key: len(numbers) for key, numbers in values.items()}


def numeric_keys(collection: Collection) -> list[str]:
    """Keys that take several numbers, those with the most values first."""
    lengths = sweep_lengths(collection)
    return sorted((key for key in lengths if lengths[key] > 1), key=lambda key: -lengths[key])


def sweep_key(collection: Collection) -> str | None:
    return next(iter(numeric_keys(collection)), None)


def sweeps(
    collection: Collection, key: str | None, with_levels: bool = False
) -> dict[str, dict[str, Line]]:
    """By the title of each combination of the other keys, and then by the solver's name.

    `with_levels` includes the solvers that lack the key, beside those that have it.
    """
    found: dict[str, dict[str, Line]] = {}
    for cell in collection.cells:
        others = {name: value for name, value in cell.point.items() if name != key}
        title = collection.title_of(replace(cell, point=others))
        is_swept = any(key in series.runs[0].variant for series in cell.series.values())
        for label, series in cell.series.items():
            run, name = series.runs[0], collection.name_of(label)
            if key in run.variant:
                rest = replace(run, variant={k: v for k, v in run.variant.items() if k != key})
                own, shared = (series_label(r).removeprefix(run.solver) for r in (run, rest))
                name = name.replace(own, shared, 1)
            x = {**cell.point, **run.variant}.get(key or "", None if key else 0)
            if isinstance(x, int | float) or (with_levels and is_swept and x is None):
                found.setdefault(title, {}).setdefault(name, []).append((x, series))
    for lines in found.values():
        for line in lines.values():
            line.sort(key=lambda point: point[0] or 0)
    return found
