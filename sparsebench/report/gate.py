"""The regression gate: is any curve worse than its baseline?

By default it reads iterations, accuracy, status and recovery metrics. The clock counts only where
a run was cut short by a limit that the baseline was far from.
"""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sparsebench.core.curve import OUT_OF_TIME
from sparsebench.core.errors import InputError, unknown
from sparsebench.core.targets import target_name
from sparsebench.report import trials
from sparsebench.report.collection import (
    Cell,
    Collection,
    Series,
    cell_key,
    first_reaching,
    median,
    series_label,
)
from sparsebench.report.table import Table, duration
from sparsebench.report.words import counted
from sparsebench.store.results import Results, Run

_CONVERGED, _ENDED_SHORT, _SKIPPED, _FAILED = range(4)  # each is worse than the one before
_SEVERITY = {
    "converged": _CONVERGED,
    "budget": _ENDED_SHORT,
    "stalled": _ENDED_SHORT,
    "skipped": _SKIPPED,
}
_ROUNDING = 1.05  # a curve that passes just above a target, on another BLAS, still meets it
_WORSE_ACCURACY = 2.0
_NOISE_FLOOR = 1e-12
_FALSE_ALARMS = 0.01  # for all of an experiment's metrics together
_LEAST_CHANGE, _LEAST_RELATIVE_CHANGE = 1e-6, 1e-3  # of a metric's mean
_LEAST_REPEATS = 3
_LEAST_TRIALS = 10  # for a t-test
_WELL_WITHIN = 0.25  # of the time limit; machines differ by less than this factor


@dataclass(frozen=True)
class Rules:
    margin: float = 0.2
    time_reference: str | None = None
    time_margin: float = 0.5


class Regression(NamedTuple):
    cell: Cell
    before: Series
    after: Series | None
    changes: list[str]


class Verdict(NamedTuple):
    regressions: list[Regression]
    curves: int
    timed: int  # curves whose time was gated too
    caveats: list[str]


def judge(candidates: list[Results], baseline: Results, rules: Rules) -> Verdict:
    before = Collection([baseline])
    _require_comparable(candidates, before, rules)
    found: dict[tuple[object, str], list[tuple[Series, Cell]]] = {}
    for results in candidates:
        for cell in Collection([results]).cells:
            for label, series in cell.series.items():
                found.setdefault((cell_key(series.runs[0]), label), []).append((series, cell))
    curves = sum(len(cell.series) for cell in before.cells)
    tests = max(curves * len(before.trial_metrics), 1)
    regressions, timed = [], 0
    for cell in before.cells:
        for label, old in cell.series.items():
            counterparts = found.get((cell_key(old.runs[0]), label), [])
            if not counterparts:
                regressions.append(Regression(cell, old, None, ["missing from the results"]))
            for new, new_cell in counterparts:
                new = _measured_like(new, old, cell)
                changes = list(_changes(old, new, rules))
                changes += _worse_metrics(old, new, before.trial_metrics, rules, tests)
                slower = _time_change(old, cell, new, new_cell, rules)
                timed += slower is not None
                if slower:
                    changes.append(slower)
                if changes:
                    regressions.append(Regression(cell, old, new, changes))
    return Verdict(regressions, curves, timed, before.caveats)


def _require_comparable(candidates: list[Results], before: Collection, rules: Rules) -> None:
    if other := {results.problem for results in candidates} - {before.problem}:
        raise InputError(f"the baseline is a {before.problem} experiment, not {other.pop()}")
    datasets = {run.dataset for results in candidates for run in results.runs}
    if datasets.isdisjoint(cell.dataset for cell in before.cells):
        raise InputError(
            "the results and the baseline are on different data: they share no dataset"
        )
    if rules.time_reference and rules.time_reference not in before.labels:
        raise InputError(
            f"--time-reference: {unknown('solver', rules.time_reference, before.labels)}"
        )


def _time_change(old: Series, cell: Cell, new: Series, new_cell: Cell, rules: Rules) -> str | None:
    """`_slower`, if both cells have a reference solver other than this one."""
    name = rules.time_reference
    if name is None or name == old.label or name not in cell.series or name not in new_cell.series:
        return None
    reference = _measured_like(new_cell.series[name], cell.series[name], cell)
    return _slower(old, cell.series[name], new, reference, rules)


def _severity(run: Run) -> int:
    return _SEVERITY.get(run.status, _FAILED)


