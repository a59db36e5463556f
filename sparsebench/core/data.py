"""A dataset, as problems get it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sparsebench.core.arrays import Array, Matrix, is_sparse, read_only
from sparsebench.core.errors import InputError


@dataclass(frozen=True)
class Data:
    """A dataset: a matrix with a row per sample or point, and what else is known.

    A has shape (n, p), dense or sparse. The target y has shape (n,), or (n, tasks). For synthetic
    data, `truth` is the x that made y, and `sigma` the standard deviation of its noise.
    """

    A: Matrix
    y: Array | None = None
    truth: Array | None = None
    sigma: float | None = None
    names: tuple[str, ...] = ()  # of A's columns, and then of y's
    groups: tuple[int, ...] = ()  # of A's columns, where a factor has several
    # Further columns. The key is a parameter, such as "sigma", if the dataset names its column;
    # and "sigma:error" if the problem's parameter names the column "error".
    aside: Mapping[str, Array] = field(default_factory=dict)
    test: "Data | None" = None  # rows that are held out, with the same columns
    named: Mapping[str, Array] = field(default_factory=dict)  # all of a benchopt dataset
    encoding: Any = None  # how its file was read, so that a test file can be read alike

    def protected(self) -> "Data":
        """The same data, read-only, as solvers get it."""
        y = None if self.y is None else read_only(self.y)
        return replace(self, A=read_only(self.A), y=y, test=self.test and self.test.protected())

    def value_of(self, parameter: str, given: Any) -> Any:
        """A parameter that has an entry per row: as `given`, from the column that it names, or from
        the one that the dataset names."""
        if given is None:
            return self.aside.get(parameter)
        return self.aside[f"{parameter}:{given}"] if isinstance(given, str) else given

    @property
    def size(self) -> int:
        """About how many bytes it takes."""
        own = 12 * self.A.nnz if is_sparse(self.A) else self.A.nbytes
        named = sum(array.nbytes for array in self.named.values())
        return int(own + named + (self.test.size if self.test else 0))

    @property
    def target(self) -> Array:
        assert self.y is not None, "datasets are checked against the kind of problem"
        if self.y.ndim > 1:
            raise InputError(
                f"this problem takes one target, but the dataset has {self.y.shape[1]}"
            )
        return self.y
