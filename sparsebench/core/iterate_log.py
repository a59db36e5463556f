"""The files that a worker shares with its supervisor, so that a curve outlives the process."""

import contextlib
import enum
import math
import mmap
import pickle
import struct
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

CAPACITY = 128 * 2**20  # bytes of iterates held for scoring

COMPILING_NOTICE = "Compiling a solver; our own are kept, so they compile only on first use"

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
    """An append-only file. An entry counts once it is whole, whenever the writer is killed.

    Its first bytes say where it ends, so clearing it, which every run does, costs nothing.
    """

    def __init__(self, path: Path, capacity: int = CAPACITY) -> None:
        if not path.exists():
            path.write_bytes(_LENGTH.pack(_LENGTH.size))
        self._file, self._capacity = open(path, "r+b", buffering=0), capacity  # noqa: SIM115
        self._header = mmap.mmap(self._file.fileno(), _LENGTH.size)
        self._end = memoryview(self._header).cast("q")

    def close(self) -> None:
        self._end.release()
        self._header.close()
        self._file.close()

    def clear(self) -> None:
        self._end[0] = _LENGTH.size

    def append(self, entry: Any) -> bool:
        """Copy `entry` into the log; False if there is no room, in the log or on the disk."""
        payload = pickle.dumps(entry, pickle.HIGHEST_PROTOCOL)
        start, size = self._end[0], _LENGTH.size + len(payload)
        try:
            self._file.seek(start)
            if (
                start + size > self._capacity
                or self._file.write(_LENGTH.pack(len(payload)) + payload) < size
            ):
                return False
        except OSError:
            return False
        self._end[0] = start + size
        return True

    def read(self) -> list[Any]:
        self._file.seek(_LENGTH.size)
        content, entries, position = memoryview(self._file.read(self._end[0] - _LENGTH.size)), [], 0
        while position < len(content):
            start = position + _LENGTH.size
            position = start + _LENGTH.unpack_from(content, position)[0]
            entries.append(pickle.loads(content[start:position]))
        return entries


@contextlib.contextmanager
def temporary_log(capacity: int = CAPACITY) -> Iterator[IterateLog]:
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(IterateLog(Path(folder, "iterates"), capacity)) as log,
    ):
        yield log
