"""The small, awkward regressions that `check_solver` tries."""

from collections.abc import Iterator

import numpy as np

from sparsebench.core.data import Data
from sparsebench.core.kind import Case, Draw


def lasso_cases(draw: Draw) -> Iterator[Case]:
    wide, tall = draw("correlated", n=20, p=40), draw("correlated", n=60, p=15)
    yield "wide", wide, {"lam_ratio": 0.2}
    yield "tall", tall, {"lam_ratio": 0.05}
    yield "sparse", draw("sparse-text", n=40, p=60, density=0.2), {"lam_ratio": 0.2}
    yield "small units", Data(tall.A, 1e-6 * tall.target), {"lam_ratio": 0.1}
    yield (
        "zero and repeated columns",
        Data(tall.A[:, [0, 1, 1, 2]] * [0, 1, 1, 1], tall.y),
        {"lam_ratio": 0.1},
    )
    yield "ties", Data(np.eye(2), np.array([-1.0, -1.0])), {"lam": 0.1}
    yield "nothing to fit", wide, {"lam_ratio": 2.0}
    yield "tasks", draw("multitask", n=30, p=20, tasks=3), {"lam_ratio": 0.1}
    yield from _option_cases(tall)


def logistic_cases(draw: Draw) -> Iterator[Case]:
    wide, tall = draw("two-classes", n=20, p=40), draw("two-classes", n=60, p=15)
    text = draw("sparse-text", n=40, p=60, density=0.2)
    yield "wide", wide, {"lam_ratio": 0.2}
    yield "tall", tall, {"lam_ratio": 0.1}
    yield "sparse", Data(text.A, text.target > np.median(text.target)), {"lam_ratio": 0.2}
    yield "unbalanced", draw("two-classes", n=200, p=10, share=0.03), {"lam_ratio": 0.2}
    yield "nothing to fit", wide, {"lam_ratio": 2.0}
    yield from _option_cases(tall)


def lasso_path_cases(draw: Draw) -> Iterator[Case]:
    return _as_paths(lasso_cases(draw))


def logistic_path_cases(draw: Draw) -> Iterator[Case]:
    return _as_paths(logistic_cases(draw))


def _as_paths(cases: Iterator[Case]) -> Iterator[Case]:
    for name, data, parameters in cases:
        if parameters.get("lam_ratio", 1) < 1 and "x0" not in parameters:
            options = dict(parameters)
            yield name, data, {"num": 5, "lam_min_ratio": options.pop("lam_ratio"), **options}


def _option_cases(data: Data) -> Iterator[Case]:
    """One for each option; a solver is tried only on those that it `supports`."""
    (n, p), rng = data.A.shape, np.random.default_rng(0)
    options = {
        "intercept": True,
        "weights": rng.uniform(0.2, 2, n),
        "penalty_weights": rng.uniform(0.2, 2, p),
        "l2": 5.0,
        "positive": True,
        "groups": rng.integers(p // 3, size=p),
        "standardize": True,
        "x0": rng.standard_normal(p),
    }
    uneven = Data(data.A * np.linspace(0.5, 2, p) + 0.3, data.y)
    for name, value in options.items():
        yield name, uneven, {"lam_ratio": 0.1, name: value}
