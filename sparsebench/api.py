"""The commands as Python functions: `run`, `load`, `compare`, `plot`, `figure` and `catalogue`."""

import contextlib
import itertools
import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparsebench.core.arrays import as_count, as_number
from sparsebench.core.errors import InputError, one_of
from sparsebench.report.collection import Collection
from sparsebench.report.figures import figures_of
from sparsebench.report.look import checked_options
from sparsebench.report.table import Table
from sparsebench.report.tables import FORMATS, tables_for, tables_on_request
from sparsebench.store.folder import Folder
from sparsebench.store.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from sparsebench.config.document import Source
    from sparsebench.config.specs import Experiment
    from sparsebench.execution.inspection import Inspection
    from sparsebench.execution.runner import Progress

Location = str | os.PathLike[str]


class _Tables(dict[str, Table]):
    """Those that are shown unasked. The others are made when they are asked for by name."""

    def __init__(self, tables: list[Table], on_request: dict[str, Callable[[], Table]]) -> None:
        super().__init__((table.name, table) for table in tables)
        self.on_request = on_request

    def __missing__(self, name: str) -> Table:
        return self.on_request[name]()


@dataclass(frozen=True)
class Comparison:
    """`ok` is false if a run failed or, against a baseline, if a curve regressed.

    `tables` holds them by name; "pivot", "optima" and "history" are made when they are asked for.
    """

    tables: _Tables
    ok: bool
    _collection: Collection
    files: list[Path] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        """One sentence on who won, and by how much."""
        from sparsebench.report.verdict import verdict

        return verdict(self._collection)

    def select(self, table: str | None = None) -> list[Table]:
        if table is None:
            return list(self.tables.values())
        return [self.tables[one_of("table", table, {*self.tables, *self.tables.on_request})]]

    def render(self, format: str = "markdown", table: str | None = None) -> str:
        """All the tables or the one named, as markdown, latex, csv or json."""
        return FORMATS[one_of("format", format, FORMATS)](self.select(table))

    def __repr__(self) -> str:
        return self.render()

    _repr_markdown_ = __repr__


def read_experiment(
    config: "Source", settings: Iterable[str] = (), inspection: "Inspection | None" = None
) -> "Experiment":
    from sparsebench.config.document import Document
    from sparsebench.config.reader import read_config
    from sparsebench.execution.inspection import Inspection

    with contextlib.closing(inspection or Inspection()) as workers:
        return read_config(Document(config, settings), figures_of, workers)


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

    out: the results' folder; by default results/<the config's name>.
    jobs: how many runs at a time. With a `scheduler` address, they run on that Dask cluster.
    force: run again what the cache holds.
    plot: draw the figures and the report.
    only: the solvers to run; the others' cached runs stay in the results.
    debug: run in this process, where a solver's exception is raised. Otherwise it is not: see
        `failures` on the results.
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
    draw_run(results, plot)
    return results


def draw_run(results: Results, with_figures: bool = True) -> list[Path]:
    """The figures and the report, unless they already show these results.

    PDF and SVG figures of earlier results are redrawn in any case, since a paper may include them.
    """
    folder = Folder(results.folder)
    is_due = with_figures and not folder.is_drawn()
    if not (is_due or folder.stale_figures()):
        return []
    from sparsebench.report.drawing import draw, redraw_stale

    collection = Collection([results])
    return [*(draw(collection, with_page=True) if is_due else []), *redraw_stale(collection)]


