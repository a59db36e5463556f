"""The default solver's view of a residual function: cheap Jacobians, and variable projection.

Parameters such as amplitudes and offsets enter a model linearly. Solving for them exactly at each
trial (Golub & Pereyra 1973) straightens the valleys, and makes their starting values irrelevant.
The evaluations that this takes are also their columns of the next Jacobian.
"""

import math

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.problems.least_squares.differences import Column, Jacobian, norm
from sparsebench.problems.least_squares.points import DensePoint, Point, factorise
from sparsebench.problems.least_squares.residuals import Residuals
from sparsebench.problems.least_squares.steps import bounded_step

_EPS = float(np.finfo(float).eps)
_DEPENDENT = 1e-10  # linear columns this near to dependent would only cancel each other
_KNOWN = 1e-13  # the error of a column from a long step
_PROBE = 0.37  # of a parameter's size, in the test of linearity
_LINEAR = 1e-6  # the relative miss over that step that still counts as linear
_FAINT = 1e-4  # of the residual's norm
_NEGLIGIBLE = 1e3  # a change of fewer roundings than this is no column


class Separable:
    def __init__(self, problem: Residuals, linear: list[int]) -> None:
        self._problem, self._differences = problem, problem.differences()
        self.project(linear)

    def project(self, linear: list[int]) -> None:
        self.linear = linear
        self.undamped = np.zeros(self._problem.size, bool)
        self.undamped[linear] = True

    def point(
        self, p: Array, raw: Array, sharp: bool, known: dict[int, Column] | None = None
    ) -> DensePoint:
        def find(point: DensePoint) -> tuple[Jacobian, float]:
            columns = known
            if columns is None:
                columns = {} if self._problem.has_jacobian else self._linear_columns(p, raw)
            return self._problem.jacobian_at(p, raw, self._differences, sharp, columns)

        return DensePoint(p, raw, self._problem.loss, find)

    def sharpened(self, point: Point) -> Point:
        assert isinstance(point, DensePoint)
        known = {
            j: column
            for j, column in point.columns(self.linear).items()
            if column.error < _DEPENDENT
        }
        return self.point(
            point.p, point.raw, True, known if len(known) == len(self.linear) else None
        )

    def at(self, p: Array, sharp: bool, enough: float = 0.0) -> DensePoint:
        point = self.point(p, self._problem.trial_residual(p), sharp)
        if not self.linear or not enough < point.cost < math.inf:
            return point
        return self.solved_for_linear(point, self._linear_columns(p, point.raw), sharp)

    def _linear_columns(self, p: Array, raw: Array) -> dict[int, Column]:
        """From steps as long as the parameters, or longer if those show too little."""
        differences, columns, length = self._differences, {}, norm(raw)
        noise = differences.rounding(p, raw) + differences.noise
        for j in self.linear:
            change, step = differences.change(p, raw, j, p.item(j) or 1.0)
            signal = norm(change)
            if signal < _FAINT * length:
                longer = step * length / max(signal, _NEGLIGIBLE * _EPS * length)
                change, step = differences.change(p, raw, j, longer)
                signal = norm(change)
            if _NEGLIGIBLE * _EPS * length + differences.noise < signal < math.inf:
                columns[j] = Column(change / step, 10 * (_EPS + noise / signal))
            else:
                columns[j] = Column(np.zeros(len(raw)), 0.0)
        return columns

    def solved_for_linear(
        self, point: DensePoint, columns: dict[int, Column], sharp: bool
    ) -> DensePoint:
        problem, linear, p, raw = self._problem, self.linear, point.p, point.raw
        J = np.array([columns[j].values for j in linear]).T
        errors = np.array([columns[j].error for j in linear])
        # Under a robust loss this is one step of reweighted least squares, which lowers the cost.
        roots = 1.0 if problem.loss.name == "linear" else np.sqrt(problem.loss.weights(raw))
        factors = factorise((J.T * roots).T, errors + _DEPENDENT)
        z, step = np.zeros(len(linear)), np.zeros(len(p))
        z[: factors.rank] = (raw * roots) @ factors.basis
        bounds = problem.bounds.take(linear, axis=1)
        step[linear], gain, _ = bounded_step(factors.R, z, p[linear], bounds, factors.norms, np.inf)
        if not gain > 0:
            return point
        moved = problem.move(p, step)
        # Evaluated, not predicted: differences need its rounding, and linearity was only sampled.
        new = problem.trial_residual(moved)
        noise = 10 * (self._differences.noise + self._differences.rounding(moved, raw))
        noise += float(
            np.abs(step[linear]) @ (np.sqrt((J * J).sum(axis=0)) * (10 * errors + _LINEAR))
        )
        if not norm(new - raw - J @ step[linear]) <= noise:
            self.project([])  # they were not linear after all
            solved = self.point(moved, new, sharp)
        elif len(factors.null) and errors.max() > _KNOWN:
            solved = self.point(moved, new, sharp)  # a weak direction may show in longer steps
        else:
            solved = self.point(moved, new, sharp, columns)
        return solved if solved.cost <= point.cost else point

    def find_linear(self, start: DensePoint) -> dict[int, Column]:
        """The columns of parameters in which the residual is jointly linear, by long steps."""
        p, raw, J = start.p, start.raw, start.jacobian.matrix
        differences, problem = self._differences, self._problem
        norms = np.sqrt((J * J).sum(axis=0))
        # A parameter that is too small to show is probed at a size that would.
        faint = np.abs(p) * norms < _FAINT * norm(raw)
        sizes = np.where(faint, norm(raw) / np.where(norms > 0, norms, np.inf), np.abs(p))
        steps = problem.move(p, np.copysign(_PROBE * sizes, p)) - p
        steps = np.where(steps != 0, steps, problem.move(p, -np.copysign(_PROBE * sizes, p)) - p)

        def is_linear(chosen: list[int]) -> bool:
            step = np.zeros(len(p))
            step[chosen] = steps[chosen]
            miss = norm(problem.probe(p + step) - raw - J @ step)
            reach = np.abs(step) * norms
            noise = 10 * float(reach @ start.jacobian.errors) + 10 * start.noise
            return miss <= _LINEAR * reach[chosen].min() + noise

        candidates = [
            j for j in range(len(p))
            if norms[j] and (problem.has_jacobian or differences.looks_linear(j, p, raw))
        ]  # fmt: skip
        if candidates and not is_linear(candidates):
            found: list[int] = []
            if len(candidates) > 1:
                for j in candidates:
                    if is_linear([*found, j]):
                        found.append(j)
            candidates = found
        return start.columns(candidates)
