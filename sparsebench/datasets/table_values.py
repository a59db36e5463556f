"""Turn a table's columns into numbers, or into factors: columns of text with a few levels."""

import functools
import math
import re
import unicodedata
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sparsebench.core.arrays import Array
from sparsebench.core.errors import InputError
from sparsebench.datasets.table_cells import NUMBERS, OTHER_MARK, PLAIN, Table, ambiguous_mark
from sparsebench.datasets.table_words import is_missing

_MOST_LEVELS = 100
_MOST_LEVELS_PER_ROW = 0.6
_LONGEST_LEVEL = 40  # characters
_MOST_WORDS = 4
_FEW_LEVELS = 4  # of which most may occur only once
_MOST_CODES = 12  # levels such as P01, P02, ...
_SHORTEST_WORD = 3  # letter case can tell shorter levels apart, as in the genotypes AA, Aa and aa
_QUANTITY = re.compile(r"[-+−(<>≤≥~$€£¥]* ?[.,]?\d|[<{\[]")
_AMBIGUOUS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_DECORATION = ".,;!?*_'\"`"  # but B+ is not B
_CODE = re.compile(r"\D+\d+")
_NAMES_NO_FACTOR = re.compile(r"(.*[ ._])?(id|names?|notes?|comments?|remarks?|description)")


class Factor(NamedTuple):
    levels: list[str]  # in alphabetical order
    codes: Array  # each row's place among them


def is_plain(dtype: Any) -> bool:
    """Whether pandas has read the column as numbers."""
    return bool(dtype.kind in "fiu")


def numbers(table: Table, columns: list[int]) -> Array:
    """These columns, column-major; any cell that is not a finite number is an error."""
    frame, dtypes = table.frame, table.frame.dtypes.tolist()
    values = np.empty((len(frame), len(columns)), order="F")
    for place, column in enumerate(columns):
        values[:, place] = frame[column] if is_plain(dtypes[column]) else _parsed(table, column)
    if not np.isfinite(values).all():
        row, place = np.argwhere(~np.isfinite(values))[0]
        raise _not_a_number(table, frame.index[row], columns[place])
    return values


def _parsed(table: Table, column: int) -> Array:
    """Thousands separators and the like are left to us. NaN stands for what is no number."""
    codes, cells = pd.factorize(table.frame[column].to_numpy(object))
    grouped = [text for text in map(text_of, cells) if OTHER_MARK[table.mark] in text]
    if table.is_mark_a_guess and grouped and all(map(_AMBIGUOUS.fullmatch, grouped)):
        raise ambiguous_mark(table.path, f"column {column + 1}: {grouped[0]}")
    return np.array([*(_number(cell, table.mark) for cell in cells), math.nan])[codes]


def _number(cell: Any, mark: str) -> float:
    if isinstance(cell, int | float | Decimal) and not isinstance(cell, bool):
        return float(cell)
    text = str(cell).strip()
    return float(text.translate(PLAIN[mark])) if NUMBERS[mark].fullmatch(text) else math.nan


def text_of(cell: Any) -> str:
    if cell is None or cell is pd.NA or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()


def _not_a_number(table: Table, row: int, column: int, remedy: str = "") -> InputError:
    cell = text_of(table.frame.at[row, column])
    if not cell:
        return table.fault(row, column, "the value is missing")
    if any(pattern.fullmatch(cell) for pattern in NUMBERS.values()) and "e" not in cell.lower():
        return table.fault(
            row, column, f"{cell!r} has another decimal mark than the rest of the table"
        )
    if not remedy and row == table.frame.index[0]:
        remedy = "; choose the columns to use with `columns:`"
    return table.fault(row, column, f"{cell[:40]!r} is not a finite number{remedy}")


def factor(table: Table, column: int, is_declared: bool) -> Factor | None:
    """The column as a factor, or None if it holds numbers. Without firm evidence, the user is asked."""
    series = table.frame[column]
    if not is_declared and is_plain(series.dtype):
        return None
    codes, cells = pd.factorize(series)
    texts = [*map(text_of, cells), ""]  # the code of an empty cell is -1
    # Even one number suggests a numeric column with a stray word.
    if not is_declared and any(_QUANTITY.match(text) for text in texts):
        if np.isfinite(values := _parsed(table, column)).all():
            return None
        remedy = "; if the column is a factor, list it in `factors:`, or leave it out of `columns:`"
        raise _not_a_number(table, series.index[np.isfinite(values).argmin()], column, remedy)
    are_blank = [not text or (is_missing(text) and not is_declared) for text in texts]
    is_absent = np.array(are_blank)[codes]
    if is_absent.any():
        shown = texts[codes[is_absent.argmax()]]
        remedy = f"; if {shown!r} is a level, list the column in `factors:`" if shown else ""
        raise table.fault(series.index[is_absent.argmax()], column, f"the value is missing{remedy}")
    found = _levels(texts[:-1], codes, is_declared)
    if not is_declared and (doubt := _doubt(table.names[column], found)):
        name = f" ({table.names[column]})" if table.names[column] else ""
        examples = ", ".join(repr(text[:30]) for text in texts[:-1][:3])
        raise InputError(
            f"{table.path}: column {column + 1}{name} holds {examples}, "
            f"and {doubt}; leave it out of `columns:`, or list it in `factors:` if it is one"
        )
    return found


def level_key(text: str, as_written: bool = False) -> str:
    """Spellings that differ only in letter case, spacing or Unicode form are one level."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    is_word = len(text) >= _SHORTEST_WORD or text.lower() == "no"
    return text.casefold() if is_word and not as_written else text


def _levels(texts: list[str], codes: Array, as_written: bool) -> Factor:
    key = functools.partial(level_key, as_written=as_written)
    names = {key(text): text for text in reversed(texts)}
    order = sorted(
        names,
        key=lambda name: (
            _number(name, ".") if name[0].isdigit() else math.inf,
            name.casefold(),
            name,
        ),
    )
    places = {name: place for place, name in enumerate(order)}
    return Factor([names[name] for name in order], np.array([places[key(t)] for t in texts])[codes])


def _doubt(name: str, found: Factor) -> str:
    """Why this may be no factor."""
    levels, counts = found.levels, np.bincount(found.codes)
    if any(
        len(level) > _LONGEST_LEVEL or len(level.split()) > _MOST_WORDS or "\n" in level
        for level in levels
    ):
        return "looks like remarks"
    too_many = len(levels) > min(_MOST_LEVELS, max(_MOST_LEVELS_PER_ROW * len(found.codes), 1))
    mostly_single = len(levels) > _FEW_LEVELS and 2 * np.sum(counts == 1) > len(levels)
    are_codes = len(levels) > _MOST_CODES and all(map(_CODE.fullmatch, levels))
    if too_many or mostly_single or are_codes or _NAMES_NO_FACTOR.fullmatch(name.casefold()):
        return "looks like identifiers or remarks"
    if len({level.strip(_DECORATION).casefold() for level in levels}) < len(levels):
        return "has levels that differ only in letter case or punctuation"
    return ""
