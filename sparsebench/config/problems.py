"""Validate `problem`, and the other keys that name code to go with it."""

from pathlib import Path
from typing import Any

from sparsebench.config import code, registry
from sparsebench.config.benchmarks import Benchmark
from sparsebench.config.document import Document
from sparsebench.config.schema import BenchoptProblem
from sparsebench.config.signatures import Inspector, OwnSignature
from sparsebench.config.specs import Axis, ProblemSpec, Values
from sparsebench.core.errors import InputError, spelled
from sparsebench.core.kind import users_kind


def problem_entry(document: Document, inspector: Inspector) -> ProblemSpec:
    given = document.values["problem"]
    with document.at("problem"):
        if isinstance(given, dict):
            return _benchmark(document, given, inspector)
        kinds = registry.kinds()
        if (name := spelled(str(given), kinds)) in kinds:
            build = kinds[name].build
            assert build is not None
            return ProblemSpec(kinds[name], name, OwnSignature(lambda: build))
        source, name = code.plug_in(name, "problem", registry.PROBLEM_GROUP, kinds, document.folder)
        signature = inspector.signature(source, "problem")
    # Without its folder, so that results from several places can be compared.
    title = f"{Path(source.file).name}:{source.name}" if source.file else name
    return ProblemSpec(users_kind(title, signature.outline().has_target), name, signature, source)


def _benchmark(document: Document, given: Values, inspector: Inspector) -> ProblemSpec:
    entry = document.validated(BenchoptProblem, given, ("problem",))
    folder = code.local_path(entry.benchopt, document.folder)
    if entry.minimize and entry.maximize:
        raise InputError("give `minimize` or `maximize`, not both")
    settings = {"seed": document.values.get("seed", 0), "times_setup": entry.time_setup}
    settings.update(minimize=entry.minimize, maximize=entry.maximize)
    benchmark = Benchmark(folder, settings, inspector)
    objective = benchmark.objective
    goal = " and ".join(f"{k} {settings[k]}" for k in ("minimize", "maximize") if settings[k])
    kind = users_kind(f"benchopt:{objective.name}" + (f" ({goal})" if goal else ""))
    return ProblemSpec(kind, entry.model_dump(), objective, objective.code, benchmark)


def metric_entries(
    document: Document, given: list[str] | dict[str, str], inspector: Inspector
) -> dict[str, code.Code]:
    """By the name of their column, which is the function's unless a mapping gives another."""
    metrics: dict[str, code.Code] = {}
    for place, reference in given.items() if isinstance(given, dict) else enumerate(given):
        with document.at("metrics", place):
            source, _ = code.plug_in(reference, "metric", "", (), document.folder)
            if (name := place if isinstance(place, str) else source.name) in metrics:
                raise InputError(f"two metrics are named {name!r}; name them in a mapping")
            inspector.signature(source, "metric")
            metrics[name] = source
    return metrics


def model_entries(
    document: Document, problem: ProblemSpec, parameters: Values, axes: list[Axis],
    inspector: Inspector,
) -> dict[str, code.Code]:  # fmt: skip
    """The functions that the problem's parameters name, by their references."""
    functions = {}
    for name in problem.kind.code_parameters:
        swept: list[Any] = [value for axis in axes if axis.key == name for value in axis.values]
        for reference in swept or ([parameters[name]] if name in parameters else []):
            with document.at(*(["grid"] if swept else []), name):
                functions[reference] = code.from_file(reference, document.folder)
                inspector.signature(functions[reference], "model")
    return functions
