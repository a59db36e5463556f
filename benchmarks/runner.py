"""Whole processes, against benchopt on the same data and the same Celer curves, with no figures."""

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import yaml

from benchmarks.common import CLI, HERE, command, lasso_datasets, race, show, versus
from sparsebench.datasets.synthetic import correlated

BENCHOPT = str(Path(CLI[0]).with_name("benchopt"))
rows = []


def compare(label, ours, theirs, least=5):
    rows.append([label, *versus(*race({"ours": ours, "benchopt": theirs}, least=least).values())])


def experiment(folder, A, y, ratios):
    """Both tools' commands, each told whether to start cold."""
    benchmark = shutil.copytree(HERE / "benchopt_lasso", folder / "benchmark")
    np.savez(folder / "data.npz", A=A, y=y)
    os.environ.update(LASSO_DATA=str(folder / "data.npz"), MPLBACKEND="Agg")
    config = {
        "problem": "lasso",
        "dataset": {"file": "data.npz"},
        "solvers": ["celer"],
        "grid": {"lam_ratio": ratios},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))

    def ours(cold):
        if cold:
            shutil.rmtree(folder / "results", ignore_errors=True)
        command(*CLI, "run", "config.yaml", "--no-plot", cwd=folder)

    def theirs(cold):
        if cold:
            shutil.rmtree(benchmark / "__cache__", ignore_errors=True)
        command(
            BENCHOPT,
            "run",
            benchmark,
            "-o",
            f"Lasso[ratio={ratios}]",
            "-r",
            1,
            "--no-plot",
            "--no-html",
        )

    return ours, theirs


compare("--help", lambda: command(*CLI, "--help"), lambda: command(BENCHOPT, "--help"))
with tempfile.TemporaryDirectory() as folder:
    data = correlated(np.random.default_rng(0), n=200, p=2000)
    ours, theirs = experiment(
        Path(folder), data.A, data.y, np.geomspace(0.5, 0.05, 12).round(3).tolist()
    )
    compare("12 curves at 200 × 2,000, cold", lambda: ours(True), lambda: theirs(True))
    compare("the same, cached", lambda: ours(False), lambda: theirs(False))
with tempfile.TemporaryDirectory() as folder:
    ((_, A, y),) = lasso_datasets("mnist")
    ours, theirs = experiment(Path(folder), A, y, [0.1])
    compare("one curve on MNIST, cold", lambda: ours(True), lambda: theirs(True), least=2)
show("The runner", ["task", "sparsebench", "benchopt", "ratio"], rows)
