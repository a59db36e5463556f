"""Runs from one or more folders, grouped for comparison: by cell, then by series."""

import functools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparsebench.core.errors import InputError
from sparsebench.core.recorder import FAILURES, STATUSES
from sparsebench.experiment.results import Results, Run
from sparsebench.experiment.text import describe_values

TARGETS = 1e-4, 1e-6, 1e-8


def target_name(target: float) -> str:
    return f"{target:.0e}".replace("e-0", "e-")


def first_reaching(run: Run, target: float, column: str) -> float:
    """The least time or iteration at which the run's suboptimality is within `target`."""
    trace = run.trace
    if "suboptimality" not in trace:
        return math.inf
    reached = trace[column][trace["suboptimality"] <= target]
    return float(reached.min()) if len(reached) else math.inf


@dataclass
class Series:
    """One solver's runs in one cell: its repeats and trials."""

    label: str
    runs: list[Run] = field(default_factory=list)

    @property
    def worst(self) -> Run:
        return max(self.runs, key=lambda run: STATUSES.index(run.status))

    @property
    def restarted(self) -> bool:
        return any(run.form == "restarts" for run in self.runs)

    @property
    def legend(self) -> str:
        notes = ["restarts"] * self.restarted
        notes += [self.worst.status] * (self.worst.status in (*FAILURES, "skipped"))
        return f"{self.label} ({', '.join(notes)})" if notes else self.label

    @functools.cached_property
    def times(self) -> list[list[float]]:
        """For each target, the time that each run took to reach it, or infinity."""
        return [[first_reaching(run, t, "seconds") for run in self.runs] for t in TARGETS]

    def by_trial(self, metric: str) -> dict[int, float]:
        """A metric of the runs that ended in good order; repeats add nothing to it."""
        return {
            run.trial: run.values[metric]
            for run in self.runs
            if metric in run.values and not run.repeat and run.status not in FAILURES
        }


@dataclass
class Cell:
    dataset: str
    point: dict[str, Any]
    series: dict[str, Series] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [self.dataset, describe_values(self.point)]))


def series_label(run: Run) -> str:
    settings = {key.rpartition(".")[2]: value for key, value in run.variant.items()}
    return f"{run.solver} ({describe_values(settings)})" if settings else run.solver


def cell_key(run: Run) -> tuple[str, str]:
    return run.dataset, repr(sorted(run.point.items()))


class Collection:
    """Folders' runs share a cell only if they solved the same instances on as many threads."""

    def __init__(self, folders: Sequence[Results]) -> None:
        if not folders:
            raise InputError("name at least one results folder")
        self.folders = list(
            {(r.folder.resolve(), r.manifest["content"]): r for r in folders}.values()
        )
        self.problem = folders[0].problem
        if others := {results.problem for results in folders} - {self.problem}:
            raise InputError(f"cannot compare {self.problem} results with {others.pop()} results")
        self.trial_metrics: list[str] = folders[0].manifest["trial_metrics"]
        self.cells = self._merged() if len(self.folders) > 1 else self._cells_of(folders[0])
        self.labels = list(dict.fromkeys(label for cell in self.cells for label in cell.series))
        self.keys = list(dict.fromkeys(key for cell in self.cells for key in cell.point))

    @staticmethod
    def _cells_of(results: Results) -> list[Cell]:
        cells: dict[tuple[str, str], Cell] = {}
        for run in results.runs:
            key, label = cell_key(run), series_label(run)
            cell = cells.get(key) or cells.setdefault(key, Cell(run.dataset, run.point))
            (cell.series.get(label) or cell.series.setdefault(label, Series(label))).runs.append(
                run
            )
        return list(cells.values())

    def _merged(self) -> list[Cell]:
        names = [results.folder.resolve().name for results in self.folders]
        if len(set(names)) < len(names):
            names = [str(results.folder) for results in self.folders]
        if len(set(names)) < len(names):
            names = [f"{name} {place}" for place, name in enumerate(names, 1)]
        groups: dict[Any, list[tuple[str, Cell]]] = {}
        for name, results in zip(names, self.folders, strict=True):
            for cell in self._cells_of(results):
                run = next(iter(cell.series.values())).runs[0]
                # The optimum tells apart problems that differ only in a model's code.
                posed = run.instance, round(run.relative("optimum"), 6), results.manifest["threads"]
                groups.setdefault((posed, cell.title), []).append((name, cell))
        titles = Counter(title for *_, title in groups)
        clashing = {
            label
            for group in groups.values()
            for label, count in Counter(label for _, cell in group for label in cell.series).items()
            if count > 1
        }
        merged = []
        for (*_, title), group in groups.items():
            name, first = group[0]
            cell = Cell(
                first.dataset if titles[title] == 1 else f"{first.dataset} [{name}]", first.point
            )
            for name, part in group:
                for label, series in part.series.items():
                    series.label = f"{label} [{name}]" if label in clashing else label
                    cell.series[series.label] = series
            merged.append(cell)
        return merged

    def identify(self, cell: Cell) -> list[Any]:
        """The cell's entries under the columns `dataset` and `keys`."""
        return [cell.dataset, *(cell.point.get(key) for key in self.keys)]


def median(values: Sequence[float]) -> float:
    return float(np.median(values)) if len(values) > 2 else sum(values) / len(values)
