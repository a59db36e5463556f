"""Write an experiment's result files from the cache, a run at a time."""

import contextlib
import csv
import io
import json
import zipfile
from collections.abc import Callable, Iterable
from typing import IO, Any, NamedTuple

import numpy as np

from sparsebench.config.plan import digest
from sparsebench.config.specs import Values
from sparsebench.config.text import describe_values, to_cell
from sparsebench.core.arrays import Array
from sparsebench.core.errors import InputError
from sparsebench.core.optimum import Optimum
from sparsebench.datasets.files import digest as file_digest
from sparsebench.store import folder as names
from sparsebench.store.cache import Cache
from sparsebench.store.folder import Folder
from sparsebench.store.record import unpack_exhibits, unpack_solution

FORMAT_VERSION = 1
RULES = 2  # how runs are measured; results without it follow those of release 0.1
_ANOTHER_MINIMUM = 1e-8  # a relative difference that rounding does not explain


class Row(NamedTuple):
    key: str
    labels: Values  # dataset, the grid's keys, solver, repeat and trial
    instance: str


def export(
    folder: Folder, cache: Cache, rows: Callable[[], Iterable[Row]], keys: list[str],
    manifest: dict[str, Any],
) -> None:  # fmt: skip
    """The files are made in the private folder, then moved into place with the manifest last."""
    traced: dict[str, None] = dict.fromkeys(["iteration", "seconds", "objective"])
    final: dict[str, None] = {}
    offsets, pools = [0], {}
    tracebacks: list[str] = []
    shapes: dict[int, list[int]] = {}  # of the solutions that are not vectors, by run
    references: dict[str, Optimum] = {}  # by instance, where no certificate fixes them
    for row in rows():
        outcome = cache.outcome(row.key)
        traced.update(dict.fromkeys(outcome["columns"]))
        final.update(dict.fromkeys(outcome["final"]))
        pools.update({repr(pool): pool for pool in outcome.get("pools", [])})
        offsets.append(offsets[-1] + outcome["size"])
        if "details" in outcome:
            heading = f"run {len(offsets) - 2}: {describe_values(row.labels)}"
            tracebacks.append(f"== {heading}\n{outcome['reason']}\n{outcome['details'].rstrip()}\n")
        if "shape" in outcome:
            shapes[len(offsets) - 2] = outcome["shape"]
        if "lowest" in outcome:
            seen = Optimum.lowest_seen(*outcome["lowest"])
            references[row.instance] = min(seen, references.get(row.instance, seen))
    staged = {name: folder.private / name for name in names.STORED}
    try:
        with contextlib.ExitStack() as stack:
            summary, traces = (
                stack.enter_context(open(staged[name], "w", encoding="utf-8", newline=""))
                for name in (names.SUMMARY, names.TRACES)
            )
            solutions, exhibits = (
                stack.enter_context(
                    zipfile.ZipFile(staged[name], "w", zipfile.ZIP_DEFLATED, compresslevel=1)
                )
                for name in (names.SOLUTIONS, names.EXHIBITS)
            )
            with solutions.open("offsets.npy", "w") as member:
                np.save(member, np.array(offsets))
            for number, shape in shapes.items():
                with solutions.open(f"shape/{number}.npy", "w") as member:
                    np.save(member, np.array(shape))
            values = stack.enter_context(solutions.open("values.npy", "w", force_zip64=True))
            header = {"descr": np.dtype(float).str, "fortran_order": False, "shape": (offsets[-1],)}
            np.lib.format.write_array_header_1_0(values, header)
            tables = _Tables(summary, traces, keys, list(traced), list(final))
            for number, row in enumerate(rows()):
                record = cache.get(row.key)
                outcome = json.loads(record.outcome)
                trace = np.frombuffer(record.trace).reshape(-1, len(outcome["columns"]) or 1)
                if "lowest" in outcome:
                    trace = _measure_again(outcome, trace, references[row.instance])
                tables.add(number, row, outcome, trace)
                values.write(unpack_solution(record.solution, outcome["size"]).data)
                if record.exhibits:
                    for name, array in unpack_exhibits(record.exhibits, outcome["exhibits"]):
                        with exhibits.open(f"{number}/{name}.npy", "w", force_zip64=True) as member:
                            np.lib.format.write_array(member, array)
        content = digest(manifest["config"], file_digest(staged[names.SUMMARY]))
        manifest = {
            "format_version": FORMAT_VERSION, "rules": RULES, **manifest, "blas": list(pools.values()),
            "runs": len(offsets) - 1, "content": content,
        }  # fmt: skip
        text = json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"
        staged[names.MANIFEST].write_text(text, encoding="utf-8")
        if folder.stored_manifest().get("content") != content:
            folder.discard_drawings()
        folder.export_mark.touch()
        for name, path in staged.items():
            path.replace(folder.path / name)
        folder.keep_tracebacks("\n".join(tracebacks))
    finally:
        for path in staged.values():
            path.unlink(missing_ok=True)


def _measure_again(outcome: dict[str, Any], trace: Array, reference: Optimum) -> Array:
    """The trace, and the outcome in place, against the lowest objective of any run in the cell."""
    outcome["final"].update(reference.columns())
    if not len(trace):
        return trace
    columns, trace = outcome["columns"], trace.copy()
    errors = reference.suboptimality({"objective": trace[:, columns.index("objective")]})
    if (
        outcome["by_reference"]
        and errors[-1] > trace[-1, columns.index("suboptimality")] + _ANOTHER_MINIMUM
    ):
        outcome.update(status="stalled", reason="it stopped at a minimum that another run beat")
    trace[:, columns.index("suboptimality")] = errors
    return trace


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
        csv.writer(traces, lineterminator="\n").writerow(map(to_cell, [*keys, *traced, "run"]))
        columns = [*keys, "status", "reason", *traced, *final, "form", "instance", "run"]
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
