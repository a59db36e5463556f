"""The geometric circle fit: p = (z₁, z₂, R) and rᵢ = R - ‖z - xᵢ‖."""

import math
from typing import Any, NamedTuple

import numpy as np

from sparsebench.core.arrays import Array, as_floats, as_vector, read_only, require_finite
from sparsebench.core.errors import InputError
from sparsebench.kernels.jit import jit
from sparsebench.problems.least_squares.differences import Jacobian
from sparsebench.problems.least_squares.points import DensePoint, Point
from sparsebench.problems.least_squares.problem import LeastSquares

# Where the centre lies on a data point, the distance has no gradient; any unit vector is a
# subgradient, and one off the axes and diagonals also breaks symmetric ties.
_ANY_X, _ANY_Y = 0.6, 0.8
_DOUBTFUL = 0.01  # squared residuals, as a share of the points' variance
_THIN = 1e-10  # a cloud of less thickness may be a line, which takes an SVD to tell
_INNER_SHARE = 0.8  # of the points, for a start that ignores the outermost
_MOST_DRAWN = 5000
_TRIPLES = 300  # circles tried for a robust start
_SAMPLE = 400  # points to which their distances are measured


class _CirclePoint(NamedTuple):
    p: Array
    cost: float
    R: Array
    z: Array


