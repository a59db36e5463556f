"""The shape of a config, for validation and for editors."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from sparsebench.core import limits


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


# The bounds come first: after a validator they would not reach the JSON Schema.
_NUMBER = BeforeValidator(_not_boolean)
Real = Annotated[float, _NUMBER]
NonNegative = Annotated[float, Field(ge=0), _NUMBER]
Positive = Annotated[float, Field(gt=0), _NUMBER]
Natural = Annotated[int, Field(ge=0), _NUMBER]
Count = Annotated[int, Field(ge=1), _NUMBER]
Threads = Annotated[int, Field(ge=1, le=4096), _NUMBER]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class Stop(_Strict):
    tol: NonNegative | None = Field(None, description="Converged at this relative certificate.")
    seconds: Positive = Field(60.0, description="Time limit of one run.")
    iterations: Count = Field(100_000, description="Iteration limit of one run.")
    suboptimality: NonNegative | None = Field(None, description="Also converged at this accuracy.")
    memory_gb: Positive | None = Field(None, description="Memory that one run may add.")


class Range(_Strict):
    """`num` values from `from` to `to`, or else steps of `step`."""

    start: Real = Field(alias="from")
    to: Real
    num: Count | None = None
    step: Positive | None = None
    log: bool = False


class Config(_Strict):
    """A sparsebench experiment. The problem's own parameters may stand at the top level too."""

    problem: str = Field(description="The kind of problem.")
    dataset: list[Any] = Field(min_length=1, description="One dataset, or a list.")
    solvers: list[Any] = Field(min_length=1, description="Names, with or without parameters.")
    grid: dict[str, Any] = Field({}, description="Values to try, in every combination.")
    stop: Stop = Field(default_factory=lambda: Stop.model_validate({}))
    repeats: Count = Field(1, description="Timing repeats on the same data.")
    trials: Count = Field(1, description=f"Draws of new data, at most {limits.TRIALS:,}.")
    seed: Natural = Field(0, description="Seeds the generators.")
    threads: Threads = Field(1, description="Threads for each run.")
    plots: list[str] | None = Field(None, description="Figures; by default the problem's own.")
