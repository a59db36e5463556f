"""Run an experiment: skip what is cached, execute the rest in waves, and write the results."""

import contextlib
import os
import platform
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from sparsebench.config import plan
from sparsebench.config.plan import Cell, Draw, digest
from sparsebench.config.specs import Experiment
from sparsebench.config.text import describe_values
from sparsebench.core.arrays import is_sparse
from sparsebench.core.errors import InputError
from sparsebench.core.problem import Data, Optimum
from sparsebench.execution import machine as environment
from sparsebench.execution import plug_ins as importing
from sparsebench.execution.loading import Loader
from sparsebench.execution.local import Executor, Local
from sparsebench.execution.tasks import Instance, Setup, Task
from sparsebench.store import cache as caches
from sparsebench.store.export import Row, export, require_writable_format
from sparsebench.store.folder import Folder
from sparsebench.store.results import Results

Progress = Callable[[int, int, int], None]  # runs finished, of them reused, in all

# Data is loaded a wave at a time, and workers are forked for each wave to share it.
_WAVE_BYTES = 200e6
_WAVE_TASKS = 50_000


def run_experiment(
    experiment: Experiment,
    out: Path,
    jobs: int = 1,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress = lambda finished, reused, total: None,
) -> Results:
    if not hasattr(os, "fork"):
        raise InputError("experiments need Linux or macOS; on Windows, use WSL")
    folder = Folder(out)
    folder.require_available(experiment)
    require_writable_format(folder)
    with contextlib.ExitStack() as stack:
        stack.callback(importing.deactivate)
        executor: Executor = Local(jobs)
        if scheduler:
            from sparsebench.execution.cluster import Cluster

            executor = stack.enter_context(contextlib.closing(Cluster(scheduler)))
        folder.private.mkdir(parents=True, exist_ok=True)
        cache = stack.enter_context(caches.opened(folder.private / "runs.sqlite", out))
        folder.claim(experiment)
        session = _Session(experiment, cache, executor, "" if scheduler else platform.node())
        session.execute(force, progress)
        export(folder, cache, session.rows, session.columns(), session.manifest(folder))
        return Results(out)


def _size(data: Data) -> int:
    return int(12 * data.A.nnz if is_sparse(data.A) else data.A.nbytes)


