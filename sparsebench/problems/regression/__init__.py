"""Penalised regression: a loss of Ax, plus an ℓ₁ penalty."""

from sparsebench.core.problem import Kind
from sparsebench.problems.regression.parameters import build, check

# What a problem can have beyond the plain Lasso. A solver names those that it supports.
FEATURES = ("intercept", "weights", "penalty_weights", "l2", "positive", "standardize", "x0")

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

KINDS = [Kind("lasso", "minimise ½‖Ax - y‖² + λ‖x‖₁", SOLVERS, build, check)]
