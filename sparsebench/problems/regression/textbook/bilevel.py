"""Smooth bilevel programming (Poon & Peyré 2021). With x = u ⊙ v, minimise the smooth function

    f(v) = min over u of  ‖A(u ⊙ v) - y‖²/2λ + (‖u‖² + ‖v‖²)/2,

whose gradient is v ⊙ (1 - s²), where s = Aᵀ(y - Ax)/λ. At λ = 0 this solves basis pursuit.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from sparsebench.core.arrays import Array, column_norms
from sparsebench.core.parameters import Count, Positive
from sparsebench.core.solver import Record, callback, stops_itself
from sparsebench.problems.regression.certificate import Certificate, certify
from sparsebench.problems.regression.problem import Lasso, certificate_in, residual_of
from sparsebench.problems.regression.textbook.ridge import Form, Ridge

_FIRST_COLUMNS = 100
_FUTILE_ROUNDS = 5


class Objective:
    """f less its value at an anchor v₀, which is exactly ½ Σ (v² - v₀²)(1 - s s₀).

    Taken directly, f stops changing in its last digit while the gap is still near 1e-8, and the
    line search gives up. The difference keeps its digits.
    """

    def __init__(self, ridge: Ridge, anchor: Array) -> None:
        self.ridge, self.anchor = ridge, anchor
        self.x, self.slope = ridge.solve(anchor)
        self.v, self.anchor_slope = anchor, self.slope

    def __call__(self, v: Array) -> tuple[float, Array]:
        if not np.array_equal(v, self.v):
            self.v, (self.x, self.slope) = v, self.ridge.solve(v)
        change = (v - self.anchor) * (v + self.anchor)
        return 0.5 * float(change @ (1 - self.slope * self.anchor_slope)), v * (1 - self.slope**2)

    def certificate(self) -> Certificate:
        """On the ridge's columns: the Lasso's, or at λ = 0 basis pursuit's."""
        x, lam, top = self.x, self.ridge.lam, float(np.abs(self.slope).max())
        if lam == 0:
            l1 = float(np.abs(x).sum())
            return Certificate(l1, l1 - float(x @ self.slope) / top, 0.0)
        c = lam * self.slope
        squared_residual = max(float(self.ridge.squared_target - x @ (self.ridge.at_zero + c)), 0.0)
        return certify(lam, squared_residual, x, c, lam * top)


def _lbfgs(f: Objective, memory: int, finished: Callable[[], bool]) -> None:
    """Minimise from the anchor, asking `finished` after each step."""
    # SciPy's first step has length one; in this unit it is half the gradient.
    unit = 0.5 * float(np.linalg.norm(f(f.anchor)[1]))
    if finished() or unit == 0:
        return

    def rescaled(w: Array) -> tuple[float, Array]:
        value, gradient = f(f.anchor + unit * w)
        return value / unit**2, gradient / unit

    def after_step(_: Array) -> None:
        if finished():
            raise StopIteration

    options = {"maxcor": memory, "ftol": 0, "gtol": 0, "maxiter": 1000}
    start = np.zeros(len(f.anchor))
    minimize(rescaled, start, jac=True, method="L-BFGS-B", callback=after_step, options=options)


def _start(problem: Lasso) -> Array:
    """No zeros, since they would stay zero, and in the units of the data."""
    norms = column_norms(problem.A)
    typical = np.sqrt(problem.y @ problem.y / problem.size)
    return np.sqrt(typical / np.where(norms > 0, norms, norms.max()))


def _plain(problem: Lasso, record: Record, memory: int, form: Form) -> None:
    ridge = Ridge(problem.A, problem.y, problem.lam, form)
    v, best, futile = _start(problem), np.inf, 0

    def finished() -> bool:
        record(f.x)
        return f.certificate().error <= 0.5 * problem.tol

    while futile < _FUTILE_ROUNDS and best > 0.5 * problem.tol:
        f = Objective(ridge, v)
        _lbfgs(f, memory, finished)
        v, gap = f.v, f.certificate().error
        futile, best = (0, gap) if gap < 0.9 * best else (futile + 1, best)


