"""The logistic, group and multitask Lasso, and their paths, against the fastest peer in each cell."""

import importlib.util
import os
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks import contest
from benchmarks.common import lasso_datasets, load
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


def generated(generator, n, p, **parameters):
    name = f"{n:,} × {p:,}" + (f", {parameters['tasks']} tasks" if "tasks" in parameters else "")
    return {"name": name, "synthetic": generator, "n": n, "p": p, **parameters}


def logistic_data():
    yield from lasso_datasets("leukemia", "w8a", "a9a", "news20")
    yield from load(
        [
            COLON,
            {"builtin": "digits", "label": [0, 2, 4, 6, 8], **STANDARD},
            generated("two-classes", 400, 6000),
            generated("two-classes", 15_000, 400),
        ]
    )


def group_data():
    """With the size of a group."""
    for entry, size in [
        ({"file": str(TABLES / "bardet.csv"), **STANDARD}, 5),
        (COLON, 10),
        ({"libsvm": "leukemia", **STANDARD}, 7),
        (generated("grouped", 400, 6000, size=10), 10),
        (generated("grouped", 1500, 1500, size=5, rho=0.8), 5),
        (generated("grouped", 15_000, 400, size=8), 8),
    ]:
        yield *next(load([entry])), size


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


def celer_group_path(problem, lams, tol):
    from celer import celer_path

    sizes, alphas = problem.penalty.widths().tolist(), lams / len(problem.y)
    settings = {
        "groups": sizes,
        "weights": problem.penalty_weights,
        "prune": True,
        "max_iter": 1000,
    }
    A, y = peers.writable(problem.A), problem.y.copy()
    return celer_path(A, y, "grouplasso", alphas=alphas, tol=tol, **settings)[1].T


def cells(with_adelie):
    logistic, squared = LOGISTIC_PEERS, SQUARED_PEERS
    logistic_paths = (
        {"glmnet": lasso_peers.glmnet_path} if importlib.util.find_spec("glmnet") else {}
    )
    group_paths = {"Celer": celer_group_path}
    if with_adelie:
        logistic = squared = {"adelie": lasso_peers.adelie}
        logistic_paths = group_paths = {"adelie": lasso_peers.adelie_path}
    warm_up(logistic, squared)

    def family(table, name, A, y, solvers, paths, loss=Squared, **options):
        for ratio in RATIOS:
            problem = contest.posed(A, y, ratio, loss, **options)
            yield contest.cell_for((table, name, ratio), problem, lasso_peers.ours, solvers)
        if paths:
            yield contest.path_cell(("paths", table, name), problem, lasso_peers.our_path, paths)

    for name, A, y in logistic_data():
        yield from family("logistic", name, A, y, logistic, logistic_paths, Logistic)
    for name, A, y, size in group_data():
        yield from family("groups", name, A, y, squared, group_paths, groups=size)
    for name, A, y in task_data():
        yield from family("tasks", name, A, y, squared, {})


def main():
    outcomes, columns = contest.against_all("benchmarks.families", cells), ["data", "λ ratio"]
    contest.show_table("Logistic", columns, outcomes, "logistic")
    contest.show_table("Groups", columns, outcomes, "groups")
    contest.show_table("Several tasks", columns, outcomes, "tasks")
    contest.show_table("Paths of 100 λ down to 0.01", ["problem", "data"], outcomes, "paths")


if __name__ == "__main__":
    main()