class Circle(LeastSquares):
    first_radius = 1e3  # `move` follows the valleys, so long steps are safe

    def __init__(self, points: Any, start: Any, tol: float) -> None:
        super().__init__(("z1", "z2", "radius"), None, tol)
        points = as_floats(points, "points")
        if points.ndim != 2 or points.shape[1] != 2:
            raise InputError(f"a circle needs points in two columns, not of shape {points.shape}")
        if len(points) < 3:
            raise InputError(f"a circle needs at least 3 points, not {len(points)}")
        self.points, self.rows = read_only(np.ascontiguousarray(points)), len(points)
        self.start = None if start is None else as_vector(start, "start")
        if self.start is not None and len(self.start) != 3:
            raise InputError("start must be (z1, z2, radius)")
        self._mean_x, self._mean_y, thickness = _centroid(self.points)
        if not thickness > _THIN:
            self._require_curved()

    def _require_curved(self) -> None:
        require_finite(self.points, "points")
        centred = self.points - (self._mean_x, self._mean_y)
        length, width = np.linalg.svd(centred - centred.mean(axis=0), compute_uv=False)
        rounding = 1e-15 * math.sqrt(self.rows) * np.abs(self.points).max()
        if width <= 1e-13 * length + rounding:
            raise InputError("the points are collinear, so no circle fits them")

    def initial(self) -> Array:
        if self.start is not None:
            return self.start.copy()
        if self.loss.name != "linear":
            return _least_median(self.points)
        return _taubin(self.points, self._mean_x, self._mean_y)[0]

    def inputs(self) -> dict[str, Any]:
        return {"points": self.points, "start": self.initial()}

    def starts(self) -> list[Array]:
        """For the default solver. Where Taubin's fit is poor there may be several minima."""
        if self.start is not None or self.loss.name != "linear":
            return [self.initial()]
        start, misfit = _taubin(self.points, self._mean_x, self._mean_y)
        if misfit < _DOUBTFUL:
            return [start]
        mean, middle = np.array([self._mean_x, self._mean_y]), np.median(self.points, axis=0)
        distances = np.hypot(*(self.points - middle).T)
        inner = read_only(self.points[distances <= np.quantile(distances, _INNER_SHARE)])
        mirrored = np.array([*(2 * mean - start[:2]), start[2]])
        about_median = np.array([*middle, np.median(distances) or start[2]])
        of_inner = _taubin(inner, *inner.mean(axis=0))[0] if np.ptp(inner, axis=0).all() else start
        return [start, mirrored, about_median, of_inner]

    def at(self, p: Array) -> Point:
        if self.loss.name == "linear":
            return _CirclePoint(p, *_linearise(self.points, p, self._mean_x, self._mean_y))
        return DensePoint(p, self.raw_residual(p), self.loss, self._dense_jacobian)

    def _dense_jacobian(self, point: DensePoint) -> tuple[Jacobian, float]:
        return Jacobian(self.raw_jacobian(point.p), np.zeros(3), True), 0.0

    def move(self, p: Array, step: Array) -> Array:
        return _move(p, step)

    def raw_residual(self, p: Array) -> Array:
        return p[2] - np.hypot(self.points[:, 0] - p[0], self.points[:, 1] - p[1])

    def raw_jacobian(self, p: Array) -> Array:
        J = np.ones((self.rows, 3))
        J[:, :2] = self.points - p[:2]
        J[~J[:, :2].any(axis=1), :2] = _ANY_X, _ANY_Y
        J[:, :2] /= np.hypot(J[:, 0], J[:, 1])[:, None]
        return J

    def exhibits(self, x: Array) -> dict[str, Array]:
        shown = slice(None, None, 1 + self.rows // _MOST_DRAWN)
        errors = self.uncertainty_exhibits(self.uncertainty(x), shown)
        return {"points": self.points[shown], "start": self.initial(), **errors}


def _least_median(points: Array) -> Array:
    """Of circles through three of the points, the one with the least median distance to the rest.

    It is unspoilt by outliers while they are under half of the points (Rousseeuw 1984).
    """
    rng = np.random.default_rng(0)
    sample = (
        points[rng.choice(len(points), _SAMPLE, replace=False)] if len(points) > _SAMPLE else points
    )
    z = sample[:, 0] + 1j * sample[:, 1]
    a, b, c = z[rng.integers(len(z), size=(3, _TRIPLES))]
    with np.errstate(all="ignore"):  # for triples on a line
        turn = (c - a) / (b - a)
        centres = a + (b - a) * (turn - np.abs(turn) ** 2) / (2j * turn.imag)
        radii = np.abs(a - centres)
        distances = np.abs(np.abs(z - centres[:, None]) - radii[:, None])
    middle = min(len(z) // 2 + 1, len(z) - 1)  # three of them are zero
    medians = np.partition(distances, middle, axis=1)[:, middle]
    if not np.isfinite(medians).any():
        return _taubin(points, *points.mean(axis=0))[0]
    best = np.nanargmin(medians)
    return np.array([centres[best].real, centres[best].imag, radii[best]])


@jit
def _centroid(points: Array) -> tuple[float, float, float]:
    """The mean, and roughly the squared ratio of the cloud's width to its length."""
    flat, m = points.reshape(-1), len(points)
    sx = sy = xx = xy = yy = 0.0
    for i in range(m):
        x, y = flat[2 * i] - flat[0], flat[2 * i + 1] - flat[1]
        sx += x
        sy += y
        xx += x * x
        xy += x * y
        yy += y * y
    xx, xy, yy = xx - sx * sx / m, xy - sx * sy / m, yy - sy * sy / m
    rounding = 1e-19 * m * (flat[0] ** 2 + flat[1] ** 2)
    trace = xx + yy
    thickness = xx / trace * yy / (trace + rounding) - xy / trace * xy / (trace + rounding)
    return flat[0] + sx / m, flat[1] + sy / m, thickness - _THIN * rounding / trace


@jit
def _taubin(points: Array, mean_x: float, mean_y: float) -> tuple[Array, float]:
    """Taubin's fit and its misfit: the least principal axis of (x² + y², x, y), suitably scaled."""
    flat, m = points.reshape(-1), len(points)
    unit = 1 / (
        abs(flat[0] - mean_x)
        + abs(flat[1] - mean_y)
        + abs(flat[2] - mean_x)
        + abs(flat[3] - mean_y)
        or 1.0
    )
    sx = sy = xx = xy = yy = qx = qy = qq = 0.0
    for i in range(m):
        x, y = (flat[2 * i] - mean_x) * unit, (flat[2 * i + 1] - mean_y) * unit
        q = x * x + y * y
        sx += x
        sy += y
        xx += x * x
        xy += x * y
        yy += y * y
        qx += q * x
        qy += q * y
        qq += q * q
    spread = (xx + yy) / m
    factor = 0.5 / math.sqrt(spread)
    moments = np.empty((3, 3))
    moments[0, 0] = (qq - m * spread**2) * factor**2
    moments[0, 1] = moments[1, 0] = (qx - spread * sx) * factor
    moments[0, 2] = moments[2, 0] = (qy - spread * sy) * factor
    moments[1, 1], moments[1, 2], moments[2, 1], moments[2, 2] = xx, xy, xy, yy
    variances, axes = np.linalg.eigh(moments)
    axis = axes[:, 0]
    # Where the best algebraic fit is a line, start from a very large circle.
    curvature = 2 * math.copysign(max(abs(axis[0]), 1e-9), axis[0]) * factor * unit
    p = np.empty(3)
    p[0] = mean_x - axis[1] / curvature
    p[1] = mean_y - axis[2] / curvature
    p[2] = 1 / abs(curvature)
    return p, variances[0] / (xx + yy)


@jit
def _linearise(points: Array, p: Array, mean_x: float, mean_y: float) -> tuple[float, Array, Array]:
    """The cost, R and z of a `Point`, in one pass and with no Jacobian stored.

    On a short arc J's columns are nearly dependent, and JᵀJ would lose them. The sums are taken in
    the basis (1, across, along - 1) about the direction e from the centre to the points instead.
    """
    flat, m = points.reshape(-1), len(points)
    z1, z2, radius = p[0], p[1], p[2]
    reach = math.hypot(mean_x - z1, mean_y - z2)
    ex, ey, level = 1.0, 0.0, 0.0
    if reach > 0.5 * abs(radius):
        ex, ey, level = (mean_x - z1) / reach, (mean_y - z2) / reach, 1.0
    # Sums of t, a and the residual r, such as `st`, and of their products, such as `ta`.
    st = sa = tt = ta = aa = sr = tr = ar = rr = 0.0
    for i in range(m):
        x, y = flat[2 * i] - z1, flat[2 * i + 1] - z2
        distance = math.sqrt(x * x + y * y)
        inverse = 1 / distance
        ux, uy = (x * inverse, y * inverse) if distance > 0 else (_ANY_X, _ANY_Y)
        t = ex * uy - ey * ux  # across e
        a = ex * ux + ey * uy - level  # along it
        r = radius - distance
        st += t
        sa += a
        tt += t * t
        ta += t * a
        aa += a * a
        sr += r
        tr += t * r
        ar += a * r
        rr += r * r
    # The Cholesky factor C of those sums; then R = C times the change of basis.
    c00 = math.sqrt(m)
    c01, c02 = st / c00, sa / c00
    c11 = math.sqrt(max(tt - c01**2, 1e-16 * tt, 1e-300))
    c12 = (ta - c01 * c02) / c11
    c22 = math.sqrt(max(aa - c02**2 - c12**2, 1e-16 * aa, 1e-300))
    R, z = np.zeros((3, 3)), np.empty(3)
    along = c02 + level * c00
    R[0, 0], R[0, 1], R[0, 2] = along * ex - c01 * ey, along * ey + c01 * ex, c00
    R[1, 0], R[1, 1] = c12 * ex - c11 * ey, c12 * ey + c11 * ex
    R[2, 0], R[2, 1] = c22 * ex, c22 * ey
    z[0] = sr / c00
    z[1] = (tr - c01 * z[0]) / c11
    z[2] = (ar - c02 * z[0] - c12 * z[1]) / c22
    return 0.5 * rr, R, z


@jit
def _move(p: Array, step: Array) -> Array:
    """Take the step in the coefficients of the circle's equation.

    There the valley of a short arc is straight, and the curvature can change sign by way of a line;
    in (z, R) a fit that starts on the wrong side runs off to infinity.
    """
    moved = p + step
    growth = step[2] / p[2]
    if p[2] > 0 and growth != 1:
        x, y = step[0] / (1 - growth), step[1] / (1 - growth)
        change = x * x + y * y + 2 * p[2] * step[2] / (1 - growth)  # of R²
        if change > -(p[2] ** 2):
            moved[0], moved[1] = p[0] + x, p[1] + y
            moved[2] = p[2] + change / (p[2] + math.sqrt(p[2] ** 2 + change))
    return moved
