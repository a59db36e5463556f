"""Load a draw's data, and identify it without loading where that is possible."""

import functools
from typing import Any

import numpy as np

from sparsebench.config.plan import Draw, digest
from sparsebench.config.specs import Experiment, Values
from sparsebench.core.arrays import is_sparse
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError
from sparsebench.datasets import files, formats, named, sources
from sparsebench.datasets.formats import Request
from sparsebench.datasets.preprocess import preprocess
from sparsebench.execution.inspection import Inspection


def _named_columns(experiment: Experiment) -> dict[str, str]:
    """The columns that the problem's parameters name, by their keys in `Data.aside`."""
    swept = [(axis.key, value) for axis in experiment.axes for value in axis.values]
    return {
        f"{parameter}:{value}": value
        for parameter, value in [*experiment.parameters.items(), *swept]
        if parameter in experiment.kind.column_parameters and isinstance(value, str)
    }


class Loader:
    def __init__(self, experiment: Experiment, inspection: Inspection | None = None) -> None:
        """`inspection` runs users' generators."""
        self._experiment, self._inspection = experiment, inspection
        kind = experiment.kind
        self._named_columns = _named_columns(experiment)
        self._reading = kind.has_target, kind.takes_text, self._named_columns
        self._digest_of = functools.cache(files.digest)  # many draws can share a target's file
        self._defaults: dict[str, Values] = {}
        self._contents: dict[str, str] = {}
        self._last: tuple[Draw, Data, dict[str, Any]] | None = None

    def identity(self, draw: Draw) -> str:
        """Changes whenever the data would. Our own generators are identified by their seed."""
        spec = draw.spec
        if spec.code is not None:  # a user's generator may read anything
            content = sources.fingerprint(self.load(draw)[0], rounded=False)
        elif spec.source in ("file", "libsvm"):
            if spec.label not in self._contents:
                path = spec.what if spec.source == "file" else named.locate(spec.what)
                self._contents[spec.label] = files.digest(path)
            content = self._contents[spec.label]
            if second := formats.target_file(draw.options.get("target"), self._experiment.folder):
                content += self._digest_of(second)
        else:
            content = self.seed(draw)
        return digest(content, sorted(draw.options.items()), spec.preprocess, self._reading)

    def seed(self, draw: Draw) -> str:
        """From the config's seed, the dataset and the trial. Writing out a default changes nothing."""
        spec = draw.spec
        if spec.label not in self._defaults:
            self._defaults[spec.label] = spec.signature.outline().defaults
        known = self._defaults[spec.label]
        chosen = sorted(
            (name, value)
            for name, value in draw.options.items()
            if name != "preprocess" and (name not in known or value != known[name])
        )
        what = None if spec.source == "file" else spec.what
        return digest(self._experiment.seed, what, chosen, draw.trial)

    def load(self, draw: Draw) -> tuple[Data, dict[str, Any]]:
        """The data as solvers get it, and a description for the manifest."""
        if self._last is not None and self._last[0] is draw:
            return self._last[1:]
        self._last, spec, options = None, draw.spec, dict(draw.options)
        method, generated = options.pop("preprocess", spec.preprocess), spec.source == "synthetic"
        has_target = self._experiment.kind.has_target
        if generated:
            made = self._generate(draw, options)
        else:
            assert spec.reader is not None
            made = spec.reader(
                Request(spec.what, *self._reading, self._experiment.folder), **options
            )
        try:
            data = sources.checked(made, has_target)
            del made
            self._require_columns(data)
            # Before preprocessing, whose rounding may differ between machines.
            fingerprint = digest(sources.fingerprint(data, rounded=generated), method)[:16]
            data = preprocess(data, method)
        except InputError as error:
            raise type(error)(
                f"{spec.what if spec.source == 'file' else spec.label}: {error}"
            ) from None
        about: dict[str, Any] = {
            "fingerprint": fingerprint,
            "shape": list(data.A.shape),
            "sparse": is_sparse(data.A),
        }
        if any(names := data.names[: data.A.shape[1]]):
            about["features"] = list(names)
        if spec.code is not None:
            self._last = draw, data, about
        return data, about

    def _require_columns(self, data: Data) -> None:
        """A column that is named must be there, and one that the dataset sets aside must be used."""
        kind = self._experiment.kind
        for key in self._named_columns.keys() - data.aside.keys():
            parameter, _, name = key.partition(":")
            raise InputError(
                f"`{parameter}` names the column {name!r}, but this dataset has no such columns"
            )
        for key in data.aside:
            if key.partition(":")[0] not in kind.column_parameters:
                raise InputError(f"`{key}` does not apply to the problem {kind.name}")

    def _generate(self, draw: Draw, options: dict[str, Any]) -> Any:
        spec, seed = draw.spec, self.seed(draw)
        try:
            if spec.reader is not None:
                return spec.reader(np.random.default_rng(int(seed, 16)), **options)
            assert spec.code is not None and self._inspection is not None
            return self._inspection.generate(
                spec.code, options, seed, self._experiment.kind.has_target
            )
        except InputError as error:
            raise type(error)(f"{spec.label}: {error}") from None
