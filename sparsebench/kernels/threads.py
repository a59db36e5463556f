"""Share coarse jobs among as many threads as BLAS is allowed, in place of BLAS's own.

That also spreads the work between BLAS calls. And OpenBLAS's threads wait for each other by
spinning, so they stall badly while another pool, such as NumPy's, is still spinning on the cores.
"""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")

_WORTH_A_THREAD = 1e6  # nanoseconds of work; waking a thread can take a fifth of that


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    # Some packages, such as SCS, bring a BLAS of their own that was built without threads.
    loaded = ThreadpoolController().select(user_api="blas")
    threaded = [pool for pool in loaded.info() if pool.get("threading_layer") != "disabled"]
    return loaded.select(filepath=[pool["filepath"] for pool in threaded])


def _limit_this_thread() -> None:
    """MKL, and any BLAS built on OpenMP, keep a limit for each thread."""
    for library in _blas().lib_controllers:
        if library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp":
            library.set_num_threads(1)


@functools.cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "sparsebench", initializer=_limit_this_thread)


if hasattr(os, "register_at_fork"):  # a forked child has none of the threads
    os.register_at_fork(after_in_child=_helpers.cache_clear)


class _Loan(threading.local):
    threads = 1


_loan = _Loan()


@contextlib.contextmanager
def borrowed() -> Iterator[int]:
    """Hold BLAS to one thread, and give the number of jobs to run side by side in its place.

    OpenBLAS has one setting for the whole process, which two threads cannot safely change and
    restore. So only the main thread borrows; any other leaves the threading to BLAS.
    """
    counts = [1]
    if threading.current_thread() is threading.main_thread():
        counts = [library.num_threads for library in _blas().lib_controllers] or counts
    if min(counts) == 1:
        yield _loan.threads
        return
    with _blas().limit(limits=1):
        try:
            _loan.threads = min(counts)
            yield _loan.threads
        finally:
            _loan.threads = 1


def divide(
    job: Callable[[int, int], Result], start: int, stop: int, cost: float, power: int = 1
) -> list[Result]:
    """`share` a job among the borrowed threads, if its `cost` in nanoseconds is worth that."""
    if cost < _WORTH_A_THREAD or _loan.threads == 1:
        return [job(start, stop)]
    parts = min(_loan.threads, 1 + int(cost / _WORTH_A_THREAD))
    return share(job, split(start, stop, parts, power))


def share(job: Callable[[int, int], Result], bounds: Sequence[int]) -> list[Result]:
    """job(start, stop) for each pair of neighbouring bounds; this thread takes the first."""
    others = [_helpers().submit(job, *bounds[i : i + 2]) for i in range(1, len(bounds) - 1)]
    return [job(*bounds[:2]), *(other.result() for other in others)]


def split(start: int, stop: int, parts: int, power: int = 1) -> list[int]:
    """Bounds that divide the work evenly, when the work up to i grows as i ** power."""
    low, step = start**power, (stop**power - start**power) / parts
    inner = {round((low + step * part) ** (1 / power)) for part in range(1, parts)}
    return [start, *sorted(inner - {start, stop}), stop]
