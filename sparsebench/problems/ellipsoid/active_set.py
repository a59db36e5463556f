"""The default solver: Newton's method on a working set grown from the points furthest outside.

Maximising ln det M(u) - n Σu over u ≥ 0 gives weights that sum to one without that constraint.
The gradient is w - n and the Hessian is -(XᵀM⁻¹X) squared entrywise, so a Newton step is a
non-negative quadratic program. Its solution has exact zeros, and so gives the true core set.
"""

import math
from collections.abc import Generator

import numpy as np

from sparsebench.core import limits
from sparsebench.core.arrays import Array
from sparsebench.core.problem import Scores
from sparsebench.core.solver import stops_itself
from sparsebench.kernels import blas, vectors
from sparsebench.kernels.active_set import NOT_DEFINITE, Factor, pivot, sweeps_worth_a_factor
from sparsebench.kernels.columns import Either
from sparsebench.kernels.descent import L1, Accuracy, descend
from sparsebench.kernels.jit import helper, jit
from sparsebench.kernels.select import count_above, largest
from sparsebench.problems.ellipsoid import geometry
from sparsebench.problems.ellipsoid.problem import Ellipsoid

_MULTIPLICATIVE_SWEEPS = 3
_LEAST_BATCH = 6  # points that join in a round, beyond those that the dimension calls for
_NEAR, _WELL_INSIDE = 0.95, 0.8  # leverages, over n
_SHIFT = 1e-11
_NEWTON_STEPS, _HALVINGS = 50, 30
_FEW_POINTS, _ALWAYS_PIVOT = 40, 50  # in the working set
_ROUNDING_LEVEL = 1e-9  # under it, an error that stops falling is rounding
_FUTILE_ROUNDS, _CLEAR_GAIN = 4, 0.9  # rounds that leave more than this share of the error
_FIRST_GOAL = 0.1  # the error that the first working set is solved to
_TOL_SHARE, _ERROR_SHARE = 0.3, 0.03  # that a solve aims at: on a final set, and on an earlier one
_CORE_PER_VIOLATOR = 20  # with fewer violators than this allows, the set counts as final


