"""A config's raw values, with `--set` applied, and a way to say where a mistake is."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from sparsebench.config import yaml_file
from sparsebench.config.schema import Config
from sparsebench.config.yaml_file import Where
from sparsebench.core.errors import InputError, spelled, unknown
from sparsebench.core.parameters import OptionError

Model = TypeVar("Model", bound=BaseModel)
Source = str | os.PathLike[str] | Mapping[str, Any]

_SECTIONS = ("grid", "dataset", "stop", "figure")


class _Located(InputError):
    pass


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Iterable) or hasattr(value, "tolist"):
        return value.tolist() if hasattr(value, "tolist") else list(value)
    raise InputError(f"a config holds plain values, not {value!r}; name a function as file.py:name")


class Document:
    def __init__(
        self, source: Source, settings: Iterable[str] = (), origin: str = "config"
    ) -> None:
        """Messages start with the file's name, or without one with the `origin`."""
        self._origin = origin
        self.file = None if isinstance(source, Mapping) else Path(source).expanduser()
        self.folder = self.file.parent if self.file else Path()
        self.lines: dict[Where, int] = {}
        self.set_by: dict[Where, str] = {}
        values: Any = source
        if self.file:
            values, self.lines = yaml_file.read(self.file)
        if not isinstance(values, Mapping):
            raise InputError(f"{self.file}: a config needs the keys problem and dataset")
        # A round trip copies the values, and parts what YAML aliases shared.
        self.values: dict[str, Any] = json.loads(json.dumps(dict(values), default=_plain))
        # Keys are matched in any letter case, but a user's problem may tell `L` from `l`.
        self.values = self.respelled(self.values, (), Config.model_fields)
        if isinstance(self.values.get("metrics"), str):
            self._listify("metrics")
        for key in ("dataset", "solvers", "plots"):
            if self.values.get(key) is not None and not isinstance(self.values[key], list):
                self._listify(key)
        self.values = {key: value for key, value in self.values.items() if value is not None}
        self.settings = list(settings)
        for setting in self.settings:
            self._apply(setting)

    def _listify(self, key: str) -> None:
        value = self.values[key]
        if key == "solvers" and isinstance(value, dict) and "command" not in value:
            self.values[key] = [{name: options} for name, options in value.items()]
            places = {name: i for i, name in enumerate(value)}
        else:
            self.values[key], places = [value], {}
        for where, line in list(self.lines.items()):
            if where[:1] == (key,) and len(where) > 1:
                self.lines[key, places.get(where[1], 0), *where[1:]] = line
                self.lines.setdefault((key, places.get(where[1], 0)), line)

    def respelled(
        self, values: dict[str, Any], where: Where, known: Iterable[str]
    ) -> dict[str, Any]:
        """The mapping with its keys in the letter case of `known`."""
        result, known = {}, list(known)
        for key, value in values.items():
            if (proper := spelled(key, known)) in result:
                raise self.error((*where, key), f"the key {proper!r} is given twice")
            result[proper] = value
            if proper != key:
                for place, line in list(self.lines.items()):
                    if place[: len(where) + 1] == (*where, key):
                        self.lines[*where, proper, *place[len(where) + 1 :]] = line
        return result

    def _apply(self, setting: str) -> None:
        key, equals, text = setting.partition("=")
        if not equals:
            raise InputError(f"--set {setting}: expected KEY=VALUE")
        key, is_a_mark = key.strip(), text in (",", "|", ":", "\t", " ")  # which YAML would refuse
        value = text if is_a_mark else yaml_file.parse(text, f"--set {key}")[0]
        section, dot, rest = key.partition(".")
        grid = self.values.get("grid")
        if isinstance(grid, dict) and key in grid:
            self._put(("grid", key), value, setting)
        elif not dot:
            self._put((key,), value, setting)
            is_one_of_many = key in ("dataset", "solvers", "plots") and not isinstance(value, list)
            if value is not None and (
                is_one_of_many or (key == "metrics" and isinstance(value, str))
            ):
                self._listify(key)
        elif section == "dataset":
            for i in range(len(self.values.get("dataset", []))):
                self._put(("dataset", i, rest), value, setting)
        elif section in _SECTIONS or isinstance(self.values.get(section), dict):
            steps = rest.split(".", 1) if section == "figure" else [rest]
            self._put((section, *steps), value, setting)
        else:
            self._set_solver_option(key, value, setting)

    def _set_solver_option(self, key: str, value: Any, setting: str) -> None:
        name, _, option = key.removeprefix("solvers.").rpartition(".")
        entries = self.values.get("solvers", [])
        programs = [isinstance(e, dict) and "command" in e for e in entries]
        names = [
            str(e.get("name")) if program else next(iter(e), "") if isinstance(e, dict) else str(e)
            for e, program in zip(entries, programs, strict=True)
        ]
        if name not in names:
            raise InputError(f"--set {setting}: {unknown('key', name, [*_SECTIONS, *names])}")
        for i in range(len(entries)):
            if names[i] == name and programs[i]:
                self._put(("solvers", i, option), value, setting)
            elif names[i] == name:
                entries[i] = entries[i] if isinstance(entries[i], dict) else {name: {}}
                self._put(("solvers", i, name, option), value, setting)

    def _put(self, where: Where, value: Any, setting: str) -> None:
        holder: Any = self.values
        for step in where[:-1]:
            if isinstance(holder, dict) and holder.get(step) is None:
                holder[step] = {}
            holder = holder[step]
        if not isinstance(holder, dict):
            raise self.error(where[:-1], "should be a mapping")
        holder[where[-1]], self.set_by[where] = value, setting
        if value is None:
            del holder[where[-1]]

    def error(self, where: Where, message: str) -> InputError:
        prefixes = [where[:length] for length in range(len(where), 0, -1)]
        for prefix in prefixes:
            if prefix in self.set_by:
                return _Located(f"--set {self.set_by[prefix]}: {message}")
        line = next((f", line {self.lines[p]}" for p in prefixes if p in self.lines), "")
        key = ".".join(step for step in where if isinstance(step, str))
        return _Located(
            ": ".join(filter(None, [f"{self.file or self._origin}{line}", key, message]))
        )

    @contextlib.contextmanager
    def at(self, *where: str | int) -> Iterator[None]:
        """Give any complaint raised inside the block this place in the file."""
        try:
            yield
        except _Located:
            raise
        except InputError as error:
            named = isinstance(error, OptionError) and where[:1] != ("grid",)
            place = (*where, error.name) if named else where  # type: ignore[attr-defined]
            raise self.error(place, str(error)) from None

    def validated(
        self, model: type[Model], values: Any, where: Where, also: Iterable[str] = ()
    ) -> Model:
        names = [field.alias or name for name, field in model.model_fields.items()]
        if isinstance(values, dict):
            values = self.respelled(values, where, names)
            for key in values:
                if key not in names:
                    raise self.error((*where, key), unknown("key", key, [*names, *also]))
        try:
            return model.model_validate(values)
        except ValidationError as failure:
            first = failure.errors()[0]
        message = first["msg"].removeprefix("Input ").removeprefix("Value error, ")
        if first["type"] == "missing":
            message = "this key is required"
        elif first["type"] in ("model_type", "dict_type"):
            message = "should be a mapping, such as {key: value}"
        elif first["type"] == "too_short":
            message = "should not be empty"
        else:
            message += f", not {first['input']!r:.60}"
        raise self.error((*where, *first["loc"]), message)
