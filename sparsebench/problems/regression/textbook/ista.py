"""Proximal gradient:  x ← soft(x - τAᵀ(Ax - y), τλ)  with τ = 1/‖A‖₂².

FISTA (Beck & Teboulle 2009) adds momentum, here with the adaptive restart of O'Donoghue & Candès.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from sparsebench.core.arrays import Array, read_only
from sparsebench.core.parameters import Positive
from sparsebench.core.solver import supports
from sparsebench.kernels import columns
from sparsebench.kernels.columns import Columns
from sparsebench.kernels.jit import jit
from sparsebench.problems.regression import FEATURES
from sparsebench.problems.regression.compiled import CompiledDesign, gram_pays
from sparsebench.problems.regression.design import EVERY
from sparsebench.problems.regression.evaluators import own_copy
from sparsebench.problems.regression.losses import Loss, Squared
from sparsebench.problems.regression.penalties import L1
from sparsebench.problems.regression.problem import Regression

_LANCZOS_STEPS = 400
_STEPS_PER_CHECK = 8
_SETTLED = 1e-3  # the relative growth of the estimate between two checks
_BREAKDOWN = 1e-12  # a β this small, relative to the first α, ends the Krylov space


@jit
def _descent(A: Columns, y: Array, everything: Array, x: Array) -> Array:
    """Aᵀ(y - Ax), at no cost for the zeros in x."""
    r, c = np.empty(len(y)), np.empty(len(x))
    columns.residual(A, y, everything, x, r)
    columns.correlate(A, r, c)
    return c


@jit
def _shrink(x: Array, c: Array, tau: float, thresholds: Array, l2: float, positive: bool) -> Array:
    """The proximal step for the ℓ₁ penalty, written into c."""
    for j in range(len(x)):
        value, level = x[j] + tau * c[j], tau * thresholds[j]
        kept = max(value - level, 0.0) if positive else value - min(max(value, -level), level)
        c[j] = kept / (1 + tau * l2)
    return c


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
    v = v / math.sqrt(v @ v)
    last_v = v  # any vector, since the first β is 0
    alphas, betas = [], [0.0]  # the tridiagonal matrix
    estimate = 0.0
    for step in range(1, _LANCZOS_STEPS + 1):
        w = product(v) - betas[-1] * last_v
        alphas.append(w @ v)
        w -= alphas[-1] * v
        beta = math.sqrt(w @ w)
        exhausted = beta <= _BREAKDOWN * alphas[0]
        if exhausted or step % _STEPS_PER_CHECK == 0:
            last = estimate
            estimate = eigvalsh_tridiagonal(alphas, betas[1:], check_finite=False)[-1]
            if exhausted or estimate - last <= _SETTLED * estimate:
                break
        v, last_v = w / beta, v
        betas.append(beta)
    return float(estimate)


class _Gradient:
    """x ↦ Aᵀr, and the same for a squared loss with y = 0, whose norm sets the step."""

    def __init__(self, problem: Regression) -> None:
        design, loss = problem.design, problem.loss
        assert isinstance(design, CompiledDesign)
        self._design, self._loss, self._everything = design, loss, np.arange(design.p)
        self._columns: Columns | None = None  # where a single kernel can do it all
        if isinstance(loss, Squared) and loss.y.ndim == 1 and gram_pays(design.A):
            self._target = read_only(design.correlate(loss.fit_at_zero().r))
            self._columns = columns.Gram(design.gram())
        elif isinstance(loss, Squared) and loss.y.ndim == 1 and design.is_plain:
            self._target, self._columns = read_only(loss.y), columns.columns_of(design.A)

    def __call__(self, x: Array) -> Array:
        if self._columns is None:
            return self._through(self._loss, x)
        return _descent(self._columns, self._target, self._everything, x)

    def _through(self, loss: Loss, x: Array) -> Array:
        return self._design.correlate(loss.fit(self._design.times(EVERY, x)).r)

    def lipschitz(self) -> float:
        design, A = self._design, self._columns
        if A is None:
            squared = Squared(np.zeros(design.n), design.weights, design.centred)
            top = largest_eigenvalue(lambda v: self._through(squared, -v), design.p)
        else:
            zeros = read_only(np.zeros(len(self._target)))
            top = largest_eigenvalue(lambda v: _descent(A, zeros, self._everything, -v), design.p)
        return top * self._loss.greatest_curvature


def _proximal_step(problem: Regression, step: float) -> Callable[[Array], Array]:
    gradient, penalty, lam = _Gradient(problem), problem.penalty, float(problem.lam)
    tau, everything = step / (gradient.lipschitz() or 1.0), penalty.everything

    def by_groups(x: Array) -> Array:
        moved = x + tau * gradient(x)
        shrunk = penalty.shrunk(moved[everything.columns], tau * lam, everything)
        moved[everything.columns] = shrunk / (1 + tau * penalty.l2)
        return np.ascontiguousarray(moved)

    if not isinstance(penalty, L1):
        return by_groups
    thresholds = lam * penalty.weights_of(everything) * np.ones(penalty.count)
    return lambda x: _shrink(x, gradient(x), tau, thresholds, penalty.l2, penalty.positive)


@supports(*FEATURES)
def ista(problem: Regression, *, step: Positive = 1.0) -> Iterator[Array]:
    """Iterative soft thresholding; `step` is a multiple of 1/‖A‖₂²."""
    problem = own_copy(problem)
    proximal_step, x = _proximal_step(problem, step), problem.start()
    while True:
        x = proximal_step(x)
        yield problem.in_data_units(x)


@supports(*FEATURES)
def fista(problem: Regression, *, step: Positive = 1.0, restart: bool = True) -> Iterator[Array]:
    """ISTA with momentum, dropped whenever it points uphill if `restart` is set."""
    problem = own_copy(problem)
    proximal_step = _proximal_step(problem, step)
    x, ahead, t = problem.start(), problem.start(), 1.0
    while True:
        previous, x = x, proximal_step(ahead)
        yield problem.in_data_units(x)
        t = _extrapolate(x.reshape(-1), previous.reshape(-1), ahead.reshape(-1), t, restart)
