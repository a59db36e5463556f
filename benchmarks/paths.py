"""`lasso_path` over 100 values of λ, and `lars_path`, against the peers' paths."""

import importlib.util
import json
import math
import statistics
import sys
import time
import warnings

import numpy as np
from scipy import sparse
from sklearn import linear_model

import sparsebench as sb
from benchmarks.common import in_numpy_1, lasso_datasets, note, race, show, versus
from benchmarks.configs import lasso_peers
from sparsebench.report.table import duration

warnings.simplefilter("ignore")


def celer_path(A, y, lams, tol):
    import celer

    return celer.celer_path(A, y, "lasso", alphas=lams / len(y), tol=tol, prune=True, max_iter=100)[
        1
    ].T


def sklearn_path(A, y, lams, tol):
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


def spams_path(A, y, lams, tol):
    """SPAMS gives knots without their λ, which one active column's correlation recovers."""
    knots = spams_knots(A, y, lams[-1])
    used = np.flatnonzero(knots.any(axis=0))
    block, values = A[:, used], knots[:, used]
    at = np.abs(y @ block - values @ (block.T @ block)).max(axis=1)
    X = np.zeros((len(lams), A.shape[1]))
    for j, column in zip(used, values.T, strict=True):
        X[:, j] = np.interp(-lams, -at, column)
    return X


def ours(A, y, lams, tol):
    return sb.lasso_path(A, y, lams, tol=tol).x


PEERS = {
    "scikit-learn": ("sklearn", sklearn_path),
    "glmnet": ("glmnet", lasso_peers.glmnet_path),
    "SPAMS": ("spams", spams_path),
    "Celer": ("celer", celer_path),
}


def loosest(path, A, y, lams, best, give_up):
    """The call at the loosest tolerance that is within 1e-8 at every λ, and its time."""
    for exponent in range(3, 17):
        start = time.perf_counter()
        X = path(A, y, lams, 10.0**-exponent)
        seconds = time.perf_counter() - start
        if len(X) == len(lams):
            objectives = 0.5 * ((A @ X.T - y[:, None]) ** 2).sum(axis=0) + lams * np.abs(X).sum(
                axis=1
            )
            if (objectives - best).max() <= 1e-8 * 0.5 * y @ y:
                return (lambda tol=10.0**-exponent: path(A, y, lams, tol)), seconds
        if seconds > give_up or path is spams_path:
            break
    return None, math.inf


def measure(peers):
    found = {}
    for dataset, _, A, y in lasso_datasets():
        lams = np.abs(A.T @ y).max() * np.geomspace(1, 0.01, 100)
        best = sb.lasso_path(A, y, lams, tol=1e-12).objective
        mine, seconds = loosest(ours, A, y, lams, best, math.inf)
        calls, heats = {}, {}
        for name, (module, path) in peers.items():
            if importlib.util.find_spec(module) and not (name == "SPAMS" and sparse.issparse(A)):
                give_up = min([30 * seconds, *heats.values()]) * 1.5
                calls[name], heats[name] = loosest(path, A, y, lams, best, give_up)
        note(dataset, heats)
        if (fastest := min(heats.values(), default=math.inf)) < math.inf:
            finalists = {name: calls[name] for name in heats if heats[name] < 1.5 * fastest}
            times = race({"": mine, **finalists})
            found[dataset] = times.pop(""), min(times.values()), min(times, key=times.get)
    return found


def lars_rows():
    for dataset, _, A, y in lasso_datasets("wide", "tall", "leukemia", "riboflavin", "mnist"):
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
    if "--adelie" in sys.argv:
        print(json.dumps(measure({"adelie": ("adelie", lasso_peers.adelie_path)})))
        return
    found = measure(PEERS)
    for key, other in in_numpy_1("benchmarks.paths").items():
        if key not in found or other[1] / other[0] < found[key][1] / found[key][0]:
            found[key] = other
    mean = statistics.geometric_mean(theirs / mine for mine, theirs, _ in found.values())
    rows = [
        [dataset, name, *versus(mine, theirs)] for dataset, (mine, theirs, name) in found.items()
    ]
    columns = ["data", "fastest peer", "ours", "its time", "ratio"]
    show("A path of 100 λ down to 0.01", columns, rows, f"Geometric mean {mean:.1f}.")
    columns = ["data", "ours", "scikit-learn", "ratio", "SPAMS", "ratio"]
    show("Every knot down to 0.01", columns, list(lars_rows()))


if __name__ == "__main__":
    main()
