"""Regroup a collection along one numeric key of its grid."""

from dataclasses import replace

from sparsebench.config.text import describe_values
from sparsebench.report.collection import Collection, Series, series_label

Line = list[tuple[float, Series]]


def numeric_keys(collection: Collection) -> list[str]:
    """Keys that take several numbers, those with the most values first."""
    values: dict[str, set[float]] = {}
    for cell in collection.cells:
        for series in cell.series.values():
            for key, value in {**cell.point, **series.runs[0].variant}.items():
                if isinstance(value, int | float) and not isinstance(value, bool):
                    values.setdefault(key, set()).add(value)
    return sorted(
        (key for key in values if len(values[key]) > 1), key=lambda key: -len(values[key])
    )


def sweep_key(collection: Collection) -> str | None:
    return next(iter(numeric_keys(collection)), None)


def sweeps(collection: Collection, key: str | None) -> dict[str, dict[str, Line]]:
    """For each combination of the other keys, each solver's series in order of this one."""
    found: dict[str, dict[str, Line]] = {}
    for cell in collection.cells:
        others = describe_values({name: value for name, value in cell.point.items() if name != key})
        for label, series in cell.series.items():
            run = series.runs[0]
            if key in run.variant:
                rest = {name: value for name, value in run.variant.items() if name != key}
                label = label.replace(
                    series_label(run), series_label(replace(run, variant=rest)), 1
                )
            x = {**cell.point, **run.variant}.get(key or "", None if key else 0)
            if x is not None:
                lines = found.setdefault(", ".join(filter(None, [cell.dataset, others])), {})
                lines.setdefault(label, []).append((x, series))
    for lines in found.values():
        for line in lines.values():
            line.sort(key=lambda point: point[0])
    return found
