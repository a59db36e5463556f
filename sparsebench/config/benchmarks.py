"""What a benchopt benchmark declares: its objective, datasets and solvers, and their parameters.

The files are read as text, since importing every solver's libraries would take seconds. Only a
class whose name or parameters are computed is loaded, by a worker.
"""

import ast
import functools
import importlib.util
import itertools
import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from sparsebench.config import code
from sparsebench.config.signatures import Declaration, Inspector, Outline
from sparsebench.core.errors import InputError, spelled, unknown
from sparsebench.core.parameters import OptionError

Values = dict[str, Any]


def names_in(key: str) -> list[str]:
    """A key such as "n, p" couples parameters, and each of its values is a list."""
    return [name.strip() for name in key.split(",")]


def uncoupled(values: Values) -> Values:
    found: Values = {}
    for key, value in values.items():
        found.update(zip(names_in(key), value, strict=True) if "," in key else [(key, value)])
    return found


class Member:
    """The objective, or one dataset or solver. It serves as that one's `Signature`."""

    def __init__(self, source: code.Code, inspector: Inspector) -> None:
        self.code = source
        found = _literal_declaration(source) or inspector.declaration(source)
        self.name, self._keywords = found.name, found.keywords
        self._choices = {
            key: list(values) if isinstance(values, list | tuple) else [values]
            for key, values in found.parameters.items()
        }

    def outline(self) -> Outline:
        declared = [name for key in self._choices for name in names_in(key)]
        return Outline(False, list(dict.fromkeys([*declared, *self._keywords])), [], {})

    def check(self, name: str, value: Any) -> Any:
        """benchopt states no types, so a value is held to the kind of those that are declared."""
        if name not in (names := self.outline().names):
            raise OptionError(unknown("parameter", name, names), name)
        declared = [
            uncoupled({key: choice})[name]
            for key, choices in self._choices.items()
            for choice in choices
            if name in names_in(key)
        ]
        if declared and all(isinstance(choice, int | float) for choice in declared):
            wanted = "true or false" if isinstance(declared[0], bool) else "a number"
            if not isinstance(value, int | float):
                hint = " (only `grid` sweeps a list)" if isinstance(value, list) else ""
                raise OptionError(f"{name} should be {wanted}, not {value!r:.60}{hint}", name)
        return value

    def open_choices(self, settled: Collection[str]) -> dict[str, list[Any]]:
        """The declared values of the other parameters, all of which benchopt would try."""
        found: dict[str, list[Any]] = {}
        for key, choices in self._choices.items():
            if names := [name for name in names_in(key) if name not in settled]:
                rows = [[uncoupled({key: choice})[name] for name in names] for choice in choices]
                values = [row if len(names) > 1 else row[0] for row in rows]
                found[", ".join(names)] = [v for i, v in enumerate(values) if v not in values[:i]]
        return found

    def variants(self, given: Values, swept: Collection[str]) -> list[Values]:
        choices = self.open_choices({*given, *swept})
        return [
            {**uncoupled(dict(zip(choices, values, strict=True))), **given}
            for values in itertools.product(*choices.values())
        ]


class Benchmark:
    def __init__(self, folder: Path, settings: Values, inspector: Inspector) -> None:
        """`settings` are those fields of `Code` that apply to benchopt's classes."""
        if not (folder / "objective.py").is_file():
            raise InputError(f"{folder} is not a benchopt benchmark: it has no objective.py")
        if importlib.util.find_spec("benchopt") is None:
            raise InputError("this needs benchopt: install sparsebench's `benchopt` extra")
        self._folder, self._inspector = folder, inspector
        self._settings = settings
        self.objective = self._member(folder / "objective.py", "Objective")

    @functools.cached_property
    def datasets(self) -> dict[str, Member]:
        return self._members("datasets", "Dataset")

    @functools.cached_property
    def solvers(self) -> dict[str, Member]:
        return self._members("solvers", "Solver")

    def installed_datasets(self) -> list[str]:
        """The others are left out with a notice, as benchopt leaves them out."""
        names = []
        for name, member in self.datasets.items():
            try:
                self._inspector.signature(member.code, "generator")
                names.append(name)
            except InputError as error:
                logging.getLogger(__name__).warning("A dataset is left out: %s", error)
        return names

    def dataset(self, name: Any) -> Member:
        if (proper := spelled(str(name), self.datasets)) not in self.datasets:
            raise InputError(unknown("dataset", name, self.datasets))
        return self.datasets[proper]

    def _members(self, subfolder: str, class_name: str) -> dict[str, Member]:
        files = sorted((self._folder / subfolder).glob("*.py"))
        members = (
            self._member(file, class_name)
            for file in files
            if not file.name.startswith(("template_", "_", "."))
        )
        return {member.name: member for member in members}

    def _member(self, file: Path, class_name: str) -> Member:
        source = code.from_file(f"{file.name}:{class_name}", file.parent)
        return Member(replace(source, is_benchopt=True, **self._settings), self._inspector)


def _literal_declaration(source: code.Code) -> Declaration | None:
    """None if only running the file can tell."""
    try:
        module = ast.parse(Path(source.file).read_bytes())
        (found,) = (n for n in module.body if isinstance(n, ast.ClassDef) and n.name == source.name)
        values = {
            target.id: node.value
            for node in found.body
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value
            for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
            if isinstance(target, ast.Name)
        }
        name = ast.literal_eval(values["name"])
        parameters = ast.literal_eval(values.get("parameters", "{}"))
    except (SyntaxError, ValueError, KeyError):
        return None
    if not all(ast.unparse(base).endswith(f"Base{source.name}") for base in found.bases):
        return None
    constructors = (
        node for node in found.body if isinstance(node, ast.FunctionDef) and node.name == "__init__"
    )
    keywords = [a.arg for n in constructors for a in (*n.args.args[1:], *n.args.kwonlyargs)]
    return Declaration.of(name, parameters, keywords)
