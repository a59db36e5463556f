"""Hand jobs to workers that may hang or die.

The standard pools cannot kill one job at a deadline, and lose what it had done. Here a new worker
scores what the dead one left in its log. Each user's solver has workers of its own, so it can touch
no other's process.
"""

import contextlib
import os
import queue
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from sparsebench.config.code import Code
from sparsebench.core.iterate_log import Phase, Status
from sparsebench.execution import launchers, memory, messages
from sparsebench.execution.messages import Message
from sparsebench.execution.program import describe_exit
from sparsebench.store.dependencies import Dependencies

_POLL_SECONDS = 0.05
_QUICK_BATCH_SECONDS = 0.05
_LARGEST_BATCH = 1024
_LAST_REPLY_SECONDS = 1.0  # after a worker's end; longer, and something it started has the pipe
_MANY, _GATHERING_SECONDS = 128, 0.025  # jobs in hand, and how long their replies may wait
_MEMORY_SHARE = 0.8  # of what is available, unless the config sets a limit
# With the libraries loaded. It caps the first reading, which may already see a solver at work.
_USUAL_RESTING_BYTES = 200_000_000


class Lane(NamedTuple):
    """Jobs may share a worker only if they run the same users' code, in the same Python."""

    python: str = ""
    codes: tuple[Code, ...] = ()


class Job(NamedTuple):
    lane: Lane
    request: dict[str, Any]


class Lost(NamedTuple):
    """Stands for the reply to a job whose worker died or was killed."""

    status: str
    reason: str


class Outcome(NamedTuple):
    number: int  # of the job
    reply: Message | Lost
    dependencies: Dependencies  # all that its worker has opened so far


class Worker:
    """A process, and a thread that puts its replies in the inbox, and None when it has gone."""

    def __init__(
        self, lane: Lane, setup: dict[str, Any] | None, scratch: Path, inbox: queue.SimpleQueue[Any]
    ) -> None:
        self.lane, self.folder = lane, Path(tempfile.mkdtemp(dir=scratch))
        self.status = Status.create(self.folder / "status")
        self.pending: deque[tuple[int, dict[str, Any]]] = deque()
        self.dependencies: Dependencies = {}
        self.ended = False
        self.resting_bytes = 0  # what it held before its first job
        threads = setup["threads"] if setup else 1
        self.process = launchers.launch(lane.python, threads)
        threading.Thread(target=self._listen, args=[inbox], daemon=True).start()
        self._say({
            "folder": str(self.folder), "directory": os.getcwd(), "setup": setup,
            "watch": bool(lane.codes), "inherit": not lane.python,
            "variables": launchers.environment(threads), "path": [os.fspath(p) for p in sys.path],
        })  # fmt: skip

    def _listen(self, inbox: queue.SimpleQueue[Any]) -> None:
        with contextlib.suppress(OSError, ValueError), self.process.replies as replies:
            while (reply := messages.receive(replies)) is not None:
                inbox.put((self, reply))
        inbox.put((self, None))

    def _say(self, body: dict[str, Any]) -> None:
        with contextlib.suppress(OSError):  # its death is noticed by the listener
            messages.send(self.process.requests, Message(body))

    def send(self, jobs: list[tuple[int, dict[str, Any]]]) -> None:
        self.pending.extend(jobs)
        self._say({"jobs": jobs})

    def end(self, wait: bool = True) -> int:
        self.ended = True
        code = self.process.end(wait)
        with contextlib.suppress(OSError):
            self.process.requests.close()
        return code

    def has_exited(self) -> bool:
        """The pipe alone cannot tell: a process that the solver forked may hold it open."""
        import psutil

        try:
            return bool(psutil.Process(self.process.pid).status() == psutil.STATUS_ZOMBIE)
        except psutil.Error:
            return True


class _Ending(NamedTuple):
    """Why a busy worker was ended. It is kept until the worker's last replies are in."""

    fate: Lost
    culprit: int | None  # the job that passed a limit; None if no one job did
    at: float


def _death_of(worker: Worker) -> Lost:
    return Lost("failed", f"its process {describe_exit(worker.end())}")


@dataclass
class _Slot:
    """One of `jobs` places for work. Only one of its workers is busy at a time."""

    workers: dict[Lane, Worker] = field(default_factory=dict)
    busy: Worker | None = None
    batch: int = 1
    sent_at: float = 0.0
    ending: _Ending | None = None