def _furthest(series: Series) -> dict[int, Run]:
    """A run for each trial. Repeats differ only if one failed, or if the clock cut them short."""

    def badness(run: Run) -> tuple[int, float, int]:
        return _severity(run) == _FAILED, run.values.get("iteration", 0), -run.repeat

    return {run.trial: run for run in sorted(series.runs, key=badness)}


def _measured_like(new: Series, old: Series, cell: Cell) -> Series:
    """Against the baseline's reference and scale, which no later change can move."""
    before = {run.trial: run for run in old.runs}
    if not all(run.solves_the_same(before[run.trial]) for run in new.runs if run.trial in before):
        raise InputError(
            f"{cell.title}: the results and the baseline are on different data, or pose "
            "different problems, and cannot be compared; renew the baseline if that is intended"
        )
    return Series(new.label, [run.measured_from(before.get(run.trial, run)) for run in new.runs])


def _changes(old: Series, new: Series, rules: Rules) -> Iterator[str]:
    before, after = _furthest(old), _furthest(new)
    pairs = [(run, after[trial]) for trial, run in before.items() if trial in after]
    if len(pairs) < len(before):
        yield f"{len(before) - len(pairs)} of {len(before)} trials are missing"
    for check in (_worse_status, _more_iterations, _worse_accuracy):
        findings = [finding for a, b in pairs if (finding := check(a, b, rules))]
        if findings:
            yield findings[0] + (
                f" (in {len(findings)} of {len(pairs)} trials)" if len(pairs) > 1 else ""
            )


def _cut_short(run: Run, iterations: float) -> bool:
    """Whether the clock stopped the run before it had used so many iterations."""
    return run.reason == OUT_OF_TIME and run.values["iteration"] <= iterations


def _time_used(run: Run) -> float:
    seconds = run.trace["seconds"]
    return float(seconds.sum() if run.form == "restarts" else seconds.max(initial=0))


def _met_the_old_rule(before: Run, after: Run) -> bool:
    """Release 0.1 called a run converged sooner. Getting as far as that is no regression."""
    if before.results.rules == after.results.rules or _severity(after) != _ENDED_SHORT:
        return False
    stop, objective = before.results.config["stop"], before.values["objective"]
    slack = max(stop["tol"], stop["suboptimality"] or 0.0) * before.values.get("scale", objective)
    return bool(after.trace["objective"].min() <= objective + slack)


def _counts_alike(before: Run, after: Run) -> bool:
    """In release 0.1 a built-in peer's budget counted iterations; now it sets a tolerance."""
    built_in = before.solver not in before.results.manifest["plug_ins"]
    return before.results.rules == after.results.rules or not (
        built_in and before.form == "restarts"
    )


def _worse_status(before: Run, after: Run, rules: Rules) -> str:
    if _severity(after) <= _severity(before):
        return ""
    if _met_the_old_rule(before, after):
        return ""
    change = f"status {before.status} → {after.status}: {after.reason}"
    if after.reason != OUT_OF_TIME:
        return change
    limit, used = after.results.config["stop"]["seconds"], _time_used(before)
    if used <= _WELL_WITHIN * limit:
        return f"{change} ({duration(limit)}), where the baseline took {duration(used)}"
    # Else the machine may only be slower.
    return "" if _cut_short(after, (1 + rules.margin) * before.values["iteration"]) else change


def _more_iterations(before: Run, after: Run, rules: Rules) -> str:
    found = []
    for target in before.results.targets:
        old = first_reaching(before, target, "iteration")
        new = first_reaching(after, _ROUNDING * target, "iteration")
        allowed = (1 + rules.margin) * old + 1e-9
        if after.remeasured and after.form == "restarts" and new < math.inf:
            # Its budgets were chosen for other targets; this one may lie anywhere since the last.
            tried = after.trace["iteration"]
            allowed = max(allowed, new) if tried[tried < new].max(initial=0) < allowed else allowed
        if old < math.inf and not _counts_alike(before, after):
            allowed = sys.float_info.max
        if new <= allowed or _cut_short(after, allowed):
            continue
        if new == math.inf:
            found.append(f"no longer reaches {target_name(target)}, which took {old:g} iterations")
            break
        new = min(first_reaching(after, target, "iteration"), after.values["iteration"])
        found.append(
            f"iterations to {target_name(target)}: {old:g} → {new:g} ({new / max(old, 1) - 1:+.0%})"
        )
    return "; ".join(found)


