"""Validate the entries of `dataset`."""

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from sparsebench.config import code, registry
from sparsebench.config.document import Document
from sparsebench.config.signatures import Inspector, OwnSignature
from sparsebench.config.specs import DatasetSpec, ProblemSpec
from sparsebench.core.errors import InputError, nearest, one_of, spelled, unknown
from sparsebench.core.parameters import check_options
from sparsebench.datasets import named, sources, synthetic
from sparsebench.datasets.preprocess import Preprocess

_SOURCES = "libsvm", "file", "synthetic", "builtin", "points", "benchopt"
_SHARED_KEYS = "preprocess", "test", "name"
_SPELLINGS = {
    "standardise": "standardize",
    "normalise": "normalize",
    "normalise-rows": "normalize-rows",
}


def preprocessing(value: Any) -> Preprocess:
    word = str(value).lower()
    return one_of("preprocess", _SPELLINGS.get(word, word), get_args(Preprocess))  # type: ignore[return-value]


def held_out(value: Any, problem: ProblemSpec, folder: Path) -> float | dict[str, Any]:
    """A share of the rows, or the options of a test file."""
    if not problem.kind.takes_test:
        raise InputError(f"`test` does not apply to the problem {problem.kind.name}")
    if isinstance(value, float) and 0 < value < 1:
        return value
    options = {"file": value} if isinstance(value, str) else value
    if not isinstance(options, dict) or not isinstance(options.get("file"), str):
        raise InputError(
            f"should be a share of the rows between 0 and 1, such as 0.2, or a file; not {value!r:.60}"
        )
    name = options["file"]
    existing_file(name, folder)
    others = {key: given for key, given in options.items() if key != "file"}
    return {"file": name, **check_options(sources.read_file, others)}


def existing_file(name: str, folder: Path) -> Path:
    path = code.local_path(name, folder)
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder, not a file")
    if not os.path.isfile(path):
        beside = os.listdir(path.parent) if os.path.isdir(path.parent) else []
        if not os.path.isfile(path := path.with_name(spelled(path.name, beside))):
            meant = nearest(path.name, beside)
            hint = f"; did you mean {meant!r}?" if meant else ""
            raise InputError(f"there is no file {path}{hint}")
    return path


def _source(source: str, what: Any, folder: Path, inspector: Inspector) -> DatasetSpec:
    def spec(label: str, what: Any, reader: Callable[..., Any]) -> DatasetSpec:
        return DatasetSpec(label, source, what, reader, OwnSignature(lambda: reader))

    if source == "points":
        return spec("points", what, sources.read_points)
    if not isinstance(what, str | int):
        raise InputError("should be one name; for several, make `dataset` a list")
    name = str(what)
    if source == "file":
        path = existing_file(name, folder)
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
    own, _ = code.plug_in(name, "generator", registry.DATASET_GROUP, synthetic.GENERATORS, folder)
    return DatasetSpec(name, source, own.name, None, inspector.signature(own, "generator"), own)


def dataset_entry(
    document: Document, index: int, entry: Any, problem: ProblemSpec, swept: Collection[str],
    inspector: Inspector,
) -> list[DatasetSpec]:  # fmt: skip
    """One dataset; or one of benchopt's, at each of its values that the config leaves open."""
    where = "dataset", index
    with document.at(*where):
        if not isinstance(entry, dict):
            example = "benchopt" if problem.benchmark else "libsvm"
            raise InputError(
                f"should be a mapping, such as {{{example}: {entry}}} or {{file: {entry}}}"
            )
        options = document.respelled(entry, where, [*_SOURCES, *_SHARED_KEYS])
        given = [source for source in _SOURCES if source in options]
        if len(given) != 1:
            if not given:
                for key in options:
                    if nearest(key, _SOURCES):
                        raise document.error((*where, key), unknown("source", key, _SOURCES))
            raise InputError(f"give exactly one of {', '.join(_SOURCES)}")
        source, what = given[0], options.pop(given[0])
        if source == "benchopt":
            with document.at(*where, source):
                if problem.benchmark is None:
                    raise InputError("this needs `problem: {benchopt: FOLDER}`")
                member = problem.benchmark.dataset(what)
            label = str(options.pop("name", member.name))
            options = {name: member.check(name, value) for name, value in options.items()}
            return [
                DatasetSpec(label, "synthetic", member.name, None, member, member.code, variant)
                for variant in member.variants(options, swept)
            ]
        with document.at(*where, source):
            if source == "file" and code.is_file_reference(str(what)):
                source = "synthetic"
            spec = _source(source, what, document.folder, inspector)
        return [_with_options(document, where, spec, options, problem)]


def _with_options(
    document: Document, where: tuple[str, int], spec: DatasetSpec, options: dict[str, Any],
    problem: ProblemSpec,
) -> DatasetSpec:  # fmt: skip
    with document.at(*where, "preprocess"):
        method = preprocessing(options.pop("preprocess", None))
    label, test = str(options.pop("name", spec.label)), options.pop("test", None)
    if spec.code is None:
        accepted = spec.signature.outline().names
        options = document.respelled(options, where, accepted)
        for key in options.keys() - set(accepted):
            raise document.error((*where, key), unknown("key", key, [*accepted, *_SHARED_KEYS]))
    elif test is not None and "test" in spec.signature.outline().names:
        options["test"], test = test, None  # it is the generator's own parameter
    options = {name: spec.signature.check(name, value) for name, value in options.items()}
    with document.at(*where, "test"):
        test = None if test is None else held_out(test, problem, document.folder)
    return replace(spec, label=label, options=options, preprocess=method, test=test)
