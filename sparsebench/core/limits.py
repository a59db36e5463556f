"""Limits on input, each set above real use. docs/config.md lists them."""

import os

from sparsebench.core.errors import InputError, LimitError

GRID_POINTS = 100_000
TRIALS = 100_000
RUNS = 1_000_000
YAML_BYTES = 1_000_000
YAML_NODES = 500_000
YAML_DEPTH = 30
FEATURE_INDEX = 100_000_000

_DENSE = "SPARSEBENCH_MAX_DENSE_GB"
_TEXT = "SPARSEBENCH_MAX_TEXT_GB"
_DEFAULT_GB = {_DENSE: 4.0, _TEXT: 32.0}
# Data files shrink 3 to 100 times; only a file made to explode, or of one repeated line, does more.
_EXPANSION = 500
_ALWAYS_READ_BYTES = 256e6
_ALWAYS_ALLOWED_LENGTH, _LENGTH_PER_ENTRY = 5_000_000, 100  # of a sparse matrix


def _allowed_bytes(variable: str) -> float:
    try:
        return 1e9 * float(os.environ.get(variable, _DEFAULT_GB[variable]))
    except ValueError:
        raise InputError(f"{variable} must be a number of gigabytes") from None


def dense_fits(entries: float) -> bool:
    return 8 * entries <= _allowed_bytes(_DENSE)


def require_dense(entries: float, what: str, way_out: str) -> None:
    """Refuse to allocate `entries` doubles if that is past the limit."""
    if not dense_fits(entries):
        raise LimitError(
            f"{what} would need {8e-9 * entries:.3g} GB, past the limit of "
            f"{_allowed_bytes(_DENSE) / 1e9:g} GB for a dense array; {way_out}, or raise {_DENSE}"
        )


def require_text(size: int, size_on_disk: int, name: object) -> None:
    """Refuse a file if `size` bytes of content, from `size_on_disk` of it, are past a limit."""
    if size > _allowed_bytes(_TEXT):
        raise LimitError(
            f"{name}: its content is past the limit of {_allowed_bytes(_TEXT) / 1e9:g} GB; "
            f"use a part of it, or raise {_TEXT}"
        )
    if size > max(_ALWAYS_READ_BYTES, _EXPANSION * size_on_disk):
        raise LimitError(
            f"{name}: it expands past the limit of {_EXPANSION} times its size; "
            "decompress it first if that is intended"
        )


def require_sparse_shape(shape: tuple[int, int], entries: int, name: object) -> None:
    """Every row and column costs time and memory, even if it is empty."""
    if max(shape) > max(_ALWAYS_ALLOWED_LENGTH, _LENGTH_PER_ENTRY * entries):
        raise LimitError(
            f"{name}: {shape[0]:,} × {shape[1]:,} for {entries:,} entries is past the limit of "
            f"{_LENGTH_PER_ENTRY} rows or columns for each; renumber the features that occur"
        )
