"""Load a draw's data, and identify it without loading where that is possible."""

from dataclasses import replace
from typing import Any

import numpy as np

from sparsebench.config.plan import Draw, digest
from sparsebench.config.specs import Experiment
from sparsebench.core.arrays import is_sparse
from sparsebench.core.errors import InputError
from sparsebench.core.parameters import options_of
from sparsebench.core.problem import Data
from sparsebench.core.recorder import describe_error
from sparsebench.datasets import files, named, sources
from sparsebench.datasets.preprocess import preprocess


class Loader:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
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
        else:
            content = self.seed(draw)
        return digest(content, sorted(draw.options.items()), spec.preprocess)

    def seed(self, draw: Draw) -> str:
        """From the config's seed, the dataset and the trial. Writing out a default changes nothing."""
        spec = draw.spec
        known = options_of(spec.reader, spec.supplied)
        chosen = sorted(
            (name, value)
            for name, value in draw.options.items()
            if name != "preprocess" and (name not in known or value != known[name].default)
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
            made = spec.reader(sources.Request(spec.what, has_target), **options)
        try:
            data = sources.checked(made, has_target)
            del made
            if spec.code is not None and method != "none":
                data = replace(data, A=data.A.copy() if is_sparse(data.A) else data.A.copy("K"))
            # Before preprocessing, whose rounding may differ between machines.
            fingerprint = digest(sources.fingerprint(data, rounded=generated), method)[:16]
            data = preprocess(data, method)
        except InputError as error:
            raise type(error)(
                f"{spec.what if spec.source == 'file' else spec.label}: {error}"
            ) from None
        about = {
            "fingerprint": fingerprint,
            "shape": list(data.A.shape),
            "sparse": is_sparse(data.A),
        }
        if spec.code is not None:
            self._last = draw, data, about
        return data, about

    def _generate(self, draw: Draw, options: dict[str, Any]) -> Any:
        spec = draw.spec
        rng = np.random.default_rng(int(self.seed(draw), 16))
        try:
            return (spec.code.load() if spec.code else spec.reader)(
                *[rng][: spec.supplied], **options
            )
        except InputError as error:
            raise type(error)(f"{spec.label}: {error}") from None
        except Exception as error:
            if spec.code is None:
                raise
            raise InputError(f"{spec.label}: {describe_error(error)}") from None
