"""The logistic, group and multitask Lasso against the fastest peer in each cell."""

import os
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks import contest
from benchmarks.common import generated, lasso_entries, load
from benchmarks.configs import lasso_peers
from sparsebench.problems.regression import logistic_peers, peers
from sparsebench.problems.regression.losses import Logistic, Squared

RATIOS = 0.1, 0.01
TABLES = Path(os.environ["SPARSEBENCH_DATA"]).parent / "tables"
STANDARD = {"preprocess": "standardize"}
COLON = {"libsvm": "colon-cancer", **STANDARD}
LOGISTIC_PEERS = {
    "skglm": logistic_peers.skglm,
    "liblinear": logistic_peers.liblinear,
    "Celer": logistic_peers.celer,
    "glmnet": lasso_peers.glmnet,
}
SQUARED_PEERS = {"skglm": peers.skglm, "Celer": peers.celer, "scikit-learn": peers.sklearn}
GROUPED = [  # with the size of a group
    ({"file": str(TABLES / "bardet.csv"), **STANDARD}, 5),
    (COLON, 10),
    ({"libsvm": "leukemia", **STANDARD}, 7),
    (generated("grouped", 400, 6000, size=10), 10),
    (generated("grouped", 1500, 1500, size=5, rho=0.8), 5),
    (generated("grouped", 15_000, 400, size=8), 8),
]


def logistic_entries():
    return [
        *lasso_entries("leukemia", "w8a", "a9a", "news20"),
        COLON,
        {"builtin": "digits", "label": [0, 2, 4, 6, 8], **STANDARD},
        generated("two-classes", 400, 6000),
        generated("two-classes", 15_000, 400),
    ]


def task_data():
    table = np.genfromtxt(TABLES / "yeast-cell-cycle.csv", delimiter=",", names=True)
    columns = {name: table[name] - table[name].mean() for name in table.dtype.names}
    Y = np.column_stack([columns.pop(name) for name in list(columns) if name.startswith("alpha")])
    yield "yeast cell cycle", np.asfortranarray(np.column_stack(list(columns.values()))), Y
    yield from load(
        [
            generated("multitask", 300, 1000, tasks=100, k=5),
            generated("multitask", 50, 1200, tasks=20, k=10),
            generated("multitask", 30, 1000, tasks=100, k=5),
            generated("multitask", 150, 4000, tasks=40, rho=0.9),
            generated("multitask", 4000, 250, tasks=12, rho=0.6),
        ]
    )


def warm_up(logistic, squared):
    rng = np.random.default_rng(0)
    A, Y = np.asfortranarray(rng.standard_normal((40, 10))), rng.standard_normal((40, 3))
    for stored in A, sparse.csc_matrix(A):
        contest.warm_up(logistic, contest.posed(stored, Y[:, 0] > 0, 0.1, Logistic))
    contest.warm_up(squared, contest.posed(A, Y[:, 0], 0.1, groups=2))
    contest.warm_up(squared, contest.posed(A, Y, 0.1))


def cells(with_adelie):
    logistic, squared = LOGISTIC_PEERS, SQUARED_PEERS
    if with_adelie:
        logistic = squared = {"adelie": lasso_peers.adelie}
    warm_up(logistic, squared)

    def family(table, name, A, y, solvers, loss=Squared, **options):
        for ratio in RATIOS:
            problem = contest.posed(A, y, ratio, loss, **options)
            yield contest.cell_for((table, name, ratio), problem, lasso_peers.ours, solvers)

    for name, A, y in load(logistic_entries()):
        yield from family("logistic", name, A, y, logistic, Logistic)
    for entry, size in GROUPED:
        yield from family("groups", *next(load([entry])), squared, groups=size)
    for name, A, y in task_data():
        yield from family("tasks", name, A, y, squared)


def main():
    outcomes, columns = contest.against_all("benchmarks.families", cells), ["data", "λ ratio"]
    contest.show_table("Logistic", columns, outcomes, "logistic")
    contest.show_table("Groups", columns, outcomes, "groups")
    contest.show_table("Several tasks", columns, outcomes, "tasks")


if __name__ == "__main__":
    main()
