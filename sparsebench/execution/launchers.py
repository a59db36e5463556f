"""Start and end workers' processes: forked from a clean server on Linux, and else spawned.

This module is light, so that the server can be started while the rest is still being imported.
"""

import contextlib
import functools
import importlib.util
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

from sparsebench.core.errors import InputError
from sparsebench.execution import guard

THREAD_VARIABLES = (
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)  # fmt: skip
_LENT = "sparsebench", "annotated_types", "threadpoolctl", "typing_extensions"  # all pure Python
_READ_AT_START = "NUMBA_", "OPENBLAS_", "MKL_", "OMP_", "PYTHON", "MALLOC_", "LD_"
_METHOD = "SPARSEBENCH_START_METHOD"
_HERE = Path(__file__).parent

_lock = threading.RLock()


class Process(Protocol):
    pid: int
    requests: Any  # binary streams
    replies: Any

    def end(self, wait: bool = True) -> int:
        """Kill it with its descendants. Returns its exit code, if `wait`."""


def forks() -> bool:
    method = os.environ.get(_METHOD) or ("fork" if sys.platform == "linux" else "spawn")
    if method not in ("fork", "spawn") or (method == "fork" and sys.platform != "linux"):
        raise InputError(f"{_METHOD} must be spawn or, on Linux, fork")
    return method == "fork"


def environment(threads: int) -> dict[str, str]:
    """The variables of a worker."""
    variables = {**os.environ, **dict.fromkeys(THREAD_VARIABLES, str(threads))}
    # Dask's nanny sets this. Returning memory at once slows solvers by half or more.
    variables.pop("MALLOC_TRIM_THRESHOLD_", None)
    return variables


@functools.cache
def _lent_folders() -> str:
    folders = {}
    for name in _LENT:
        spec = importlib.util.find_spec(name)
        assert spec is not None and spec.origin is not None
        folders[name] = str(Path(spec.origin).parents[1 if spec.submodule_search_locations else 0])
    return json.dumps(folders)


def _command(python: str, module: str) -> list[str]:
    # -P keeps this folder's modules off the path, where they could hide others.
    return [python, "-P", str(_HERE / "boot.py"), f"{__package__}.{module}", _lent_folders()]


@functools.cache
def _guard(owner: int) -> subprocess.Popen[str]:
    command = [sys.executable, "-I", "-S", str(_HERE / "guard.py")]
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        text=True,
        start_new_session=True,
    )


def _watch(item: int | str, wanted: bool) -> None:
    with _lock, contextlib.suppress(OSError):
        print(json.dumps([wanted, item]), file=_guard(os.getpid()).stdin, flush=True)


@contextlib.contextmanager
def scratch_folder(prefix: str = "sparsebench-") -> Iterator[Path]:
    """A private folder that is removed even if this process is killed."""
    with tempfile.TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True) as folder:
        _watch(folder, True)
        yield Path(folder)
    _watch(folder, False)


class _Spawned:
    def __init__(self, python: str, threads: int) -> None:
        variables = environment(threads)
        if python != sys.executable:  # they would put our own packages on its path
            variables = {
                k: v for k, v in variables.items() if k not in ("PYTHONPATH", "PYTHONHOME")
            }
        self._process = subprocess.Popen(
            _command(python, "worker"), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            env=variables, start_new_session=True,
        )  # fmt: skip
        assert self._process.stdin is not None and self._process.stdout is not None
        self.pid = self._process.pid
        self.requests, self.replies = self._process.stdin, self._process.stdout
        _watch(self.pid, True)

    def end(self, wait: bool = True) -> int:
        guard.kill_family(self.pid)
        _watch(self.pid, False)
        return self._process.wait()


def _dismiss(channel: socket.socket, server: subprocess.Popen[bytes]) -> None:
    channel.close()
    server.kill()
    server.wait()
    _watch(server.pid, False)


class _Server:
    """The supervisor's side of `fork_server`. It lasts as long as this process, or its settings."""

    def __init__(self, settings: object) -> None:
        self.settings, self.preloaded = settings, set[str]()
        self._channel, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            self.process = subprocess.Popen(
                _command(sys.executable, "fork_server"), stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment(1),
                start_new_session=True,
            )  # fmt: skip
        _watch(self.process.pid, True)
        weakref.finalize(self, _dismiss, self._channel, self.process).atexit = False

    def tell(self, action: str, subject: object, descriptors: tuple[int, ...] = ()) -> None:
        socket.send_fds(self._channel, [json.dumps([action, subject]).encode()], descriptors)

    def ask(self, action: str, subject: object, descriptors: tuple[int, ...] = ()) -> int:
        with _lock:
            try:
                self.tell(action, subject, descriptors)
                return int(self._channel.recv(64))
            except BaseException as error:
                self.settings = None  # an answer may be outstanding, so it is not asked again
                if isinstance(error, OSError | ValueError):
                    raise OSError("the process that starts workers has ended") from None
                raise


_servers: list[_Server] = []  # the current one


def _server() -> _Server:
    variables = environment(1)
    settings = os.getpid(), sorted(v for v in variables.items() if v[0].startswith(_READ_AT_START))
    with _lock:
        is_running = bool(_servers) and _servers[0].process.poll() is None
        if not is_running or _servers[0].settings != settings:
            _servers[:] = [_Server(settings)]
        return _servers[0]


def warm_up() -> None:
    """Start the server now, since workers are likely to be needed."""
    if forks():
        _server()


def preload(references: list[str]) -> None:
    """Have the server import these solvers of ours, so that later workers share the import."""
    if not forks():
        return
    with _lock:
        for reference in references:
            if reference not in (server := _server()).preloaded:
                server.preloaded.add(reference)
                server.tell("preload", reference)


class _Forked:
    def __init__(self) -> None:
        self._server = _server()
        (their_requests, requests), (replies, their_replies) = os.pipe(), os.pipe()
        self.requests, self.replies = open(requests, "wb"), open(replies, "rb")  # noqa: SIM115
        try:
            self.pid = self._server.ask("fork", None, (their_requests, their_replies, 2))
        finally:
            os.close(their_requests)
            os.close(their_replies)
        _watch(self.pid, True)

    def end(self, wait: bool = True) -> int:
        guard.kill_family(self.pid)
        _watch(self.pid, False)
        with contextlib.suppress(OSError):
            if wait and self._server.settings is not None:
                return self._server.ask("reap", self.pid)
            self._server.tell("forget", self.pid)
        return 0


def launch(python: str, threads: int) -> Process:
    """A new worker, in this interpreter unless `python` names another."""
    return _Forked() if forks() and not python else _Spawned(python or sys.executable, threads)
