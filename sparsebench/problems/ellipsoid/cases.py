"""The small, awkward clouds of points that `check_solver` tries."""

from collections.abc import Iterator

from sparsebench.core.kind import Case, Draw


def cases(draw: Draw) -> Iterator[Case]:
    yield "plane", draw("plane-cloud"), {}
    yield "four dimensions", draw("gaussian-cloud", m=200, d=4), {}
