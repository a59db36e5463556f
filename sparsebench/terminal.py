"""What the command line prints: tables to standard output, everything else to standard error."""

import datetime
import logging
import math
import os
import re
import shutil
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from sparsebench.report.table import FORMATS, Figure, Table, printable

_REFRESH_SECONDS = 0.25
_FIRST_LOG_SECONDS, _LOG_SECONDS = 3.0, 10.0
_PIPED_WIDTH = 1000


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


def show_tables(
    tables: Sequence[Table], format: str = "table", most_rows: int | None = None
) -> None:
    if format != "table":
        sys.stdout.write(FORMATS[format](tables))
        return
    for table in tables:
        shown = replace(table, rows=table.rows[:most_rows])
        if len(shown.rows) < len(table.rows):
            shown.note += f" `sparsebench compare` shows all {len(table.rows):,} rows."
        _show_table(shown)


def _show_table(table: Table) -> None:
    """Aligned columns; if they do not fit, figures are abridged and prose is wrapped."""
    rows, numeric = [[printable(name) for name in table.columns], *table.texts()], table.numeric()
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH
    lines = _aligned(rows, numeric) if table.rows else []
    sys.stdout.write(printable(table.title) + "\n")
    if max(map(cell_len, lines), default=0) <= room:
        sys.stdout.write("".join(line + "\n" for line in lines))
    elif any(isinstance(entry, Figure) for entry in table.rows[0]):
        sys.stdout.write("\n".join(_abridged(rows, numeric, table.leading, room)) + "\n")
    else:
        _show_wrapped(rows, numeric, room)
    sys.stdout.write(printable(table.note).strip() + "\n\n" if table.note else "\n")


def _aligned(rows: list[list[str]], numeric: list[bool], gap: str = "  ") -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in [rows[0], ["─" * width for width in widths], *rows[1:]]:
        pads = [" " * (width - cell_len(text)) for width, text in zip(widths, row, strict=True)]
        cells = (p + t if right else t + p for p, t, right in zip(pads, row, numeric, strict=True))
        lines.append(gap.join(cells).rstrip())
    return lines


def _abridged(rows: list[list[str]], numeric: list[bool], leading: int, room: int) -> Iterator[str]:
    """Each cell under a heading of its own, and without ranges if that is not enough."""
    names = [re.sub(r"^(time|mean time) (to )?", "t ", name) for name in rows[0]]
    body = [row[leading:] for row in [names, *rows[1:]]]
    lines = _aligned(body, numeric[leading:])
    if max(map(cell_len, lines)) > room:
        body = [[re.sub(r" \([\d.e+-]+–.*\)$", "", text) for text in row] for row in body]
        lines = _aligned(body, numeric[leading:], " ")
    yield from lines[:2]
    for before, row, line in zip(rows, rows[1:], lines[2:], strict=False):
        if row[:leading] != before[:leading]:
            point = (f"{k}={v}" for k, v in zip(names[1:leading], row[1:], strict=False) if v)
            yield ", ".join([row[0], *point])
        yield line


def _show_wrapped(rows: list[list[str]], numeric: list[bool], width: int) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable
    from rich.text import Text

    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, right in zip(rows[0], numeric, strict=True):
        grid.add_column(Text(name), justify="right" if right else "left", overflow="fold")
    for row in rows[1:]:
        grid.add_row(*map(Text, row))
    Console(width=width).print(grid)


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
            say(
                f"{self._total:,} runs: {computed:,} computed, {self._reused:,} reused from the cache"
            )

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
