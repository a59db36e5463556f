"""Penalised regression: a squared or logistic loss of Ax, plus an ℓ₁ or group penalty."""

from typing import Any

from sparsebench.core.kind import Kind
from sparsebench.problems.regression.losses import Logistic, Squared
from sparsebench.problems.regression.parameters import builder, check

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

_LASSO = "minimise ½‖Ax - y‖² + λ‖x‖₁, also by groups and for several tasks"
_LOGISTIC = "minimise Σ ln(1 + exp(-yᵢaᵢx)) + λ‖x‖₁, also by groups"

_OF_TABLES: dict[str, Any] = {"takes_text": True, "column_parameters": ("weights",)}

KINDS = [
    Kind("lasso", _LASSO, SOLVERS, builder(Squared), check, **_OF_TABLES),
    Kind("logistic", _LOGISTIC, LOGISTIC_SOLVERS, builder(Logistic), check, **_OF_TABLES),
]
