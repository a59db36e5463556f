"""Write an experiment's result files from the cache, a run at a time."""

import contextlib
import csv
import datetime
import io
import json
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from sparsebench.config.plan import digest
from sparsebench.config.specs import Values
from sparsebench.config.text import describe_values, to_cell
from sparsebench.core.arrays import Array
from sparsebench.core.curve import METRIC
from sparsebench.core.errors import InputError
from sparsebench.core.optimum import Optimum
from sparsebench.datasets.files import digest as file_digest
from sparsebench.store import folder as names
from sparsebench.store.cache import Cache
from sparsebench.store.folder import Folder
from sparsebench.store.record import unpack_exhibits, unpack_solution
from sparsebench.store.references import References

FORMAT_VERSION = 1
RULES = 2  # how runs are measured; results without it follow those of release 0.1


class Row(NamedTuple):
    key: str
    labels: Values  # dataset, the grid's keys, solver, repeat and trial
    instance: str


class _Survey:
    """What must be known of all the runs before the first is written."""

    def __init__(self) -> None:
        self.traced: dict[str, None] = dict.fromkeys(["iteration", "seconds", "objective"])
        self.final: dict[str, None] = {}
        self.metrics: dict[str, None] = {}
        self.offsets = [0]  # of each run's solution among all of them
        self.shapes: dict[int, list[int]] = {}  # of the solutions that are not vectors, by run
        self.pools: dict[str, Any] = {}  # of threads
        self.tracebacks: list[str] = []
        self.references = References()

    def add(self, number: int, row: Row, outcome: dict[str, Any]) -> None:
        self.traced.update(dict.fromkeys(outcome["columns"]))
        self.final.update(dict.fromkeys(outcome["final"]))
        self.metrics.update(dict.fromkeys(outcome.get("metrics", ())))
        self.pools.update({repr(pool): pool for pool in outcome.get("pools", [])})
        self.offsets.append(self.offsets[-1] + outcome["size"])
        if "details" in outcome:
            heading = f"== run {number}: {describe_values(row.labels)}"
            details = outcome["details"].rstrip()
            self.tracebacks.append(f"{heading}\n{outcome['reason']}\n{details}\n")
        if "shape" in outcome:
            self.shapes[number] = outcome["shape"]
        if "lowest" in outcome:
            self.final.update(dict.fromkeys(Optimum.lowest_seen(0.0, 0.0).columns()))
        self.references.note(row.instance, outcome)


def export(
    folder: Folder, cache: Cache, rows: Callable[[], Iterable[Row]], keys: list[str],
    manifest: dict[str, Any],
) -> None:  # fmt: skip
    """The files are made in the private folder, then moved into place with the manifest last."""
    survey = _Survey()
    for number, row in enumerate(rows()):
        survey.add(number, row, cache.outcome(row.key))
    staged = {name: folder.private / name for name in names.STORED}
    try:
        _write_runs(staged, cache, rows(), keys, survey)
        content = digest(manifest["config"], file_digest(staged[names.SUMMARY]))
        stored = folder.stored_manifest()
        is_new = stored.get("content") != content
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        manifest = {
            "format_version": FORMAT_VERSION,
            "rules": RULES,
            **manifest,
            "metrics": [_column(name, keys) for name in survey.metrics],
            "blas": list(survey.pools.values()),
            "runs": len(survey.offsets) - 1,
            "content": content,
            "date": now if is_new else stored.get("date", now),
        }
        text = json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"
        staged[names.MANIFEST].write_text(text, encoding="utf-8")
        if is_new:
            folder.discard_drawings()
        folder.export_mark.touch()
        for name, path in staged.items():
            path.replace(folder.path / name)
        folder.keep_tracebacks("\n".join(survey.tracebacks))
    finally:
        for path in staged.values():
            path.unlink(missing_ok=True)


