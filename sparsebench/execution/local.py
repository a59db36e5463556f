"""Run tasks on this machine: in supervised workers or, for a debugger, in this process."""

import contextlib
import logging
import math
import sys
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sparsebench.config import registry
from sparsebench.config.code import Code
from sparsebench.core.curve import Curve
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError, Skip
from sparsebench.core.iterate_log import Phase, Status
from sparsebench.core.optimum import Optimum
from sparsebench.execution import environments, launchers, machine
from sparsebench.execution.data_file import DataWriter, Layout
from sparsebench.execution.messages import Message
from sparsebench.execution.plug_ins import BENCHOPT_LOADER
from sparsebench.execution.supervisor import Job, Lane, Lost, Outcome, Supervisor
from sparsebench.execution.tasks import FinishedRun, FoundOptimum, Instance, Report, Setup, Task
from sparsebench.store.record import Record, make_record

_LOG = logging.getLogger(__name__)
_NEIGHBOURS = 256  # tasks whose order may change, so that a worker gets several in a row
# The cache knows these libraries by their versions, so it need not see a worker import them.
_SLOW_IMPORTS = {
    "sklearn.linear_model:Lasso": (b"sklearn", b"celer", b"skglm"),
    "sparsebench.kernels.jit:prepare": (b"numba", b"skglm"),
}


def unrun(status: str, reason: str, details: str = "") -> Record:
    return make_record(Curve(status=status, reason=reason, details=details))


class _OnThisMachine:
    """Data is shared through a file, which is written anew for each wave."""

    wave_bytes = 200e6

    def __init__(self, setup: Setup, jobs: int) -> None:
        self._setup, self.jobs = setup, jobs
        self._stack = contextlib.ExitStack()
        self._scratch = self._stack.enter_context(launchers.scratch_folder())
        self._writer: DataWriter | None = None
        self._waves = 0
        self._finds_optima = registry.kind_named(setup.kind).has_reference_solver

    def close(self) -> None:
        with self._stack, contextlib.suppress(OSError):
            if self._writer:
                self._writer.close()

    def machine(self) -> dict[str, Any]:
        return machine.describe()

    def expect(self, contenders: Iterable[int]) -> None:
        pass

    def share(self, data: Data) -> Layout:
        with _explaining_a_full_disk(self._scratch):
            if self._writer is None:
                self._waves += 1
                self._writer = DataWriter(self._scratch / f"data-{self._waves}")
            return self._writer.add(data)

    def run(self, tasks: list[Task], optima: dict[str, Optimum | None]) -> Iterator[Report]:
        assert self._writer is not None
        writer, self._writer = self._writer, None
        with _explaining_a_full_disk(self._scratch):
            writer.close()
        instances = dict.fromkeys(task.instance for task in tasks if self._finds_optima)
        yield from self._run(tasks, [i for i in instances if i.key not in optima], dict(optima))
        with contextlib.suppress(OSError):
            writer.path.unlink()

    def _run(
        self, tasks: list[Task], uncertified: list[Instance], optima: dict[str, Optimum | None]
    ) -> Iterator[Report]:
        raise NotImplementedError


@contextlib.contextmanager
def _explaining_a_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(
            f"cannot write the data for the workers in {folder.parent}: {error.strerror}; "
            "TMPDIR can name another folder"
        ) from None


def _shared_imports(codes: list[Code]) -> list[str]:
    """Slow libraries that several solvers' files name, which each worker would import again."""
    sources = [Path(code.file).read_bytes() for code in codes if code.file]
    return [
        reference
        for reference, words in _SLOW_IMPORTS.items()
        if sum(any(word in source for word in words) for source in sources) > 1
    ]


def _run_request(task: Task, optima: dict[str, Optimum | None]) -> dict[str, Any]:
    return {
        "do": "run",
        "instance": vars(task.instance),
        "task": [task.contender, task.repeat, task.exhibits],
        "optimum": optima.get(task.instance.key),
    }


