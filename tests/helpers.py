"""Small experiments, and the command line as a user runs it."""

import subprocess
import sys
import textwrap

import yaml

COMMAND = [sys.executable, "-m", "sparsebench"]
SMALL = {"synthetic": "correlated", "n": 20, "p": 30}
# A plug-in with nothing compiled in it, so tests that edit it stay quick.
ISTA = """
import numpy as np

def ista(problem, step=1.0):
    A, y, x = problem.A, problem.y, np.zeros(problem.A.shape[1])
    tau = step / np.linalg.norm(A, 2) ** 2
    while True:
        x = x - tau * A.T @ (A @ x - y)
        x = np.sign(x) * np.maximum(abs(x) - tau * problem.lam, 0)
        yield x
"""


def lasso_config(**changes):
    config = {
        "problem": "lasso",
        "dataset": SMALL,
        "solvers": ["ista"],
        "lam_ratio": 0.2,
        **changes,
    }
    return {key: value for key, value in config.items() if value is not None}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = yaml.safe_dump(content) if isinstance(content, dict) else textwrap.dedent(content)
    path.write_text(text, encoding="utf-8")
    return path


def cli(*words, **options):
    result = subprocess.run(
        [*COMMAND, *map(str, words)], capture_output=True, text=True, timeout=200, **options
    )
    assert "Traceback" not in result.stderr
    return result


def without_times(table):
    return table.drop(columns="seconds")


def snapshot(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and ".sparsebench" not in path.parts
    }