def _write_runs(
    paths: dict[str, Path], cache: Cache, rows: Iterable[Row], keys: list[str], survey: _Survey
) -> None:
    with contextlib.ExitStack() as stack:
        summary, traces = (
            stack.enter_context(open(paths[name], "w", encoding="utf-8", newline=""))
            for name in (names.SUMMARY, names.TRACES)
        )
        solutions, exhibits = (
            stack.enter_context(
                zipfile.ZipFile(paths[name], "w", zipfile.ZIP_DEFLATED, compresslevel=1)
            )
            for name in (names.SOLUTIONS, names.EXHIBITS)
        )
        _write_array(solutions, "offsets", np.array(survey.offsets))
        for number, shape in survey.shapes.items():
            _write_array(solutions, f"shape/{number}", np.array(shape, int))
        # The solutions are one array, which is written a run at a time.
        values = stack.enter_context(solutions.open("values.npy", "w", force_zip64=True))
        header = {"descr": "<f8", "fortran_order": False, "shape": (survey.offsets[-1],)}
        np.lib.format.write_array_header_1_0(values, header)
        tables = _Tables(summary, traces, keys, list(survey.traced), list(survey.final))
        for number, row in enumerate(rows):
            record = cache.get(row.key)
            outcome = json.loads(record.outcome)
            trace = np.frombuffer(record.trace).reshape(-1, len(outcome["columns"]) or 1)
            trace = survey.references.measure(row.instance, outcome, trace)
            tables.add(number, row, outcome, trace)
            values.write(unpack_solution(record.solution, outcome["size"]).data)
            if record.exhibits:
                for name, array in unpack_exhibits(record.exhibits, outcome["exhibits"]):
                    _write_array(exhibits, f"{number}/{name}", array)


def _write_array(archive: zipfile.ZipFile, name: str, array: Array) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        np.lib.format.write_array(member, array)


def _column(name: str, keys: list[str]) -> str:
    """A metric gives way to a key of the grid that has its name."""
    return METRIC + name if name in keys else name


def require_writable_format(folder: Folder) -> None:
    version = folder.stored_manifest().get("format_version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(
            f"{folder.path} is in format {version}, from a later release; choose --out"
        )


class _Tables:
    def __init__(
        self,
        summary: IO[str],
        traces: IO[str],
        keys: list[str],
        traced: list[str],
        final: list[str],
    ) -> None:
        self._summary, self._traces = csv.writer(summary, lineterminator="\n"), traces
        self._keys, self._traced, self._final = keys, traced, final
        self._prefix = io.StringIO()
        self._prefix_writer = csv.writer(self._prefix, lineterminator="\n")
        shown = [_column(name, keys) for name in traced]
        csv.writer(traces, lineterminator="\n").writerow(map(to_cell, [*keys, *shown, "run"]))
        columns = [*keys, "status", "reason", *shown, *final, "form", "instance", "run"]
        self._summary.writerow(map(to_cell, columns))

    def add(self, number: int, row: Row, outcome: dict[str, Any], trace: Array) -> None:
        labels, columns = [to_cell(row.labels.get(key)) for key in self._keys], outcome["columns"]
        self._prefix.seek(0)
        self._prefix.truncate()
        self._prefix_writer.writerow(labels)
        prefix = self._prefix.getvalue()[:-1]
        places = [columns.index(name) if name in columns else None for name in self._traced]
        cells = [""] * len(places)
        for point in trace.tolist():
            cells = ["" if at is None else repr(point[at]).removesuffix(".0") for at in places]
            cells = ["" if cell == "nan" else cell for cell in cells] if "nan" in cells else cells
            self._traces.write(f"{prefix},{','.join(cells)},{number}\n")
        final = [to_cell(outcome["final"].get(name)) for name in self._final]
        status = [outcome["status"], to_cell(outcome["reason"])]
        self._summary.writerow(
            [*labels, *status, *cells, *final, outcome["form"], row.instance, number]
        )
