"""Run a wave of tasks on this machine."""

import contextlib
import gc
import logging
from collections.abc import Iterator
from typing import Any, Protocol

from sparsebench.core.errors import InputError, Skip
from sparsebench.core.iterate_log import Tape
from sparsebench.core.problem import Optimum
from sparsebench.core.recorder import Curve
from sparsebench.execution import machine as environment
from sparsebench.execution.supervisor import Lost, Pool
from sparsebench.execution.tasks import Bench, Record, Setup, Task, make_record


class Executor(Protocol):
    def machine(self) -> dict[str, Any]:
        """Where the work is done; part of every cache key."""

    def run(self, setup: Setup, tasks: list[Task]) -> Iterator[list[Record]]:
        """Records as they finish. Each task's instance gets its optimum first."""


class Local:
    def __init__(self, jobs: int) -> None:
        self._jobs = jobs

    def machine(self) -> dict[str, Any]:
        return environment.describe()

    def run(self, setup: Setup, tasks: list[Task]) -> Iterator[list[Record]]:
        bench = Bench(setup)
        self._certify(bench, tasks)

        def work(index: int, tape: Tape) -> Record:
            with _naming(tasks[index].instance.label):
                return bench.run(tasks[index], tape)

        def salvage(index: int, tape: Tape, status: str, reason: str) -> Record:
            return bench.salvage(tasks[index], tape, status, reason)

        with Pool(len(tasks), work, salvage, self._jobs, setup.memory_gb) as pool:
            for finished in pool.results():
                yield [lost(tasks[i], *r) if isinstance(r, Lost) else r for i, r in finished]

    def _certify(self, bench: Bench, tasks: list[Task]) -> None:
        instances = [] if bench.kind.trial_metrics else [task.instance for task in tasks]
        instances = [instance for instance in dict.fromkeys(instances) if not instance.certified]

        def work(index: int, tape: Tape) -> Optimum | None:
            with _naming(instances[index].label):
                return bench.certify(instances[index], tape)

        with Pool(len(instances), work, None, self._jobs, None) as pool:
            # Nothing is on the clock yet, so the solvers are imported meanwhile.
            for variant in dict.fromkeys(task.variant for task in tasks):
                with contextlib.suppress(Skip), _without_collection():
                    bench.import_solver(variant)
            for finished in pool.results():
                for index, optimum in finished:
                    if isinstance(optimum, Lost):
                        logging.getLogger(__name__).warning(
                            "%s: no reference optimum (%s)", instances[index].label, optimum.reason
                        )
                    else:
                        instances[index].optimum, instances[index].certified = optimum, True


def lost(task: Task, status: str, reason: str) -> Record:
    return make_record(task.key, Curve(status=status, reason=reason), {}, {}, "iterates", [])


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """A large import makes many objects and no garbage; collecting would add a tenth to it."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextlib.contextmanager
def _naming(label: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
