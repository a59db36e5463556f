"""Statistics over Monte-Carlo trials."""

import math
from collections.abc import Collection as Values

from sparsebench.report.collection import Collection, Series
from sparsebench.report.ranking import status_of, total_time
from sparsebench.report.table import Figure, Table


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


def _estimate(values: Values[float], sign: str = "") -> Figure:
    mean, margin = mean_and_margin(values)
    text = (
        ""
        if math.isnan(mean)
        else f"{mean:{sign}.3g}" + ("" if math.isnan(margin) else f" ± {margin:.2g}")
    )
    return Figure(text, mean, {"low": mean - margin, "high": mean + margin})


def metrics_of(collection: Collection) -> list[str]:
    """Without a known truth there are no errors to report, only sizes."""
    known = {name for results in collection.folders for run in results.runs for name in run.values}
    return [metric for metric in collection.trial_metrics if metric in known] or [
        "residual",
        "nonzeros",
    ]


def means(collection: Collection) -> Table:
    metrics = metrics_of(collection)
    columns = ["dataset", *collection.keys, "solver", "trials", *metrics, "seconds", "status"]
    note = "Mean ± the 95% confidence interval over trials, without failed runs; median time."
    table = Table(
        "means", "Means over trials", columns, note=note, leading=1 + len(collection.keys)
    )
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
    columns = ["dataset", *collection.keys, "solver", "minus", *metrics]
    note = (
        "Paired by trial, with 95% confidence intervals; negative favours the first solver named."
    )
    table = Table(
        "differences", "Paired differences", columns, note=note, leading=1 + len(collection.keys)
    )
    for cell in collection.cells:
        first, *others = cell.series.values()
        for series in others:
            estimates = (
                _estimate(paired_differences(series, first, metric), "+") for metric in metrics
            )
            table.rows.append([*collection.identify(cell), series.label, first.label, *estimates])
    return table
