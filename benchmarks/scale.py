"""Time and memory at one size and at ten times it, and the cost of starting up."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import CLI, command, show
from sparsebench.report.table import duration

# Prints the call's time, and the memory it took as a multiple of its input's.
CALL = """
import time, tracemalloc, numpy as np, sparsebench as sb
from sparsebench.datasets.synthetic import *
data = {make}
A, y = data.A, data.y
lam = 0 if y is None else abs(A.T @ y).max()
tracemalloc.start(); {call}; tracemalloc.reset_peak(); base = tracemalloc.get_traced_memory()[0]
{call}; used = tracemalloc.get_traced_memory()[1] - base; tracemalloc.stop()
start = time.perf_counter(); {call}
print(time.perf_counter() - start, used / (A.nbytes if hasattr(A, "nbytes") else 12 * A.nnz))
"""
CALLS = [
    ("lasso, dense, n × 300", "correlated(R, n={}, p=300)", "sb.lasso(A, y, 0.02 * lam)", 30_000),
    ("lasso, dense, 300 × p", "correlated(R, n=300, p={})", "sb.lasso(A, y, 0.02 * lam)", 30_000),
    (
        "lasso, sparse, n × 10n, 200 a row",
        "sparse_text(R, n={0}, p=10 * {0}, density=22 / {0})",
        "sb.lasso(A, y, 0.02 * lam)",
        10_000,
    ),
    (
        "lasso, every option, n × 300",
        "correlated(R, n={}, p=300)",
        "sb.lasso(A, y, 0.02 * lam, intercept=True, standardize=True, l2=1, weights=1 + (y > 0))",
        30_000,
    ),
    ("logistic, n × 300", "two_classes(R, n={}, p=300)", "sb.logistic(A, y, 0.02 * lam)", 20_000),
    ("logistic, 300 × p", "two_classes(R, n=300, p={})", "sb.logistic(A, y, 0.02 * lam)", 20_000),
    (
        "logistic, sparse, n × 10n, 200 a row",
        "sparse_text(R, n={0}, p=10 * {0}, density=22 / {0}); data = Data(data.A, np.sign(data.y))",
        "sb.logistic(A, y, 0.02 * lam, intercept=True)",
        10_000,
    ),
    ("groups, n × 300", "grouped(R, n={}, p=300)", "sb.lasso(A, y, 0.02 * lam, groups=5)", 20_000),
    ("groups, 300 × p", "grouped(R, n=300, p={})", "sb.lasso(A, y, 0.02 * lam, groups=5)", 20_000),
    (
        "20 tasks, n × 300",
        "multitask(R, n={}, p=300, tasks=20)",
        "sb.lasso(A, y, 0.1 * lam)",
        20_000,
    ),
    (
        "20 tasks, 300 × p",
        "multitask(R, n=300, p={}, tasks=20)",
        "sb.lasso(A, y, 0.1 * lam)",
        20_000,
    ),
    (
        "lasso_path, 300 × p",
        "correlated(R, n=300, p={})",
        "sb.lasso_path(A, y, lam * np.geomspace(1, 0.02, 50))",
        3000,
    ),
    ("lars_path, 100 × p", "correlated(R, n=100, p={})", "sb.lars_path(A, y)", 3000),
    ("omp, 300 × p", "sparse_signal(R, n=300, p={}, k=30)", "sb.omp(A, y, k=30)", 10_000),
    (
        "basis_pursuit, 300 × p",
        "sparse_signal(R, n=300, p={}, k=15, sigma=0)",
        "sb.basis_pursuit(A, y)",
        10_000,
    ),
    ("fit_circle, m points", "noisy_arc(R, m={}, degrees=70)", "sb.fit_circle(A)", 1_000_000),
    (
        "least_squares, m rows",
        "noisy_arc(R, m={})",
        "sb.least_squares(lambda p: p[2] - np.hypot(*(A - p[:2]).T), [1, 1, 2])",
        30_000,
    ),
    ("mvee, m × 20", "gaussian_cloud(R, m={}, d=20)", "sb.mvee(A)", 100_000),
]
FAMILIES = {
    "correlated": {"problem": "lasso", "intercept": True, "standardize": True},
    "two-classes": {"problem": "logistic", "intercept": True},
    "grouped": {"problem": "lasso", "groups": 5},
    "multitask": {"problem": "lasso"},
}
START = """
import time, numpy as np
start = time.perf_counter()
import sparsebench as sb
A = np.asfortranarray(np.random.default_rng(0).standard_normal((200, 500)))
{}
print(time.perf_counter() - start)
"""
FIRST_CALLS = {
    "lasso": "sb.lasso(A, A[:, 0] + A[::-1, 1], 5)",
    "logistic": "sb.logistic(A, A[:, 0] > A[::-1, 1], 2)",
    "lasso with groups": "sb.lasso(A, A[:, 0] + A[::-1, 1], 5, groups=5)",
    "lars_path": "sb.lars_path(A, A[:, 0])",
    "omp": "sb.omp(A, A[:, 0], k=3)",
    "fit_circle": "sb.fit_circle(A[:, :2])",
    "mvee": "sb.mvee(A[:, :3])",
}


def process(*words, **options):
    """A command's time, its peak memory without any workers', and what it printed."""
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, words)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **options
    ) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, words
    return duration(time.perf_counter() - start), f"{usage.ru_maxrss / 1e3:.0f} MB", output


rows = []
for label, make, call, size in CALLS:
    rows.append([label, f"{size:,}"])
    for scaled in (size, 10 * size):
        script = CALL.format(
            make=make.format(scaled).replace("(R", "(np.random.default_rng(3)"), call=call
        )
        _, resident, output = process(sys.executable, "-c", script)
        seconds, share = map(float, output.split())
        rows[-1] += [duration(seconds), f"{share:.2f}"]
    rows[-1].append(resident)
columns = ["call", "size", "time", "memory", "time at 10×", "memory", "process"]
show(
    "Library calls at scale",
    columns,
    rows,
    "Memory is what the call adds, as a multiple of its input.",
)

steps = {
    "run": ["run", "c.yaml", "--no-plot"],
    "run, cached": ["run", "c.yaml", "--no-plot"],
    "compare": ["compare", "results/c"],
    "compare --baseline": ["compare", "results/c", "--baseline", "results/c"],
    "plot": ["plot", "results/c"],
    "plot --format html": ["plot", "results/c", "--format", "html"],
}
rows = [[name] for name in steps]
for cells in (1000, 10_000):
    with tempfile.TemporaryDirectory() as folder:
        grid = {
            "lam_ratio": {"from": 0.05, "to": 0.9, "num": cells // 20},
            "dataset.n": {"from": 21, "to": 40},
        }
        config = {
            "problem": "lasso",
            "dataset": {"synthetic": "gaussian", "p": 60},
            "solvers": "lars",
            "grid": grid,
        }
        (Path(folder) / "c.yaml").write_text(json.dumps(config))
        for row, words in zip(rows, steps.values(), strict=True):
            row += process(*CLI, *words, cwd=folder)[:2]
show("Commands at scale", ["command", "1,000 cells", "memory", "10,000 cells", "memory"], rows)

rows = []
for generator, parameters in FAMILIES.items():
    rows.append([generator])
    for n in (5000, 50_000):
        config = {
            "dataset": {"synthetic": generator, "n": n},
            "solvers": "working-set",
            "lam_ratio": 0.02,
        }
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "c.yaml").write_text(json.dumps({**config, **parameters}))
            process(*CLI, *steps["run"], cwd=folder)  # which may compile
            rows[-1] += process(*CLI, *steps["run"], "--force", cwd=folder)[:2]
show("`run` on 200 columns", ["data", "5,000 rows", "memory", "50,000 rows", "memory"], rows)

rows = []
for name, call in FIRST_CALLS.items():
    with tempfile.TemporaryDirectory() as folder:
        fresh = {**os.environ, "NUMBA_CACHE_DIR": folder}
        first, *later = (
            float(command(sys.executable, "-c", START.format(call), env=fresh)) for _ in range(4)
        )
    rows.append([name, duration(first), duration(min(later))])
show(
    "Starting up",
    ["call", "first ever, compiling", "first in a later process"],
    rows,
    "Imports included.",
)
