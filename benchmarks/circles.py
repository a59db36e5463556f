"""Circle fits."""

import circle_fit
import numpy as np
from scipy import optimize

import sparsebench as sb
from benchmarks.common import race, show, versus
from sparsebench.datasets.synthetic import noisy_arc
from sparsebench.problems.least_squares.circle import Circle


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

show("Circles", ["task", "peer", "ours", "its time", "ratio"], rows)
