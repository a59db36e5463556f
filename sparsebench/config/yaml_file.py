"""Read YAML by version 1.2's rules, remembering each key's line. It builds plain values only.

PyYAML does the parsing. ruamel.yaml would do more, but its compiled parser refuses `[mine.py:f]`, and
its other one refuses a tab before a comment and takes seconds over a long list of points.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from sparsebench.core import limits
from sparsebench.core.errors import InputError, LimitError
from sparsebench.datasets.files import unreadable

Where = tuple[str | int, ...]

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,1000}|0o[0-7]{1,99}|0x[0-9a-fA-F]{1,99}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_SPECIAL = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_PLAIN_TAGS = {
    f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null", "map", "seq")
}
_TEXT_TAGS = {"!", "tag:yaml.org,2002:str"}


def _scalar(text: str) -> Any:
    if text.lower() in _WORDS and text in (text.lower(), text.upper(), text.title()):
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text, 0 if text[:2] in ("0o", "0x") else 10)
    if _FLOAT.fullmatch(text):
        return float(text)
    return float(text.replace(".", "")) if _SPECIAL.fullmatch(text) else text


class _Builder:
    def __init__(self, events: Iterator[Any], name: str) -> None:
        self.events, self.name = events, name
        self.lines: dict[Where, int] = {}
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.nodes = 0

    def at(self, event: Any) -> str:
        return f"{self.name}, line {event.start_mark.line + 1}"

    def build(self, event: Any, where: Where) -> Any:
        self.lines.setdefault(where, event.start_mark.line + 1)
        if len(where) > limits.YAML_DEPTH:
            raise LimitError(
                f"{self.at(event)}: nested past the limit of {limits.YAML_DEPTH} levels"
            )
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise InputError(f"{self.at(event)}: *{event.anchor} refers to no finished anchor")
            value, size = self.anchors[event.anchor]
            self.count(size, event)
            return value
        if event.tag and event.tag not in _PLAIN_TAGS | _TEXT_TAGS:
            raise InputError(f"{self.at(event)}: the tag {event.tag} is not allowed")
        before = self.nodes
        self.count(1, event)
        if isinstance(event, yaml.ScalarEvent):
            plain = event.tag in _PLAIN_TAGS or (event.implicit[0] and not event.tag)
            value = _scalar(event.value) if plain else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.build(item, (*where, i)) for i, item in enumerate(self.children())]
        else:
            value = self.mapping(where)
        if event.anchor:
            self.anchors[event.anchor] = value, self.nodes - before
        return value

    def count(self, nodes: int, event: Any) -> None:
        self.nodes += nodes
        if self.nodes > limits.YAML_NODES:
            raise LimitError(
                f"{self.at(event)}: aliases expand past the limit of {limits.YAML_NODES:,} values; "
                "use ranges, or put data in a file"
            )

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def mapping(self, where: Where) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key in self.children():
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarEvent):
                raise InputError(f"{self.at(key)}: a key must be a word")
            if key.value in found:
                first = self.lines[*where, key.value]
                raise InputError(f"{self.at(key)}: the key {key.value!r} repeats line {first}")
            self.lines[*where, key.value] = line
            found[key.value] = self.build(next(self.events), (*where, key.value))
        merged = found.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise InputError(
                    f"{self.name}, line {self.lines[*where, '<<']}: << needs a mapping"
                )
            found = {**base, **found}
        return found


def parse(text: bytes | str, name: str) -> tuple[Any, dict[Where, int]]:
    """The document's value, and the line of every key and item in it."""
    builder = _Builder(yaml.parse(text, _LOADER), name)
    documents = []
    try:
        for event in builder.events:
            if (
                isinstance(event, yaml.NodeEvent)
                and (value := builder.build(event, ())) is not None
            ):
                documents.append(value)
                if len(documents) > 1:
                    raise InputError(f"{builder.at(event)}: a config is one YAML document")
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = ""
        if b"\t" in (text if isinstance(text, bytes) else text.encode()):
            hint = "; indent with spaces, not tabs"
        elif "escape" in str(error.problem) or "hexdecimal" in str(error.problem):
            hint = "; write a path with backslashes in single quotes"
        raise InputError(f"{name}{line}: not valid YAML: {error.problem}{hint}") from None
    except yaml.YAMLError:
        raise InputError(f"{name}: not readable as text; save it as UTF-8") from None
    return documents[0] if documents else None, builder.lines


def read(path: Path) -> tuple[Any, dict[Where, int]]:
    try:
        with open(path, "rb") as file:
            text = file.read(limits.YAML_BYTES + 1)
    except OSError as error:
        raise unreadable(path, error) from None
    if len(text) > limits.YAML_BYTES:
        raise LimitError(
            f"{path}: past the limit of {limits.YAML_BYTES:,} bytes for a config; "
            "put data in a file of its own"
        )
    return parse(text, str(path))
