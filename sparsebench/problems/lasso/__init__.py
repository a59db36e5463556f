"""The Lasso: minimise ½‖Ax - y‖² + λ‖x‖₁."""

from sparsebench.core.problem import Kind
from sparsebench.problems.lasso.problem import build, check

SOLVERS = {
    "working-set": f"{__name__}.working_set:working_set",
    "bilevel": f"{__name__}.bilevel:bilevel",
    "bilevel-gd": f"{__name__}.bilevel:bilevel_gd",
    "ista": f"{__name__}.ista:ista",
    "fista": f"{__name__}.ista:fista",
    "irls": f"{__name__}.irls:irls",
    "lars": f"{__name__}.lars:lars",
    "celer": f"{__name__}.peers:celer",
    "skglm": f"{__name__}.peers:skglm",
    "sklearn": f"{__name__}.peers:sklearn",
}

KINDS = [Kind("lasso", "minimise ½‖Ax - y‖² + λ‖x‖₁", SOLVERS, build, check)]
