"""A solver that is a program in any language. docs/languages.md describes what is said to it."""

import contextlib
import math
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sparsebench.config.code import Code
from sparsebench.config.text import describe_value
from sparsebench.core.arrays import Array, is_sparse
from sparsebench.core.errors import BadIterate, Skip
from sparsebench.core.problem import Problem
from sparsebench.core.solver import Timed, Traits

_KEPT_BYTES = 4000  # of a program's standard error
_PARTING_SECONDS = 1.0


def last_words(path: Path) -> str:
    """The end of a program's standard error."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        file.seek(max(path.stat().st_size - _KEPT_BYTES, 0))
        return file.read().decode(errors="replace")
    return ""


def locate(code: Code) -> list[str]:
    """The command, with its program's full path. One beside the config comes before the PATH's."""
    name, *arguments = code.command
    beside = os.path.join(code.folder, os.path.expanduser(name))
    program = shutil.which(beside) or shutil.which(name)
    if program is None:
        trouble = "is not executable" if os.path.isfile(beside) else "was not found"
        raise Skip(f"the program {name} {trouble}")
    return [program, *arguments]


class Program:
    """One process for each run, so that nothing is kept between runs; it serves all the budgets."""

    traits = Traits(form="restarts")

    def __init__(self, code: Code, folder: Path, errors: Path) -> None:
        self._folder, self._errors, self._name = folder, errors, code.command[0]
        with open(errors, "wb") as error_file:
            try:
                self.process = subprocess.Popen(
                    locate(code), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=error_file,
                    cwd=code.folder, encoding="utf-8", errors="replace",
                )  # fmt: skip
            except OSError as error:
                raise BadIterate(f"cannot start {self._name}: {error.strerror}") from None

    def close(self) -> None:
        import psutil

        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                child.kill()
        self.process.kill()
        with contextlib.suppress(OSError), self.process:
            pass

    def load(self, kind: str, problem: Problem, options: Mapping[str, Any]) -> None:
        """Send the problem, and wait until the program is ready. This is off the clock."""
        lines = []
        for name, value in {"problem": kind, "tol": problem.tol, **problem.inputs()}.items():
            if is_sparse(value):
                lines.append(f"sparse {name} {value.shape[0]} {value.shape[1]}")
                parts = {"values": value.data, "rows": value.indices, "starts": value.indptr}
                lines += [self._array(f"{name}.{part}", array) for part, array in parts.items()]
            elif isinstance(value, np.ndarray):
                lines.append(self._array(name, value))
            elif value is not None:
                lines.append(f"set {name} {describe_value(value)}")
        for name, value in options.items():
            lines.append(
                f"option {'_'.join(name.split())} {' '.join(describe_value(value).splitlines())}"
            )
        supported = self._ask("\n".join([*lines, "load"]), "ready").split()
        self.traits = Traits(form="restarts", supports=frozenset(supported))

    def _array(self, name: str, array: Array) -> str:
        """A copy of its own, so that the program cannot change what others see."""
        path, kind = self._folder / f"{name}.bin", "float64" if array.dtype.kind == "f" else "int32"
        np.asarray(array.T, np.dtype(kind).newbyteorder("<"), order="C").tofile(path)
        return f"array {name} {kind} {len(array)} {array.size // max(len(array), 1)} {path}"

    def __call__(self, problem: Problem, budget: int) -> Timed:
        reply = self._ask(f"run {budget}", "result")
        try:
            seconds, *x = map(float, reply.split())
        except ValueError:
            raise self._garbled(f"result {reply}") from None
        if not 0 <= seconds < math.inf:
            raise BadIterate(f"{self._name} reported a time of {seconds} s")
        shape = problem.shape if len(x) == problem.size else len(x)
        return Timed(np.reshape(x, shape, order="F"), seconds)

    def _ask(self, request: str, expected: str) -> str:
        assert self.process.stdout is not None
        with contextlib.suppress(OSError):  # its end is noticed below
            print(request, file=self.process.stdin, flush=True)
        line = "\n"
        while line.isspace():
            line = self.process.stdout.readline()
        word, _, rest = line.strip().partition(" ")
        if word == "skip":
            raise Skip(rest or "the program gave no reason")
        if word != expected:
            raise self._garbled(line) if line else self._ended()
        return rest

    def _garbled(self, line: str) -> BadIterate:
        return BadIterate(f"{self._name} gave a garbled reply: {line.strip()[:80]!r}")

    def _ended(self) -> BadIterate:
        try:
            how = describe_exit(self.process.wait(_PARTING_SECONDS))
        except subprocess.TimeoutExpired:
            how = "closed its output"
        said = " ".join(last_words(self._errors).split())[-200:]
        return BadIterate(f"{self._name} {how}" + (f": {said}" if said else ""))


def describe_exit(code: int) -> str:
    import signal

    if code >= 0:
        return f"ended with exit status {code}"
    if -code == getattr(signal, "SIGKILL", None):
        return "was killed, perhaps for lack of memory"
    return f"ended with signal {-code} ({signal.strsignal(-code)})"
