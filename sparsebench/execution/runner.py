"""Run an experiment: skip what is cached, execute the rest in waves, and write the results."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from sparsebench.config import plan
from sparsebench.config.plan import Cell, Draw, Variant, digest
from sparsebench.config.specs import Experiment
from sparsebench.config.text import describe_values
from sparsebench.core.errors import InputError
from sparsebench.core.iterate_log import COMPILING_NOTICE
from sparsebench.core.optimum import Optimum
from sparsebench.execution.inspection import Inspection
from sparsebench.execution.loading import Loader
from sparsebench.execution.local import InProcess, Local
from sparsebench.execution.provenance import provenance
from sparsebench.execution.tasks import Contender, Executor, Instance, Setup, Task
from sparsebench.store import cache as caches
from sparsebench.store.export import Row, export, require_writable_format
from sparsebench.store.folder import Folder
from sparsebench.store.results import Results

Progress = Callable[[int, int, int], None]  # runs finished, of them reused, in all

_WAVE_TASKS = 50_000


@dataclass(frozen=True)
class Options:
    jobs: int = 1
    scheduler: str | None = None
    force: bool = False
    only: tuple[str, ...] = ()  # the solvers to run; by default all
    debug: bool = False
    progress: Progress = lambda finished, reused, total: None
    activity: Callable[[str], None] = lambda text: None  # told what is going on


def run_experiment(
    experiment: Experiment, out: Path, options: Options, inspection: Inspection
) -> Results:
    folder = Folder(out)
    folder.require_available(experiment)
    require_writable_format(folder)
    variants = plan.variants(experiment)
    chosen = plan.chosen_variants(variants, options.only)
    contenders = [
        Contender(v.spec.label, v.spec.name, v.spec.code, v.options, v.overrides) for v in variants
    ]
    setup = Setup(
        experiment.kind.name, experiment.tol, experiment.budget, experiment.memory_gb,
        experiment.threads, contenders, experiment.models, experiment.problem.code,
        experiment.metrics,
    )  # fmt: skip
    with (
        contextlib.closing(_executor(setup, options, inspection)) as executor,
        caches.opened(folder.make_private() / "runs.sqlite", out) as cache,
    ):
        folder.claim(experiment)
        session = _Session(experiment, variants, chosen, cache, executor, options, inspection)
        session.execute()
        options.activity("writing the results")
        manifest = session.manifest(folder) | provenance(experiment, setup.problem_code, out)
        export(folder, cache, session.rows, session.columns(), manifest)
        return Results(out)


def _executor(setup: Setup, options: Options, inspection: Inspection) -> Executor:
    if options.debug and (options.scheduler or options.jobs > 1):
        raise InputError("--debug runs in this process, so it takes no --jobs or --scheduler")
    if options.debug:
        return InProcess(setup)
    if options.scheduler:
        from sparsebench.execution.cluster import Cluster

        return Cluster(options.scheduler, setup, inspection.imported)
    return Local(setup, options.jobs)


class _Run(NamedTuple):
    key: str
    variant: int
    repeat: int


@dataclass
class _Wave:
    """Tasks whose data the executor holds at one time."""

    tasks: list[Task] = field(default_factory=list)
    optima: dict[str, Optimum | None] = field(default_factory=dict)
    data_bytes: int = 0


class _Session:
    def __init__(
        self, experiment: Experiment, variants: list[Variant], chosen: set[int],
        cache: caches.Cache, executor: Executor, options: Options, inspection: Inspection,
    ) -> None:  # fmt: skip
        self.experiment, self.variants, self.chosen = experiment, variants, chosen
        self.cache, self.executor, self.options = cache, executor, options
        self.cells, self.machine = plan.cells(experiment), executor.machine()
        self.loader = Loader(experiment, inspection)
        self.context = digest(self.machine, experiment.kind.name, experiment.threads)
        self.cell_keys = [self._cell_key(cell) for cell in self.cells]
        self.variant_keys = [
            digest(
                v.spec.name, v.spec.code, sorted(v.options.items()), sorted(v.overrides.items()),
                experiment.tol, experiment.budget, None if v.spec.code.is_ours else experiment.seed,
                options.debug and index in chosen,  # so that it replaces no timed run in the cache
            )
            for index, v in enumerate(variants)
        ]  # fmt: skip
        self.draws: list[tuple[str, dict[str, Any]]] = []  # each draw's key and description
        self.total = plan.count_runs(experiment) // len(variants) * len(chosen)
        self.finished = self.reused = 0
        self.wave, self._has_compiled = _Wave(), False

    def _cell_key(self, cell: Cell) -> str:
        code = [
            self.experiment.models[value]
            for name, value in cell.parameters.items()
            if name in self.experiment.kind.code_parameters
        ]
        shared = self.experiment.problem.code, self.experiment.metrics
        return digest(sorted(cell.parameters.items()), code, shared)

    def _runs(self, draw: Draw, instance_key: str) -> Iterator[_Run]:
        """Repeats are interleaved, so that drift touches all solvers alike."""
        for repeat in range(self.experiment.repeats):
            for variant, variant_key in enumerate(self.variant_keys):
                yield _Run(digest(instance_key + variant_key, repeat, draw.trial), variant, repeat)

    def _is_cached(self, run: _Run) -> bool:
        return self.cache.has(run.key, self.executor.jobs)

    def execute(self) -> None:
        self._count(0, 0)
        for draw in plan.draws(self.experiment):
            self._plan(draw)
            if (
                self.wave.data_bytes >= self.executor.wave_bytes
                or len(self.wave.tasks) >= _WAVE_TASKS
            ):
                self._run_wave()
        self._run_wave()
        self.cache.commit()

    def _count(self, finished: int, reused: int) -> None:
        self.finished += finished
        self.reused += reused
        self.options.progress(self.finished, self.reused, self.total)

    def _plan(self, draw: Draw) -> None:
        """Add the draw's missing runs to the wave, loading its data only if there are any."""
        self.options.activity(f"reading {draw.spec.label}")
        key, shared = digest(self.context, self.loader.identity(draw)), None
        about = self.cache.fact(key)
        again = self.options.force or not about
        for cell, cell_key in zip(self.cells, self.cell_keys, strict=True):
            runs = [run for run in self._runs(draw, key + cell_key) if run.variant in self.chosen]
            missing = [run for run in runs if again or not self._is_cached(run)]
            if reused := len(runs) - len(missing):
                self._count(reused, reused)
            if not missing:
                continue
            if not self.wave.tasks:
                self.executor.expect(dict.fromkeys(run.variant for run in missing))
            if shared is None:
                data, about = self.loader.load(draw)
                self.cache.remember(key, about)
                shared = self.executor.share(data)
                self.wave.data_bytes += data.size
            instance = self._instance(draw, shared, cell, key + cell_key)
            self.wave.tasks += [
                Task(run.key, instance, run.variant, run.repeat, not (run.repeat or draw.trial))
                for run in missing
            ]
            if self.experiment.kind.has_reference_solver and (
                known := self.cache.fact(instance.key)
            ):
                self.wave.optima[instance.key] = Optimum(*known)
        self.draws.append((key, about))

    def _run_wave(self) -> None:
        wave, self.wave = self.wave, _Wave()
        if not wave.tasks:
            return
        for report in self.executor.run(wave.tasks, wave.optima):
            for key, optimum, dependencies in report.optima:
                self.cache.remember(key, optimum, dependencies)
            for key, record, dependencies in report.runs:
                self.cache.add(key, record, self.executor.jobs, dependencies)
            self.cache.commit()
            if report.activity.startswith("compiling") and not self._has_compiled:
                self._has_compiled = True
                logging.getLogger(__name__).info(COMPILING_NOTICE)
            if report.activity:
                self.options.activity(report.activity)
            self._count(len(report.runs), 0)

    def _instance(self, draw: Draw, data: Any, cell: Cell, key: str) -> Instance:
        point = describe_values({**draw.point, **cell.point})
        label = f"{draw.spec.label} ({point})" if point else draw.spec.label
        return Instance(key, label, data, cell.parameters, int(self.loader.seed(draw)[:8], 16))

    def rows(self) -> Iterator[Row]:
        """Of the chosen solvers, and of the others as far as the cache has them."""
        posed = [(self.experiment.kind.name, sorted(c.parameters.items())) for c in self.cells]
        for draw, (key, about) in zip(plan.draws(self.experiment), self.draws, strict=True):
            for cell, cell_key, problem in zip(self.cells, self.cell_keys, posed, strict=True):
                shared = {
                    "dataset": draw.spec.label,
                    **draw.point,
                    **cell.point,
                    "trial": draw.trial,
                }
                instance = "i" + digest(about["fingerprint"], problem)[:12]
                for run in self._runs(draw, key + cell_key):
                    if run.variant in self.chosen or self._is_cached(run):
                        variant = self.variants[run.variant]
                        own = {**variant.point, "solver": variant.spec.label, "repeat": run.repeat}
                        yield Row(run.key, {**shared, **own}, instance)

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
            "problem": experiment.kind.name,
            "pools_references": experiment.problem.code is not None,
            "keys": {
                "cell": [a.key for a in experiment.axes if a.key not in of_solvers],
                "solver": of_solvers,
            },
            "trial_metrics": list(experiment.kind.trial_metrics),
            "data": data,
            "plug_ins": {
                s.label: s.code.fingerprint for s in experiment.solvers if not s.code.is_ours
            },
            **self.machine,
            "threads": experiment.threads,
            "jobs": self.executor.jobs,
        }
