"""Timing and printing for the suites."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from sparsebench import api
from sparsebench.config import plan
from sparsebench.execution import environments
from sparsebench.execution.loading import Loader
from sparsebench.report.table import Table, as_markdown, duration

HERE = Path(__file__).parent
OUT = HERE.parent / "results" / "bench"
LASSO_CONFIG = HERE / "configs" / "lasso.yaml"
CLI = [str(Path(sys.executable).with_name("sparsebench"))]
# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss)
sys.exit(bool(status))
"""


def race(calls, seconds=1.0, least=3, rest=0.0):
    """Each call's median time, over interleaved rounds after a warm-up.

    A `rest` before each call lets the previous one's threads stop spinning.
    """
    times = {name: [] for name in calls}
    for call in calls.values():
        call()
    deadline = time.perf_counter() + seconds
    while len(next(iter(times.values()))) < least or time.perf_counter() < deadline:
        for name, call in calls.items():
            if rest:
                time.sleep(rest)
            start = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(values) for name, values in times.items()}


def show(title, columns, rows, note=""):
    print(as_markdown([Table("", title, columns, rows, note)]), flush=True)


def versus(ours, theirs):
    """Our time, the peer's, and how many times faster we are."""
    return [duration(ours), duration(theirs), f"{theirs / ours:.1f}"]


def note(*words):
    print(*words, file=sys.stderr, flush=True)


def command(*words, **options):
    words = [str(word) for word in words]
    return subprocess.run(words, check=True, capture_output=True, text=True, **options).stdout


def process(*words, **options):
    """A command's time, its peak memory without any workers', and what it printed."""
    output = command(sys.executable, "-S", "-c", LAUNCHER, *words, **options)
    printed, _, figures = output.rstrip().rpartition("\n")
    seconds, kilobytes = map(float, figures.split())
    return duration(seconds), f"{kilobytes / 1e3:.0f} MB", printed


def write_grid(folder, cells):
    """c.yaml: a grid of small Lasso problems."""
    grid = {
        "lam_ratio": {"from": 0.05, "to": 0.9, "num": cells // 20},
        "dataset.n": {"from": 21, "to": 40},
    }
    dataset = {"synthetic": "gaussian", "p": 60}
    config = {"problem": "lasso", "dataset": dataset, "solvers": "lars", "grid": grid}
    (folder / "c.yaml").write_text(json.dumps(config))


def in_numpy_1(module, argument):
    """The JSON that `module --adelie` prints in adelie's own environment, if that can be built."""
    try:
        python = environments.built(("adelie", "numpy<2", str(HERE.parent)))
    except environments.BuildFailed:
        note("adelie is left out: its environment cannot be built")
        return []
    words = [python, "-m", module, "--adelie", json.dumps(argument)]
    output = subprocess.run(words, stdout=subprocess.PIPE, check=True)
    return json.loads(output.stdout)


def lasso_entries(*names):
    """The config entries of the Lasso benchmark's datasets: those named, or all."""
    experiment = api.read_experiment(LASSO_CONFIG)
    entries = zip(experiment.datasets, experiment.resolved["dataset"], strict=True)
    return [entry for spec, entry in entries if not names or spec.label in names]


def name_of(entry):
    return api.read_experiment(LASSO_CONFIG, [f"dataset={json.dumps(entry)}"]).datasets[0].label


def generated(generator, n, p, **parameters):
    """A synthetic dataset's entry, named for its shape."""
    name = f"{n:,} × {p:,}" + (f", {parameters['tasks']} tasks" if "tasks" in parameters else "")
    return {"name": name, "synthetic": generator, "n": n, "p": p, **parameters}


def load(entries):
    """Each dataset's name, A and y."""
    experiment = api.read_experiment(LASSO_CONFIG, [f"dataset={json.dumps(entries)}"])
    for draw in plan.draws(experiment):
        data = Loader(experiment).load(draw)[0]
        yield draw.spec.label, data.A, data.y


def lasso_datasets(*names):
    return load(lasso_entries(*names))
