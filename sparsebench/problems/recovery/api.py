"""`omp` and `basis_pursuit`."""

from dataclasses import dataclass
from typing import Any

from sparsebench.core.arrays import (
    Array,
    as_count,
    as_equations,
    as_floats,
    as_matrix,
    as_number,
    as_vector,
    require_finite,
)
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError
from sparsebench.core.solve import MAX_ITERATIONS, SolverChoice, choose, solve, warn_unconverged
from sparsebench.problems.recovery import OWN_SOLVERS
from sparsebench.problems.recovery.omp import pursue
from sparsebench.problems.recovery.problem import Recovery, require_atoms


@dataclass(frozen=True)
class RecoveryResult:
    """For a batch, `residual`, `objective` and `iterations` have an entry per signal."""

    x: Array
    residual: Any  # ‖y - Ax‖
    objective: Any
    converged: bool
    iterations: Any


def omp(
    A: Any, y: Any, *, k: int | None = None, eps: float | None = None, solver: str = "omp"
) -> RecoveryResult:
    """Orthogonal matching pursuit, stopped at `k` atoms or at ‖y - Ax‖ ≤ `eps`, whichever is first.

    A has shape (n, p), and its columns are the atoms. y of shape (n,) gives x of shape (p,), and y
    of shape (n, m) holds m signals and gives x of shape (p, m). The objective is ½‖y - Ax‖², and an
    iteration adds one atom.
    """
    choose(solver, {"omp": OWN_SOLVERS["omp"]})
    if k is None and eps is None:
        raise InputError("give k, the number of atoms, or eps, a bound on the residual's norm")
    y = as_floats(y, "y")
    batch = y.ndim == 2
    signals = as_matrix(y, "y") if batch else as_vector(y, "y")[:, None]
    require_finite(signals, "y")
    A, signals = as_equations(A, signals)
    require_finite(A, "A")
    k, eps = None if k is None else as_count(k, "k"), None if eps is None else as_number(eps, "eps")
    require_atoms(A, k)
    X, residuals, atoms, converged = pursue(A, signals.T, k, eps)
    if not converged:
        warn_unconverged(f"no x meets eps = {eps:g}, and fewer than k atoms are independent")
    if batch:
        return RecoveryResult(X.T, residuals, 0.5 * residuals**2, converged, atoms)
    residual = float(residuals[0])
    return RecoveryResult(X[0], residual, 0.5 * residual**2, converged, int(atoms[0]))


def basis_pursuit(
    A: Any, y: Any, *, eps: float = 0, solver: SolverChoice = "basis-pursuit"
) -> RecoveryResult:
    """Minimise ‖x‖₁ subject to ‖y - Ax‖ ≤ `eps`.

    A has shape (n, p) and y has shape (n,). With `eps` = 0 the equations hold exactly. The result
    has x, of shape (p,); the `residual` ‖y - Ax‖; and the `objective` ‖x‖₁.
    """
    A, y = as_equations(A, as_vector(y, "y"))
    require_finite(A, "A")
    problem = Recovery(Data(A, y), as_number(eps, "eps"), None, 0.0)
    exact = {name: reference for name, reference in OWN_SOLVERS.items() if name != "omp"}
    x, scores, converged, iterations = solve(problem, choose(solver, exact), {}, MAX_ITERATIONS)
    return RecoveryResult(x, scores["residual"], scores["objective"], converged, iterations)
