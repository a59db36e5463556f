"""Validate the entries of `solvers`, and tell apart the entries that share a label."""

import os
import shlex
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from sparsebench.config import code, registry
from sparsebench.config.benchmarks import Member
from sparsebench.config.document import Document
from sparsebench.config.signatures import Inspector, OwnSignature, Signature, UnknownSignature
from sparsebench.config.specs import DatasetSpec, ProblemSpec, SolverSpec, Values
from sparsebench.config.text import describe_values
from sparsebench.core.errors import InputError, spelled
from sparsebench.core.imports import resolve

Spec = TypeVar("Spec", DatasetSpec, SolverSpec)


def solver_value(spec: SolverSpec, problem: ProblemSpec, name: str, value: Any) -> tuple[bool, Any]:
    """The checked value, and whether it overrides a parameter of the problem."""
    if name in problem.kind.solver_parameters and name not in spec.signature.outline().names:
        return True, problem.signature.check(name, value)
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
    document: Document, index: int, entry: Any, problem: ProblemSpec, grid: Collection[str],
    inspector: Inspector,
) -> list[SolverSpec]:  # fmt: skip
    """One solver; or one of benchopt's, at each of its values that the config leaves open."""
    if isinstance(entry, dict) and "command" in entry:
        return [_program_entry(document, index, entry)]
    with document.at("solvers", index):
        name, given = (
            next(iter(entry.items())) if isinstance(entry, dict) and entry else (entry, None)
        )
        several = isinstance(entry, dict) and len(entry) > 1
        if several or not isinstance(name, str) or not isinstance(given, dict | None):
            raise InputError("write a solver as `name`, or as `name: {parameter: value}`")
        given = dict(given or {})
        spec = _named_solver(name, given, problem, document.folder, inspector)
    with document.at("solvers", index, name):
        for key, value in given.items():
            overrides, checked = solver_value(spec, problem, key, value)
            (spec.overrides if overrides else spec.options)[key] = checked
    if not isinstance(member := spec.signature, Member):
        return [spec]
    owners = {spec.name.lower(), spec.label.lower()}
    swept = [key.rpartition(".")[2] for key in grid if key.rpartition(".")[0].lower() in owners]
    return [replace(spec, options=variant) for variant in member.variants(spec.options, swept)]


def _named_solver(
    name: str, given: Values, problem: ProblemSpec, folder: Path, inspector: Inspector
) -> SolverSpec:
    """Takes the keys that are not the solver's options out of `given`."""
    built_in, theirs = problem.kind.solvers, problem.benchmark.solvers if problem.benchmark else {}
    signature: Signature
    if (proper := spelled(name, built_in)) in built_in:
        source = _placed(code.from_module(built_in[proper]), given, folder)
        signature = OwnSignature(lambda: resolve(built_in[proper]))
    elif (proper := spelled(name, theirs)) in theirs:
        signature, source = theirs[proper], _placed(theirs[proper].code, given, folder)
        if source.requirements is not None:
            source = replace(source, requirements=(*source.requirements, "benchopt"))
    else:
        source, _ = code.plug_in(
            name, "solver", registry.SOLVER_GROUP, [*built_in, *theirs], folder
        )
        source = _placed(source, given, folder)
        is_elsewhere = source.is_elsewhere
        signature = UnknownSignature() if is_elsewhere else inspector.signature(source, "solver")
    return SolverSpec(str(given.pop("name", proper)), proper, source, signature, {}, {})


def with_distinct_labels(document: Document, section: str, specs: list[Spec]) -> list[Spec]:
    """Entries that share a label get the settings in which they differ added to it."""

    def settings(spec: Spec) -> Values:
        if isinstance(spec, SolverSpec):
            return {**spec.options, **spec.overrides}
        place = (
            {"file": os.path.relpath(spec.what, document.folder)} if spec.source == "file" else {}
        )
        return {**place, **spec.options, "preprocess": spec.preprocess, "test": spec.test}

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
