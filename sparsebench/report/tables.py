"""The tables that describe a collection of results, and the formats that they are written in."""

import functools
from collections.abc import Callable

from sparsebench.core.curve import ENDED_SHORT, FAILURES
from sparsebench.report import ranking, trials
from sparsebench.report.answers import answer_tables
from sparsebench.report.collection import Collection
from sparsebench.report.history import history, spans_commits
from sparsebench.report.latex import as_latex
from sparsebench.report.table import Table, as_csv, as_json, as_markdown

FORMATS = {"json": as_json, "csv": as_csv, "markdown": as_markdown, "latex": as_latex}


def tables_for(collection: Collection) -> list[Table]:
    """Those that are shown unasked."""
    if collection.trial_metrics:
        tables = [trials.means(collection), trials.differences(collection)]
    else:
        tables = [ranking.ranking(collection)]
        tables += [ranking.overall(collection)] if len(collection.cells) > 1 else []
        tables += [history(collection)] if spans_commits(collection) else []
    listed = [*tables, *answer_tables(collection), _failures(collection)]
    return [table for table in listed if table.rows]


def tables_on_request(collection: Collection) -> dict[str, Callable[[], Table]]:
    makers = {"pivot": trials.pivot, "overall": trials.overall}
    if not collection.trial_metrics:
        makers = {
            "pivot": ranking.pivot,
            "overall": ranking.overall,
            "optima": ranking.optima,
            "history": history,
        }
    return {name: functools.partial(make, collection) for name, make in makers.items()}


def _failures(collection: Collection) -> Table:
    columns = ["solver", "status", "reason"]
    table = collection.table("failures", "Failed, stalled and skipped", columns)
    for cell in collection.cells:
        for series in cell.series.values():
            run = series.worst
            explained = run.status == "stalled" and run.reason != ENDED_SHORT
            if explained or run.status in (*FAILURES, "skipped"):
                table.rows.append(
                    [*collection.identify(cell), series.label, run.status, run.reason]
                )
    return table