def load(folder: Location) -> Results:
    """Open the folder that a `run` wrote, in this release or an earlier one."""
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
    target: float | None = None,
) -> Comparison:
    """Rank the solvers of one or more results, and with a `baseline` look for regressions too.

    margin: the extra iterations that the gate allows, as a fraction.
    time_reference: a solver; the gate then also checks each other's time as a ratio to its time.
    time_margin: the growth that the gate allows in that ratio.
    target: the relative suboptimality that tables time solvers to, in place of the standard ones.

    The gate writes `gate.md`, and a figure of any regressed curves, into the first folder.
    """
    opened = _opened(results)
    collection = Collection(opened)
    if target is not None:
        if not as_number(target, "target"):
            raise InputError("target must be above 0")
        collection.targets = (float(target),)
    tables, on_request = tables_for(collection), tables_on_request(collection)
    if baseline is None:
        if time_reference is not None:
            raise InputError("gating time needs a baseline")
        failed = any(folder.failures for folder in opened)
        return Comparison(_Tables(tables, on_request), not failed, collection)
    from sparsebench.report import gate

    before = _opened([baseline])[0]
    rules = gate.Rules(
        as_number(margin, "margin"), time_reference, as_number(time_margin, "time_margin")
    )
    verdict = gate.judge(opened, before, rules)
    tables.insert(0, gate.regression_table(verdict, opened, rules))
    folder = Folder(opened[0].folder)
    folder.discard_drawings(("gate", "figures/regression"))
    files = [folder.write("gate.md", FORMATS["markdown"](tables).encode())]
    if verdict.regressions:
        from sparsebench.report.drawing import rendered
        from sparsebench.report.figures.regression import regression

        pages = regression(verdict.regressions, shown := Collection([before]))
        for drawing in rendered(shown.look, "regression", pages, "png"):
            files.append(folder.write(f"figures/{drawing.file}", drawing.content))
    return Comparison(_Tables(tables, on_request), not verdict.regressions, collection, files)


def plot(
    *results: Location | Results,
    kinds: Iterable[str] | None = None,
    format: str = "png",
    out: Location | None = None,
    **options: Any,
) -> list[Path]:
    """Draw figures from stored results, and return the paths written.

    kinds: names of figures or of metrics; by default the config's `plots`, or the problem's own.
    format: png, svg, pdf, or html for the report.
    out: the folder to write into, in place of the first results'.
    options: as for `figure`.
    """
    from sparsebench.report.drawing import draw

    kinds = [kinds] if isinstance(kinds, str) else kinds
    folder = None if out is None else Path(out).expanduser()
    return draw(Collection(_opened(results)), kinds or (), format, folder, checked_options(options))


def figure(
    results: Location | Results | Sequence[Location | Results],
    kind: str = "convergence",
    *,
    page: int = 1,
    **options: Any,
) -> "Figure":
    """One Matplotlib figure of stored results, to change or save yourself. Nothing is written.

    kind: a figure of `sparsebench list`, or the name of a metric.
    page: which page, counted from 1, if there are over 12 panels.
    options: the keys of a config's `figure`, which they override:
        only: the solvers to show, in order.
        cells: the values to show, by `dataset` or a key of the grid.
        labels, colors: by solver. `labels` also renames datasets and keys.
        width, height: in inches.
        font, font_size, style: a font family, its size in points, and a Matplotlib style.
        xlim, ylim: an axis's two ends.
        x, y, target: for `scaling`, the grid's key; "time", "iterations" or "memory"; and the
            relative suboptimality.
    """
    from sparsebench.report.drawing import pages_of, proper_name, view_of
    from sparsebench.report.figures.style import paper_style

    view = view_of(Collection(_opened([results])), checked_options(options))
    with paper_style(view.look):
        pages = pages_of(view, proper_name(view, kind))
        found = next(itertools.islice(pages, max(as_count(page, "page") - 1, 0), None), None)
    if found is None or isinstance(found, bytes):
        what = (
            "is an animation, which `plot` writes"
            if found
            else f"has no page {page} for these results"
        )
        raise InputError(f"the figure {kind} {what}")
    return found


def catalogue() -> dict[str, Table]:
    """The problems, solvers, datasets and figures, with their parameters."""
    from sparsebench.report.catalogue import catalogue_tables

    return {table.name: table for table in catalogue_tables()}


def config_schema() -> str:
    from sparsebench.config import registry
    from sparsebench.config.json_schema import json_schema

    figures = {figure for kind in registry.kinds().values() for figure in figures_of(kind)}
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
