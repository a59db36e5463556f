"""The enclosing-ellipsoid problem. An iterate is a vector of weights, one per point."""

import copy
import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from sparsebench.core.arrays import Array, as_floats, read_only, require_finite
from sparsebench.core.errors import InputError
from sparsebench.core.optimum import Optimum
from sparsebench.core.problem import Problem, Scores
from sparsebench.core.solver import last
from sparsebench.kernels import blas
from sparsebench.kernels.jit import jit
from sparsebench.kernels.select import count_above, peak
from sparsebench.problems.ellipsoid import geometry
from sparsebench.problems.ellipsoid.geometry import Frame

_FLAT = 3e-8  # thinner than this, relative to its length, an ellipsoid has no float64 shape matrix
_REFERENCE_TOL = 1e-12
_WORTH_A_PRODUCT, _LARGEST_COPY = 1_000_000, 4_000_000  # multiplications, and entries
_WELL_CONDITIONED = 1e4
_ROUND = 1e-2 / _FLAT  # a condition number at which a cloud is clearly not flat
_FAR_OUTLIER = 1e8  # a leverage that shows the sample's frame to be of no use
_MOST_DRAWN = 20_000
_EPS = float(np.finfo(float).eps)


class Enclosure(NamedTuple):
    """(y - center)ᵀ shape (y - center) ≤ 1 for every point."""

    center: Array
    shape: Array
    root: Array  # the inverse of the shape is rootᵀroot
    log_volume: float  # over the unit ball's
    log_bound: float  # of its volume over the least possible


