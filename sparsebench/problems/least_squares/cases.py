"""The small, awkward fits that `check_solver` tries."""

from collections.abc import Iterator

import numpy as np

from sparsebench.core.data import Data
from sparsebench.core.kind import Case, Draw


def circle_cases(draw: Draw) -> Iterator[Case]:
    yield "whole circle", draw("noisy-arc", degrees=360), {"start": (2.5, 1.5, 2.0)}
    yield "half circle", draw("noisy-arc"), {"start": (2.3, 2.2, 3.1)}


def model_cases(draw: Draw) -> Iterator[Case]:
    x, rng = np.linspace(0, 2, 30), np.random.default_rng(0)
    data = Data(x[:, None], 2 * np.exp(-x) + 0.01 * rng.standard_normal(30))
    yield "decay", data, {"model": lambda x, a, b: a * np.exp(-b * x), "start": [1.0, 0.5]}
