"""A finished run."""

from typing import NamedTuple


class Record(NamedTuple):
    """A finished run, ready to store."""

    key: str
    reusable: bool
    outcome: str  # JSON: status, reason, trace columns, and final values
    trace: bytes
    solution: bytes
    exhibits: bytes
    imports: str = ""  # JSON: digests of further files that the run turned out to depend on
