"""The JSON Schema of a config, built from the same signatures that validate one."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, get_args

from sparsebench.config import registry
from sparsebench.config.entries import PROBLEM_ARGUMENTS
from sparsebench.config.schema import Config, Range
from sparsebench.core.imports import resolve
from sparsebench.core.parameters import adapter_for, options_of
from sparsebench.core.solver import traits_of
from sparsebench.datasets import sources, synthetic
from sparsebench.datasets.preprocess import Preprocess

_TEXT = {"type": "string"}
_ENVIRONMENT = {"requirements": {"type": ["array", "string"], "items": _TEXT}, "python": _TEXT}


def _properties(function: Callable[..., Any], supplied: int) -> dict[str, Any]:
    return {
        name: adapter_for(function, name).json_schema() for name in options_of(function, supplied)
    }


def _closed(properties: dict[str, Any], required: list[str]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def _one_or_many(schema: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [schema, {"type": "array", "items": schema}]}


def _dataset() -> dict[str, Any]:
    shared = {"preprocess": {"enum": list(get_args(Preprocess))}, "name": _TEXT}
    choices: list[tuple[str, dict[str, Any], Callable[..., Any]]] = [
        ("file", _TEXT, sources.read_file),
        ("libsvm", _TEXT, sources.read_named),
        ("builtin", {"enum": list(sources.BUILTIN)}, sources.read_builtin),
        ("points", {"type": "array"}, sources.read_points),
        *(("synthetic", {"const": name}, make) for name, make in synthetic.GENERATORS.items()),
    ]
    known = [_closed({key: what, **shared, **_properties(f, 1)}, [key]) for key, what, f in choices]
    plugin = {"synthetic": {**_TEXT, "not": {"enum": list(synthetic.GENERATORS)}}}
    return {"anyOf": [*known, {"type": "object", "properties": plugin, "required": ["synthetic"]}]}


def json_schema(figures: Iterable[str]) -> dict[str, Any]:
    schema, kinds = Config.model_json_schema(), registry.kinds()
    solvers: dict[str, Any] = {}
    for kind in kinds.values():
        for name, shape in _properties(kind.build, PROBLEM_ARGUMENTS).items():
            schema["$defs"].update(shape.pop("$defs", {}))
            shapes = schema["properties"].setdefault(name, {"anyOf": []})["anyOf"]
            shapes += [] if shape in shapes else [shape]
        for name, reference in kind.solvers.items():
            solver = resolve(reference)
            entry = solvers.setdefault(
                name, {"type": ["object", "null"], "properties": {"name": _TEXT, **_ENVIRONMENT}}
            )
            entry.setdefault("description", (inspect.getdoc(solver) or "").partition("\n")[0])
            entry["properties"].update(_properties(solver, traits_of(solver).supplied))
    solver_entry = {
        "anyOf": [
            {"enum": list(solvers)},
            _TEXT,
            {
                "type": "object",
                "properties": {**solvers, "command": _one_or_many({"type": ["string", "number"]})},
            },
        ]
    }
    schema["$defs"].update(Dataset=_dataset(), Solver=solver_entry, Range=Range.model_json_schema())
    values = {"anyOf": [{"$ref": "#/$defs/Range"}, {"not": {"type": "object"}}]}
    for key, shape in {
        "problem": {"enum": list(kinds)},
        "dataset": _one_or_many({"$ref": "#/$defs/Dataset"}),
        "solvers": _one_or_many({"$ref": "#/$defs/Solver"}),
        "grid": {"type": "object", "additionalProperties": values},
        "plots": _one_or_many({"enum": sorted(figures)}),
    }.items():
        schema["properties"][key] = {
            "description": schema["properties"][key]["description"],
            **shape,
        }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
