"""Compiled reading of decimal numbers from bytes, correctly rounded.

A short number is one exact multiplication or division. A long one is multiplied in double-double
arithmetic; if that is too close to call it comes back as NaN, and is left to Python's `float`.
"""

import functools
from fractions import Fraction

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels.jit import exact_jit

_PLUS, _MINUS, _ZERO, _E = b"+-0e"
_LOWER_CASE = 32
_POWERS = 60
_EXACT_POWERS = 22  # of ten, that a double holds exactly
_SPLITTER = 2.0**27 + 1  # Veltkamp's: it cuts a double into two halves whose products are exact


@functools.cache
def powers_of_ten() -> Array:
    """10⁻⁶⁰ to 10⁶⁰, each as the sum of two doubles."""
    exact = [Fraction(10) ** e for e in range(-_POWERS, _POWERS + 1)]
    return np.array([(float(power), float(power - Fraction(float(power)))) for power in exact])


@exact_jit
def _halves(a: float) -> tuple[float, float]:
    spread = _SPLITTER * a
    high = spread - (spread - a)
    return high, a - high


@exact_jit
def _scale(digits: int, exponent: int, cut: bool, powers: Array) -> float:
    """digits × 10^exponent, or NaN if its rounding is in doubt."""
    if abs(exponent) > _POWERS:
        return np.nan
    high, power = float(digits), powers[_POWERS + exponent, 0]
    product = high * power
    (a, b), (c, d) = _halves(high), _halves(power)
    rest = ((a * c - product) + a * d + b * c) + b * d  # Dekker's exact product
    rest += high * powers[_POWERS + exponent, 1] + (digits - np.int64(high)) * power
    doubt = product * 1e-29
    above = product + (rest + (power if cut else 0.0) + doubt)
    return float(above) if above == product + (rest - doubt) else np.nan


@exact_jit
def number(text: Array, at: int, point: int, powers: Array) -> tuple[float, int]:
    """The number that starts at `at`, and where it ends; it ends at `at` if there is none."""
    start, negative = at, text[np.uint64(at)] == _MINUS
    at += negative or text[np.uint64(at)] == _PLUS
    digits, exponent, seen, pointed, cut = 0, 0, 0, False, False
    while True:
        digit = text[np.uint64(at)] - _ZERO
        if 0 <= digit <= 9:
            seen += 1
            if digits < 10**17:
                digits, exponent = 10 * digits + digit, exponent - pointed
            else:
                cut, exponent = True, exponent + (not pointed)
        elif digit == point - _ZERO and not pointed:
            pointed = True
        else:
            break
        at += 1
    if not seen:
        return 0.0, start
    if text[np.uint64(at)] | _LOWER_CASE == _E:
        sign = -1 if text[at + 1] == _MINUS else 1
        first = at + 1 + (sign < 0 or text[at + 1] == _PLUS)
        written, at = integer(text, first)
        if at == first:
            return 0.0, start
        exponent += sign * written
    if digits >= 2**53 or abs(exponent) > _EXACT_POWERS:
        value = _scale(digits, exponent, cut, powers)
    elif exponent < 0:
        value = digits / powers[_POWERS - exponent, 0]
    else:
        value = digits * powers[_POWERS + exponent, 0]
    return -value if negative else value, at


@exact_jit
def integer(text: Array, at: int) -> tuple[int, int]:
    value = 0
    while _ZERO <= text[np.uint64(at)] <= _ZERO + 9:
        value = min(10 * value + (text[np.uint64(at)] - _ZERO), 10**15)
        at += 1
    return value, at
