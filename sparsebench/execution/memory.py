"""How much memory a run adds, and how much the machine or its container can spare."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path

_LARGEST_SETTLING_BYTES = 30 * 2**20  # glibc adapts to blocks of up to 32 MB
_CGROUPS = Path("/sys/fs/cgroup")
# For each version: its folder, and the names of the limit, the use, and the cache that can be dropped.
_CGROUP_FILES = {
    "": ("", "memory.max", "memory.current", "inactive_file"),
    "memory": ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


@functools.cache
def settle_allocator(data_bytes: int) -> None:
    """Put the allocator in the state that it has in a user's process, which has handled this data.

    glibc gets each block afresh from the system until it has freed a larger one. A worker only maps
    its data, and those page faults would add up to half to a short solve.
    """
    bytes(min(data_bytes, _LARGEST_SETTLING_BYTES))


def available(membership: Path = Path("/proc/self/cgroup"), root: Path = _CGROUPS) -> float:
    """Bytes, within the limit of every cgroup above this process."""
    import psutil

    spare = float(psutil.virtual_memory().available)
    if not membership.exists():
        return spare
    for line in membership.read_text().splitlines():
        _, controller, group = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        base, limit, used, droppable = _CGROUP_FILES[controller]
        for ancestor in (Path(group), *Path(group).parents):
            folder = root / base / ancestor.relative_to("/")
            # There may be no such group, or its limit may be "max".
            with contextlib.suppress(OSError, ValueError):
                room = int((folder / limit).read_text()) - int((folder / used).read_text())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                spare = min(spare, room + int(counts.get(droppable, 0)))
    return spare


def own_bytes(pid: int, with_children: bool) -> int:
    """What a process holds, apart from the files that it maps."""
    import psutil

    total = 0
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        for member in (process, *(process.children(recursive=True) if with_children else ())):
            memory = member.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
    return total


class Meter:
    """A process's peak memory over the stretches from `resume` to `pause`, above its level at `start`.

    Linux keeps the peak and lets it be reset. Elsewhere only the level at each pause is seen.
    """

    def __init__(self, pid: int | None = None) -> None:
        self._pid, self._base, self.added = pid, 0, 0
        self._reset: int | None = None
        self._peak: Callable[[], int] = self._level
        with contextlib.suppress(OSError):
            if sys.platform == "linux":
                self._reset = os.open(f"/proc/{pid or 'self'}/clear_refs", os.O_WRONLY)
                self.resume()
                # The quick way also remembers the program that this one replaced, if any.
                quick = pid is None and _own_peak() <= self._listed_peak()
                self._peak = _own_peak if quick else self._listed_peak

    def close(self) -> None:
        if self._reset is not None:
            os.close(self._reset)

    def start(self) -> None:
        self.resume()
        self._base, self.added = self._peak(), 0

    def resume(self) -> None:
        if self._reset is not None:
            with contextlib.suppress(OSError):
                os.write(self._reset, b"5")

    def pause(self) -> None:
        self.added = max(self.added, self._peak() - self._base)

    def _listed_peak(self) -> int:
        with contextlib.suppress(OSError, IndexError):  # the process is gone
            status = Path(f"/proc/{self._pid or 'self'}/status").read_bytes()
            return 1024 * int(status.partition(b"VmHWM:")[2].split(None, 1)[0])
        return 0

    def _level(self) -> int:
        with contextlib.suppress(Exception):  # the process is gone, or psutil is not installed
            import psutil

            return int(psutil.Process(self._pid).memory_info().rss)
        return 0


def _own_peak() -> int:
    import resource

    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
