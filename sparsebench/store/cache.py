"""Finished runs, in SQLite: the cache that spares work, and the journal that survives a crash."""

import contextlib
import functools
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sparsebench.config.plan import digest
from sparsebench.core.errors import InputError
from sparsebench.store.dependencies import Dependencies, mark_of
from sparsebench.store.record import Record

_LAYOUT = 2  # of these tables; a cache with another is emptied
_TABLES = f"""
DROP TABLE IF EXISTS runs;
DROP TABLE IF EXISTS facts;
DROP TABLE IF EXISTS dependencies;
CREATE TABLE runs (
    key TEXT PRIMARY KEY, jobs INTEGER, dependencies TEXT,
    reusable INTEGER, outcome TEXT, trace BLOB, solution BLOB, exhibits BLOB
);
CREATE TABLE facts (key TEXT PRIMARY KEY, dependencies TEXT, value TEXT);
CREATE TABLE dependencies (key TEXT PRIMARY KEY, marks TEXT);
PRAGMA user_version = {_LAYOUT};
"""


class Cache:
    """Holding one open locks its folder against other runs, until this process ends."""

    def __init__(self, path: Path) -> None:
        self._mark_of = functools.cache(mark_of)
        self._unchanged = {"": True}  # by the key of a set of dependencies
        self._last_saved: tuple[Dependencies, str] = {}, ""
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
        current = database.execute("PRAGMA user_version").fetchone()[0] == _LAYOUT
        database.executescript(f"BEGIN EXCLUSIVE; {'' if current else _TABLES} COMMIT;")

    def close(self) -> None:
        self._database.close()

    def _one(self, query: str, *values: Any) -> Any:
        return self._database.execute(query, values).fetchone()

    def _save(self, dependencies: Dependencies) -> str:
        """Many runs share one set, which is stored once."""
        if dependencies and dependencies is not self._last_saved[0]:
            marks = json.dumps(dependencies, sort_keys=True)
            self._last_saved = dependencies, digest(marks)
            self._database.execute(
                "REPLACE INTO dependencies VALUES (?, ?)", (digest(marks), marks)
            )
        return self._last_saved[1] if dependencies else ""

    def _holds(self, key: str) -> bool:
        if key not in self._unchanged:
            marks = json.loads(self._one("SELECT marks FROM dependencies WHERE key = ?", key)[0])
            self._unchanged[key] = all(self._mark_of(path) == mark for path, mark in marks.items())
        return self._unchanged[key]

    def has(self, key: str, jobs: int) -> bool:
        """A run that competed with more others than `jobs` allows was timed unfairly."""
        query = "SELECT dependencies FROM runs WHERE key = ? AND reusable AND jobs <= ?"
        row = self._one(query, key, jobs)
        return row is not None and self._holds(row[0])

    def get(self, key: str) -> Record:
        return Record(
            *self._one(f"SELECT {', '.join(Record._fields)} FROM runs WHERE key = ?", key)
        )

    def outcome(self, key: str) -> Any:
        """A run's outcome, without reading its arrays."""
        return json.loads(self._one("SELECT outcome FROM runs WHERE key = ?", key)[0])

    def add(self, key: str, record: Record, jobs: int, dependencies: Dependencies) -> None:
        values = key, jobs, self._save(dependencies), *record
        self._database.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)

    def fact(self, key: str) -> Any:
        row = self._one("SELECT dependencies, value FROM facts WHERE key = ?", key)
        return json.loads(row[1]) if row is not None and self._holds(row[0]) else None

    def remember(self, key: str, value: Any, dependencies: Dependencies | None = None) -> None:
        values = key, self._save(dependencies or {}), json.dumps(value)
        self._database.execute("REPLACE INTO facts VALUES (?, ?, ?)", values)

    def commit(self) -> None:
        self._database.commit()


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
