"""What a Dask worker does with a batch: supervise its runs, as a single machine would."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from sparsebench.config.code import Code
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError
from sparsebench.core.optimum import Optimum
from sparsebench.execution import launchers, machine
from sparsebench.execution.local import Local
from sparsebench.execution.tasks import FinishedRun, FoundOptimum, Setup, Task
from sparsebench.store.dependencies import Dependencies


class Batch(NamedTuple):
    setup: Setup
    tasks: list[Task]  # each instance's `data` is a key of the datasets that come with the batch
    optima: dict[str, Optimum | None]
    files: dict[str, bytes]  # of users' code, by their paths on the machine that sent them
    code: str  # the digest of that machine's sparsebench


class Done(NamedTuple):
    runs: list[FinishedRun]
    optima: list[FoundOptimum]
    machine: dict[str, Any]


def _below(root: Path, path: str) -> Path:
    return root / Path(path).relative_to(Path(path).anchor)


def _unpacked(batch: Batch, root: Path) -> Setup:
    """The same setup, with its users' files written below `root`."""
    for path, content in batch.files.items():
        copy = _below(root, path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(content)
        copy.chmod(0o700)

    def moved(code: Code) -> Code:
        if code.folder:
            _below(root, code.folder).mkdir(parents=True, exist_ok=True)
        file, folder = (path and str(_below(root, path)) for path in (code.file, code.folder))
        return replace(code, file=file, folder=folder)

    return batch.setup.with_each_code(moved)


def _sent_from(root: Path, dependencies: Dependencies) -> Dependencies:
    """Only the files that were sent can be checked by the machine that sent them."""
    inside = f"{root}{os.sep}"
    return {p[len(inside) - 1 :]: mark for p, mark in dependencies.items() if p.startswith(inside)}


def _is_cancelled() -> bool:
    from distributed import get_worker
    from distributed.worker import thread_state

    return getattr(get_worker().state.tasks.get(thread_state.key), "state", None) == "cancelled"


def run_batch(batch: Batch, datasets: dict[int, Data]) -> Done:
    here = machine.describe()
    if here["code"] != batch.code:
        raise InputError("a Dask worker has another version of sparsebench than this one")
    done = Done([], [], here)
    with contextlib.ExitStack() as stack:
        # Not the usual prefix, under which nothing counts as a solver's input.
        root = stack.enter_context(launchers.scratch_folder("sparsebench."))
        local = stack.enter_context(contextlib.closing(Local(_unpacked(batch, root), jobs=1)))
        layouts = {key: local.share(data) for key, data in datasets.items()}
        instances = {
            t.instance: replace(t.instance, data=layouts[t.instance.data]) for t in batch.tasks
        }
        tasks = [task._replace(instance=instances[task.instance]) for task in batch.tasks]
        for report in local.run(tasks, batch.optima):
            for key, record, opened in report.runs:
                done.runs.append(FinishedRun(key, record, _sent_from(root, opened)))
            for key, optimum, opened in report.optima:
                done.optima.append(FoundOptimum(key, optimum, _sent_from(root, opened)))
            if _is_cancelled():  # the command that asked for this batch has gone
                break
    return done
