"""The worker: a program that reads jobs on its standard input, and answers each on its output.

Its first message says where it is and what the experiment's settings are. Each later one is a batch
of jobs. Data comes in mapped files, and iterates go to a log in the worker's own folder.
"""

import contextlib
import inspect
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from sparsebench.config.signatures import OwnSignature
from sparsebench.core.errors import InputError, LimitError
from sparsebench.core.iterate_log import Status
from sparsebench.core.kind import require_problem_class
from sparsebench.core.optimum import Optimum
from sparsebench.core.parameters import OptionError
from sparsebench.core.tracebacks import describe_error, full_traceback, place_of
from sparsebench.execution import messages
from sparsebench.execution.bench import Bench
from sparsebench.execution.data_file import DataWriter
from sparsebench.execution.messages import Message
from sparsebench.execution.plug_ins import PlugIns, Watcher
from sparsebench.execution.tasks import Instance, Setup, Task, code_from_json
from sparsebench.store.record import Record


def record_message(record: Record) -> Message:
    parts = record.outcome.encode(), record.trace, record.solution, record.exhibits
    return Message({"reusable": record.reusable}, parts)


def _require_metric(function: Any) -> None:
    try:
        inspect.signature(function).bind("problem", "x")
    except TypeError:
        raise InputError(f"a metric must take (problem, x){place_of(function)}") from None


class Handler:
    """Each job's `do` names one of these methods, and its other fields are the arguments."""

    def __init__(self, setup: Setup | None, status: Status, folder: Path) -> None:
        self.plug_ins = PlugIns()
        if setup is not None:
            self.bench = Bench(setup, self.plug_ins, status, folder)

    def handle(self, job: dict[str, Any]) -> Message:
        arguments = dict(job)
        return getattr(self, arguments.pop("do"))(**arguments)

    def outline(self, code: dict[str, Any], role: str) -> Message:
        function = self.plug_ins.function(code_from_json(code))
        if role == "problem":
            require_problem_class(function)
        outline = OwnSignature(lambda: function, role).outline()
        if role == "metric":
            _require_metric(function)
        defaults = {name: repr(value) for name, value in outline.defaults.items()}
        return Message({"outline": outline._replace(defaults=defaults)})

    def declare(self, code: dict[str, Any]) -> Message:
        from sparsebench.execution.benchopt_adapter import declaration

        return Message({"declaration": declaration(code_from_json(code))})

    def check(self, code: dict[str, Any], role: str, name: str, value: Any) -> Message:
        function = self.plug_ins.function(code_from_json(code))
        return Message({"value": repr(OwnSignature(lambda: function, role).check(name, value))})

    def generate(
        self,
        code: dict[str, Any],
        options: dict[str, Any],
        seed: str,
        has_target: bool | None,
        file: str,
    ) -> Message:
        from sparsebench.datasets import sources

        function = self.plug_ins.function(code_from_json(code))
        signature = OwnSignature(lambda: function, "generator")
        options = {name: signature.check(name, value) for name, value in options.items()}
        self.plug_ins.restore()
        leading = [np.random.default_rng(int(seed, 16))] if signature.outline().is_random else []
        data = sources.checked(function(*leading, **options), has_target)
        with contextlib.closing(DataWriter(Path(file))) as writer:
            return Message({"layout": writer.add(data)})

    def certify(self, instance: dict[str, Any]) -> Message:
        return Message({"optimum": self.bench.certify(Instance(**instance))})

    def run(
        self, instance: dict[str, Any], task: list[Any], optimum: Any, lost: Any = None
    ) -> Message:
        """With `lost`, a dead worker's folder and fate, its run is scored and not made again."""
        posed = Task("", Instance(**instance), *task)
        reference = Optimum(*optimum) if optimum else None
        if lost is None:
            return record_message(self.bench.run(posed, reference))
        return record_message(self.bench.salvage(posed, reference, Path(lost[0]), *lost[1:]))

    def release(self) -> Message:
        self.bench.release_data()
        return Message({})


def _answer(handler: Handler, job: dict[str, Any]) -> Message:
    try:
        return handler.handle(job)
    except InputError as error:
        option = error.name if isinstance(error, OptionError) else None
        limit = isinstance(error, LimitError)
        details = full_traceback(error.__cause__) if error.__cause__ else ""
        return Message(
            {"refusal": str(error), "option": option, "limit": limit, "details": details}
        )
    except (Exception, SystemExit) as error:
        return Message({"error": describe_error(error), "details": full_traceback(error)})


def _move_in(start: dict[str, Any]) -> None:
    """Take on the supervisor's surroundings, which a forked worker does not inherit."""
    if start["inherit"]:
        os.environ.clear()
        os.environ.update(start["variables"])
        sys.path[:] = start["path"]
    os.chdir(start["directory"])
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as priority:
        priority.write("1000")  # when memory runs out, this process should go first


def main() -> None:
    # The protocol moves aside, so that what a solver reads or prints cannot touch it.
    requests, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr = open(2, "w", buffering=1, closefd=False)  # noqa: SIM115
    if (first := messages.receive(requests)) is None:
        return
    start, folder = first.body, Path(first.body["folder"])
    _move_in(start)
    status = Status(folder / "status")
    setup = Setup.from_json(start["setup"]) if start["setup"] else None
    handler = Handler(setup, status, folder)
    watcher = Watcher() if start["watch"] else None
    if watcher:
        handler.plug_ins.import_from_source()
    while (batch := messages.receive(requests)) is not None:
        for number, job in batch.body["jobs"]:
            status.begin(number)
            reply = _answer(handler, job)
            status.begin(-1)
            if watcher and (opened := watcher.news()):
                reply.body["opened"] = opened
            messages.send(replies, reply)
