"""Rank solvers by their time to each target, within a cell and across cells."""

import math

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.curve import FAILURES
from sparsebench.core.targets import target_name
from sparsebench.report.collection import Collection, Series, median
from sparsebench.report.table import Figure, Table, duration, number

SHIFT_SECONDS = 1e-3  # in a shifted geometric mean, differences far below this do not count


def _time(series: Series, target: float) -> Figure:
    times, middle = series.times(target), series.typical_time(target)
    reached = [time for time in times if time < math.inf]
    extras = {"min": min(times), "max": max(times)}
    if middle == math.inf:
        text = f"only {len(reached)} of {len(times)}" if reached else "not reached"
    elif len(reached) < len(times):
        text = f"{duration(middle)} ({len(reached)} of {len(times)})"
    else:
        text = duration(middle, *([min(times), max(times)] if len(times) > 1 else []))
    return Figure(text, middle, extras)  # type: ignore[arg-type]


def status_of(series: Series) -> str:
    worst = series.worst.status
    count = sum(run.status == worst for run in series.runs)
    status = worst if count == len(series.runs) else f"{worst} ({count} of {len(series.runs)})"
    return f"{status}; repeats differ" if series.repeats_differ else status


def total_time(series: Series) -> Figure:
    """The median time of the last iterate."""
    times = [run.values["seconds"] for run in series.runs if "seconds" in run.values]
    return Figure(duration(median(times)), median(times)) if times else Figure("", None)


def ranking(collection: Collection) -> Table:
    targets = collection.targets
    names = [f"time to {target_name(target)}" for target in targets]
    columns = ["dataset", *collection.keys, "rank", "solver", *names, "final", "total", "status"]
    table = Table(
        "ranking", "Time to a relative suboptimality", columns, leading=1 + len(collection.keys)
    )

    def order(series: Series) -> tuple[float, ...]:
        return series.worst.status in FAILURES, *(series.typical_time(t) for t in targets[::-1])

    notes: list[str] = []
    restarted: dict[str, None] = {}
    for cell in collection.cells:
        for rank, series in enumerate(sorted(cell.series.values(), key=order), 1):
            ranked = not order(series)[0] and order(series)[-1] < math.inf
            finals = [
                run.values["suboptimality"] for run in series.runs if "suboptimality" in run.values
            ]
            table.rows.append([
                *collection.identify(cell), rank if ranked else None, series.label,
                *(_time(series, target) for target in targets),
                number(median(finals) if finals else None, ".1e"),
                total_time(series), status_of(series),
            ])  # fmt: skip
            if series.restarted:
                restarted[series.runs[0].solver] = None
            if len(series.runs) > 1 and not notes:
                notes.append("Median (least–greatest) over the runs.")
    if any(s.repeats_differ for cell in collection.cells for s in cell.series.values()):
        notes.append(
            "Where repeats differ, the solver keeps state or has a generator that is not seeded, "
            "and its slowest repeat counts."
        )
    if restarted:
        notes.append(
            f"Restarted with growing budgets, each call timed alone: {', '.join(restarted)}."
        )
    table.note = " ".join(notes)
    return table


def time_matrix(collection: Collection, target: float) -> Array:
    """Median times, solver by cell: infinite if not reached, NaN if the solver was not run there."""
    times = np.full((len(collection.labels), len(collection.cells)), np.nan)
    rows = {label: row for row, label in enumerate(collection.labels)}
    for column, cell in enumerate(collection.cells):
        for label, series in cell.series.items():
            failed = series.worst.status in FAILURES
            times[rows[label], column] = math.inf if failed else series.typical_time(target)
    return times


def overall(collection: Collection) -> Table:
    """Success rates and shifted geometric means."""
    names = [target_name(target) for target in collection.targets]
    columns = ["solver", *(f"{what} {name}" for name in names for what in ("solved", "mean time"))]
    note = (
        f"Geometric means shifted by {duration(SHIFT_SECONDS)}, over the cells a solver ran in; "
        "a target not reached counts as the time limit."
    )
    rows: list[list[object]] = [[label] for label in collection.labels]
    limit = max(results.config["stop"]["seconds"] for results in collection.folders)
    for target in collection.targets:
        for row, times in zip(rows, time_matrix(collection, target), strict=True):
            tried = times[~np.isnan(times)]
            solved = int(np.isfinite(tried).sum())
            charged = np.where(np.isfinite(tried), tried, limit)
            mean = float(np.exp(np.log(charged + SHIFT_SECONDS).mean()) - SHIFT_SECONDS)
            row.append(Figure(f"{solved}/{len(tried)}", solved / len(tried)))
            row.append(Figure(duration(mean), mean) if solved else Figure("not reached", math.inf))
    rows.sort(key=lambda row: [entry.value for entry in row[-1:0:-2]])  # type: ignore[attr-defined]
    return Table("overall", f"Across {len(collection.cells)} cells", columns, rows, note)
