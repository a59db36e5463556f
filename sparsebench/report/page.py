"""`report.html`: one file, with Plotly inside it, that works offline."""

import base64
import importlib.util
import json
import math
from importlib import resources
from pathlib import Path
from typing import Any

from jinja2 import Environment

from sparsebench.report import trials
from sparsebench.report.collection import Collection
from sparsebench.report.figures.palette import colours
from sparsebench.report.table import Figure, Table, printable

_MOST_CELLS = 200
_MOST_ROWS = 2000
_MOST_RUNS = 5


def _plotly_text(text: str) -> str:
    """Plotly reads tags and entities in labels."""
    return printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _short(values: Any) -> list[float | None]:
    return [float(f"{value:.6g}") if math.isfinite(value) else None for value in values]


def _curves(collection: Collection) -> dict[str, Any]:
    colour, cells, columns = colours(collection), [], {}
    for cell in collection.cells[:_MOST_CELLS]:
        lines = []
        for series in cell.series.values():
            for i, run in enumerate(series.runs[:_MOST_RUNS]):
                values = {name: _short(v) for name, v in run.trace.items() if name != "run"}
                columns.update(dict.fromkeys(values))
                name = _plotly_text(series.legend)
                lines.append(
                    {"name": name, "colour": colour[series.label], "first": not i, "values": values}
                )
        cells.append({"title": printable(cell.title), "lines": lines})
    ys = sorted(
        (c for c in columns if c not in ("seconds", "iteration")),
        key=lambda c: c != "suboptimality",
    )
    return {"cells": cells, "xs": ["seconds", "iteration"], "ys": ys, "log": True}


def _sweeps(collection: Collection) -> dict[str, Any]:
    """Mean metrics along the grid's last numeric key."""
    from sparsebench.report.figures.sweeps import sweep_key, sweeps

    key, colour, metrics = sweep_key(collection), colours(collection), trials.metrics_of(collection)
    cells = []
    for title, lines in list(sweeps(collection, key).items())[:_MOST_CELLS]:
        drawn = []
        for label, points in lines.items():
            values = {
                m: _short(trials.mean_and_margin(s.by_trial(m).values())[0] for _, s in points)
                for m in metrics
            }
            values[key or "cell"] = [x for x, _ in points]
            drawn.append(
                {
                    "name": _plotly_text(label),
                    "colour": colour.get(label),
                    "first": True,
                    "values": values,
                }
            )
        cells.append({"title": printable(title), "lines": drawn})
    return {"cells": cells, "xs": [key or "cell"], "ys": metrics, "log": False}


def _rows(table: Table) -> list[list[tuple[str, Any]]]:
    """Each entry's text, and the number to sort it by."""

    def key(entry: Any) -> Any:
        value = entry.value if isinstance(entry, Figure) else entry
        return value if isinstance(value, int | float) and math.isfinite(value) else ""

    rows = zip(table.rows[:_MOST_ROWS], table.texts(), strict=False)
    return [[(text, key(entry)) for entry, text in zip(*row, strict=True)] for row in rows]


def _plotly_source() -> str:
    # Importing the package only to find this file would take a tenth of a second.
    spec = importlib.util.find_spec("plotly")
    assert spec is not None and spec.origin is not None
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")


def _data_url(name: str, content: bytes) -> str:
    return f"data:image/{Path(name).suffix[1:]};base64,{base64.b64encode(content).decode()}"


def render(collection: Collection, tables: list[Table], images: list[tuple[str, bytes]]) -> bytes:
    source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    template, folders = Environment(autoescape=True).from_string(source), collection.folders
    return template.render(
        title=", ".join(results.manifest["experiment"]["name"] for results in folders),
        plotly=_plotly_source(),
        chart=_sweeps(collection) if collection.trial_metrics else _curves(collection),
        hidden_cells=0 if collection.trial_metrics else max(len(collection.cells) - _MOST_CELLS, 0),
        tables=[(table, table.numeric(), _rows(table)) for table in tables],
        images=[(name, _data_url(name, content)) for name, content in images],
        manifests=[
            (r.manifest, json.dumps(r.config, indent=2, ensure_ascii=False)) for r in folders
        ],
    ).encode()
