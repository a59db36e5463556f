"""The library's time and memory at one size and at ten times it."""

import sys

from benchmarks.common import process, show
from sparsebench.report.table import duration

# Prints the call's time, and the memory it took as a multiple of its input's.
CALL = """
import time, tracemalloc, numpy as np, sparsebench as sb
from sparsebench.datasets.synthetic import *
from sparsebench.estimators import LassoCV, SparseLogisticRegressionCV
data = {make}
A, y = data.A, data.y
lam = 0 if y is None else abs(A.T @ y).max()
tracemalloc.start(); {call}; tracemalloc.reset_peak(); base = tracemalloc.get_traced_memory()[0]
{call}; used = tracemalloc.get_traced_memory()[1] - base; tracemalloc.stop()
start = time.perf_counter(); {call}
print(time.perf_counter() - start, used / (A.nbytes if hasattr(A, "nbytes") else 12 * A.nnz))
"""
CALLS = [
    ("lasso, dense, n × 300", "correlated(R, n={}, p=300)", "sb.lasso(A, y, 0.02 * lam)", 30_000),
    ("lasso, dense, 300 × p", "correlated(R, n=300, p={})", "sb.lasso(A, y, 0.02 * lam)", 30_000),
    (
        "lasso, sparse, n × 10n, 200 a row",
        "sparse_text(R, n={0}, p=10 * {0}, density=22 / {0})",
        "sb.lasso(A, y, 0.02 * lam)",
        10_000,
    ),
    (
        "lasso, every option, n × 300",
        "correlated(R, n={}, p=300)",
        "sb.lasso(A, y, 0.02 * lam, intercept=True, standardize=True, l2=1, weights=1 + (y > 0))",
        30_000,
    ),
    ("logistic, n × 300", "two_classes(R, n={}, p=300)", "sb.logistic(A, y, 0.02 * lam)", 20_000),
    ("logistic, 300 × p", "two_classes(R, n=300, p={})", "sb.logistic(A, y, 0.02 * lam)", 20_000),
    (
        "logistic, sparse, n × 10n, 200 a row",
        "sparse_text(R, n={0}, p=10 * {0}, density=22 / {0}); data = Data(data.A, np.sign(data.y))",
        "sb.logistic(A, y, 0.02 * lam, intercept=True)",
        10_000,
    ),
    ("groups, n × 300", "grouped(R, n={}, p=300)", "sb.lasso(A, y, 0.02 * lam, groups=5)", 20_000),
    ("groups, 300 × p", "grouped(R, n=300, p={})", "sb.lasso(A, y, 0.02 * lam, groups=5)", 20_000),
    (
        "20 tasks, n × 300",
        "multitask(R, n={}, p=300, tasks=20)",
        "sb.lasso(A, y, 0.1 * lam)",
        20_000,
    ),
    (
        "20 tasks, 300 × p",
        "multitask(R, n=300, p={}, tasks=20)",
        "sb.lasso(A, y, 0.1 * lam)",
        20_000,
    ),
    (
        "lasso_path, 300 × p",
        "correlated(R, n=300, p={})",
        "sb.lasso_path(A, y, lam * np.geomspace(1, 0.02, 50))",
        3000,
    ),
    ("LassoCV, n × 300", "correlated(R, n={}, p=300)", "LassoCV().fit(A, y)", 20_000),
    ("LassoCV, 300 × p", "correlated(R, n=300, p={})", "LassoCV(eps=0.02).fit(A, y)", 4000),
    (
        "SparseLogisticRegressionCV, n × 100",
        "two_classes(R, n={}, p=100)",
        "SparseLogisticRegressionCV().fit(A, y)",
        4000,
    ),
    ("lars_path, 100 × p", "correlated(R, n=100, p={})", "sb.lars_path(A, y)", 3000),
    ("omp, 300 × p", "sparse_signal(R, n=300, p={}, k=30)", "sb.omp(A, y, k=30)", 10_000),
    (
        "basis_pursuit, 300 × p",
        "sparse_signal(R, n=300, p={}, k=15, sigma=0)",
        "sb.basis_pursuit(A, y)",
        10_000,
    ),
    ("fit_circle, m points", "noisy_arc(R, m={}, degrees=70)", "sb.fit_circle(A)", 1_000_000),
    (
        "least_squares, m rows",
        "noisy_arc(R, m={})",
        "sb.least_squares(lambda p: p[2] - np.hypot(*(A - p[:2]).T), [1, 1, 2])",
        30_000,
    ),
    ("mvee, m × 20", "gaussian_cloud(R, m={}, d=20)", "sb.mvee(A)", 100_000),
]

rows = []
for label, make, call, size in CALLS:
    rows.append([label, f"{size:,}"])
    for scaled in (size, 10 * size):
        script = CALL.format(
            make=make.format(scaled).replace("(R", "(np.random.default_rng(3)"), call=call
        )
        _, resident, output = process(sys.executable, "-c", script)
        seconds, share = map(float, output.split())
        rows[-1] += [duration(seconds), f"{share:.2f}"]
    rows[-1].append(resident)
columns = ["call", "size", "time", "memory", "time at 10×", "memory", "process"]
show(
    "Library calls at scale",
    columns,
    rows,
    "Memory is what the call adds, as a multiple of its input.",
)
