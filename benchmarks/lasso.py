"""`sparsebench.lasso` against the fastest peer in each cell."""

import json
import math
import statistics

from scipy import sparse
from threadpoolctl import threadpool_limits

import sparsebench as sb
from benchmarks.common import (
    LASSO_CONFIG,
    OUT,
    lasso_datasets,
    note,
    race,
    show,
    versus,
)
from sparsebench import api
from sparsebench.report.collection import Collection, median
from sparsebench.report.table import duration

OURS = "sparsebench"
LONGEST = 60.0
CONTENDER = 2.5  # peers within this factor of the best are timed again, on one thread and two
LADDER = 20  # all of a peer's looser calls together cost less than this many of its last


def timed(entry, ratio, solvers, seconds, threads=1, repeats=1):
    settings = {
        "dataset": entry, "lam_ratio": ratio, "solvers": solvers, "stop.seconds": seconds,
        "threads": threads, "repeats": repeats,
    }  # fmt: skip
    overrides = [f"{key}={json.dumps(value)}" for key, value in settings.items()]
    results = sb.run(LASSO_CONFIG, out=OUT / "lasso", set=overrides, force=True, plot=False)
    return {
        name: median(s.times(1e-8)) for name, s in Collection([results]).cells[0].series.items()
    }


def measure():
    """For each cell and thread count: our time, the best peer's, and its name."""
    ours, *peers = api.read_experiment(LASSO_CONFIG).resolved["solvers"]
    peers = {next(iter(peer.values()))["name"]: peer for peer in peers}
    found, floors = {}, {}
    for dataset, entry, A, y in lasso_datasets():
        with threadpool_limits(1):
            floors[dataset] = race({"pass": lambda A=A.T, y=y: A @ y}, 0.1)["pass"]
        for ratio in (0.1, 0.01, 0.001):
            heats = {}
            for name in sorted(peers, key=lambda name: sparse.issparse(A) and name == "SPAMS"):
                limit = min(max(LADDER * min([LONGEST, *heats.values()]), 0.3), LONGEST)
                heats |= timed(entry, ratio, [peers[name]], limit)
            note(dataset, ratio, {name: f"{1e3 * time:.3g}" for name, time in heats.items()})
            best = min(heats.values())
            finalists = [peers[name] for name, time in heats.items() if time <= CONTENDER * best]
            for threads in (1, 2) if best < math.inf else ():
                repeats = 7 if best < 0.05 else 3 if best < 0.6 else 1
                limit = max(3 * LADDER * best, 1)
                times = timed(entry, ratio, [ours, *finalists], limit, threads, repeats)
                mine, fastest = times.pop(OURS), min(times, key=times.get)
                found[f"{dataset} {ratio} {threads}"] = mine, times[fastest], fastest
                note("  ", threads, *versus(mine, times[fastest]), fastest)
    return found, floors


def main():
    found, floors = measure()
    rows, ratios = [], {1: [], 2: []}
    for cell in dict.fromkeys(key.rpartition(" ")[0] for key in found):
        rows.append([*cell.split(), duration(floors[cell.split()[0]])])
        for threads in ratios:
            mine, theirs, name = found[f"{cell} {threads}"]
            ratios[threads].append(theirs / mine)
            ours, peer, ratio = versus(mine, theirs)
            rows[-1] += [ours, f"{peer}, {name}", ratio]
    summary = " ".join(
        f"With {threads} thread{'s' * (threads > 1)}: geometric mean "
        f"{statistics.geometric_mean(values):.1f}, least {min(values):.1f}."
        for threads, values in ratios.items()
    )
    columns = ["data", "λ ratio", "one pass", "ours", "fastest peer", "ratio"]
    show("The Lasso", [*columns, "ours, 2 threads", "fastest peer", "ratio"], rows, summary)


if __name__ == "__main__":
    main()
