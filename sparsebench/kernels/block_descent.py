"""`descent` for a group penalty: each sweep minimises over one block of coordinates at a time.

A block is solved exactly in the eigenvectors of its Gram matrix, as in adelie (Yang & Hastie 2024).
Under x ≥ 0, or where a group is too wide to decompose, it takes a proximal gradient step instead.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import blas, descent, vectors
from sparsebench.kernels.columns import Columns, column_add, column_dot, cross
from sparsebench.kernels.descent import LIVE, Accuracy
from sparsebench.kernels.jit import helper, jit, leaf

WIDEST = 256  # columns in a group that is decomposed
_LEAST_EIGENVALUE = 1e-6  # next to the greatest; raising one only shortens steps along it
_ROUNDING_MARGIN = 1e4
_POWER_STEPS, _POWER_MARGIN = 30, 1.1
_NEWTON_STEPS = 50
_LAST_STEP = 1e-9  # of a block's norm; Newton's next would be lost in rounding


class Blocks(NamedTuple):
    """Ω(x) = Σ thresholds[g] ‖x_g‖ + ridge ‖x‖²/2, over x ≥ 0 unless `signed`.

    Group g's spectrum lies in `spectra` from places[g] on, and is found when first needed: its
    greatest eigenvalue, or 0 until then; all its eigenvalues; and an eigenvector per row.
    """

    thresholds: Array
    ridge: float
    signed: bool
    starts: Array
    places: Array
    spectra: Array
    blank: Array  # zeros, as long as an image
    scratch: Array  # three rows, each as long as the largest block


def spectrum_lengths(widths: Array) -> Array:
    return 1 + (widths <= WIDEST) * widths * (widths + 1)


@helper
def _decompose(A: Columns, first: int, width: int, blank: Array, spectrum: Array) -> None:
    slots, values = vectors.count_from(first, width), spectrum[1 : 1 + width]
    vectors_by_row = spectrum[1 + width : 1 + width * (width + 1)].reshape(width, width)
    for a in range(width):
        cross(A, slots[a:], first + a, blank, vectors_by_row[a, a:])
    blas.eigen(vectors_by_row, values)
    spectrum[0] = values[width - 1]
    # A negative eigenvalue shows the size of the rounding. Long steps along it would blow up.
    least = max(_LEAST_EIGENVALUE * spectrum[0], -_ROUNDING_MARGIN * values[0])
    for a in range(width):
        values[a] = max(values[a], min(least, spectrum[0]))


@helper
def _greatest_eigenvalue(A: Columns, first: int, width: int, blank: Array) -> float:
    """By power iteration, with a margin."""
    v = np.empty(width)
    for a in range(width):
        v[a] = math.sin(1.0 + a * a)
    for _ in range(_POWER_STEPS):
        length = math.sqrt(vectors.dot(v, v))
        for a in range(width):
            column_add(A, first + a, v[a] / (length or 1.0), blank)
        for a in range(width):
            v[a] = column_dot(A, first + a, blank)
        blank[:] = 0
    return _POWER_MARGIN * math.sqrt(vectors.dot(v, v))


@leaf
def _best_norm(
    squares: Array, values: Array, ridge: float, threshold: float, start: float
) -> float:
    """The h with Σ squares / ((values + ridge) h + threshold)² = 1, from a `start` below it."""
    h = start
    for _ in range(_NEWTON_STEPS):
        total = slope = 0.0
        for a in range(len(values)):
            inverse = 1 / ((values[a] + ridge) * h + threshold)
            total += squares[a] * inverse**2
            slope += squares[a] * inverse**3 * (values[a] + ridge)
        step = total * (math.sqrt(total) - 1) / slope  # Newton's, on 1/√total, which is concave
        h += step
        if abs(step) <= _LAST_STEP * h:
            break
    return h


@leaf
def _solve_exactly(
    spectrum: Array, ridge: float, threshold: float, x: Array, slopes: Array, scratch: Array
) -> float:
    """Replace the block's `slopes` with its new x. Returns the norm of the pull on it."""
    tasks, width = x.shape
    values, squares = spectrum[1 : 1 + width], scratch[2, :width]
    pulls, total = scratch[1], 0.0
    for a in range(width):
        vector, squares[a] = spectrum[1 + width * (a + 1) : 1 + width * (a + 2)], 0.0
        for task in range(tasks):
            pull = 0.0
            for b in range(width):
                pull += vector[b] * (slopes[task * width + b] + values[a] * x[task, b])
            pulls[task * width + a] = pull
            squares[a] += pull * pull
        total += squares[a]
    strength = math.sqrt(total)
    slopes[: tasks * width] = 0.0
    if strength > threshold:
        norm = (strength - threshold) / (spectrum[0] + ridge)
        if threshold > 0 and width > 1:
            norm = _best_norm(squares, values, ridge, threshold, norm)
        for a in range(width):
            vector = spectrum[1 + width * (a + 1) : 1 + width * (a + 2)]
            share = 1 / (values[a] + ridge + threshold / norm)
            for task in range(tasks):
                for b in range(width):
                    slopes[task * width + b] += share * pulls[task * width + a] * vector[b]
    return strength


