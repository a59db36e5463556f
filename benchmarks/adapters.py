"""Each peer's time to 1e-8 as an experiment reports it, against a direct call.

The direct call uses no code of ours, and gets the loosest tolerance that suffices.
"""

import json
import sys
import warnings

import celer
import numpy as np
import skglm
from scipy import sparse
from sklearn import linear_model

import sparsebench as sb
from benchmarks.common import LASSO_CONFIG, OUT, lasso_datasets, note, race, show
from sparsebench.report.collection import Collection, median
from sparsebench.report.table import duration

TARGET, ALLOWED = 1e-8, 0.25
TOLERANCES = 10 ** -np.arange(0.5, 16, 0.5)


def estimator(make, absolute=False, **settings):
    """A direct call of a scikit-learn style Lasso, as a function of the tolerance."""

    def call(A, y, lam, tol):
        alpha = lam / len(y)
        model = make(
            alpha=alpha, fit_intercept=False, tol=tol * alpha if absolute else tol, **settings
        )
        model.copy_X = False
        return model.fit(A, y).coef_

    return call


# Every adapter has a row here: its entry in a config, and the direct call.
LASSO = {
    "Celer": ({"celer": {}}, estimator(celer.Lasso, max_iter=1000)),
    "Celer, no pruning": (
        {"celer": {"prune": False}},
        estimator(celer.Lasso, max_iter=1000, prune=False),
    ),
    "skglm": ({"skglm": {}}, estimator(skglm.Lasso, absolute=True, max_iter=1000)),
    "scikit-learn": ({"sklearn": {}}, estimator(linear_model.Lasso, max_iter=10**6)),
    "scikit-learn Gram": (
        {"sklearn": {"precompute": True}},
        estimator(linear_model.Lasso, max_iter=10**6, precompute=True),
    ),
}
DIABETES = {"name": "diabetes", "builtin": "diabetes", "preprocess": "standardize"}


def cell(dataset, A, y, ratio, entry, direct):
    """The reported time and the direct one, each the median of alternating rounds."""
    settings = {"dataset": dataset, "lam_ratio": ratio, "solvers": [entry], "repeats": 5}
    settings["stop"] = {"suboptimality": TARGET}
    overrides = [f"{key}={json.dumps(value)}" for key, value in settings.items()]
    reported, timed = [], []
    for _ in range(3):
        results = sb.run(LASSO_CONFIG, out=OUT / "adapters", set=overrides, force=True, plot=False)
        (series,) = Collection([results]).cells[0].series.values()
        reported += series.times(TARGET)
        lam, optimum = (results.runs[0].values[name] for name in ("lambda", "optimum"))
        if not timed:
            for tol in TOLERANCES:
                x = direct(A, y, lam, tol)
                if 0.5 * np.sum((y - A @ x) ** 2) + lam * np.abs(x).sum() <= (1 + TARGET) * optimum:
                    break
        timed.append(race({"": lambda lam=lam, tol=tol: direct(A, y, lam, tol)}, 0.1)[""])
    return median(reported), median(timed)


def main():
    warnings.simplefilter("ignore")
    rows, ratios = [], []
    datasets = lasso_datasets("tall", "wide", "w8a", also=[DIABETES])
    for name, dataset, A, y in datasets:
        A, y = (A.copy() if sparse.issparse(A) else A.copy("F")), y.copy()
        for ratio in (0.1, 0.01):
            for peer, (entry, direct) in LASSO.items():
                if "Gram" in peer and (sparse.issparse(A) or A.shape[0] < A.shape[1]):
                    continue
                direct(A, y, np.abs(A.T @ y).max() / 2, 1e-6)  # compiled once, not by each run
                reported, timed = cell(dataset, A, y, ratio, entry, direct)
                ratios.append(reported / timed)
                rows.append(
                    [name, ratio, peer, duration(reported), duration(timed), f"{ratios[-1]:.2f}"]
                )
                note(*rows[-1])
    missed = sum(abs(ratio - 1) > ALLOWED for ratio in ratios)
    summary = f"From {min(ratios):.2f} to {max(ratios):.2f}; {missed} cells are not within 25%."
    show("Adapters", ["data", "λ ratio", "peer", "reported", "direct", "ratio"], rows, summary)
    return missed


if __name__ == "__main__":
    sys.exit(bool(main()))
