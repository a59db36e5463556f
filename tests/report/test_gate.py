import os
from pathlib import Path

import pytest

import sparsebench as sb
from tests.helpers import ISTA, cli, lasso_config, write

ROOT = Path(__file__).parents[2]
BASELINES = sorted(path.stem for path in (ROOT / "tests/gate").glob("*.yaml"))
WRAPPED = f"""{ISTA}
import itertools, time

def mine(problem, step=1.0, most=None, crash=False, pause=0):
    for x in itertools.islice(ista(problem, step), most):
        time.sleep(pause)
        yield x
    assert not crash
"""


@pytest.fixture
def gate(run, here):
    """Compares `mine` under new options, or a changed config, with its own baseline."""
    write(here / "s.py", WRAPPED)

    def changes(options, base=None, rules=None, **config):
        base = lasso_config(**{"solvers": ["s.py:mine", "fista"], **(base or {})})
        settings = [f"s.py:mine.{key}={value}" for key, value in options.items()]
        before, after = run(base, out="before"), run({**base, **config}, set=settings, out="after")
        comparison = sb.compare(after, baseline=before, **(rules or {}))
        rows = comparison.tables["regressions"].rows
        assert comparison.ok == (not rows)
        return " | ".join(f"{solver}: {change}" for _, solver, change in rows)

    return changes


def test_a_step_cut_by_a_third_is_caught(gate, here):
    assert "s.py:mine: iterations to 1e-4" in gate({"step": 0.667})
    result = cli("compare", "after", "--baseline", "before", "--format", "markdown")
    assert result.returncode == 1
    assert "1 of 2 curves regressed" in result.stdout
    assert (here / "after/gate.md").read_text(encoding="utf-8") == result.stdout
    assert (here / "after/figures/regression.png").exists()
    assert cli("compare", "after", "--baseline", "before", "--margin", "0.7").returncode == 0
    assert not (here / "after/figures/regression.png").exists()


@pytest.mark.parametrize(
    ("options", "config", "message"),
    [
        ({"most": 20}, {}, "no longer reaches"),
        ({"most": 20}, {}, "final suboptimality"),
        ({"most": 20, "crash": "true"}, {}, "status converged → failed"),
        ({}, {"solvers": ["fista"]}, "s.py:mine: missing"),
        ({}, {"stop": {"tol": 1e-2}}, "no longer reaches"),
    ],
)
def test_regressions(gate, options, config, message):
    assert message in gate(options, **config)


@pytest.mark.parametrize(
    ("options", "config"),
    [
        ({"step": 0.93}, {}),
        ({"step": 1.5}, {}),
        ({}, {"solvers": ["s.py:mine", "fista", "lars"]}),
    ],
)
def test_no_false_alarm(gate, options, config):
    assert gate(options, **config) == ""


@pytest.mark.parametrize(
    "config", [{"seed": 1}, {"lam_ratio": 0.3}, {"dataset": {"builtin": "iris"}}]
)
def test_different_data_is_refused(gate, config):
    with pytest.raises(sb.InputError, match="different data"):
        gate({}, **config)


def test_time_is_gated_only_on_request(gate):
    slow, rules = {"pause": 0.01}, {"time_reference": "fista"}
    base = {"repeats": 3, "stop": {"tol": 1e-3}}
    assert gate(slow, base) == ""
    assert "times fista's" in gate(slow, base, rules)
    with pytest.raises(sb.InputError, match="repeats: 3"):
        gate(slow, {**base, "repeats": 1}, rules)


def test_a_worse_recovery_metric(run):
    config = {
        "problem": "recovery",
        "dataset": {"synthetic": "sparse-signal"},
        "solvers": "omp",
        "trials": 40,
    }
    before = run(config, out="before")
    assert sb.compare(run(config, out="same", set="omp.eps=0.55"), baseline=before).ok
    worse = sb.compare(run(config, out="worse", set="omp.k=2"), baseline=before)
    assert "mean l2_error" in worse.tables["regressions"].rows[0][2]


@pytest.mark.parametrize("name", BASELINES)
def test_our_own_solvers_against_their_baselines(run, name):
    comparison = sb.compare(
        run(ROOT / f"tests/gate/{name}.yaml"), baseline=ROOT / "results/baselines" / name
    )
    assert comparison.ok, comparison.render(table="regressions")


def test_twenty_unchanged_runs_raise_no_alarm(run):
    config, baseline = ROOT / "tests/gate/lasso.yaml", ROOT / "results/baselines/lasso"
    assert all(sb.compare(run(config, force=True), baseline=baseline).ok for _ in range(20))


def test_another_blas_kernel_raises_no_alarm(here):
    environment = {**os.environ, "OPENBLAS_CORETYPE": "Nehalem"}
    cli("run", ROOT / "tests/gate/lasso.yaml", "--no-plot", env=environment)
    assert sb.compare("results/lasso", baseline=ROOT / "results/baselines/lasso").ok


def test_running_out_of_time_is_a_regression_unless_the_baseline_nearly_did(gate):
    base = {"stop": {"seconds": 0.5}}
    assert "reached stop.seconds (500 ms), where the baseline took" in gate({"pause": 0.05}, base)
    slow = {"solvers": [{"s.py:mine": {"pause": 0.01, "name": "s.py:mine"}}], "stop": {"tol": 1e-4}}
    assert gate({"pause": 0.02}, slow, stop={"tol": 1e-4, "seconds": 0.2}) == ""


def test_the_verdict_says_whether_time_was_gated(run):
    results = run(lasso_config(solvers=["ista", "fista"], repeats=3))
    for rules, words in ({}, "time was not gated"), ({"time_reference": "ista"}, "gated for 1"):
        assert words in sb.compare(results, baseline=results, **rules).render(table="regressions")


def test_the_gate_reads_the_accuracy_that_was_asked_for(gate):
    assert "iterations to 1e-2" in gate({"step": 0.5}, {"stop": {"suboptimality": 1e-2}})


@pytest.mark.parametrize("trials", [9, 20, 100])
def test_the_margin_holds_at_any_number_of_trials(run, here, trials):
    write(here / "s.py", """
        import zlib, sparsebench

        def f(problem, wrong=False):
            x = sparsebench.omp(problem.A, problem.y, eps=0).x
            yield x + (wrong and zlib.crc32(problem.y.round(6).tobytes()) % 4 == 0)
    """)  # fmt: skip
    dataset = {"synthetic": "sparse-signal", "k": 2, "sigma": 0}
    config = {"problem": "recovery", "dataset": dataset, "solvers": "s.py:f", "trials": trials}
    before, after = run(config, out="a"), run(config, out="b", set="s.py:f.wrong=true")
    assert 0 < (after.summary.l2_error > 1).mean() < 0.5
    assert "mean l2_error" in sb.compare(after, baseline=before).render(table="regressions")


def test_a_baseline_from_the_first_release_still_gates(run):
    folder = ROOT / "tests/format-1-gate"
    results = run(folder / "lasso.yaml")
    assert "budget" in set(results.summary.status)  # all converged under the old rule
    comparison = sb.compare(results, baseline=folder / "baseline")
    assert comparison.ok, comparison.render(table="regressions")
    worse = run(folder / "lasso.yaml", set="stop.iterations=4")
    assert len(sb.compare(worse, baseline=folder / "baseline").tables["regressions"].rows) > 8
    merged = sb.compare(results, folder / "baseline").tables["ranking"].records()
    assert {row["dataset"] for row in merged} == {"gaussian"}
