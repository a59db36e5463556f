"""Load a draw's data, and identify it without loading where that is possible."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from sparsebench.config.dataset_entries import existing_file
from sparsebench.config.plan import Draw, digest
from sparsebench.config.specs import DatasetSpec, Experiment, Values
from sparsebench.core.arrays import is_sparse
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError
from sparsebench.datasets import files, formats, named, sources
from sparsebench.datasets.formats import Request
from sparsebench.datasets.preprocess import preprocess
from sparsebench.datasets.splits import hold_out
from sparsebench.execution.inspection import Inspection


def _named_columns(experiment: Experiment) -> dict[str, str]:
    """The columns that the problem's parameters name, by their keys in `Data.aside`."""
    swept = [(axis.key, value) for axis in experiment.axes for value in axis.values]
    return {
        f"{parameter}:{value}": value
        for parameter, value in [*experiment.parameters.items(), *swept]
        if parameter in experiment.kind.column_parameters and isinstance(value, str)
    }


@contextlib.contextmanager
def _naming(spec: DatasetSpec) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(
            f"{spec.what if spec.source == 'file' else spec.label}: {error}"
        ) from None


def _description(data: Data) -> dict[str, Any]:
    if data.named:
        largest = max(data.named.values(), key=lambda array: (array.ndim, array.size))
        return {"shape": list(largest.shape) if len(data.named) > 1 else [], "sparse": False}
    about: dict[str, Any] = {"shape": list(data.A.shape), "sparse": is_sparse(data.A)}
    if any(names := data.names[: data.A.shape[1]]):
        about["features"] = list(names)
    if data.test is not None:
        about["test_rows"] = data.test.A.shape[0]
    return about


class Loader:
    def __init__(self, experiment: Experiment, inspection: Inspection | None = None) -> None:
        """`inspection` runs users' generators."""
        self._experiment, self._inspection = experiment, inspection
        kind = experiment.kind
        self._named_columns = _named_columns(experiment)
        self._reading = kind.has_target is not False, kind.takes_text, self._named_columns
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
        if isinstance(draw.test, dict):
            folder = self._experiment.folder
            second = formats.target_file(draw.test.get("target"), folder)
            paths = filter(None, [existing_file(draw.test["file"], folder), second])
            content += repr(draw.test) + "".join(map(self._digest_of, paths))
        elif draw.test:
            content += repr((draw.test, self._experiment.seed, draw.trial))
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
        self._last = None
        spec, options = draw.spec, dict(draw.options)
        method = options.pop("preprocess", spec.preprocess)
        generated = spec.source == "synthetic"
        if generated:
            made = self._generate(draw, options)
        else:
            assert spec.reader is not None
            made = spec.reader(self._request(spec.what), **options)
        with _naming(spec):
            data = sources.checked(made, self._experiment.kind.has_target)
            del made
            self._require_columns(data)
        test = self._test_file(draw, options, data) if isinstance(draw.test, dict) else None
        with _naming(spec):
            data = self._with_test_rows(draw, data, test)
            # Before preprocessing, whose rounding may differ between machines.
            fingerprint = digest(sources.fingerprint(data, rounded=generated), method)[:16]
            data = preprocess(data, method)
        about = {"fingerprint": fingerprint, **_description(data)}
        if spec.code is not None:
            self._last = draw, data, about
        return data, about

    def _request(self, what: Any, like: Data | None = None) -> Request:
        return Request(what, *self._reading, self._experiment.folder, like)

    def _test_file(self, draw: Draw, options: Values, data: Data) -> Data:
        """It is read with the options of the rows to fit, unless it has its own."""
        assert isinstance(draw.test, dict)
        own, folder = dict(draw.test), self._experiment.folder
        path = existing_file(own.pop("file"), folder)
        if formats.target_file(options.get("target"), folder) and "target" not in own:
            raise InputError(
                f"{draw.spec.label}: its target is in a file, so name the test rows' too, as in "
                f"`test: {{file: {path.name}, target: FILE}}`"
            )
        shared = {} if draw.spec.source == "synthetic" else options
        inherited = formats.options_that_apply(shared, own.get("format") or formats.format_of(path))
        return sources.read_file(self._request(path, data), **{**inherited, **own})

    def _with_test_rows(self, draw: Draw, data: Data, test: Data | None) -> Data:
        if test is not None:
            return sources.with_test(data, test)
        if not isinstance(draw.test, float):
            return data
        rng = np.random.default_rng([self._experiment.seed, draw.trial])
        return hold_out(data, draw.test, rng)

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
