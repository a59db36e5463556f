"""`sparsebench.lasso` against the fastest peer in each cell."""

import numpy as np
from scipy import sparse
from sklearn import datasets, preprocessing

from benchmarks import contest
from benchmarks.common import lasso_datasets, load
from benchmarks.configs import lasso_peers
from sparsebench.problems.regression import peers

RATIOS = 0.1, 0.01, 0.001
PEERS = {
    "skglm": peers.skglm,
    "Celer": peers.celer,
    "scikit-learn Gram": lasso_peers.sklearn_gram,
    "scikit-learn": peers.sklearn,
    "glmnet": lasso_peers.glmnet,
    "SPAMS": lasso_peers.spams,
    "scikit-learn LARS": lasso_peers.sklearn_lars,
}
ADELIE = {"adelie": lasso_peers.adelie}
# No constant of the solver was tuned on these.
HELD_OUT = [
    {"name": "250 × 12,000", "synthetic": "correlated", "n": 250, "p": 12_000, "rho": 0.8},
    {"name": "1,400 × 700", "synthetic": "correlated", "n": 1400, "p": 700, "rho": 0.9},
    {"name": "50,000 × 120", "synthetic": "correlated", "n": 50_000, "p": 120},
    {"name": "text", "synthetic": "sparse-text", "n": 6000, "p": 30_000, "density": 0.003},
    {"libsvm": "colon-cancer", "preprocess": "standardize"},
    {"libsvm": "w1a"},
]
WEAK_SPOTS = [
    {"name": "8,000 × 12", "synthetic": "correlated", "n": 8000, "p": 12, "k": 6},
    {"name": "900 × 1,300", "synthetic": "correlated", "n": 900, "p": 1300},
]


def polynomial():
    """The breast-cancer features with all their products: 569 × 496."""
    A, y = datasets.load_breast_cancer(return_X_y=True)
    A = preprocessing.PolynomialFeatures(2).fit_transform(preprocessing.scale(A))
    return "polynomial", np.asfortranarray(preprocessing.scale(A)), y - y.mean()


def warm_up(solvers, **options):
    rng = np.random.default_rng(0)
    A, y = np.asfortranarray(rng.standard_normal((40, 10))), rng.standard_normal(40)
    for stored in A, sparse.csc_matrix(A):
        contest.warm_up(solvers, contest.posed(stored, y, 0.1, **options))


def cells(with_adelie):
    solvers = ADELIE if with_adelie else PEERS
    warm_up(solvers)
    tables = {
        "tuned": lasso_datasets(),
        "held out": load(HELD_OUT),
        "weak": [*load(WEAK_SPOTS), polynomial()],
    }
    for table, data in tables.items():
        for name, A, y in data:
            for ratio in RATIOS:
                problem = contest.posed(A, y, ratio)
                yield contest.cell_for((table, name, ratio), problem, lasso_peers.ours, solvers)


def main():
    outcomes, columns = contest.against_all("benchmarks.lasso", cells), ["data", "λ ratio"]
    contest.show_table("The Lasso", columns, outcomes, "tuned")
    contest.show_table("The Lasso on other shapes", columns, outcomes, "held out")
    contest.show_table("The Lasso where it has been weak", columns, outcomes, "weak")


if __name__ == "__main__":
    main()
