"""The JSON Schema of a config, built from the same signatures that validate one."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, get_args

from sparsebench.config import registry
from sparsebench.config.schema import BenchoptProblem, Config, Range
from sparsebench.core.imports import resolve
from sparsebench.core.parameters import adapter_for, options_of
from sparsebench.datasets import sources, synthetic
from sparsebench.datasets.preprocess import Preprocess

_TEXT = {"type": "string"}
_ENVIRONMENT = {"requirements": {"type": ["array", "string"], "items": _TEXT}, "python": _TEXT}


def _properties(function: Callable[..., Any]) -> dict[str, Any]:
    return {name: adapter_for(function, name).json_schema() for name in options_of(function)}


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
    shared["test"] = {"type": ["number", "string", "object"]}
    choices: list[tuple[str, dict[str, Any], Callable[..., Any]]] = [
        ("file", _TEXT, sources.read_file),
        ("libsvm", _TEXT, sources.read_named),
        ("builtin", {"enum": list(sources.BUILTIN)}, sources.read_builtin),
        ("points", {"type": "array"}, sources.read_points),
        *(("synthetic", {"const": name}, make) for name, make in synthetic.GENERATORS.items()),
    ]
    known = [_closed({key: what, **shared, **_properties(f)}, [key]) for key, what, f in choices]
    plugin = {"synthetic": {**_TEXT, "not": {"enum": list(synthetic.GENERATORS)}}}
    others = [
        {"type": "object", "properties": plugin, "required": ["synthetic"]},
        {"type": "object", "properties": {"benchopt": _TEXT}, "required": ["benchopt"]},
    ]
    return {"anyOf": [*known, *others]}


def json_schema(figures: Iterable[str]) -> dict[str, Any]:
    schema, kinds = Config.model_json_schema(), registry.kinds()
    solvers: dict[str, Any] = {}
    for kind in kinds.values():
        assert kind.build is not None
        for name, shape in _properties(kind.build).items():
            schema["$defs"].update(shape.pop("$defs", {}))
            shapes = schema["properties"].setdefault(name, {"anyOf": []})["anyOf"]
            shapes += [] if shape in shapes else [shape]
        for name, reference in kind.solvers.items():
            solver = resolve(reference)
            entry = solvers.setdefault(
                name, {"type": ["object", "null"], "properties": {"name": _TEXT, **_ENVIRONMENT}}
            )
            entry.setdefault("description", (inspect.getdoc(solver) or "").partition("\n")[0])
            entry["properties"].update(_properties(solver))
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
    shapes_by_key: dict[str, dict[str, Any]] = {
        "problem": {"anyOf": [{"enum": list(kinds)}, _TEXT, BenchoptProblem.model_json_schema()]},
        "metrics": {
            "anyOf": [_one_or_many(_TEXT), {"type": "object", "additionalProperties": _TEXT}]
        },
        "dataset": _one_or_many({"$ref": "#/$defs/Dataset"}),
        "solvers": _one_or_many({"$ref": "#/$defs/Solver"}),
        "grid": {"type": "object", "additionalProperties": values},
        "plots": _one_or_many({"anyOf": [{"enum": sorted(figures)}, _TEXT]}),
    }
    for key, shape in shapes_by_key.items():
        schema["properties"][key] = {
            "description": schema["properties"][key]["description"],
            **shape,
        }
    # A user's problem has parameters of its own, and one of benchopt's brings its datasets.
    closed = {"propertyNames": {"enum": list(schema["properties"])}, "required": ["dataset"]}
    schema.update(required=["problem"], additionalProperties=True, then=closed)
    schema["if"] = {"properties": {"problem": {"enum": list(kinds)}}}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
