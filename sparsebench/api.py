"""The commands as Python functions: `run`, `load`, `compare`, `plot` and `catalogue`."""

import contextlib
import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparsebench.core.arrays import as_count, as_number
from sparsebench.core.errors import InputError, unknown
from sparsebench.report import table as rendering
from sparsebench.report.collection import Collection
from sparsebench.report.figures import figures_of
from sparsebench.report.table import Table
from sparsebench.report.tables import tables_for
from sparsebench.store.folder import Folder
from sparsebench.store.results import Results

if TYPE_CHECKING:
    from sparsebench.config.document import Source
    from sparsebench.config.specs import Experiment
    from sparsebench.execution.inspection import Inspection
    from sparsebench.execution.runner import Progress

Location = str | os.PathLike[str]


@dataclass(frozen=True)
class Comparison:
    """`ok` is false if a run failed or, against a baseline, if a curve regressed."""

    tables: dict[str, Table]
    ok: bool
    files: list[Path] = field(default_factory=list)

    def select(self, table: str | None = None) -> list[Table]:
        if table is not None and table not in self.tables:
            raise InputError(unknown("table", table, self.tables))
        return [self.tables[table]] if table else list(self.tables.values())

    def render(self, format: str = "markdown", table: str | None = None) -> str:
        if format not in rendering.FORMATS:
            raise InputError(unknown("format", format, rendering.FORMATS))
        return rendering.FORMATS[format](self.select(table))

    def __repr__(self) -> str:
        return self.render()

    _repr_markdown_ = __repr__


def read_experiment(
    config: "Source", settings: Iterable[str] = (), inspection: "Inspection | None" = None
) -> "Experiment":
    from sparsebench.config.reader import read_config
    from sparsebench.execution.inspection import Inspection

    with contextlib.closing(inspection or Inspection()) as workers:
        return read_config(config, settings, figures_of, workers.signature)


def default_folder(experiment: "Experiment") -> Path:
    return Path("results") / experiment.name


def run(
    config: "Source",
    *,
    out: Location | None = None,
    set: Iterable[str] = (),
    jobs: int = 1,
    scheduler: str | None = None,
    force: bool = False,
    plot: bool = True,
    only: str | Iterable[str] = (),
    debug: bool = False,
    progress: "Progress" = lambda finished, reused, total: None,
    activity: Callable[[str], None] = lambda text: None,
) -> Results:
    """Run a config, given as a YAML file or a dict. `set` holds KEY=VALUE overrides.

    `only` names the solvers to run. A solver that fails does not raise: see `failures` on the
    results. With `debug` it does, and runs in this process.
    """
    from sparsebench.execution.inspection import Inspection
    from sparsebench.execution.runner import Options, run_experiment

    chosen = (only,) if isinstance(only, str) else tuple(only)
    jobs = max(as_count(jobs, "jobs"), 1)
    options = Options(jobs, scheduler, force, chosen, debug, progress, activity)
    with contextlib.closing(Inspection()) as inspection:
        experiment = read_experiment(config, [set] if isinstance(set, str) else set, inspection)
        folder = default_folder(experiment) if out is None else Path(out).expanduser()
        results = run_experiment(experiment, folder, options, inspection)
    if plot:
        draw_run(results)
    return results


def draw_run(results: Results) -> list[Path]:
    """The figures and the report, unless they already show these results."""
    if Folder(results.folder).is_drawn():
        return []
    from sparsebench.report.drawing import draw

    return draw(Collection([results]), None, "png", None, with_page=True)


def load(folder: Location) -> Results:
    """Open stored results."""
    return Results(folder)


def _opened(folders: Iterable[Any]) -> list[Results]:
    flat = [
        item
        for given in folders
        for item in (given if isinstance(given, list | tuple) else [given])
    ]
    return [item if isinstance(item, Results) else Results(item) for item in flat]


def compare(
    *results: Location | Results,
    baseline: Location | Results | None = None,
    margin: float = 0.2,
    time_reference: str | None = None,
    time_margin: float = 0.5,
) -> Comparison:
    """Rank the solvers, and with a `baseline` look for regressions too.

    The gate writes `gate.md`, and a figure of any regressed curves, into the first folder.
    """
    opened = _opened(results)
    tables = {table.name: table for table in tables_for(Collection(opened))}
    failed = any(folder.failures for folder in opened)
    if baseline is None:
        if time_reference is not None:
            raise InputError("gating time needs a baseline")
        return Comparison(tables, not failed)
    from sparsebench.report import gate

    before = _opened([baseline])[0]
    rules = gate.Rules(
        as_number(margin, "margin"), time_reference, as_number(time_margin, "time_margin")
    )
    verdict = gate.judge(opened, before, rules)
    regressions, listed = verdict.regressions, gate.regression_table(verdict, opened, rules)
    tables = {listed.name: listed, **tables}
    folder = Folder(opened[0].folder)
    folder.discard_drawings(("gate", "figures/regression"))
    files = [folder.write("gate.md", rendering.as_markdown(list(tables.values())).encode())]
    if regressions:
        from sparsebench.report.drawing import write_figure
        from sparsebench.report.figures.regression import regression

        files += write_figure(
            folder, "regression", regression(regressions, before.manifest["trial_metrics"])
        )
    return Comparison(tables, not regressions, files)


def plot(
    *results: Location | Results,
    kinds: Iterable[str] | None = None,
    format: str = "png",
    out: Location | None = None,
) -> list[Path]:
    """Draw figures from stored results, into the first folder unless `out` names another."""
    from sparsebench.report.drawing import draw

    kinds = [kinds] if isinstance(kinds, str) else kinds
    folder = None if out is None else Path(out).expanduser()
    return draw(Collection(_opened(results)), kinds, format, folder, with_page=False)


def catalogue() -> dict[str, Table]:
    """The problems, solvers, datasets and figures, with their parameters."""
    from sparsebench.report.catalogue import catalogue_tables

    return {table.name: table for table in catalogue_tables()}


def config_schema() -> str:
    from sparsebench.config import registry
    from sparsebench.config.json_schema import json_schema

    figures = {figure for problem in registry.kinds() for figure in figures_of(problem)}
    return json.dumps(json_schema(figures), indent=1, ensure_ascii=False) + "\n"


def copy_examples(folder: Path) -> list[Path]:
    """Copy the shipped configs into `folder`; nothing is copied if that would replace a file."""
    package = Path(__file__).parent
    # A wheel carries them inside the package; a checkout has them beside it.
    source = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    files = {
        folder / path.name: path.read_bytes() for path in sorted(source.iterdir()) if path.suffix
    }
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists and differs from the example; name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
    return list(files)