class Local(_OnThisMachine):
    def __init__(self, setup: Setup, jobs: int) -> None:
        super().__init__(setup, jobs)
        self._supervisor = Supervisor(setup.as_json(), self._scratch, jobs, setup.memory_gb)
        self._stack.callback(self._supervisor.close)
        self._certifier = Supervisor(setup.as_json(), self._scratch, jobs)
        self._stack.callback(self._certifier.close)
        self._expecting = False
        self._pythons: dict[int, str | Record] = {}  # by contender; or why it has none

    def expect(self, contenders: Iterable[int]) -> None:
        """The server imports their solvers meanwhile. Optima are found by a worker forked before."""
        if self._finds_optima and not (self._expecting or self._setup.problem_code):
            self._certifier.prepare(Lane())
        self._expecting = True
        codes = [self._setup.contenders[index].code for index in contenders]
        if self._setup.problem and self._setup.problem.is_benchopt:
            launchers.preload([BENCHOPT_LOADER, *_shared_imports(codes)])
        launchers.preload([f"{code.module}:{code.name}" for code in codes if code.is_ours])

    def _run(
        self, tasks: list[Task], uncertified: list[Instance], optima: dict[str, Optimum | None]
    ) -> Iterator[Report]:
        used = dict.fromkeys(task.contender for task in tasks)
        self.expect(used)
        yield Report([], [], "finding the optimum" if uncertified else "")
        yield from self._certify(uncertified, optima)
        for index in used.keys() - self._pythons.keys():
            contender = self._setup.contenders[index]
            if contender.code.requirements is not None:
                yield Report([], [], f"building the environment of {contender.label}")
            self._pythons[index] = _python_for(contender.code)
        stranded = {i: why for i, why in self._pythons.items() if not isinstance(why, str)}
        runs = [
            FinishedRun(t.key, stranded[t.contender], {}) for t in tasks if t.contender in stranded
        ]
        yield Report(runs, [], "starting")
        yield from self._time([task for task in tasks if task.contender not in stranded], optima)
        self._supervisor.tell_all({"do": "release"})

    def _certify(
        self, instances: list[Instance], optima: dict[str, Optimum | None]
    ) -> Iterator[Report]:
        """In workers of its own, which end afterwards and so give back their memory."""
        requests = [{"do": "certify", "instance": vars(instance)} for instance in instances]
        lanes = [Lane("", self._setup.code_of(instance)) for instance in instances]
        self._certifier.start(list(map(Job, lanes, requests)))
        for outcomes in self._certifier.outcomes():
            found = []
            for number, reply, dependencies in outcomes:
                instance = instances[number]
                if (lost := _failure(reply, instance)) is not None:
                    _LOG.warning("%s: no reference optimum (%s)", instance.label, lost.reason)
                    continue
                assert isinstance(reply, Message)
                optimum = reply.body["optimum"] and Optimum(*reply.body["optimum"])
                optima[instance.key] = optimum
                found.append(FoundOptimum(instance.key, optimum, dependencies))
            doing = self._certifier.activity()
            compiling = doing is not None and doing[1] == Phase.COMPILING
            yield Report([], found, "compiling" if compiling else "finding the optimum")
        self._certifier.close()

    def _time(self, tasks: list[Task], optima: dict[str, Optimum | None]) -> Iterator[Report]:
        lanes = [self._lane(task) for task in tasks]
        order = list(range(len(tasks)))
        ranks = {lane: i for i, lane in enumerate(dict.fromkeys(lanes))}
        # Repeats must stay interleaved. Single runs need only stay near their rivals.
        if len(ranks) > 1 and not any(task.repeat for task in tasks):
            order.sort(key=lambda i: (i // _NEIGHBOURS, ranks[lanes[i]]))
        tasks = [tasks[i] for i in order]
        jobs = [
            Job(lanes[i], _run_request(task, optima)) for i, task in zip(order, tasks, strict=True)
        ]
        self._supervisor.start(jobs)
        for outcomes in self._supervisor.outcomes():
            activity = ""
            if (doing := self._supervisor.activity()) is not None:
                label = self._setup.contenders[tasks[doing[0]].contender].label
                verb = "running" if doing[1] == Phase.WORKING else doing[1].name.lower()
                activity = f"{verb} {label}"
            yield Report([self._finished(tasks[o.number], o) for o in outcomes], [], activity)

    def _lane(self, task: Task) -> Lane:
        code, python = self._setup.contenders[task.contender].code, self._pythons[task.contender]
        assert isinstance(python, str)
        return Lane(
            python, (*self._setup.code_of(task.instance), *(() if code.is_ours else (code,)))
        )

    def _finished(self, task: Task, outcome: Outcome) -> FinishedRun:
        reply = outcome.reply
        # Only now is benchopt's solver, or one in another environment, loaded,
        # so its own mistakes surface here.
        code = self._setup.contenders[task.contender].code
        elsewhere = code.is_elsewhere or code.is_benchopt
        if isinstance(reply, Message) and "refusal" in reply.body and elsewhere:
            reply = Message({**reply.body, "error": reply.body["refusal"]})
        if (lost := _failure(reply, task.instance)) is not None:
            details = reply.body["details"] if isinstance(reply, Message) else ""
            return FinishedRun(task.key, unrun(*lost, details), {})
        assert isinstance(reply, Message)
        return FinishedRun(task.key, _record_in(reply), outcome.dependencies)


def _record_in(message: Message) -> Record:
    outcome, *arrays = message.parts
    return Record(message.body["reusable"], outcome.decode(), *arrays)


def _failure(reply: Message | Lost, instance: Instance) -> Lost | None:
    """Raises if the worker found the input wrong."""
    if isinstance(reply, Lost):
        return reply
    if "error" in reply.body:
        return Lost("failed", reply.body["error"])
    if "refusal" in reply.body:
        raise InputError(f"{instance.label}: {reply.body['refusal']}")
    return None


def _python_for(code: Code) -> str | Record:
    try:
        return environments.python_for(code)
    except Skip as reason:
        return unrun("skipped", str(reason))
    except environments.BuildFailed as error:
        words = " ".join(str(error).split())[-300:]
        return unrun("failed", f"its environment could not be built: {words}", str(error))


class InProcess(_OnThisMachine):
    """No worker, no warm-up and no time limit, and a solver's exception reaches the caller."""

    def __init__(self, setup: Setup) -> None:
        from threadpoolctl import threadpool_limits

        from sparsebench.execution.bench import Bench
        from sparsebench.execution.plug_ins import PlugIns

        super().__init__(replace(setup, budget=replace(setup.budget, seconds=math.inf)), 1)
        # The bench changes these for its process, which here is the caller's.
        for setting in (
            np.errstate(all="ignore"),
            warnings.catch_warnings(),
            threadpool_limits(setup.threads),
        ):
            self._stack.enter_context(setting)
        self._stack.callback(sys.path.__setitem__, slice(None), list(sys.path))
        plug_ins = PlugIns()
        self._bench = Bench(self._setup, plug_ins, Status(), self._scratch, debug=True)
        self._stack.callback(plug_ins.unload)
        self._stack.callback(self._bench.close)

    def _run(
        self, tasks: list[Task], uncertified: list[Instance], optima: dict[str, Optimum | None]
    ) -> Iterator[Report]:
        for index in dict.fromkeys(task.contender for task in tasks):
            contender = self._setup.contenders[index]
            if contender.code.is_elsewhere and not contender.code.command:
                _LOG.warning("--debug runs %s in this environment, not its own", contender.label)
        for instance in uncertified:
            optima[instance.key] = self._bench.certify(instance)
        for task in tasks:
            record = self._bench.run(task, optima.get(task.instance.key))
            yield Report([FinishedRun(task.key, record._replace(reusable=False), {})], [], "")
        self._bench.release_data()
