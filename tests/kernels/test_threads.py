import os
import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import sparsebench as sb
from sparsebench.kernels import threads
from tests.problems.test_lasso import regression, relative_gap

FIRST_CALLS = """
import threading
from concurrent.futures import ThreadPoolExecutor
import numpy as np, scipy.linalg, sparsebench as sb
from threadpoolctl import threadpool_info, threadpool_limits

def counts():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

rng = np.random.default_rng(0)
A, y = rng.standard_normal((300, 900)), rng.standard_normal(300)
calls = [
    lambda: sb.lasso(A, y, 20), lambda: sb.lasso(A, y, 20),
    lambda: sb.omp(A, A[:, :9], k=2), lambda: sb.lasso_path(A, y, [30, 20]),
]
before, together = counts(), threading.Barrier(len(calls))

def repeat(call):
    together.wait()
    return all(call().converged for _ in range(20))

with ThreadPoolExecutor() as pool:
    others = pool.map(repeat, calls[1:])
    assert all([repeat(calls[0]), *others])
    assert counts() == before, (counts(), before)
    # Nor has any thread kept the right to change them.
    pool.submit(threadpool_limits, 1).result()
    assert set(counts()) == {1}
"""


def test_first_calls_from_several_threads_leave_blas_as_it_was():
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", FIRST_CALLS], env=environment, check=True, timeout=300)


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
@pytest.mark.parametrize("shape", [(700, 4000), (12_000, 300)])
@pytest.mark.parametrize("order", "CF")
def test_the_lasso_on_two_threads(shape, order, monkeypatch):
    A, y, lam_max = regression(*shape, rho=0.5)
    share, parts = threads.share, []

    def counting(job, bounds):
        parts.append(len(bounds) - 1)
        return share(job, bounds)

    monkeypatch.setattr(threads, "share", counting)
    with threadpool_limits(2):
        x = sb.lasso(np.asarray(A, order=order), y, 0.002 * lam_max).x
    assert max(parts) == 2
    assert relative_gap(A, y, 0.002 * lam_max, x) <= 1.01e-8


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_another_packages_serial_blas_does_not_stop_threading():
    pytest.importorskip("scs")
    threads._blas.cache_clear()
    with threadpool_limits(2), threads.borrowed() as available:
        assert available == 2
