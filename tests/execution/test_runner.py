import json

import numpy as np
import pandas as pd
import pytest

import sparsebench as sb
from sparsebench.execution.local import Local
from sparsebench.testing import check_solver
from tests.helpers import ISTA, SMALL, cli, lasso_config, snapshot, without_times, write


def test_the_result_files(run, here):
    grid = {"lam_ratio": [0.5, 0.1], "bilevel.memory": [3, 9]}
    results = run(
        lasso_config(solvers=["ista", "bilevel", "celer"], lam_ratio=None, grid=grid, repeats=2)
    )
    summary, traces = results.summary, pd.read_csv(here / "results/lasso/traces.csv")
    assert list(traces)[:10] == [
        "dataset", "lam_ratio", "bilevel.memory", "solver", "repeat", "trial", "iteration", "seconds",
        "objective", "gap",
    ]  # fmt: skip
    assert list(summary.solver[:8]) == ["ista", "bilevel", "bilevel", "celer"] * 2  # interleaved
    assert set(summary.status) == {"converged"}
    assert set(summary.form[summary.solver == "celer"]) == {"restarts"}
    assert (summary.optimum_gap < 1e-12 * summary.optimum).all()
    np.testing.assert_allclose(summary.objective, summary.optimum, rtol=1e-9)
    np.testing.assert_allclose(traces.groupby("run").objective.last(), summary.objective)
    assert [np.count_nonzero(x) for x in sb.load(results.folder).solutions] == list(
        summary.nonzeros
    )
    manifest = json.loads((results.folder / "manifest.json").read_text())
    assert (manifest["format_version"], manifest["data"][0]["shape"]) == (1, [20, 30])
    assert {pool["num_threads"] for pool in manifest["blas"]} == {1}
    assert str(here) not in json.dumps(manifest)


def test_threads_are_pinned_in_every_blas(run, here):
    write(here / "s.py", """
        import scipy.linalg, threadpoolctl

        def report(problem):
            raise RuntimeError({pool["num_threads"] for pool in threadpoolctl.threadpool_info()})
            yield
    """)  # fmt: skip
    assert "{2}" in run(lasso_config(solvers=["s.py:report"], threads=2)).runs[0].reason


def test_sparse_data_stays_sparse_and_read_only(run, here):
    write(here / "s.py", """
        def vandal(problem):
            assert problem.A.format == "csc"
            problem.A.data[:] = 0
            yield
    """)  # fmt: skip
    dataset = {
        "synthetic": "sparse-text",
        "n": 50,
        "p": 200,
        "density": 0.05,
        "preprocess": "normalize",
    }
    vandal, honest = run(lasso_config(dataset=dataset, solvers=["s.py:vandal", "fista"])).runs
    assert ("read-only" in vandal.reason, honest.status) == (True, "converged")


def test_numbers_do_not_depend_on_how_the_work_is_run(run, here, monkeypatch):
    write(
        here / "s.py",
        "import numpy as np\ndef lucky(problem):\n    yield np.random.rand(problem.size)",
    )
    config = {
        "problem": "recovery", "dataset": {"synthetic": "sparse-signal"}, "trials": 5, "lam": 0.2,
        "solvers": ["omp", "fista", "s.py:lucky"], "grid": {"dataset.k": [2, 6]},
    }  # fmt: skip
    plain = run(config, out="a")
    monkeypatch.setattr(Local, "wave_bytes", 30_000)
    pd.testing.assert_frame_equal(
        without_times(plain.traces), without_times(run(config, out="b", jobs=2).traces)
    )
    alone = run({**config, "solvers": ["fista"], "grid": {"dataset.k": [6]}}, out="c").summary
    assert list(alone.l2_error) == list(
        plain.summary.query("solver == 'fista' and `dataset.k` == 6").l2_error
    )
    assert alone.l2_error.nunique() == 5
    assert not set(run({**config, "seed": 1}, out="d").summary.instance) & set(
        plain.summary.instance
    )


