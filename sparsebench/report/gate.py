"""The regression gate: is any curve worse than its baseline?

By default it reads iterations, accuracy, status and recovery metrics, never the clock.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from sparsebench.core.errors import InputError, unknown
from sparsebench.core.recorder import OUT_OF_TIME
from sparsebench.experiment.results import Results, Run
from sparsebench.report import trials
from sparsebench.report.collection import (
    TARGETS,
    Cell,
    Collection,
    Series,
    cell_key,
    first_reaching,
    median,
    series_label,
    target_name,
)
from sparsebench.report.table import Table

_SEVERITY = {"converged": 0, "budget": 1, "stalled": 1, "skipped": 2}  # failures are 3
_ROUNDING = 1.05  # a curve that passes just above a target, on another BLAS, still meets it
_WORSE_ACCURACY = 2.0
_NOISE_FLOOR = 1e-12
_FALSE_ALARMS = 0.01  # for all of an experiment's metrics together
_LEAST_CHANGE = 1e-6
_LEAST_REPEATS = 3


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


def find_regressions(
    candidates: list[Results], baseline: Results, rules: Rules
) -> list[Regression]:
    if other := {results.problem for results in candidates} - {baseline.problem}:
        raise InputError(f"the baseline is a {baseline.problem} experiment, not {other.pop()}")
    before = Collection([baseline])
    found: dict[tuple[object, str], list[Series]] = {}
    for results in candidates:
        for cell in Collection([results]).cells:
            for label, series in cell.series.items():
                found.setdefault((cell_key(series.runs[0]), label), []).append(series)
    if not {run.dataset for results in candidates for run in results.runs} & {
        c.dataset for c in before.cells
    }:
        raise InputError(
            "the results and the baseline are on different data: they share no dataset"
        )
    if rules.time_reference and rules.time_reference not in before.labels:
        raise InputError(
            f"--time-reference: {unknown('solver', rules.time_reference, before.labels)}"
        )
    tests = max(sum(len(cell.series) for cell in before.cells) * len(before.trial_metrics), 1)
    regressions = []
    for cell in before.cells:
        for label, old in cell.series.items():
            key = cell_key(old.runs[0])
            if (key, label) not in found:
                regressions.append(Regression(cell, old, None, ["missing from the results"]))
            for new in found.get((key, label), []):
                changes = list(_changes(old, new, rules, cell))
                changes += _worse_metrics(old, new, before.trial_metrics, rules, tests)
                if rules.time_reference not in (None, label):
                    peers = found.get((key, rules.time_reference or ""), [])
                    reference = next(
                        (s for s in peers if s.runs[0].results is new.runs[0].results), None
                    )
                    changes += _slower(
                        old, cell.series.get(rules.time_reference or ""), new, reference, rules
                    )
                if changes:
                    regressions.append(Regression(cell, old, new, changes))
    return regressions


def _furthest(series: Series) -> dict[int, Run]:
    """A run for each trial. Repeats differ only if one failed, or if the clock cut them short."""

    def badness(run: Run) -> tuple[int, float]:
        return _SEVERITY.get(run.status, 3) == 3, run.values.get("iteration", 0)

    return {run.trial: run for run in sorted(series.runs, key=badness)}


def _same_problem(before: Run, after: Run) -> bool:
    """An edited model leaves the data and the parameters as they were, but moves the optimum."""
    slack = 1e-6 + before.relative("optimum_gap") + after.relative("optimum_gap")
    known = "optimum" in before.values and "optimum" in after.values
    moved = known and abs(before.relative("optimum") - after.relative("optimum")) > slack
    return before.instance == after.instance and not moved


def _changes(old: Series, new: Series, rules: Rules, cell: Cell) -> Iterator[str]:
    before, after = _furthest(old), _furthest(new)
    pairs = [(run, after[trial]) for trial, run in before.items() if trial in after]
    if not all(_same_problem(a, b) for a, b in pairs):
        raise InputError(
            f"{cell.title}: the results and the baseline are on different data, or pose "
            "different problems, and cannot be compared; renew the baseline if that is intended"
        )
    if len(pairs) < len(before):
        yield f"{len(before) - len(pairs)} of {len(before)} trials are missing"
    for check in (_worse_status, _more_iterations, _worse_accuracy):
        findings = [finding for a, b in pairs if (finding := check(a, b, rules))]
        if findings:
            yield findings[0] + (
                f" (in {len(findings)} of {len(pairs)} trials)" if len(pairs) > 1 else ""
            )


def _only_slower(before: Run, after: Run, rules: Rules) -> bool:
    """Whether the clock stopped `after` before it had used the iterations that `before` did."""
    allowed = (1 + rules.margin) * before.values.get("iteration", 0)
    return after.reason == OUT_OF_TIME and after.values["iteration"] <= allowed


def _worse_status(before: Run, after: Run, rules: Rules) -> str:
    if _SEVERITY.get(after.status, 3) <= _SEVERITY.get(before.status, 3) or _only_slower(
        before, after, rules
    ):
        return ""
    return f"status {before.status} → {after.status}: {after.reason}"


def _more_iterations(before: Run, after: Run, rules: Rules) -> str:
    found = []
    for target in TARGETS:
        old = first_reaching(before, target, "iteration")
        new = first_reaching(after, _ROUNDING * target, "iteration")
        allowed = (1 + rules.margin) * old + 1e-9
        if new <= allowed or (after.reason == OUT_OF_TIME and after.values["iteration"] <= allowed):
            continue
        if new == math.inf:
            found.append(f"no longer reaches {target_name(target)}, which took {old:g} iterations")
            break
        new = min(first_reaching(after, target, "iteration"), after.values["iteration"])
        found.append(
            f"iterations to {target_name(target)}: {old:g} → {new:g} ({new / old - 1:+.0%})"
        )
    return "; ".join(found)


def _worse_accuracy(before: Run, after: Run, rules: Rules) -> str:
    if "suboptimality" not in before.values or "suboptimality" not in after.values:
        return ""
    old, new = before.values["suboptimality"], after.values["suboptimality"]
    if after.reason == OUT_OF_TIME:  # against where the baseline was, the margin earlier
        trace = before.trace
        passed = trace["iteration"] <= after.values["iteration"] / (1 + rules.margin)
        if not passed.any():
            return ""
        old, new = trace["suboptimality"][passed].min(), after.trace["suboptimality"].min()
    # How far below its tolerance a run happens to land is chance.
    stop = before.results.config["stop"]
    floor = max(stop["tol"], stop["suboptimality"] or 0.0, _NOISE_FLOOR)
    return (
        f"final suboptimality {old:.1e} → {new:.1e}"
        if new > _WORSE_ACCURACY * max(old, floor)
        else ""
    )


def _worse_metrics(
    old: Series, new: Series, metrics: list[str], rules: Rules, tests: int
) -> Iterator[str]:
    timed_out = {run.trial for run in (*old.runs, *new.runs) if run.reason == OUT_OF_TIME}
    old = Series(old.label, [run for run in old.runs if run.trial not in timed_out])
    for metric in metrics:
        shifts = trials.paired_differences(new, old, metric)
        change, margin = trials.mean_and_margin(shifts, 1 - 2 * _FALSE_ALARMS / tests)
        mean = trials.mean_and_margin(old.by_trial(metric).values())[0]
        # Too few trials for a test: the draws are the same, so a large change is still real.
        threshold = rules.margin * mean if len(shifts) < 10 else margin
        if change > max(threshold, _LEAST_CHANGE, 1e-3 * mean):
            yield f"mean {metric} {mean:.3g} → {mean + change:.3g} ({change:+.2g} over {len(shifts)} trials)"


def _slower(
    old: Series, old_reference: Series | None, new: Series, reference: Series | None, rules: Rules
) -> Iterator[str]:
    """Time as a multiple of the reference solver's in the same repeat; most repeats must be slow."""
    if old_reference is None or reference is None:
        return
    if min(len(old.runs), len(new.runs)) < _LEAST_REPEATS:
        raise InputError(f"gating time needs `repeats: {_LEAST_REPEATS}` or more on both sides")

    def ratios(series: Series, peer: Series, target: int | None) -> list[float]:
        own, theirs = (
            s.times[target]
            if target is not None
            else [r.values.get("seconds", math.inf) for r in s.runs]
            for s in (series, peer)
        )
        return [a / b for a, b in zip(own, theirs, strict=True) if max(a, b) < math.inf]

    for target in (*reversed(range(len(TARGETS))), None):
        before, after = ratios(old, old_reference, target), ratios(new, reference, target)
        if min(len(before), len(after)) >= _LEAST_REPEATS:
            lower_quartile = sorted(after)[len(after) // 4]
            if lower_quartile > (1 + rules.time_margin) * median(before):
                what = "time" if target is None else f"time to {target_name(TARGETS[target])}"
                yield f"{what}: {median(before):.3g} → {median(after):.3g} times {reference.label}'s"
            return


def regression_table(
    regressions: list[Regression], curves: int, candidates: list[Results]
) -> Table:
    rows: list[list[object]] = [
        [found.cell.title, series_label(found.before.runs[0]), change]
        for found in regressions
        for change in found.changes
    ]
    title = (
        f"{len(regressions)} of {curves} curves regressed"
        if rows
        else f"No regression in {curves} curves"
    )
    cut = sum(run.reason == OUT_OF_TIME for results in candidates for run in results.runs)
    note = (
        f"{cut} runs reached stop.seconds, and were judged only as far as they got." if cut else ""
    )
    return Table("regressions", title, ["cell", "solver", "change"], rows, note)
