"""A compiled scanner for LIBSVM text:  label[,label...] [qid:n] index:value ... [# comment]

Numbers are correctly rounded. A short one is a single exact multiplication or division; a long one
is multiplied in double-double arithmetic, and left to Python's `float` if that is too close to call.
"""

import functools
from fractions import Fraction

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.kernels.jit import exact_jit

BAD_LABEL, BAD_PAIR, BAD_VALUE, LARGE_INDEX = 1, 2, 3, 4

_TAB, _NEWLINE, _RETURN, _SPACE, _HASH, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _COLON = (
    b"\t\n\r #+,-.0:"
)
_D, _E, _I, _Q = b"deiq"
_LOWER_CASE = 32
_POWERS = 60


@functools.cache
def powers_of_ten() -> Array:
    """10⁻⁶⁰ to 10⁶⁰, each as the sum of two doubles."""
    exact = [Fraction(10) ** e for e in range(-_POWERS, _POWERS + 1)]
    return np.array([(float(power), float(power - Fraction(float(power)))) for power in exact])


@exact_jit
def _halves(a: float) -> tuple[float, float]:
    spread = 134217729.0 * a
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
def _number(text: Array, at: int, powers: Array) -> tuple[float, int]:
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
        elif digit == _POINT - _ZERO and not pointed:
            pointed = True
        else:
            break
        at += 1
    if not seen:
        return 0.0, start
    if text[np.uint64(at)] | _LOWER_CASE == _E:
        sign = -1 if text[at + 1] == _MINUS else 1
        first = at + 1 + (sign < 0 or text[at + 1] == _PLUS)
        written, at = _integer(text, first)
        if at == first:
            return 0.0, start
        exponent += sign * written
    if digits >= 2**53 or abs(exponent) > 22:
        value = _scale(digits, exponent, cut, powers)
    elif exponent < 0:
        value = digits / powers[_POWERS - exponent, 0]
    else:
        value = digits * powers[_POWERS + exponent, 0]
    return -value if negative else value, at


@exact_jit
def _integer(text: Array, at: int) -> tuple[int, int]:
    value = 0
    while _ZERO <= text[np.uint64(at)] <= _ZERO + 9:
        value = min(10 * value + (text[np.uint64(at)] - _ZERO), 10**15)
        at += 1
    return value, at


@exact_jit
def _ends_line(byte: int) -> bool:
    return byte == _NEWLINE or byte == _RETURN or byte == _HASH


@exact_jit
def _ends_token(byte: int) -> bool:
    return byte == _SPACE or byte == _TAB or _ends_line(byte)


@exact_jit
def _skip_blanks(text: Array, at: int) -> int:
    while text[np.uint64(at)] == _SPACE or text[np.uint64(at)] == _TAB:
        at += 1
    return at


@exact_jit
def scan(
    text: Array, largest_index: int, powers: Array, indices: Array, values: Array, labels: Array,
    rows: Array, doubts: Array,
) -> tuple[int, int, int, int, int]:  # fmt: skip
    """Read `text`, which ends in a newline.

    Each of `rows` gets (line, pairs so far, labels so far). Each of `doubts` gets (slot, start,
    end, line) for a number left to Python; a label's slot is given as its complement.
    Returns (rows, doubts, lines, fault, position of the fault).
    """
    at = line = n_rows = n_pairs = n_labels = n_doubts = 0
    while at < len(text):
        at = _skip_blanks(text, at)
        if not _ends_line(text[at]):
            token = at
            labelled = text[_integer(text, at)[1]] != _COLON
            while labelled:
                value, end = _number(text, at, powers)
                if end == at or not (_ends_token(text[end]) or text[end] == _COMMA):
                    return n_rows, n_doubts, line, BAD_LABEL, token
                if value != value:
                    doubt = doubts[n_doubts]
                    doubt[0], doubt[1], doubt[2], doubt[3] = ~n_labels, at, end, line
                    n_doubts += 1
                labels[n_labels] = value
                n_labels += 1
                labelled = text[end] == _COMMA
                at = end + 1 if labelled else _skip_blanks(text, end)
            if (
                text[at] | _LOWER_CASE == _Q
                and text[at + 1] | _LOWER_CASE == _I
                and text[at + 2] | _LOWER_CASE == _D
                and text[at + 3] == _COLON
            ):
                while not _ends_token(text[at]):
                    at += 1
                at = _skip_blanks(text, at)
            while not _ends_line(text[np.uint64(at)]):
                index, colon = _integer(text, at)
                if colon == at or text[np.uint64(colon)] != _COLON:
                    return n_rows, n_doubts, line, BAD_PAIR, at
                if index > largest_index:
                    return n_rows, n_doubts, line, LARGE_INDEX, at
                value, end = _number(text, colon + 1, powers)
                if end == colon + 1 or not _ends_token(text[np.uint64(end)]):
                    return n_rows, n_doubts, line, BAD_VALUE, at
                if value != value:
                    doubt = doubts[n_doubts]
                    doubt[0], doubt[1], doubt[2], doubt[3] = n_pairs, colon + 1, end, line
                    n_doubts += 1
                indices[np.uint64(n_pairs)], values[np.uint64(n_pairs)] = index, value
                n_pairs += 1
                at = _skip_blanks(text, end)
            rows[n_rows, 0], rows[n_rows, 1], rows[n_rows, 2] = line, n_pairs, n_labels
            n_rows += 1
        while text[at] != _NEWLINE and text[at] != _RETURN:
            at += 1
        at += 2 if text[at] == _RETURN and text[at + 1] == _NEWLINE else 1
        line += 1
    return n_rows, n_doubts, line, 0, 0
