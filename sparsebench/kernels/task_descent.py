"""`descent` for many tasks and no groups, on dense columns or a Gram matrix.

Sixteen tasks go through each column together, in vector lanes. So what `descent` takes for a task
is here a bundle of sixteen, whose entries for one slot, or one row, lie side by side.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels import descent, lanes
from sparsebench.kernels.columns import Columns, Either
from sparsebench.kernels.descent import LIVE, Accuracy
from sparsebench.kernels.dispatch import by_type
from sparsebench.kernels.jit import jit
from sparsebench.kernels.lanes import WIDTH


class Tasks(NamedTuple):
    """Ω(x) = Σ thresholds[j] ‖xⱼ‖ + ridge ‖x‖²/2, over x ≥ 0 unless `signed`."""

    thresholds: Array
    ridge: float
    signed: bool
    diagonal: Array
    scratch: Array  # a row of lanes for each bundle


def bundled(values: Array) -> Array:
    """From a row per slot to a row per bundle, with zeros for the tasks that fill up the last."""
    slots, tasks = values.shape
    padded = np.zeros((slots, math.ceil(tasks / WIDTH) * WIDTH))
    padded[:, :tasks] = values
    return np.ascontiguousarray(padded.reshape(slots, -1, WIDTH).swapaxes(0, 1)).reshape(
        -1, slots * WIDTH
    )


def unbundled(values: Array, tasks: int) -> Array:
    return np.hstack(list(values.reshape(len(values), -1, WIDTH)))[:, :tasks]


def _dense_dots(A: Array, j: int, image: Array, out: Array) -> None:
    out[:] = 0.0
    column, total = A[j], lanes.load(out, 0)
    for i in range(len(column)):
        total = lanes.add(total, column[i], lanes.load(image, i))
    lanes.store(out, 0, total)


def _either_dots(A: Either, j: int, image: Array, out: Array) -> None:
    if A.is_gram:
        lanes.store(out, 0, lanes.load(image, j))
    else:
        _dots(A.matrix, j, image, out)


_dots = by_type({np.ndarray: _dense_dots, Either: _either_dots})
"""_dots(A, j, image, out) sets `out` to column j's products with a bundle's images."""


def _dense_add(A: Array, j: int, changes: Array, image: Array) -> None:
    column, change = A[j], lanes.load(changes, 0)
    for i in range(len(image) // WIDTH):
        lanes.store(image, i, lanes.add(lanes.load(image, i), column[i], change))


def _either_add(A: Either, j: int, changes: Array, image: Array) -> None:
    _add(A.matrix, j, changes, image)


_add = by_type({np.ndarray: _dense_add, Either: _either_add})
"""_add(A, j, changes, image) adds those multiples of column j to a bundle's images."""


def _sweep(
    penalty: Tasks, A: Columns, c: Array, x: Array, image: Array, order: Array
) -> tuple[float, int]:
    worst, live, pulls = 0.0, 0, penalty.scratch
    for t in range(len(order)):
        j, squared = order[t], 0.0
        start, stop = j * WIDTH, (j + 1) * WIDTH
        diagonal, threshold = penalty.diagonal[j], penalty.thresholds[j]
        for bundle in range(len(x)):
            own, slopes = x[bundle, start:stop], c[bundle, start:stop]
            pull = pulls[bundle]
            _dots(A, j, image[bundle], pull)
            for lane in range(len(pull)):
                value = slopes[lane] - pull[lane] + diagonal * own[lane]
                pull[lane] = value = value if penalty.signed or value > 0 else 0.0
                squared += value * value
        strength, curvature = math.sqrt(squared), diagonal + penalty.ridge
        share = (
            (1 - threshold / strength) / curvature if strength > threshold and curvature else 0.0
        )
        moved = 0.0
        for bundle in range(len(x)):
            own, change, squared = x[bundle, start:stop], pulls[bundle], 0.0
            for lane in range(len(change)):
                new = share * change[lane]
                change[lane], own[lane] = new - own[lane], new
                squared += change[lane] ** 2
            if squared:
                _add(A, j, change, image[bundle])
            moved += squared
        worst = max(worst, math.sqrt(moved) * curvature)
        if strength > LIVE * threshold:
            order[t], order[live] = order[live], j
            live += 1
    return worst, live


def _growth(penalty: Tasks, x: Array, last: Array) -> float:
    growth = 0.0
    for j in range(len(penalty.thresholds)):
        start, stop = j * WIDTH, (j + 1) * WIDTH
        now = before = difference = 0.0
        for bundle in range(len(x)):
            new, old = x[bundle, start:stop], last[bundle, start:stop]
            for lane in range(len(new)):
                now, before = now + new[lane] ** 2, before + old[lane] ** 2
                difference += (new[lane] - old[lane]) * (new[lane] + old[lane])
        if difference != 0:
            growth += penalty.thresholds[j] * difference / (math.sqrt(now) + math.sqrt(before))
    return growth


def _stop_at_zero(penalty: Tasks, A: Columns, x: Array, last: Array, image: Array) -> None:
    for j in range(len(penalty.thresholds)):
        start, stop = j * WIDTH, (j + 1) * WIDTH
        overlap = 0.0
        for bundle in range(len(x)):
            new, old = x[bundle, start:stop], last[bundle, start:stop]
            for lane in range(len(new)):
                overlap += new[lane] * old[lane]
        if overlap <= 0 or not penalty.signed:
            for bundle in range(len(x)):
                own, change = x[bundle, start:stop], penalty.scratch[0]
                stops = False
                for lane in range(len(own)):
                    change[lane] = -own[lane] if overlap <= 0 or own[lane] < 0 else 0.0
                    own[lane] += change[lane]
                    stops |= change[lane] != 0
                if stops:
                    _add(A, j, change, image[bundle])


descent.SWEEPS[Tasks] = _sweep
descent.GROWTHS[Tasks] = _growth
descent.STOPS[Tasks] = _stop_at_zero


@jit
def descend_tasks(
    A: Columns, penalty: Tasks, c: Array, x: Array, image: Array, accuracy: Accuracy
) -> tuple[bool, int, float]:
    return descent.accelerate(A, penalty, c, x, image, accuracy)
