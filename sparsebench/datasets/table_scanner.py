"""A compiled scanner for the rows of a large table that have nothing unusual in them."""

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.datasets.number_scanner import number
from sparsebench.kernels.jit import exact_jit

_TAB, _NEWLINE, _SPACE, _QUOTE = b'\t\n "'


@exact_jit
def _skip_padding(text: Array, at: int, delimiter: int) -> int:
    while text[np.uint64(at)] == _SPACE or (delimiter == _SPACE and text[np.uint64(at)] == _TAB):
        at += 1
    return at


@exact_jit
def scan(
    text: Array, delimiter: int, point: int, places: Array, powers: Array, table: Array
) -> Array:
    """Put column j of each line at table[:, places[j]], unless that is -1.

    Returns which rows were not plain numbers throughout, and so are left to the careful reader.
    """
    unusual, at = np.zeros(len(table), np.bool_), 0
    for row in range(len(table)):
        regular = True
        for column in range(len(places)):
            at = _skip_padding(text, at, delimiter)
            quoted = text[at] == _QUOTE
            at += quoted
            start = at
            if places[column] >= 0:
                value, at = number(text, at, point if quoted or point != delimiter else 0, powers)
                table[row, places[column]] = value
                regular = at > start and value == value
            else:
                closing = _QUOTE if quoted else delimiter
                while text[at] != closing and text[at] != _NEWLINE and text[at] != _TAB:
                    at += 1
            if quoted:
                regular = regular and text[at] == _QUOTE
                at += regular
            end, at = at, _skip_padding(text, at, delimiter)
            if column == len(places) - 1:
                regular = regular and text[at] == _NEWLINE
            elif delimiter == _SPACE:
                regular = regular and at > end and text[at] != _NEWLINE
            else:
                regular = regular and text[at] == delimiter
                at += regular
            if not regular:
                break
        unusual[row] = not regular
        while text[at] != _NEWLINE:
            at += 1
        at += 1
    return unusual
