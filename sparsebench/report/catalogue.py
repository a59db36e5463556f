"""What `sparsebench list` shows, read from the code's own signatures and docstrings."""

import inspect
from collections.abc import Callable
from typing import Any

from sparsebench.config import code, registry
from sparsebench.config.signatures import leading_arguments
from sparsebench.config.text import describe_value
from sparsebench.core.errors import InputError
from sparsebench.core.imports import resolve
from sparsebench.core.parameters import options_of
from sparsebench.datasets import sources, synthetic
from sparsebench.execution.plug_ins import PlugIns
from sparsebench.report.figures import figures_of
from sparsebench.report.table import Table


def _parameters(function: Callable[..., Any], supplied: int | None = None) -> str:
    return ", ".join(
        name if option.default in (option.empty, None) else f"{name}={_default(option.default)}"
        for name, option in options_of(function, supplied).items()
    )


def _default(value: Any) -> str:
    return describe_value(value) if isinstance(value, str | int | float | tuple) else repr(value)


def _summary(function: Callable[..., Any]) -> str:
    return (inspect.getdoc(function) or "").partition("\n")[0]


def _described(function: Callable[..., Any], supplied: int | None = None) -> list[str]:
    return [_parameters(function, supplied), _summary(function)]


def _plug_ins(group: str, role: str) -> list[list[str]]:
    rows = []
    for name, reference in registry.installed(group).items():
        try:
            function = PlugIns().function(code.from_module(reference))
            rows.append([name, *_described(function, leading_arguments(function, role))])
        except InputError as error:
            rows.append([name, "", str(error)])
    return rows


def _by_problem(references: dict[str, dict[str, str]]) -> dict[tuple[str, str], str]:
    """(name, reference) -> the problems that have it."""
    found: dict[tuple[str, str], list[str]] = {}
    for problem, named in references.items():
        for item in named.items():
            found.setdefault(item, []).append(problem)
    return {item: ", ".join(problems) for item, problems in found.items()}


def catalogue_tables() -> list[Table]:
    kinds = registry.kinds()
    problems = [[k.name, _parameters(k.build), k.summary] for k in kinds.values() if k.build]
    problems += _plug_ins(registry.PROBLEM_GROUP, "problem")
    solvers = [
        [name, used_by, *_described(resolve(reference))]
        for (name, reference), used_by in _by_problem(
            {n: dict(k.solvers) for n, k in kinds.items()}
        ).items()
    ]
    installed = _plug_ins(registry.SOLVER_GROUP, "solver")
    solvers += [[name, "plug-in", *rest] for name, *rest in installed]
    datasets = [
        ["libsvm: NAME", *_described(sources.read_named)],
        ["file: PATH", *_described(sources.read_file)],
        [f"builtin: {' | '.join(sources.BUILTIN)}", *_described(sources.read_builtin)],
        ["points: ROWS", *_described(sources.read_points)],
        *([f"synthetic: {name}", *_described(make)] for name, make in synthetic.GENERATORS.items()),
        *(
            [f"synthetic: {name}", *rest]
            for name, *rest in _plug_ins(registry.DATASET_GROUP, "generator")
        ),
    ]
    figures = [
        [name, used_by, _summary(resolve(reference))]
        for (name, reference), used_by in _by_problem(
            {name: figures_of(kind) for name, kind in kinds.items()}
        ).items()
    ]
    return [
        Table("problems", "Problems", ["problem", "parameters", "what it is"], problems),
        Table("solvers", "Solvers", ["solver", "problems", "parameters", "what it is"], solvers),
        Table("datasets", "Datasets", ["source", "parameters", "what it is"], datasets),
        Table("figures", "Figures", ["figure", "problems", "what it shows"], figures),
    ]
