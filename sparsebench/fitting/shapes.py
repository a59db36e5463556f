"""Fit a model, a circle or an ellipsoid: an experiment of one run, in a folder that is not kept."""

import contextlib
from dataclasses import replace
from typing import Any

from sparsebench.config.reader import read_config
from sparsebench.core.curve import FAILURES
from sparsebench.execution.inspection import Inspection
from sparsebench.execution.launchers import scratch_folder
from sparsebench.execution.runner import Options, run_experiment
from sparsebench.fitting.request import Answer, Request
from sparsebench.report.answers import answer_tables, ellipsoid_of
from sparsebench.report.collection import Collection
from sparsebench.report.figures import figures_of
from sparsebench.report.table import Table, number
from sparsebench.store.results import Run

_FIGURES = {"least-squares": "fit", "circle": "circle", "ellipsoid": "ellipse"}
_SECONDS = 3600.0  # someone is waiting for an answer, not timing it


def fit(request: Request) -> Answer:
    document = request.document({"stop": {"seconds": _SECONDS}})
    with contextlib.closing(Inspection()) as inspection, scratch_folder() as folder:
        experiment = read_config(document, figures_of, inspection)
        results = run_experiment(experiment, folder, Options(), inspection)
    (run,), collection = results.runs, Collection([results])
    trouble = "" if run.status == "converged" else run.reason
    if run.status in FAILURES or run.solution is None:
        return Answer([], {}, trouble, None)
    tables = [_without_labels(table) for table in answer_tables(collection) if table.rows]
    record = _ellipsoid(run) if request.problem == "ellipsoid" else _parameters(run)
    if request.problem == "ellipsoid":
        bound = run.values["volume_bound"]
        tables[0].note = f"The volume is at most {bound:.10g} times the least possible."
    elif request.problem == "circle":
        *center, radius = record["parameters"].values()
        record = {"center": center, "radius": radius, **record}
    if "test_error" in run.values:
        record["test_error"] = error = run.values["test_error"]
        tables.append(
            Table("test", "On the test rows", ["mean squared error"], [[number(error, ".6g")]])
        )
    figure = None
    if request.figure_format:
        from sparsebench.report.drawing import drawings_of, view_of

        name = _FIGURES[request.problem]
        drawings = drawings_of(view_of(collection, {}), name, request.figure_format)
        figure = drawings[0].content if drawings else None
    return Answer(tables, record, trouble, figure)


def _without_labels(table: Table) -> Table:
    """There is only one dataset and one solver."""
    start = table.columns.index("solver") + 1
    return replace(table, columns=table.columns[start:], rows=[row[start:] for row in table.rows])


def _parameters(run: Run) -> dict[str, Any]:
    names = [key.removeprefix("fit.") for key in run.values if key.startswith("fit.")]
    return {
        "parameters": {name: run.values[f"fit.{name}"] for name in names},
        "stderr": {name: run.values.get(f"stderr.{name}") for name in names},
        "chi2": run.values.get("chi2"),
        "dof": run.values.get("dof"),
    }


def _ellipsoid(run: Run) -> dict[str, Any]:
    found = ellipsoid_of(run)
    assert found is not None
    return {**found._asdict(), "volume_bound": run.values["volume_bound"]}
