"""`lasso_path` over 100 values of λ, and `lars_path`, against the peers' paths."""

import importlib.util

import numpy as np
from scipy import sparse
from sklearn import linear_model

import sparsebench as sb
from benchmarks import contest
from benchmarks.common import lasso_datasets, race, show, versus
from benchmarks.configs import lasso_peers
from sparsebench.problems.regression.peers import writable
from sparsebench.report.table import duration


def celer_path(problem, lams, tol):
    import celer

    A, y = writable(problem.A), problem.y.copy()
    return celer.celer_path(A, y, "lasso", alphas=lams / len(y), tol=tol, prune=True, max_iter=100)[
        1
    ].T


def sklearn_path(problem, lams, tol):
    A, y = writable(problem.A), problem.y.copy()
    A = A.toarray(order="F") if sparse.issparse(A) and A.shape[1] < 1000 else A
    return linear_model.lasso_path(
        A, y, alphas=lams / len(y), tol=tol, max_iter=10**5, copy_X=False
    )[1].T


def spams_knots(A, y, lam):
    import spams

    signal = np.asfortranarray(y[:, None])
    most = 3 * min(A.shape) + 50
    path = spams.lasso(
        signal, D=A, lambda1=lam, mode=2, numThreads=1, return_reg_path=True, max_length_path=most
    )[1]
    return path[:, : np.flatnonzero(path.any(axis=0))[-1] + 1].T


def spams_path(problem, lams, tol):
    """SPAMS gives knots without their λ, which one active column's correlation recovers."""
    if sparse.issparse(problem.A):
        raise sb.Skip("needs dense data")
    A, y = writable(problem.A), problem.y.copy()
    knots = spams_knots(A, y, lams[-1])
    used = np.flatnonzero(knots.any(axis=0))
    block, values = A[:, used], knots[:, used]
    at = np.abs(y @ block - values @ (block.T @ block)).max(axis=1)
    X = np.zeros((len(lams), A.shape[1]))
    for j, column in zip(used, values.T, strict=True):
        X[:, j] = np.interp(-lams, -at, column)
    return X


PEERS = {
    "scikit-learn": ("sklearn", sklearn_path),
    "glmnet": ("glmnet", lasso_peers.glmnet_path),
    "SPAMS": ("spams", spams_path),
    "Celer": ("celer", celer_path),
}


def cells(with_adelie):
    known = {"adelie": ("adelie", lasso_peers.adelie_path)} if with_adelie else PEERS
    paths = {
        name: path for name, (module, path) in known.items() if importlib.util.find_spec(module)
    }
    for name, A, y in lasso_datasets():
        yield contest.path_cell(("", name), contest.posed(A, y, 1), lasso_peers.our_path, paths)


def lars_rows():
    for dataset, A, y in lasso_datasets("wide", "tall", "leukemia", "riboflavin", "mnist"):
        lam = 0.01 * np.abs(A.T @ y).max()
        calls = {
            "ours": lambda A=A, y=y, lam=lam: sb.lars_path(A, y, lam_min=lam),
            "sklearn": lambda A=A, y=y, lam=lam: linear_model.lars_path(
                A, y, Gram="auto", alpha_min=lam / len(y), method="lasso", max_iter=10**5
            ),
        }
        if importlib.util.find_spec("spams"):
            calls["spams"] = lambda A=A, y=y, lam=lam: spams_knots(A, y, lam)
        times = race(calls)
        spams = versus(times["ours"], times["spams"])[1:] if "spams" in times else ["", ""]
        yield [
            dataset,
            duration(times["ours"]),
            *versus(times["ours"], times["sklearn"])[1:],
            *spams,
        ]


def main():
    outcomes = contest.against_all("benchmarks.paths", cells)
    contest.show_table("A path of 100 λ down to 0.01", ["data"], outcomes, "")
    columns = ["data", "ours", "scikit-learn", "ratio", "SPAMS", "ratio"]
    show("Every knot down to 0.01", columns, list(lars_rows()))


if __name__ == "__main__":
    main()
