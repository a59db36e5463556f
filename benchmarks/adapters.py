"""Each peer's time to 1e-8 as an experiment reports it, against a direct call.

The direct call uses no code of ours, and gets the loosest tolerance that suffices.
"""

import json
import sys

import celer
import numpy as np
import skglm
from scipy import sparse
from sklearn import linear_model

import sparsebench as sb
from benchmarks import contest
from benchmarks.common import LASSO_CONFIG, OUT, lasso_entries, load, note, race, show
from sparsebench.problems.regression.losses import Logistic, Squared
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
        return model.fit(A, y).coef_.T

    return call


def classifier(make, **settings):
    def call(A, y, lam, tol):
        return (
            make(C=1 / lam, fit_intercept=False, tol=tol, max_iter=10**5, **settings)
            .fit(A, y)
            .coef_
        )

    return call


def celer_tasks(A, y, lam, tol):
    return celer.homotopy.mtl_path(A, y, alphas=[lam / len(y)], tol=tol, max_iter=1000)[1][
        :, :, 0
    ].T


# Every adapter has a row here: its entry in a config, and the direct call.
MANY = {"max_iter": 1000}
LASSO = {
    "Celer": ("celer", estimator(celer.Lasso, **MANY)),
    "Celer, no pruning": ({"celer": {"prune": False}}, estimator(celer.Lasso, prune=False, **MANY)),
    "skglm": ("skglm", estimator(skglm.Lasso, absolute=True, **MANY)),
    "scikit-learn": ("sklearn", estimator(linear_model.Lasso, max_iter=10**6)),
    "scikit-learn Gram": (
        {"sklearn": {"precompute": True}},
        estimator(linear_model.Lasso, max_iter=10**6, precompute=True),
    ),
}
BY_FIVES = {"groups": 5, "weights": np.full(100, 5**0.5), **MANY}
GROUPS = {
    "Celer": ("celer", estimator(celer.GroupLasso, **BY_FIVES)),
    "skglm": ("skglm", estimator(skglm.GroupLasso, absolute=True, **BY_FIVES)),
}
TASKS = {
    "Celer": ("celer", celer_tasks),
    "skglm": ("skglm", estimator(skglm.MultiTaskLasso, absolute=True, **MANY)),
    "scikit-learn": ("sklearn", estimator(linear_model.MultiTaskLasso, max_iter=10**6)),
}
BY_SKLEARN = {"l1_ratio": 1, "random_state": 0}
LOGISTIC = {
    "Celer": ("celer", classifier(celer.LogisticRegression)),
    "skglm": ("skglm", estimator(skglm.SparseLogisticRegression, absolute=True, **MANY)),
    "SAGA": ("sklearn", classifier(linear_model.LogisticRegression, solver="saga", **BY_SKLEARN)),
    "liblinear": (
        "liblinear",
        classifier(linear_model.LogisticRegression, solver="liblinear", **BY_SKLEARN),
    ),
}
DIABETES = {"name": "diabetes", "builtin": "diabetes", "preprocess": "standardize"}
SHAPE = {"n": 1000, "p": 500}
SUBJECTS = {
    "lasso": [({}, LASSO, entry) for entry in (DIABETES, *lasso_entries("tall", "wide", "w8a"))],
    "families": [
        ({"groups": 5}, GROUPS, {"synthetic": "grouped", **SHAPE}),
        ({}, TASKS, {"synthetic": "multitask", **SHAPE}),
        ({"problem": "logistic"}, LOGISTIC, {"synthetic": "two-classes", "n": 2000, "p": 100}),
    ],
}


def cell(settings, A, y, direct):
    """The reported time and the direct one, each the median of alternating rounds."""
    settings = {**settings, "repeats": 5, "stop": {"suboptimality": TARGET}}
    overrides = [f"{key}={json.dumps(value)}" for key, value in settings.items()]
    loss = Logistic if "problem" in settings else Squared
    problem = contest.posed(A, y, settings["lam_ratio"], loss, groups=settings.get("groups"))
    limit = (1 + TARGET) * problem.optimum().value
    for tol in TOLERANCES:
        if (
            problem.score(direct(A, y, problem.lam, tol).reshape(problem.shape))["objective"]
            <= limit
        ):
            break
    reported, timed = [], []
    for _ in range(3):
        results = sb.run(LASSO_CONFIG, out=OUT / "adapters", set=overrides, force=True, plot=False)
        (series,) = Collection([results]).cells[0].series.values()
        reported += series.times(TARGET)
        timed.append(race({"": lambda: direct(A, y, problem.lam, tol)}, 0.1)[""])
    return median(reported), median(timed)


def main(*subjects):
    rows, ratios = [], []
    for settings, adapters, dataset in (
        item for name in subjects or SUBJECTS for item in SUBJECTS[name]
    ):
        ((name, A, y),) = load([dataset])
        A, y = (A.copy() if sparse.issparse(A) else A.copy("F")), y.copy()
        for ratio in (0.1, 0.01):
            for peer, (entry, direct) in adapters.items():
                if "Gram" in peer and (sparse.issparse(A) or A.shape[0] < A.shape[1]):
                    continue
                given = {**settings, "dataset": dataset, "lam_ratio": ratio, "solvers": [entry]}
                reported, timed = cell(given, A, y, direct)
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
    sys.exit(bool(main(*sys.argv[1:])))
