"""Run tasks on a Dask cluster, a batch at a time on each of its threads.

Batches are cut only as threads fall free, so workers that arrive late get their share.
"""

import contextlib
import logging
import os
import re
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any, NamedTuple

from sparsebench.config.code import Code
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError
from sparsebench.core.optimum import Optimum
from sparsebench.core.ownership import is_installed
from sparsebench.execution import dask_worker, machine
from sparsebench.execution.local import unrun
from sparsebench.execution.tasks import FinishedRun, Report, Setup, Task
from sparsebench.store.dependencies import Dependencies

_LOG = logging.getLogger(__name__)
_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.1
_QUICK_BATCH_SECONDS = 3.0  # each batch pays for starting and warming up its workers
_LEAST_BATCHES = 16  # of what is left, so that some remains for workers still to come
_SCATTERED_FROM_BYTES = 100_000
_ATTEMPTS = 3
_LARGEST_SENT_FILE = 100_000_000


class _Sent(NamedTuple):
    cells: list[list[Task]]
    worker: str
    at: float


def _no_traceback(record: logging.LogRecord) -> bool:
    return record.levelno < logging.ERROR


def _mentioned_beside(source: Path, content: bytes) -> Iterator[Path]:
    """Packages and modules count by their bare names, and other files by their full ones."""
    words = set(re.findall(r"\w+", content.decode(errors="replace")))
    for beside in source.parent.iterdir():
        is_module = beside.suffix == ".py"
        is_named = beside.stem in words if is_module else os.fsencode(beside.name) in content
        if beside.is_dir() and beside.name in words:
            yield from beside.rglob("*.py")
        elif is_named:
            yield beside


def _files_of(code: Code, imported: Dependencies) -> dict[str, bytes]:
    """What loading the code opened, and whatever beside those files their text mentions by name."""
    named = (os.path.join(code.folder, word) for word in code.command if not os.path.isabs(word))
    waiting = [
        Path(path) for path in (code.file, *imported, *named) if path and not is_installed(path)
    ]
    if code.is_benchopt and code.name == "Objective":
        waiting += Path(code.file).with_name("benchmark_utils").rglob("*.py")
    files: dict[str, bytes] = {}
    while waiting:
        path = Path(os.path.abspath(waiting.pop()))
        if str(path) in files or not path.is_file() or path.stat().st_size > _LARGEST_SENT_FILE:
            continue
        files[str(path)] = content = path.read_bytes()
        if path.suffix == ".py":
            waiting += _mentioned_beside(path, content)
    return files


