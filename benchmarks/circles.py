"""Circle fits, and NIST's nonlinear regressions."""

import os
from pathlib import Path

import circle_fit
import numpy as np
from scipy import optimize

import sparsebench as sb
from benchmarks.common import race, show, versus
from sparsebench.datasets.synthetic import noisy_arc
from sparsebench.problems.least_squares.circle import Circle
from tests.problems import nist_models


def scipy_circle(points, start):
    x, y = points.T.copy()

    def jacobian(p):
        distances = np.hypot(x - p[0], y - p[1])
        return np.column_stack([(x - p[0]) / distances, (y - p[1]) / distances, np.ones(len(x))])

    return optimize.least_squares(
        lambda p: p[2] - np.hypot(x - p[0], y - p[1]), start, jacobian, method="lm"
    ).x


def from_our_start(points):
    """Taubin's fit, by our own code, is on both clocks."""
    return scipy_circle(points, Circle(points, None, 1e-8).initial())


rows = []
for m, name, peer in [
    (6, "circle-fit", circle_fit.standardLSQ),
    (1000, "circle-fit", circle_fit.standardLSQ),
    (1_000_000, "SciPy, from our start", from_our_start),
]:
    points = noisy_arc(np.random.default_rng(0), m=m).A
    np.testing.assert_allclose(sb.fit_circle(points).x, peer(points)[:3], atol=1e-4)
    times = race({"ours": lambda p=points: sb.fit_circle(p), "peer": lambda f=peer, p=points: f(p)})
    rows.append([f"Circle, {m:,} points", name, *versus(*times.values())])

folder = Path(os.environ["SPARSEBENCH_DATA"]).parent / "nist-strd"
problems = [nist_models.read(folder, name) for name in nist_models.MODELS]
starts = [
    (residual, start, certified) for residual, both, certified, _ in problems for start in both
]
tightest = {"method": "lm", "ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15, "max_nfev": 100_000}


def solved(fit, **options):
    with np.errstate(all="ignore"):
        return sum(
            np.allclose(fit(r, x, **options).x, best, rtol=1e-4, atol=0) for r, x, best in starts
        )


calls = {
    "ours": lambda: solved(sb.least_squares),
    "peer": lambda: solved(optimize.least_squares, **tightest),
}
rows.append(["NIST's 54 starts", "SciPy at its tightest", *versus(*race(calls).values())])
show(
    "Least squares",
    ["task", "peer", "ours", "its time", "ratio"],
    rows,
    f"Starts solved to four digits: ours {calls['ours']()}; SciPy {solved(optimize.least_squares)} "
    f"by default and {calls['peer']()} at its tightest.",
)