def test_only_what_is_new_is_run(run):
    config = lasso_config(lam_ratio=None, grid={"lam_ratio": [0.5]})
    first = run(config).summary
    assert (run(config).summary.equals(first), run.computed) == (True, 0)
    for change, new in [
        ({"solvers": ["fista", "ista"]}, 1),
        ({"grid": {"lam_ratio": [0.3, 0.5]}}, 1),
        ({"repeats": 3}, 2),
        ({"plots": ["gap"]}, 0),
        ({"threads": 2}, 1),
        ({"seed": 1}, 1),
        ({"stop": {"tol": 1e-5}}, 1),
        ({"solvers": [{"ista": {"step": 0.9}}]}, 1),
        ({}, 0),
    ]:
        run({**config, **change})
        assert run.computed == new, change
    run(config, force=True)
    assert run.computed == 1


def test_another_machine_or_library_version_runs_again(run, monkeypatch):
    from sparsebench.execution import machine as environment

    run(lasso_config())
    for name in "_cpu", "_version_of":
        monkeypatch.setattr(environment, name, lambda *_: "other")
        run(lasso_config())
        assert run.computed == 1


@pytest.mark.parametrize(
    "importing",
    [
        "from tools.steps import STEP",
        "STEP = __import__('importlib').import_module('helper').STEP",
        "import sys; sys.path.append('tools'); from steps import STEP",
    ],
)
def test_editing_a_helper_runs_again(run, here, importing):
    write(here / "tools/steps.py", "from helper import STEP")
    write(
        here / "s.py",
        f"{ISTA}\ndef mine(problem):\n    {importing}\n    return ista(problem, STEP)",
    )
    iterations = []
    for step in (1.0, 1.0, 0.5):
        write(here / "helper.py", f"STEP = {step}")
        iterations.append(run(lasso_config(solvers=["s.py:mine"])).runs[0].values["iteration"])
        assert run.computed == (len(iterations) != 2)
    assert iterations[0] == iterations[1] < iterations[2]


def test_editing_the_data_runs_again(run, here):
    write(
        here / "make.py",
        "import numpy as np\ndef table():\n    return np.ones((1, 1)), np.loadtxt('y.txt', ndmin=1)",
    )
    config = lasso_config(
        dataset=[{"file": "d.svm"}, {"synthetic": "make.py:table"}], lam_ratio=None, lam=1
    )
    for y in (3, 4):
        write(here / "d.svm", f"{y} 1:1")
        write(here / "y.txt", str(y))
        assert [x[0] for x in run(config).solutions] == [y - 1, y - 1]


def test_failures_are_never_reused(run, here):
    write(
        here / "s.py",
        f"{ISTA}\ndef flaky(problem):\n    open('needed').close()\n    return ista(problem)",
    )
    config = lasso_config(solvers=["s.py:flaky"])
    assert run(config).runs[0].status == "failed"
    write(here / "needed", "")
    assert run(config).runs[0].status == "converged"


def test_a_damaged_cache_or_result_file_heals(run):
    folder = run(lasso_config()).folder
    (folder / ".sparsebench/runs.sqlite").write_bytes(b"rubbish" * 999)
    (folder / "summary.csv").write_text("rubbish\n1\n")
    with pytest.raises(sb.InputError, match="damaged"):
        sb.load(folder)
    assert run(lasso_config()).runs[0].status == "converged"


def test_another_experiments_results_are_safe(run, here):
    run(write(here / "a/c.yaml", lasso_config()))
    before = snapshot(here / "results")
    with pytest.raises(sb.InputError, match="another experiment"):
        run(write(here / "b/c.yaml", lasso_config(seed=1)), force=True)
    assert snapshot(here / "results") == before


def test_files_that_it_did_not_write_are_safe(run, here):
    write(here / "theirs/summary.csv", "mine")
    with pytest.raises(sb.InputError, match="not written by sparsebench"):
        run(lasso_config(), out="theirs", force=True)
    kept = [write(here / "out" / name, "mine") for name in ("notes.txt", "figures/gap.png")]
    run(lasso_config(plots=["gap", "solution"]), out="out", plot=True)
    kept.append(write(here / "out/report.html", "mine"))
    run(lasso_config(), out="out", force=True)
    assert [path.read_text() for path in kept] == ["mine"] * 3
    assert [path.name for path in (here / "out/figures").iterdir()] == [
        "gap.png"
    ]  # ours were stale


