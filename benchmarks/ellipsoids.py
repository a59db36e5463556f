"""`mvee` against Wolfe-Atwood in plain NumPy, and against a conic solver."""

import statistics

import cvxpy as cp
import numpy as np

import sparsebench as sb
from benchmarks import plain
from benchmarks.common import race, show, versus
from sparsebench.datasets import synthetic
from sparsebench.report.table import duration


def conic(points):
    m, d = points.shape
    root, shift = cp.Variable((d, d), PSD=True), cp.Variable((1, d))
    inside = cp.norm(points @ root + np.ones((m, 1)) @ shift, axis=1) <= 1
    return cp.Problem(cp.Maximize(cp.log_det(root)), [inside]).solve(solver="CLARABEL")


rows, ratios = [], []
for name, m, d in [
    ("gaussian-cloud", 1000, 2), ("gaussian-cloud", 100_000, 3), ("gaussian-cloud", 1000, 10),
    ("gaussian-cloud", 100_000, 10), ("heavy-tailed", 20_000, 20), ("gaussian-cloud", 20_000, 50),
    ("heavy-tailed", 5000, 100), ("gaussian-cloud", 10_000, 100),
]:  # fmt: skip
    points = synthetic.GENERATORS[name](np.random.default_rng(0), m=m, d=d).A
    assert abs(plain.wolfe_atwood(points, 1e-7) - sb.mvee(points).objective) < 1e-5
    times = race(
        {"ours": lambda p=points: sb.mvee(p), "plain": lambda p=points: plain.wolfe_atwood(p, 1e-7)}
    )
    ratios.append(times["plain"] / times["ours"])
    cvxpy = duration(race({"": lambda p=points: conic(p)}, 0)[""]) if m <= 1000 else ""
    rows.append([name, f"{m:,}", d, *versus(*times.values()), cvxpy])

shell = synthetic.thin_shell(np.random.default_rng(0), m=5000, d=10).A
show(
    "Enclosing ellipsoids",
    ["points", "m", "d", "ours", "Wolfe-Atwood", "ratio", "cvxpy"],
    rows,
    f"Geometric mean {statistics.geometric_mean(ratios):.1f}, least {min(ratios):.1f}. A thin shell "
    f"of 5,000 points in 10 dimensions takes {duration(race({'': lambda: sb.mvee(shell)})[''])}.",
)
