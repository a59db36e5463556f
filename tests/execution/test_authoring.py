"""What a solver's author works with: --only, --debug, logged quantities, progress and the cache."""

import json
import subprocess

import pytest

import sparsebench as sb
from sparsebench.execution import memory
from sparsebench.terminal import Progress
from tests.helpers import COMMAND, ISTA, cli, lasso_config, write


def test_only_runs_the_solvers_named_and_keeps_the_others_results(run):
    config = lasso_config(solvers=["ista", "fista", {"irls": {"name": "mine"}}])
    assert list(run(config, only="FISTA").summary.solver) == ["fista"]
    results = run(config, only=["irls"], force=True)
    assert (list(results.summary.solver), run.computed) == (["fista", "mine"], 1)
    with pytest.raises(sb.InputError, match="did you mean 'mine'"):
        run(config, only="mien")


def test_debug_stops_at_a_breakpoint_and_its_times_are_not_reused(here):
    write(
        here / "s.py",
        f"{ISTA}\ndef f(problem):\n    secret = 6 * 7\n    breakpoint()\n    return ista(problem)",
    )
    write(here / "c.yaml", lasso_config(solvers=["s.py:f", "fista"]))
    result = cli("run", "c.yaml", "--only", "f", "--debug", "--no-plot", input="p secret\nc\n")
    assert (result.returncode, "(Pdb) 42" in result.stdout) == (0, True)
    assert [run.status for run in sb.load("results/c").runs] == ["converged"]
    assert "1 computed" in cli("run", "c.yaml", "--only", "fista", "--debug", "--no-plot").stderr
    assert "1 computed" in cli("run", "c.yaml", "--only", "fista", "--no-plot").stderr


def test_under_debug_a_solvers_exception_reaches_the_caller(run, here):
    write(here / "s.py", "def f(problem):\n    yield {}['oops']")
    with pytest.raises(KeyError, match="oops"):
        run(lasso_config(solvers=["s.py:f"]), debug=True)


def test_debug_shows_the_traceback_of_an_error_that_looks_like_bad_input(here):
    write(here / "s.py", "def f(problem):\n    yield open('missing.txt')")
    write(here / "c.yaml", json.dumps(lasso_config(solvers=["s.py:f", "ista"])))
    debugged = subprocess.run([*COMMAND, "run", "c.yaml", "--debug"], capture_output=True)
    assert b"Traceback" in debugged.stderr and b"s.py" in debugged.stderr
    planned = cli("run", "c.yaml", "--dry-run", "--only", "ista").stdout
    assert "Plan: 1 run of" in planned and "s.py" not in planned


def test_logged_quantities_are_stored_and_drawn(run, here):
    write(here / "s.py", f"""{ISTA}
import sparsebench

def pairs(problem):
    for k, x in enumerate(ista(problem), 1):
        yield x, {{"seconds": 1 / k, **({{"even": k}} if k % 2 == 0 else {{}})}}

@sparsebench.callback
def calls(problem, record):
    for x in ista(problem):
        record(x, x=abs(x).max())

def wrong(problem):
    yield np.zeros(problem.size), {{"step": "long"}}
""")  # fmt: skip
    results = run(lasso_config(solvers=["s.py:pairs", "s.py:calls", "s.py:wrong"]), plot=True)
    pairs, calls, wrong = results.runs
    assert list(pairs.trace["log.seconds"]) == pytest.approx(1 / pairs.trace["iteration"])
    assert list(results.traces["log.even"][:4].fillna(0)) == [0, 2, 0, 4]
    assert calls.values["log.x"] == abs(calls.solution).max()
    assert "one real number" in wrong.reason
    assert (results.folder / "figures/logged.png").exists()


def test_progress_names_the_phase_the_solver_and_the_time_left(here):
    write(here / "s.py", """
        import numba, time

        def slow(problem):
            numba.njit(lambda x: x.sum())(problem.y)
            time.sleep(0.2)
            yield [0] * problem.size
    """)  # fmt: skip
    shown, progress = [], Progress(live=False)

    def describe(activity):
        progress.describe(activity)
        shown.append(progress.text())

    config = lasso_config(solvers=["s.py:slow"], repeats=2)
    sb.run(config, plot=False, progress=progress.count, activity=describe)
    for words in ("Reading correlated; 0 of 2", "Finding the optimum", "Compiling s.py:slow"):
        assert any(line.startswith(words) for line in shown), words
    assert any(
        line.startswith("Running s.py:slow; 1 of 2 runs finished, about 0:") for line in shown
    )


def test_times_taken_side_by_side_are_not_reused_by_a_run_that_has_the_machine(run):
    for jobs, computed in (4, 1), (4, 0), (1, 1), (4, 0):
        run(lasso_config(), jobs=jobs)
        assert run.computed == computed


def test_a_run_resumes_under_another_host_name(run, monkeypatch):
    run(lasso_config())
    monkeypatch.setattr("platform.node", lambda: "another")
    run(lasso_config())
    assert run.computed == 0


def test_sparse_solutions_make_a_small_cache_that_git_ignores(run, here):
    dataset = {"synthetic": "sparse-text", "n": 200, "p": 400_000, "density": 1e-4}
    results = run(lasso_config(dataset=dataset, solvers=["working-set"], lam_ratio=0.5, repeats=3))
    assert sum(path.stat().st_size for path in results.folder.rglob("*")) < 1e6
    assert (results.solutions[2] != 0).sum() == results.summary.nonzeros[2] > 0
    assert len(results.solutions[2]) == 400_000
    subprocess.run(["git", "init", "-q"], check=True)
    listed = subprocess.check_output(["git", "status", "--porcelain", "-uall"], text=True)
    assert ("summary.csv" in listed, ".sparsebench" in listed) == (True, False)


@pytest.mark.parametrize(
    ("line", "folder", "names"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "inactive_file")),
        (
            "4:memory:/job/step",
            "memory/job",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_the_memory_guard_reads_the_cgroups_limit(here, line, folder, names):
    limit, used, droppable = names
    write(here / folder / "step" / limit, "max\n")
    write(here / folder / limit, "5000\n")
    write(here / folder / used, "3000\n")
    write(here / folder / "memory.stat", f"anon 2000\n{droppable} 700\n")
    assert memory.available(write(here / "cgroup", f"1:cpu:/\n{line}\n"), here) == 2700
