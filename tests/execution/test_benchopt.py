"""A small benchmark in benchopt's format, run as it is."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import sparsebench as sb
from tests.helpers import write

pytest.importorskip("benchopt")
SMALL = {"benchopt": "simulated", "n": 30, "p": 5}


@pytest.fixture
def config(here):
    shutil.copytree(Path(__file__).with_name("benchmark"), here / "ridge")
    return lambda **changes: {"problem": {"benchopt": "ridge"}, **changes}


def test_all_of_it_agrees_with_benchopt(run, config, here):
    results = run(config(), plot=True)
    summary = results.summary.set_index("solver")
    assert (summary.dataset.nunique(), set(summary.reg)) == (2, {1, 10})
    assert all("pip::nobodys-package" in reason for reason in summary.reason["missing"])
    assert set(summary.drop("missing").status) == {"converged"}
    assert set(summary.form["tolerance"]) == {"restarts"}
    assert results.metrics == ["norm"]
    assert not list((here / "ridge").rglob("__*__"))

    names = [word for name in ("steps", "tolerance", "callback", "Direct") for word in ("-s", name)]
    command = [sys.executable, "-m", "benchopt", "run", "ridge", "--no-plot", *names]
    subprocess.run(command, check=True, capture_output=True)
    table = pd.read_parquet(next((here / "ridge/outputs").glob("*.parquet")))
    theirs = table.groupby(["dataset_name", "objective_name", "solver_name"]).objective_value.last()
    assert sorted(summary.drop("missing").objective) == pytest.approx(sorted(theirs), rel=1e-9)

    assert sb.compare(run(config(), out="again"), baseline=results).ok
    run(config())
    assert run.computed == 4  # a skip is never reused


def test_set_up_is_on_the_clock_unless_labelled(run, config):
    chosen = {"dataset": SMALL, "reg": 1, "solvers": [{"direct": {"pause": 0.2}}]}
    timed = run(config(**chosen))
    untimed = run(config(**chosen, problem={"benchopt": "ridge", "time_setup": False}), out="b")
    assert untimed.summary.seconds[0] < 0.2 <= timed.summary.seconds[0]
    assert "off the clock" not in sb.compare(timed).render()
    assert "off the clock" in sb.compare(untimed).render("csv")


def test_our_solvers_and_datasets_join_in(run, config, here):
    write(
        here / "ours.py",
        """
        import numpy as np

        def exact(problem):
            X = problem.X
            yield np.linalg.solve(X.T @ X + problem.reg * np.eye(problem.size), X.T @ problem.y)

        def named(problem):
            yield {"w": next(exact(problem))}
        """,
    )
    solvers = ["Direct", "ours.py:exact", "ours.py:named"]
    datasets = [SMALL, {"builtin": "diabetes"}]
    summary = run(config(dataset=datasets, solvers=solvers, grid={"reg": [0.001, 2, 2000]})).summary
    assert list(summary.query("reg == 2").suboptimality) == pytest.approx([0] * 6, abs=1e-12)
    assert set(summary.query("reg == 2000").reason) == {"too strong"}
    assert list(summary.query("reg < 1").status) == ["skipped", "converged", "converged"] * 2


def test_a_slower_solver_fails_the_gate(run, config, here):
    chosen = config(dataset=SMALL, reg=1, solvers=["callback"])
    baseline, utils = run(chosen, out="baseline"), here / "ridge/benchmark_utils/__init__.py"
    run(chosen)
    utils.write_text(utils.read_text().replace("1 / np", "0.3 / np"))
    assert not sb.compare(run(chosen), baseline=baseline).ok


def test_an_objective_without_a_value_must_be_named(run, config, here):
    file = here / "ridge/objective.py"
    file.write_text(file.read_text().replace('"value": (', '"score": -('))
    (here / "ridge/datasets/real.py").write_text(
        "import nonesuch\nclass Dataset:\n    name = 'real'"
    )
    chosen = {"reg": 1, "solvers": "Direct"}
    assert "gives score, norm, but no value" in run(config(**chosen)).summary.reason[0]
    named = run(config(**chosen, problem={"benchopt": "ridge", "maximize": "score"})).summary
    assert (list(named.status), named.objective.min() > 0) == (["converged"] * 2, True)


def test_a_broken_solver_fails_alone(run, config, here):
    file = here / "ridge/solvers/direct.py"
    file.write_text(file.read_text().replace("import time", "1 / 0"))
    summary = run(config(dataset=SMALL, reg=1, solvers=["direct", "callback"])).summary
    assert list(summary.status) == ["failed", "converged"]
    assert "direct.py, line 1" in summary.reason[0]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"problem": {"benchopt": "."}}, "no objective.py"),
        ({"solvers": ["step"]}, "did you mean 'steps'"),
        ({"dataset": {"benchopt": "Simulate"}}, "did you mean 'Simulated'"),
        ({"dataset": {"benchopt": "Simulated", "rows": 3}}, "unknown parameter 'rows'"),
        ({"reg": "high"}, "reg should be a number"),
        ({"problem": "lasso", "lam": 1, "dataset": SMALL}, "needs `problem: {benchopt"),
    ],
)
def test_mistakes(run, config, changes, words):
    with pytest.raises(sb.InputError, match=words):
        run(config(**changes))
