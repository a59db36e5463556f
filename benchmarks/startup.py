"""The first call of each family, and `plot` on a large grid, against the last release."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.common import HERE, command, race, show, versus, write_grid
from sparsebench.report.table import duration

RELEASE = "8834e08"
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
    "lasso, 1,000 × 2,000": (
        "A = np.random.default_rng(1).standard_normal((1000, 2000)); "
        "sb.lasso(A, A[:, :300].sum(axis=1) + A[::-1, 0], 100)"
    ),
    "logistic": "sb.logistic(A, A[:, 0] > A[::-1, 1], 2)",
    "lasso with groups": "sb.lasso(A, A[:, 0] + A[::-1, 1], 5, groups=5)",
    "lasso with tasks": "sb.lasso(A, A[:, :3] + A[::-1, 3:6], 5)",
    "lars_path": "sb.lars_path(A, A[:, 0])",
    "omp": "sb.omp(A, A[:, 0], k=3)",
    "fit_circle": "sb.fit_circle(A[:, :2])",
    "mvee": "sb.mvee(A[:, :3])",
}
IN_THE_RELEASE = "lasso", "lasso, 1,000 × 2,000", "lars_path", "omp", "fit_circle", "mvee"


def python(source, *words, folder):
    """Run Python with the package in `source`, and with the kernels cached in `folder`."""
    settings = {"PYTHONPATH": str(source), "NUMBA_CACHE_DIR": str(folder / "kernels")}
    return command(sys.executable, *words, cwd=folder, env={**os.environ, **settings})


def first_calls(source, call, processes):
    with tempfile.TemporaryDirectory() as folder:
        script = START.format(call)
        return [float(python(source, "-c", script, folder=Path(folder))) for _ in range(processes)]


def plotting(source, folder):
    folder.mkdir()
    write_grid(folder, 1000)
    python(source, "-m", "sparsebench", "run", "c.yaml", "--no-plot", folder=folder)

    def plot():
        shutil.rmtree(folder / "results/c/figures", ignore_errors=True)
        python(source, "-m", "sparsebench", "plot", "results/c", folder=folder)

    return plot


with tempfile.TemporaryDirectory() as scratch:
    ours, release = HERE.parent, Path(scratch) / "release"
    command("git", "archive", "--output", f"{release}.tar", RELEASE, cwd=ours)
    shutil.unpack_archive(f"{release}.tar", release)
    command(sys.executable, "-m", "compileall", "-q", release / "sparsebench", ours / "sparsebench")
    rows = []
    for name, call in FIRST_CALLS.items():
        first, *later = first_calls(ours, call, 4)
        against = ["", ""]
        if name in IN_THE_RELEASE:
            against = versus(first, *first_calls(release, call, 1))[1:]
        rows.append([name, duration(first), *against, duration(min(later))])
    columns = ["call", "first ever", "release 0.1", "ratio", "first in a later process"]
    show("Starting up", columns, rows, "Imports included.")
    times = race({
        "ours": plotting(ours, Path(scratch) / "new"),
        "release": plotting(release, Path(scratch) / "old"),
    })  # fmt: skip
    show(
        "Drawing",
        ["task", "ours", "release 0.1", "ratio"],
        [["plot, 1,000 cells", *versus(*times.values())]],
    )
