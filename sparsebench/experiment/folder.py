"""A results folder. Only files that sparsebench wrote there are ever replaced or removed."""

import contextlib
import json
import logging
import os
import zlib
from pathlib import Path
from typing import Any

from sparsebench.core.errors import InputError
from sparsebench.datasets.files import replacing
from sparsebench.experiment.plan import digest
from sparsebench.experiment.specs import Experiment

MANIFEST, SUMMARY, TRACES = "manifest.json", "summary.csv", "traces.csv"
SOLUTIONS, EXHIBITS = "solutions.npz", "exhibits.npz"
STORED = SUMMARY, TRACES, SOLUTIONS, EXHIBITS, MANIFEST


def _read_json(path: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.private = path, path / ".sparsebench"
        self._ledger = self.private / "written.json"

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
        theirs = self.stored_manifest().get("experiment") or _read_json(self.private / "owner.json")
        if not isinstance(theirs, dict) or not theirs:
            for name in STORED:
                if os.path.lexists(self.path / name):
                    raise InputError(
                        f"{self.path / name} was not written by sparsebench; "
                        "choose another folder with --out"
                    )
        elif theirs.get("origin") != ours["origin"] and theirs.get("content") != ours["content"]:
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
        with contextlib.suppress(OSError):
            return zlib.crc32((self.path / name).read_bytes()) in ledger.get(name, [])
        return False

    def write(self, name: str, content: bytes) -> Path:
        """Write a figure or report; beside the file of that name, if that one is not ours."""
        ledger, wanted, attempt = _read_json(self._ledger), Path(name), 1
        while os.path.lexists(self.path / name) and not self._is_ours(name, ledger):
            attempt += 1
            name = str(wanted.with_stem(f"{wanted.stem} ({attempt})"))
        if attempt > 1:
            logging.getLogger(__name__).info(
                "Kept %s, which is not as sparsebench wrote it", wanted
            )
        # The old checksum stays too, in case the process is killed between the two writes.
        ledger[name] = [*ledger.get(name, [])[-1:], zlib.crc32(content)]
        for path, data in (self._ledger, json.dumps(ledger).encode()), (self.path / name, content):
            with replacing(path) as file:
                file.write(data)
        return self.path / name

    def is_drawn(self) -> bool:
        names = _read_json(self._ledger)
        return "report.html" in names and all((self.path / name).exists() for name in names)

    def discard_drawings(self, prefix: str | tuple[str, ...] = "") -> None:
        """Remove our figures and reports, once the results that they show are replaced."""
        ledger = _read_json(self._ledger)
        stale = [name for name in ledger if name.startswith(prefix)]
        for name in stale:
            if self._is_ours(name, ledger) and ".." not in Path(name).parts and name[0] != "/":
                (self.path / name).unlink()
            del ledger[name]
        if stale:
            with replacing(self._ledger) as file:
                file.write(json.dumps(ledger).encode())
