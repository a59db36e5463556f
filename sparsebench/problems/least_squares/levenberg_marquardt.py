"""The default solver: a trust-region descent, tried again from other starts if it ends badly.

A descent has ended badly if it did not converge. One that did is still doubtful if it leaves a
curve's residuals in long runs of one sign, as a wrong local minimum does. All retries are on the
solver's clock.
"""

import contextlib
import itertools
import math
from collections.abc import Generator, Iterator

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.errors import Diverged
from sparsebench.core.problem import Scores
from sparsebench.core.solver import stops_itself, supports
from sparsebench.problems.least_squares.circle import Circle
from sparsebench.problems.least_squares.losses import Loss
from sparsebench.problems.least_squares.points import DensePoint, Point
from sparsebench.problems.least_squares.problem import LeastSquares, Verdict
from sparsebench.problems.least_squares.residuals import Residuals
from sparsebench.problems.least_squares.separable import Separable
from sparsebench.problems.least_squares.trust_region import Descent, Surface, is_sharp

_FIRST_STEPS = 150  # of a descent from the user's start
_RETRY_STEPS = 40  # of one from another start
_MOST_STEPS = 5000  # of the best descent, when it is resumed at the end
_CRAWL_STEPS, _CRAWL_GAIN = 12, 1e-3  # so little gain in so many steps is a valley, not progress
# The decades by which each round of retries scatters the start.
_NEAR_DECADES = 0.7, 1.0, 1.5
_FAR_DECADES = 2.0, 3.0  # only while the best fit has not converged
_OTHER_UNITS = np.r_[-20:-2:0.5, 2.5:12:0.5]  # decades
_CANDIDATES = 12  # starts drawn in a round, for each nonlinear parameter
_MOST_CANDIDATES = 60
_DESCENTS = 2  # in a round, from its lowest candidates
_SAME_COST = 1e-6  # a relative difference within which two descents found the same minimum
_PARTING = 0.2  # of their size, by which tied parameters are moved apart
_POOR_FIT = 0.01  # residuals under this share of the curve are the model's own lack of fit
_ROUGH = 1e-3  # the tolerance of `refit`
_SMOOTH = 0.5  # a correlation of each residual with the next that noise would not give
_LEAST_ROWS = 8  # to judge that correlation


class _Exact:
    """The surface of a problem that has its own Jacobian."""

    def __init__(self, problem: LeastSquares) -> None:
        self._problem, self.undamped = problem, np.zeros(problem.size, bool)

    def at(self, p: Array, sharp: bool, enough: float = 0.0) -> Point:
        return self._problem.at(p)

    def sharpened(self, point: Point) -> Point:
        return point


