"""Smooth bilevel programming (Poon & Peyré 2021). With x = u ⊙ v, minimise the smooth function

    f(v) = min over u of  ‖A(u ⊙ v) - y‖²/2λ + (‖u‖² + ‖v‖²)/2,

whose gradient is v ⊙ (1 - s²), where s = Aᵀ(y - Ax)/λ. At λ = 0 this solves basis pursuit. With
groups or tasks there is one v per group, and s² is the group's squared pressure over λ².
"""

from collections.abc import Callable, Iterator

import numpy as np

from sparsebench.core.arrays import Array, column_norms
from sparsebench.core.errors import Skip
from sparsebench.core.imports import resolve
from sparsebench.core.parameters import Count, Positive
from sparsebench.core.solver import Record, callback, stops_itself, supports
from sparsebench.problems.regression.certificate import Certificate, certify
from sparsebench.problems.regression.default import solve_with
from sparsebench.problems.regression.evaluators import Evaluator, own_copy
from sparsebench.problems.regression.losses import SquaredFit
from sparsebench.problems.regression.penalties import Penalty
from sparsebench.problems.regression.problem import Regression
from sparsebench.problems.regression.subsolvers.bilevel import Bilevel
from sparsebench.problems.regression.subsolvers.ridge import Form
from sparsebench.problems.regression.textbook.ridge import Ridge

_FUTILE_ROUNDS = 5  # restarts of L-BFGS in a row without progress, before giving up
_PROGRESS = 0.9  # a round must cut the best gap to this share
_ON_ALL_COLUMNS = {"penalty_weights", "groups", "tasks"}  # the features that the paper's method has


class Objective:
    """f less its value at an anchor v₀, which is exactly ½ Σ (v² - v₀²)(1 - s s₀).

    Taken directly, f stops changing in its last digit while the gap is still near 1e-8, and the
    line search gives up. The difference keeps its digits. A penalty weight is folded into v.
    """

    def __init__(self, ridge: Ridge, penalty: Penalty, anchor: Array) -> None:
        self.ridge, self.penalty, self.anchor = ridge, penalty, anchor
        self._weights = penalty.weights_of(penalty.everything)
        self._move(anchor)
        self.anchor_slope = self.slope

    def _move(self, v: Array) -> None:
        self.v = v
        self.x, self.slope = self.ridge.solve(self.penalty.by_column(v / self._weights))

    def _overlaps(self, slope: Array) -> Array:
        everything = self.penalty.everything
        products = (self.slope * slope)[everything.columns]
        return self.penalty.totals(products, everything) / self._weights**2

    def gradient(self) -> Array:
        return self.v * (1 - self._overlaps(self.slope))

    def __call__(self, v: Array) -> tuple[float, Array]:
        if not np.array_equal(v, self.v):
            self._move(v)
        change = (v - self.anchor) * (v + self.anchor)
        return 0.5 * float(change @ (1 - self._overlaps(self.anchor_slope))), self.gradient()

    def certificate(self) -> Certificate:
        """The Lasso's, or at λ = 0 basis pursuit's."""
        ridge, penalty, everything = self.ridge, self.penalty, self.penalty.everything
        x, slope = self.x[everything.columns], self.slope[everything.columns]
        pressures = penalty.pressures(slope, everything)
        if ridge.lam == 0:
            norm = penalty.weighted_norm(x, everything)
            return Certificate(norm, norm - float(np.vdot(x, slope) / pressures.max()), 0.0)
        explained = np.vdot(self.x, ridge.at_zero + ridge.lam * self.slope)
        fit = SquaredFit(0.5 * max(float(ridge.squared_target - explained), 0.0))
        return certify(
            fit, penalty, ridge.lam, everything, x, ridge.lam * slope, ridge.lam * pressures
        )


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
    start, minimize = np.zeros(len(f.anchor)), resolve("scipy.optimize:minimize")
    minimize(rescaled, start, jac=True, method="L-BFGS-B", callback=after_step, options=options)


def _start(problem: Regression) -> Array:
    """No zeros, since they would stay zero, and in the units of the data."""
    penalty, everything = problem.penalty, problem.penalty.everything
    norms = penalty.means(column_norms(problem.A)[everything.columns], everything)
    typical = np.sqrt(np.vdot(problem.y, problem.y) / penalty.count)
    return np.sqrt(
        penalty.weights_of(everything) * typical / np.where(norms > 0, norms, norms.max())
    )


def _plain(problem: Regression, record: Record, memory: int, form: Form) -> None:
    ridge = Ridge(problem.A, problem.y, problem.lam, form)
    target = 0.5 * problem.tol  # a margin for the problem's own check
    v = _start(problem)
    best = np.inf
    futile = 0

    def finished() -> bool:
        record(f.x)
        return f.certificate().error <= target

    while futile < _FUTILE_ROUNDS and best > target:
        f = Objective(ridge, problem.penalty, v)
        _lbfgs(f, memory, finished)
        v = f.v
        gap = f.certificate().error
        if gap < _PROGRESS * best:
            best = gap
            futile = 0
        else:
            futile += 1


def _require_the_papers_problem(problem: Regression) -> None:
    lacking = problem.features() - _ON_ALL_COLUMNS
    if problem.penalty.unpenalised_slots:
        lacking.add("a penalty weight of 0")
    if lacking:
        raise Skip(
            f"without screening, or at λ = 0, bilevel does not support {' or '.join(sorted(lacking))}"
        )


@supports(*_ON_ALL_COLUMNS, "intercept", "weights", "l2", "standardize", "x0")
@stops_itself
@callback
def bilevel(
    problem: Regression,
    record: Record,
    *,
    memory: Count = 10,
    screening: bool = True,
    form: Form = "auto",
) -> None:
    """L-BFGS on the smooth bilevel function; `screening: false` is the paper's plain method."""

    def subsolver(evaluator: Evaluator, single: bool) -> Bilevel:
        return Bilevel(evaluator.hessian(single), evaluator.penalty, memory, form)

    if screening and problem.lam > 0:
        for x in solve_with(subsolver, own_copy(problem)):
            record(x)
        return
    _require_the_papers_problem(problem)
    if problem.lam >= problem.lam_max():
        record(np.zeros(problem.shape))
    else:
        _plain(problem, record, memory, form)


@supports(*_ON_ALL_COLUMNS)
def bilevel_gd(
    problem: Regression, *, step: Positive = 0.25, form: Form = "auto"
) -> Iterator[Array]:
    """Fixed gradient steps on the smooth bilevel function; near a solution ‖∇²f‖ ≤ 4."""
    _require_the_papers_problem(problem)
    if problem.lam >= problem.lam_max():
        yield np.zeros(problem.shape)
        return
    ridge, v = Ridge(problem.A, problem.y, problem.lam, form), _start(problem)
    while True:
        f = Objective(ridge, problem.penalty, v)
        yield f.x
        v = v - step * f.gradient()
        v[np.abs(v) < 1e-100] = 0.0  # subnormal numbers are a hundred times slower
