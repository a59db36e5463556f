"""Draw a collection's figures into a folder."""

import inspect
import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from sparsebench.config.plan import digest
from sparsebench.core.errors import InputError, one_of, spelled
from sparsebench.core.imports import resolve
from sparsebench.report.collection import Collection
from sparsebench.report.figures import default_figures, figures_of
from sparsebench.report.look import Look, look_of
from sparsebench.report.selection import selected, still_applying
from sparsebench.report.words import name_of
from sparsebench.store.folder import Folder

FORMATS = "png", "svg", "pdf", "html"
_LOG = logging.getLogger(__name__)


class Drawing(NamedTuple):
    file: str
    content: bytes
    caption: str


def view_of(collection: Collection, options: Mapping[str, Any]) -> Collection:
    """With the config's choices for figures, and then these."""
    stored = still_applying(collection.folders[0].config.get("figure", {}), collection)
    return selected(collection, look_of(stored, options))


def proper_name(view: Collection, kind: str) -> str:
    """Each column of the traces is a figure too."""
    figures = figures_of(view.kind)
    if (name := spelled(kind, figures)) in figures:
        return name
    if kind.lower() == "metrics":
        return "measured"
    columns = [column for column in view.columns if column not in ("iteration", "seconds")]
    return one_of("figure", kind, [*figures, *columns])


def pages_of(view: Collection, name: str) -> Iterator[Any]:
    """Matplotlib figures, or the bytes of GIFs. They are to be made inside `paper_style`."""
    if name in (figures := figures_of(view.kind)):
        return resolve(figures[name])(view)
    from sparsebench.report.figures.convergence import quantities

    return quantities(view, [name], "seconds")


def _caption(view: Collection, name: str) -> str:
    if name in (figures := figures_of(view.kind)):
        return (inspect.getdoc(resolve(figures[name])) or "").partition("\n")[0]
    return f"The {name_of(name)} against time."


def rendered(look: Look, name: str, pages: Iterator[Any], format: str) -> Iterator[Drawing]:
    from sparsebench.report.figures.layout import MOST_PAGES
    from sparsebench.report.figures.style import paper_style, saved

    name = "".join(c if c.isalnum() or c in "_-." else "-" for c in name).lstrip(".")
    with paper_style(look):
        for number, page in enumerate(itertools.islice(pages, MOST_PAGES + 1), 1):
            stem = name if number == 1 else f"{name}-{number}"
            if number > MOST_PAGES:
                _LOG.info("%s: drew the first %d pages", name, MOST_PAGES)
            elif isinstance(page, bytes):
                yield Drawing(f"{stem}.gif", page, "")
            else:
                yield Drawing(f"{stem}.{format}", saved(page, format), "")


def drawings_of(view: Collection, name: str, format: str) -> list[Drawing]:
    def pages() -> Iterator[Any]:  # lazily, so that all of the figure is made in its style
        yield from pages_of(view, name)

    found = rendered(view.look, name, pages(), format)
    return [drawing._replace(caption=_caption(view, name)) for drawing in found]


def _chosen_names(view: Collection, asked: list[str]) -> tuple[list[str], bool]:
    """With whether the user chose them."""
    if asked:
        return [proper_name(view, kind) for kind in asked], True
    if (configured := view.folders[0].config["plots"]) is None:
        return default_figures(view), False
    names = []
    for kind in configured:
        try:
            names.append(proper_name(view, kind))
        except InputError as error:  # such as a metric that no run gave
            _LOG.warning("plots: %s", error)
    is_merged = len(view.folders) > 1 and len(view.cells) > 1
    if is_merged and "profile" in view.kind.figures:
        names.append("profile")
    return names, True


def draw(
    collection: Collection,
    kinds: Iterable[str] = (),
    format: str = "png",
    out: Path | None = None,
    options: Mapping[str, Any] | None = None,
    with_page: bool = False,
) -> list[Path]:
    """`kinds` defaults to the config's `plots`, and then to the problem's own figures."""
    format, view = one_of("format", format, FORMATS), view_of(collection, options or {})
    names, are_chosen = _chosen_names(view, list(kinds))
    folder = Folder(out or collection.folders[0].folder)
    # Figures of several folders must not replace the first folder's own.
    prefix = "combined-" if len(collection.folders) > 1 and out is None else ""
    shown = [results.folder.resolve() for results in collection.folders]
    subject = "" if shown == [folder.path.resolve()] else digest(shown)
    written, images = [], []
    for name in dict.fromkeys(names):
        drawings = drawings_of(view, name, "png" if format == "html" else format)
        if are_chosen and not drawings:
            _LOG.warning("%s: these results have nothing to draw for it", name)
        images += drawings[:1] if format in ("png", "html") else []
        recipe = {"kind": name, "options": dict(options or {})}
        if format != "html":
            for file, content, _ in drawings:
                written.append(folder.write(f"figures/{prefix}{file}", content, subject, recipe))
    if with_page or format == "html":
        from sparsebench.report.page import render

        # The config's `figure` is for figures; the page is narrowed only on request.
        page = render(view if options else collection, images)
        written.append(folder.write(f"{prefix}report.html", page, subject))
    return written


def redraw_stale(collection: Collection) -> list[Path]:
    """Draw the folder's PDF and SVG figures again, as they were asked for, if the results changed."""
    folder, written = Folder(collection.folders[0].folder), []
    for (kind, format), (options, old_files) in folder.stale_figures().items():
        try:
            new_files = draw(
                collection, [kind], format, options=still_applying(options, collection)
            )
        except InputError as error:
            _LOG.warning("%s shows earlier results, and cannot be redrawn: %s", old_files[0], error)
            continue
        folder.remove([file for file in old_files if file not in new_files])
        written += new_files
    return written
