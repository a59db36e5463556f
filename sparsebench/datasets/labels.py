"""Set some classes against the rest."""

from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, as_vector
from sparsebench.core.errors import InputError

Label = float | str | list[float | str]


def carries(labels: Array, label: Any, name: object) -> Array:
    """Which of the numeric `labels` are the chosen ones."""
    present = np.unique(labels)
    try:
        chosen = np.asarray(label, dtype=float)
        absent = np.setdiff1d(chosen, present).tolist()
    except ValueError:
        absent = [label]
    if absent:
        listed = ", ".join(f"{value:g}" for value in present[:20])
        raise InputError(f"{name}: no row has the label {absent[0]}; its labels include {listed}")
    return np.isin(labels, chosen)


def against_the_rest(y: Array, label: Any, name: object) -> Array:
    """+1 for the chosen labels and -1 for the rest; without a `label`, y as it is."""
    if label is None:
        return y
    return np.where(carries(as_vector(y, f"{name}: y"), label, name), 1.0, -1.0)
