"""Run a wave of tasks on a Dask cluster.

A Dask task is a batch of runs with its data and its plug-ins' source. It starts a fresh process,
which supervises the runs as on a single machine; Dask's own threaded workers cannot safely fork.
"""

import logging
import pickle
import select
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from sparsebench.core.errors import InputError
from sparsebench.execution import machine as environment
from sparsebench.execution.local import lost
from sparsebench.execution.tasks import Instance, Record, Setup, Task

_CONNECT_SECONDS = 10
_BATCHES_PER_WORKER = 4  # each costs a process's start-up


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler needs Dask: install sparsebench's `dask` extra") from None
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None

    def close(self) -> None:
        self._client.close()

    def machine(self) -> dict[str, Any]:
        if not self._client.nthreads():
            logging.getLogger(__name__).info("Waiting for a Dask worker")
            self._client.wait_for_workers(1)
        try:
            found = self._client.run(environment.describe).values()
        except Exception as error:
            raise InputError(f"the Dask workers cannot import sparsebench: {error}") from None
        first, *others = (machine for _, machine in sorted({repr(m): m for m in found}.items()))
        if any(machine["code"] != environment.describe()["code"] for machine in found):
            raise InputError("the Dask workers have another version of sparsebench than this one")
        if others:
            logging.getLogger(__name__).warning("The workers differ, so their times may too")
        return {**first, "other_workers": others} if others else first

    def run(self, setup: Setup, tasks: list[Task]) -> Iterator[list[Record]]:
        from distributed import KilledWorker, as_completed

        slots = max(sum(self._client.nthreads().values()), 1)
        batches = _batches(tasks, -(-len(tasks) // (_BATCHES_PER_WORKER * slots)))
        waiting, running = iter(batches), as_completed(loop=self._client.loop)
        sent: dict[Any, list[Task]] = {}
        while True:
            # Submitted as slots free up, so that only a few copies of the data are under way.
            while len(sent) < 2 * max(sum(self._client.nthreads().values()), 1):
                if (batch := next(waiting, None)) is None:
                    break
                payload = pickle.dumps((setup, batch), pickle.HIGHEST_PROTOCOL)
                future = self._client.submit(_run_in_process, payload, pure=False)
                sent[future] = batch
                running.add(future)
            if not sent:
                return
            future = next(running)
            batch = sent.pop(future)
            try:
                yield _unpack(future.result(), batch)
            except (KilledWorker, ChildProcessError) as error:
                yield [lost(task, "failed", f"lost on the cluster: {error}") for task in batch]


def _batches(tasks: list[Task], size: int) -> list[list[Task]]:
    """A cell's runs stay together, so that the solvers it compares share a machine."""
    batches: list[list[Task]] = []
    for task in tasks:
        if not batches or (
            len(batches[-1]) >= size and task.instance is not batches[-1][-1].instance
        ):
            batches.append([])
        batches[-1].append(task)
    return batches


def _unpack(reply: bytes, batch: list[Task]) -> list[Record]:
    outcome = pickle.loads(reply)
    if isinstance(outcome, InputError):
        raise outcome
    records, optima = outcome
    for task in batch:
        instance: Instance = task.instance
        instance.optimum, instance.certified = optima[instance.key]
    return list(records)


def _run_in_process(payload: bytes) -> bytes:
    """Runs on a Dask worker. The child ends when its standard input closes, so with the worker."""
    from distributed import get_worker
    from distributed.worker import thread_state

    worker, key = get_worker(), thread_state.key
    command = [sys.executable, "-m", "sparsebench.execution.node"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdin is not None and child.stdout is not None
        child.stdin.write(payload)
        child.stdin.flush()
        while not select.select([child.stdout], [], [], 0.5)[0]:
            if getattr(worker.state.tasks.get(key), "state", None) == "cancelled":
                child.stdin.close()  # the command that asked for this batch has gone
        reply = child.stdout.read()
    if not reply:
        raise ChildProcessError(f"its process ended with status {child.returncode}")
    return reply
