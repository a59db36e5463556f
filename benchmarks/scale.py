"""Time and memory at one size and at ten times it."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import CLI, HERE, process, show, write_grid
from sparsebench.datasets.synthetic import correlated, noisy_arc, two_classes
from sparsebench.report.table import duration

# Prints the call's time, and the memory it took as a multiple of its input's.
CALL = """
import time, tracemalloc, numpy as np, sparsebench as sb
from sparsebench.datasets.synthetic import *
from sparsebench.estimators import LassoCV, SparseLogisticRegressionCV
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
    ("LassoCV, n × 300", "correlated(R, n={}, p=300)", "LassoCV().fit(A, y)", 20_000),
    ("LassoCV, 300 × p", "correlated(R, n=300, p={})", "LassoCV(eps=0.02).fit(A, y)", 4000),
    (
        "SparseLogisticRegressionCV, n × 100",
        "two_classes(R, n={}, p=100)",
        "SparseLogisticRegressionCV().fit(A, y)",
        4000,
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
SQUARE_ROOT = HERE.parent / "configs" / "square-root.yaml"
TASKS = {
    "fit lasso, 40 columns of CSV": ("fit lasso table.csv --target y", 20_000),
    "fit logistic, the same": ("fit logistic classes.csv --target y", 4000),
    "fit circle": ("fit circle points.csv", 100_000),
    "run, with held-out rows": ("run held-out.yaml --no-plot", 20_000),
    "run, a path": ("run path.yaml --no-plot", 20_000),
    "run, a class of the user's": (f"run {SQUARE_ROOT} --no-plot --set dataset.n={{n}}", 200),
}


def write_inputs(folder, words, n):
    """The file of n rows that a command of TASKS names."""
    rng = np.random.default_rng(3)
    for name in words:
        if name == "points.csv":
            pd.DataFrame(noisy_arc(rng, m=n).A, columns=["x", "y"]).to_csv(
                folder / name, index=False
            )
        elif name.endswith(".csv"):
            data = (correlated if name == "table.csv" else two_classes)(rng, n=n, p=40)
            table = pd.DataFrame(data.A).add_prefix("v").assign(y=data.y)
            table.to_csv(folder / name, index=False, float_format="%.6g")
    dataset = {"synthetic": "correlated", "n": n, "p": 200}
    held_out = {"problem": "lasso", "lam_ratio": 0.02, "dataset": {**dataset, "test": 0.2}}
    (folder / "held-out.yaml").write_text(json.dumps(held_out))
    (folder / "path.yaml").write_text(json.dumps({"problem": "lasso-path", "dataset": dataset}))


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
        write_grid(Path(folder), cells)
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
for label, (words, size) in TASKS.items():
    rows.append([label, f"{size:,}"])
    for n in size, 10 * size:
        with tempfile.TemporaryDirectory() as folder:
            sized = words.format(n=n).split()
            write_inputs(Path(folder), sized, n)
            for _ in range(1 + (n == size)):  # the first may compile
                shutil.rmtree(Path(folder) / "results", ignore_errors=True)
                found = process(*CLI, *sized, cwd=folder)[:2]
        rows[-1] += found
show("Other commands", ["command", "rows", "time", "memory", "time at 10×", "memory"], rows)
