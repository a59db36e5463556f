"""One experiment's results at several commits, in the order of the commits."""

import math
from pathlib import Path
from typing import NamedTuple

from sparsebench.core.targets import target_name
from sparsebench.execution import git
from sparsebench.report.collection import (
    Cell,
    Collection,
    Series,
    first_reaching,
    median,
    series_label,
)
from sparsebench.report.gate import Rules
from sparsebench.report.ranking import time_entry
from sparsebench.report.table import Number, Table
from sparsebench.store.results import Results

_ITERATION_MARGIN, _TIME_MARGIN = Rules().margin, Rules().time_margin
_LEAST_REPEATS = 3  # for a change of time to be told from noise
_SHORT_HASH = 7


class Step(NamedTuple):
    """A solver's runs in one cell, at one commit."""

    place: int  # among all the commits
    series: Series
    iterations: float
    change: str  # from the step before


def spans_commits(collection: Collection) -> bool:
    return len({results.manifest.get("git_commit") for results in collection.folders} - {None}) > 1


def _place_of(results: Results) -> git.Place:
    """As the repository here has it, or else as it was stored."""
    if not (commit := results.manifest.get("git_commit")):
        return git.Place(None, None)
    stored = results.manifest.get("git_place") or (None, None)
    return git.place_of(commit, Path()) or git.Place(*stored)


def in_commit_order(folders: list[Results]) -> list[Results]:
    """By ancestry where that is known, else by the commits' dates, else as given."""
    places = [_place_of(results) for results in folders]
    for keys in zip(*places, strict=True):
        if None not in keys and len(set(keys)) > 1:
            return [folders[i] for i in sorted(range(len(folders)), key=keys.__getitem__)]
    return folders


def commit_names(folders: list[Results]) -> list[str]:
    """With the folder's name, where the commit alone does not tell them apart."""
    hashes = ((results.manifest.get("git_commit") or "").partition("-") for results in folders)
    commits = [digits[:_SHORT_HASH] + "".join(dirty) for digits, *dirty in hashes]
    return [
        commit if commit and commits.count(commit) == 1 else f"{commit} {r.folder.name}".strip()
        for commit, r in zip(commits, folders, strict=True)
    ]


def steps_by_solver(cell: Cell, folders: list[Results], target: float) -> dict[str, list[Step]]:
    found: dict[str, list[Step]] = {}
    for place, results in enumerate(folders):
        for series in (s for s in cell.series.values() if s.runs[0].results is results):
            steps = found.setdefault(series_label(series.runs[0]), [])
            counts = [first_reaching(run, target, "iteration") for run in series.runs]
            step = Step(place, series, median(counts), "")
            steps.append(step._replace(change=_change(steps[-1], step, target)) if steps else step)
    return found


def _change(before: Step, after: Step, target: float) -> str:
    old, new = before.iterations, after.iterations
    if math.inf in (old, new):
        return "" if old == new else "now reached" if old == math.inf else "no longer reached"
    changes = []
    if max(old, new) > (1 + _ITERATION_MARGIN) * min(old, new):
        changes.append(f"iterations {new / max(old, 1) - 1:+.0%}")
    then, now = (step.series.times(target) for step in (before, after))
    is_apart = max(min(then) / max(now), min(now) / max(then)) > 1 + _TIME_MARGIN
    if min(len(then), len(now)) >= _LEAST_REPEATS and is_apart:
        changes.append(f"time {median(now) / median(then) - 1:+.0%}")
    return ", ".join(changes)


def history(collection: Collection) -> Table:
    folders, target = in_commit_order(collection.folders), collection.targets[-1]
    columns = ["solver", "commit", "iterations", "time", "change"]
    title = f"History of the iterations and time to {target_name(target)}"
    table, names = collection.table("history", title, columns), commit_names(folders)
    table.note = (
        f"A change is marked past {_ITERATION_MARGIN:.0%} in iterations, or past "
        f"{_TIME_MARGIN:.0%} in the time of each of {_LEAST_REPEATS} or more repeats."
    )
    for cell in collection.cells:
        for label, steps in steps_by_solver(cell, folders, target).items():
            for place, series, iterations, change in steps:
                text = f"{iterations:,g}" if iterations < math.inf else ""
                count = Number(text, iterations, is_bold=bool(change and text))
                entries = [label, names[place], count, time_entry(series, target), change]
                table.rows.append([*collection.identify(cell), *entries])
    return table
