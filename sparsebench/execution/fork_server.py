"""A clean process that imports the libraries once, and forks each worker from itself.

It runs no user's code and no solver, and never starts a thread, so forking it is safe. Requests come
on a socket, which is its standard input.
"""

import contextlib
import gc
import json
import os
import socket
import sys
import traceback

from sparsebench.core.imports import resolve
from sparsebench.core.solver import import_requirements
from sparsebench.execution import worker

LONGEST_REQUEST = 4096


def _preload(reference: str) -> None:
    """One of our own solvers, and the libraries that it needs."""
    with contextlib.suppress(Exception):  # the worker that needs it will say what is wrong
        import_requirements(resolve(reference))
        if "sparsebench.kernels.jit" in sys.modules:
            # Numba's first call builds tables that every worker would otherwise build again.
            resolve("sparsebench.kernels.jit:prepare")()


def _become_worker(requests: int, replies: int, errors: int) -> None:
    try:
        os.setsid()  # Ctrl-C goes to the supervisor alone, and one signal ends all descendants
        for source, target in ((requests, 0), (replies, 1), (errors, 2)):
            os.dup2(source, target)
            os.close(source)
        gc.freeze()  # a collection would visit, and so copy, every inherited object
        gc.enable()
        worker.main()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def main() -> None:
    gc.disable()  # imports make many objects and no garbage; collecting would add a tenth to them
    channel = socket.socket(fileno=0)
    while True:
        text, descriptors, _, _ = socket.recv_fds(channel, LONGEST_REQUEST, 3)
        if not text:
            os._exit(0)
        action, subject = json.loads(text)
        if action == "preload":
            _preload(subject)
        elif action == "reap":
            channel.send(str(os.waitstatus_to_exitcode(os.waitpid(subject, 0)[1])).encode())
        elif action == "forget":
            os.waitpid(subject, 0)
        else:
            if not (pid := os.fork()):
                channel.detach()
                _become_worker(*descriptors)
            for descriptor in descriptors:
                os.close(descriptor)
            channel.send(str(pid).encode())
