"""Arguments and exit codes. Only Typer is imported until a command runs."""

import contextlib
import enum
import gc
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_ROWS_AFTER_A_RUN = 60

app = typer.Typer(
    help="Run, compare and plot benchmarks of sparse regression and related problems.",
    epilog="Exit status: 0 all well; 1 a solver or a fit failed, or a curve regressed; 2 bad input.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

TableFormat = enum.StrEnum("TableFormat", "table json csv markdown latex")
AnswerFormat = enum.StrEnum("AnswerFormat", "table json csv")
FigureFormat = enum.StrEnum("FigureFormat", "png svg pdf html")
Target = Annotated[
    float | None, Option(metavar="ERROR", help="Time solvers to this relative suboptimality.")
]
Folders = Annotated[list[Path], Argument(metavar="RESULTS...", help="Folders that `run` wrote.")]
AnyTableFormat = Annotated[TableFormat, Option(case_sensitive=False, help="How to print tables.")]


@contextlib.contextmanager
def _exit_codes(resumes: bool = False) -> Iterator[None]:
    again = "; finished runs are kept, and the same command resumes" if resumes else ""
    try:
        from sparsebench import terminal
        from sparsebench.core.errors import FROM_A_SOLVER, InputError

        terminal.show_notices()
        yield
        return
    except KeyboardInterrupt:
        message, code = f"Interrupted{again}", INTERRUPTED
    except (InputError, OSError, MemoryError) as error:
        if isinstance(error, BrokenPipeError) or FROM_A_SOLVER in getattr(error, "__notes__", ()):
            raise
        advice = "" if isinstance(error, InputError) else again
        message, code = f"Error: {str(error) or 'out of memory'}{advice}", BAD_INPUT
    typer.echo("".join(c if c.isprintable() else " " for c in message), err=True)
    raise typer.Exit(code)


def _version(asked: bool) -> None:
    if asked:
        from sparsebench import __version__

        typer.echo(f"sparsebench {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    config: Annotated[Path, Argument(help="The experiment's YAML file.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Default: results/<config's stem>.")
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a config value.")
    ] = None,
    jobs: Annotated[int, Option(min=1, metavar="N", help="Runs at a time on this machine.")] = 1,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on a Dask cluster.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Run again what the cache holds.")] = False,
    only: Annotated[
        list[str] | None, Option(metavar="SOLVER", help="Run this solver alone; repeatable.")
    ] = None,
    debug: Annotated[
        bool, Option("--debug", help="Run in this process, for a debugger or a profiler.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the plan and stop.")] = False,
    no_plot: Annotated[
        bool, Option("--no-plot", help="Draw no new figures and no report.")
    ] = False,
) -> None:
    """Run an experiment, print its ranking and draw its figures."""
    cold = force or not (out or Path("results", config.stem)).exists()
    if cold and not (dry_run or debug or scheduler):
        from sparsebench.execution import launchers

        with contextlib.suppress(ValueError):  # a bad setting is reported below
            launchers.warm_up()  # it imports its libraries while this process imports its own
    with _exit_codes(resumes=True):
        from sparsebench import api, terminal
        from sparsebench.core.errors import InputError

        if dry_run:
            from sparsebench.report.outline import outline

            terminal.show_tables([outline(api.read_experiment(config, settings or []), only or [])])
            return
        with terminal.Progress(live=not debug) as progress:
            results = api.run(
                config,
                out=out,
                set=settings or [],
                jobs=jobs,
                scheduler=scheduler,
                force=force,
                plot=False,
                only=only or [],
                debug=debug,
                progress=progress.count,
                activity=progress.describe,
            )
        comparison = api.compare(results)
        tables = comparison.select()
        if "optima" in comparison.tables.on_request and len(comparison.tables["optima"].rows) > 1:
            tables.append(comparison.tables["optima"])
        with terminal.printing():
            terminal.show_tables(tables, most_rows=_ROWS_AFTER_A_RUN)
        terminal.list_files([results.folder, *([] if no_plot else api.draw_run(results))])
        if all(run.status == "skipped" for run in results.runs):
            raise InputError(f"every run was skipped: {results.runs[0].reason}")
        if not comparison.ok:
            terminal.say(f"{len(results.failures):,} of {len(results.runs):,} runs failed")
        with terminal.printing():
            terminal.show_line(comparison.verdict)
    raise typer.Exit(0 if comparison.ok else FAILED)


@app.command()
def fit(
    problem: Annotated[str, Argument(help="lasso, logistic, least-squares, circle or ellipsoid.")],
    file: Annotated[Path, Argument(help="A table, or any other file that a config can read.")],
    target: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="y's name or position; default: the last. Repeatable."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A parameter, or an option of the file."),
    ] = None,
    format: Annotated[AnswerFormat, Option(case_sensitive=False)] = AnswerFormat.table,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the fit, as .png, .svg or .pdf.")
    ] = None,
) -> None:
    """Fit a file and print the answer. Nothing is written unless asked."""
    with _exit_codes():
        from sparsebench import fitting, terminal

        terminal.announce_compiling()
        answer = fitting.fit(problem, file, target or [], settings or [], plot)
        with terminal.printing():
            if format == AnswerFormat.json:
                sys.stdout.write(answer.as_json())
            elif answer.tables:
                terminal.show_tables(answer.tables, format)
        if plot is not None and answer.figure is not None:
            plot.parent.mkdir(parents=True, exist_ok=True)
            plot.write_bytes(answer.figure)
            terminal.list_files([plot])
        elif plot is not None:
            terminal.say(f"{plot} was not written: this fit has nothing to draw")
    if answer.trouble:
        terminal.say(f"The fit did not converge: {answer.trouble}")
        raise typer.Exit(FAILED)


