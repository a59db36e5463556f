"""Forked workers that may hang or die.

Forking shares the data and the imports with every worker at no cost. The standard pools cannot
kill one task at a deadline, and lose what it had done; here a replacement reads the dead worker's
tape.
"""

import contextlib
import gc
import os
import signal
import sys
import time
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, Generic, NamedTuple, NoReturn, TypeVar

from sparsebench.core.errors import InputError
from sparsebench.core.iterate_log import Tape
from sparsebench.core.recorder import describe_error

Result = TypeVar("Result")

_POLL_SECONDS = 0.05
_QUICK_BATCH_SECONDS = 0.05
_MEMORY_SHARE = 0.8  # of what is available, unless the config sets a limit


class Lost(NamedTuple):
    """Stands for the result of a task that could not even be salvaged."""

    status: str
    reason: str


class _Worker:
    def __init__(self) -> None:
        self.tape = Tape()
        self.pending: deque[int] = deque()
        self.blame: Lost | None = None  # set while it salvages its first pending task
        self.pid, self.batch, self.sent_at = 0, 1, 0.0
        self.pipe: Connection


class Pool(Generic[Result]):
    """Runs `work(i, tape)` for i in range(count); `salvage` follows a death or a timeout."""

    def __init__(
        self,
        count: int,
        work: Callable[[int, Tape], Result],
        salvage: Callable[[int, Tape, str, str], Result] | None,
        jobs: int,
        memory_gb: float | None,
    ) -> None:
        self._count, self._work, self._salvage = count, work, salvage
        self._memory = memory_gb and 1e9 * memory_gb
        self._workers = [_Worker() for _ in range(min(jobs, count))]
        self._next = 0
        self._lifeline, self._held = os.pipe()

    def __enter__(self) -> "Pool[Result]":
        try:
            for worker in self._workers:
                self._spawn(worker)
                self._feed(worker)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            if worker.pid:
                self._kill(worker)
                worker.pipe.close()
        os.close(self._lifeline)
        os.close(self._held)

    def results(self) -> Iterator[list[tuple[int, Result | Lost]]]:
        """What has finished since the last batch; empty when it is only time to look up."""
        checked_at = time.perf_counter()
        while busy := [worker for worker in self._workers if worker.pending]:
            ready = wait([worker.pipe for worker in busy], _POLL_SECONDS)
            finished: list[tuple[int, Result | Lost]] = []
            due = time.perf_counter() - checked_at >= _POLL_SECONDS
            for worker in busy:
                alive = worker.pipe not in ready or self._receive(worker, finished)
                verdict = self._verdict(worker) if alive and due else None
                if not alive or verdict or (due and _has_exited(worker.pid)):
                    self._replace(worker, verdict, finished)
                self._feed(worker)
            checked_at = time.perf_counter() if due else checked_at
            yield finished

    def _receive(self, worker: _Worker, finished: list[Any]) -> bool:
        try:
            for _ in range(len(worker.pending)):
                if not worker.pipe.poll():
                    break
                result = worker.pipe.recv()
                if isinstance(result, InputError):
                    raise result
                finished.append((worker.pending.popleft(), result))
                worker.blame = None
        except (EOFError, OSError):
            return False
        return True

    def _feed(self, worker: _Worker) -> None:
        """Batches grow while they finish quickly, so tiny tasks do not wait on the pipe."""
        left = self._count - self._next
        if worker.pending or not left:
            return
        quick = time.perf_counter() - worker.sent_at < _QUICK_BATCH_SECONDS
        worker.batch = 2 * worker.batch if quick else max(worker.batch // 2, 1)
        size = max(min(worker.batch, left // (2 * len(self._workers))), 1)
        size = left if len(self._workers) == 1 else size
        worker.pending.extend(range(self._next, self._next + size))
        self._next += size
        self._send(worker)

    def _send(self, worker: _Worker) -> None:
        worker.sent_at = time.perf_counter()
        with contextlib.suppress(OSError):  # its death is noticed on the next read
            worker.pipe.send((list(worker.pending), worker.blame))

    def _verdict(self, worker: _Worker) -> Lost | None:
        import psutil

        if time.perf_counter() > worker.tape.deadline:
            return Lost("timeout", "killed: no iterate came before stop.seconds ran out")
        if not self._memory:
            self._memory = _MEMORY_SHARE * psutil.virtual_memory().available / len(self._workers)
        with contextlib.suppress(psutil.Error):
            added = (
                psutil.Process(worker.pid).memory_info().rss - psutil.Process().memory_info().rss
            )
            if added > self._memory:
                return Lost("failed", f"out of memory: it took over {self._memory / 1e9:.3g} GB")
        return None

    def _replace(self, worker: _Worker, verdict: Lost | None, finished: list[Any]) -> None:
        culprit, code = worker.tape.task, self._kill(worker)
        self._receive(worker, finished)
        worker.pipe.close()
        # A task may have finished between the verdict and the kill; then nothing is to blame.
        if worker.pending and (verdict is None or culprit == worker.pending[0]):
            if worker.blame or self._salvage is None:
                finished.append((worker.pending.popleft(), worker.blame or verdict or _died(code)))
                worker.blame = None
            else:
                worker.blame = verdict or _died(code)
                if culprit != worker.pending[0]:
                    worker.tape.begin(worker.pending[0])
        worker.tape.deadline = float("inf")
        self._spawn(worker)
        if worker.pending:
            self._send(worker)

    def _kill(self, worker: _Worker) -> int:
        pid, worker.pid = worker.pid, 0
        for kill in (os.killpg, os.kill):  # it may not have founded its group yet
            with contextlib.suppress(OSError):
                kill(pid, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def _spawn(self, worker: _Worker) -> None:
        worker.pipe, theirs = Pipe()
        worker.pid = _fork()
        if worker.pid:
            theirs.close()
            return
        try:
            self._detach(theirs)
            self._serve(theirs, worker.tape)
        except (EOFError, OSError):
            pass
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _detach(self, pipe: Connection) -> None:
        os.setsid()  # Ctrl-C goes to the supervisor alone, and one signal ends all descendants
        os.close(self._held)
        if not _fork():
            # A guard, free of the solver's GIL, that ends the group when the supervisor is gone.
            pipe.close()
            os.read(self._lifeline, 1)
            os.killpg(0, signal.SIGKILL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # standard output is for tables
        sys.stdout = sys.stderr = open(2, "w", buffering=1, closefd=False)  # noqa: SIM115
        gc.freeze()  # a collection would visit, and so copy, every inherited object
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as priority:
            priority.write("1000")

    def _serve(self, pipe: Connection, tape: Tape) -> NoReturn:
        while True:
            indices, blame = pipe.recv()
            for index in indices:
                result: Any
                try:
                    if blame and self._salvage:
                        result = self._salvage(index, tape, *blame)
                    else:
                        tape.begin(index)
                        result = self._work(index, tape)
                except InputError as error:
                    result = InputError(str(error))
                except Exception as error:
                    result = blame or Lost("failed", describe_error(error))
                tape.begin(-1)
                blame = None
                pipe.send(result)


def _fork() -> int:
    sys.stdout.flush()
    sys.stderr.flush()
    with warnings.catch_warnings():
        # The only threads here are BLAS's, which stops them before a fork.
        warnings.simplefilter("ignore", DeprecationWarning)
        return os.fork()


def _has_exited(pid: int) -> bool:
    """The pipe alone cannot tell: a process that the solver started may hold it open."""
    import psutil

    return bool(psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)


def _died(code: int) -> Lost:
    if code == -signal.SIGKILL:
        return Lost("failed", "its process was killed, perhaps for lack of memory")
    how = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit status {code}"
    return Lost("failed", f"its process ended with {how}")
