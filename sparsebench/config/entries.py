"""Validate the entries of `dataset` and `solvers`."""

import os
import shlex
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, get_args

from sparsebench.config import code, registry
from sparsebench.config.document import Document
from sparsebench.config.signatures import Inspector, OwnSignature, Signature, UnknownSignature
from sparsebench.config.specs import DatasetSpec, SolverSpec, Values
from sparsebench.config.text import describe_values
from sparsebench.core.errors import InputError, nearest, spelled, unknown
from sparsebench.core.imports import resolve
from sparsebench.core.kind import Kind
from sparsebench.core.parameters import check_option, options_of
from sparsebench.datasets import named, sources, synthetic
from sparsebench.datasets.preprocess import Preprocess

Spec = TypeVar("Spec", DatasetSpec, SolverSpec)

PROBLEM_ARGUMENTS = 3  # data, tol and the solver's name come before a problem's parameters
_SOURCES = ("libsvm", "file", "synthetic", "builtin", "points")
_SPELLINGS = {
    "standardise": "standardize",
    "normalise": "normalize",
    "normalise-rows": "normalize-rows",
}


def one_of(what: str, name: Any, choices: Any) -> str:
    if (proper := spelled(str(name), choices)) not in choices:
        raise InputError(unknown(what, name, choices))
    return proper


def _plug_in(name: str, what: str, group: str, built_in: Any, folder: Path) -> code.Code:
    if code.is_file_reference(name):
        return code.from_file(name, folder)
    installed = registry.installed(group)
    return code.from_module(installed[one_of(what, name, [*built_in, *installed])])


def preprocessing(value: Any) -> Preprocess:
    word = str(value).lower()
    return one_of("preprocess", _SPELLINGS.get(word, word), get_args(Preprocess))  # type: ignore[return-value]


def _source(source: str, what: Any, folder: Path, inspect: Inspector) -> DatasetSpec:
    def spec(label: str, what: Any, reader: Callable[..., Any]) -> DatasetSpec:
        return DatasetSpec(
            label, source, what, reader, OwnSignature(lambda: reader, "reader"), {}, "none"
        )

    if source == "points":
        return spec("points", what, sources.read_points)
    if not isinstance(what, str | int):
        raise InputError("should be one name; for several, make `dataset` a list")
    name = str(what)
    if source == "file":
        path = code.local_path(name, folder)
        if os.path.isdir(path):
            raise InputError(f"{path} is a folder, not a file")
        if not os.path.isfile(path):
            beside = os.listdir(path.parent) if os.path.isdir(path.parent) else []
            if not os.path.isfile(path := path.with_name(spelled(path.name, beside))):
                meant = nearest(path.name, beside)
                hint = f"; did you mean {meant!r}?" if meant else ""
                raise InputError(f"there is no file {path}{hint}")
        stem = Path(path.stem).stem if path.suffix.lower() in (".gz", ".bz2", ".xz") else path.stem
        return spec(stem, path, sources.read_file)
    if source == "libsvm":
        name = named.known_name(name)
        return spec(name, name, sources.read_named)
    if source == "builtin":
        name = one_of("built-in dataset", name.replace("_", "-"), sources.BUILTIN)
        return spec(name, name, sources.read_builtin)
    if (proper := spelled(name, synthetic.GENERATORS)) in synthetic.GENERATORS:
        return spec(proper, proper, synthetic.GENERATORS[proper])
    plug_in = _plug_in(name, "generator", registry.DATASET_GROUP, synthetic.GENERATORS, folder)
    signature = inspect(plug_in, "generator")
    return DatasetSpec(name, source, plug_in.name, None, signature, {}, "none", plug_in)


def dataset_entry(document: Document, index: int, entry: Any, inspect: Inspector) -> DatasetSpec:
    where = "dataset", index
    with document.at(*where):
        if not isinstance(entry, dict):
            raise InputError(
                f"should be a mapping, such as {{libsvm: {entry}}} or {{file: {entry}}}"
            )
        options = document.respelled(entry, where, [*_SOURCES, "preprocess", "name"])
        given = [source for source in _SOURCES if source in options]
        if len(given) != 1:
            for key in options if not given else ():
                if nearest(key, _SOURCES):
                    raise document.error((*where, key), unknown("source", key, _SOURCES))
            raise InputError(f"give exactly one of {', '.join(_SOURCES)}")
        with document.at(*where, given[0]):
            source, what = given[0], options.pop(given[0])
            if source == "file" and code.is_file_reference(str(what)):
                source = "synthetic"
            spec = _source(source, what, document.folder, inspect)
        with document.at(*where, "preprocess"):
            method = preprocessing(options.pop("preprocess", None))
        label = str(options.pop("name", spec.label))
        accepted = spec.signature.outline().names
        options = document.respelled(options, where, accepted) if spec.code is None else options
        for key in options.keys() - set(accepted) if spec.code is None else ():
            raise document.error(
                (*where, key), unknown("key", key, [*accepted, "preprocess", "name"])
            )
        options = {name: spec.signature.check(name, value) for name, value in options.items()}
    return replace(spec, label=label, options=options, preprocess=method)


