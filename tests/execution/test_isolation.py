"""Solvers that misbehave, and commands that are interrupted."""

import os
import resource
import signal
import subprocess
import time

import psutil
import pytest

import sparsebench as sb
from tests.helpers import COMMAND, ISTA, cli, lasso_config, snapshot, write

UNRULY = f"""{ISTA}
import ctypes, itertools, os, re, subprocess, sys, time

def unruly(problem, how, after):
    print("chatter")
    yield from itertools.islice(ista(problem), after)
    if how == "raise": raise KeyError("oops")
    if how == "nan": yield np.full(problem.size, np.nan)
    if how == "exit": sys.exit(0)
    if how == "quit": os._exit(3)
    if how == "kill": os.kill(os.getpid(), 9)
    if how == "crash": ctypes.string_at(0)
    if how == "hang": re.match("(a*)*b", "a" * 99)  # holds the GIL
    if how == "allocate": np.ones(10**14)
    if how == "leak":
        hoard = [np.ones(10**7) for _ in range(8)]
        time.sleep(60)

def waits(problem):
    if os.path.exists("hold"):
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"])
        with open("pids.tmp", "w") as file:
            file.write(f"{{os.getpid()}} {{child.pid}}")
        os.rename("pids.tmp", "pids")
        while os.path.exists("hold"):
            time.sleep(0.02)
        child.kill()
    return ista(problem)
"""
OUTCOMES = {
    "raise": ("failed", "KeyError: 'oops' (s.py, line"),
    "nan": ("diverged", "NaN"),
    "exit": ("failed", "SystemExit"),
    "quit": ("failed", "exit status 3"),
    "kill": ("failed", "killed"),
    "crash": ("failed", "signal 11"),
    "hang": ("timeout", "stop.seconds"),
    "allocate": ("failed", "out of memory"),
    "leak": ("failed", "out of memory"),
}


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.usefixtures("start_method")
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_bad_solver_keeps_its_curve_and_stops_nobody(here, jobs):
    write(here / "s.py", UNRULY)
    grid = {"unruly.how": list(OUTCOMES), "unruly.after": [1, 5]}
    stop = {"seconds": 1, "memory_gb": 0.3}
    write(here / "c.yaml", lasso_config(solvers=["s.py:unruly", "ista"], grid=grid, stop=stop))
    result = cli("run", "c.yaml", "--no-plot", "--jobs", jobs)
    assert result.returncode == 1
    assert "chatter" not in result.stdout
    *unruly, honest = sb.load("results/c").runs
    assert honest.status == "converged"
    for run in unruly:
        status, reason = OUTCOMES[run.variant["unruly.how"]]
        assert (run.status, reason in run.reason) == (status, True), run
        assert list(run.trace["objective"]) == pytest.approx(
            honest.trace["objective"][: run.variant["unruly.after"]]
        )
    assert cli("compare", "results/c").returncode == 1


@pytest.fixture
def held(here, start_method):
    """A command that has finished one run, and is in the middle of the next."""
    write(here / "s.py", UNRULY)
    write(here / "hold", "")
    write(here / "c.yaml", lasso_config(solvers=["ista", "s.py:waits"]))
    command = [*COMMAND, "run", "c.yaml", "--no-plot"]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    (here / "scratch").mkdir()
    variables = {**os.environ, "TMPDIR": str(here / "scratch")}
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=restore, env=variables
    ) as process:
        wait_until((here / "pids").exists)
        yield process
        process.kill()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_resumes_and_leaves_no_process(here, held, ending):
    family = [child.pid for child in psutil.Process(held.pid).children(recursive=True)]
    assert set(map(int, (here / "pids").read_text().split())) <= set(family)
    assert len(list((here / "scratch").iterdir())) == 1
    held.send_signal(ending)
    assert "Traceback" not in held.communicate(timeout=30)[1]
    assert held.returncode == (130 if ending == signal.SIGINT else -ending)
    wait_until(lambda: all(map(is_gone, family)))
    assert not list((here / "scratch").iterdir())
    (here / "hold").unlink()
    result = cli("run", "c.yaml", "--no-plot")
    assert (result.returncode, "1 computed, 1 reused" in result.stderr) == (0, True)


def test_two_runs_on_one_folder(here, held):
    second = cli("run", "c.yaml", "--no-plot")
    assert (second.returncode, "another run is using" in second.stderr) == (2, True)
    (here / "hold").unlink()
    assert held.wait(60) == 0
    assert len(sb.load("results/c").runs) == 2


def test_a_full_disk_loses_nothing(here):
    write(here / "c.yaml", lasso_config())
    cli("run", "c.yaml", "--no-plot")
    before, first = snapshot(here / "results"), sb.load("results/c").runs[0].values
    full = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))  # noqa: E731
    result = cli("run", "c.yaml", "--no-plot", "--set", "repeats=100", preexec_fn=full)
    assert (result.returncode, "resumes" in result.stderr) == (2, True)
    assert snapshot(here / "results") == before
    assert cli("run", "c.yaml", "--no-plot", "--set", "repeats=100").returncode == 0
    assert sb.load("results/c").runs[0].values == first


@pytest.mark.usefixtures("start_method")
def test_workers_share_the_data(run, here):
    write(here / "s.py", """
        import numpy as np, psutil

        def footprint(problem):
            problem.A.sum()
            memory = psutil.Process().memory_info()
            yield np.full(problem.size, memory.rss - memory.shared)
    """)  # fmt: skip
    datasets = [{"synthetic": "gaussian", "n": n, "p": 400} for n in (10, 100_000)]
    results = run(lasso_config(dataset=datasets, solvers=["s.py:footprint"], repeats=2), jobs=2)
    held = [x[0] for x in results.solutions]
    assert max(held) - min(held) < 0.4 * 8 * 100_000 * 400


@pytest.mark.usefixtures("start_method")
def test_the_deadline_holds_while_a_solver_is_being_stopped(run, here):
    write(here / "s.py", """
        import time, sparsebench

        def lingers(problem):
            try:
                while True:
                    yield [0] * problem.size
            finally:
                time.sleep(100)

        @sparsebench.callback
        def deaf(problem, record):
            while True:
                try:
                    record([0] * problem.size)
                except BaseException:
                    pass
    """)  # fmt: skip
    results = run(lasso_config(solvers=["s.py:lingers", "s.py:deaf"], stop={"seconds": 0.1}))
    assert [(r.status, len(r.trace["objective"])) for r in results.runs] == [("timeout", 3)] * 2
