"""The two problems' parameters in a config. The compiled code is imported only to build one."""

from typing import Annotated, Any, NotRequired, cast

from annotated_types import MinLen
from typing_extensions import TypedDict

from sparsebench.core.arrays import Array, as_dense
from sparsebench.core.data import Data
from sparsebench.core.parameters import Positive
from sparsebench.core.problem import Problem
from sparsebench.problems.least_squares.losses import LossName

DEFAULT_TOL = 1e-8


class Setting(TypedDict):
    """A parameter's start, with its bounds, or fixed at that value."""

    __pydantic_config__ = {"extra": "forbid"}  # type: ignore[misc]  # noqa: RUF012

    value: float
    min: NotRequired[float]
    max: NotRequired[float]
    fixed: NotRequired[bool]


Start = (
    Annotated[list[float | Setting], MinLen(1)] | Annotated[dict[str, float | Setting], MinLen(1)]
)


def build_model(
    data: Data,
    *,
    model: str,
    start: Start,
    jacobian: str | None = None,
    sigma: Positive | list[Positive] | str | None = None,
    loss: LossName = "linear",
    loss_scale: Positive | None = None,
) -> Problem:
    from sparsebench.problems.least_squares.model import ModelFit
    from sparsebench.problems.least_squares.robust import with_loss
    from sparsebench.problems.least_squares.start import checked_start

    # By now the runner has replaced each `file.py:name` with its function.
    functions = cast(Any, model), cast(Any, jacobian)
    errors = data.value_of("sigma", sigma)
    problem = ModelFit(
        _predictors(data), data.target, errors, *functions, checked_start(start), DEFAULT_TOL,
        data.names,
    )  # fmt: skip
    if data.test is not None:
        problem.held_out = _predictors(data.test), data.test.target
    return with_loss(problem, loss, loss_scale)


def _predictors(data: Data) -> Array:
    predictors = as_dense(data.A)
    return predictors[:, 0] if predictors.shape[1] == 1 else predictors


def build_circle(
    data: Data,
    *,
    start: tuple[float, float, float] | None = None,
    loss: LossName = "linear",
    loss_scale: Positive | None = None,
) -> Problem:
    from sparsebench.problems.least_squares.circle import Circle
    from sparsebench.problems.least_squares.robust import with_loss

    return with_loss(Circle(data.A, start, DEFAULT_TOL), loss, loss_scale)
