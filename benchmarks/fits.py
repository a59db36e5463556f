"""`least_squares` against SciPy, with default settings and no Jacobian, on three sets of problems."""

import os
import statistics
import sys
import warnings
from pathlib import Path

import numpy as np
import optimagic
from scipy import optimize

import sparsebench as sb
from benchmarks.common import note, race, show
from sparsebench.report.table import duration
from tests.problems import curves, nist_models

CURVES = 480
SOLVERS = {
    "ours": sb.least_squares,
    "SciPy trf": optimize.least_squares,
    "SciPy lm": lambda residual, start: optimize.least_squares(residual, start, method="lm"),
}


def everyday(first_seed):
    for seed in range(first_seed, 2 * CURVES, 2):
        made = curves.curve(seed)
        yield (
            f"{made.family} {seed}",
            made.residual,
            made.start,
            lambda x, cost, c=made: c.is_solved_by(cost),
        )


def more_wild():
    for name, problem in optimagic.get_benchmark_problems("more_wild").items():
        best, start = problem["solution"]["value"], np.array(problem["inputs"]["params"], float)
        yield (
            name,
            problem["noise_free_fun"],
            start,
            lambda x, cost, best=best: 2 * cost <= best * (1 + 1e-5) + 1e-12,
        )


def nist():
    folder = Path(os.environ["SPARSEBENCH_DATA"]).parent / "nist-strd"
    for name in nist_models.MODELS:
        residual, starts, certified, _ = nist_models.read(folder, name)
        for start in starts:
            yield (
                name,
                residual,
                start,
                lambda x, cost, c=certified: np.allclose(x, c, rtol=1e-4, atol=0),
            )


def attempt(fit, residual, start, is_solved):
    """Whether it solved the problem, whether it said so, and its residual calls."""
    calls = []

    def counted(p):
        calls.append(None)
        return residual(p)

    result = fit(counted, start)
    cost = 0.5 * np.sum(residual(result.x) ** 2)
    claimed = result.converged if hasattr(result, "converged") else result.success
    return bool(is_solved(result.x, cost)), bool(claimed), len(calls)


def table_rows(title, problems, verbose):
    outcomes, times = {name: [] for name in SOLVERS}, []
    for label, residual, start, is_solved in problems:
        for name, fit in SOLVERS.items():
            outcomes[name].append(attempt(fit, residual, start, is_solved))
        ours, theirs = outcomes["ours"][-1], outcomes["SciPy trf"][-1]
        if verbose and (not all(ours[:2]) or ours[2] > verbose * theirs[2]):
            note(label, ours, theirs)
        calls = {name: lambda f=fit, r=residual, s=start: f(r, s) for name, fit in SOLVERS.items()}
        times.append(race(calls, 0, least=1 if verbose else 3))
    for name, found in outcomes.items():
        solved, claimed, calls = np.array(found).T
        yield [
            title, name, f"{solved.sum()} of {len(found)}", int((claimed > solved).sum()),
            f"{statistics.geometric_mean(calls):.0f}",
            duration(statistics.geometric_mean(time[name] for time in times)),
            duration(sum(time[name] for time in times)),
        ]  # fmt: skip


def main():
    """`--tune FACTOR` uses the tuning half, and lists what failed or took that many more calls."""
    warnings.simplefilter("ignore")
    verbose = float(sys.argv[2]) if "--tune" in sys.argv else 0
    sets = {
        "everyday curves": everyday(0 if verbose else 1),
        "Moré-Wild": more_wild(),
        "NIST": nist(),
    }
    rows = [row for title, problems in sets.items() for row in table_rows(title, problems, verbose)]
    columns = ["set", "solver", "solved", "wrong but converged", "calls", "time", "total time"]
    show("Fits", columns, rows, "Calls and time are geometric means.")


if __name__ == "__main__":
    main()
