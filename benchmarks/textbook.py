"""The textbook solvers against plain NumPy versions, over the same number of iterations."""

import warnings

import numpy as np

import sparsebench as sb
from benchmarks import plain
from benchmarks.common import race, show, versus
from sparsebench.datasets import synthetic

warnings.simplefilter("ignore", sb.ConvergenceWarning)
rng, rows = np.random.default_rng(7), []


def compare(solver, size, ours, theirs):
    steps = ours().iterations
    times = race({"ours": ours, "plain": lambda: theirs(steps)}, 0.5)
    rows.append([solver, size, steps, *versus(*times.values())])


def lasso(solver, n, p, most, theirs):
    data = synthetic.correlated(rng, n=n, p=p)
    problem = data.A, data.y, 0.05 * np.abs(data.A.T @ data.y).max()
    compare(
        solver, f"{n:,} × {p:,}", lambda: sb.lasso(*problem, solver=solver, max_iterations=most),
        lambda steps: theirs(*problem, steps),
    )  # fmt: skip


def circle(solver, m):
    points, start = synthetic.noisy_arc(rng, m=m).A, np.array([2.4, 2.2, 3.1])
    options = {} if solver == "gauss-newton" else {"step": 0.5 / m}
    compare(
        solver, f"{m:,} points", lambda: sb.fit_circle(points, start=start, solver=solver, **options),
        lambda steps: plain.circle(points, start, steps, solver),
    )  # fmt: skip


def ellipsoid(solver, m, d):
    points, away = synthetic.gaussian_cloud(rng, m=m, d=d).A, solver == "wolfe-atwood"
    compare(
        solver, f"{m:,} × {d}", lambda: sb.mvee(points, solver=solver, max_iterations=2000),
        lambda steps: plain.wolfe_atwood(points, 1e-7, steps, away),
    )  # fmt: skip


for n, p in (40, 120), (400, 1200):
    lasso("ista", n, p, 1000, lambda *arguments: plain.proximal_gradient(*arguments, False))
    lasso("fista", n, p, 1000, lambda *arguments: plain.proximal_gradient(*arguments, True))
    lasso("irls", n, p, 50, plain.irls)
    lasso("bilevel-gd", n, p, 200, plain.bilevel_gd)
for m in (30, 100_000):
    for solver in ("gradient-descent", "barzilai-borwein", "gauss-newton"):
        circle(solver, m)
for m, d in (500, 4), (20_000, 25):
    for solver in ("frank-wolfe", "wolfe-atwood"):
        ellipsoid(solver, m, d)
show(
    "Textbook solvers",
    ["solver", "size", "iterations", "ours", "plain NumPy", "ratio"],
    sorted(rows, key=lambda row: row[0]),
)
