"""The knots of the LARS path, on wide data without a pass over A for each.

A stretch of the path is followed on the columns nearest to entering, and then checked. One pass
gives all the correlations at its end. In between they are within ‖aⱼ‖ times the residual's
deviation from a straight line, which clears most columns; the rest are checked at every knot.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array, Matrix, is_sparse, read_only
from sparsebench.kernels import blas
from sparsebench.kernels.select import largest
from sparsebench.problems.regression.certificate import UNKNOWN, Certificate, certify_many
from sparsebench.problems.regression.lars.homotopy import Homotopy, Knot
from sparsebench.problems.regression.lars.segments import CARRIED_NOISE
from sparsebench.problems.regression.penalties import L1

_WORTH_SCREENING = 150_000  # entries of A
_SHORTEST, _FIRST_LENGTH, _LONGEST = 6, 16, 40  # knots in a stretch
_CANDIDATES_PER_KNOT = 10


def screening_pays(A: Matrix) -> bool:
    return not is_sparse(A) and A.size >= _WORTH_SCREENING and A.shape[1] >= 3 * A.shape[0]


def knots(
    A: Matrix, y: Array, lam: float = 0.0, eps: float = 0.0, *, certified: bool = False
) -> Iterator[Knot]:
    """From λ_max down to `lam`, or to where ‖r‖ = `eps`. The last may repeat the one before."""
    path = Homotopy(A, y, allow_gram=not eps)
    yield path.knot(certified)
    if screening_pays(A):
        yield from _screened(path, lam, eps, certified)
    while not path.finished:
        path.advance(lam, eps, one_knot=True)
        yield path.knot(certified)


class _Stretch(NamedTuple):
    """A row for each knot, over the columns that the stretch saw."""

    lams: Array
    X: Array
    C: Array  # Aᵀr
    residuals: Array


def _screened(path: Homotopy, lam: float, eps: float, certified: bool) -> Iterator[Knot]:
    """The knots for as long as the normal equations serve."""
    length = _FIRST_LENGTH
    missed = np.empty(0, np.int64)  # columns whose absence spoilt a try at this stretch
    longest = np.argmax(path.at.norms)
    while not path.finished:
        nearest = largest(path.at.c, path.size + _CANDIDATES_PER_KNOT * (length + _SHORTEST), 0.0)
        is_chosen = np.zeros(len(path.at.c), bool)
        # With the longest column, a stretch judges rounding as the whole path would.
        for some in nearest, missed, path.support, longest:
            is_chosen[some] = True
        (chosen,) = is_chosen.nonzero()
        part = path.restricted(chosen)
        if (stretch := _follow(part, lam, eps, length)) is None:
            return
        c = np.empty(len(path.at.c))
        blas.matvec(path.A, False, part.at.r, c)
        violators = _violators(path, is_chosen, c, stretch)
        if len(violators):
            length = max(length // 2, _SHORTEST)
            missed = np.concatenate((missed, violators))
            continue
        path.adopt(part, chosen, c)
        length = min(length + _SHORTEST, _LONGEST)
        missed = missed[:0]
        certificates = _certificates(stretch) if certified else [UNKNOWN] * len(stretch.lams)
        for row, knot_lam in enumerate(stretch.lams.tolist()):
            yield Knot(knot_lam, chosen, stretch.X[row], certificates[row])


def _follow(part: Homotopy, lam: float, eps: float, length: int) -> _Stretch | None:
    """None if the normal equations stopped serving on the way."""
    lams, (X, C) = np.empty(length), np.zeros((2, length, len(part.at.c)))
    residuals, count = np.empty((length, len(part.at.r))), 0
    while not part.finished and count < length:
        if not part.try_to_advance(lam, eps, one_knot=True):
            return None
        lams[count] = part.lam
        X[count][part.support] = part.at.x[: part.size]
        C[count] = part.at.c
        residuals[count] = part.at.r
        count += 1
    return _Stretch(lams[:count], X[:count], C[:count], residuals[:count])


def _certificates(stretch: _Stretch) -> list[Certificate]:
    """From the correlations carried along the path. At λ = 0 there is no gap."""
    losses = 0.5 * np.einsum("ij,ij->i", stretch.residuals, stretch.residuals)
    certificates = np.zeros((len(losses), 3))
    certificates[:, 0] = losses
    rows, penalty = slice(np.count_nonzero(stretch.lams)), L1(stretch.X.shape[1])
    stops = np.column_stack((stretch.lams, np.zeros(len(losses))))
    certificates[rows] = certify_many(
        losses[rows],
        lambda shrinks: losses[rows] * (1 - shrinks) ** 2,
        penalty,
        stops[rows],
        penalty.everything,
        stretch.X[rows],
        stretch.C[rows],
    )[0]
    return [Certificate(*row) for row in certificates.tolist()]


def _violators(path: Homotopy, is_chosen: Array, c: Array, stretch: _Stretch) -> Array:
    """The columns left out whose correlation passes λ at some knot of the stretch."""
    start, lams, residuals = path.at, stretch.lams, stretch.residuals
    noise = CARRIED_NOISE * start.length  # per unit of a column's norm
    shares = (path.lam - lams) / (path.lam - lams[-1] or 1.0)
    deviations = residuals - start.r - shares[:, None] * (residuals[-1] - start.r)
    deviation = np.sqrt(np.einsum("ij,ij->i", deviations, deviations).max())
    excess = np.maximum(np.abs(start.c) - path.lam, np.abs(c) - lams[-1])
    (suspects,) = ((excess > (noise - deviation) * start.norms) & ~is_chosen).nonzero()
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
    return suspects[(C.max(axis=0) > noise * start.norms[suspects]) & ~is_chosen[suspects]]
