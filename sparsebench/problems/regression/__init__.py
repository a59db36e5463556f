"""Penalised regression: a squared or logistic loss of Ax, plus an ℓ₁ or group penalty."""

from typing import Any

from sparsebench.core.kind import CURVES, Kind
from sparsebench.problems.regression.losses import Logistic, Squared
from sparsebench.problems.regression.parameters import (
    builder,
    path_builder,
    with_one_grid,
    with_one_lam,
)

# What a problem can have beyond the plain Lasso. A solver names those that it supports.
FEATURES = (
"intercept", "weights", "penalty_weights", "l2", "positive", "standardize", "x0", "groups", "tasks",
)  # fmt: skip

SOLVERS = {
    "working-set": f"{__name__}.default:working_set",
    "bilevel": f"{__name__}.textbook.bilevel:bilevel",
    "bilevel-gd": f"{__name__}.textbook.bilevel:bilevel_gd",
    "ista": f"{__name__}.textbook.ista:ista",
    "fista": f"{__name__}.textbook.ista:fista",
    "irls": f"{__name__}.textbook.irls:irls",
    "lars": f"{__name__}.lars.solver:lars",
    "celer": f"{__name__}.peers:celer",
    "skglm": f"{__name__}.peers:skglm",
    "sklearn": f"{__name__}.peers:sklearn",
}

LOGISTIC_SOLVERS = {
    "working-set": SOLVERS["working-set"],
    "ista": SOLVERS["ista"],
    "fista": SOLVERS["fista"],
    "celer": f"{__name__}.logistic_peers:celer",
    "skglm": f"{__name__}.logistic_peers:skglm",
    "sklearn": f"{__name__}.logistic_peers:sklearn",
    "liblinear": f"{__name__}.logistic_peers:liblinear",
}

_OUR_PATH = {"working-set": f"{__name__}.path_solvers:working_set"}
_PATH_PEERS = f"{__name__}.path_peers"

_SHARED: dict[str, Any] = {
    "has_reference_solver": True,
    "takes_text": True,
    "takes_test": True,
    "column_parameters": ("weights",),
}
_AT_ONE_LAM: dict[str, Any] = {
    **_SHARED,
    "for_solver": with_one_lam,
    "figures": (*CURVES, "solution"),
    "more_figures": ("iterations", "gap", "gap-iterations", "trajectories"),
}
_ALONG_A_PATH: dict[str, Any] = {
    **_SHARED,
    "for_solver": with_one_grid,
    "figures": (*CURVES, "path"),
}

KINDS = [
    Kind(
        "lasso",
        "minimise ½‖Ax - y‖² + λ‖x‖₁",
        builder(Squared),
        SOLVERS,
        cases=f"{__name__}.cases:lasso_cases",
        **_AT_ONE_LAM,
    ),
    Kind(
        "logistic",
        "minimise Σ ln(1 + exp(-yᵢaᵢx)) + λ‖x‖₁",
        builder(Logistic),
        LOGISTIC_SOLVERS,
        cases=f"{__name__}.cases:logistic_cases",
        **_AT_ONE_LAM,
    ),
    Kind(
        "lasso-path",
        "solve the Lasso at every λ of a grid",
        path_builder(Squared),
        {**_OUR_PATH, "celer": f"{_PATH_PEERS}:celer", "sklearn": f"{_PATH_PEERS}:sklearn"},
        cases=f"{__name__}.cases:lasso_path_cases",
        **_ALONG_A_PATH,
    ),
    Kind(
        "logistic-path",
        "solve sparse logistic regression at every λ of a grid",
        path_builder(Logistic),
        {**_OUR_PATH, "celer": f"{_PATH_PEERS}:celer_logistic"},
        cases=f"{__name__}.cases:logistic_path_cases",
        **_ALONG_A_PATH,
    ),
]
