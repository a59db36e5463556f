"""Find the largest entries of a vector in a few vectorised sweeps."""

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels.jit import in_place, jit, leaf

_MAGNITUDE_BITS = 2**63 - 1
_BLOCK = 64  # entries that are tested together, before any is looked at alone
_BISECTIONS = 60  # more than a double has bits of precision
_NEARLY_ALL = 0.9  # of the entries asked for; finding the rest would take more sweeps


@leaf
def _magnitude_bits(value: float) -> int:
    """Doubles order as their bits do, and a maximum of integers vectorises."""
    return np.float64(value).view(np.int64) & _MAGNITUDE_BITS  # type: ignore[return-value]


@jit
def peak(values: Array) -> float:
    """The largest magnitude, or NaN."""
    top = 0
    for i in range(len(values)):
        top = max(top, _magnitude_bits(values[i]))
    return float(np.int64(top).view(np.float64))


@in_place
def position_of_peak(values: Array) -> int:
    """The first position of the largest magnitude."""
    top = peak(values)
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        if count_above(block, np.nextafter(top, -1.0)):
            for i in range(len(block)):
                if abs(block[i]) == top:
                    return start + i
    return 0


@jit
def count_above(values: Array, level: float) -> int:
    count = 0
    for i in range(len(values)):
        count += abs(values[i]) > level
    return count


@jit
def largest(values: Array, count: int, floor: float) -> Array:
    """Positions of at most `count` largest magnitudes above `floor`; there may be 10% fewer."""
    low = high = floor
    certain = count_above(values, floor)
    if certain > count:
        high, certain = peak(values), 0
        for _ in range(_BISECTIONS):
            level = 0.5 * (low + high)
            above = count_above(values, level)
            if above > count:
                low = level
                continue
            high, certain = level, above
            if above >= _NEARLY_ALL * count:
                low = high
                break
    spare = count - certain  # for ties, which bisection cannot separate
    chosen, found = np.empty(min(count, len(values)), np.int64), 0
    for i in range(len(values)):
        size = abs(values[i])
        if size > low and (size > high or spare > 0):
            spare -= size <= high
            chosen[found] = i
            found += 1
    return chosen[:found]


def count_outside(values: Array, members: Array, level: float) -> int:
    """How many values are above `level`, leaving out the positions `members`."""
    is_above = values > level
    is_above[members] = False
    return int(np.count_nonzero(is_above))


def largest_outside(values: Array, members: Array, count: int, floor: float) -> Array:
    """`largest`, leaving out the positions `members`."""
    others = values.copy()
    others[members] = 0.0
    return largest(others, count, floor)
