"""Solvers in another environment, or in another language."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import ISTA, cli, lasso_config, write

CONFIGS = Path(__file__).parents[2] / "configs"
PROGRAM = """
import os, sys, time
import numpy as np

given = {}
print("started", file=open("starts", "a"))
time.sleep(0.3)
for line in sys.stdin:
    word, *rest = line.split()
    if word in ("set", "option"):
        given[rest[0]] = rest[1]
    elif word == "array":
        given[rest[0]] = np.fromfile(rest[4]).reshape(int(rest[2]), int(rest[3]), order="F")
    elif word == "load":
        print("skip not today" if given["how"] == "skip" else "ready", flush=True)
    else:
        A, y, lam, budget, how = given["A"], given["y"][:, 0], float(given["lam"]), int(rest[0]), given["how"]
        if budget > 1 and how != "well":
            print("last words", file=sys.stderr, flush=True)
            if how == "crash": os.abort()
            if how == "hang": time.sleep(100)
            print({"garble": "[1] chatter", "short": "result 0.1 1 2", "clock": "result -1"}[how], flush=True)
            continue
        x, tau = np.zeros(A.shape[1]), 1 / np.linalg.norm(A, 2) ** 2
        for _ in range(budget):
            x = x - tau * A.T @ (A @ x - y)
            x = np.sign(x) * np.maximum(abs(x) - tau * lam, 0)
        print("result", budget / 1e3, *x, flush=True)
"""


def program(**options):
    return {"command": [sys.executable, "solver.py"], **options}


def test_a_program_stays_alive_and_keeps_its_own_time(run, here):
    write(here / "solver.py", PROGRAM)
    config = lasso_config(solvers=[program(how="well")])
    (result,) = run(config).runs
    assert (result.solver, result.status, result.form) == ("solver", "converged", "restarts")
    np.testing.assert_allclose(result.trace["seconds"], result.trace["iteration"] / 1e3)
    assert (here / "starts").read_text() == "started\n"
    for change, computed in ("", 0), ("# edited", 1):
        write(here / "solver.py", PROGRAM + change)
        run(config)
        assert run.computed == computed


@pytest.mark.usefixtures("start_method")
def test_a_bad_program_fails_alone_and_its_last_words_are_kept(run, here):
    write(here / "solver.py", PROGRAM)
    outcomes = {
        "crash": ("failed", "signal 6"),
        "hang": ("timeout", "killed"),
        "garble": ("failed", "garbled reply: '[1] chatter'"),
        "short": ("failed", "length 30"),
        "clock": ("failed", "a time of -1"),
        "skip": ("skipped", "not today"),
    }
    solvers = [program(name="p"), {"command": "no-such-program --flag"}, "ista"]
    results = run(
        lasso_config(solvers=solvers, grid={"p.how": list(outcomes)}, stop={"seconds": 1})
    )
    *bad, missing, honest = results.runs
    assert (missing.status, honest.status) == ("skipped", "converged")
    for result, (status, reason) in zip(bad, outcomes.values(), strict=True):
        assert (result.status, reason in result.reason) == (status, True), result
        assert len(result.trace["objective"]) == (status != "skipped")
    assert (results.folder / "tracebacks.txt").read_text().count("\nlast words") == 5


def has_glmnet():
    command = ["Rscript", "-e", "library(glmnet)"]
    return shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode


@pytest.mark.parametrize(
    "dataset",
    [
        {"synthetic": "correlated", "n": 60, "p": 90},
        {"synthetic": "sparse-text", "n": 80, "p": 200, "density": 0.05},
    ],
)
def test_the_r_example_runs_the_real_glmnet(run, dataset):
    if not has_glmnet():
        pytest.skip("needs R with glmnet")
    solvers = ["lars", {"command": ["Rscript", str(CONFIGS / "glmnet.R")]}]
    results = run(lasso_config(dataset=dataset, solvers=solvers))
    assert list(results.summary.status) == ["converged"] * 2
    np.testing.assert_allclose(results.solutions[1], results.solutions[0], atol=1e-3)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_c_example(run, here):
    cli("examples")
    settings = {"only": "descent in C", "set": "repeats=1"}
    (here / "configs/descent").unlink(missing_ok=True)
    assert run("configs/languages.yaml", **settings).runs[0].status == "skipped"
    subprocess.run(
        ["cc", "-O2", "-Wall", "-Werror", "-o", "descent", "descent.c", "-lm"],
        cwd="configs",
        check=True,
    )
    assert run("configs/languages.yaml", **settings).runs[0].status == "converged"


def test_programs_are_labelled_by_their_file_and_arguments(run, here):
    write(here / "m.sh", "")
    commands = [["./m.sh", "--steps", 3], ["./m.sh", "--steps", 4], ["no-such-shell", "m.sh"]]
    runs = run(lasso_config(solvers=[{"command": command} for command in commands])).summary
    assert list(runs.solver) == ["m --steps 3", "m --steps 4", "m"]
    assert "is not executable" in runs.reason[0]


def test_a_named_python_needs_only_numpy(run, here):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "env"], check=True)
    (bare,) = run(lasso_config(solvers=[{"ista": {"python": "env"}}])).runs
    assert bare.status == "skipped" and "with NumPy" in bare.reason
    (packages,) = here.glob("env/lib/*/site-packages")
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / folder.name).symlink_to(folder)
    write(packages / "only_there.py", ISTA)
    write(here / "s.py", "from only_there import ista")
    solvers = [
        {"s.py:ista": {"python": "env/bin/python", "step": 0.9}},
        {"s.py:ista": {"python": "env", "name": "folder"}},
        {"s.py:ista": {"python": "nowhere/python", "name": "missing"}},
        {"s.py:absent": {"python": "env"}},
    ]
    results = run(lasso_config(solvers=solvers))
    assert list(results.summary.status) == ["converged", "converged", "skipped", "failed"]
    write(packages / "only_there.py", ISTA + "# upgraded")
    run(lasso_config(solvers=solvers[:1]))
    assert run.computed == 1


def test_requirements_build_an_environment_once(run, here, monkeypatch):
    """From a local wheel, so that no index is needed."""
    with zipfile.ZipFile(here / "extra-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("only_there.py", ISTA)
        wheel.writestr("lent.pth", str(Path(np.__file__).parents[1]))
        wheel.writestr(
            "extra-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1\n"
        )
        wheel.writestr(
            "extra-1.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        )
        wheel.writestr("extra-1.dist-info/RECORD", "")
    monkeypatch.setattr("sparsebench.execution.environments._ALWAYS", ())
    monkeypatch.setenv("UV_OFFLINE", "1")
    write(here / "s.py", "from only_there import ista")
    good = {"s.py:ista": {"requirements": ["./extra-1-py3-none-any.whl"]}}
    bad = {"s.py:ista": {"requirements": ["./missing.whl"], "name": "bad"}}
    results = run(lasso_config(solvers=[good, bad, "ista"]))
    assert list(results.summary.status) == ["converged", "failed", "converged"]
    assert "could not be built" in results.runs[1].reason
    monkeypatch.setattr("uv.find_uv_bin", None)
    assert run(lasso_config(solvers=[good]), force=True).runs[0].status == "converged"
