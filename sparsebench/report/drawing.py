"""Draw a collection's figures into a folder."""

import itertools
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from sparsebench.config.plan import digest
from sparsebench.core.errors import InputError, unknown
from sparsebench.core.imports import resolve
from sparsebench.report.collection import Collection
from sparsebench.report.figures import default_figures, figures_of
from sparsebench.report.tables import tables_for
from sparsebench.store.folder import Folder

FORMATS = "png", "svg", "pdf", "html"
_MOST_PAGES = 4


def _files(name: str, pages: Iterator[Any], format: str) -> Iterator[tuple[str, bytes]]:
    """A figure function yields Matplotlib figures, or the bytes of a GIF."""
    from sparsebench.report.figures.style import paper_style, saved

    with paper_style():
        for number, page in enumerate(itertools.islice(pages, _MOST_PAGES + 1), 1):
            stem = name if number == 1 else f"{name}-{number}"
            if number > _MOST_PAGES:
                logging.getLogger(__name__).info("%s: drew the first %d pages", name, _MOST_PAGES)
            elif isinstance(page, bytes):
                yield f"{stem}.gif", page
            else:
                yield f"{stem}.{format}", saved(page, format)


def write_figure(folder: Folder, name: str, pages: Iterator[Any]) -> list[Path]:
    return [
        folder.write(f"figures/{file}", content) for file, content in _files(name, pages, "png")
    ]


def draw(
    collection: Collection,
    kinds: Iterable[str] | None,
    format: str,
    out: Path | None,
    with_page: bool,
) -> list[Path]:
    """`kinds` defaults to the config's `plots`, and then to the problem's own figures."""
    if format not in FORMATS:
        raise InputError(unknown("format", format, FORMATS))
    known, asked = figures_of(collection.problem), list(kinds or ())
    for kind in asked:
        if kind not in known:
            raise InputError(unknown("figure", kind, known))
    chosen = asked or collection.folders[0].config["plots"]
    chosen = default_figures(collection) if chosen is None else chosen
    if (
        len(collection.folders) > 1
        and not asked
        and not collection.trial_metrics
        and len(collection.cells) > 1
    ):
        chosen = [*chosen, "profile"]
    folder = Folder(out or collection.folders[0].folder)
    # Figures of several folders must not replace the first folder's own.
    prefix = "combined-" if len(collection.folders) > 1 and out is None else ""
    shown = [results.folder.resolve() for results in collection.folders]
    subject = "" if shown == [folder.path.resolve()] else digest(shown)
    written, images = [], []
    for kind in dict.fromkeys(chosen):
        files = list(
            _files(kind, resolve(known[kind])(collection), "png" if format == "html" else format)
        )
        if not files and (asked or collection.folders[0].config["plots"]):
            logging.getLogger(__name__).warning(
                "%s: these results have nothing to draw for it", kind
            )
        images += files[:1] if format in ("png", "html") else []
        if format != "html":
            written += [
                folder.write(f"figures/{prefix}{name}", content, subject) for name, content in files
            ]
    if with_page or format == "html":
        from sparsebench.report.page import render

        page = render(collection, tables_for(collection), images)
        written.append(folder.write(f"{prefix}report.html", page, subject))
    return written
