"""Runs from one or more folders, grouped for comparison: by cell, then by series."""

import functools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sparsebench.config import registry
from sparsebench.config.text import describe_values
from sparsebench.core.curve import BEATEN, FAILURES, STATUSES
from sparsebench.core.errors import InputError
from sparsebench.report import words
from sparsebench.report.look import Look
from sparsebench.report.table import Table
from sparsebench.store.references import is_beaten
from sparsebench.store.results import Results, Run

_SAME_OBJECTIVE = 1e-6  # threads may add up in another order
_NOT_CERTIFIED = "The optimum is not certified: it is the lowest objective that any run reached."
_MAY_BE_FAR = "Where no run converged, the true optimum may be far lower."
_SETUP_NOT_TIMED = "Set-up is off the clock, by benchopt's convention."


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
    _times: dict[float, list[float]] = field(default_factory=dict, repr=False)

    @property
    def worst(self) -> Run:
        return max(self.runs, key=lambda run: STATUSES.index(run.status))

    @property
    def restarted(self) -> bool:
        return any(run.form == "restarts" for run in self.runs)

    @property
    def has_failed(self) -> bool:
        return self.worst.status in FAILURES

    def times(self, target: float) -> list[float]:
        """The time that each run took to reach the target, or infinity."""
        if target not in self._times:
            self._times[target] = [first_reaching(run, target, "seconds") for run in self.runs]
        return self._times[target]

    @functools.cached_property
    def repeats_differ(self) -> bool:
        """Whether two runs on the same data gave different objectives at the same iteration."""
        firsts = {run.trial: run for run in self.runs if not run.repeat}
        for run in self.runs:
            if run.repeat and run.trial in firsts:
                first, later = firsts[run.trial].trace, run.trace
                _, here, there = np.intersect1d(
                    first["iteration"], later["iteration"], return_indices=True
                )
                ours, theirs = first["objective"][here], later["objective"][there]
                if not np.allclose(ours, theirs, rtol=_SAME_OBJECTIVE, atol=0):
                    return True
        return False

    def typical_time(self, target: float) -> float:
        """The median; but the longest if repeats differ, since the later ones may have had help."""
        return max(self.times(target)) if self.repeats_differ else median(self.times(target))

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
        """As a config would write it."""
        return ", ".join(filter(None, [self.dataset, describe_values(self.point)]))

    @property
    def sample(self) -> Run:
        """A run of the first trial, with an iterate if any has one."""
        return max((s.runs[0] for s in self.series.values()), key=lambda run: len(run.values))


def _share_references(cell: Cell) -> None:
    """Measure each instance's runs by the latest rules among them, from the best reference."""

    def merit(run: Run) -> tuple[int, bool, float]:
        values = run.values
        bound = values["optimum"] - values["optimum_gap"]
        is_bounded = run.is_certified and run.results.pools_references
        return run.results.rules, is_bounded, bound if is_bounded else -values["optimum"]

    def remeasured(run: Run) -> Run:
        new = run.measured_from(best.get(run.instance, run))
        if new.status == "converged" and new.remeasured and not run.is_certified:
            errors = (r.values.get("suboptimality", 0.0) for r in (new, run))
            return replace(new, status="stalled", reason=BEATEN) if is_beaten(*errors) else new
        return new

    runs = [run for series in cell.series.values() for run in series.runs if run.reference]
    best = {run.instance: run for run in sorted(runs, key=merit)}
    for series in cell.series.values():
        series.runs = list(map(remeasured, series.runs))


