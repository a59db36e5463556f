"""Our own solver for a whole path. It is timed as the peers are: afresh at each tolerance."""

import warnings

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.errors import ConvergenceWarning
from sparsebench.core.solver import supports, tolerance_at, tolerances
from sparsebench.problems.regression import FEATURES
from sparsebench.problems.regression.api import lasso_path, logistic_path
from sparsebench.problems.regression.evaluators import own_copy
from sparsebench.problems.regression.losses import Logistic
from sparsebench.problems.regression.path import Grid, PathSolver
from sparsebench.problems.regression.timed_path import RegressionPath


@supports(*FEATURES)
@tolerances
def working_set(problem: RegressionPath, budget: int) -> Array:
    """`lasso_path` or `logistic_path`, at ever tighter tolerances."""
    solve = logistic_path if isinstance(problem.single.loss, Logistic) else lasso_path
    options = {name: getattr(problem, name) for name in problem.features() - {"tasks"}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # that is the problem's to say
        return solve(problem.A, problem.y, problem.lams, tol=tolerance_at(budget), **options).x


def uncertified_path(problem: RegressionPath, tol: float) -> Array:
    """As near to `tol` as one pass along the path gets."""
    single = own_copy(problem.single)
    single.tol = tol
    path = PathSolver(single, Grid(problem.lams, np.full(len(problem.lams), single.l2)))
    path.solve()
    return path.found.whole(np.arange(len(problem.lams)))