@stops_itself
def active_set(problem: Ellipsoid) -> Generator[Array, None, Scores]:
    """Newton steps on a working set of points; the fastest."""
    points, n, tol = problem.points, problem.d + 1, problem.tol
    batch = _LEAST_BATCH + min(n * (n + 1) // 2, 6 * n)
    frame, w = problem.first_look(max(40 * n, min(problem.size // 16, 200 * n)))
    members = largest(w, 2 * batch, 0.0)
    u = np.full(len(members), 1 / len(members))
    if not _spans(geometry.lifted(points, members, frame.offset, frame.inverse), u):
        everything = geometry.lifted(points, np.arange(problem.size), frame.offset, frame.inverse)
        members = np.union1d(members, np.flatnonzero(geometry.kumar_yildirim(everything)))
        u = np.full(len(members), 1 / len(members))
        del everything
    goal, final_goal = _FIRST_GOAL, _TOL_SHARE * tol
    sweeps, best, futile = _MULTIPLICATIVE_SWEEPS, math.inf, 0
    while True:
        limits.require_dense(2 * len(members) ** 2, "the Hessian", "use the wolfe-atwood solver")
        X = geometry.lifted(points, members, frame.offset, frame.inverse)
        if sweeps:
            kept = _reweigh(X, u, sweeps)
            if _spans(pruned := X.take(kept, axis=1), u[kept]):
                members, X, u = members[kept], pruned, u[kept]
        # A loose solve saves time only where a Newton step costs more than a round's overhead.
        most_sweeps = sweeps_worth_a_factor(len(members)) if len(members) > _ALWAYS_PIVOT else None
        _solve(X, u, final_goal if len(members) < _FEW_POINTS else goal, most_sweeps)
        core, u = members[u > 0], u[u > 0]
        weights = np.zeros(problem.size)
        weights[core] = u
        yield weights
        frame = problem.frame(core, u)
        problem.latest = weights, frame
        w = problem.leverages(frame)
        scores = problem.scores(frame, core, w)
        error = max(scores["eps_plus"], scores["eps_minus"])
        w[core] = 0.0
        violators = count_above(w, n * (1 + tol))
        can_gain = error < _CLEAR_GAIN * best or (violators and error > _ROUNDING_LEVEL)
        futile = 0 if can_gain else futile + 1
        best = min(best, error)
        if error <= tol or futile >= _FUTILE_ROUNDS:
            return scores
        # Points just inside are taken too: they are the ones that the next solve may push out.
        newcomers = largest(w, max(batch, len(core) // 2), n * max(_NEAR, 1 - 3 * error))
        members = np.concatenate((core, newcomers))
        far = error > 1
        u = np.concatenate((u, np.full(len(newcomers), far / max(len(newcomers), 1))))
        sweeps = _MULTIPLICATIVE_SWEEPS if far else 0
        is_final = _CORE_PER_VIOLATOR * violators <= len(core)
        goal = final_goal if is_final else max(final_goal, min(_ERROR_SHARE * error, goal))


@jit
def _spans(X: Array, u: Array) -> bool:
    """False if these whitened points, the outermost of the cloud, lie in or near a plane."""
    R = np.empty((len(X), len(X)))
    _normalise(u)
    if geometry.whiten(X, u, R, np.empty_like(X), np.empty_like(u)) == -np.inf:
        return False
    for j in range(len(R)):  # noqa: SIM110
        if R[j, j] < 1e-3:
            return False
    return True


@helper
def _normalise(u: Array) -> None:
    total = 0.0
    for value in u:
        total += value
    for t in range(len(u)):
        u[t] /= total


@jit
def _reweigh(X: Array, u: Array, sweeps: int) -> Array:
    """Titterington's multiplicative update, safe far away. Returns the points still of interest."""
    n, size = X.shape
    R, Z, w = np.empty((n, n)), np.empty((n, size)), np.empty(size)
    for _ in range(sweeps):
        _normalise(u)
        geometry.whiten(X, u, R, Z, w)
        for t in range(size):
            u[t] *= max(w[t] - 1, 1e-3)
    return largest(w, size, _WELL_INSIDE * n)


@jit
def _solve(X: Array, u: Array, goal: float, most_sweeps: int | None) -> None:
    """Each step's quadratic program is tried by descent, unless `most_sweeps` is None.

    Numba then compiles no descent, which spares a small problem a third of its first call.
    """
    n, size = X.shape
    R, Z, w = np.empty((n, n)), np.empty((n, size)), np.empty(size)
    _normalise(u)
    log_det = geometry.whiten(X, u, R, Z, w)
    pitch = (size + 7) // 16 * 16 + 8  # rows a power of two apart would evict each other
    H, diagonal = np.empty((size, pitch)), np.empty(size)
    factor = Factor(np.empty((size, pitch)), np.empty(size, np.int64), 0)
    target, gradient, start = np.empty(size), np.empty(size), np.empty(size)
    penalty = L1(np.empty(size), 0.0, False, diagonal)
    for t in range(size):
        penalty.thresholds[t] = n
    shift, last_error, may_descend = _SHIFT, np.inf, True
    for _ in range(_NEWTON_STEPS):
        error = 0.0
        for t in range(size):
            error = max(error, abs(w[t] / n - 1) if u[t] > 0 else w[t] / n - 1)
        if error <= goal or (error < _ROUNDING_LEVEL and error > 0.5 * last_error):
            return
        last_error = error
        blas.matmul(Z, True, Z, False, H[:, :size])
        for t in range(size):
            row = H[t]
            for s in range(size):
                row[s] *= row[s]
            diagonal[t] = row[t] = row[t] * (1 + shift)
            start[t] = target[t] = u[t]
            gradient[t] = w[t]
        accuracy = n * max(0.3 * goal, min(0.1, 0.3 * error) * error, 1e-15)
        is_solved = False
        if most_sweeps is not None and may_descend:
            is_solved = may_descend = _descend(H, penalty, gradient, target, accuracy, most_sweeps)
        if not is_solved and pivot(H, penalty, gradient, target, accuracy, factor) == NOT_DEFINITE:
            shift *= 100
            continue
        length = 1.0
        for _ in range(_HALVINGS):
            for t in range(size):
                u[t] = (1 - length) * start[t] + length * target[t]
            _normalise(u)
            reached = geometry.whiten(X, u, R, Z, w)
            if reached >= log_det - 1e-12 * (n + abs(log_det)):
                break
            length /= 2
        log_det = reached


@helper
def _descend(H: Array, penalty: L1, c: Array, x: Array, goal: float, most_sweeps: int) -> bool:
    image = np.zeros(len(x))
    is_solved = descend(
        Either(H, True), penalty, c, x, image, Accuracy(goal, goal, 0, most_sweeps)
    )[0]
    vectors.add(-1.0, image, c)
    return is_solved
