"""A table, and its renderings as data and as Markdown. Text from users stays text in each."""

import csv
import io
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sparsebench.config.text import describe_value, to_cell


class Number(NamedTuple):
    """A number as people read it, and the named values behind it for programs."""

    text: str
    value: float | None
    extras: dict[str, Any] = {}  # noqa: RUF012
    detail: str = ""  # follows the text in brackets, where there is room
    is_bold: bool = False


@dataclass
class Table:
    name: str
    title: str
    columns: list[str]
    rows: list[list[Any]] = field(default_factory=list)
    note: str = ""
    leading: int = 0  # columns that name the cell
    caveats: list[str] = field(default_factory=list)  # shown in every format, unlike the note
    about_details: str = ""  # goes with the note, where the numbers' details are shown
    headings: list[str] | None = None  # in LaTeX, for a table that is then also fitted to the page

    @property
    def footer(self) -> str:
        return " ".join(filter(None, [self.note.strip(), self.about_details, *self.caveats]))

    def without_details(self) -> "Table":
        rows = [
            [e._replace(detail="") if isinstance(e, Number) else e for e in r] for r in self.rows
        ]
        return replace(self, rows=rows, about_details="")

    def records(self) -> list[dict[str, Any]]:
        """The rows with plain values; a target that was not reached is None."""
        records = []
        for row in self.rows:
            record = {}
            for column, entry in zip(self.columns, row, strict=True):
                record[column] = _finite(entry.value) if isinstance(entry, Number) else entry
                if isinstance(entry, Number):
                    for suffix, extra in entry.extras.items():
                        record[f"{column} {suffix}"] = _finite(extra)
            records.append({**record, "caveat": " ".join(self.caveats)} if self.caveats else record)
        return records

    def to_pandas(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self.records())

    def texts(self) -> list[list[str]]:
        return [[text_of(entry) for entry in row] for row in self.rows]

    def numeric(self) -> list[bool]:
        return [
            any(isinstance(row[j], Number | int | float) for row in self.rows[:50])
            for j in range(len(self.columns))
        ]


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def text_of(entry: Any) -> str:
    if isinstance(entry, Number):
        return f"{entry.text} ({entry.detail})" if entry.detail else entry.text
    return f"{entry:.6g}" if isinstance(entry, float) else printable(describe_value(entry))


def is_bold(entry: Any) -> bool:
    return isinstance(entry, Number) and entry.is_bold


def printable(text: str) -> str:
    """Without line breaks, or the control characters that would drive a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def number(value: float | None, style: str = ".3g") -> Number:
    return Number("" if value is None or math.isnan(value) else format(value, style), value)


def three_digits(value: float) -> str:
    """Without an exponent."""
    return f"{float(f'{value:.3g}'):,g}" if value < 1e6 else f"{value:,.0f}"


def _unit_for(seconds: float) -> tuple[float, str]:
    return (1.0, "s") if seconds >= 0.9995 else (1e-3, "ms")


def duration(seconds: float) -> str:
    unit, name = _unit_for(seconds)
    return f"{three_digits(seconds / unit)} {name}"


def span(seconds: float, least: float, greatest: float) -> str:
    """In the unit of `duration(seconds)`."""
    return "–".join(three_digits(end / _unit_for(seconds)[0]) for end in (least, greatest))


def as_json(tables: Sequence[Table]) -> str:
    return json.dumps({table.name: table.records() for table in tables}, indent=2) + "\n"


def as_csv(tables: Sequence[Table]) -> str:
    """The first table alone, since CSV holds one."""
    records, text = tables[0].records(), io.StringIO()
    columns = list(dict.fromkeys(key for record in records for key in record)) or tables[0].columns
    rows: list[list[Any]] = [columns, *([record.get(key) for key in columns] for record in records)]
    csv.writer(text, lineterminator="\n").writerows(map(to_cell, row) for row in rows)
    return text.getvalue()


def _markdown_text(text: str) -> str:
    # An underscore inside a word starts no emphasis.
    text = re.sub(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _markdown_entry(entry: Any) -> str:
    text = _markdown_text(text_of(entry))
    return f"**{text}**" if is_bold(entry) else text


def as_markdown(tables: Sequence[Table]) -> str:
    parts = []
    for table in tables:
        header, *rows = (list(map(_markdown_entry, row)) for row in [table.columns, *table.rows])
        rule = ["---:" if numeric else "---" for numeric in table.numeric()]
        grid = "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows]) if rows else ""
        parts += [f"### {_markdown_text(table.title)}", grid, _markdown_text(table.footer)]
    return "\n\n".join(filter(None, parts)) + "\n"