def test_bad_input_exits_2_and_leaves_earlier_results(here):
    write(here / "d.csv", "a,y\n1,2\n")
    write(here / "c.yaml", lasso_config(dataset=[SMALL, {"file": "d.csv"}]))
    assert cli("run", "c.yaml", "--no-plot").returncode == 0
    before = snapshot(here / "results")
    write(here / "d.csv", "a,y\n1,2\n3,\n")
    result = cli("run", "c.yaml", "--force")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.splitlines() == [
        "d.csv: the target is the last column, y",
        "Error: d.csv, row 3, column 2 (y): the value is missing; "
        "if this line is not data, set `skip: [3]`",
    ]
    assert snapshot(here / "results") == before


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            {
                "problem": "circle",
                "solvers": "scipy",
                "dataset": {"points": [[1, 3], [2, 5], [4, 9]]},
            },
            "collinear",
        ),
        (
            {
                "problem": "ellipsoid",
                "solvers": "active-set",
                "dataset": {"points": [[1, 3], [2, 5]]},
            },
            "1 of 2",
        ),
        (
            {
                "problem": "recovery",
                "solvers": "omp",
                "dataset": {"points": [[1, 3], [1, 5]]},
                "eps": 0.1,
            },
            "no x meets",
        ),
        ({"problem": "recovery", "solvers": "irls", "dataset": SMALL}, "`lam`"),
    ],
)
def test_a_problem_with_no_solution_is_bad_input(run, config, message):
    with pytest.raises(sb.InputError, match=message):
        run(config)


@pytest.mark.parametrize(
    ("definition", "start", "names"),
    [
        ("(x, a, b):\n    return a * x + b", [1, 1], ["a", "b"]),
        ("(x, a, b):\n    return a * x + b", {"b": 1, "a": 1}, ["a", "b"]),
        ("(x, p):\n    return p[0] * x + p[1]", [1, 1], ["p1", "p2"]),
        ("(p, x):\n    return p[0] * x + p[1]", {"slope": 1, "level": 1}, ["slope", "level"]),
    ],
)
def test_forms_of_a_model(run, here, definition, start, names):
    write(here / "m.py", f"def line{definition}")
    config = {
        "problem": "least-squares",
        "solvers": "gauss-newton",
        "model": "m.py:line",
        "start": start,
    }
    values = run({**config, "dataset": {"points": [[0, 1], [1, 2], [2, 4]]}}).runs[0].values
    assert [values[f"fit.{name}"] for name in names] == pytest.approx([1.5, 5 / 6])
    assert values[f"stderr.{names[0]}"] == pytest.approx(12**-0.5)


def test_plug_ins_from_entry_points(run, here, monkeypatch):
    write(
        here / "site/extra.py",
        f"{ISTA}\ndef noise(rng, n=5):\n    return rng.random((n, 3)), rng.random(n)",
    )
    write(here / "site/extra-1.dist-info/METADATA", "Name: extra\nVersion: 1\n")
    points = (
        "[sparsebench.solvers]\nmy-ista = extra:ista\n[sparsebench.datasets]\nnoise = extra:noise\n"
    )
    write(here / "site/extra-1.dist-info/entry_points.txt", points)
    monkeypatch.syspath_prepend(here / "site")
    results = run(
        lasso_config(solvers=["my-ista"], dataset={"synthetic": "noise", "n": 9}, trials=2)
    )
    assert [r.status for r in results.runs] == ["converged"] * 2
    assert "my-ista" in [row[0] for row in sb.catalogue()["solvers"].rows]


def test_a_missing_package_skips_its_solver(run, here):
    write(
        here / "s.py",
        "import sparsebench\n@sparsebench.requires('absent')\ndef f(problem):\n    yield",
    )
    results = run(lasso_config(solvers=["s.py:f", "ista"]))
    assert [(r.status, r.reason[:16]) for r in results.runs] == [
        ("skipped", "needs the absent"),
        ("converged", ""),
    ]
    assert not results.failures


@pytest.mark.parametrize("problem", ["lasso", "recovery", "circle", "least-squares", "ellipsoid"])
def test_check_solver(problem):
    from sparsebench.config.registry import kinds
    from sparsebench.core.imports import resolve

    check_solver(resolve(next(iter(kinds()[problem].solvers.values()))), problem)
    with pytest.raises(AssertionError, match="stalled"):
        check_solver(lambda problem: iter([np.ones(problem.size)]), problem)


