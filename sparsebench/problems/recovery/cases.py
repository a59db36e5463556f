"""The small, awkward recovery problems that `check_solver` tries."""

from collections.abc import Iterator

from sparsebench.core.kind import Case, Draw


def cases(draw: Draw) -> Iterator[Case]:
    yield "noisy", draw("sparse-signal", k=3), {}
    yield "noiseless", draw("sparse-signal", k=3, sigma=0), {}
