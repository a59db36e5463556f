"""Finished runs, in SQLite: the cache that spares work, and the journal that survives a crash."""

import contextlib
import functools
import json
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from sparsebench.core.errors import InputError
from sparsebench.datasets import files
from sparsebench.store.record import Record

_TABLES = """
CREATE TABLE IF NOT EXISTS runs (
    key TEXT PRIMARY KEY, reusable INTEGER, outcome TEXT, trace BLOB, solution BLOB, exhibits BLOB,
    imports TEXT
);
CREATE TABLE IF NOT EXISTS facts (key TEXT PRIMARY KEY, value TEXT);
"""


def _unchanged(imports: str) -> bool:
    digests = {Path(name): digest for name, digest in json.loads(imports or "{}").items()}
    return all(path.is_file() and files.digest(path) == digest for path, digest in digests.items())


class Cache:
    """Holding one open locks its folder against other runs, until this process ends."""

    def __init__(self, path: Path) -> None:
        self._unchanged = functools.cache(_unchanged)
        try:
            self._open(path)
        except sqlite3.DatabaseError as error:
            self._database.close()
            if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            path.replace(path.with_suffix(".damaged"))
            self._open(path)

    def _open(self, path: Path) -> None:
        self._database = database = sqlite3.connect(path, timeout=0.2)
        # With an exclusive lock the log needs no shared memory, so it works on network disks.
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = NORMAL")
        database.executescript(f"BEGIN EXCLUSIVE; {_TABLES} COMMIT;")

    def close(self) -> None:
        self._database.close()

    def has(self, key: str) -> bool:
        query = "SELECT imports FROM runs WHERE key = ? AND reusable"
        row = self._database.execute(query, (key,)).fetchone()
        return row is not None and self._unchanged(row[0])

    def get(self, key: str) -> Record:
        return Record(
            *self._database.execute("SELECT * FROM runs WHERE key = ?", (key,)).fetchone()
        )

    def outcome(self, key: str) -> tuple[Any, int]:
        """A run's outcome and the length of its solution, without reading its arrays."""
        query = "SELECT outcome, length(solution) / 8 FROM runs WHERE key = ?"
        outcome, length = self._database.execute(query, (key,)).fetchone()
        return json.loads(outcome), length

    def add(self, records: Iterable[Record]) -> None:
        self._database.executemany("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)", records)
        self._database.commit()

    def fact(self, key: str) -> Any:
        row = self._database.execute("SELECT value FROM facts WHERE key = ?", (key,)).fetchone()
        return None if row is None else json.loads(row[0])

    def remember(self, key: str, value: Any) -> None:
        """Saved with the next `add`."""
        self._database.execute("REPLACE INTO facts VALUES (?, ?)", (key, json.dumps(value)))


@contextlib.contextmanager
def opened(path: Path, folder: Path) -> Iterator[Cache]:
    try:
        with contextlib.closing(Cache(path)) as cache:
            yield cache
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise InputError(f"another run is using {folder}; wait, or choose --out") from None
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_CORRUPT:
            path.replace(path.with_suffix(".damaged"))
            raise OSError(f"the cache in {folder} was damaged, and has been set aside") from None
        raise OSError(f"cannot write to {folder}: {error}") from None
