"""Gradient descent,  p ← p - γJᵀr,  with a fixed γ or with Barzilai and Borwein's."""

from collections.abc import Iterator

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.parameters import Positive
from sparsebench.core.solver import stops_itself, supports
from sparsebench.problems.least_squares.points import Point
from sparsebench.problems.least_squares.problem import LeastSquares
from sparsebench.problems.least_squares.undamped import follow


def _safe_step(point: Point) -> float:
    return 1 / (float(np.linalg.norm(point.R, 2)) ** 2 or 1.0)


@supports("loss")
@stops_itself
def gradient_descent(problem: LeastSquares, *, step: Positive | None = None) -> Iterator[Array]:
    """A fixed `step`. By default 1/‖J‖₂² at the start, halved for good whenever it goes uphill."""
    gamma = step

    def move(here: Point) -> Array:
        nonlocal gamma
        gamma, gradient = gamma or _safe_step(here), here.z @ here.R
        # Near the optimum the linear model bounds the curvature, and no trial is needed.
        while step is None and gamma > 1e-300 and not _descends(problem, here, -gamma * gradient):
            gamma /= 2
        return -gamma * gradient

    return follow(problem, move, "use a smaller `step`, or leave it out to have a safe one chosen")


def _descends(problem: LeastSquares, here: Point, step: Array) -> bool:
    change = here.R @ step
    predicted = -change @ (here.z + 0.5 * change)
    if predicted < 1e-10 * here.cost:
        return bool(predicted >= 0)
    return problem.at(here.p + step).cost <= here.cost


@supports("loss")
@stops_itself
def barzilai_borwein(problem: LeastSquares, *, step: Positive | None = None) -> Iterator[Array]:
    """γ = |ΔpᵀΔg| / ‖Δg‖² after a first `step`, which by default is 1/‖J‖₂²."""
    last: tuple[Array, Array] | None = None

    def move(here: Point) -> Array:
        nonlocal last
        gradient = here.z @ here.R
        if last is None or not (change := gradient - last[1]).any():
            gamma = step or _safe_step(here)
        else:
            gamma = abs((here.p - last[0]) @ change) / (change @ change)
        last = here.p, gradient
        return -gamma * gradient

    return follow(problem, move, "use levenberg-marquardt, or a closer start")
