"""`check_solver`: the contract of a solver, for the authors of plug-ins to call from their tests."""

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from sparsebench.config import registry
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError, unknown
from sparsebench.core.iterate_log import Status, temporary_log
from sparsebench.core.recorder import Budget, Recorder, Surroundings
from sparsebench.core.solver import import_requirements
from sparsebench.datasets import sources, synthetic

Case = tuple[str, Data, dict[str, Any]]


def _lasso_cases(rng: np.random.Generator) -> Iterator[Case]:
    wide, tall = synthetic.correlated(rng, n=20, p=40), synthetic.correlated(rng, n=60, p=15)
    yield "wide", wide, {"lam_ratio": 0.2}
    yield "tall", tall, {"lam_ratio": 0.05}
    yield "sparse", synthetic.sparse_text(rng, n=40, p=60, density=0.2), {"lam_ratio": 0.2}
    yield "small units", Data(tall.A, 1e-6 * tall.target), {"lam_ratio": 0.1}
    yield (
        "zero and repeated columns",
        Data(tall.A[:, [0, 1, 1, 2]] * [0, 1, 1, 1], tall.y),
        {"lam_ratio": 0.1},
    )
    yield "ties", Data(np.eye(2), np.array([-1.0, -1.0])), {"lam": 0.1}
    yield "nothing to fit", wide, {"lam_ratio": 2.0}
    yield "tasks", synthetic.multitask(rng, n=30, p=20, tasks=3), {"lam_ratio": 0.1}
    yield from _option_cases(rng, tall)


def _logistic_cases(rng: np.random.Generator) -> Iterator[Case]:
    wide, tall = synthetic.two_classes(rng, n=20, p=40), synthetic.two_classes(rng, n=60, p=15)
    text = synthetic.sparse_text(rng, n=40, p=60, density=0.2)
    yield "wide", wide, {"lam_ratio": 0.2}
    yield "tall", tall, {"lam_ratio": 0.1}
    yield "sparse", Data(text.A, text.target > np.median(text.target)), {"lam_ratio": 0.2}
    yield "unbalanced", synthetic.two_classes(rng, n=200, p=10, share=0.03), {"lam_ratio": 0.2}
    yield "nothing to fit", wide, {"lam_ratio": 2.0}
    yield from _option_cases(rng, tall)


def _option_cases(rng: np.random.Generator, data: Data) -> Iterator[Case]:
    """One for each option; a solver is tried only on those that it `supports`."""
    n, p = data.A.shape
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


def _recovery_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield "noisy", synthetic.sparse_signal(rng, k=3), {}
    yield "noiseless", synthetic.sparse_signal(rng, k=3, sigma=0), {}


def _circle_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield "whole circle", synthetic.noisy_arc(rng, degrees=360), {"start": (2.5, 1.5, 2.0)}
    yield "half circle", synthetic.noisy_arc(rng), {"start": (2.3, 2.2, 3.1)}


def _model_cases(rng: np.random.Generator) -> Iterator[Case]:
    x = np.linspace(0, 2, 30)
    data = Data(x[:, None], 2 * np.exp(-x) + 0.01 * rng.standard_normal(30))
    yield "decay", data, {"model": lambda x, a, b: a * np.exp(-b * x), "start": [1.0, 0.5]}


def _ellipsoid_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield "plane", synthetic.plane_cloud(rng), {}
    yield "four dimensions", synthetic.gaussian_cloud(rng, m=200, d=4), {}


_CASES = {
    "lasso": _lasso_cases,
    "logistic": _logistic_cases,
    "recovery": _recovery_cases,
    "circle": _circle_cases,
    "least-squares": _model_cases,
    "ellipsoid": _ellipsoid_cases,
}


def check_solver(
    solver: Callable[..., Any],
    problem: str = "lasso",
    *,
    options: Mapping[str, Any] | None = None,
    tol: float = 1e-6,
    seconds: float = 10.0,
) -> None:
    """Raise AssertionError unless `solver` converges on each of a few small problems.

    It must also leave the problem's arrays alone. It may raise `Skip` for some cases, not all.
    """
    if problem not in _CASES:
        raise InputError(unknown("problem", problem, _CASES))
    import_requirements(solver)
    kind, faults, passed = registry.kinds()[problem], [], 0
    for name, raw, parameters in _CASES[problem](np.random.default_rng(0)):
        data = sources.checked(raw, kind.has_target)
        posed = kind.build(data.protected(), tol, "", **parameters)
        with np.errstate(all="ignore"), temporary_log() as log:
            recorder = Recorder(posed, Budget(seconds), None, Surroundings(log, Status()))
            curve = recorder.run(solver, copy.copy(posed), options or {})
        passed += curve.status == "converged"
        if curve.status not in ("converged", "skipped"):
            last = ", ".join(
                f"{key} {value:.3g}" for key, value in (curve.rows or [{}])[-1].items()
            )
            faults.append(
                f"{name}: {curve.status}: {curve.reason}"
                + (f"; at the end, {last}" if last else "")
            )
    if faults or not passed:
        raise AssertionError("\n".join(faults or ["the solver skipped every case"]))
