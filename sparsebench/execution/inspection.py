"""Ask a worker about users' functions, and have it run their generators. Their code stays there."""

import ast
import contextlib
import functools
from typing import Any

import numpy as np

from sparsebench.config.code import Code
from sparsebench.config.signatures import Declaration, Outline
from sparsebench.config.specs import Values
from sparsebench.core.data import Data
from sparsebench.core.errors import InputError, LimitError
from sparsebench.core.parameters import OptionError
from sparsebench.store.dependencies import Dependencies


def _literal(text: str, otherwise: Any) -> Any:
    """Values cross as their repr, which keeps a tuple a tuple."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return otherwise


class Inspection:
    """Starts a worker for each file or module when it is first asked about."""

    def __init__(self) -> None:
        self._stack = contextlib.ExitStack()
        self._supervisor: Any = None
        self.imported: dict[Code, Dependencies] = {}  # the files that loading each function opened

    def close(self) -> None:
        self._supervisor = None
        self._stack.close()

    def signature(self, code: Code, role: str) -> "_RemoteSignature":
        signature = _RemoteSignature(self, code, role)
        signature.outline()  # so that a function that cannot be loaded is refused now
        return signature

    def declaration(self, code: Code) -> Declaration:
        return Declaration(*self.ask(code, {"do": "declare"})["declaration"])

    def generate(self, code: Code, options: Values, seed: str, has_target: bool | None) -> Data:
        from sparsebench.execution.data_file import read_data

        self._start()
        file = self._scratch / "generated"
        request = {"options": options, "seed": seed, "has_target": has_target, "file": str(file)}
        layout = self.ask(code, {"do": "generate", **request})["layout"]
        return read_data(np.fromfile(file, np.uint8), layout)

    def _start(self) -> None:
        from sparsebench.execution import launchers
        from sparsebench.execution.supervisor import Supervisor

        if self._supervisor is None:
            self._scratch = self._stack.enter_context(launchers.scratch_folder())
            self._supervisor = Supervisor(None, self._scratch, 1)
            self._stack.callback(self._supervisor.close)

    def ask(self, code: Code, request: dict[str, Any]) -> dict[str, Any]:
        from sparsebench.execution import launchers
        from sparsebench.execution.plug_ins import BENCHOPT_LOADER
        from sparsebench.execution.supervisor import Job, Lane, Lost

        self._start()
        launchers.preload([BENCHOPT_LOADER] if code.is_benchopt else [])
        lane = Lane("", (Code("", code.module, code.file),))
        self._supervisor.start([Job(lane, {**request, "code": vars(code)})])
        outcomes = [outcome for batch in self._supervisor.outcomes() for outcome in batch]
        _, reply, opened = outcomes[0]
        if isinstance(reply, Lost):
            raise InputError(f"cannot use {code.file or code.module}: {reply.reason}")
        self.imported[code] = opened
        body = reply.body
        if "error" in body:
            raise InputError(body["error"])
        if "refusal" in body and body["option"] is not None:
            raise OptionError(body["refusal"], body["option"])
        if "refusal" in body:
            raise (LimitError if body["limit"] else InputError)(body["refusal"])
        return dict(body)


class _RemoteSignature:
    def __init__(self, inspection: Inspection, code: Code, role: str) -> None:
        self._ask, self._role = functools.partial(inspection.ask, code), role
        self._outline: Outline | None = None

    def outline(self) -> Outline:
        if self._outline is None:
            found = Outline(*self._ask({"do": "outline", "role": self._role})["outline"])
            defaults = {name: _literal(text, text) for name, text in found.defaults.items()}
            self._outline = found._replace(defaults=defaults)
        return self._outline

    def check(self, name: str, value: Any) -> Any:
        """A value that is not a plain one stays as it was written; the worker converts it again."""
        request = {"do": "check", "role": self._role, "name": name, "value": value}
        return _literal(self._ask(request)["value"], value)
