"""A kind of problem: all that the runner knows about it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sparsebench.core.data import Data
from sparsebench.core.errors import InputError
from sparsebench.core.parameters import check_options
from sparsebench.core.problem import Problem
from sparsebench.core.tracebacks import describe_error, place_of

Parameters = Mapping[str, Any]
Case = tuple[str, Data, Parameters]  # a small problem, and its name
Draw = Callable[..., Data]  # draw(a generator's name, **its parameters)

CURVES = "convergence", "profile", "scaling"  # the figures that need only an optimum


@dataclass(frozen=True)
class Kind:
    """Each folder of `problems/` lists its own in `KINDS`. A user's class keeps the defaults.

    References are "module:function", so that nothing is imported before it is needed.
    """

    name: str
    summary: str = ""
    # build(data, **parameters); its keywords are the config's parameters. None for a user's class,
    # which only workers load.
    build: Callable[..., Problem] | None = None
    solvers: Mapping[str, str] = field(default_factory=dict)  # references; the first is the default
    default_tol: float = Problem.tol
    has_reference_solver: bool = False  # whether `optimum` is a solve, to be done once for a cell
    cases: str = ""  # a reference to the small problems of `check_solver`

    # Whether data has a y. With None it may have, and a table's last column is y.
    has_target: bool | None = True
    takes_text: bool = False  # whether columns of text become factors and classes
    takes_test: bool = False  # whether rows can be held out

    # The parameters as this solver gets them. Raises InputError if it cannot run with them.
    for_solver: Callable[[str, Parameters], Parameters] = field(default=lambda _, values: values)
    solver_parameters: tuple[str, ...] = ()  # those that a solver's entry may set for itself
    column_parameters: tuple[str, ...] = ()  # those with an entry per row, which may name a column
    code_parameters: tuple[str, ...] = ()  # those that name a function in a user's file

    figures: tuple[str, ...] = CURVES  # drawn by default
    more_figures: tuple[str, ...] = ("iterations", "gap", "gap-iterations")
    # Runs are ranked by the means of these over trials, if there are any. Lower is better.
    trial_metrics: tuple[str, ...] = ()

    def pose(
        self, data: Data, tol: float, parameters: Parameters, own: Callable[..., Any] | None = None
    ) -> Problem:
        """`own` is the user's class, if the kind has no `build`."""
        if self.build is not None:
            problem = self.build(data, **parameters)
        else:
            assert own is not None
            problem = _instance_of(own, data, parameters)
        vars(problem)["tol"] = tol  # a frozen class takes it too
        return problem


def users_kind(name: str, has_target: bool = True) -> Kind:
    return Kind(name, has_target=None if has_target else False, takes_text=True, takes_test=True)


def require_problem_class(own: Any) -> None:
    name = getattr(own, "__name__", "it")
    if not (isinstance(own, type) and issubclass(own, Problem)):
        raise InputError(f"{name} must be a subclass of sparsebench.Problem{place_of(own)}")
    if own.objective is Problem.objective and own.score is Problem.score:
        raise InputError(f"{name} must define objective(self, x){place_of(own)}")
    if own.objective is not Problem.objective and own.score is not Problem.score:
        raise _mistake(own, "defines `score`, which Problem uses itself; rename it")


def _instance_of(own: Callable[..., Any], data: Data, parameters: Parameters) -> Problem:
    checked = check_options(own, parameters, supplied=1) if parameters else {}
    try:
        problem = own(data, **checked)
    except Exception as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{own.__name__} failed: {describe_error(error)}") from error
    for name, value in vars(problem).items():
        if name == "tol" or (callable(getattr(Problem, name, None)) and not callable(value)):
            raise _mistake(own, f"sets `{name}`, which Problem uses itself; rename it")
    _settle_shape(problem)
    return problem


def _settle_shape(problem: Problem) -> None:
    """A class gives either `size` or `shape`, and solvers get both."""
    has_shape = "shape" in vars(problem) or type(problem).shape is not Problem.shape
    given: Any = problem.shape if has_shape else getattr(problem, "size", None)
    lengths = tuple(given) if isinstance(given, tuple | list) else (given,)
    if not all(hasattr(length, "__index__") and length >= 0 for length in lengths):
        raise _mistake(type(problem), "must set `size` or `shape`, of an iterate, in whole numbers")
    vars(problem).update(
        shape=tuple(map(int, lengths)),
        size=int(math.prod(lengths)),
        may_be_reshaped=not has_shape and len(lengths) == 1,
    )


def _mistake(own: Any, what: str) -> InputError:
    return InputError(f"{own.__name__} {what}{place_of(own)}")
