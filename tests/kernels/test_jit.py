import ctypes
import os
import resource
import subprocess
import sys

import pytest
from llvmlite import binding

import sparsebench as sb
from sparsebench.kernels import fortran
from tests.helpers import write

HELPER = """
from sparsebench.kernels.jit import helper

@helper
def factor():
    return {}
"""
KERNEL = """
from sparsebench.kernels.jit import jit
from demo.helpers import factor

@jit
def scaled(x):
    return factor() * x

print(scaled(1), len(scaled.stats.cache_hits))
"""


def run_kernel(before=None, **environment):
    command = [sys.executable, "-B", "-c", "import demo.kernel"]
    environment = {**os.environ, **environment}
    return subprocess.check_output(command, text=True, env=environment, preexec_fn=before).split()


def test_the_cache_follows_a_helper_in_another_file(here):
    write(here / "demo/kernel.py", KERNEL)
    write(here / "demo/helpers.py", HELPER.format(2))
    assert [run_kernel(), run_kernel()] == [["2", "0"], ["2", "1"]]
    write(here / "demo/helpers.py", HELPER.format(3))
    assert run_kernel() == ["3", "0"]


def test_no_writable_folder_is_needed(here):
    write(here / "demo/kernel.py", KERNEL)
    write(here / "demo/helpers.py", HELPER.format(2))
    blocked = str(write(here / "demo/__pycache__", "a file, so no folder can be made"))
    assert run_kernel(HOME=blocked, XDG_CACHE_HOME=blocked, NUMBA_CACHE_DIR=blocked) == ["2", "0"]


def test_a_full_disk_costs_only_time(here):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    write(here / "demo/kernel.py", KERNEL)
    write(here / "demo/helpers.py", HELPER.format(2))
    assert run_kernel() == ["2", "0"]
    write(here / "demo/helpers.py", HELPER.format(3))
    assert [run_kernel(fill_disk), run_kernel(), run_kernel()] == [["3", "0"]] * 2 + [["3", "1"]]
    (kept,) = (here / "demo/__pycache__").iterdir()
    kept.write_bytes(kept.read_bytes()[:100])
    assert [run_kernel(), run_kernel()] == [["3", "0"], ["3", "1"]]


def test_racing_processes_each_get_the_code_for_their_own_types(here):
    write(here / "demo/helpers.py", HELPER.format(2))
    kernel = KERNEL.replace("scaled(1)", "scaled(eval(__import__('sys').argv[1]))")
    write(here / "demo/kernel.py", kernel)
    for hits in "01":
        commands = [[sys.executable, "-c", "import demo.kernel", x] for x in ("1", "1.5", "1j")]
        racers = [subprocess.Popen(c, stdout=subprocess.PIPE, text=True) for c in commands]
        printed = [racer.communicate()[0].split() for racer in racers]
        assert printed == [["2", hits], ["3.0", hits], ["2j", hits]]


INTERPRETED = """
import numpy as np, sparsebench as sb
from scipy import sparse

rng = np.random.default_rng(0)
for n, p in (20, 70), (420, 60):
    A, y = rng.standard_normal((n, p)), rng.standard_normal(n)
    for stored in A, np.asfortranarray(A), sparse.csc_matrix(A):
        exact = sb.lars_path(stored, y, lam_min=0.5).x[-1]
        assert np.allclose(sb.lasso(stored, y, 0.5).x, exact, atol=1e-5)
    assert np.allclose(sb.lasso_path(A, y, np.geomspace(1, 0.5, 5)).x[-1], exact, atol=1e-5)
assert sb.lasso(A[:30, :9], y[:30], 1, solver="fista").converged
years = np.vander(np.arange(2000.0, 2020), 3)
assert np.allclose(sb.omp(years, y[:20], k=3).x, sb.lars_path(years, y[:20]).x[-1])
assert sb.omp(A[:20], A[:20, :5], k=1).residual.max() < 1e-9
assert sb.basis_pursuit(A[:20], y[:20]).converged
for solver in "active-set", "wolfe-atwood":
    assert sb.mvee(A[:60, :3], solver=solver).converged
assert np.isclose(sb.fit_circle([(2, 1), (2, -1), (-2, 1), (-2, -1)]).radius, 5**0.5)
assert np.allclose(sb.least_squares(lambda p: np.exp(p) - [1, 2], [1, 1]).x, np.log([1, 2]))
"""


def test_every_solver_runs_without_the_compiler():
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-W", "error", "-c", INTERPRETED], env=environment, check=True)


def test_a_blas_with_64_bit_integers_is_refused():
    def wide_dot(length, x, x_stride, y, y_stride):
        return sum(x[i] * y[i] for i in range(ctypes.c_int64.from_buffer(length).value))

    with pytest.raises(sb.InputError, match="64-bit integers"):
        fortran.require_32_bit_integers(wide_dot)


KERNELS_OF_A_LASSO = """
import sys, numpy as np, sparsebench as sb
from numba.core.dispatcher import Dispatcher

A = np.random.default_rng(0).standard_normal((200, 500))
sb.lasso(A, A[:, 0] + A[::-1, 1], 5)
for module in [module for name, module in sys.modules.items() if name.startswith("sparsebench")]:
    kernels = [value for value in vars(module).values() if isinstance(value, Dispatcher)]
    print(*(kernel.py_func.__module__ for kernel in kernels if kernel.signatures))
"""


def test_a_plain_lasso_compiles_neither_groups_nor_the_logistic_loss():
    output = subprocess.check_output([sys.executable, "-c", KERNELS_OF_A_LASSO], text=True)
    used = {module.rpartition(".")[2] for module in output.split()}
    assert "select" in used
    assert not used & {"block_descent", "task_descent", "logistic", "logistic_path"}


LOOPS_OF_THE_LOGISTIC_LOSS = """
import numpy as np
from sparsebench.kernels.logistic import evaluate

evaluate(np.ones(9), None, np.ones(9), 0.0, np.empty((3, 9)))
print(*evaluate.inspect_llvm().values())
"""


@pytest.mark.skipif(not binding.get_host_cpu_features().get("avx2"), reason="needs wide vectors")
def test_both_loops_of_the_logistic_loss_vectorise(here):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(here)}
    command = [sys.executable, "-c", LOOPS_OF_THE_LOGISTIC_LOSS]
    code = subprocess.check_output(command, text=True, env=environment)
    assert code.count("\nvector.body") >= 2
