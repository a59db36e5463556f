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


class _Loan:
    """BLAS's threads, borrowed by the first caller and given back by the last."""

    def __init__(self) -> None:
        self.lock, self.callers = threading.Lock(), 0
        self.counts: list[int] = []
        self.helpers = ThreadPoolExecutor(os.cpu_count(), "sparsebench")


_loan = _Loan()
if hasattr(os, "register_at_fork"):  # a forked child has none of the threads
    os.register_at_fork(after_in_child=lambda: _Loan.__init__(_loan))


@functools.cache
def _libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextlib.contextmanager
def borrowed() -> Iterator[int]:
    """Hold BLAS to one thread, and give the number that it was allowed."""
    with _loan.lock:
        if not _loan.callers:
            _loan.counts = [library.get_num_threads() for library in _libraries()]
            _set_counts([1] * len(_loan.counts))
        _loan.callers += 1
    try:
        yield min(_loan.counts, default=1)
    finally:
        with _loan.lock:
            _loan.callers -= 1
            if not _loan.callers:
                _set_counts(_loan.counts)


def _set_counts(counts: list[int]) -> None:
    for library, usual, count in zip(_libraries(), _loan.counts, counts, strict=True):
        if usual > 1:
            library.set_num_threads(count)


def share(job: Callable[[int, int], Result], bounds: Sequence[int]) -> list[Result]:
    """job(start, stop) for each pair of neighbouring bounds; this thread takes the first."""
    others = [_loan.helpers.submit(job, *bounds[i : i + 2]) for i in range(1, len(bounds) - 1)]
    return [job(*bounds[:2]), *(other.result() for other in others)]


def split(start: int, stop: int, parts: int, power: int = 1) -> list[int]:
    """Bounds that divide the work evenly, when the work up to i grows as i ** power."""
    if parts == 1:
        return [start, stop]
    low, step = start**power, (stop**power - start**power) / parts
    inner = {round((low + step * part) ** (1 / power)) for part in range(1, parts)}
    return [start, *sorted(inner - {start, stop}), stop]
