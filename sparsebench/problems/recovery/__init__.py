"""Sparse recovery: find a sparse x with ‖y - Ax‖ ≤ ε, and measure it against the truth."""

from sparsebench.core.kind import Kind
from sparsebench.problems import regression
from sparsebench.problems.recovery.problem import build, for_solver

OWN_SOLVERS = {
    "omp": f"{__name__}.omp:omp",
    "lars": f"{__name__}.basis_pursuit:lars",
    "basis-pursuit": f"{__name__}.basis_pursuit:basis_pursuit",
}

KINDS = [
    Kind(
        "recovery",
        "find a sparse x with ‖y - Ax‖ ≤ ε, or by the Lasso at a given λ",
        build,
        {**OWN_SOLVERS, **{n: s for n, s in regression.SOLVERS.items() if n not in OWN_SOLVERS}},
        cases=f"{__name__}.cases:cases",
        for_solver=for_solver,
        solver_parameters=("eps", "k", "lam", "lam_ratio"),
        figures=(
            "metrics",
            "lambda-error",
            "stems",
            "lambda-path",
            "objective",
            "phase-transition",
        ),
        more_figures=("scaling",),
        trial_metrics=("l2_error", "support_distance"),
    )
]
