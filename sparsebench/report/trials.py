"""Statistics over Monte-Carlo trials."""

import math
from collections.abc import Collection as Values

from sparsebench.report.collection import Cell, Collection, Series
from sparsebench.report.ranking import status_of, total_time
from sparsebench.report.table import Number, Table, number
from sparsebench.report.words import counted, name_of


def mean_and_margin(values: Values[float], confidence: float = 0.95) -> tuple[float, float]:
    """The mean, and the half-width of Student's interval; NaN where there are too few values."""
    count = len(values)
    mean = math.fsum(values) / count if count else math.nan
    if count < 2:
        return mean, math.nan
    from scipy.special import stdtrit

    error = math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (count - 1) / count)
    return mean, float(stdtrit(count - 1, 0.5 + confidence / 2)) * error


def paired_differences(series: Series, reference: Series, metric: str) -> list[float]:
    theirs = reference.by_trial(metric)
    return [
        value - theirs[trial] for trial, value in series.by_trial(metric).items() if trial in theirs
    ]


def mean_of(series: Series, metric: str) -> float:
    """Infinite if no run gave it."""
    values = series.by_trial(metric).values()
    return math.fsum(values) / len(values) if values else math.inf


def differs(series: Series, reference: Series, metric: str) -> bool:
    """Whether the 95% interval of their paired difference excludes zero."""
    mean, margin = mean_and_margin(paired_differences(series, reference, metric))
    return abs(mean) > margin


def best_in(cell: Cell, metric: str) -> list[str]:
    """The series with the lowest mean, and then those that are not significantly worse."""
    known = [series for series in cell.series.values() if mean_of(series, metric) < math.inf]
    ranked = sorted(known, key=lambda series: mean_of(series, metric))
    return [s.label for s in ranked if s is ranked[0] or not differs(s, ranked[0], metric)]


def _estimate(values: Values[float], sign: str = "") -> Number:
    mean, margin = mean_and_margin(values)
    text = "" if math.isnan(mean) else f"{mean:{sign}.3g}"
    text += "" if math.isnan(margin) else f" ± {margin:.2g}"
    return Number(text, mean, {"low": mean - margin, "high": mean + margin})


def metrics_of(collection: Collection) -> list[str]:
    """Without a known truth there are no errors to report, only sizes."""
    errors = [metric for metric in collection.trial_metrics if metric in collection.columns]
    return [*(errors or ["residual", "nonzeros"]), *collection.metrics]


def means(collection: Collection) -> Table:
    metrics = metrics_of(collection)
    columns = ["solver", "trials", *metrics, "seconds", "status"]
    table = collection.table("means", "Means over trials", columns)
    table.note = "Mean ± the 95% confidence interval over trials, without failed runs; median time."
    for cell in collection.cells:
        for series in cell.series.values():
            table.rows.append([
                *collection.identify(cell), series.label, len(series.by_trial(metrics[0])),
                *(_estimate(series.by_trial(metric).values()) for metric in metrics),
                total_time(series), status_of(series),
            ])  # fmt: skip
    return table


def differences(collection: Collection) -> Table:
    metrics = metrics_of(collection)
    table = collection.table("differences", "Paired differences", ["solver", "minus", *metrics])
    table.note = (
        "Paired by trial, with 95% confidence intervals; negative favours the first solver named. "
        "A significant difference is in bold."
    )
    for cell in collection.cells:
        first, *others = cell.series.values()
        for series in others:
            estimates = (
                _estimate(paired_differences(series, first, metric), "+")._replace(
                    is_bold=differs(series, first, metric)
                )
                for metric in metrics
            )
            table.rows.append([*collection.identify(cell), series.label, first.label, *estimates])
    return table


def pivot(collection: Collection) -> Table:
    """A row for each cell and a column for each solver."""
    metric = metrics_of(collection)[0]
    table = collection.table("pivot", f"Mean {name_of(metric)}", collection.labels)
    table.headings = collection.headings(table.columns)
    table.note = "The lowest is in bold, with any that is not significantly higher."
    for cell in collection.cells:
        best = best_in(cell, metric)
        found = {
            label: _estimate(series.by_trial(metric).values())._replace(is_bold=label in best)
            for label, series in cell.series.items()
        }
        table.rows.append([*collection.identify(cell), *map(found.get, collection.labels)])
    return table


def overall(collection: Collection) -> Table:
    metrics = metrics_of(collection)
    best = [best_in(cell, metrics[0]) for cell in collection.cells]
    title = f"Across {counted(len(collection.cells), 'cell')}"
    note = (
        f"A cell is won if every rival fails, or has a significantly higher {name_of(metrics[0])}. "
        "Means are over the cells."
    )
    table = Table("overall", title, ["solver", "cells won", *metrics], note=note)
    for label in collection.labels:
        each = [cell.series[label] for cell in collection.cells if label in cell.series]
        averages = (math.fsum(mean_of(s, metric) for s in each) / len(each) for metric in metrics)
        known = (number(mean if mean < math.inf else None) for mean in averages)
        table.rows.append([label, best.count([label]), *known])
    return table