def _worse_accuracy(before: Run, after: Run, rules: Rules) -> str:
    if "suboptimality" not in before.values or "suboptimality" not in after.values:
        return ""
    old, new = before.values["suboptimality"], after.values["suboptimality"]
    if after.reason == OUT_OF_TIME:  # against where the baseline was, the margin earlier
        trace = before.trace
        passed = trace["iteration"] <= after.values["iteration"] / (1 + rules.margin)
        if not passed.any() or not _counts_alike(before, after):
            return ""
        old, new = trace["suboptimality"][passed].min(), after.trace["suboptimality"].min()
    # How far below its tolerance a run happens to land is chance.
    stop = before.results.config["stop"]
    floor = max(stop["tol"], stop["suboptimality"] or 0.0, _NOISE_FLOOR)
    is_worse = new > _WORSE_ACCURACY * max(old, floor)
    return f"final suboptimality {old:.1e} → {new:.1e}" if is_worse else ""


def _worse_metrics(
    old: Series, new: Series, metrics: Sequence[str], rules: Rules, tests: int
) -> Iterator[str]:
    timed_out = {run.trial for run in (*old.runs, *new.runs) if run.reason == OUT_OF_TIME}
    old = Series(old.label, [run for run in old.runs if run.trial not in timed_out])
    for metric in metrics:
        shifts = trials.paired_differences(new, old, metric)
        change, margin = trials.mean_and_margin(shifts, 1 - 2 * _FALSE_ALARMS / tests)
        mean = trials.mean_and_margin(old.by_trial(metric).values())[0]
        # The draws are the same, so a large change is real whatever a test says. A test can only
        # add the small but steady ones.
        threshold = min(rules.margin * mean, margin if len(shifts) >= _LEAST_TRIALS else math.inf)
        if change > max(threshold, _LEAST_CHANGE, _LEAST_RELATIVE_CHANGE * mean):
            yield f"mean {metric} {mean:.3g} → {mean + change:.3g} ({change:+.2g} over {len(shifts)} trials)"


def _slower(
    old: Series, old_reference: Series, new: Series, reference: Series, rules: Rules
) -> str | None:
    """Time as a multiple of the reference solver's in the same repeat; most repeats must be slow.

    None if the times cannot be compared.
    """
    if min(len(old.runs), len(new.runs)) < _LEAST_REPEATS:
        raise InputError(f"gating time needs `repeats: {_LEAST_REPEATS}` or more on both sides")
    if not _counts_alike(old_reference.runs[0], reference.runs[0]):
        return None  # that peer's times were too long

    def ratios(series: Series, peer: Series, target: float | None) -> list[float]:
        own, theirs = (
            s.times(target) if target else [r.values.get("seconds", math.inf) for r in s.runs]
            for s in (series, peer)
        )
        return [a / b for a, b in zip(own, theirs, strict=True) if max(a, b) < math.inf]

    for target in (*reversed(old.runs[0].results.targets), None):
        before, after = ratios(old, old_reference, target), ratios(new, reference, target)
        if min(len(before), len(after)) >= _LEAST_REPEATS:
            lower_quartile = sorted(after)[len(after) // 4]
            if lower_quartile <= (1 + rules.time_margin) * median(before):
                return ""
            what = f"time to {target_name(target)}" if target else "time"
            return f"{what}: {median(before):.3g} → {median(after):.3g} times {reference.label}'s"
    return None


def regression_table(verdict: Verdict, candidates: list[Results], rules: Rules) -> Table:
    regressions, curves, timed, caveats = verdict
    rows: list[list[object]] = [
        [found.cell.title, series_label(found.before.runs[0]), change]
        for found in regressions
        for change in found.changes
    ]
    title = (
        f"{len(regressions)} of {counted(curves, 'curve')} regressed"
        if rows
        else f"No regression in {counted(curves, 'curve')}"
    )
    title += f"; time was gated for {timed}" if timed else "; time was not gated"
    notes = []
    if rules.time_reference is None:
        notes.append("`--time-reference SOLVER` gates time too.")
    if cut := sum(run.reason == OUT_OF_TIME for results in candidates for run in results.runs):
        notes.append(f"stop.seconds ended {counted(cut, 'run')}, each judged as far as it got.")
    return Table(
        "regressions", title, ["cell", "solver", "change"], rows, " ".join(notes), caveats=caveats
    )
