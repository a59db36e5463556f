"""A kind of problem: all that the runner knows about it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sparsebench.core.problem import Problem


@dataclass(frozen=True)
class Kind:
    """A kind of problem. Each folder of `problems/` lists its own in `KINDS`."""

    name: str
    summary: str
    # "module:function" references, so that nothing is imported before it is needed.
    solvers: Mapping[str, str]
    # build(data, tol, solver name, **parameters); its keywords are the config's parameters.
    build: Callable[..., Problem]
    # check(solver name, parameters) raises InputError for a combination that cannot run.
    check: Callable[[str, Mapping[str, Any]], None] = field(default=lambda solver, values: None)
    has_target: bool = True  # whether the last column of a table is y
    takes_text: bool = False  # whether columns of text become factors and classes
    # Parameters that have an entry per row, and may name a column.
    column_parameters: tuple[str, ...] = ()
    default_tol: float = 1e-10
    # Parameters that name a function in a user's file.
    code_parameters: tuple[str, ...] = ()
    # Set for problems judged by statistics over trials and not by convergence to an optimum.
    # A solver's entry may then override the problem's parameters. Lower is better.
    trial_metrics: tuple[str, ...] = ()
