"""Split a table's line into cells, and tell numbers, words and missing values apart."""

import csv
import re

SPACES = " "
MISSING = {
    "", "-", "–", "--", "?", ".", "na", "n/a", "n.a.", "nd", "n.d.", "nan", "null", "inf", "-inf",
    "missing", "bdl",
}  # fmt: skip
_NUMERIC = re.compile(r"[-+−(]?[.,]?\d[\d.,' \xa0\u202f’]*([eEdD][-+−]?\d+)?\)?")
ERROR_CODE = re.compile(r"#(N/?[A-Z]\b|[^\s,;]+[!?]|##+([,;\t]|$))")


def split(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return [cell.strip() for cell in line.split(None if delimiter == SPACES else delimiter)]
    line = line.replace("\t", " ").strip() if delimiter == SPACES else line
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # an endless quotation, which is reported when the cells are parsed
        cells = [line]
    return [cell.strip() for cell in cells]


def is_numeric(cell: str) -> bool:
    return _NUMERIC.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING or ERROR_CODE.match(cell) is not None


def is_word(cell: str) -> bool:
    """Not a number, with or without a currency or a bound, nor a stand-in for one."""
    stand_in = is_missing(cell) or cell.lower() in ("none", "true", "false") or cell.startswith("<")
    return not stand_in and not is_numeric(cell.strip("$€£¥%<>≤≥~ "))
