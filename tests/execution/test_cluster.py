"""Dask, on loopback."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest

import sparsebench as sb
from tests.execution.test_isolation import is_gone, wait_until
from tests.helpers import COMMAND, ISTA, lasso_config, without_times, write

LOCAL = ["--host", "127.0.0.1", "--scheduler-file", "scheduler.json", "--no-dashboard"]


class Cluster:
    """A scheduler and its workers, in a folder without the user's files."""

    def __init__(self, folder):
        from distributed import Client

        self.folder, self.workers = folder, []
        self.scheduler = self._start("scheduler", "--port", "0")
        self.client = Client(
            scheduler_file=str(folder / "scheduler.json"), timeout=60, set_as_default=False
        )
        self.address = self.client.scheduler.address

    def _start(self, *words, **variables):
        command = [
            sys.executable,
            "-m",
            "dask",
            *words,
            *LOCAL,
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        variables = {**os.environ, **variables}
        return subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL, env=variables)

    def add_worker(self, **variables):
        self.workers.append(self._start("worker", "--nthreads", "1", "--no-nanny", **variables))
        self.client.wait_for_workers(len(self.workers), timeout=60)

    def close(self):
        with contextlib.suppress(Exception):
            self.client.close(timeout=1)
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()


@pytest.fixture
def cluster(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("cluster"))) as cluster:
        cluster.add_worker(MALLOC_TRIM_THRESHOLD_="65536")  # as Dask's nanny does
        yield cluster


def test_a_dask_cluster_that_loses_a_worker(here, run, cluster):
    cluster.add_worker()
    address, workers = cluster.address, cluster.workers
    write(here / "helper.py", ISTA)
    write(here / "s.py", f"""
        import os, time
        from helper import ista

        def mine(problem):
            if os.path.exists("{here}/hold"):
                open(f"{here}/{{os.getpid()}}.pid", "w").close()
            while os.path.exists("{here}/hold"):
                time.sleep(0.02)
            return ista(problem)
    """)  # fmt: skip
    write(here / "d.csv", "1,2,3\n4,5,7\n2,1,0\n")
    config = lasso_config(
        dataset=[{"file": "d.csv"}, {"synthetic": "gaussian", "n": 9, "p": 5}], lam_ratio=None,
        solvers=["s.py:mine", "working-set"], grid={"lam_ratio": [0.5, 0.2]},
    )  # fmt: skip
    expected = run(write(here / "c.yaml", config), out="local")
    write(here / "hold", "")
    with subprocess.Popen(
        [*COMMAND, "run", "c.yaml", "--no-plot", "--scheduler", address]
    ) as command:
        try:
            wait_until(lambda: len(list(here.glob("*.pid"))) == 2)
            family = [
                child.pid for child in psutil.Process(workers[0].pid).children(recursive=True)
            ]
            os.kill(workers[0].pid, signal.SIGKILL)
            wait_until(lambda: all(map(is_gone, family)))
        finally:
            (here / "hold").unlink()
        assert command.wait(120) == 0
    pd.testing.assert_frame_equal(
        without_times(sb.load("results/c").traces), without_times(expected.traces)
    )


@pytest.fixture
def waiting(here, cluster):
    """A command that has finished its first cell, and whose others wait for a file to go."""
    write(here / "s.py", f"""{ISTA}
import os, time

def mine(problem):
    assert "MALLOC_TRIM_THRESHOLD_" not in os.environ
    while problem.lam > 1 and os.path.exists("{here}/hold"):
        open(f"{here}/{{os.getpid()}}.pid", "w").close()
        time.sleep(0.02)
    return ista(problem)
""")  # fmt: skip
    dataset = {"synthetic": "gaussian", "n": 2000, "p": 20}
    write(
        here / "c.yaml",
        lasso_config(
            dataset=dataset, solvers=["s.py:mine"], lam_ratio=None, grid={"lam": [1, 2, 3, 4]}
        ),
    )
    write(here / "hold", "")
    words = [*COMMAND, "run", "c.yaml", "--no-plot", "--scheduler", cluster.address]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as command:
        wait_until(lambda: list(here.glob("*.pid")))
        yield command
        command.kill()


def test_a_worker_that_arrives_late_gets_work_and_the_data_is_scattered(here, cluster, waiting):
    cluster.add_worker()
    wait_until(lambda: len(list(here.glob("*.pid"))) == 2)
    held = cluster.client.run_on_scheduler(
        lambda dask_scheduler: [
            task.nbytes for task in dask_scheduler.tasks.values() if task.run_spec is None
        ]
    )
    assert len(held) == 1
    (here / "hold").unlink()
    assert waiting.wait(120) == 0


def test_a_late_worker_with_other_code_is_refused(here, cluster, waiting, tmp_path_factory):
    other = tmp_path_factory.mktemp("other")
    shutil.copytree(
        Path(sb.__file__).parent,
        other / "sparsebench",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    write(other / "sparsebench/core/added.py", "")
    (other / "sparsebench/core/added.py").write_text("# edited")
    cluster.add_worker(PYTHONPATH=str(other))
    assert "another version" in waiting.communicate(timeout=60)[1]
    assert waiting.returncode == 2


def test_a_lost_scheduler_is_a_clear_message_and_loses_nothing(here, run, cluster, waiting):
    cluster.scheduler.kill()
    said = waiting.communicate(timeout=90)[1]
    assert (waiting.returncode, "Traceback" in said) == (2, False), said
    assert "lost the Dask scheduler" in said
    (here / "hold").unlink()
    run(here / "c.yaml")
    assert run.computed == 3