class Ellipsoid(Problem):
    """Solvers read `points` (m × d) and `tol`, and yield weights."""

    latest: tuple[Array, Frame] | None = None  # the default solver's, to spare finding it again

    def __init__(self, points: Any, tol: float) -> None:
        points = as_floats(points, "points")
        if points.ndim != 2 or not points.size:
            raise InputError(f"points must be a non-empty matrix, a row each, not {points.shape}")
        self.points, self.tol = read_only(np.ascontiguousarray(points)), tol
        self.size, self.d = points.shape
        self.keeps_iterates = self.size <= _MOST_DRAWN and self.d == 2
        if not math.isfinite(peak(self.points.reshape(-1))):
            require_finite(self.points, "points")

    def require_not_flat(self) -> "Ellipsoid":
        """Our solvers find this out by themselves, in their `first_look`."""
        self.rough_frame(2 * self.d + 16)
        return self

    def inputs(self) -> dict[str, Any]:
        return {"points": self.points}

    def rough_frame(self, sample: int) -> Frame:
        """The frame of about `sample` of the points, or of all if those are flat."""
        for stride in dict.fromkeys((max(self.size // sample, 1), 1)):
            chosen = np.arange(0, self.size, stride)
            frame = self._quick_frame(stride) or self.frame(
                chosen, np.full(len(chosen), 1 / len(chosen))
            )
            if self.is_round(frame):
                return frame
        lengths = np.linalg.norm(frame.R, axis=0)
        noise = _EPS * np.abs(self.points[0] + frame.offset)
        scaled = frame.R / np.where(lengths > 0, np.maximum(lengths, 4 * noise / _FLAT), 1.0)
        if (rank := np.count_nonzero(np.linalg.svd(scaled, compute_uv=False) > _FLAT)) < self.d:
            raise InputError(f"the points are flat: they span {rank} of {self.d} dimensions")
        return frame

    def _quick_frame(self, stride: int) -> Frame | None:
        """From the scatter matrix, which squares the condition number; so only if that is small."""
        sample = self.points[::stride]
        if not sample.size * self.d > _WORTH_A_PRODUCT or sample.size > _LARGEST_COPY:
            return None
        centred = sample - self.points[0]
        centred -= (offset := centred.mean(axis=0))
        R, failure = lapack.dpotrf(blas.row_products(centred, True) / len(sample))
        if failure:
            return None
        frame = Frame(offset, np.ascontiguousarray(R), np.ascontiguousarray(lapack.dtrtri(R)[0]))
        thinness = _thinness(self.points[0], frame.R, frame.inverse)
        return frame if thinness < _WELL_CONDITIONED else None

    def first_look(self, sample: int) -> tuple[Frame, Array]:
        """A rough frame and its leverages; from all the points if the sample missed a far outlier."""
        w = self.leverages(frame := self.rough_frame(sample))
        if peak(w) > _FAR_OUTLIER:
            w = self.leverages(frame := self.rough_frame(self.size))
        return frame, w

    def is_round(self, frame: Frame) -> bool:
        return _thinness(self.points[0], frame.R, frame.inverse) < _ROUND

    def frame(self, chosen: Array, weights: Array) -> Frame:
        return Frame(*geometry.frame_of(self.points, chosen, weights))

    def leverages(self, frame: Frame) -> Array:
        w = np.empty(self.size)
        find = geometry.leverages_in_plane if self.d == 2 else geometry.leverages
        find(self.points, frame.offset, frame.inverse, w)
        return w

    def weighted_frame(self, u: Array) -> tuple[Frame, Array]:
        core = np.flatnonzero(u > 0)
        return self.frame(core, u[core] / u[core].sum()), core

    def score(self, x: Array) -> Scores:
        if x.min() < 0 or not x.any():
            return {"objective": math.nan}  # not weights at all
        frame, core = self.weighted_frame(x)
        return self.scores(frame, core, self.leverages(frame))

    def scores(self, frame: Frame, core: Array, w: Array) -> Scores:
        log_root, top, lowest, remaining = _summary(frame.R, core, w)
        n = self.d + 1
        if not 1 < top < math.inf:
            return {"objective": math.nan}
        return {
            "objective": log_root + self.d / 2 * math.log(top - 1),  # ln(volume / unit ball's)
            "gap": max(self.d / 2 * math.log((top - 1) / self.d), 0.0),
            "eps_plus": top / n - 1,
            "eps_minus": 1 - lowest / n,
            "core": len(core),
            "remaining": remaining,
        }

    def solved(self, scores: Scores) -> bool:
        return max(scores["eps_plus"], scores["eps_minus"]) <= self.tol

    def accepts(self, scores: Scores) -> bool:
        return scores["eps_plus"] <= self.tol  # this alone certifies the volume

    def enclosure(self, u: Array, scores: Scores) -> Enclosure:
        frame = self.latest[1] if self.latest and self.latest[0] is u else self.weighted_frame(u)[0]
        rho = (scores["eps_plus"] + 1) * (self.d + 1) - 1
        center, shape, growth = _rounded(self.points[0], *frame, rho)
        extra = self.d / 2 * math.log(growth)
        root = frame.R * math.sqrt(rho * growth)
        return Enclosure(center, shape, root, scores["objective"] + extra, scores["gap"] + extra)

    def optimum(self) -> Optimum | None:
        from sparsebench.problems.ellipsoid.active_set import active_set

        exacting = copy.copy(self)
        exacting.tol = _REFERENCE_TOL
        scores = self.score(last(active_set(exacting)))
        # On this scale the suboptimality is at most about ε₊.
        scale = (self.d + 1) / 2
        noise = scale * _EPS / _FLAT  # of the thinnest cloud that is accepted
        return Optimum.certified(scores["objective"], scores["gap"], noise, scale)

    def describe(self, x: Array) -> Scores:
        return {"volume_bound": math.exp(min(self.score(x)["gap"], 700))}

    def exhibits(self, x: Array) -> dict[str, Array]:
        enclosure = self.enclosure(x, self.score(x))
        # The plane of the two longest axes, or in the plane the points' own.
        axes = np.eye(self.d) if self.d <= 2 else np.linalg.svd(enclosure.root)[2][:2]
        shown = np.arange(0, self.size, 1 + (self.size - 1) // _MOST_DRAWN)
        shown = np.union1d(shown, np.argsort(-x)[: min(np.count_nonzero(x), _MOST_DRAWN)])
        return {
            "center": enclosure.center,
            "shape": enclosure.shape,
            "axes": axes,
            "root": enclosure.root,
            "points": self.points[shown] @ axes.T,
            "in_core": x[shown] > 0,
        }


@jit
def _thinness(anchor: Array, R: Array, inverse: Array) -> float:
    """About the condition number once each coordinate has its own unit, its rounding included."""
    total = 0.0
    for j in range(len(R)):
        length = row = 0.0
        for i in range(len(R)):
            length += R[i, j] ** 2
            row += inverse[j, i] ** 2
        total += row * max(length, (4 * _EPS * anchor[j] / _FLAT) ** 2)
    return math.sqrt(total)


@jit
def _summary(R: Array, core: Array, w: Array) -> tuple[float, float, float, int]:
    log_root, top, lowest, n = 0.0, peak(w), np.inf, len(R) + 1
    for j in range(len(R)):
        log_root += math.log(R[j, j])
    for i in core:
        lowest = min(lowest, w[i])
    return log_root, top, lowest, count_above(w, geometry.elimination_level(top / n - 1, n))


@jit
def _rounded(
    anchor: Array, offset: Array, R: Array, inverse: Array, rho: float
) -> tuple[Array, Array, float]:
    """The centre and shape as doubles, grown by what their rounding could push a point outside."""
    d = len(R)
    center, shape, reach = anchor + offset, blas.row_products(inverse, False), np.zeros(d)
    for j in range(d):
        for i in range(j + 1):
            reach[j] += R[i, j] ** 2
        reach[j] = math.sqrt(reach[j])
    drift = bulk = 0.0
    for i in range(d):
        for j in range(d):
            bulk += abs(shape[i, j]) * reach[i] * reach[j]
            drift += abs(
                shape[i, j]
                * geometry.difference(center[i], anchor[i], offset[i])
                * geometry.difference(center[j], anchor[j], offset[j])
            )
    growth = (1 + math.sqrt(drift / rho)) ** 2 * (1 + _EPS * (16 + 2 * bulk))
    return center, shape / (rho * growth), growth
