"""The files that a worker shares with its supervisor, so that a curve outlives the process."""

import contextlib
import enum
import math
import mmap
import os
import pickle
import struct
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

CAPACITY = 128 * 2**20  # bytes of iterates held for scoring

_DEADLINE, _JOB, _PHASE = range(3)
_STATUS_BYTES = 3 * 8
_LENGTH = struct.Struct("q")


class Phase(enum.IntEnum):
    STARTING = 0
    WORKING = 1
    COMPILING = 2


class Status:
    """What a worker is doing, and until when it may. Without a path, only this process sees it."""

    def __init__(self, path: Path | None = None) -> None:
        if path is None:
            self._memory = mmap.mmap(-1, _STATUS_BYTES)
        else:
            with open(path, "r+b") as file:
                self._memory = mmap.mmap(file.fileno(), _STATUS_BYTES)
        self._fields = memoryview(self._memory).cast("d")
        self.patience = math.inf

    @classmethod
    def create(cls, path: Path) -> "Status":
        path.write_bytes(struct.pack("3d", math.inf, -1, Phase.STARTING))
        return cls(path)

    def close(self) -> None:
        self._fields.release()
        self._memory.close()

    def begin(self, job: int) -> None:
        self.deadline = math.inf
        self.phase = Phase.WORKING
        self._fields[_JOB] = job

    @property
    def job(self) -> int:
        return int(self._fields[_JOB])

    @property
    def phase(self) -> Phase:
        return Phase(int(self._fields[_PHASE]))

    @phase.setter
    def phase(self, phase: Phase) -> None:
        self._fields[_PHASE] = phase

    @property
    def deadline(self) -> float:
        """When, by `time.perf_counter`, the supervisor may kill the worker."""
        return self._fields[_DEADLINE]

    @deadline.setter
    def deadline(self, moment: float) -> None:
        self._fields[_DEADLINE] = moment

    def relax(self) -> None:
        """Allow `patience` for a step that is off the clock."""
        self.deadline = time.perf_counter() + self.patience


class IterateLog:
    """An append-only file. An entry counts once it is whole, whenever the writer is killed."""

    def __init__(self, path: Path, capacity: int = CAPACITY) -> None:
        self._file = open(path, "a+b", buffering=0)  # noqa: SIM115
        self._capacity, self._size = capacity, os.fstat(self._file.fileno()).st_size

    def close(self) -> None:
        self._file.close()

    def clear(self) -> None:
        if self._size:
            self._file.truncate(0)
            self._size = 0

    def append(self, entry: Any) -> bool:
        """Copy `entry` into the log; False if there is no room, in the log or on the disk."""
        payload = pickle.dumps(entry, pickle.HIGHEST_PROTOCOL)
        size = _LENGTH.size + len(payload)
        if self._size + size > self._capacity:
            return False
        try:
            whole = self._file.write(_LENGTH.pack(len(payload)) + payload) == size
        except OSError:
            whole = False
        if whole:
            self._size += size
        else:
            self._file.truncate(self._size)
        return whole

    def read(self) -> list[Any]:
        if not self._size:
            return []
        self._file.seek(0)
        content, entries, position = memoryview(self._file.readall()), [], 0
        while (start := position + _LENGTH.size) <= len(content):
            position = start + _LENGTH.unpack_from(content, position)[0]
            if position <= len(content):
                entries.append(pickle.loads(content[start:position]))
        return entries


@contextlib.contextmanager
def temporary_log(capacity: int = CAPACITY) -> Iterator[IterateLog]:
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(IterateLog(Path(folder, "iterates"), capacity)) as log,
    ):
        yield log
