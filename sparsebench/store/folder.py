"""A results folder. Only files that sparsebench wrote there are ever replaced or removed."""

import contextlib
import json
import logging
import os
import re
import zlib
from pathlib import Path
from typing import Any

from sparsebench.config.plan import digest
from sparsebench.config.specs import Experiment
from sparsebench.core.errors import InputError
from sparsebench.datasets.files import replacing

MANIFEST, SUMMARY, TRACES = "manifest.json", "summary.csv", "traces.csv"
SOLUTIONS, EXHIBITS = "solutions.npz", "exhibits.npz"
STORED = SUMMARY, TRACES, SOLUTIONS, EXHIBITS, MANIFEST

_TRACEBACKS = "tracebacks"
_FOR_PAPERS = ".pdf", ".svg"  # a document may include these, so they are redrawn, not removed
_LOG = logging.getLogger(__name__)


def _read_json(path: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.private = path, path / ".sparsebench"
        self._ledger = path / ".drawn.json"
        self.export_mark = self.private / "exported"  # the result files are ours, manifest or not

    def make_private(self) -> Path:
        self.private.mkdir(parents=True, exist_ok=True)
        if not (ignore := self.private / ".gitignore").exists():
            ignore.write_text("*\n")
        return self.private

    def keep_tracebacks(self, text: str) -> None:
        """They replace the last run's, and never a file that is not ours."""
        ledger = _read_json(self._ledger)
        stale = [name for name, entry in ledger.items() if entry["subject"] == _TRACEBACKS]
        for name in stale:
            if self._is_ours(name, ledger) and Path(name).name == name:
                (self.path / name).unlink()
            del ledger[name]
        if stale:
            self._save(ledger)
        if text:
            path = self.write(f"{_TRACEBACKS}.txt", text.encode(errors="replace"), _TRACEBACKS)
            _LOG.info("What the failed runs said is in %s", path)

    def stored_manifest(self) -> dict[str, Any]:
        return _read_json(self.path / MANIFEST)

    def owner(self, experiment: Experiment) -> dict[str, str]:
        """An experiment is the same if its config file is, or if its content is."""
        config = experiment.resolved
        if experiment.file:
            origin: Any = os.path.relpath(experiment.file.resolve(), self.path.resolve())
        else:
            origin = config["problem"], config["dataset"]
        return {"name": experiment.name, "origin": digest(origin), "content": digest(config)}

    def require_available(self, experiment: Experiment) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file; choose a folder with --out")
        ours = self.owner(experiment)
        stored = self.stored_manifest().get("experiment")
        if not isinstance(stored, dict) and not self.export_mark.exists():
            for name in STORED:
                if os.path.lexists(self.path / name):
                    raise InputError(
                        f"{self.path / name} was not written by sparsebench; "
                        "choose another folder with --out"
                    )
        theirs = stored if isinstance(stored, dict) else _read_json(self.private / "owner.json")
        if theirs and all(theirs.get(key) != ours[key] for key in ("origin", "content")):
            raise InputError(
                f"{self.path} holds another experiment's results ({theirs.get('name')}); "
                "choose another folder with --out, or remove this one"
            )

    def claim(self, experiment: Experiment) -> None:
        """Call with the folder locked."""
        self.require_available(experiment)
        with replacing(self.private / "owner.json") as file:
            file.write(json.dumps(self.owner(experiment)).encode())

    def _is_ours(self, name: str, ledger: dict[str, Any]) -> bool:
        with contextlib.suppress(OSError, KeyError, TypeError):
            return zlib.crc32((self.path / name).read_bytes()) in ledger[name]["checksums"]
        return False

    def write(self, name: str, content: bytes, subject: str = "", recipe: Any = None) -> Path:
        """Write a figure or report, beside any file of that name that is not ours to replace.

        `subject` identifies the results shown, unless they are the folder's own. `recipe` says how
        to draw it again.
        """
        ledger, wanted, attempt = _read_json(self._ledger), Path(name), 1
        while os.path.lexists(self.path / name) and not (
            self._is_ours(name, ledger) and ledger[name]["subject"] == subject
        ):
            attempt += 1
            name = str(wanted.with_stem(f"{wanted.stem} ({attempt})"))
        if attempt > 1:
            _LOG.info("Kept %s, which was edited or shows something else", self.path / wanted)
        # The old checksum stays too, in case the process is killed between the two writes.
        checksums = [*ledger.get(name, {}).get("checksums", [])[-1:], zlib.crc32(content)]
        self._save({**ledger, name: {"subject": subject, "checksums": checksums, "recipe": recipe}})
        with replacing(self.path / name) as file:
            file.write(content)
        return self.path / name

    def _save(self, ledger: dict[str, Any]) -> None:
        with replacing(self._ledger) as file:
            file.write(json.dumps(ledger).encode())

    def is_drawn(self) -> bool:
        names = [name for name in _read_json(self._ledger) if not name.endswith(_FOR_PAPERS)]
        reported = any(name.startswith("report") for name in names)
        return reported and all((self.path / name).exists() for name in names)

    def discard_drawings(self, prefix: str | tuple[str, ...] = "") -> None:
        """Remove our figures and reports, once the results that they show are replaced."""
        ledger = _read_json(self._ledger)
        stale = [name for name in ledger if name.startswith(prefix) and not ledger[name]["subject"]]
        if kept := [name for name in stale if name.endswith(_FOR_PAPERS)]:
            self._save({**ledger, **{name: {**ledger[name], "stale": True} for name in kept}})
        self.remove([self.path / name for name in stale if name not in kept])

    def remove(self, paths: list[Path]) -> None:
        """Forget these drawings, and delete those that are as we wrote them."""
        ledger = _read_json(self._ledger)
        names = [name for name in ledger if self.path / name in paths]
        for name in names:
            if self._is_ours(name, ledger) and ".." not in Path(name).parts and name[0] != "/":
                (self.path / name).unlink()
            del ledger[name]
        if names:
            self._save(ledger)

    def stale_figures(self) -> dict[tuple[str, str], tuple[dict[str, Any], list[Path]]]:
        """By kind and format: the options and the files of those that show earlier results."""
        ledger = _read_json(self._ledger)
        found: dict[tuple[str, str], tuple[dict[str, Any], list[Path]]] = {}
        for name, entry in ledger.items():
            if entry.get("stale") and self._is_ours(name, ledger):
                path = self.path / name
                # Release 0.1 kept no recipes, but its files are named after their kinds.
                kind = re.sub(r"(-\d+)?( \(\d+\))?$", "", path.stem)
                recipe = entry.get("recipe") or {"kind": kind, "options": {}}
                key = recipe["kind"], path.suffix[1:]
                found.setdefault(key, (recipe["options"], []))[1].append(path)
        return found
