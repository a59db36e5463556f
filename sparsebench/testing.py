"""`check_solver`: the contract of a solver, for the authors of plug-ins to call from their tests."""

import copy
import functools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sparsebench.config import code, registry
from sparsebench.core.curve import Curve
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError, unknown
from sparsebench.core.imports import resolve
from sparsebench.core.iterate_log import Status, temporary_log
from sparsebench.core.kind import Case, Draw, Kind, require_problem_class, users_kind
from sparsebench.core.problem import Problem
from sparsebench.core.recorder import Budget, Recorder, Surroundings
from sparsebench.core.solver import import_requirements
from sparsebench.datasets import sources, synthetic
from sparsebench.execution.plug_ins import PlugIns

_SEARCH_CALLS = 5000  # of the objective, in looking for a better point
_LENIENCE = 100  # a run that has settled may be this many tolerances from the minimum


def check_solver(
    solver: Callable[..., Any],
    problem: str | type[Problem] = "lasso",
    *,
    options: Mapping[str, Any] | None = None,
    tol: float = 1e-6,
    seconds: float = 10.0,
    parameters: Mapping[str, Any] | None = None,
    data: Any = None,
) -> None:
    """Raise AssertionError unless `solver` converges on each of a few small problems.

    It must also leave the problem's arrays alone. It may raise `Skip` for some cases, not all.

    problem: a name as in a config, or your own subclass of `Problem`.
    options: the solver's keywords.
    parameters: the problem's keywords, which replace those of each case.
    data: a `Data` or a pair (A, y) to use in place of the small cases, or a list of them.
    """
    kind, own = _kind_of(problem)
    import_requirements(solver)
    faults, passed = [], 0
    for name, raw, values in _cases(kind, data):
        checked = sources.checked(raw, kind.has_target).protected()
        posed = kind.pose(checked, tol, {**values, **(parameters or {})}, own)
        optimum = None if kind.has_reference_solver else posed.optimum()
        with np.errstate(all="ignore"), temporary_log() as log:
            recorder = Recorder(posed, Budget(seconds), optimum, Surroundings(log, Status()))
            curve = recorder.run(solver, copy.copy(posed), options or {})
            fault = _fault(posed, curve)
        passed += curve.status == "converged"
        faults += [f"{name}: {fault}"] if fault else []
    if faults or not passed:
        raise AssertionError("\n".join(faults or ["the solver skipped every case"]))


def _kind_of(problem: Any) -> tuple[Kind, Any]:
    """With the user's class, if it is one."""
    if isinstance(problem, str):
        if problem in registry.kinds():
            return registry.kinds()[problem], None
        installed = registry.installed(registry.PROBLEM_GROUP)
        if code.is_file_reference(problem):
            problem = PlugIns().function(code.from_file(problem, Path()))
        elif problem in installed:
            problem = resolve(installed[problem])
        else:
            raise InputError(unknown("problem", problem, [*registry.kinds(), *installed]))
    require_problem_class(problem)
    return users_kind(problem.__name__, problem.has_target), problem


def _cases(kind: Kind, data: Any) -> Iterator[Case]:
    if data is not None:
        listed = data if isinstance(data, list) else [data]
        return ((f"dataset {number}", given, {}) for number, given in enumerate(listed, 1))
    draw = functools.partial(_draw, np.random.default_rng(0))
    return (resolve(kind.cases) if kind.cases else _general_cases)(draw)


def _draw(rng: np.random.Generator, generator: str, **parameters: Any) -> Data:
    return synthetic.GENERATORS[generator](rng, **parameters)


def _general_cases(draw: Draw) -> Iterator[Case]:
    yield "tall", draw("correlated", n=60, p=15), {}
    yield "independent columns", draw("gaussian", n=40, p=5, k=2), {}


def _fault(problem: Problem, curve: Curve) -> str:
    if curve.status not in ("converged", "skipped"):
        row = (curve.rows or [{}])[-1]
        last = ", ".join(f"{key} {value:.3g}" for key, value in row.items() if value == value)
        return f"{curve.status}: {curve.reason}" + (f"; at the end, {last}" if last else "")
    if curve.claimed_error is None or curve.x is None or "gap" in curve.rows[-1]:
        return ""
    # Nothing certifies this point, so an independent method tries to improve on it.
    from scipy.optimize import minimize

    shape, reached = curve.x.shape, curve.rows[-1]["objective"]
    found = minimize(
        lambda x: problem.objective(x.reshape(shape)),
        curve.x.ravel(),
        method="Powell",
        options={"maxfev": _SEARCH_CALLS, "ftol": problem.tol},
    ).fun
    if reached - found > _LENIENCE * problem.tol * problem.scale_at(reached):
        return (
            f"it stopped at the objective {reached:.9g}, but a search from there found {found:.9g}"
        )
    return ""
