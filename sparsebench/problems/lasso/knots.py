"""The knots of the LARS path, on wide data without a pass over A for each.

A stretch of the path is followed on the columns nearest to entering, and then checked. One pass
gives all the correlations at its end. In between they are within ‖aⱼ‖ times the residual's
deviation from a straight line, which clears most columns; the rest are checked at every knot.
"""

from collections.abc import Iterator

import numpy as np

from sparsebench.core.arrays import Array, Matrix, is_sparse, read_only
from sparsebench.kernels import blas
from sparsebench.kernels.select import largest
from sparsebench.problems.lasso.homotopy import Homotopy, Knot

_WORTH_SCREENING = 150_000  # entries of A
_SHORTEST, _LONGEST = 6, 40  # knots in a stretch
_CANDIDATES_PER_KNOT = 10


def screening_pays(A: Matrix) -> bool:
    return not is_sparse(A) and A.size >= _WORTH_SCREENING and A.shape[1] >= 3 * A.shape[0]


def knots(A: Matrix, y: Array, lam: float = 0.0, eps: float = 0.0) -> Iterator[Knot]:
    """From λ_max down to `lam`, or to where ‖r‖ = `eps`. The last may repeat the one before."""
    path = Homotopy(A, y, allow_gram=not eps)
    yield path.knot()
    if screening_pays(A):
        yield from _screened(path, lam, eps)
    while not path.finished:
        path.advance(lam, eps, knots=1)
        yield path.knot()


def _screened(path: Homotopy, lam: float, eps: float) -> Iterator[Knot]:
    length, missed = 16, np.empty(0, np.int64)
    while not path.finished:
        nearest = largest(path.c, path.size + _CANDIDATES_PER_KNOT * (length + _SHORTEST), 0.0)
        chosen = np.unique(np.concatenate((nearest, missed, path.support[: path.size])))
        if not len(chosen):
            return
        part, residuals = path.restricted(chosen), []
        found: list[Knot] = []
        while not part.finished and len(found) < length:
            part.advance(lam, eps, knots=1)
            found.append(part.knot())
            residuals.append(part.r.copy())
        c = np.empty(path.p)
        blas.matvec(path.A, False, part.r, c)
        violators = _violators(
            path, chosen, c, np.array([k.lam for k in found]), np.array(residuals)
        )
        if len(violators):
            length, missed = max(length // 2, _SHORTEST), np.union1d(missed, violators)
            continue
        path.adopt(part, chosen, c)
        length, missed = min(length + _SHORTEST, _LONGEST), missed[:0]
        yield from (knot._replace(support=chosen[knot.support]) for knot in found)


def _violators(path: Homotopy, chosen: Array, c: Array, lams: Array, residuals: Array) -> Array:
    """The columns left out whose correlation passes λ at some knot of the stretch."""
    shares = (path.lam - lams) / (path.lam - lams[-1] or 1.0)
    deviations = residuals - path.r - shares[:, None] * (residuals[-1] - path.r)
    deviation = np.sqrt(np.einsum("ij,ij->i", deviations, deviations).max())
    excess = np.maximum(np.abs(path.c) - path.lam, np.abs(c) - lams[-1]) + deviation * path.norms()
    excess[chosen] = 0.0
    suspects = np.flatnonzero(excess > path.noise[0])
    if not len(suspects):
        return suspects
    if 4 * len(suspects) > path.p:  # then gathering them would cost more than it saves
        suspects = np.arange(path.p)
    C = np.empty((len(lams), len(suspects)))
    blas.matmul(
        residuals,
        False,
        path.A if len(suspects) == path.p else read_only(path.A[suspects]),
        True,
        C,
    )
    np.abs(C, out=C)
    C -= lams[:, None]
    return np.setdiff1d(suspects[C.max(axis=0) > path.noise[0, suspects]], chosen)