@app.command()
def compare(
    results: Folders,
    baseline: Annotated[
        Path | None, Option(metavar="RESULTS", help="Fail on a regression from it.")
    ] = None,
    format: AnyTableFormat = TableFormat.table,
    table: Annotated[
        str | None, Option(metavar="NAME", help="Print one alone, such as pivot or history.")
    ] = None,
    margin: Annotated[float, Option(min=0, help="Extra iterations allowed, as a fraction.")] = 0.2,
    time_reference: Annotated[
        str | None, Option(metavar="SOLVER", help="Gate time too, as a ratio to this solver's.")
    ] = None,
    time_margin: Annotated[float, Option(min=0, help="Growth allowed in that ratio.")] = 0.5,
    target: Target = None,
) -> None:
    """Rank solvers, or gate results against a baseline."""
    with _exit_codes():
        from sparsebench import api, terminal

        comparison = api.compare(
            *results,
            baseline=baseline,
            margin=margin,
            time_reference=time_reference,
            time_margin=time_margin,
            target=target,
        )
        terminal.show_tables(comparison.select(table), format)
        terminal.list_files(comparison.files)
    raise typer.Exit(0 if comparison.ok else FAILED)


@app.command()
def plot(
    results: Folders,
    kind: Annotated[
        list[str] | None, Option(help="A figure from `sparsebench list`; repeatable.")
    ] = None,
    format: Annotated[
        FigureFormat, Option(case_sensitive=False, help="html is the report.")
    ] = FigureFormat.png,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: the first folder.")] = None,
    only: Annotated[
        list[str] | None, Option(metavar="SOLVER", help="Show these, in this order; repeatable.")
    ] = None,
    cell: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Show these cells; repeatable.")
    ] = None,
    label: Annotated[
        list[str] | None, Option(metavar="NAME=TEXT", help="Rename a solver, dataset or key.")
    ] = None,
    color: Annotated[list[str] | None, Option(metavar="SOLVER=COLOUR")] = None,
    width: Annotated[float | None, Option(metavar="INCHES")] = None,
    height: Annotated[float | None, Option(metavar="INCHES")] = None,
    font: Annotated[str | None, Option(metavar="FAMILY")] = None,
    font_size: Annotated[float | None, Option(metavar="POINTS")] = None,
    style: Annotated[str | None, Option(metavar="NAME", help="A Matplotlib style or file.")] = None,
    xlim: Annotated[tuple[float, float] | None, Option(metavar="LOW HIGH")] = None,
    ylim: Annotated[tuple[float, float] | None, Option(metavar="LOW HIGH")] = None,
    x: Annotated[str | None, Option("--x", metavar="KEY", help="The key of `scaling`.")] = None,
    y: Annotated[
        str | None, Option("--y", metavar="COST", help="time, iterations or memory, for `scaling`.")
    ] = None,
    target: Target = None,
) -> None:
    """Draw figures from stored results."""
    with _exit_codes():
        from sparsebench import api, terminal
        from sparsebench.config.text import value_of

        cells: dict[str, list[object]] = {}
        for key, value in _pairs("--cell", cell):
            cells.setdefault(key, []).append(value_of(value))
        written = api.plot(
            *results,
            kinds=kind,
            format=format.value,
            out=out,
            only=only,
            cells=cells or None,
            labels=dict(_pairs("--label", label)) or None,
            colors=dict(_pairs("--color", color)) or None,
            width=width,
            height=height,
            font=font,
            font_size=font_size,
            style=style,
            xlim=xlim,
            ylim=ylim,
            x=x,
            y=y,
            target=target,
        )
        terminal.list_files(written)


def _pairs(option: str, given: list[str] | None) -> Iterator[tuple[str, str]]:
    """A name may have settings in brackets, as in `fista (restart=true)=FISTA`."""
    for text in given or ():
        if not (match := re.fullmatch(r"((?:[^=(]|\(.*?\))+)=(.*)", text, re.DOTALL)):
            raise typer.BadParameter(f"expected NAME=VALUE, not {text!r}", param_hint=option)
        yield match[1].strip(), match[2]


@app.command("list")
def list_everything(format: AnyTableFormat = TableFormat.table) -> None:
    """List the problems, solvers, datasets and figures."""
    with _exit_codes():
        from sparsebench import api, terminal

        terminal.show_tables(list(api.catalogue().values()), format)


@app.command()
def examples(
    folder: Annotated[Path, Argument(help="Where to put them.")] = Path("configs"),
) -> None:
    """Copy the example configs and their JSON Schema out."""
    with _exit_codes():
        from sparsebench import api, terminal

        terminal.list_files(api.copy_examples(folder))


@app.command()
def schema() -> None:
    """Print the JSON Schema of a config, for editors."""
    from sparsebench import api

    sys.stdout.write(api.config_schema())


def main() -> None:
    # Workers set their own thread counts; a pool started here would only spin and delay imports.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app()
    finally:
        gc.freeze()  # spares a last collection of everything that was imported
