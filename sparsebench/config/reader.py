"""Turn a config into an `Experiment`, or say where it is wrong, before anything runs."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from sparsebench.config import code, entries, grid, plan, registry
from sparsebench.config.document import Document, Source
from sparsebench.config.entries import PROBLEM_ARGUMENTS
from sparsebench.config.schema import Config, Stop
from sparsebench.config.signatures import Inspector, missing
from sparsebench.config.specs import Experiment
from sparsebench.core import limits
from sparsebench.core.errors import InputError, LimitError
from sparsebench.core.parameters import check_options, missing_options, options_of
from sparsebench.core.recorder import Budget


def read_config(
    source: Source,
    settings: Iterable[str],
    figures_of: Callable[[str], Iterable[str]],
    inspect: Inspector,
) -> Experiment:
    document = Document(source, settings)
    values = dict(document.values)
    if "problem" not in values:
        document.validated(Config, values, ())
    with document.at("problem"):
        kind = registry.kinds()[entries.one_of("problem", values["problem"], registry.kinds())]
    own = options_of(kind.build, PROBLEM_ARGUMENTS)
    parameters = {key: values.pop(key) for key in own if key in values}
    values["stop"] = document.validated(Stop, values.get("stop", {}), ("stop",))
    config = document.validated(Config, values, (), also=own)
    with document.at():
        parameters = check_options(kind.build, parameters, PROBLEM_ARGUMENTS)

    datasets = [
        entries.dataset_entry(document, i, e, inspect) for i, e in enumerate(config.dataset)
    ]
    solvers = [
        entries.solver_entry(document, kind, i, e, inspect) for i, e in enumerate(config.solvers)
    ]
    datasets = entries.with_distinct_labels(document, "dataset", datasets)
    solvers = entries.with_distinct_labels(document, "solvers", solvers)
    axes = [
        grid.read_axis(document, *item, kind, datasets, solvers) for item in config.grid.items()
    ]
    for axis in axes:
        if axis.target == "problem" and axis.key in parameters:
            raise document.error(("grid", axis.key), "it is set at the top level too")
    plots = None
    if config.plots is not None:
        with document.at("plots"):
            plots = [entries.one_of("figure", n, list(figures_of(kind.name))) for n in config.plots]

    functions = {}
    for name in kind.code_parameters:
        swept = [value for axis in axes if axis.key == name for value in axis.values]
        for reference in swept or ([parameters[name]] if name in parameters else []):
            with document.at(*(["grid"] if swept else []), name):
                functions[reference] = code.from_file(reference, document.folder)
                inspect(functions[reference], "model")

    stop = config.stop
    if stop.tol is None:  # the default must not end a run short of the accuracy asked for
        stop.tol = min(kind.default_tol, stop.suboptimality or math.inf)
    resolved: dict[str, Any] = {**config.model_dump(), "problem": kind.name, **parameters}
    resolved["grid"] = {axis.key: axis.values for axis in axes}
    experiment = Experiment(
        document.file.stem if document.file else kind.name, document.file, document.folder, kind,
        datasets, solvers, parameters, functions, axes, stop.tol,
        Budget(stop.seconds, stop.iterations, stop.suboptimality), stop.memory_gb,
        config.repeats, config.trials, config.seed, config.threads, plots, resolved,
    )  # fmt: skip
    _check_size(document, experiment)
    _check_completeness(document, experiment)
    return experiment


def _check_size(document: Document, experiment: Experiment) -> None:
    with document.at("grid"):
        grid.require_grid_size(math.prod(len(axis.values) for axis in experiment.axes))
    with document.at("trials"):
        if experiment.trials > limits.TRIALS:
            raise LimitError(
                f"past the limit of {limits.TRIALS:,}; split them by `seed` over configs"
            )
        fixed = [
            dataset.label
            for dataset in experiment.datasets
            if dataset.source != "synthetic" or not dataset.signature.outline().supplied
        ]
        if experiment.trials > 1 and fixed:
            raise InputError(
                f"{fixed[0]} cannot be drawn again; `repeats` times the same data again"
            )
    if (runs := plan.count_runs(experiment)) > limits.RUNS:
        raise document.error(
            (), f"{runs:,} runs are past the limit of {limits.RUNS:,}; split the experiment"
        )


def _check_completeness(document: Document, experiment: Experiment) -> None:
    def swept(index: int, *targets: str) -> dict[str, Any]:
        return {a.parameter: a.values[0] for a in plan.axes_for(experiment, index, *targets)}

    def require(names: list[str], *where: str | int) -> None:
        if names:
            raise document.error(where, f"the parameter {names[0]!r} is required")

    for i, dataset in enumerate(experiment.datasets):
        given = {**dataset.options, **swept(i, "dataset")}
        require(missing(dataset.signature, given), "dataset", i)
    for i, solver in enumerate(experiment.solvers):
        given = {**experiment.parameters, **solver.overrides, **swept(i, "problem", "override")}
        require(missing_options(experiment.kind.build, given, PROBLEM_ARGUMENTS))
        with document.at(*(("solvers", i) if experiment.kind.trial_metrics else ("problem",))):
            experiment.kind.check(solver.name, given)
        if not solver.code.is_ours:
            given = {**solver.options, **swept(i, "solver")}
            require(missing(solver.signature, given), "solvers", i)
