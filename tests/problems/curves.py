"""A seeded battery of everyday curves, from ones or from within a factor of 5 of the truth.

The solver was tuned on even seeds only. Odd seeds are for the figures that are published.
"""

from typing import NamedTuple

import numpy as np
from numpy import exp
from scipy import optimize

# Each family's model; the ranges of its parameters, drawn on a log scale; and where x lies.
FAMILIES = {
    "decay": (lambda x, a, k, c: a * exp(-k * x) + c, [(0.5, 500), (0.05, 8), (0.1, 50)], lambda p: (0, 4 / p[1])),
    "rise": (lambda x, a, b, k: a - b * exp(-k * x), [(2, 200), (1, 100), (0.1, 10)], lambda p: (0, 6 / p[2])),
    "two decays": (lambda x, a, k, b, m: a * exp(-k * x) + b * exp(-m * x), [(2, 20), (1.5, 6), (2, 20), (0.1, 0.4)], lambda p: (0, 2 / p[3])),
    "stretched decay": (lambda x, a, t, b: a * exp(-((x / t) ** b)), [(1, 100), (0.3, 30), (0.5, 2)], lambda p: (0.02 * p[1], 4 * p[1])),
    "gaussian": (lambda x, a, m, s: a * exp(-0.5 * ((x - m) / s) ** 2), [(0.5, 200), (1, 12), (0.4, 2.5)], lambda p: (p[1] - 5 * p[2], p[1] + 4 * p[2])),
    "gaussian on a level": (lambda x, a, m, s, c: a * exp(-0.5 * ((x - m) / s) ** 2) + c, [(2, 50), (2, 8), (0.4, 1.5), (0.2, 20)], lambda p: (0, 10)),
    "lorentzian": (lambda x, a, m, w, c: a / (1 + ((x - m) / w) ** 2) + c, [(1, 100), (2, 18), (0.5, 3), (0.1, 10)], lambda p: (0, 20)),
    "logistic": (lambda x, a, k, m: a / (1 + exp(-k * (x - m))), [(1, 1000), (0.2, 4), (2, 30)], lambda p: (p[2] - 7 / p[1], p[2] + 6 / p[1])),
    "dose response": (lambda x, lo, hi, e, h: lo + (hi - lo) / (1 + (e / x) ** h), [(0.5, 10), (30, 120), (0.3, 50), (0.8, 3)], lambda p: (0.05 * p[2], 6 * p[2])),
    "gompertz": (lambda x, a, b, k: a * exp(-b * exp(-k * x)), [(2, 300), (2, 12), (0.1, 3)], lambda p: (0, 7 / p[2])),
    "saturation": (lambda x, v, k: v * x / (k + x), [(0.1, 500), (0.02, 100)], lambda p: (0.1 * p[1], 8 * p[1])),
    "inhibition": (lambda x, v, k, i: v * x / (k + x + x**2 / i), [(1, 100), (0.2, 3), (5, 40)], lambda p: (0.1 * p[1], 3 * p[2])),
    "power law": (lambda x, a, b, c: a * x**b + c, [(0.1, 30), (0.3, 3), (0.5, 20)], lambda p: (0.5, 30)),
    "shifted power": (lambda x, a, s, b: a * (x + s) ** -b, [(1, 300), (0.3, 5), (0.5, 2.5)], lambda p: (0, 8 * p[1])),
    "arrhenius": (lambda x, a, e: a * exp(-e / x), [(10, 1e4), (300, 3000)], lambda p: (250, 600)),
    "absorption": (lambda x, a, k, m: a * (exp(-k * x) - exp(-m * x)), [(2, 100), (0.05, 0.3), (0.8, 4)], lambda p: (0.1, 3 / p[1])),
}  # fmt: skip


class Curve(NamedTuple):
    family: str
    residual: object
    start: np.ndarray
    truth: np.ndarray

    def is_solved_by(self, cost):
        """Whether the cost is that of the minimum beside the truth, or lower."""
        with np.errstate(all="ignore"):
            best = optimize.least_squares(self.residual, self.truth, ftol=1e-14, xtol=1e-14).cost
        return cost <= best * (1 + 1e-5)


def curve(seed):
    rng = np.random.default_rng(seed)
    family = list(FAMILIES)[seed // 2 % len(FAMILIES)]
    model, ranges, span = FAMILIES[family]
    truth = exp(rng.uniform(*np.log(ranges).T))
    x = np.linspace(*span(truth), rng.integers(20, 120))
    clean = model(x, *truth)
    y = clean + rng.choice([0.002, 0.01, 0.03]) * np.ptp(clean) * rng.standard_normal(len(x))
    near = truth * 5 ** rng.uniform(-1, 1, len(truth))
    return Curve(
        family,
        lambda p: model(x, *p) - y,
        near if rng.random() < 0.5 else np.ones(len(truth)),
        truth,
    )
