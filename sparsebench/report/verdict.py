"""One sentence on who won, and by how much."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator

import numpy as np

from sparsebench.core.targets import target_name
from sparsebench.report import trials
from sparsebench.report.collection import Collection, Series
from sparsebench.report.ranking import time_matrix
from sparsebench.report.table import duration, three_digits
from sparsebench.report.words import counted, listed, name_of

_MOST_CELLS_NAMED = 3


def verdict(collection: Collection) -> str:
    outcome = _by_trials(collection) if collection.trial_metrics else _by_time(collection)
    if collection.is_unsettled and all(s.worst.status != "converged" for s in _each(collection)):
        outcome = "No solver converged, so there is no winner"
    return "; ".join(filter(None, [outcome, _optima(collection)])) + "."


def _each(collection: Collection) -> Iterator[Series]:
    return (series for cell in collection.cells for series in cell.series.values())


def _by_time(collection: Collection) -> str:
    """At the tightest target that any solver reached."""
    for target in reversed(collection.targets):
        if np.isfinite(times := time_matrix(collection, target)).any():
            break
    else:
        return f"No solver reached {target_name(collection.targets[0])}"
    is_reached, goal = np.isfinite(times), target_name(target)
    counts = is_reached.sum(axis=1)
    # Those that reached it most often are compared in the cells that they all did.
    shared = is_reached[counts == counts.max()].all(axis=0)
    slowness = np.log(np.where(is_reached, times, 1.0))
    order = sorted(
        range(len(counts)), key=lambda i: (-counts[i], slowness[i, shared & is_reached[i]].sum())
    )
    best, cells = order[0], len(collection.cells)
    winner = collection.labels[best]
    where = "" if cells == 1 else f" in {counts[best]:,} of {cells:,} cells"
    factors = {
        other: float(np.exp((slowness[other] - slowness[best])[both].mean()))
        for other in order[1:]
        if (both := is_reached[best] & is_reached[other]).any()
    }
    if not factors:
        alone = " alone" if len(order) > 1 and not counts[order[1]] else ""
        took = f" in {duration(times[best, 0])}" if cells == 1 else ""
        return f"{winner}{alone} reached {goal}{where}{took}"
    second = min(factors, key=factors.__getitem__)
    rival, factor = collection.labels[second], factors[second]
    both = is_reached[best] & is_reached[second]
    ours, theirs = (_samples(collection, label, both, target) for label in (winner, rival))
    if factor < 1 and counts[second] < counts[best]:
        return f"{winner} reached {goal} most often,{where}, but {rival} was faster where it did"
    if min(len(ours), len(theirs)) > 1 and max(ours) >= min(theirs):
        return f"There is no clear winner at {goal}: the repeats of {winner} and {rival} overlap"
    ratio = f"{three_digits(factor)} times as fast as {rival}"
    once = "" if min(len(ours), len(theirs)) > 1 else ", timed once"
    if cells == 1:
        return f"{winner} was fastest to {goal}, in {duration(times[best, 0])}: {ratio}{once}"
    over = counted(int(both.sum()), "cell")
    return f"{winner} was fastest to {goal}: {ratio} in geometric mean over {over}{once}"


def _samples(collection: Collection, label: str, cells: np.ndarray, target: float) -> list[float]:
    """A time for each repeat: its geometric mean over these cells and their trials."""
    by_repeat: dict[int, list[float]] = {}
    for place in np.flatnonzero(cells):
        series = collection.cells[place].series[label]
        for run, seconds in zip(series.runs, series.times(target), strict=True):
            by_repeat.setdefault(run.repeat, []).append(seconds)
    return [math.exp(statistics.fmean(map(math.log, times))) for times in by_repeat.values()]


def _by_trials(collection: Collection) -> str:
    metric = trials.metrics_of(collection)[0]
    what, cells = f"mean {name_of(metric)}", len(collection.cells)
    working = {s.label for s in _each(collection) if trials.mean_of(s, metric) < math.inf}
    if not working:
        return "No solver gave an answer"
    if len(working) == 1:
        least = min(trials.mean_of(series, metric) for series in _each(collection))
        alone = ", the only solver that gave answers," if len(collection.labels) > 1 else ""
        what = f"least {what}" if cells > 1 else what
        return f"The {what} of {working.pop()}{alone} was {least:.3g}"
    best = [trials.best_in(cell, metric) for cell in collection.cells]
    wins = Counter(labels[0] for labels in best if len(labels) == 1).most_common()
    if not wins:
        return f"There is no clear winner: no difference in {what} is significant"
    if cells == 1:
        first, second = sorted(
            trials.mean_of(s, metric) for s in collection.cells[0].series.values()
        )[:2]
        return f"{wins[0][0]} had the lowest {what}: {first:.3g} against {second:.3g}"
    (winner, count), *others = wins
    rest = "".join(f", and {label} in {theirs:,}" for label, theirs in others[:2])
    return f"{winner} had a significantly lower {what} than the rest in {count:,} of {cells:,} cells{rest}"


def _optima(collection: Collection) -> str:
    known = [values for cell in collection.cells if "optimum" in (values := cell.sample.values)]
    if not known:
        return ""
    lams = [values["lambda"] for values in known if "lambda" in values]
    optima = [values["optimum"] for values in known]
    if len(known) <= _MOST_CELLS_NAMED:
        at = listed([f"{lam:.6g}" for lam in lams])
        found = listed([f"{value:.10g}" for value in optima])
    else:
        at = f"{min(lams):.6g} to {max(lams):.6g}" if lams else ""
        found = f"{min(optima):.10g} to {max(optima):.10g}"
    doubt = "" if collection.is_certified else " (not certified)"
    return f"{f'at λ = {at} ' if at else ''}the optimum is {found}{doubt}"