class _Session:
    def __init__(
        self, experiment: Experiment, cache: caches.Cache, executor: Executor, host: str
    ) -> None:
        self.experiment, self.cache, self.executor = experiment, cache, executor
        self.cells, self.variants = plan.cells(experiment), plan.variants(experiment)
        self.loader, self.machine = Loader(experiment), executor.machine()
        self.setup = Setup(
            experiment.kind.name, experiment.tol, experiment.budget, experiment.memory_gb,
            experiment.threads, self.variants, experiment.code,
        )  # fmt: skip
        self.context = digest(self.machine, host, experiment.kind.name, experiment.threads)
        self.cell_keys = [self._cell_key(cell) for cell in self.cells]
        self.variant_keys = [
            digest(
                v.spec.name, v.spec.code.module, v.spec.code.digest, sorted(v.options.items()),
                sorted(v.overrides.items()), experiment.tol, experiment.budget,
                None if v.spec.code.is_ours else experiment.seed,
            )
            for v in self.variants
        ]  # fmt: skip
        self.draws: list[tuple[str, dict[str, Any]]] = []  # each draw's key and description

    def _cell_key(self, cell: Cell) -> str:
        code = [
            self.experiment.code[value].digest
            for name, value in cell.parameters.items()
            if name in self.experiment.kind.code_parameters
        ]
        return digest(sorted(cell.parameters.items()), code)

    def _runs(self, draw: Draw, draw_key: str, cell: int) -> Iterator[tuple[str, int, int]]:
        """Key, variant and repeat. Repeats are interleaved, so drift touches all solvers alike."""
        stem = draw_key + self.cell_keys[cell]
        for repeat in range(self.experiment.repeats):
            for variant, variant_key in enumerate(self.variant_keys):
                yield digest(stem + variant_key, repeat, draw.trial), variant, repeat

    def execute(self, force: bool, progress: Progress) -> None:
        total, finished, reused = plan.count_runs(self.experiment), 0, 0
        for wave, skipped in self._waves(force):
            finished, reused = finished + skipped, reused + skipped
            progress(finished, reused, total)
            unsaved = {task.key: task.instance for task in wave if not task.instance.certified}
            for records in self.executor.run(self.setup, wave) if wave else ():
                for record in records:
                    if (instance := unsaved.pop(record.key, None)) and instance.optimum:
                        self.cache.remember(instance.key, instance.optimum)
                self.cache.add(records)
                finished += len(records)
                progress(finished, reused, total)
            wave.clear()  # frees its data before the next is loaded
        self.cache.add([])

    def _waves(self, force: bool) -> Iterator[tuple[list[Task], int]]:
        wave: list[Task] = []
        size = reused = 0
        for draw in plan.draws(self.experiment):
            key, data = digest(self.context, self.loader.identity(draw)), None
            about = self.cache.fact(key)
            for number, cell in enumerate(self.cells):
                runs = list(self._runs(draw, key, number))
                missing = [run for run in runs if force or not about or not self.cache.has(run[0])]
                reused += len(runs) - len(missing)
                if not missing:
                    continue
                if data is None:
                    data, described = self.loader.load(draw)
                    self.cache.remember(key, described)
                    size += _size(data)
                instance = self._instance(draw, data, cell, key + self.cell_keys[number])
                wave += [
                    Task(k, instance, v, repeat, not (repeat or draw.trial))
                    for k, v, repeat in missing
                ]
                if len(wave) >= _WAVE_TASKS:
                    yield wave, reused
                    reused = 0
            self.draws.append((key, about if data is None else described))
            if size >= _WAVE_BYTES:
                data = instance = None  # type: ignore[assignment]
                yield wave, reused
                size = reused = 0
        yield wave, reused

    def _instance(self, draw: Draw, data: Data, cell: Cell, key: str) -> Instance:
        point = describe_values({**draw.point, **cell.point})
        label = f"{draw.spec.label} ({point})" if point else draw.spec.label
        instance = Instance(key, label, data, cell.parameters, int(self.loader.seed(draw)[:8], 16))
        if not self.experiment.kind.trial_metrics and (known := self.cache.fact(key)):
            instance.optimum, instance.certified = Optimum(*known), True
        return instance

    def rows(self) -> Iterator[Row]:
        posed = [(self.experiment.kind.name, sorted(c.parameters.items())) for c in self.cells]
        for draw, (key, about) in zip(plan.draws(self.experiment), self.draws, strict=True):
            for number, cell in enumerate(self.cells):
                shared = {
                    "dataset": draw.spec.label,
                    **draw.point,
                    **cell.point,
                    "trial": draw.trial,
                }
                instance = "i" + digest(about["fingerprint"], posed[number])[:12]
                for run_key, index, repeat in self._runs(draw, key, number):
                    variant = self.variants[index]
                    labels = {
                        **shared,
                        **variant.point,
                        "solver": variant.spec.label,
                        "repeat": repeat,
                    }
                    yield Row(run_key, labels, instance)

    def columns(self) -> list[str]:
        return [
            "dataset",
            *(axis.key for axis in self.experiment.axes),
            "solver",
            "repeat",
            "trial",
        ]

    def manifest(self, folder: Folder) -> dict[str, Any]:
        experiment = self.experiment
        data: list[dict[str, Any]] = []
        for draw, (_, about) in zip(plan.draws(experiment), self.draws, strict=True):
            if draw.trial:
                data[-1]["fingerprint"] = digest(data[-1]["fingerprint"], about["fingerprint"])[:16]
            else:
                data.append({"dataset": draw.spec.label, "point": draw.point, **about})
        of_solvers = [a.key for a in experiment.axes if a.target in ("solver", "override")]
        return {
            "experiment": folder.owner(experiment),
            "config": experiment.resolved,
            "keys": {
                "cell": [a.key for a in experiment.axes if a.key not in of_solvers],
                "solver": of_solvers,
            },
            "trial_metrics": list(experiment.kind.trial_metrics),
            "data": data,
            "plug_ins": {s.label: s.code.digest[:16] for s in experiment.solvers if s.code.digest},
            **self.machine,
            "threads": experiment.threads,
            "git_commit": environment.git_commit(
                experiment.file.parent if experiment.file else Path()
            ),
        }
