"""LARS with the Lasso modification (Efron, Hastie, Johnstone & Tibshirani 2004).

Between knots, with signs s on the support S and d = (A_SᵀA_S)⁻¹s, everything is linear in λ:

    x(μ) = z - μd,  where z = x + λd;      c(μ) = e + μq,  where q = AᵀA_S d and e = c - λq.

A column enters at μ = |e| / (1 - sign(e) q) and leaves at μ = z / d. Where e or z is rounding noise
there is no event, which keeps out dependent columns and ties that need not enter. Simultaneous
events are taken one at a time, lowest column first, which cannot cycle (Murty's rule).
"""

import copy
import math
from typing import NamedTuple

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array, Matrix, read_only
from sparsebench.kernels import cholesky, columns, vectors
from sparsebench.kernels.columns import Columns
from sparsebench.kernels.jit import helper, jit
from sparsebench.kernels.select import peak, position_of_peak
from sparsebench.problems.lasso.gram import normal_form
from sparsebench.problems.lasso.panels import measure
from sparsebench.problems.lasso.problem import duality_gap

_NOISE = 2e-13  # of a correlation, relative to ‖aⱼ‖‖y‖
_TIE = 1 - 1e-13
_DEPENDENT = 1e-14  # squared sine of a column's angle to the support
_FIRST_ROOM = 136
_ALL_KNOTS = 2**62


class Knot(NamedTuple):
    lam: float
    support: Array
    values: Array
    objective: float
    gap: float

    def solution(self, size: int) -> Array:
        x = np.zeros(size)
        x[self.support] = self.values
        return x


class Homotopy:
    def __init__(self, A: Matrix, y: Array, allow_gram: bool = False) -> None:
        n, self.p = A.shape
        self.rank_limit = min(n, self.p)
        self.c = np.empty(self.p)
        length = math.sqrt(y @ y)
        self.A, self.y = normal_form(A, y, allow_gram)
        self.r = self.y.copy()
        self.noise = np.empty((2, self.p))
        self.lam = _begin(self.A, self.y, length, self.c, self.noise)
        self.length = length
        self.support = np.zeros(self.rank_limit, np.int64)
        self.by_member = np.empty((3, self.rank_limit))  # x, signs, R⁻ᵀ signs
        self.R = np.empty((min(self.rank_limit, _FIRST_ROOM),) * 2)
        self.size, self.knots, self.finished = 0, 0, False

    def advance(self, lam: float = 0.0, eps: float = 0.0, knots: int = _ALL_KNOTS) -> None:
        """Pass up to `knots` knots. The path ends at `lam`, or where ‖r‖ = `eps` (without Gram)."""
        goal = self.knots + knots
        while not self.finished and self.knots < goal:
            if self.size == len(self.R) < self.rank_limit:
                room = min(2 * self.size + 8, self.rank_limit)
                limits.require_dense(room**2, "the factor of the support", "raise λ")
                self.R = np.pad(self.R, (0, room - self.size))
            self.lam, self.size, passed, self.finished = _advance(
                self.A, self.y, self.length, self.r, self.c, self.noise, self.R, self.support,
                self.by_member, self.size, self.lam, lam, eps, goal - self.knots,
            )  # fmt: skip
            self.knots += passed

    def knot(self) -> Knot:
        """Its objective and gap come from the correlations carried along the path."""
        support, x = self.support[: self.size], self.by_member[0, : self.size]
        l1, alignment, _ = measure(support, x, self.c)
        if isinstance(self.A, columns.Gram):
            squared = self.length**2 - measure(support, x, self.y)[1] - alignment
        else:
            squared = float(self.r @ self.r)
        gap = duality_gap(squared, l1, alignment, peak(self.c), self.lam) if self.lam else 0.0
        return Knot(self.lam, support.copy(), x.copy(), 0.5 * squared + self.lam * l1, gap)

    def norms(self) -> Array:
        return self.noise[0] / (_NOISE * self.length)

    def restricted(self, chosen: Array) -> "Homotopy":
        """A copy that sees only these dense columns, which are sorted and include the support."""
        part = copy.copy(self)
        part.A, part.p = read_only(self.A[chosen]), len(chosen)
        part.c, part.noise = self.c[chosen], self.noise.take(chosen, axis=1)
        part.r, part.R, part.by_member = self.r.copy(), self.R.copy(), self.by_member.copy()
        part.support = np.searchsorted(chosen, self.support)
        return part

    def adopt(self, part: "Homotopy", chosen: Array, c: Array) -> None:
        """Move to where a restricted copy has got; `c` are all the correlations there."""
        self.r, self.R, self.by_member, self.c = part.r, part.R, part.by_member, c
        self.lam, self.size, self.finished = part.lam, part.size, part.finished
        self.support[: self.size] = chosen[part.support[: self.size]]
        self.noise[1] = self.noise[0]
        self.noise[1, chosen] = part.noise[1]


