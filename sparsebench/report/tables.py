"""The tables that describe a collection of results."""

import math

from sparsebench.core.recorder import FAILURES
from sparsebench.report import ranking, trials
from sparsebench.report.collection import Collection
from sparsebench.report.table import Figure, Table, number


def tables_for(collection: Collection) -> list[Table]:
    if collection.trial_metrics:
        tables = [trials.means(collection), trials.differences(collection)]
    else:
        tables = [ranking.ranking(collection)]
        tables += [ranking.overall(collection)] if len(collection.cells) > 1 else []
    return [table for table in (*tables, _fits(collection), _failures(collection)) if table.rows]


def _fits(collection: Collection) -> Table:
    """From each cell's lowest objective, among the runs that converged if any did."""
    columns = ["dataset", *collection.keys, "solver", "parameter", "estimate", "standard error"]
    table = Table("fits", "Fitted parameters", columns)
    for cell in collection.cells:
        firsts = [(series.runs[0], series.label) for series in cell.series.values()]
        run, label = min(
            firsts,
            key=lambda pair: (
                pair[0].status != "converged",
                pair[0].values.get("objective", math.inf),
            ),
        )
        label += "" if run.status == "converged" else f" ({run.status})"
        for key, value in run.values.items() if run.status not in FAILURES else ():
            if key.startswith("fit."):
                error = run.values.get(f"stderr.{key[4:]}")
                # Enough digits to show the standard error's first three.
                digits = math.ceil(math.log10(abs(value) / error)) + 3 if value and error else 10
                estimate = Figure(f"{value:.{min(max(digits, 7), 15)}g}", value)
                table.rows.append(
                    [*collection.identify(cell), label, key[4:], estimate, number(error)]
                )
    return table


def _failures(collection: Collection) -> Table:
    table = Table(
        "failures",
        "Failed and skipped",
        ["dataset", *collection.keys, "solver", "status", "reason"],
    )
    for cell in collection.cells:
        for series in cell.series.values():
            if (run := series.worst).status in (*FAILURES, "skipped"):
                table.rows.append(
                    [*collection.identify(cell), series.label, run.status, run.reason]
                )
    return table
