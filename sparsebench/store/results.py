"""Read a results folder."""

import csv
import functools
import io
import itertools
import json
import math
import os
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from sparsebench.config.text import describe_values, text_of, value_of
from sparsebench.core.arrays import Array
from sparsebench.core.curve import FAILURES, STATUSES
from sparsebench.core.errors import InputError
from sparsebench.core.optimum import Optimum
from sparsebench.core.targets import targets_for
from sparsebench.store import folder as names
from sparsebench.store.curves import curves_table
from sparsebench.store.export import FORMAT_VERSION

_TEXT_COLUMNS = "dataset", "solver", "status", "reason", "form", "instance"
_DAMAGE = OSError, ValueError, KeyError, IndexError, TypeError, csv.Error, zipfile.BadZipFile


@dataclass(frozen=True, eq=False)
class Run:
    """A row of the summary, with the curve and the arrays that belong to it."""

    number: int
    dataset: str
    point: dict[str, Any]  # the grid's keys for the dataset and the problem
    solver: str
    variant: dict[str, Any]  # the grid's keys for this solver
    repeat: int
    trial: int
    status: str
    reason: str
    form: str
    instance: str
    values: dict[str, float] = field(repr=False)
    results: "Results" = field(repr=False)
    remeasured: bool = False  # whether its reference is another than the one stored with it

    @property
    def trace(self) -> dict[str, Array]:
        """The curve's columns. A column that this run lacks is NaN."""
        columns, table, spans = self.results._curves
        trace = dict(zip(columns, table[spans.get(self.number, slice(0))].T, strict=True))
        if self.remeasured and self.reference:
            trace["suboptimality"] = self.reference.suboptimality(trace)
        return trace

    @property
    def reference(self) -> Optimum | None:
        """What its suboptimality is measured from."""
        if "scale" not in self.values:
            return None
        value = self.values["optimum"]
        bound = value - self.values["optimum_gap"]
        return Optimum(
            value, bound, self.values["scale"], bound if self.is_certified else -math.inf
        )

    @property
    def is_certified(self) -> bool:
        """If not, its reference is only the lowest objective that was seen."""
        return bool(self.values.get("certified", "gap" in self.values))

    def measured_from(self, other: "Run") -> "Run":
        """This run against the other's reference, so that the two can be compared."""
        reference = other.reference
        alike = self._has_fixed_reference and self.results.rules == other.results.rules
        if reference is None or reference == self.reference or alike:
            return self
        values = {**self.values, **reference.columns()}
        if "objective" in values:
            values["suboptimality"] = float(reference.suboptimality(values))
        return replace(self, values=values, remeasured=True)

    @property
    def _has_fixed_reference(self) -> bool:
        """Whether it is the same whichever solvers ran."""
        return self.is_certified and not self.results.pools_references

    def solves_the_same(self, earlier: "Run") -> bool:
        """An edited model leaves the data and the parameters as they were, but is another problem."""
        if self.instance != earlier.instance:
            return False
        if "signature" in self.values and "signature" in earlier.values:
            return math.isclose(self.values["signature"], earlier.values["signature"], rel_tol=1e-6)
        new, old = self.reference, earlier.reference
        if new is None or old is None or self.results.pools_references:
            return True
        slack = 1e-6 * max(new.scale, old.scale) + new.value - new.bound + old.value - old.bound
        improved = new.value < old.value and not self.is_certified
        return improved or abs(new.value - old.value) <= slack

    @property
    def solution(self) -> Array | None:
        return self.results.solutions[self.number]

    @property
    def feature_names(self) -> list[str]:
        """Of the columns of its data; empty if they have none."""
        for about in self.results.manifest["data"]:
            if about["dataset"] == self.dataset and "features" in about:
                point = {key: self.point.get(key) for key in about["point"]}
                if describe_values(point) == describe_values(about["point"]):
                    return [name or f"column {j}" for j, name in enumerate(about["features"], 1)]
        return []

    def exhibit(self, name: str) -> Array | None:
        """An array kept for figures, such as `iterates`; only first repeats and trials have any."""
        archive, members = self.results._exhibits
        return archive[f"{self.number}/{name}"] if f"{self.number}/{name}" in members else None