class Cluster:
    wave_bytes = 2e9  # every wave ends with idle workers, so they are few

    def __init__(self, address: str, setup: Setup, imported: dict[Code, Dependencies]) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler needs Dask: install sparsebench's `dask` extra") from None
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        # It reports a lost scheduler with tracebacks; `_connection` says it in a line.
        logging.getLogger("distributed.client").addFilter(_no_traceback)
        self._address, self._setup, self._code = address, setup, machine.describe()["code"]
        codes = {*(contender.code for contender in setup.contenders), *setup.problem_code}
        self._files = {
            p: text for c in codes for p, text in _files_of(c, imported.get(c, {})).items()
        }
        # The workers' libraries cannot be seen from here, so this machine's stand for them.
        self._libraries = {
            p: m for opened in imported.values() for p, m in opened.items() if is_installed(p)
        }
        self._datasets: dict[int, Data] = {}
        self._scattered: dict[int, Any] = {}
        self._first_machine: dict[str, Any] = {}
        self._cells_per_batch, self.jobs = 1, 1

    def close(self) -> None:
        with contextlib.suppress(Exception):
            self._client.close(timeout=2)
        logging.getLogger("distributed.client").removeFilter(_no_traceback)

    @contextlib.contextmanager
    def _connection(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise OSError(f"lost the Dask scheduler at {self._address}") from None
            raise

    def machine(self) -> dict[str, Any]:
        with self._connection():
            if not self._client.nthreads():
                _LOG.info("Waiting for a Dask worker")
                self._client.wait_for_workers(1)
            self.jobs = max(self._client.nthreads().values(), default=1)
            found = self._client.run(machine.describe, on_error="return").values()
        if errors := [error for error in found if isinstance(error, Exception)]:
            raise InputError(f"the Dask workers cannot import sparsebench: {errors[0]}")
        if any(described["code"] != self._code for described in found):
            raise InputError("the Dask workers have another version of sparsebench than this one")
        self._first_machine = min(found, key=repr)
        return self._first_machine

    def expect(self, contenders: Iterable[int]) -> None:
        pass

    def share(self, data: Data) -> int:
        self._datasets[len(self._datasets)] = data
        return len(self._datasets) - 1

    def run(self, tasks: list[Task], optima: dict[str, Optimum | None]) -> Iterator[Report]:
        """A cell's runs stay together, so that the solvers that it compares share a machine."""
        by_instance: dict[str, list[Task]] = {}
        for task in tasks:
            by_instance.setdefault(task.instance.key, []).append(task)
        waiting, attempts = deque(by_instance.values()), Counter[str]()
        sent: dict[Any, _Sent] = {}
        while waiting or sent:
            finished = [future for future in sent if future.done()]
            # What has finished is saved before the scheduler is needed again.
            for future in sorted(finished, key=lambda future: future.status != "finished"):
                yield self._collect(future, sent.pop(future), waiting, attempts)
            with self._connection():
                self._submit(waiting, sent, optima)
            if not finished:
                yield Report([], [], "running on the cluster" if sent else "waiting for a worker")
                time.sleep(_POLL_SECONDS)
        self._datasets, self._scattered = {}, {}

    def _submit(
        self, waiting: deque[list[Task]], sent: dict[Any, _Sent], optima: dict[str, Optimum | None]
    ) -> None:
        if self._client.status != "running":
            raise OSError
        threads = Counter(self._client.nthreads())
        for worker in (threads - Counter(batch.worker for batch in sent.values())).elements():
            if not waiting:
                return
            fair_share = len(waiting) // max(_LEAST_BATCHES, 2 * threads.total())
            count = max(min(self._cells_per_batch, fair_share), 1)
            cells = [waiting.popleft() for _ in range(count)]
            tasks = [task for cell in cells for task in cell]
            known = {key: optima[key] for cell in cells if (key := cell[0].instance.key) in optima}
            datasets = {key: self._dataset(key, worker) for key in {t.instance.data for t in tasks}}
            batch = _Opaque(dask_worker.Batch(self._setup, tasks, known, self._files, self._code))
            future = self._client.submit(
                _run_batch, batch, datasets, pure=False, workers=[worker], allow_other_workers=True
            )
            sent[future] = _Sent(cells, worker, time.monotonic())

    def _dataset(self, key: int, worker: str) -> Any:
        """Large data goes to a worker directly, once, and not through the scheduler's graph."""
        data = self._datasets[key]
        if data.size < _SCATTERED_FROM_BYTES:
            return _Opaque(data)
        if key not in self._scattered or self._scattered[key].status != "finished":
            (self._scattered[key],) = self._client.scatter(
                [_Opaque(data)], workers=[worker], hash=False
            )
        return self._scattered[key]

    def _collect(
        self, future: Any, batch: _Sent, waiting: deque[list[Task]], attempts: Counter[str]
    ) -> Report:
        from distributed import KilledWorker

        with self._connection():
            try:
                done = future.result()
            except (KilledWorker, CancelledError) as error:  # a worker died, with it or its data
                if self._client.status != "running":
                    raise
                first = batch.cells[0][0].instance.key
                attempts[first] += 1
                if attempts[first] < _ATTEMPTS:
                    waiting.extendleft(reversed(batch.cells))
                    return Report([], [], "")
                record = unrun("failed", f"lost on the cluster: {error}")
                return Report(
                    [FinishedRun(t.key, record, {}) for c in batch.cells for t in c], [], ""
                )
        if done.machine != self._first_machine:
            _LOG.warning("The workers differ, so their times may too")
        if time.monotonic() - batch.at < _QUICK_BATCH_SECONDS:
            self._cells_per_batch = max(self._cells_per_batch, 4 * len(batch.cells))
        runs = [
            run._replace(dependencies={**self._libraries, **run.dependencies})
            if run.dependencies
            else run
            for run in done.runs
        ]
        return Report(runs, done.optima, "")


class _Opaque:
    """Keeps Dask from taking a value apart in search of tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _run_batch(batch: _Opaque, datasets: dict[int, _Opaque]) -> dask_worker.Done:
    return dask_worker.run_batch(batch.value, {key: data.value for key, data in datasets.items()})
