"""Paths of 100 values of λ, raced as experiments, and `lars_path`, against the peers' paths."""

import importlib.util
import json
import math

import numpy as np
from sklearn import linear_model

import sparsebench as sb
from benchmarks import contest, families
from benchmarks.common import (
    HERE,
    OUT,
    lasso_datasets,
    lasso_entries,
    name_of,
    note,
    race,
    show,
    versus,
)
from benchmarks.configs import lasso_peers
from sparsebench.report.collection import Collection
from sparsebench.report.table import duration

CONFIG = HERE / "configs" / "paths.yaml"
PEERS = {
    "glmnet": "path_peers.py:glmnet",
    "adelie": {"path_peers.py:adelie": {"requirements": ["adelie", "numpy<2"]}},
    "scikit-learn": "sklearn",
    "SPAMS": "path_peers.py:spams",
    "Celer": "celer",
}
# A run's limit covers its calls at every tolerance, so it is this many times the best single call.
PATIENCE = 10
SHORTEST, LONGEST = 1.5, 20.0  # seconds
STEADY = 0.2  # seconds; a quicker finalist is timed again, three times


def time_of(solver, settings, seconds, repeats=1):
    """The solver's time to the target; infinite if it missed."""
    given = {**settings, "solvers": [solver], "stop.seconds": seconds, "repeats": repeats}
    overrides = [f"{key}={json.dumps(value)}" for key, value in given.items()]
    results = sb.run(CONFIG, out=OUT / "paths", set=overrides, force=True, plot=False)
    for run in results.failures:
        note("  failed:", solver, run.reason)
    (series,) = Collection([results]).cells[0].series.values()
    return series.typical_time(contest.TARGET)


def outcome(settings, peers):
    times = {}
    for name in peers:
        limit = np.clip(PATIENCE * min(times.values(), default=math.inf), SHORTEST, LONGEST)
        times[name] = time_of(PEERS[name], settings, float(limit))
    fastest = min(times, key=times.get)
    if times[fastest] < STEADY:
        times[fastest] = time_of(PEERS[fastest], settings, LONGEST, repeats=3)
    mine = time_of("working-set", settings, LONGEST, repeats=3 if times[fastest] < STEADY else 1)
    note(settings, mine, times)
    return contest.Outcome(mine, times[fastest], fastest if math.isfinite(times[fastest]) else "")


def races():
    """The labels, the settings and the peers of each."""
    for entry in lasso_entries():
        yield ("Lasso", name_of(entry)), {"dataset": entry}, PEERS
    for entry in families.logistic_entries():
        settings = {"problem": "logistic-path", "dataset": entry}
        yield ("Logistic", name_of(entry)), settings, ["adelie", "glmnet", "Celer"]
    for entry, size in families.GROUPED:
        yield ("Groups", name_of(entry)), {"dataset": entry, "groups": size}, ["adelie", "Celer"]


def lars_rows():
    for dataset, A, y in lasso_datasets("wide", "tall", "leukemia", "riboflavin", "mnist"):
        lam = 0.01 * np.abs(A.T @ y).max()
        calls = {
            "ours": lambda A=A, y=y, lam=lam: sb.lars_path(A, y, lam_min=lam),
            "sklearn": lambda A=A, y=y, lam=lam: linear_model.lars_path(
                A, y, Gram="auto", alpha_min=lam / len(y), method="lasso", max_iter=10**5
            ),
        }
        if importlib.util.find_spec("spams"):
            calls["spams"] = lambda A=A, y=y, lam=lam: lasso_peers.spams_knots(A, y, lam)
        times = race(calls)
        spams = versus(times["ours"], times["spams"])[1:] if "spams" in times else ["", ""]
        yield [
            dataset,
            duration(times["ours"]),
            *versus(times["ours"], times["sklearn"])[1:],
            *spams,
        ]


def main():
    outcomes = {labels: outcome(settings, peers) for labels, settings, peers in races()}
    for family in "Lasso", "Logistic", "Groups":
        contest.show_table(f"{family}: 100 λ down to 0.01", ["data"], outcomes, family)
    columns = ["data", "ours", "scikit-learn", "ratio", "SPAMS", "ratio"]
    show("Every knot down to 0.01", columns, list(lars_rows()))


if __name__ == "__main__":
    main()
