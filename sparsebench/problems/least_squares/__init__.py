"""Nonlinear least squares, minimise ½‖r(p)‖², for a user's model and for circles."""

from sparsebench.core.kind import Kind
from sparsebench.problems.least_squares.build import build_circle, build_model

SOLVERS = {
    "levenberg-marquardt": f"{__name__}.levenberg_marquardt:levenberg_marquardt",
    "gauss-newton": f"{__name__}.gauss_newton:gauss_newton",
    "gradient-descent": f"{__name__}.gradient_descent:gradient_descent",
    "barzilai-borwein": f"{__name__}.gradient_descent:barzilai_borwein",
    "scipy": f"{__name__}.peers:scipy",
}
DEFAULT_TOL = 1e-8

KINDS = [
    Kind(
        "least-squares",
        "fit a model of your own to a table",
        SOLVERS,
        build_model,
        default_tol=DEFAULT_TOL,
        code_parameters=("model", "jacobian"),
        column_parameters=("sigma",),
    ),
    Kind(
        "circle",
        "fit a circle to plane points",
        SOLVERS,
        build_circle,
        has_target=False,
        default_tol=DEFAULT_TOL,
    ),
]
