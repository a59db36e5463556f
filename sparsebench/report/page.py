"""`report.html`: one file, with Plotly inside it, that works offline."""

import base64
import importlib.util
import json
import math
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment

from sparsebench.report import words
from sparsebench.report.charts import chart_of
from sparsebench.report.collection import Collection
from sparsebench.report.drawing import Drawing
from sparsebench.report.latex import as_latex
from sparsebench.report.table import Number, Table, as_csv, is_bold, printable, text_of
from sparsebench.report.tables import tables_for, tables_on_request
from sparsebench.report.verdict import verdict

_MOST_ROWS = 2000
_MOST_OPEN_ROWS = 100  # a longer table starts folded
_MOST_NAMED = 4  # datasets, or values of a key, in the opening paragraph
_CONFIG_KEYS = (
    "problem", "dataset", "solvers", "metrics", "grid", "stop", "repeats", "trials", "seed",
    "threads", "plots", "figure",
)  # fmt: skip
_FILES = "page.html", "page.css", "page.js"


class Entry(NamedTuple):
    text: str
    key: Any  # the number to sort by, or ""
    is_bold: bool


def _entry(entry: Any) -> Entry:
    value = entry.value if isinstance(entry, Number) else entry
    is_sortable = isinstance(value, int | float) and math.isfinite(value)
    return Entry(text_of(entry), value if is_sortable else "", is_bold(entry))


def _shown(table: Table) -> dict[str, Any]:
    return {
        "table": table,
        "numeric": table.numeric(),
        "rows": [list(map(_entry, row)) for row in table.rows[:_MOST_ROWS]],
        "is_open": len(table.rows) <= _MOST_OPEN_ROWS,
    }


def _tables(collection: Collection) -> list[Table]:
    """The overall table first."""
    makers = tables_on_request(collection)
    first = [makers[name]() for name in ("overall", "pivot")]
    last = [makers["optima"]()] if "optima" in makers else []
    by_name = {table.name: table for table in (*first, *tables_for(collection), *last)}
    return [table for table in by_name.values() if table.rows]


def _some(names: list[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return words.listed([*names[:_MOST_NAMED], f"{rest:,} more"] if rest > 0 else names)


def _introduction(collection: Collection) -> str:
    """What the problem was, on which data, and what was varied."""
    kind, cells = collection.kind, collection.cells
    shapes: dict[str, set[tuple[int, ...]]] = {}
    for about in (about for results in collection.folders for about in results.manifest["data"]):
        shapes.setdefault(about["dataset"], set()).add(tuple(about["shape"]))
    datasets = []
    for name in dict.fromkeys(cell.dataset for cell in cells):
        known = shapes.get(name, set()) - {()}
        shape = " × ".join(f"{length:,}" for length in next(iter(known))) if len(known) == 1 else ""
        datasets.append(f"{name} ({shape})" if shape else name)
    varied = []
    for key in collection.keys:
        values = list(dict.fromkeys(words.value_of(c.point[key]) for c in cells if key in c.point))
        varied.append(f"{words.name_of(key)} = {_some(values)}")
    config = collection.folders[0].config
    fixed = [
        words.setting(words.name_of(key), value)
        if not isinstance(value, list | dict)
        else f"with {key}"
        for key, value in config.items()
        if key not in _CONFIG_KEYS and key not in collection.keys
    ]
    problem = f"The problem is {kind.name}" + (f": {kind.summary}" if kind.summary else "")
    problem += f" ({', '.join(fixed)})." if fixed else "."
    solvers = words.counted(len(collection.labels), "solver")
    grid = f", with {'; '.join(varied)}" if varied else ""
    return printable(f"{problem} It compares {solvers} on {_some(datasets)}{grid}.")


def _plotly_source() -> str:
    # Importing the package only to find this file would take a tenth of a second.
    spec = importlib.util.find_spec("plotly")
    assert spec is not None and spec.origin is not None
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")


def _data_url(image: Drawing) -> str:
    return f"data:image/{Path(image.file).suffix[1:]};base64,{base64.b64encode(image.content).decode()}"


def render(collection: Collection, images: list[Drawing]) -> bytes:
    page, css, script = (
        resources.files(__package__).joinpath(name).read_text(encoding="utf-8") for name in _FILES
    )
    folders, tables = collection.folders, _tables(collection)
    names = list(dict.fromkeys(results.manifest["experiment"]["name"] for results in folders))
    return Environment(autoescape=True).from_string(page).render(
        title=_some(names),
        introduction=_introduction(collection),
        verdict=verdict(collection),
        css=css,
        script=script,
        plotly=_plotly_source(),
        chart=chart_of(collection),
        tables=list(map(_shown, tables)),
        downloads={table.name: {"csv": as_csv([table]), "tex": as_latex([table])} for table in tables},
        images=[(image, _data_url(image)) for image in images],
        manifests=[(r.manifest, json.dumps(r.config, indent=2, ensure_ascii=False)) for r in folders],
    ).encode(errors="replace")  # fmt: skip
