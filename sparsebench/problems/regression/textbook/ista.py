"""Proximal gradient:  x ← soft(x - τAᵀ(Ax - y), τλ)  with τ = 1/‖A‖₂².

FISTA (Beck & Teboulle 2009) adds momentum, here with the adaptive restart of O'Donoghue & Candès.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from sparsebench.core.arrays import Array, read_only
from sparsebench.core.parameters import Positive
from sparsebench.kernels import columns
from sparsebench.kernels.columns import Columns
from sparsebench.kernels.jit import jit
from sparsebench.problems.regression.compiled import normal_form
from sparsebench.problems.regression.problem import Regression

_LANCZOS_STEPS, _STEPS_PER_CHECK = 400, 8


@jit
def _descent(A: Columns, y: Array, everything: Array, x: Array) -> Array:
    """Aᵀ(y - Ax), at no cost for the zeros in x."""
    r, c = np.empty(len(y)), np.empty(len(x))
    columns.residual(A, y, everything, x, r)
    columns.correlate(A, r, c)
    return c


@jit
def _step(A: Columns, y: Array, everything: Array, x: Array, tau: float, lam: float) -> Array:
    moved = _descent(A, y, everything, x)
    for j in range(len(x)):
        value = x[j] + tau * moved[j]
        moved[j] = value - min(max(value, -tau * lam), tau * lam)
    return moved


@jit
def _extrapolate(x: Array, previous: Array, ahead: Array, t: float, restart: bool) -> float:
    """Set `ahead`, and return the next t."""
    uphill = 0.0
    for j in range(len(x)):
        uphill += (ahead[j] - x[j]) * (x[j] - previous[j])
    t = 1.0 if restart and uphill > 0 else t
    following = 0.5 + math.sqrt(0.25 + t * t)
    for j in range(len(x)):
        ahead[j] = x[j] + (t - 1) / following * (x[j] - previous[j])
    return following


def largest_eigenvalue(product: Callable[[Array], Array], size: int) -> float:
    """Lanczos iteration from a fixed start, until the estimate has settled."""
    v = np.random.default_rng(0).standard_normal(size)
    v, last_v, alphas, betas, estimate = v / math.sqrt(v @ v), v, [], [0.0], 0.0
    for step in range(1, _LANCZOS_STEPS + 1):
        w = product(v) - betas[-1] * last_v
        alphas.append(w @ v)
        w -= alphas[-1] * v
        beta = math.sqrt(w @ w)
        exhausted = beta <= 1e-12 * alphas[0]
        if exhausted or step % _STEPS_PER_CHECK == 0:
            last, estimate = (
                estimate,
                eigvalsh_tridiagonal(alphas, betas[1:], check_finite=False)[-1],
            )
            if exhausted or estimate - last <= 1e-3 * estimate:
                break
        v, last_v = w / beta, v
        betas.append(beta)
    return float(estimate)


def _proximal_step(problem: Regression, step: float) -> Callable[[Array], Array]:
    A, y = normal_form(problem.A, problem.y)
    everything, zeros = np.arange(problem.size), read_only(np.zeros(len(y)))
    lipschitz = largest_eigenvalue(lambda v: _descent(A, zeros, everything, -v), problem.size)
    tau, lam = step / (lipschitz or 1.0), float(problem.lam)
    return lambda x: _step(A, y, everything, x, tau, lam)


def ista(problem: Regression, step: Positive = 1.0) -> Iterator[Array]:
    """Iterative soft thresholding; `step` is a multiple of 1/‖A‖₂²."""
    proximal_step, x = _proximal_step(problem, step), np.zeros(problem.size)
    while True:
        x = proximal_step(x)
        yield x


def fista(problem: Regression, step: Positive = 1.0, restart: bool = True) -> Iterator[Array]:
    """ISTA with momentum, dropped whenever it points uphill if `restart` is set."""
    proximal_step = _proximal_step(problem, step)
    x, ahead, t = np.zeros(problem.size), np.zeros(problem.size), 1.0
    while True:
        previous, x = x, proximal_step(ahead)
        yield x
        t = _extrapolate(x, previous, ahead, t, restart)
