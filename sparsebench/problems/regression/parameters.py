"""A regression's parameters in a config."""

from collections.abc import Callable, Mapping
from typing import Any

from sparsebench.core.data import Data
from sparsebench.core.errors import InputError
from sparsebench.core.parameters import Count, NonNegative
from sparsebench.problems.regression.losses import Loss
from sparsebench.problems.regression.options import Options, pose
from sparsebench.problems.regression.problem import Regression


def check(solver: str, values: Mapping[str, Any]) -> None:
    if ("lam" in values) == ("lam_ratio" in values):
        raise InputError("set exactly one of `lam` and `lam_ratio`, at the top level or in `grid`")


def set_lam(problem: Regression, lam: float | None, lam_ratio: float | None) -> None:
    problem.lam = (lam or 0.0) if lam_ratio is None else lam_ratio * problem.lam_max()


def builder(loss: type[Loss]) -> Callable[..., Regression]:
    """A kind's `build`, whose keywords are the parameters."""

    def build(
        data: Data,
        tol: float,
        solver: str,
        lam: NonNegative | None = None,
        lam_ratio: NonNegative | None = None,
        intercept: bool = False,
        weights: list[NonNegative] | str | None = None,
        penalty_weights: list[NonNegative] | None = None,
        l2: NonNegative = 0.0,
        positive: bool = False,
        groups: Count | list[int | str] | None = None,
        standardize: bool = False,
        x0: list[float] | list[list[float]] | None = None,
    ) -> Regression:
        row_weights = data.value_of("weights", weights)
        labels = (data.groups or None) if groups is None else groups
        options = Options(
            intercept, row_weights, penalty_weights, l2, positive, labels, standardize, x0
        )
        problem = pose(data.A, data.y, loss, options, tol)
        set_lam(problem, lam, lam_ratio)
        return problem

    return build