class Supervisor:
    def __init__(
        self, setup: dict[str, Any] | None, scratch: Path, jobs: int, memory_gb: float | None = None
    ) -> None:
        self._setup, self._scratch = setup, scratch
        self._slots = [_Slot() for _ in range(jobs)]
        self._inbox: queue.SimpleQueue[tuple[Worker, Message | None]] = queue.SimpleQueue()
        self._memory = memory_gb and 1e9 * memory_gb
        self._waiting: deque[tuple[int, Job]] = deque()

    def close(self) -> None:
        for slot in self._slots:
            for worker in slot.workers.values():
                if not worker.ended:
                    worker.end(wait=False)
                worker.status.close()
            slot.workers.clear()

    def activity(self) -> tuple[int, Phase] | None:
        """A job that is under way, and its phase."""
        for slot in self._slots:
            if slot.busy and slot.busy.pending:
                return slot.busy.pending[0][0], slot.busy.status.phase
        return None

    def prepare(self, lane: Lane) -> None:
        """Start a first worker ahead of its jobs."""
        self._slots[0].workers[lane] = Worker(lane, self._setup, self._scratch, self._inbox)

    def start(self, jobs: list[Job]) -> None:
        self._waiting.extend(enumerate(jobs))
        self._feed()

    def outcomes(self) -> Iterator[list[Outcome]]:
        """What has finished since the last batch; empty when it is only time to look up."""
        checked_at = time.perf_counter()
        while any(slot.busy for slot in self._slots):
            finished: list[Outcome] = []
            if all(slot.busy and len(slot.busy.pending) > _MANY for slot in self._slots):
                time.sleep(_GATHERING_SECONDS)  # tiny jobs are cheaper to save together
            with contextlib.suppress(queue.Empty):
                self._take(*self._inbox.get(timeout=_POLL_SECONDS), finished)
                while True:
                    self._take(*self._inbox.get_nowait(), finished)
            if time.perf_counter() - checked_at >= _POLL_SECONDS:
                checked_at = time.perf_counter()
                for slot in self._slots:
                    self._check(slot, finished)
            self._feed()
            yield finished

    def tell_all(self, request: dict[str, Any]) -> None:
        """Have every worker do this, before any further job."""
        for slot in self._slots:
            for worker in list(slot.workers.values()):
                slot.busy = worker
                worker.send([(-1, request)])
                for _ in self.outcomes():
                    pass

    def _feed(self) -> None:
        """Batches grow while they finish quickly, so that tiny jobs do not wait on the pipe."""
        for slot in self._slots:
            if slot.busy or not self._waiting:
                continue
            quick = time.perf_counter() - slot.sent_at < _QUICK_BATCH_SECONDS
            slot.batch = min(2 * slot.batch, _LARGEST_BATCH) if quick else max(slot.batch // 2, 1)
            fair_share = max(len(self._waiting) // (2 * len(self._slots)), 1)
            most = _LARGEST_BATCH if len(self._slots) == 1 else min(slot.batch, fair_share)
            lane = self._waiting[0][1].lane
            batch: list[tuple[int, dict[str, Any]]] = []
            while self._waiting and self._waiting[0][1].lane == lane and len(batch) < most:
                number, job = self._waiting.popleft()
                batch.append((number, job.request))
            self._send(slot, lane, batch)

    def _send(self, slot: _Slot, lane: Lane, batch: list[tuple[int, dict[str, Any]]]) -> None:
        if lane not in slot.workers:
            slot.workers[lane] = Worker(lane, self._setup, self._scratch, self._inbox)
        slot.busy, slot.sent_at = slot.workers[lane], time.perf_counter()
        slot.busy.send(batch)

    def _take(self, worker: Worker, reply: Message | None, finished: list[Outcome]) -> None:
        slot = next((s for s in self._slots if s.workers.get(worker.lane) is worker), None)
        if slot is None:  # already replaced
            return
        if reply is None:
            self._replace(slot, worker, finished)
            return
        if "opened" in reply.body:
            worker.dependencies = {**worker.dependencies, **reply.body["opened"]}
        finished.append(Outcome(worker.pending.popleft()[0], reply, worker.dependencies))
        if not worker.pending and not worker.ended:
            slot.busy = None

    def _check(self, slot: _Slot, finished: list[Outcome]) -> None:
        """Kill a busy worker that is past a limit. Its listener then reports its end."""
        if (worker := slot.busy) is None:
            return
        if slot.ending is not None:
            if time.perf_counter() > slot.ending.at + _LAST_REPLY_SECONDS:
                self._replace(slot, worker, finished)
            return
        job = worker.status.job
        if (fate := self._limit_passed(worker)) is not None:
            worker.end()
            slot.ending = _Ending(fate, job if job >= 0 else None, time.perf_counter())
        elif worker.has_exited():
            slot.ending = _Ending(_death_of(worker), None, time.perf_counter())

    def _limit_passed(self, worker: Worker) -> Lost | None:
        if time.perf_counter() > worker.status.deadline:
            return Lost("timeout", "killed: no iterate came before stop.seconds ran out")
        self._memory = self._memory or _MEMORY_SHARE * memory.available() / len(self._slots)
        has_program = any(code.command for code in worker.lane.codes)
        held = memory.own_bytes(worker.process.pid, has_program)
        worker.resting_bytes = worker.resting_bytes or min(held, _USUAL_RESTING_BYTES)
        if held - worker.resting_bytes > self._memory:
            return Lost("failed", f"out of memory: it took over {self._memory / 1e9:.3g} GB")
        return None

    def _replace(self, slot: _Slot, worker: Worker, finished: list[Outcome]) -> None:
        """Settle the job that a dead worker was doing, and pass the rest to a new one."""
        was_busy = slot.busy is worker
        ending = slot.ending if was_busy else None
        ending = ending or _Ending(_death_of(worker), None, time.perf_counter())
        last_begun = worker.status.job
        worker.status.close()
        del slot.workers[worker.lane]
        if not was_busy:
            return
        slot.busy = slot.ending = None
        rest = list(worker.pending)
        # A job may have finished between the verdict and the kill; then the next is innocent.
        if rest and ending.culprit in (None, rest[0][0]):
            number, request = rest.pop(0)
            if "lost" in request:  # scoring what a dead worker left has killed this one too
                _, *first_fate = request["lost"]
                finished.append(Outcome(number, Lost(*first_fate), {}))
            elif request["do"] == "run" and number == last_begun:
                rest.insert(0, (number, {**request, "lost": [str(worker.folder), *ending.fate]}))
            else:
                finished.append(Outcome(number, ending.fate, {}))
        if rest:
            self._send(slot, worker.lane, rest)
