"""A compiled scanner for LIBSVM text:  label[,label...] [qid:n] index:value ... [# comment]"""

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.datasets.number_scanner import integer, number
from sparsebench.kernels.jit import exact_jit

BAD_LABEL, BAD_PAIR, BAD_VALUE, LARGE_INDEX = 1, 2, 3, 4

_TAB, _NEWLINE, _RETURN, _SPACE, _HASH, _COMMA, _POINT, _COLON = b"\t\n\r #,.:"
_D, _I, _Q = b"diq"
_LOWER_CASE = 32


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
            labelled = text[integer(text, at)[1]] != _COLON
            while labelled:
                value, end = number(text, at, _POINT, powers)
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
                index, colon = integer(text, at)
                if colon == at or text[np.uint64(colon)] != _COLON:
                    return n_rows, n_doubts, line, BAD_PAIR, at
                if index > largest_index:
                    return n_rows, n_doubts, line, LARGE_INDEX, at
                value, end = number(text, colon + 1, _POINT, powers)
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