class Results:
    """`summary` and `traces` are pandas tables; `solutions[i]` belongs to the summary's run i."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        if not (self.folder / names.MANIFEST).is_file():
            raise InputError(f"{self.folder} is not a results folder: it has no {names.MANIFEST}")
        try:
            self.manifest: dict[str, Any] = json.loads((self.folder / names.MANIFEST).read_bytes())
            version = self.manifest["format_version"]
            if version != FORMAT_VERSION:
                raise InputError(
                    f"{self.folder} is in format {version}; upgrade sparsebench to read it"
                )
            self.config: dict[str, Any] = self.manifest["config"]
            self.problem: str = self.manifest.get("problem", self.config["problem"])
            self.pools_references: bool = self.manifest.get("pools_references", False)
            self.metrics: list[str] = self.manifest.get("metrics", [])
            self.rules: int = self.manifest.get("rules", 1)
            stop = self.config["stop"]
            self.targets = targets_for(stop["tol"], stop["suboptimality"])
            # Read now and parsed on demand: a later run may replace the files.
            paths = [self.folder / name for name in names.STORED if name != names.MANIFEST]
            self._files = {path.name: path.read_bytes() for path in paths if path.exists()}
            self.runs = list(self._read_runs())
        except InputError:
            raise
        except _DAMAGE as error:
            raise self._damaged(error) from None

    def __repr__(self) -> str:
        return f"<Results: {len(self.runs)} {self.problem} runs in {self.folder}>"

    @property
    def failures(self) -> list[Run]:
        return [run for run in self.runs if run.status in FAILURES]

    def _damaged(self, error: Exception) -> InputError:
        return InputError(
            f"{self.folder}: the result files are damaged ({type(error).__name__}: {error}); "
            "run the experiment again to rewrite them"
        )

    def _rows(self, name: str) -> Iterator[list[str]]:
        text = io.TextIOWrapper(io.BytesIO(self._files[name]), "utf-8-sig", newline="")
        return filter(None, csv.reader(text))

    def _read_runs(self) -> Iterator[Run]:
        rows, keys = self._rows(names.SUMMARY), self.manifest["keys"]
        header = [text_of(name) for name in next(rows, [])]
        parse = functools.cache(value_of)
        for cells in rows:
            row = dict(zip(header, cells, strict=True))
            dataset, solver, status, reason, form, instance = (
                text_of(row.pop(c)) for c in _TEXT_COLUMNS
            )
            number, repeat, trial = (int(row.pop(c)) for c in ("run", "repeat", "trial"))
            point, variant = (
                {key: parse(cell) for key in keys[part] if (cell := row.pop(key))}
                for part in ("cell", "solver")
            )
            if status not in STATUSES:
                raise ValueError(f"{status!r} is not a status")
            values = {name: float(cell) for name, cell in row.items() if cell}
            yield Run(
                number, dataset, point, solver, variant, repeat, trial, status, reason, form,
                instance, values, self,
            )  # fmt: skip

    @functools.cached_property
    def columns(self) -> list[str]:
        """Of the traces, after those that say which run a row belongs to."""
        try:
            header = [text_of(name) for name in next(self._rows(names.TRACES), [])]
            return header[header.index("iteration") : header.index("run")]
        except _DAMAGE as error:
            raise self._damaged(error) from None

    def curves(self) -> Any:
        """The pandas table that convergence figures draw, with a row for each point.

        A solver has one curve in each cell: the median over its repeats and trials, with the least
        and greatest `seconds` and `suboptimality` beside it. Time never runs backwards along it.
        """
        return curves_table(self.runs)

    @functools.cached_property
    def _curves(self) -> tuple[list[str], Array, dict[int, slice]]:
        try:
            rows = self._rows(names.TRACES)
            header = next(rows, [])
            first = header.index("iteration")
            numbers = itertools.chain.from_iterable(row[first:] for row in rows)
            table = np.fromiter((float(cell) if cell else math.nan for cell in numbers), float)
            table = table.reshape(-1, len(header) - first)
            table = table[np.argsort(table[:, header.index("run") - first], kind="stable")]
            runs, starts = np.unique(table[:, header.index("run") - first], return_index=True)
        except _DAMAGE as error:
            raise self._damaged(error) from None
        spans = map(slice, starts.tolist(), [*starts.tolist()[1:], len(table)])
        return (
            list(map(text_of, header[first:])),
            table,
            dict(zip(map(int, runs), spans, strict=False)),
        )

    @functools.cached_property
    def _exhibits(self) -> tuple[Any, set[str]]:
        if names.EXHIBITS not in self._files:  # a baseline need not keep its arrays
            return None, set()
        try:
            archive = np.load(io.BytesIO(self._files[names.EXHIBITS]))
        except _DAMAGE as error:
            raise self._damaged(error) from None
        return archive, set(archive.files)

    @functools.cached_property
    def solutions(self) -> list[Array | None]:
        """The final iterate of each run; None where a run gave none."""
        if names.SOLUTIONS not in self._files:
            return [None] * self.manifest["runs"]
        try:
            with np.load(io.BytesIO(self._files[names.SOLUTIONS])) as stored:
                values, offsets = stored["values"], stored["offsets"]
                shapes = {name: stored[name] for name in stored.files if name.startswith("shape/")}
        except _DAMAGE as error:
            raise self._damaged(error) from None
        return [
            values[a:b].reshape(shapes.get(f"shape/{run}", -1)) if b > a else None
            for run, (a, b) in enumerate(itertools.pairwise(offsets))
        ]

    def _table(self, name: str) -> Any:
        import pandas as pd

        return pd.read_csv(
            io.BytesIO(self._files[name]),
            converters=dict.fromkeys(_TEXT_COLUMNS, text_of),
            keep_default_na=False,
            na_values={
                column: ["", "nan"]
                for column in next(self._rows(name))
                if column not in _TEXT_COLUMNS
            },
        ).rename(columns=text_of)

    @functools.cached_property
    def summary(self) -> Any:
        return self._table(names.SUMMARY)

    @functools.cached_property
    def traces(self) -> Any:
        return self._table(names.TRACES)
