"""Frank-Wolfe and Wolfe-Atwood: move weight to or from one point at a time.

    t = max((wᵢ - n) / ((n - 1) wᵢ), -uᵢ),    u ← (u + t eᵢ) / (1 + t)

The points xᵢ are lifted to n = d + 1 dimensions, M = Σ uᵢxᵢxᵢᵀ, and wᵢ = xᵢᵀM⁻¹xᵢ is a leverage.
Frank-Wolfe steps on the largest w. Wolfe-Atwood steps on the smallest w of the support instead,
when that is further from n.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.solver import stops_itself
from sparsebench.kernels import blas, cholesky
from sparsebench.kernels.jit import jit
from sparsebench.kernels.select import count_above, peak, position_of_peak
from sparsebench.problems.ellipsoid import geometry
from sparsebench.problems.ellipsoid.problem import Ellipsoid

Start = Literal["kumar-yildirim", "uniform"]
Update = Literal["rank-one", "refactor"]

_STEPPED, _FINISHED, _NEEDS_REFRESH = range(3)
_REFRESH_EVERY = 1000  # steps, against the drift of rank-one updates
_ELIMINATE_EVERY = 10
_MOST_KEPT = 0.7  # of the points; an elimination that keeps more does not pay for its copy
_TOL_SHARE = 0.99  # leaves a margin for rounding in the problem's own check
_LEAST_RATIO, _GREATEST_RATIO = 1e-4, 1e4  # of det M over a rank-one update that keeps its digits


@stops_itself
def frank_wolfe(
    problem: Ellipsoid,
    *,
    start: Start = "kumar-yildirim",
    update: Update = "rank-one",
    elimination: bool = True,
) -> Iterator[Array]:
    """Steps towards the point furthest outside, until ε₊ ≤ tol."""
    return _iterate(problem, start, update, elimination, away=False)


@stops_itself
def wolfe_atwood(
    problem: Ellipsoid,
    *,
    start: Start = "kumar-yildirim",
    update: Update = "rank-one",
    elimination: bool = True,
) -> Iterator[Array]:
    """Frank-Wolfe with away steps, until ε₊ and ε₋ are within tol."""
    return _iterate(problem, start, update, elimination, away=True)


class _State:
    """The points X not yet eliminated, with their indices, weights u, leverages w and M's factor R."""

    def __init__(self, everything: Array, indices: Array, u: Array) -> None:
        self.indices, self.u = indices, u / u.sum()
        self.X = (
            everything if len(indices) == everything.shape[1] else everything.take(indices, axis=1)
        )
        self.R, self.w = np.zeros((len(self.X),) * 2), np.empty(len(indices))
        self.Z = np.empty_like(self.X)
        self.refresh()

    def refresh(self) -> None:
        self.log_det = geometry.whiten(self.X, self.u, self.R, self.Z, self.w)


def _iterate(
    problem: Ellipsoid, start: Start, update: Update, elimination: bool, away: bool
) -> Iterator[Array]:
    everyone = np.arange(problem.size)
    n = problem.d + 1
    frame = problem.first_look(10 * n)[0]
    X = geometry.lifted(problem.points, everyone, frame.offset, frame.inverse)
    if start == "kumar-yildirim":
        weights = geometry.kumar_yildirim(X)
    else:
        weights = np.full(problem.size, 1 / problem.size)
    state = _State(X, everyone, weights)
    fresh = True  # whether no step has been taken since the state was built from all the points
    tol = _TOL_SHARE * problem.tol
    rank_one = update == "rank-one"
    steps = 0
    while True:
        outcome = _step(
            state.X, state.u, state.w, state.R, state.indices, weights, away, rank_one, tol
        )
        if outcome == _FINISHED:
            if fresh:
                break
            # Confirm on all the points, with no drift.
            state = _State(X, everyone, weights)
            fresh = True
            continue
        steps += 1
        fresh = False
        if outcome == _NEEDS_REFRESH or steps % _REFRESH_EVERY == 0:
            state.refresh()
        if elimination and steps % _ELIMINATE_EVERY == 0:
            state = _eliminate(state, X, weights)
        yield weights
    if not steps:
        yield weights


def _eliminate(state: _State, X: Array, weights: Array) -> _State:
    """Drop the points that cannot be in the optimal support, and update `weights` to match."""
    n = len(X)
    level = geometry.elimination_level(peak(state.w) / n - 1, n)
    if count_above(state.w, level) > _MOST_KEPT * len(state.w):
        return state
    kept = state.w > level
    smaller = _State(X, state.indices[kept], state.u[kept]) if state.u[kept].any() else None
    # Dropping points that still carry weight is a step too, and is taken only if it gains.
    if state.u[~kept].any() and (
        smaller is None or smaller.log_det < 2 * np.log(state.R.diagonal()).sum()
    ):
        kept |= state.u > 0
        smaller = (
            _State(X, state.indices[kept], state.u[kept]) if kept.mean() <= _MOST_KEPT else state
        )
    assert smaller is not None
    weights[state.indices] = 0.0
    weights[smaller.indices] = smaller.u
    return smaller


@jit
def _step(
    X: Array, u: Array, w: Array, R: Array, indices: Array, weights: Array, away: bool,
    rank_one: bool, tol: float,
) -> int:  # fmt: skip
    """One step, in place. `weights` is u for all the points, the eliminated ones included."""
    n, m = X.shape
    i = position_of_peak(w)
    error = w[i] / n - 1
    if away:
        for t in range(m):
            if u[t] > 0 and 1 - w[t] / n > error:
                i, error = t, 1 - w[t] / n
    if error <= tol:
        return _FINISHED
    leverage = w[i]
    length = max((leverage - n) / ((n - 1) * leverage), -u[i])
    shrink = 1 / (1 + length)
    u[i] += length
    for t in range(m):
        if u[t] > 0 or t == i:
            weights[indices[t]] = u[t] = u[t] * shrink
    point = X[:, i].copy()
    solved, products = point.copy(), np.empty(m)
    cholesky.solve(R, n, solved)
    det_ratio = 1 + length * leverage
    keeps_digits = _LEAST_RATIO < det_ratio < _GREATEST_RATIO
    if not (rank_one and keeps_digits and cholesky.rank_one(R, point, length)):
        return _NEEDS_REFRESH
    R *= np.sqrt(shrink)
    blas.matvec(X, True, solved, products)
    factor = length / det_ratio
    for t in range(m):
        w[t] = (w[t] - factor * products[t] ** 2) * (1 + length)
    return _STEPPED