class _Search:
    """Its generators yield each point that is better than all before it."""

    def __init__(self, problem: LeastSquares, geodesic: bool) -> None:
        self._problem, self._geodesic = problem, geodesic
        self._lowest = math.inf
        self._unfinished: Descent | None = None  # the best descent, if only its steps ran out
        self._linear: list[int] = []  # parameters; a model with some is taken for a curve
        self.best: Verdict | None = None

    def run(self) -> Iterator[Point]:
        problem = self._problem
        if isinstance(problem, Residuals):
            yield from self._fit_model(problem)
        else:
            assert isinstance(problem, Circle)
            for start in problem.starts():
                yield from self._descend(_Exact(problem), problem.at(start), _FIRST_STEPS)
        if self._unfinished is not None:
            yield from self._follow(self._unfinished, _MOST_STEPS)

    def _fit_model(self, problem: Residuals) -> Iterator[Point]:
        surface = Separable(problem, [])
        start = surface.point(problem.initial(), problem.first_residual, False)
        columns = surface.find_linear(start)
        self._linear = linear = list(columns)
        surface.project(linear)
        if (apart := _without_symmetry(problem, start, linear)) is not None:
            yield from self._retry(surface, apart, _FIRST_STEPS)
        elif linear:
            projected = surface.solved_for_linear(start, columns, False)
            yield from self._descend(surface, projected, _FIRST_STEPS)
        if self.best is None or self._ended_badly():
            surface.project([])
            yield from self._descend(surface, start, _FIRST_STEPS)
        if problem.loss.name != "linear":
            # Far from the data a robust loss is nearly flat, where plain least squares is not.
            plain = best_fit(problem.with_loss(Loss())).point.p
            yield from self._retry(Separable(problem, linear), plain)
        if len(linear) == np.count_nonzero(start.factors.norms) and not self._ended_badly():
            return  # a linear model has one minimum
        yield from self._try_other_starts(problem, linear)

    def _try_other_starts(self, problem: Residuals, linear: list[int]) -> Iterator[Point]:
        """Rounds of candidates, ever further from the user's start, until a fit looks right."""
        rng = np.random.default_rng(0)
        nonlinear = np.ones(problem.size)
        nonlinear[linear] = 0.0
        count = min(_CANDIDATES * (problem.size - len(linear)), _MOST_CANDIDATES)

        def scattered(decades: float) -> Iterator[Array]:
            for _ in range(count):
                yield np.where(nonlinear, problem.scattered(rng, decades), problem.initial())

        def rescaled(mixed: bool) -> Iterator[Array]:
            """As if x had other units; with `mixed`, some parameters are rates or have none."""
            for decades in _OTHER_UNITS:
                powers = rng.choice([1, 1, -1, 0], problem.size) if mixed else 1
                yield problem.in_other_units(decades, nonlinear * powers)

        near = [*map(scattered, _NEAR_DECADES), rescaled(mixed=False)]
        far = [*map(scattered, _FAR_DECADES), rescaled(mixed=True), rescaled(mixed=True)]
        for candidates in near + far:
            if not (self._ended_badly() or (candidates in near and self._is_doubtful())):
                return
            for p in _lowest(Separable(problem, linear), candidates):
                yield from self._retry(Separable(problem, linear), p)
                if not self._ended_badly() and not self._is_doubtful():
                    return

    def _retry(self, surface: Separable, p: Array, steps: int = _RETRY_STEPS) -> Iterator[Point]:
        with contextlib.suppress(Exception):
            if math.isfinite((start := surface.at(p, False)).cost):
                yield from self._descend(surface, start, steps)

    def _descend(self, surface: Surface, start: Point, steps: int) -> Iterator[Point]:
        descent = Descent(self._problem, surface, start, self._problem.tol, self._geodesic)
        yield from self._follow(descent, steps)

    def _follow(self, descent: Descent, steps: int) -> Iterator[Point]:
        costs = []
        cut_short = False
        try:
            for point in descent:
                costs.append(point.cost)
                # A stationary point is held back, since showing it would end an experiment's run.
                if point.cost < self._lowest and descent.stationarity > self._problem.tol:
                    self._lowest = point.cost
                    yield point
                crawling = len(costs) > _CRAWL_STEPS and (
                    costs[-1] > (1 - _CRAWL_GAIN) * costs[-1 - _CRAWL_STEPS]
                )
                cut_short = len(costs) >= steps or (crawling and steps < _MOST_STEPS)
                if cut_short:
                    break
        except Diverged:
            if self.best is None and not costs:
                raise
        self._keep_if_best(descent, cut_short)

    def _keep_if_best(self, descent: Descent, cut_short: bool) -> None:
        """The lower cost wins; at the same cost, an earlier fit that converged stays."""
        end, best = descent.here, self.best
        if best is not None and not end.cost < best.point.cost * (1 + _SAME_COST):
            return
        noisy = isinstance(end, DensePoint) and end.noise > 0
        if noisy or (descent.stationarity and not is_sharp(end)):
            end = self._problem.at(end.p)
        plainly_done = descent.stationarity <= self._problem.tol and not isinstance(end, DensePoint)
        verdict = (
            Verdict(end, descent.stationarity, []) if plainly_done else self._problem.judge(end)
        )
        if best is None or end.cost < best.point.cost * (1 - _SAME_COST) or not best.converged:
            self.best = verdict
            self._unfinished = descent if cut_short and not verdict.converged else None

    def _ended_badly(self) -> bool:
        assert self.best is not None
        return not self._problem.accepts(self.best.scores())

    def _is_doubtful(self) -> bool:
        """Whether the best fit leaves large, smooth residuals, as a wrong local minimum does."""
        assert self.best is not None
        point = self.best.point
        assert isinstance(point, DensePoint)
        r = point.r
        if len(r) < _LEAST_ROWS or r[1:] @ r[:-1] <= (_SMOOTH + 0.5 / math.sqrt(len(r))) * (r @ r):
            return False
        curve = point.jacobian.matrix[:, self._linear] @ point.p[self._linear]
        return bool(self._linear and r.std() > _POOR_FIT * (curve - r).std())


def _lowest(surface: Separable, candidates: Iterator[Array]) -> list[Array]:
    """The few that are worth a descent."""
    points = []
    for p in candidates:
        with contextlib.suppress(Exception):  # far from the user's start, no error is theirs
            if math.isfinite((point := surface.at(p, False)).cost):
                points.append((point.cost, point.p))
    return [p for _, p in sorted(points, key=lambda pair: pair[0])[:_DESCENTS]]


def _without_symmetry(problem: Residuals, start: DensePoint, linear: list[int]) -> Array | None:
    """Two like terms that start alike would stay alike for ever, so their parameters are parted."""
    norms = start.factors.norms
    tied = (np.abs(start.factors.null * norms) > 0.1).any(axis=0)
    tied[linear] = False
    tied &= norms > 0
    if not tied.any() or problem.rows < problem.size:
        return None
    shares = np.zeros(problem.size)
    shares[tied] = np.linspace(_PARTING, -_PARTING, np.count_nonzero(tied))
    return problem.move(start.p, shares * np.where(start.p != 0, start.p, 1.0))


def best_fit(problem: LeastSquares) -> Verdict:
    search = _Search(problem, geodesic=True)
    for _ in search.run():
        pass
    assert search.best is not None
    return search.best


def refit(problem: LeastSquares, start: Array) -> Array:
    """One rough descent."""
    surface = Separable(problem, []) if isinstance(problem, Residuals) else _Exact(problem)
    descent = Descent(problem, surface, surface.at(start, False), _ROUGH, geodesic=True)
    with contextlib.suppress(Diverged):
        for _ in itertools.islice(descent, _RETRY_STEPS):
            pass
    return descent.here.p


@supports("bounds", "loss")
@stops_itself
def levenberg_marquardt(
    problem: LeastSquares, *, geodesic: bool = True
) -> Generator[Array, None, Scores]:
    """A trust region with variable projection and a secant term, retried if it ends badly."""
    search = _Search(problem, geodesic)
    for point in search.run():
        yield point.p
    assert search.best is not None
    verdict = search.best
    if not verdict.converged and not verdict.undetermined:
        verdict = problem.judge(verdict.point, explain=True)
    problem.settled = verdict
    yield verdict.point.p
    return verdict.scores()
