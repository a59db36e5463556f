"""Cross-validation with 5 folds and 100 values of λ, each library at its default tolerance.

All get the same folds and grid, fit an intercept, and end with a fit on all the rows. glmnet and
adelie get a plain loop over their paths, which is quicker than their own functions for this.
"""

import importlib.util
import os
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import linear_model, model_selection

from benchmarks import contest
from benchmarks.common import generated, load
from benchmarks.configs import lasso_peers
from sparsebench import estimators
from sparsebench.problems.regression.losses import Logistic, Squared
from sparsebench.problems.regression.options import Options, pose

DEFAULT_TOL = 1e-7  # glmnet's and adelie's
TABLES = Path(os.environ["SPARSEBENCH_DATA"]).parent / "tables"
STANDARD = {"preprocess": "standardize"}


SQUARED = [
    {"file": str(TABLES / "bardet.csv"), **STANDARD},
    {"file": str(TABLES / "glmnet-quickstart.csv"), **STANDARD},
    {"libsvm": "colon-cancer", **STANDARD},
    {"builtin": "digits", **STANDARD},
    {"libsvm": "a9a"},
    generated("correlated", 300, 8000, rho=0.7),
    generated("correlated", 1200, 900, rho=0.3),
    generated("correlated", 60_000, 150, rho=0.7),
    generated("correlated", 12_000, 700),
]
LOGISTIC = [
    {"file": str(TABLES / "saheart.csv"), **STANDARD},
    {"libsvm": "colon-cancer", **STANDARD},
    {"builtin": "breast-cancer", **STANDARD},
    {"libsvm": "a9a"},
    generated("two-classes", 300, 5000),
    generated("two-classes", 8000, 150),
]


def looping(path, problem, alphas, folds):
    """The held-out errors of a peer's `path`, and its fit at the best of them."""
    A, y, loss = problem.A, problem.y, type(problem.loss)
    errors = np.zeros(len(alphas))
    for train, test in folds:
        part = A[train].tocsc() if sparse.issparse(A) else A.T.take(train, axis=1).T
        posed = pose(part, y[train], loss, Options(intercept=True), 0.0)
        X, intercepts = path(posed, alphas * len(train), DEFAULT_TOL, with_intercepts=True)
        used = np.flatnonzero(X.any(axis=0))
        Z, wanted = A[test][:, used] @ X[:, used].T + intercepts, y[test, None]
        losses = np.log1p(np.exp(-wanted * Z)) if loss is Logistic else np.square(Z - wanted)
        errors[: len(X)] += losses.mean(axis=0)
    return path(problem, alphas[: max(errors.argmin(), 1) + 1] * len(y), DEFAULT_TOL)


def cell(name, A, y, loss, with_adelie):
    problem = contest.posed(A, y, 1, loss, intercept=True)
    n, p = A.shape
    alphas = problem.lam / n * np.geomspace(1, 0.01 if n < p else 0.001, 100)
    if loss is Logistic:
        folds = list(model_selection.StratifiedKFold(5).split(A, problem.y))
        ours = estimators.SparseLogisticRegressionCV(alphas=alphas, cv=folds)
        theirs = linear_model.LogisticRegressionCV(
            Cs=1 / (0.8 * n * alphas), l1_ratios=[1], solver="liblinear", cv=folds
        )
    else:
        folds = list(model_selection.KFold(5).split(A))
        ours = estimators.LassoCV(alphas=alphas, cv=folds)
        theirs = linear_model.LassoCV(alphas=alphas, cv=folds)
    paths = {"adelie": lasso_peers.adelie_path} if with_adelie else {}
    if not with_adelie and importlib.util.find_spec("glmnet"):
        paths["glmnet"] = lasso_peers.glmnet_path
    peers = {
        peer: lambda _, path=path: looping(path, problem, alphas, folds)
        for peer, path in paths.items()
    }
    if not with_adelie:
        peers["scikit-learn"] = lambda _: theirs.fit(A, problem.y)
    return contest.Cell(
        (loss.__name__, name), lambda _: ours.fit(A, problem.y), peers, lambda _: True
    )


def cells(with_adelie):
    for loss, entries in (Squared, SQUARED), (Logistic, LOGISTIC):
        for name, A, y in load(entries):
            yield cell(name, A, y, loss, with_adelie)


if __name__ == "__main__":
    outcomes = contest.against_all("benchmarks.validation", cells)
    contest.show_table("Cross-validating the Lasso", ["data"], outcomes, "Squared")
    contest.show_table("Cross-validating logistic regression", ["data"], outcomes, "Logistic")
