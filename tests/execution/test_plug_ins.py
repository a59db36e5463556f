"""No solver can touch another, gain from an earlier call, or outlive a change to its files."""

import py_compile
import shutil
import subprocess
import sys

import numpy as np
import pytest

import sparsebench as sb
from tests.helpers import ISTA, lasso_config, write

pytestmark = pytest.mark.usefixtures("start_method")
needs_a_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def test_a_solver_that_changes_the_data_or_a_library_harms_only_itself(run, here):
    write(here / "s.py", f"""{ISTA}
from scipy.linalg.blas import daxpy

def vandal(problem):
    daxpy(problem.y, problem.y, a=-0.5)
    return ista(problem)

def patcher(problem):
    np.sign = np.zeros_like
    return ista(problem)
""")  # fmt: skip
    solvers = ["s.py:vandal", "s.py:patcher", "s.py:ista", "fista"]
    results = run(lasso_config(solvers=solvers, repeats=2, stop={"iterations": 2000}))
    assert list(results.summary.status) == ["budget", "budget", "converged", "converged"] * 2
    assert results.summary.objective[2] == pytest.approx(results.summary.optimum[2])
    assert (
        results.summary.objective[0]
        == results.summary.objective[4]
        > 1.1 * results.summary.optimum[0]
    )


KEEPERS = """
import functools, numpy as np, sparsebench
KEPT, last, buffer = {}, None, np.zeros(30)

class Holder:
    x = None

def steps(problem, x):
    A, y = problem.A, problem.y
    x, tau = np.zeros(problem.size) if x is None else x, 1 / np.linalg.norm(A, 2) ** 2
    while True:
        x = x - tau * A.T @ (A @ x - y)
        x = np.sign(x) * np.maximum(abs(x) - tau * problem.lam, 0)
        yield x

@functools.cache
def memo(size):
    return [None]

def keeper(problem, where, default=[None]):
    global last
    if where == "helper":
        import late
    found = {
        "dict": KEPT.get("x"), "global": last, "array": buffer.copy(), "class": Holder.x,
        "attribute": getattr(keeper, "x", None), "cache": memo(30)[0], "default": default[0],
        "helper": where == "helper" and late.x,
    }.get(where)
    for x in steps(problem, found):
        KEPT["x"] = last = Holder.x = keeper.x = memo(30)[0] = default[0] = buffer[:] = x
        if where == "helper":
            late.x = x
        yield x

@sparsebench.restarts()
def restarted(problem, budget, keeps):
    for _, x in zip(range(budget), steps(problem, KEPT.get("x") if keeps else None)):
        KEPT["x"] = x
    return x

def on_disk(problem):
    import os
    for x in steps(problem, np.load("x.npy") if os.path.exists("x.npy") else None):
        np.save("x.npy", x)
        yield x
"""


def test_nothing_kept_from_a_warm_up_or_another_run_gives_a_head_start(run, here):
    write(here / "s.py", KEEPERS)
    write(here / "late.py", "x = None")
    places = [
        "nowhere",
        "dict",
        "global",
        "array",
        "class",
        "attribute",
        "cache",
        "default",
        "helper",
    ]
    grid = {"keeper.where": places, "restarted.keeps": [False, True]}
    summary = run(
        lasso_config(solvers=["s.py:keeper", "s.py:restarted"], grid=grid, repeats=2)
    ).summary
    assert set(summary.status) == {"converged"}
    assert list(summary.groupby("solver").iteration.nunique()) == [1, 1]


def test_repeats_that_differ_are_reported_and_the_slowest_counts(run, here):
    write(here / "s.py", KEEPERS)
    results = run(lasso_config(solvers=["s.py:on_disk", "ista"], repeats=3))
    rows = {row["solver"]: row for row in sb.compare(results).tables["ranking"].records()}
    assert (rows["s.py:on_disk"]["status"], rows["ista"]["status"]) == (
        "converged; repeats differ",
        "converged",
    )
    assert rows["s.py:on_disk"]["time to 1e-8"] == rows["s.py:on_disk"]["time to 1e-8 max"]


def build_library(here, value):
    write(here / "value.c", f"double value(void) {{ return {value}; }}")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "libvalue.so", "value.c"], check=True)