@leaf
def _step(top: float, penalty: Blocks, threshold: float, x: Array, slopes: Array) -> float:
    """`_solve_exactly`, as if every eigenvalue were the greatest, `top`."""
    (tasks, width), total = x.shape, 0.0
    for task in range(tasks):
        for b in range(width):
            pull = slopes[task * width + b] + top * x[task, b]
            slopes[task * width + b] = pull = pull if penalty.signed else max(pull, 0.0)
            total += pull * pull
    strength = math.sqrt(total)
    share = (1 - threshold / strength) / (top + penalty.ridge) if strength > threshold else 0.0
    for t in range(tasks * width):
        slopes[t] *= share
    return strength


def _sweep(
    penalty: Blocks, A: Columns, c: Array, x: Array, image: Array, order: Array
) -> tuple[float, int]:
    worst, live, slopes = 0.0, 0, penalty.scratch[0]
    for t in range(len(order)):
        g = order[t]
        first, threshold = penalty.starts[g], penalty.thresholds[g]
        width, squared, is_zero = penalty.starts[g + 1] - first, 0.0, True
        for task in range(len(x)):
            for b in range(width):
                slope = c[task, first + b] - column_dot(A, first + b, image[task])
                slopes[task * width + b] = slope
                squared += slope * slope if penalty.signed or slope > 0 else 0.0
                is_zero &= x[task, first + b] == 0
        strength = math.sqrt(squared)
        if not is_zero or strength > threshold:
            strength, moved = _update(penalty, A, g, x, image)
            worst = max(worst, moved)
        if strength > LIVE * threshold:
            order[t], order[live] = order[live], g
            live += 1
    return worst, live


@leaf
def _update(penalty: Blocks, A: Columns, g: int, x: Array, image: Array) -> tuple[float, float]:
    """Move block g, whose slopes are in the scratch. Returns its pull, and its violation before."""
    first, spectrum = penalty.starts[g], penalty.spectra[penalty.places[g] :]
    width, new = penalty.starts[g + 1] - first, penalty.scratch[0]
    block, is_exact = x[:, first : first + width], penalty.signed and width <= WIDEST
    if spectrum[0] == 0 and is_exact:
        _decompose(A, first, width, penalty.blank, spectrum)
    elif spectrum[0] == 0:
        spectrum[0] = _greatest_eigenvalue(A, first, width, penalty.blank)
    if spectrum[0] + penalty.ridge <= 0:
        return 0.0, 0.0
    if is_exact:
        strength = _solve_exactly(
            spectrum, penalty.ridge, penalty.thresholds[g], block, new, penalty.scratch
        )
    else:
        strength = _step(spectrum[0], penalty, penalty.thresholds[g], block, new)
    moved = 0.0
    for task in range(len(x)):
        for b in range(width):
            change = new[task * width + b] - block[task, b]
            if change != 0:
                column_add(A, first + b, change, image[task])
                block[task, b] = new[task * width + b]
                moved += change * change
    return strength, math.sqrt(moved) * (spectrum[0] + penalty.ridge)


def _growth(penalty: Blocks, x: Array, last: Array) -> float:
    growth = 0.0
    for g in range(len(penalty.thresholds)):
        now = before = difference = 0.0
        for task in range(len(x)):
            for j in range(penalty.starts[g], penalty.starts[g + 1]):
                now, before = now + x[task, j] ** 2, before + last[task, j] ** 2
                difference += (x[task, j] - last[task, j]) * (x[task, j] + last[task, j])
        if difference != 0:
            growth += penalty.thresholds[g] * difference / (math.sqrt(now) + math.sqrt(before))
    return growth


def _stop_at_zero(penalty: Blocks, A: Columns, x: Array, last: Array, image: Array) -> None:
    for g in range(len(penalty.thresholds)):
        first, end, overlap = penalty.starts[g], penalty.starts[g + 1], 0.0
        for task in range(len(x)):
            for j in range(first, end):
                overlap += x[task, j] * last[task, j]
        if overlap <= 0 or not penalty.signed:
            for task in range(len(x)):
                for j in range(first, end):
                    if x[task, j] != 0 and (overlap <= 0 or x[task, j] < 0):
                        column_add(A, j, -x[task, j], image[task])
                        x[task, j] = 0.0


descent.SWEEPS[Blocks] = _sweep
descent.GROWTHS[Blocks] = _growth
descent.STOPS[Blocks] = _stop_at_zero


@jit
def descend_blocks(
    A: Columns, penalty: Blocks, c: Array, x: Array, image: Array, accuracy: Accuracy
) -> tuple[bool, int, float]:
    return descent.accelerate(A, penalty, c, x, image, accuracy)
