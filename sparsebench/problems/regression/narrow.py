"""A few dense columns, solved in one step: their Gram matrix, then the active-set method on it all.

Choosing a working set would take several times as long as this.
"""

import math

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import gram, vectors
from sparsebench.kernels.active_set import Factor, pivot
from sparsebench.kernels.descent import L1 as Terms
from sparsebench.kernels.jit import jit
from sparsebench.problems.regression.certificate import Certificate, certify
from sparsebench.problems.regression.compiled import CompiledDesign
from sparsebench.problems.regression.evaluators import gram_is_reliable
from sparsebench.problems.regression.losses import Squared, SquaredFit
from sparsebench.problems.regression.penalties import L1
from sparsebench.problems.regression.problem import Regression
from sparsebench.problems.regression.subsolvers.hessians import DOUBLE_SHIFT

_ROUNDING = 1e-14  # of a correlation, relative to λ


def is_narrow(problem: Regression) -> bool:
    design, penalty = problem.design, problem.penalty
    suits = isinstance(problem.loss, Squared) and isinstance(penalty, L1)
    has_a_gap = problem.lam > 0 and not penalty.unpenalised_slots
    return (
        design.p <= gram.NARROW
        and design.p <= design.n
        and not design.sparse
        and suits
        and has_a_gap
    )


def solve_narrow(problem: Regression) -> tuple[Array, Certificate] | None:
    """The scaled solution, or None if the Gram matrix has too few digits to certify it."""
    design, penalty, everything = problem.design, problem.penalty, problem.penalty.everything
    assert isinstance(design, CompiledDesign)
    zero = problem.loss.fit_at_zero()
    at_zero = design.correlate(zero.r) if design.is_plain else design.survey(zero.r)
    thresholds = np.empty(design.p)
    thresholds[:] = problem.lam * penalty.weights_of(everything)
    x, c, norms, explained = _solve(
        design.gram(),
        at_zero,
        thresholds,
        penalty.l2,
        not penalty.positive,
        _ROUNDING * problem.lam,
    )
    fit = SquaredFit(max(zero.value - explained, 0.0))
    pressures = penalty.pressures(c, everything)
    found = certify(fit, penalty, problem.lam, everything, x, c, pressures)
    size = math.sqrt(2 * zero.value) + float(norms.dot(np.abs(x)))
    is_reliable = gram_is_reliable(problem, norms, size, found.objective, problem.lam)
    return (x, found) if is_reliable and found.error <= problem.tol else None


@jit
def _solve(
    G: Array, at_zero: Array, thresholds: Array, ridge: float, signed: bool, goal: float
) -> tuple[Array, Array, Array, float]:
    """x, the correlations there, the columns' norms, and how far the loss has fallen."""
    p = len(G)
    x, c, norms, shifted = np.zeros(p), at_zero.copy(), np.empty(p), G.copy()
    for j in range(p):
        shifted[j, j] *= 1 + DOUBLE_SHIFT
        norms[j] = np.sqrt(G[j, j])
    factor = Factor(np.empty((p, p)), np.empty(p, np.int64), 0)
    pivot(shifted, Terms(thresholds, ridge, signed, norms), c, x, goal, factor)
    explained = 0.0
    for j in range(p):
        c[j] = at_zero[j] - vectors.dot(G[j], x)
        explained += 0.5 * x[j] * (at_zero[j] + c[j])
    return x, c, norms, explained
