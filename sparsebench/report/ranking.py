"""Rank solvers by their time to each target, within a cell and across cells."""

import math
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.targets import target_name
from sparsebench.report.collection import Collection, Series, median
from sparsebench.report.table import Number, Table, duration, number, span, three_digits
from sparsebench.report.words import counted

SHIFT_SECONDS = 1e-3  # in a shifted geometric mean, differences far below this do not count


def time_entry(series: Series, target: float) -> Number:
    times, middle = series.times(target), series.typical_time(target)
    reached = f"{sum(time < math.inf for time in times)} of {len(times)}"
    extras = {"min": min(times), "max": max(times)}
    if middle == math.inf:
        return Number(
            "not reached" if min(times) == math.inf else f"only {reached}", middle, extras
        )
    if max(times) == math.inf:
        return Number(f"{duration(middle)} ({reached})", middle, extras)
    detail = span(middle, min(times), max(times)) if len(times) > 1 else ""
    return Number(duration(middle), middle, extras, detail)


def status_of(series: Series) -> str:
    worst = series.worst.status
    count = sum(run.status == worst for run in series.runs)
    status = worst if count == len(series.runs) else f"{worst} ({count} of {len(series.runs)})"
    return f"{status}; repeats differ" if series.repeats_differ else status


def total_time(series: Series) -> Number:
    """The median time of the last iterate."""
    times = [run.values["seconds"] for run in series.runs if "seconds" in run.values]
    return Number(duration(median(times)), median(times)) if times else Number("", None)


def ranking(collection: Collection) -> Table:
    targets = collection.targets
    names = [f"time to {target_name(target)}" for target in targets]
    columns = ["rank", "solver", *names, "final", "total", "status"]
    table = collection.table("ranking", "Time to a relative suboptimality", columns)

    def order(series: Series) -> tuple[float, ...]:
        return series.has_failed, *(series.typical_time(t) for t in targets[::-1])

    notes: list[str] = []
    restarted: dict[str, None] = {}
    for cell in collection.cells:
        for rank, series in enumerate(sorted(cell.series.values(), key=order), 1):
            ranked = _ranked_time(series, targets[0]) < math.inf
            finals = [
                run.values["suboptimality"] for run in series.runs if "suboptimality" in run.values
            ]
            table.rows.append([
                *collection.identify(cell), rank if ranked else None, series.label,
                *(time_entry(series, target) for target in targets),
                number(median(finals) if finals else None, ".1e"),
                total_time(series), status_of(series),
            ])  # fmt: skip
            if series.restarted:
                restarted[series.runs[0].solver] = None
            if len(series.runs) > 1 and not notes:
                notes.append("Times are medians over the runs.")
                table.about_details = "In brackets are the least and the greatest."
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


def _ranked_time(series: Series, target: float) -> float:
    return math.inf if series.has_failed else series.typical_time(target)


def time_matrix(collection: Collection, target: float) -> Array:
    """Median times, solver by cell: infinite if not reached, NaN if the solver was not run there."""
    times = np.full((len(collection.labels), len(collection.cells)), np.nan)
    rows = {label: row for row, label in enumerate(collection.labels)}
    for column, cell in enumerate(collection.cells):
        for label, series in cell.series.items():
            times[rows[label], column] = _ranked_time(series, target)
    return times


def overall(collection: Collection) -> Table:
    """Success rates and shifted geometric means."""
    names = [target_name(target) for target in collection.targets]
    columns = ["solver", *(f"{what} {name}" for name in names for what in ("solved", "mean time"))]
    note = (
        f"Geometric means shifted by {duration(SHIFT_SECONDS)}, over the cells a solver ran in; "
        "a target not reached counts as the time limit."
    )
    rows: list[list[Any]] = [[label] for label in collection.labels]
    limit = max(results.config["stop"]["seconds"] for results in collection.folders)
    for target in collection.targets:
        for row, times in zip(rows, time_matrix(collection, target), strict=True):
            tried = times[~np.isnan(times)]
            solved = int(np.isfinite(tried).sum())
            charged = np.where(np.isfinite(tried), tried, limit)
            mean = float(np.exp(np.log(charged + SHIFT_SECONDS).mean()) - SHIFT_SECONDS)
            row.append(Number(f"{solved}/{len(tried)}", solved / len(tried)))
            row.append(Number(duration(mean), mean) if solved else Number("not reached", math.inf))
    # By the mean times, which are every other entry, from the tightest target's back.
    rows.sort(key=lambda row: [entry.value for entry in row[-1:0:-2]])
    title = f"Across {counted(len(collection.cells), 'cell')}"
    return Table("overall", title, columns, rows, note, caveats=collection.caveats)


def pivot(collection: Collection) -> Table:
    """A row for each cell and a column for each solver, at the tightest target."""
    target = collection.targets[-1]
    title = f"Time to a relative suboptimality of {target_name(target)}"
    table = collection.table("pivot", title, [*collection.labels, "speed-up"])
    table.headings = collection.headings(table.columns)
    table.note = (
        "The fastest is in bold, with any whose repeats overlap its own. The speed-up is the "
        "fastest solver's over the next."
    )
    table.about_details = "In brackets is each time over the fastest."
    for cell in collection.cells:
        ranked = sorted(cell.series.values(), key=lambda series: _ranked_time(series, target))
        entries = [
            _pivot_entry(cell.series[label], ranked[0], target) if label in cell.series else None
            for label in collection.labels
        ]
        best, second = ([_ranked_time(series, target) for series in ranked] + [math.inf])[:2]
        speed_up = (
            Number(f"{three_digits(second / best)}×", second / best) if second < math.inf else None
        )
        table.rows.append([*collection.identify(cell), *entries, speed_up])
    return table


def _pivot_entry(series: Series, fastest: Series, target: float) -> Number:
    seconds = _ranked_time(series, target)
    if seconds == math.inf:
        is_stopped = series.has_failed or series.worst.status == "skipped"
        return Number(series.worst.status if is_stopped else "not reached", None, {"ratio": None})
    ratio = seconds / _ranked_time(fastest, target)
    detail = "" if series is fastest else f"{three_digits(ratio)}×"
    is_tied = min(series.times(target)) <= max(fastest.times(target))
    return Number(duration(seconds), seconds, {"ratio": ratio}, detail, is_tied)


def optima(collection: Collection) -> Table:
    """Of each cell's first trial."""
    has_lam = any("lambda" in cell.sample.values for cell in collection.cells)
    columns = ["λ", "optimum", "gap"] if has_lam else ["optimum", "gap"]
    table = collection.table("optima", "Reference optima", columns)
    for cell in collection.cells:
        run = cell.sample
        if "optimum" in run.values:
            lams = [number(run.values.get("lambda"), ".9g")] if has_lam else []
            optimum = number(run.values["optimum"], ".12g")
            gap = number(run.values["optimum_gap"] if run.is_certified else None, ".1e")
            table.rows.append([*collection.identify(cell), *lams, optimum, gap])
    return table
