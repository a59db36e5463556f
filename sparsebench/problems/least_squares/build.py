"""The two problems' parameters in a config. The compiled code is imported only to build one."""

from typing import Annotated, Any, cast

from annotated_types import MinLen

from sparsebench.core.problem import Data, Problem

Start = Annotated[list[float], MinLen(1)] | Annotated[dict[str, float], MinLen(1)]


def build_model(
    data: Data, tol: float, solver: str, model: str, start: Start, jacobian: str | None = None
) -> Problem:
    from sparsebench.problems.least_squares.model import ModelFit

    # By now the runner has replaced each `file.py:name` with its function.
    return ModelFit(data, cast(Any, model), cast(Any, jacobian), start, tol)


def build_circle(
    data: Data, tol: float, solver: str, start: tuple[float, float, float] | None = None
) -> Problem:
    from sparsebench.problems.least_squares.circle import Circle

    return Circle(data.A, start, tol)