@jit
def _begin(A: Columns, y: Array, length: float, c: Array, noise: Array) -> float:
    """noise[0] is each column's own; noise[1] is the same, but infinite if it may not enter."""
    columns.correlate(A, y, c)
    for j in range(len(c)):
        noise[0, j] = noise[1, j] = _NOISE * length * math.sqrt(columns.squared_norm(A, j))
    return peak(c)


@helper
def _entry_points(c: Array, q: Array, noise: Array, lam: float, out: Array) -> None:
    for j in range(len(c)):
        e = c[j] - lam * q[j]
        mu = abs(e) / max(1 - (q[j] if e > 0 else -q[j]), abs(e) / lam)
        mu = lam if mu > _TIE * lam else mu
        out[j] = mu if abs(e) > noise[j] else 0.0


@helper
def _refine(
    A: Columns, y: Array, length: float, R: Array, support: Array, x: Array, signs: Array,
    lam: float, r: Array,
) -> None:  # fmt: skip
    """Newton steps from fresh residuals remove the drift of the whole path."""
    size = len(support)
    step = np.empty(size)
    for _ in range(2):
        columns.residual(A, y, support, x, r)
        for a in range(size):
            step[a] = columns.column_dot(A, support[a], r) - lam * signs[a]
        cholesky.solve(R, size, step)
        vectors.add(1.0, step, x)
    columns.residual(A, y, support, x, r)
    negligible = (_NOISE if lam == 0 else 1e-16) * length
    for a in range(size):
        share = x[a] * math.sqrt(columns.squared_norm(A, support[a]))
        if (abs(share) if lam == 0 else signs[a] * share) <= negligible:
            x[a] = 0.0


@jit
def _advance(
    A: Columns, y: Array, length: float, r: Array, c: Array, noise: Array, R: Array,
    support: Array, by_member: Array, size: int, lam: float, end: float, eps: float, knots: int,
) -> tuple[float, int, int, bool]:  # fmt: skip
    x, signs, solved = by_member[0], by_member[1], by_member[2]
    p, passed, events_here = len(c), 0, 0
    if lam <= end or (eps > 0 and not size and vectors.dot(r, r) <= eps**2):
        return lam, size, 0, True
    d, u, q, events = np.empty(len(x)), np.empty(len(r)), np.zeros(p), np.empty(p)
    while passed < knots and (size < len(R) or size == len(x)):
        vectors.copy(solved, d[:size])
        cholesky.solve_backward(R, 0, size, d)
        u[:] = 0.0
        columns.combine(A, support[:size], d, u)
        if size:
            columns.correlate(A, u, q)
        _entry_points(c, q, noise[1], lam, events)
        if size == len(x):
            events[:] = 0.0
        for a in range(size):
            z, j = x[a] + lam * d[a], support[a]
            if signs[a] * z * noise[0, j] < -((_NOISE * length) ** 2):
                events[j] = lam if z / d[a] > _TIE * lam else z / d[a]
        j = position_of_peak(events)

        stop = end
        if eps > 0 and size:
            spare = eps**2
            for i in range(len(r)):
                spare -= (r[i] - lam * u[i]) ** 2
            if spare > 0:
                stop = max(end, min(lam, math.sqrt(spare / vectors.dot(u, u))))
        mu = max(events[j], stop)
        vectors.add(lam - mu, d, x[:size])
        vectors.add(mu - lam, u, r)
        vectors.add(mu - lam, q, c)
        events_here = events_here + 1 if mu == lam else 0
        passed += mu < lam
        lam = mu
        if mu == stop:
            _refine(A, y, length, R, support[:size], x[:size], signs, lam, r)
            return lam, size, passed, True

        if noise[1, j] == np.inf:
            position = 0
            while support[position] != j:
                position += 1
            cholesky.delete(R, size, position, solved)
            vectors.remove(support, position, size)
            vectors.remove(x, position, size)
            vectors.remove(signs, position, size)
            size -= 1
            # Rounding can defeat the rule against cycling; then the column stays out for now.
            if events_here < 100 + 10 * p:
                vectors.copy(noise[0], noise[1])  # a smaller support may leave room for others
                for a in range(size):
                    noise[1, support[a]] = np.inf
            continue
        noise[1, j] = np.inf
        u[:] = 0.0
        columns.cross(A, support[:size], j, u, d)
        if cholesky.append(R, size, d, columns.squared_norm(A, j), _DEPENDENT):
            support[size], x[size], signs[size] = j, 0.0, math.copysign(1.0, c[j])
            solved[size] = (signs[size] - vectors.dot(d, solved[:size])) / R[size, size]
            size += 1
    return lam, size, passed, False
