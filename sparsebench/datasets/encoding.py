"""How a file became a dataset. A test file must become one in the same way, whatever it holds."""

from typing import NamedTuple


class Source(NamedTuple):
    """A table's column."""

    name: str  # empty without a header
    position: int  # from 0
    levels: tuple[str, ...] = ()  # of a factor, or of a target of text


class TableEncoding(NamedTuple):
    features: list[Source]
    targets: list[Source]
    aside: dict[str, Source]
    width: int  # of the table
    positives: tuple[str, ...] = ()  # the target's levels that are +1


class LibsvmEncoding(NamedTuple):
    index_base: int
