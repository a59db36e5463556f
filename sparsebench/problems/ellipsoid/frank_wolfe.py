"""Frank-Wolfe and Wolfe-Atwood: move weight to or from one point at a time.

    t = max((wᵢ - n) / ((n - 1) wᵢ), -uᵢ),    u ← (u + t eᵢ) / (1 + t)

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


@stops_itself
def frank_wolfe(
    problem: Ellipsoid,
    *,
    start: Start = "kumar-yildirim",
    update: Update = "rank-one",
    elimination: bool = True,
) -> Iterator[Array]:
    """Steps towards the point furthest outside, until ε₊ ≤ tol."""
    return _iterate(problem, False, start, update, elimination)


@stops_itself
def wolfe_atwood(
    problem: Ellipsoid,
    *,
    start: Start = "kumar-yildirim",
    update: Update = "rank-one",
    elimination: bool = True,
) -> Iterator[Array]:
    """Frank-Wolfe with away steps, until ε₊ and ε₋ are within tol."""
    return _iterate(problem, True, start, update, elimination)


class _State:
    """The points still in play, with their weights, leverages and M's factor."""

    def __init__(self, everything: Array, alive: Array, u: Array) -> None:
        self.alive, self.u = alive, u / u.sum()
        self.X = everything if len(alive) == everything.shape[1] else everything.take(alive, axis=1)
        self.R, self.w = np.zeros((len(self.X),) * 2), np.empty(len(alive))
        self.Z = np.empty_like(self.X)
        self.refresh()

    def refresh(self) -> None:
        self.log_det = geometry.whiten(self.X, self.u, self.R, self.Z, self.w)


def _iterate(
    problem: Ellipsoid, away: bool, start: Start, update: Update, elimination: bool
) -> Iterator[Array]:
    everyone, n = np.arange(problem.size), problem.d + 1
    frame = problem.first_look(10 * n)[0]
    X = geometry.lifted(problem.points, everyone, frame.offset, frame.inverse)
    weights = (
        geometry.kumar_yildirim(X)
        if start == "kumar-yildirim"
        else np.full(problem.size, 1 / problem.size)
    )
    state, tol, steps, fresh = _State(X, everyone, weights), 0.99 * problem.tol, 0, True
    while True:
        outcome = _step(
            state.X,
            state.u,
            state.w,
            state.R,
            state.alive,
            weights,
            away,
            update == "rank-one",
            tol,
        )
        if outcome == _FINISHED:
            if fresh:
                break
            # Confirm on all the points, with no drift.
            state, fresh = _State(X, everyone, weights), True
            continue
        steps, fresh = steps + 1, False
        if outcome == _NEEDS_REFRESH or steps % _REFRESH_EVERY == 0:
            state.refresh()
        if elimination and steps % _ELIMINATE_EVERY == 0:
            state = _eliminate(state, X, weights)
        yield weights
    if not steps:
        yield weights


def _eliminate(state: _State, X: Array, weights: Array) -> _State:
    n = len(X)
    level = geometry.elimination_level(peak(state.w) / n - 1, n)
    if count_above(state.w, level) > 0.7 * len(state.w):  # too few to pay for the copy
        return state
    kept = state.w > level
    smaller = _State(X, state.alive[kept], state.u[kept]) if state.u[kept].any() else None
    # Dropping points that still carry weight is a step too, and is taken only if it gains.
    if state.u[~kept].any() and (
        smaller is None or smaller.log_det < 2 * np.log(state.R.diagonal()).sum()
    ):
        kept |= state.u > 0
        smaller = _State(X, state.alive[kept], state.u[kept]) if kept.mean() <= 0.7 else state
    assert smaller is not None
    weights[state.alive] = 0.0
    weights[smaller.alive] = smaller.u
    return smaller


@jit
def _step(
    X: Array, u: Array, w: Array, R: Array, alive: Array, weights: Array, away: bool,
    rank_one: bool, tol: float,
) -> int:  # fmt: skip
    n, m = X.shape
    i = position_of_peak(w)
    error = w[i] / n - 1
    if away:
        for t in range(m):
            if u[t] > 0 and 1 - w[t] / n > error:
                i, error = t, 1 - w[t] / n
    if error <= tol:
        return _FINISHED
    length, leverage = max((w[i] - n) / ((n - 1) * w[i]), -u[i]), w[i]
    shrink = 1 / (1 + length)
    u[i] += length
    for t in range(m):
        if u[t] > 0 or t == i:
            weights[alive[t]] = u[t] = u[t] * shrink
    point = X[:, i].copy()
    solved, products = point.copy(), np.empty(m)
    cholesky.solve(R, n, solved)
    if not (
        rank_one and 1e-4 < 1 + length * leverage < 1e4 and cholesky.rank_one(R, point, length)
    ):
        return _NEEDS_REFRESH
    R *= np.sqrt(shrink)
    blas.matvec(X, True, solved, products)
    factor = length / (1 + length * leverage)
    for t in range(m):
        w[t] = (w[t] - factor * products[t] ** 2) * (1 + length)
    return _STEPPED