@pytest.mark.parametrize(
    ("body", "change"),
    [
        pytest.param(
            "import ctypes; f = ctypes.CDLL('./libvalue.so').value; f.restype = ctypes.c_double; v = f()",
            build_library,
            marks=needs_a_compiler,
        ),
        (
            "import importlib.util as u; s = u.spec_from_file_location('h', 'far/h.py');"
            " m = u.module_from_spec(s); s.loader.exec_module(m); v = m.V",
            lambda here, value: write(here / "far/h.py", f"V = {value}"),
        ),
        (
            "import numpy; v = numpy.loadtxt('v.txt')",
            lambda here, value: write(here / "v.txt", str(value)),
        ),
    ],
    ids=["library", "helper", "data"],
)
def test_a_run_is_repeated_when_a_file_that_it_used_changes(run, here, body, change):
    write(here / "s.py", f"def f(problem):\n    {body}\n    yield [v] * problem.size")
    for value, computed in (1, 1), (1, 0), (2, 1):
        if computed:
            change(here, value)
        assert (run(lasso_config(solvers=["s.py:f"])).solutions[0][0], run.computed) == (
            value,
            computed,
        )


def test_users_bytecode_is_neither_trusted_nor_deleted(run, here):
    write(here / "s.py", "import helper\ndef f(problem):\n    yield [helper.V] * problem.size")
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    compiled = here / py_compile.compile(
        write(here / "helper.py", "V = 1"), invalidation_mode=unchecked
    )
    before = compiled.read_bytes()
    write(here / "helper.py", "V = 2")
    assert run(lasso_config(solvers=["s.py:f"])).solutions[0][0] == 2
    assert compiled.read_bytes() == before


def test_a_models_helper_moves_the_reference_too(run, here):
    write(here / "m.py", "import helper\nf = lambda x, a: a * x + helper.V")
    config = {
        "problem": "least-squares",
        "solvers": "gauss-newton",
        "model": "m.py:f",
        "start": [1],
    }
    for value, cost in (0, 0.0), (1, 0.1):
        write(here / "helper.py", f"V = {value}")
        summary = run({**config, "dataset": {"points": [[1, 2], [2, 4]]}}).summary
        assert summary.optimum[0] == pytest.approx(cost, abs=1e-12)


def test_openmp_and_other_thread_pools_at_import(run, here):
    write(here / "s.py", f"""{ISTA}
import numba, scipy.io

@numba.njit(parallel=True)
def total(x):
    return x.sum()

total(np.ones(1000))
scipy.io.mmwrite("m.mtx", np.eye(2))

def mine(problem):
    assert numba.get_num_threads() == 2 and total(np.ones(9)) == 9
    return ista(problem)
""")  # fmt: skip
    run(lasso_config(solvers=["working-set"]))  # so that the fork server has imported Numba
    (result,) = run(lasso_config(solvers=["s.py:mine"], threads=2)).runs
    assert (result.status, result.reason) == ("converged", "")


BUSY_CALLER = """
import threading, numpy as np, scipy.io, sparsebench
from sklearn.cluster import KMeans

def multiply():
    while True:
        np.ones((300, 300)) @ np.ones((300, 300))

KMeans(2).fit(np.random.rand(500, 3))
scipy.io.mmwrite("m.mtx", np.eye(2))
threading.Thread(target=multiply, daemon=True).start()
config = dict(problem="lasso", dataset={"synthetic": "gaussian"}, lam_ratio=0.1, threads=2)
results = sparsebench.run({**config, "solvers": ["working-set", "sklearn"]}, plot=False)
print(*results.summary.status, flush=True)
__import__("os")._exit(0)
"""


def test_a_caller_with_threads_and_thread_pools(here, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    printed = subprocess.check_output([sys.executable, "-c", BUSY_CALLER], text=True, timeout=200)
    assert printed.split() == ["converged", "converged"]


def test_an_error_in_a_library_names_the_users_line_and_keeps_the_traceback(run, here):
    write(
        here / "s.py",
        "import numpy as np\ndef f(problem):\n    yield np.linalg.solve(np.ones((2, 2)), [1, 2])",
    )
    results = run(lasso_config(solvers=["s.py:f"]))
    assert results.runs[0].reason == "LinAlgError: Singular matrix (s.py, line 3)"
    assert "_linalg.py" in (results.folder / "tracebacks.txt").read_text()
    assert not (run(lasso_config()).folder / "tracebacks.txt").exists()


def test_no_users_code_runs_in_the_calling_process(run, here):
    write(
        here / "s.py",
        f"{ISTA}\nimport os\nos.environ['TOUCHED'] = 'yes'\nmake = lambda: (np.eye(2), [1, 2])",
    )
    results = run(lasso_config(solvers=["s.py:ista"], dataset={"synthetic": "s.py:make"}))
    assert (results.runs[0].status, "TOUCHED" in __import__("os").environ) == ("converged", False)


def test_each_run_records_the_memory_that_it_added(run, here):
    write(
        here / "s.py",
        "import numpy as np\ndef f(problem, mb):\n    np.ones(mb * 125_000)\n    yield np.zeros(30)",
    )
    summary = run(lasso_config(solvers=["s.py:f"], grid={"f.mb": [200, 0, 80]})).summary
    np.testing.assert_allclose(summary.memory_mb, [200, 0, 80], atol=5)
