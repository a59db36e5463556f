"""Turn a config into an `Experiment`, or say where it is wrong, before anything runs."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any

from sparsebench.config import code, grid, plan, problems
from sparsebench.config.dataset_entries import dataset_entry
from sparsebench.config.document import Document
from sparsebench.config.entries import solver_entry, with_distinct_labels
from sparsebench.config.schema import Config, FigureOptions, StopOptions
from sparsebench.config.signatures import Inspector, missing
from sparsebench.config.specs import Axis, Experiment, ProblemSpec, Values
from sparsebench.core import limits
from sparsebench.core.errors import InputError, LimitError, one_of
from sparsebench.core.kind import Kind
from sparsebench.core.recorder import Budget


def read_config(
    document: Document,
    figures_of: Callable[[Kind], Iterable[str]],
    inspector: Inspector,
) -> Experiment:
    if "problem" not in document.values:
        document.validated(Config, document.values, ())
    problem = problems.problem_entry(document, inspector)
    config, parameters = _top_level(document, problem)
    swept = [key.partition(".")[2] for key in config.grid if key.lower().startswith("dataset.")]
    datasets = [
        spec
        for index, entry in enumerate(config.dataset)
        for spec in dataset_entry(document, index, entry, problem, swept, inspector)
    ]
    solvers = [
        spec
        for index, entry in enumerate(config.solvers)
        for spec in solver_entry(document, index, entry, problem, config.grid, inspector)
    ]
    datasets = with_distinct_labels(document, "dataset", datasets)
    solvers = with_distinct_labels(document, "solvers", solvers)
    owners = grid.Owners(problem, datasets, solvers, document.folder)
    axes = [grid.read_axis(document, key, given, owners) for key, given in config.grid.items()]
    for axis in axes:
        if axis.target == "problem" and axis.parameter in parameters:
            raise document.error(("grid", axis.key), "it is set at the top level too")
    axes += _open_axes(problem, parameters, axes)

    stop = config.stop
    if stop.tol is None:  # the default must not end a run short of the accuracy asked for
        stop.tol = min(problem.kind.default_tol, stop.suboptimality or math.inf)
    # Keys that release 0.1 lacked are left out unless set, so that it and we agree on a config.
    unset = {"metrics", "figure"} - config.model_fields_set
    resolved = {**config.model_dump(exclude=unset), "problem": problem.written, **parameters}
    if "figure" in resolved:
        resolved["figure"] = config.figure.model_dump(exclude_defaults=True)
        # Figures are drawn from the results alone, so a style's file is kept with them.
        if (style := code.local_path(config.figure.style or "", document.folder)).is_file():
            resolved["figure"]["style_text"] = style.read_text(encoding="utf-8", errors="replace")
    resolved["grid"] = {axis.key: axis.values for axis in axes}
    experiment = Experiment(
        name=document.file.stem if document.file else _folder_name(problem.kind.name),
        file=document.file,
        settings=document.settings,
        folder=document.folder,
        problem=problem,
        datasets=datasets,
        solvers=solvers,
        parameters=parameters,
        models=problems.model_entries(document, problem, parameters, axes, inspector),
        metrics=problems.metric_entries(document, config.metrics, inspector),
        axes=axes,
        tol=stop.tol,
        budget=Budget(stop.seconds, stop.iterations, stop.suboptimality),
        memory_gb=stop.memory_gb,
        repeats=config.repeats,
        trials=config.trials,
        seed=config.seed,
        threads=config.threads,
        resolved=resolved,
    )
    if config.plots is not None:
        with document.at("plots"):
            resolved["plots"] = _plots(experiment, config.plots, figures_of(problem.kind))
    _check_size(document, experiment)
    _check_completeness(document, experiment)
    return experiment


def _folder_name(problem: str) -> str:
    return re.sub(r"[^\w-]+", "-", problem.rpartition(":")[2]).strip("-")


def _top_level(document: Document, problem: ProblemSpec) -> tuple[Config, Values]:
    """The config's own keys, and the problem's parameters that stand beside them."""
    own = problem.signature.outline().names
    values = document.respelled(document.values, (), [*Config.model_fields, *own])
    for key in values.keys() & set(own) & Config.model_fields.keys() - {"problem", "dataset"}:
        raise document.error(
            (key,),
            f"this key is both the config's and the problem's; set `problem.{key}` in `grid`",
        )
    parameters = {key: values.pop(key) for key in own if key in values}
    for key in values.keys() & {"test", "preprocess", "target"}:
        raise document.error((key,), f"this key belongs inside `dataset`, as `{{..., {key}: ...}}`")
    if problem.benchmark is not None:
        if "dataset" not in values:
            values["dataset"] = [{"benchopt": n} for n in problem.benchmark.installed_datasets()]
        values.setdefault("solvers", list(problem.benchmark.solvers))
    elif problem.kind.solvers:
        values.setdefault("solvers", [next(iter(problem.kind.solvers))])
    elif "solvers" not in values:
        raise document.error(("solvers",), "a problem of your own has no default solver")
    values["stop"] = document.validated(StopOptions, values.get("stop", {}), ("stop",))
    if "figure" in values:
        values["figure"] = document.validated(FigureOptions, values["figure"], ("figure",))
    config = document.validated(Config, values, (), also=own)
    with document.at():
        return config, {name: problem.signature.check(name, v) for name, v in parameters.items()}


def _open_axes(problem: ProblemSpec, parameters: Values, axes: list[Axis]) -> list[Axis]:
    """A benchopt objective's parameters that the config leaves open take all their values."""
    if problem.benchmark is None:
        return []
    settled = {*parameters, *(axis.parameter for axis in axes if axis.target == "problem")}
    choices = problem.benchmark.objective.open_choices(settled)
    return [grid.problem_axis(key, values) for key, values in choices.items() if len(values) > 1]


def _plots(experiment: Experiment, asked: list[str], figures: Iterable[str]) -> list[str]:
    """Each metric is a figure too, and only running users' code shows what theirs are called."""
    known = [*figures, "test_error", "test_loss"]
    is_open = bool(experiment.problem.code or experiment.metrics)
    return [name if is_open else one_of("figure", name, known) for name in asked]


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
            if not (dataset.source == "synthetic" and dataset.signature.outline().is_random)
            and not isinstance(dataset.test, float)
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

    kind = experiment.kind
    for i, dataset in enumerate(experiment.datasets):
        given = {**dataset.options, **swept(i, "dataset")}
        require(missing(dataset.signature, given), "dataset", i)
    for i, solver in enumerate(experiment.solvers):
        given = {**experiment.parameters, **solver.overrides, **swept(i, "problem", "override")}
        require(missing(experiment.problem.signature, given))
        with document.at(*(("solvers", i) if kind.solver_parameters else ("problem",))):
            kind.for_solver(solver.name, given)
        if not solver.code.is_ours:
            given = {**solver.options, **swept(i, "solver")}
            require(missing(solver.signature, given), "solvers", i)
