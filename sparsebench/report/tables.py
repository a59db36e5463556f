"""The tables that describe a collection of results."""

from sparsebench.core.curve import ENDED_SHORT, FAILURES
from sparsebench.report import ranking, trials
from sparsebench.report.answers import answer_tables
from sparsebench.report.collection import Collection
from sparsebench.report.table import Table


def tables_for(collection: Collection) -> list[Table]:
    if collection.trial_metrics:
        tables = [trials.means(collection), trials.differences(collection)]
    else:
        tables = [ranking.ranking(collection)]
        tables += [ranking.overall(collection)] if len(collection.cells) > 1 else []
    return [
        table
        for table in (*tables, *answer_tables(collection), _failures(collection))
        if table.rows
    ]


def _failures(collection: Collection) -> Table:
    table = Table(
        "failures",
        "Failed, stalled and skipped",
        ["dataset", *collection.keys, "solver", "status", "reason"],
    )
    for cell in collection.cells:
        for series in cell.series.values():
            run = series.worst
            explained = run.status == "stalled" and run.reason != ENDED_SHORT
            if explained or run.status in (*FAILURES, "skipped"):
                table.rows.append(
                    [*collection.identify(cell), series.label, run.status, run.reason]
                )
    return table
