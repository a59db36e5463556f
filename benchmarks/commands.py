"""The commands' time and memory at one size and at ten times it."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import CLI, HERE, process, show, write_grid
from sparsebench.datasets.synthetic import correlated, noisy_arc, two_classes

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


steps = {
    "run": ["run", "c.yaml", "--no-plot"],
    "run, cached": ["run", "c.yaml", "--no-plot"],
    "compare": ["compare", "results/c"],
    "compare --baseline": ["compare", "results/c", "--baseline", "results/c"],
    "plot": ["plot", "results/c"],
    "plot --format html": ["plot", "results/c", "--format", "html"],
}
with tempfile.TemporaryDirectory() as folder:  # so that nothing is left to compile
    write_grid(Path(folder), 100)
    process(*CLI, *steps["run"], cwd=folder)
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
