"""A regression's parameters in a config. A `build` function's keywords are those parameters."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

import numpy as np
from annotated_types import MinLen

from sparsebench.core import limits
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError
from sparsebench.core.parameters import Count, Fraction, NonNegative
from sparsebench.core.problem import Problem
from sparsebench.problems.regression.held_out import HeldOut
from sparsebench.problems.regression.losses import Logistic, Loss
from sparsebench.problems.regression.options import Options, pose, two_classes
from sparsebench.problems.regression.problem import GRID_POINTS, Regression
from sparsebench.problems.regression.timed_path import RegressionPath

RowWeights = list[NonNegative] | str | None
GroupLabels = Count | list[int | str] | None


def with_one_lam(solver: str, values: Mapping[str, Any]) -> Mapping[str, Any]:
    if ("lam" in values) == ("lam_ratio" in values):
        raise InputError("set exactly one of `lam` and `lam_ratio`, at the top level or in `grid`")
    return values


def with_one_grid(solver: str, values: Mapping[str, Any]) -> Mapping[str, Any]:
    if "lams" in values and values.keys() & {"num", "lam_min_ratio"}:
        raise InputError("set either `lams`, or `num` and `lam_min_ratio`")
    return values


def set_lam(problem: Regression, lam: float | None, lam_ratio: float | None) -> None:
    problem.lam = (lam or 0.0) if lam_ratio is None else lam_ratio * problem.lam_max()


def _posed(data: Data, loss: type[Loss], options: Options) -> Regression:
    """The options may leave the weights and the groups to the data."""
    if data.test is not None and isinstance(options.weights, list):
        raise InputError("with `test`, `weights` must name a column, so that it is split too")
    weights = data.value_of("weights", options.weights)
    groups = (data.groups or None) if options.groups is None else options.groups
    problem = pose(
        data.A, data.y, loss, options._replace(weights=weights, groups=groups), Problem.tol
    )
    if (test := data.test) is not None:
        y = test.y if loss is not Logistic else _signs(test.target, two_classes(data.y)[0])
        assert y is not None
        weights = test.value_of("weights", options.weights)
        problem.held_out = HeldOut(test.A, y, weights, np.arange(len(y)), loss is Logistic)
    return problem


def _signs(y: Any, classes: Any) -> Any:
    if not np.isin(y, classes).all():
        raise InputError("the test rows have a class that the rows to fit do not have")
    return np.where(y == classes[1], 1.0, -1.0)


def builder(loss: type[Loss]) -> Callable[..., Regression]:
    def build(
        data: Data,
        *,
        lam: NonNegative | None = None,
        lam_ratio: NonNegative | None = None,
        intercept: bool = False,
        weights: RowWeights = None,
        penalty_weights: list[NonNegative] | None = None,
        l2: NonNegative = 0.0,
        positive: bool = False,
        groups: GroupLabels = None,
        standardize: bool = False,
        x0: list[float] | list[list[float]] | None = None,
    ) -> Regression:
        options = Options(
            intercept, weights, penalty_weights, l2, positive, groups, standardize, x0
        )
        problem = _posed(data, loss, options)
        set_lam(problem, lam, lam_ratio)
        return problem

    return build


def path_builder(loss: type[Loss]) -> Callable[..., RegressionPath]:
    def build(
        data: Data,
        *,
        lams: Annotated[list[NonNegative], MinLen(1)] | None = None,
        num: Count = GRID_POINTS,
        lam_min_ratio: Fraction | None = None,
        intercept: bool = False,
        weights: RowWeights = None,
        penalty_weights: list[NonNegative] | None = None,
        l2: NonNegative = 0.0,
        positive: bool = False,
        groups: GroupLabels = None,
        standardize: bool = False,
    ) -> RegressionPath:
        options = Options(intercept, weights, penalty_weights, l2, positive, groups, standardize)
        single = _posed(data, loss, options)
        count = num if lams is None else len(lams)
        limits.require_dense(count * single.size, "the path", "ask for fewer values of λ")
        if lams is not None:
            return RegressionPath(single, np.sort(lams)[::-1].copy())
        ratios = np.geomspace(1, lam_min_ratio or single.grid_depth, num)
        return RegressionPath(single, single.lam_max() * ratios)

    return build