def _coordinate_minima(x: Array, c: Array, squares: Array, lam: float) -> Array:
    """The size each coordinate would take if it alone could move."""
    return np.asarray(np.maximum(np.abs(c + squares * x) - lam, 0.0) / squares)


def _screened(problem: Lasso, record: Record, memory: int, form: Form) -> Array:
    """Solve on the support and the worst violators; screen out what then prefers zero."""
    A, y, lam = problem.A, problem.y, problem.lam
    x, r, best_gap, best_objective, futile = np.zeros(problem.size), y, np.inf, np.inf, 0

    def finished() -> bool:
        x[members] = f.x * (_coordinate_minima(f.x, lam * f.slope, squares, lam) > 0)
        record(x)
        reached = f.certificate()
        return reached.gap <= enough or reached.error <= goal

    while True:
        c = A.T @ r
        certificate = certify(lam, float(r @ r), x, c, float(np.abs(c).max()))
        objective, gap = certificate.objective, certificate.gap
        futile = 0 if gap < 0.9 * best_gap or objective < best_objective else futile + 1
        best_gap, best_objective = min(gap, best_gap), min(objective, best_objective)
        if certificate.error <= problem.tol or futile >= _FUTILE_ROUNDS:
            return x
        support = np.flatnonzero(x)
        violators = np.flatnonzero((np.abs(c) > lam) & (x == 0))
        room = max(_FIRST_COLUMNS, len(support))
        worst = violators[np.argsort(-np.abs(c[violators]), kind="stable")[:room]]
        members = np.union1d(support, worst)
        block = A if len(members) == problem.size else A[:, members]
        squares = column_norms(block) ** 2
        sizes = _coordinate_minima(x[members], c[members], squares, lam)
        f = Objective(Ridge(block, y, lam, form), np.sqrt(np.maximum(sizes, np.abs(x[members]))))
        tightening = 1e-2 if 10 * len(violators) > len(support) else 1e-6
        goal, enough = 0.1 * problem.tol * 0.1**futile, tightening * best_gap * 0.1**futile
        _lbfgs(f, memory, finished)
        r = residual_of(block, y, x[members])
        del block, f.ridge


def _polished(problem: Lasso, x: Array) -> Array:
    """Solve the optimality conditions on the support, and keep the answer if its gap is smaller.

    f is flat to fourth order along a column that ties with λ yet stays out, so L-BFGS leaves such
    a coefficient at the square root of the tolerance.
    """
    support = np.flatnonzero(x)
    if not 0 < len(support) <= len(problem.y):
        return x
    ridge = Ridge(problem.A[:, support], problem.y, problem.lam, "p-by-p")
    signs = np.sign(x[support])
    _, exact, singular = lapack.dposv(ridge.gram, ridge.at_zero - problem.lam * signs)
    polished = np.zeros(problem.size)
    polished[support] = exact * (exact * signs > 1e-9 * np.abs(x[support]))
    if singular:
        return x
    return min(x, polished, key=lambda candidate: certificate_in(problem.score(candidate)).error)


@stops_itself
@callback
def bilevel(
    problem: Lasso, record: Record, memory: Count = 10, screening: bool = True, form: Form = "auto"
) -> None:
    """L-BFGS on the smooth bilevel function; `screening: false` is the paper's plain method."""
    if screening and problem.lam > 0 and problem.y.any():
        x = _screened(problem, record, memory, form)
        record(_polished(problem, x))
    elif problem.zero_is_optimal():
        record(np.zeros(problem.size))
    else:
        _plain(problem, record, memory, form)


def bilevel_gd(problem: Lasso, step: Positive = 0.25, form: Form = "auto") -> Iterator[Array]:
    """Fixed gradient steps on the smooth bilevel function; near a solution ‖∇²f‖ ≤ 4."""
    if problem.zero_is_optimal():
        yield np.zeros(problem.size)
        return
    ridge, v = Ridge(problem.A, problem.y, problem.lam, form), _start(problem)
    while True:
        x, slope = ridge.solve(v)
        yield x
        v = v - step * v * (1 - slope**2)
        v[np.abs(v) < 1e-100] = 0.0  # subnormal numbers are a hundred times slower