def test_each_plug_in_gets_its_own_helper(run, here):
    for folder, value in ("a", 1.0), ("b", 2.0):
        write(here / folder / "helper.py", f"VALUE = {value}")
        write(
            here / folder / "m.py",
            "def f(problem):\n    import helper\n    yield [helper.VALUE] * problem.size",
        )
    results = run(lasso_config(solvers=["a/m.py:f", "b/m.py:f"], repeats=2))
    assert [x[0] for x in results.solutions] == [1, 2, 1, 2]


def test_a_helper_reached_through_sys_path(run, here):
    write(here / "solvers/m.py", """
        import pathlib, sys
        sys.path.insert(0, str(pathlib.Path(__file__).parents[1] / "lib" / "deep"))
        import common

        def f(problem):
            yield [common.VALUE] * problem.size
    """)  # fmt: skip
    for value, computed in (1, 1), (1, 0), (2, 1):
        write(here / "lib/deep/common.py", f"VALUE = {value}")
        assert (run(lasso_config(solvers=["solvers/m.py:f"])).solutions[0][0], run.computed) == (
            value,
            computed,
        )


def test_results_do_not_change_under_a_later_run(run):
    first, second = (run(lasso_config(), set=f"ista.step={step}") for step in (1, 0.5))
    assert first.summary.iteration[0] < second.summary.iteration[0]
    assert not sb.compare(second, baseline=first).ok


def test_a_run_that_never_finished_gives_no_claim_on_files(run, here):
    write(here / "d.csv", "a,y\n1,x\n")
    with pytest.raises(sb.InputError):
        run(config := lasso_config(dataset={"file": "d.csv"}), out="out")
    write(here / "d.csv", "a,y\n1,2\n")
    write(here / "out/summary.csv", "mine")
    with pytest.raises(sb.InputError, match="not written by sparsebench"):
        run(config, out="out")


def test_figures_for_a_paper_are_kept(run):
    a, b = run(lasso_config(), out="a"), run(lasso_config(seed=1), out="b")
    paths = [sb.plot(results, kinds="gap", format="pdf", out="a")[0] for results in (a, b, b)]
    run(lasso_config(repeats=2), out="a")
    assert [path.name for path in paths] == ["gap.pdf", "gap (2).pdf", "gap (2).pdf"]
    assert all(path.exists() for path in paths)


def test_a_models_jacobian_and_edits(run, here):
    model = "import numpy\nf = lambda x, a, b: a * x + {}\nJ = lambda x, a, b: numpy.c_[x, x**0]"
    config = {
        "problem": "least-squares", "solvers": "levenberg-marquardt", "model": "m.py:f",
        "start": {"b": 0, "a": 1}, "dataset": {"points": [[0, 1], [1, 2], [2, 4]]},
    }  # fmt: skip
    write(here / "m.py", model.format("b"))
    before = run({**config, "jacobian": "m.py:J"})
    assert (before.runs[0].status, before.runs[0].values["fit.a"]) == (
        "converged",
        pytest.approx(1.5),
    )
    before = run(config)
    write(here / "m.py", model.format("b * x**2"))
    with pytest.raises(sb.InputError, match="different problems"):
        sb.compare(run(config), baseline=before)
    with pytest.raises(sb.InputError, match="column for b"):
        run({**config, "jacobian": "m.py:J"})


def test_k_atoms_are_not_just_any_answer(run, here):
    write(here / "s.py", "def f(problem, value):\n    yield [value] * problem.size")
    config = {"problem": "recovery", "dataset": {"synthetic": "sparse-signal"}, "k": 3}
    results = run({**config, "solvers": ["omp", "s.py:f"], "grid": {"f.value": [0, 1]}})
    assert list(results.summary.status) == ["converged", "stalled", "stalled"]


def test_a_repeat_times_only_the_restarts_that_decide_a_target(run, here):
    write(here / "s.py", f"""{ISTA}
import sparsebench

@sparsebench.restarts()
def counted(problem, budget):
    with open("calls", "a") as log:
        log.write(f"{{budget}} ")
    return next(x for step, x in enumerate(ista(problem), 1) if step == budget)
""")  # fmt: skip
    config = lasso_config(solvers=["s.py:counted"], repeats=3)
    results = run(config)
    first, second, third = (list(r.trace["iteration"]) for r in results.runs)
    assert second == third
    assert len(second) == 4 < len(first)
    assert [int(call) for call in (here / "calls").read_text().split()][-8:] == 2 * second
    assert without_times(run(config, out="b", jobs=3).traces).equals(without_times(results.traces))
