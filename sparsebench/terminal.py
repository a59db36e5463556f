"""What the command line prints: tables to standard output, everything else to standard error."""

import contextlib
import datetime
import itertools
import logging
import math
import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from sparsebench.core.iterate_log import COMPILING_NOTICE
from sparsebench.report.table import Number, Table, is_bold, printable, text_of
from sparsebench.report.tables import FORMATS
from sparsebench.report.words import counted

_REFRESH_SECONDS = 0.25
_FIRST_LOG_SECONDS, _LOG_SECONDS = 3.0, 10.0
_MOST_FITTED_ROWS = 300  # Rich takes seconds over thousands


def say(message: str) -> None:
    sys.stderr.write("\n".join(map(printable, message.split("\n"))) + "\n")


def show_notices() -> None:
    class Handler(logging.Handler):
        seen: set[str] = set()  # noqa: RUF012

        def emit(self, record: logging.LogRecord) -> None:
            if (message := record.getMessage()) not in self.seen:
                self.seen.add(message)
                say(message)

    logger = logging.getLogger("sparsebench")
    logger.setLevel(logging.INFO)
    logger.handlers, logger.propagate = [Handler()], False


def announce_compiling() -> None:
    """Say once that this process is compiling, if it comes to that."""
    from sparsebench.execution import compiling

    @contextlib.contextmanager
    def announce() -> Iterator[None]:
        logging.getLogger(__name__).info(COMPILING_NOTICE)
        yield

    compiling.whenever(compiling.COMPILING, announce)


@contextlib.contextmanager
def printing() -> Iterator[None]:
    """Within this, a reader that leaves early, as `head` does, does not stop the command."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())


def show_line(text: str) -> None:
    sys.stdout.write(printable(text) + "\n")


def show_tables(
    tables: Sequence[Table], format: str = "table", most_rows: int | None = None
) -> None:
    if format != "table":
        sys.stdout.write(FORMATS[format](tables))
        return
    for table in tables:
        shown = replace(table, rows=table.rows[:most_rows])
        if len(shown.rows) < len(table.rows):
            shown.note += (
                f" `sparsebench compare --table {table.name}` shows all {len(table.rows):,} rows."
            )
        show_line(shown.title)
        if sys.stdout.isatty() and 0 < len(shown.rows) <= _MOST_FITTED_ROWS:
            shown = _show_fitted(shown)
        elif shown.rows:
            _show_whole(shown)
        sys.stdout.write(printable(shown.footer) + "\n\n" if shown.footer else "\n")


def _show_whole(table: Table) -> None:
    """A line for each row, for a file or another program. A star stands for bold."""
    rows = [[text_of(e) + "*" * is_bold(e) for e in row] for row in [table.columns, *table.rows]]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    numeric = table.numeric()
    for row in [rows[0], ["─" * width for width in widths], *rows[1:]]:
        pads = [" " * (width - cell_len(text)) for width, text in zip(widths, row, strict=True)]
        cells = (p + t if right else t + p for p, t, right in zip(pads, row, numeric, strict=True))
        sys.stdout.write("  ".join(cells).rstrip() + "\n")


def _show_fitted(table: Table) -> Table:
    """Within the terminal's width, if need be with each cell as a heading, and then without details.

    Returns the table as it was shown.
    """
    from rich import box
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    def widths_of(shown: Table) -> list[int]:
        """Names and prose may be wrapped, but no word and no number is broken."""
        return [
            max(cell_len(part) for entry in column for part in _unbroken_parts(entry))
            for column in zip(shown.columns, *shown.rows, strict=True)
        ]

    console, first = Console(), 0
    if sum(width + 1 for width in widths_of(table)) > console.width:
        first = table.leading
        if sum(width + 1 for width in widths_of(table)[first:]) > console.width:
            table = table.without_details()
    widths, numeric = widths_of(table), table.numeric()
    for place, (cell, rows) in enumerate(itertools.groupby(table.rows, lambda row: row[:first])):
        grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, padding=0, show_header=not place)
        for j in range(first, len(widths)):
            justify: Any = "right" if numeric[j] else "left"
            # The parts under headings must line up with each other.
            width = widths[j] if first and numeric[j] else None
            name = Text(printable(table.columns[j]))
            grid.add_column(name, justify=justify, min_width=widths[j], width=width)
        for row in rows:
            grid.add_row(*(Text(text_of(e), "bold" if is_bold(e) else "") for e in row[first:]))
        if cell:
            values = zip(table.columns[1:], cell[1:], strict=False)
            point = (f"{key}={text_of(value)}" for key, value in values if value is not None)
            show_line(", ".join([cell[0], *point]))
        console.print(grid, crop=False)
    return table


def _unbroken_parts(entry: Any) -> list[str]:
    return [text_of(entry)] if isinstance(entry, Number) else text_of(entry).split(" ")


class Progress:
    """A bar on a terminal, or a line now and then in a log: what is going on, and the time left."""

    def __init__(self, live: bool) -> None:
        self._finished = self._reused = self._total = 0
        self._activity = "reading the config"
        self._first_run_at: float | None = None
        self._live, self._over = live, threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)

    def __enter__(self) -> "Progress":
        if self._live:
            self._thread.start()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._over.set()
        if self._live:
            self._thread.join()
        if error is None:
            computed = self._total - self._reused
            runs = counted(self._total, "run")
            say(f"{runs}: {computed:,} computed, {self._reused:,} reused from the cache")

    def count(self, finished: int, reused: int, total: int) -> None:
        self._finished, self._reused, self._total = finished, reused, total

    def describe(self, activity: str) -> None:
        self._activity = activity
        if self._first_run_at is None and activity.startswith("running"):
            self._first_run_at = time.monotonic()

    def text(self) -> str:
        text = self._activity[:1].upper() + self._activity[1:]
        if self._total:
            text += f"; {self._finished:,} of {self._total:,} runs finished"
        if self._first_run_at is not None and self._reused < self._finished < self._total:
            pace = (time.monotonic() - self._first_run_at) / (self._finished - self._reused)
            left = datetime.timedelta(seconds=math.ceil(pace * (self._total - self._finished)))
            text += f", about {left} left"
        return printable(text)

    def _show(self) -> None:
        if not sys.stderr.isatty():
            pause = _FIRST_LOG_SECONDS
            while not self._over.wait(pause):
                say(self.text())
                pause = _LOG_SECONDS
            return
        if self._over.wait(_REFRESH_SECONDS):
            return
        from rich import progress as rich
        from rich.console import Console

        words = rich.TextColumn("{task.description}", markup=False)
        columns = rich.BarColumn(12), rich.TimeElapsedColumn(), words
        console = Console(stderr=True)
        with rich.Progress(
            *columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task(self.text(), total=None)
            while not self._over.wait(_REFRESH_SECONDS):
                state: dict[str, Any] = {"completed": self._finished, "total": self._total or None}
                bar.update(task, description=self.text(), refresh=True, **state)


def list_files(paths: Sequence[Path]) -> None:
    for path in paths:
        say(f"Wrote {os.fspath(path)}")
