"""Tables of what the solvers found: chosen features, fitted parameters, and ellipsoids."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.core.curve import FAILURES
from sparsebench.report.collection import Collection
from sparsebench.report.table import Number, Table, number
from sparsebench.store.results import Run

_LEAST_CORRELATION = 0.1
_MOST_COMPONENTS = 10
_MOST_FEATURES, _MOST_CELLS = 20, 50


def answer_tables(collection: Collection) -> list[Table]:
    def table(name: str, title: str, *columns: str, note: str = "") -> Table:
        return Table(name, title, ["dataset", *collection.keys, "solver", *columns], note=note)

    fits = table("fits", "Fitted parameters", "parameter", "estimate", "standard error")
    goodness = table("goodness", "Goodness of fit", "χ²", "dof", "χ²/dof", "loss scale")
    correlations = table(
        "correlations", "Correlations of the estimates", "parameter", "with", "correlation",
        note=f"Those under {_LEAST_CORRELATION} in size are left out.",
    )  # fmt: skip
    ellipsoids = table("ellipsoids", "Enclosing ellipsoids", "quantity", "value", "vector")
    features = table("features", "Chosen features", "feature", "coefficient")
    for leading, run in _best_runs(collection):
        if len(collection.cells) <= _MOST_CELLS and {"nonzeros", "lambda"} <= run.values.keys():
            features.rows += ([*leading, *row] for row in _chosen_features(run))
        fits.rows += ([*leading, *row] for row in _estimates(run))
        if {"chi2", "dof"} <= run.values.keys():
            goodness.rows.append([*leading, *_goodness(run)])
            correlations.rows += ([*leading, *row] for row in _correlations(run))
        if "volume_bound" in run.values:
            ellipsoids.rows += ([*leading, *row] for row in _ellipsoid(run))
    return [features, fits, goodness, correlations, ellipsoids]


def _best_runs(collection: Collection) -> Iterator[tuple[list[object], Run]]:
    """Each cell's lowest objective, among the runs that converged if any did, and its labels."""
    for cell in collection.cells:
        run, label = min(
            ((series.runs[0], series.label) for series in cell.series.values()),
            key=lambda pair: (
                pair[0].status != "converged",
                pair[0].values.get("objective", math.inf),
            ),
        )
        if run.status not in FAILURES:
            label += "" if run.status == "converged" else f" ({run.status})"
            yield [*collection.identify(cell), label], run


def _chosen_features(run: Run) -> Iterator[list[object]]:
    """The largest coefficients of named features; with several tasks, their norms."""
    if not (names := run.feature_names) or (x := run.solution) is None:
        return
    x = x if x.ndim == 1 else np.linalg.norm(x, axis=1)
    if "fitted_intercept" in run.values:
        yield ["(intercept)", number(run.values["fitted_intercept"], ".6g")]
    chosen = np.argsort(-np.abs(x), kind="stable")[: np.count_nonzero(x)]
    for j in chosen[:_MOST_FEATURES]:
        yield [names[j], number(float(x[j]), ".6g")]
    if len(chosen) > _MOST_FEATURES:
        yield [f"({len(chosen) - _MOST_FEATURES:,} smaller ones)", number(None)]


def _estimates(run: Run) -> Iterator[list[object]]:
    for key, value in run.values.items():
        if key.startswith("fit."):
            name = key.removeprefix("fit.")
            error = run.values.get(f"stderr.{name}")
            # Enough digits to show the standard error's first three.
            digits = math.ceil(math.log10(abs(value) / error)) + 3 if value and error else 10
            estimate = Number(f"{value:.{min(max(digits, 7), 15)}g}", value)
            is_fixed = error == 0 and run.values.get("chi2")  # an exact fit has no errors either
            yield [name, estimate, Number("fixed", 0.0) if is_fixed else number(error)]


def _goodness(run: Run) -> list[Number]:
    chi2, dof = run.values["chi2"], run.values["dof"]
    reduced, scale = chi2 / dof if dof > 0 else None, run.values.get("loss_scale_used")
    return [number(chi2, ".6g"), number(dof, ".6g"), number(reduced, ".4g"), number(scale)]


def _correlations(run: Run) -> Iterator[list[object]]:
    covariance, names = run.exhibit("covariance"), run.exhibit("free")
    if covariance is None or names is None:
        return
    for i, j in itertools.combinations(range(len(names)), 2):
        spread = math.sqrt(covariance[i, i] * covariance[j, j])
        if abs(covariance[i, j]) > _LEAST_CORRELATION * spread:
            yield [str(names[i]), str(names[j]), number(covariance[i, j] / spread, "+.3f")]


def _vector(values: Array, style: str) -> str:
    shown = [format(value, style) for value in values[:_MOST_COMPONENTS]]
    rest = ", …" if len(values) > _MOST_COMPONENTS else ""
    return f"({', '.join(shown)}{rest})"


class Ellipsoid(NamedTuple):
    center: Array
    semi_axes: Array  # their lengths, longest first
    axes: Array  # their directions, a row each
    volume: float
    log_volume: float


def ellipsoid_of(run: Run) -> Ellipsoid | None:
    center, root = run.exhibit("center"), run.exhibit("root")
    if center is None or root is None:
        return None
    half = len(center) / 2
    log_volume = run.values["objective"] + half * math.log(math.pi) - math.lgamma(half + 1)
    with np.errstate(over="ignore"):
        volume = float(np.exp(log_volume))
    _, lengths, directions = np.linalg.svd(root)
    largest = np.take_along_axis(directions, np.abs(directions).argmax(axis=1)[:, None], axis=1)
    return Ellipsoid(center, lengths, np.sign(largest) * directions, volume, log_volume)


def _ellipsoid(run: Run) -> Iterator[list[object]]:
    if (found := ellipsoid_of(run)) is None:
        return
    center, lengths, directions, volume, log_volume = found
    text = f"{volume:.7g}" if 0 < volume < math.inf else f"exp({log_volume:.7g})"
    yield ["centre", number(None), _vector(center, ".10g")]
    yield ["volume", Number(text, volume), ""]
    for rank, (length, direction) in enumerate(zip(lengths, directions, strict=True), 1):
        yield [f"semi-axis {rank}", number(float(length), ".7g"), _vector(direction, "z.4f")]
