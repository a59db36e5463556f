"""What `fit` is asked, as a config; and what it answers."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

from sparsebench.config import registry
from sparsebench.config.document import Document
from sparsebench.core.errors import InputError, spelled, unknown
from sparsebench.core.parameters import options_of
from sparsebench.datasets import sources
from sparsebench.report.table import Table

_SECTIONS = "dataset", "stop", "figure"
_CONFIG_KEYS = "seed", "threads"


class Answer(NamedTuple):
    tables: list[Table]  # CSV holds the first
    record: dict[str, Any]  # for JSON
    trouble: str  # empty if the fit converged
    figure: bytes | None

    def as_json(self) -> str:
        record = {**self.record, "converged": not self.trouble}
        return json.dumps(_without_nans(record), indent=2) + "\n"


def _without_nans(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _without_nans(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return list(map(_without_nans, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


class Request(NamedTuple):
    problem: str
    file: Path
    targets: list[str]
    settings: list[str]  # KEY=VALUE
    figure_format: str | None

    def document(self, defaults: dict[str, Any], own_keys: tuple[str, ...] = ()) -> Document:
        """A key that is the file's option may leave out its `dataset.`"""
        build = registry.kinds()[self.problem].build
        assert build is not None
        top_level = [*options_of(build), *own_keys, *_CONFIG_KEYS]
        of_the_file = [*options_of(sources.read_file), "test", "preprocess"]
        settings = []
        for setting in self.settings:
            key, equals, value = setting.partition("=")
            key = spelled(key.strip(), [*top_level, *of_the_file])
            if key not in top_level and key in of_the_file:
                key = f"dataset.{key}"
            elif equals and key not in top_level and key.partition(".")[0] not in _SECTIONS:
                raise InputError(f"--set {setting}: {unknown('key', key, top_level + of_the_file)}")
            settings.append(key + equals + value)
        dataset: dict[str, Any] = {"file": str(self.file)}
        if columns := [int(name) if name.isdecimal() else name for name in self.targets]:
            dataset["target"] = columns if len(columns) > 1 else columns[0]
        config = {"problem": self.problem, "dataset": dataset, **defaults}
        return Document(config, settings, origin="")
