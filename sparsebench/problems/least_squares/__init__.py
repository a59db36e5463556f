"""Nonlinear least squares, minimise ½‖r(p)‖², for a user's model and for circles."""

from sparsebench.core.kind import CURVES, Kind
from sparsebench.problems.least_squares.build import DEFAULT_TOL, build_circle, build_model

SOLVERS = {
    "levenberg-marquardt": f"{__name__}.levenberg_marquardt:levenberg_marquardt",
    "gauss-newton": f"{__name__}.gauss_newton:gauss_newton",
    "gradient-descent": f"{__name__}.gradient_descent:gradient_descent",
    "barzilai-borwein": f"{__name__}.gradient_descent:barzilai_borwein",
    "scipy": f"{__name__}.peers:scipy",
}

KINDS = [
    Kind(
        "least-squares",
        "fit a model of your own to a table",
        build_model,
        SOLVERS,
        DEFAULT_TOL,
        has_reference_solver=True,
        cases=f"{__name__}.cases:model_cases",
        takes_test=True,
        code_parameters=("model", "jacobian"),
        column_parameters=("sigma",),
        figures=(*CURVES, "iterations", "fit"),
        more_figures=(),
    ),
    Kind(
        "circle",
        "fit a circle to plane points",
        build_circle,
        SOLVERS,
        DEFAULT_TOL,
        has_reference_solver=True,
        cases=f"{__name__}.cases:circle_cases",
        has_target=False,
        figures=(*CURVES, "iterations", "circles"),
        more_figures=("circle",),
    ),
]
