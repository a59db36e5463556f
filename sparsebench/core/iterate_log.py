"""Memory that a worker shares with its supervisor, so a curve outlives the process."""

import math
import mmap
import pickle
import struct
import time
from typing import Any

CAPACITY = 128 * 2**20  # also the cap on iterates held for scoring

_DEADLINE, _TASK, _END = range(3)
_START = 32
_LENGTH = struct.Struct("q")


class Tape:
    """An append-only log. An entry counts once it is whole, whenever the writer is killed."""

    def __init__(self, capacity: int = CAPACITY) -> None:
        self._memory = mmap.mmap(-1, capacity)
        self._header = memoryview(self._memory)[:_START].cast("d")
        self.patience = math.inf
        self.begin(-1)

    def begin(self, task: int) -> None:
        self.clear()
        self.deadline = math.inf
        self._header[_TASK] = task

    @property
    def task(self) -> int:
        return int(self._header[_TASK])

    @property
    def deadline(self) -> float:
        """When, by `time.perf_counter`, the supervisor may kill the writer."""
        return self._header[_DEADLINE]

    @deadline.setter
    def deadline(self, moment: float) -> None:
        self._header[_DEADLINE] = moment

    def relax(self) -> None:
        """Allow `patience` for a step that is off the clock."""
        self.deadline = time.perf_counter() + self.patience

    def clear(self) -> None:
        self._header[_END] = _START

    def append(self, entry: Any) -> bool:
        """Copy `entry` onto the tape; False if there is no room."""
        payload = pickle.dumps(entry, pickle.HIGHEST_PROTOCOL)
        start = int(self._header[_END]) + _LENGTH.size
        end = start + len(payload)
        if end > len(self._memory):
            return False
        _LENGTH.pack_into(self._memory, start - _LENGTH.size, len(payload))
        self._memory[start:end] = payload
        self._header[_END] = end
        return True

    def read(self) -> list[Any]:
        entries, position = [], _START
        while position < self._header[_END]:
            start = position + _LENGTH.size
            position = start + _LENGTH.unpack_from(self._memory, position)[0]
            entries.append(pickle.loads(self._memory[start:position]))
        return entries
