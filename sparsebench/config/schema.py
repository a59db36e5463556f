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


class StopOptions(_Strict):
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


def _one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Limits = Annotated[list[Real | None], Field(min_length=2, max_length=2)]
Inches = Annotated[float, Field(ge=1, le=100), _NUMBER]


class FigureOptions(_Strict):
    """How figures look, and what they show."""

    only: Annotated[list[str], BeforeValidator(_one_or_more)] = Field(
        [], description="The solvers to show, in this order."
    )
    cells: dict[str, Any] = Field({}, description="The values to show of `dataset` or a grid key.")
    labels: dict[str, str] = Field({}, description="New names for solvers, datasets and keys.")
    colors: dict[str, str] = Field({}, description="Colours by solver.")
    width: Inches | None = Field(None, description="In inches.")
    height: Inches | None = Field(None, description="In inches.")
    font: str | None = Field(None, description="An installed family, or serif or sans-serif.")
    font_size: Annotated[float, Field(ge=3, le=72), _NUMBER] | None = Field(
        None, description="In points."
    )
    style: str | None = Field(None, description="A Matplotlib style, by name or file.")
    xlim: Limits | None = Field(None, description="The axis's two ends; null leaves one free.")
    ylim: Limits | None = Field(None, description="The axis's two ends; null leaves one free.")
    x: str | None = Field(None, description="The grid key of `scaling`.")
    y: str | None = Field(None, description="time, iterations or memory, for `scaling`.")
    target: Positive | None = Field(
        None, description="The suboptimality that solvers are timed to."
    )


class BenchoptProblem(_Strict):
    benchopt: str = Field(description="The folder of a benchopt benchmark.")
    time_setup: bool = Field(True, description="Whether a solver's `set_objective` is timed.")
    minimize: str = Field("", description="The result to rank by, if it is not called `value`.")
    maximize: str = Field("", description="The same, for one that should be large.")


class Config(_Strict):
    """A sparsebench experiment. The problem's own parameters may stand at the top level too."""

    problem: Any = Field(description="A name, file.py:Class, or {benchopt: FOLDER}.")
    dataset: list[Any] = Field(min_length=1, description="One dataset, or a list.")
    solvers: list[Any] = Field(min_length=1, description="Names, with or without parameters.")
    metrics: list[str] | dict[str, str] = Field(
        [], description="Functions f(problem, x) to record."
    )
    grid: dict[str, Any] = Field({}, description="Values to try, in every combination.")
    stop: StopOptions = Field(default_factory=lambda: StopOptions.model_validate({}))
    repeats: Count = Field(1, description="Timing repeats on the same data.")
    trials: Count = Field(1, description=f"Draws of new data, at most {limits.TRIALS:,}.")
    seed: Natural = Field(0, description="Seeds the generators.")
    threads: Threads = Field(1, description="Threads for each run.")
    plots: list[str] | None = Field(None, description="Figures; by default the problem's own.")
    figure: FigureOptions = Field(default_factory=lambda: FigureOptions.model_validate({}))
