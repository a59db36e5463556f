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
from sparsebench.problems.regression.lars.homotopy import Homotopy, Knot
from sparsebench.problems.regression.lars.segments import CARRIED_NOISE

_WORTH_SCREENING = 150_000  # entries of A
_SHORTEST, _FIRST_LENGTH, _LONGEST = 6, 16, 40  # knots in a stretch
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
        path.advance(lam, eps, one_knot=True)
        yield path.knot()


def _screened(path: Homotopy, lam: float, eps: float) -> Iterator[Knot]:
    """The knots for as long as the normal equations serve."""
    length = _FIRST_LENGTH
    missed = np.empty(0, np.int64)  # columns whose absence spoilt a try at this stretch
    longest = [np.argmax(path.at.norms)]
    while not path.finished:
        nearest = largest(path.at.c, path.size + _CANDIDATES_PER_KNOT * (length + _SHORTEST), 0.0)
        # With the longest column, a stretch judges rounding as the whole path would.
        chosen = np.unique(np.concatenate((nearest, missed, path.support, longest)))
        part = path.restricted(chosen)
        residuals = []
        found: list[Knot] = []
        while not part.finished and len(found) < length:
            if not part.try_to_advance(lam, eps, one_knot=True):
                return
            found.append(part.knot())
            residuals.append(part.at.r.copy())
        c = np.empty(len(path.at.c))
        blas.matvec(path.A, False, part.at.r, c)
        lams = np.array([knot.lam for knot in found])
        violators = _violators(path, chosen, c, lams, np.array(residuals))
        if len(violators):
            length = max(length // 2, _SHORTEST)
            missed = np.union1d(missed, violators)
            continue
        path.adopt(part, chosen, c)
        length = min(length + _SHORTEST, _LONGEST)
        missed = missed[:0]
        yield from (knot._replace(support=chosen[knot.support]) for knot in found)


def _violators(path: Homotopy, chosen: Array, c: Array, lams: Array, residuals: Array) -> Array:
    """The columns left out whose correlation passes λ at some knot of the stretch."""
    start = path.at
    noise = CARRIED_NOISE * start.length * start.norms
    shares = (path.lam - lams) / (path.lam - lams[-1] or 1.0)
    deviations = residuals - start.r - shares[:, None] * (residuals[-1] - start.r)
    deviation = np.sqrt(np.einsum("ij,ij->i", deviations, deviations).max())
    excess = np.maximum(np.abs(start.c) - path.lam, np.abs(c) - lams[-1]) + deviation * start.norms
    excess[chosen] = 0.0
    suspects = np.flatnonzero(excess > noise)
    if not len(suspects):
        return suspects
    if 4 * len(suspects) > len(c):  # then gathering them would cost more than it saves
        suspects, block = np.arange(len(c)), path.A
    else:
        block = read_only(path.A[suspects])
    C = np.empty((len(lams), len(suspects)))
    blas.matmul(residuals, False, block, True, C)
    np.abs(C, out=C)
    C -= lams[:, None]
    return np.setdiff1d(suspects[C.max(axis=0) > noise[suspects]], chosen)
