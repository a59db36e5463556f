"""Tell a table's header, units, title and closing lines from its rows."""

import itertools
import logging
import operator
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from sparsebench.core.errors import InputError
from sparsebench.datasets.table_words import SPACES, is_numeric, is_word

SAMPLE_COLUMNS = 200
_SURELY_COUNTED = 5  # so many cells that read 0, 1, 2, ... are no data
_UNIT = re.compile(
    r"[(\[].*|[-–]?|.*[/°%²³^].*|[GMkcmµμunp]?([msglLVAWJNKM]|Hz|Pa|mol|eV|Ohm|Ω)"
    r"|h|min|yr|years?|days?|counts?|a\.u\.|deg|rad|ppm"
)


class Hints(NamedTuple):
    """What the user has said of the layout. `names` are columns that the header should have."""

    names: list[str]
    delimiter: str | None = None
    header: bool | None = None
    skip: int | list[int] | None = None


class Heading:
    """Tells a header, its units and a title from the data. A row that may be data is never skipped."""

    def __init__(self, rows: list[list[str]], delimiter: str, path: Path) -> None:
        self.rows, self.delimiter, self._path = rows, delimiter, path
        with_numbers = [row for row in rows if any(map(is_numeric, row))]
        if not with_numbers and len(rows) < 3:
            raise InputError(f"{path}: found no numbers in it")
        self.width = Counter(map(len, with_numbers or rows)).most_common(1)[0][0]
        full = [row for row in with_numbers or rows if len(row) >= self.width]
        self._typical = full[len(full) // 2 :]  # the later rows, which are surely data
        columns = list(zip(*self._typical, strict=False))[: self.width]
        self._used = sum(map(any, columns))  # how many columns are not empty
        # The positions of the columns that mostly hold numbers, and of the others.
        shown = enumerate(columns[:SAMPLE_COLUMNS])
        self._numeric = [j for j, cells in shown if 2 * sum(map(is_numeric, cells)) >= len(cells)]
        self._worded = [
            j
            for j, cells in enumerate(columns[:SAMPLE_COLUMNS])
            if any(cells) and j not in self._numeric
        ]

    def _has_values(self, row: list[str]) -> bool:
        return any(map(is_numeric, row[:SAMPLE_COLUMNS])) or self._has_a_level(row)

    def _has_a_level(self, row: list[str]) -> bool:
        """Whether it holds a word that another row has in the same column."""
        others = [other for other in self.rows if other is not row and len(other) >= self.width]
        return len(row) >= self.width and any(
            is_word(row[j]) and any(other[j] == row[j] for other in others) for j in self._worded
        )

    def is_header(self, row: list[str]) -> bool:
        # pandas gives no names to its columns of row labels, of which there may be several.
        named = list(itertools.dropwhile(operator.not_, row))
        lacks_only_labels = len(row) == self.width and len(named) > 1 and all(named)
        if self._has_values(row) or (
            sum(map(bool, row)) < self._used - 1 and not lacks_only_labels
        ):
            return False
        over_numbers = (
            [row[j] for j in self._numeric] if len(row) >= self.width and self._numeric else row
        )
        # The column of row labels that pandas writes has no name.
        needed = len(self._numeric) or self._used
        if not row[0] and len(row) == self.width == 2:
            needed -= 1
        return sum(map(is_word, over_numbers)) >= min(2, max(needed, 1))

    def _is_units(self, row: list[str]) -> bool:
        """For a row below a header. A dash stands for no unit; other stand-ins are missing data."""
        cells = [row[j] for j in self._numeric if j < len(row) and row[j] not in ("", "-", "–")]
        return bool(cells) and all(map(is_word, cells)) and not self._has_values(row)

    def is_text(self, row: list[str], is_below: bool = False) -> bool:
        """Whether this is a title or a closing line, and not a damaged row."""
        filled = [cell for cell in row if cell] or [""]
        words, numbers = sum(map(is_word, filled)), sum(map(is_numeric, filled))
        is_phrase = " " in filled[0] or filled[0].endswith(":")
        is_a_row = self._has_values(row) if 0 in self._worded else self._has_a_level(row)
        if not is_word(filled[0]) or (is_below and is_a_row):
            return False
        if len(filled) == self._used:
            return self.delimiter == SPACES and words == len(filled) > 1 and bool(self._numeric)
        could_be_cut_short = (
            is_below and 0 in self._worded and not is_phrase and len(filled) < self._used
        )
        return (words > numbers or (is_phrase and words == numbers)) and not could_be_cut_short

    def find(self, hints: Hints) -> tuple[list[str], int]:
        """The header, if any, and the first row of data."""
        rows = self.rows

        def is_clean(row: list[str]) -> bool:
            numbers = len(row) >= self.width and all(is_numeric(row[j]) for j in self._numeric)
            return numbers and self._has_values(row)

        clean = next((i for i, row in enumerate(rows) if is_clean(row)), len(rows) - 1)
        may_have_header = hints.header is not False
        headers = [i for i in range(clean) if may_have_header and self.is_header(rows[i])]
        if not self._numeric:  # a row of words that are found nowhere else may still be data
            headers = headers[:1]
        if headers:
            first = headers[-1] + 1
            if first < clean and self._is_units(rows[first]):
                first += 1
            return self._names_among(headers, first, hints.names), first
        first = 0
        while first < clean and may_have_header and self.is_text(rows[first]):
            first += 1
        while first < clean and self.is_text(rows[first]) and len(rows[first]) != self.width:
            first += 1
        cells = {cell.casefold() for cell in rows[first]}
        has_the_names = bool(hints.names) and cells.issuperset(hints.names)
        if hints.header or (
            hints.header is None and (has_the_names or self._counts_columns(first))
        ):
            return rows[first], first + 1
        return [], first

    def _names_among(self, headers: list[int], first: int, wanted: list[str]) -> list[str]:
        """Several rows of words are a title and a header, or a header and its units."""
        rows = self.rows
        named = [
            i for i in headers if set(wanted) <= {cell.casefold() for cell in rows[i]}
        ] or headers
        units = sum(_UNIT.fullmatch(cell) is not None for cell in rows[named[-1]])
        has_units = len(named) > 1 and len(rows[named[-2]]) == len(rows[named[-1]]) < 2 * units
        chosen = named[-2] if has_units else named[-1]
        for row in rows[chosen + 1 : first]:
            logging.getLogger(__name__).info(
                "%s: read %r as units", self._path, ", ".join(row)[:80]
            )
        return rows[chosen]

    def _counts_columns(self, place: int) -> bool:
        """Whether this is a header of whole numbers, such as pandas gives unnamed columns."""
        row, below = self.rows[place], self.rows[place + 1 :]
        numbers = [cell for cell in row if is_numeric(cell)]
        if row == ["", "0"]:
            return True
        if len(numbers) < 2 or not _ascend(numbers):
            return False
        counts = int(numbers[-1]) - int(numbers[0]) == len(numbers) - 1
        from_zero = counts and numbers[0] == "0"
        is_all_numbers = len(numbers) == len(row)
        is_a_level = any(other[-1:] == row[-1:] for other in below)
        if from_zero and (not row[0] or (is_word(row[-1]) and not is_a_level)):
            return True
        if from_zero and is_all_numbers and len(row) >= _SURELY_COUNTED:
            return True
        fractional = [
            not any(cell.lstrip("-").isdecimal() for cell in cells)
            for top, *cells in zip(row, *below, strict=False)
            if is_numeric(top) and cells
        ]
        if any(fractional) and (
            (from_zero and is_all_numbers) or (all(fractional) and len(numbers) > 2)
        ):
            raise InputError(
                f"{self._path}: the first row, {', '.join(row[:9])}, may be a header or data; "
                "set `header: true` or `header: false`"
            )
        return False

    def aligned(self, names: list[str], first: int, last_line: str, hints: Hints) -> list[str]:
        """A name for each column from the left, or none if this was only a title."""
        while len(names) > self.width and not names[-1]:
            names = names[:-1]
        if names and len(names) < self.width and any(self._typical[-1][len(names) :]):
            # R gives its row names no heading, and quotes them unless told not to.
            is_quoted = last_line.lstrip().startswith('"')
            is_one_short = len(names) == self.width - 1
            labels = [row[0] for row in self.rows[first:]]
            counts = labels[:3] == ["1", "2", "3"]
            if is_one_short and (
                hints.header
                or is_quoted
                or 0 in self._worded
                or (counts and self.delimiter not in " ,")
            ):
                return ["", *names]
            if self.delimiter == SPACES and not (counts or (is_one_short and _ascend(labels))):
                return []
            raise InputError(
                f"{self._path}: the header has {len(names)} names, but the rows have {self.width} values; "
                "is the separator also used inside numbers? If it is a title, or the first column has no "
                "name, pass over it with `skip:`, and choose `columns:` by position"
            )
        return [] if len(names) > self.width and self.delimiter == SPACES else names


def _ascend(cells: list[str]) -> bool:
    """Whether they are whole numbers, each above the last."""
    are_whole = all(cell.isdecimal() for cell in cells)
    return are_whole and all(int(a) < int(b) for a, b in itertools.pairwise(cells))
