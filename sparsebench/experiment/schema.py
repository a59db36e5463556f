"""The shape of a config, for validation and for editors."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from sparsebench.core import limits


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Whole = Annotated[int, BeforeValidator(_not_boolean)]
Real = Annotated[float, BeforeValidator(_not_boolean)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class Stop(_Strict):
    tol: Real | None = Field(None, ge=0, description="Converged at this relative certificate.")
    seconds: Real = Field(60.0, gt=0, description="Time limit of one run.")
    iterations: Whole = Field(100_000, ge=1, description="Iteration limit of one run.")
    suboptimality: Real | None = Field(None, ge=0, description="Also converged at this accuracy.")
    memory_gb: Real | None = Field(None, gt=0, description="Memory that one run may add.")


class Range(_Strict):
    """`num` values from `from` to `to`, or else steps of `step`."""

    start: Real = Field(alias="from")
    to: Real
    num: Whole | None = Field(None, ge=1)
    step: Real | None = Field(None, gt=0)
    log: bool = False


class Config(_Strict):
    """A sparsebench experiment. The problem's own parameters may stand at the top level too."""

    problem: str = Field(description="The kind of problem.")
    dataset: list[Any] = Field(min_length=1, description="One dataset, or a list.")
    solvers: list[Any] = Field(min_length=1, description="Names, with or without parameters.")
    grid: dict[str, Any] = Field({}, description="Values to try, in every combination.")
    stop: Stop = Field(default_factory=lambda: Stop.model_validate({}))
    repeats: Whole = Field(1, ge=1, description="Timing repeats on the same data.")
    trials: Whole = Field(1, ge=1, description=f"Draws of new data, at most {limits.TRIALS:,}.")
    seed: Whole = Field(0, ge=0, description="Seeds the generators.")
    threads: Whole = Field(1, ge=1, le=4096, description="Threads for each run.")
    plots: list[str] | None = Field(None, description="Figures; by default the problem's own.")