def _fixed_value(results: Results, key: str) -> Any:
    if not key.startswith("dataset."):
        return results.config.get(key.removeprefix("problem."))
    first, *others = (
        entry.get(key.removeprefix("dataset.")) for entry in results.config["dataset"]
    )
    return first if all(other == first for other in others) else None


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
        self.kind, self.look = registry.kind_named(self.problem), Look()
        self.trial_metrics = self.kind.trial_metrics
        self.metrics = list(dict.fromkeys(name for results in folders for name in results.metrics))
        # Solvers are only held to an accuracy that all of them were asked for.
        self.targets = max((results.targets for results in folders), key=min)
        self.cells = self._merged() if len(self.folders) > 1 else self._cells_of(folders[0])
        self.labels = list(dict.fromkeys(label for cell in self.cells for label in cell.series))
        self.keys = list(dict.fromkeys(key for cell in self.cells for key in cell.point))

    @staticmethod
    def _cells_of(results: Results) -> list[Cell]:
        cells: dict[tuple[str, str], Cell] = {}
        for run in results.runs:
            key, label = cell_key(run), series_label(run)
            if key not in cells:
                cells[key] = Cell(run.dataset, run.point)
            if label not in cells[key].series:
                cells[key].series[label] = Series(label)
            cells[key].series[label].runs.append(run)
        return list(cells.values())

    def _merged(self) -> list[Cell]:
        names = [results.folder.resolve().name for results in self.folders]
        if len(set(names)) < len(names):
            names = [str(results.folder) for results in self.folders]
        if len(set(names)) < len(names):
            names = [f"{name} {place}" for place, name in enumerate(names, 1)]
        groups = self._alike_cells(names)
        titles = Counter(group[0][1].title for group in groups)
        clashing = {
            label
            for group in groups
            for label, count in Counter(label for _, cell in group for label in cell.series).items()
            if count > 1
        }
        merged = []
        for group in groups:
            name, first = group[0]
            cell = Cell(
                first.dataset if titles[first.title] == 1 else f"{first.dataset} [{name}]",
                first.point,
            )
            for name, part in group:
                for label, series in part.series.items():
                    series.label = f"{label} [{name}]" if label in clashing else label
                    cell.series[series.label] = series
            _share_references(cell)
            merged.append(cell)
        return merged

    def _alike_cells(self, names: list[str]) -> list[list[tuple[str, Cell]]]:
        """Groups of cells that pose one problem, each cell with its folder's name."""
        candidates: dict[Any, list[list[tuple[str, Cell]]]] = {}
        keys = [key for results in self.folders for key in results.manifest["keys"]["cell"]]
        for name, results in zip(names, self.folders, strict=True):
            for cell in self._cells_of(results):
                # What one folder sweeps, another may have fixed.
                values = {key: cell.point.get(key, _fixed_value(results, key)) for key in keys}
                cell.point = {key: value for key, value in values.items() if value is not None}
                run = cell.sample
                groups = candidates.setdefault(
                    (run.instance, results.manifest["threads"], cell.title), []
                )
                for group in groups:
                    other = group[0][1].sample
                    if run.solves_the_same(other) or other.solves_the_same(run):
                        group.append((name, cell))
                        break
                else:
                    groups.append([(name, cell)])
        return [group for groups in candidates.values() for group in groups]

    @functools.cached_property
    def columns(self) -> list[str]:
        """Of the traces."""
        return list(dict.fromkeys(name for results in self.folders for name in results.columns))

    @functools.cached_property
    def is_certified(self) -> bool:
        runs = (run for cell in self.cells for s in cell.series.values() for run in s.runs)
        return all(run.is_certified for run in runs if "scale" in run.values)

    @functools.cached_property
    def is_unsettled(self) -> bool:
        """Whether some cell's reference comes from runs of which none converged."""
        return self.folders[0].pools_references and any(
            "scale" in cell.sample.values
            and not cell.sample.is_certified
            and not any(r.status == "converged" for s in cell.series.values() for r in s.runs)
            for cell in self.cells
        )

    @property
    def caveats(self) -> list[str]:
        """What every table and figure of times must say."""
        problems = (results.config["problem"] for results in self.folders)
        is_untimed = any(isinstance(p, dict) and not p["time_setup"] for p in problems)
        applies = {
            _NOT_CERTIFIED: not self.is_certified,
            _MAY_BE_FAR: self.is_unsettled,
            _SETUP_NOT_TIMED: is_untimed,
        }
        return [caveat for caveat in applies if applies[caveat]]

    def first_series(self) -> dict[str, Series]:
        found: dict[str, Series] = {}
        for cell in self.cells:
            found = {**cell.series, **found}
        return found

    def name_of(self, label: str) -> str:
        """What figures call a series."""
        return self.look.labels.get(label, label)

    def title_of(self, cell: Cell) -> str:
        """What figures call a cell."""
        return words.title_of(self.name_of(cell.dataset), cell.point, self.look.labels)

    def legends(self) -> dict[str, str]:
        """Each series' one entry in a legend, whatever became of it in each cell."""
        found = {}
        for label in self.labels:
            each = [cell.series[label] for cell in self.cells if label in cell.series]
            is_named = label in self.look.labels  # then the user's words stand alone
            is_restarted = any(series.restarted for series in each)
            notes = ["restarts"] if is_restarted and not is_named else []
            for status, count in Counter(series.worst.status for series in each).items():
                if status in (*FAILURES, "skipped"):
                    notes.append(status if count == len(each) else f"{status} in {count:,}")
            name = self.name_of(label)
            found[label] = f"{name} ({', '.join(notes)})" if notes else name
        return found

    def headings(self, columns: list[str]) -> list[str]:
        """What a paper calls these columns, with the labels that the config gives to figures."""
        labels = self.folders[0].config.get("figure", {}).get("labels", {})
        return [labels.get(c) or (words.name_of(c) if c in self.keys else c) for c in columns]

    def table(self, name: str, title: str, columns: list[str]) -> Table:
        """An empty one, whose rows start with a cell's entries."""
        leading = ["dataset", *self.keys]
        return Table(name, title, [*leading, *columns], leading=len(leading), caveats=self.caveats)

    def identify(self, cell: Cell) -> list[Any]:
        """The cell's entries under the columns `dataset` and `keys`."""
        return [cell.dataset, *(cell.point.get(key) for key in self.keys)]


def median(values: Sequence[float]) -> float:
    return float(np.median(values)) if len(values) > 2 else sum(values) / len(values)
