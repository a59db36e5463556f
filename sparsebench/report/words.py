"""Keys and columns as a paper would name them."""

from typing import Any

from sparsebench.config.text import describe_value
from sparsebench.core.curve import LOGGED, METRIC

_NAMES = {
    "lam": "λ", "lambda": "λ", "lam_ratio": "λ/λmax", "lam_min_ratio": "least λ/λmax",
    "alpha": "α", "beta": "β", "gamma": "γ", "delta": "δ", "eps": "ε", "mu": "μ", "rho": "ρ",
    "sigma": "σ", "tau": "τ", "snr": "SNR", "l2": "ridge term",
    "seconds": "time (s)", "suboptimality": "relative suboptimality", "gap": "duality gap",
    "memory_mb": "added memory (MB)", "nonzeros": "non-zeros", "l2_error": "relative ℓ₂ error",
    "eps_plus": "ε₊", "eps_minus": "ε₋",
}  # fmt: skip
# An axis has room to say what a letter means.
_SIZES = {"dataset.n": "rows n", "dataset.p": "columns p", "dataset.k": "non-zeros k"}


def name_of(key: str) -> str:
    """Of a key of the grid, or a column of the traces."""
    name = key.rpartition(".")[2] if not key.startswith((LOGGED, METRIC)) else key.partition(".")[2]
    return _NAMES.get(name, name.replace("_", " "))


def axis_label(key: str) -> str:
    return _SIZES.get(key) or name_of(key)


def value_of(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else describe_value(value)


def setting(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return f"{'with' if value else 'without'} {name}"
    return f"{name} = {value_of(value)}"


def title_of(dataset: str, point: dict[str, Any], names: dict[str, str]) -> str:
    """`names` replace our own for some keys."""
    settings = (setting(names.get(key) or name_of(key), value) for key, value in point.items())
    return ", ".join([dataset, *settings])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