def solver_value(spec: SolverSpec, kind: Kind, name: str, value: Any) -> tuple[bool, Any]:
    """The checked value, and whether it overrides a parameter of the problem."""
    overridable = options_of(kind.build, PROBLEM_ARGUMENTS) if kind.trial_metrics else {}
    if name in overridable and name not in spec.signature.outline().names:
        return True, check_option(kind.build, name, value, PROBLEM_ARGUMENTS)
    return False, spec.signature.check(name, value)


def _words(value: Any, what: str, split: Callable[[str], list[str]]) -> tuple[str, ...]:
    try:
        words = split(value) if isinstance(value, str) else value
    except ValueError as error:
        raise InputError(f"{what}: {error}") from None
    if not isinstance(words, list) or not all(
        isinstance(word, str | int | float) for word in words
    ):
        raise InputError(f"{what} should be a list of words")
    return tuple(map(str, words))


def _placed(source: code.Code, given: dict[str, Any], folder: Path) -> code.Code:
    """The code in the environment that the entry's `requirements` and `python` ask for."""
    if (requirements := given.pop("requirements", None)) is not None:
        listed = _words(requirements, "requirements", lambda text: [text])
        source = replace(source, requirements=listed, folder=str(folder.resolve()))
    if (python := given.pop("python", None)) is not None:
        if not isinstance(python, str):
            raise InputError("python should be the path of an interpreter or an environment")
        path = code.local_path(python, folder)
        # Not resolved: an environment's interpreter is a link, and means another when followed.
        source = replace(source, python=os.path.abspath(path) if path.exists() else python)
    return source


def _program_label(command: tuple[str, ...], folder: Path) -> str:
    """The program, or the script that an interpreter is given, with its arguments."""
    is_interpreted = len(command) > 1 and os.path.isfile(folder / command[1])
    name, *arguments = command[1:] if is_interpreted and command[0][:1] != "." else command
    return " ".join([Path(name).stem or name, *arguments])


def _program_entry(document: Document, index: int, entry: dict[str, Any]) -> SolverSpec:
    options = dict(entry)
    with document.at("solvers", index, "command"):
        if not (command := _words(options.pop("command"), "it", shlex.split)):
            raise InputError("it should name a program")
    label = str(options.pop("name", _program_label(command, document.folder)))
    source = code.Code(label, command=command, folder=str(document.folder.resolve()))
    return SolverSpec(label, label, source, UnknownSignature(), options, {})


def solver_entry(
    document: Document, kind: Kind, index: int, entry: Any, inspect: Inspector
) -> SolverSpec:
    if isinstance(entry, dict) and "command" in entry:
        return _program_entry(document, index, entry)
    with document.at("solvers", index):
        name, given = (
            next(iter(entry.items())) if isinstance(entry, dict) and entry else (entry, None)
        )
        several = isinstance(entry, dict) and len(entry) > 1
        if several or not isinstance(name, str) or not isinstance(given, dict | None):
            raise InputError("write a solver as `name`, or as `name: {parameter: value}`")
        given, proper = dict(given or {}), spelled(name, kind.solvers)
        if proper in kind.solvers:
            source = code.from_module(kind.solvers[proper])
        else:
            source = _plug_in(name, "solver", registry.SOLVER_GROUP, kind.solvers, document.folder)
        source = _placed(source, given, document.folder)
        signature: Signature
        if proper in kind.solvers:
            signature = OwnSignature(lambda: resolve(kind.solvers[proper]), "solver")
        else:
            signature = UnknownSignature() if source.is_elsewhere else inspect(source, "solver")
    spec = SolverSpec(str(given.pop("name", proper)), proper, source, signature, {}, {})
    with document.at("solvers", index, name):
        for key, value in given.items():
            overrides, checked = solver_value(spec, kind, key, value)
            (spec.overrides if overrides else spec.options)[key] = checked
    return spec


def with_distinct_labels(document: Document, section: str, specs: list[Spec]) -> list[Spec]:
    """Entries that share a label get the settings in which they differ added to it."""

    def settings(spec: Spec) -> Values:
        if isinstance(spec, SolverSpec):
            return {**spec.options, **spec.overrides}
        place = (
            {"file": os.path.relpath(spec.what, document.folder)} if spec.source == "file" else {}
        )
        return {**place, **spec.options, "preprocess": spec.preprocess}

    labelled = []
    for spec in specs:
        twins = [settings(other) for other in specs if other.label == spec.label]
        own = {k: v for k, v in settings(spec).items() if any(t.get(k) != v for t in twins)}
        labelled.append(
            replace(spec, label=f"{spec.label} ({describe_values(own)})") if own else spec
        )
    seen: Counter[str] = Counter()
    for index, spec in enumerate(labelled):
        seen[spec.label] += 1
        if seen[spec.label] > 1:
            raise document.error(
                (section, index), f"{spec.label!r} is listed twice; give each a `name`"
            )
    return labelled
