"""The Lasso with an intercept, as a weighted elastic net, and as non-negative least squares."""

import importlib.util
import statistics

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

import sparsebench as sb
from benchmarks import contest, lasso
from benchmarks.common import lasso_datasets, race, show, versus
from benchmarks.configs import lasso_peers
from sparsebench.core.arrays import column_norms
from sparsebench.problems.regression import peers
from sparsebench.problems.regression.problem import plain_lasso

RATIOS = 0.1, 0.01
RIDGE = 0.01  # of the mean squared norm of a column


def elastic_net(A):
    rng, (n, p) = np.random.default_rng(0), A.shape
    return {
        "weights": rng.uniform(0.5, 1.5, n),
        "penalty_weights": rng.uniform(0.5, 1.5, p),
        "l2": RIDGE * np.mean(column_norms(A) ** 2),
    }


def elastic_net_peers(problem, with_adelie):
    """No peer has our objective: those with penalty weights put them on the ridge term too.

    With the columns multiplied by f, factors of f² give it. That matrix, which also takes in the
    row weights, is made for them off the clock.
    """
    f, roots, lam, l2 = problem.penalty_weights, np.sqrt(problem.weights), problem.lam, problem.l2
    if sparse.issparse(problem.A):
        A = (sparse.diags(roots) @ problem.A @ sparse.diags(f)).tocsc()
    else:
        A = np.asfortranarray(problem.A * f * roots[:, None])
    folded = plain_lasso(A, roots * problem.y, lam, problem.tol)

    def by_path(path):
        return lambda budget: f * path(folded, [lam], 10.0**-budget, l2, f**2)[-1]

    def celer(budget):
        from celer import ElasticNet

        settings = {"tol": 10.0**-budget, "weights": f**2, "max_iter": 1000, "fit_intercept": False}
        return f * peers.fit(
            ElasticNet((lam + l2) / len(roots), lam / (lam + l2), **settings), folded
        )

    if with_adelie:
        return {"adelie": by_path(lasso_peers.adelie_path)}
    has_glmnet = importlib.util.find_spec("glmnet")
    return {"Celer": celer, **({"glmnet": by_path(lasso_peers.glmnet_path)} if has_glmnet else {})}


def cells(with_adelie):
    solvers = lasso.ADELIE if with_adelie else lasso.PEERS
    lasso.warm_up(solvers, intercept=True)
    for name, A, y in lasso_datasets():
        for ratio in RATIOS:
            problem = contest.posed(A, y, ratio, intercept=True)
            yield contest.cell_for(("intercept", name, ratio), problem, lasso_peers.ours, solvers)
            problem = contest.posed(A, y, ratio, **elastic_net(A))
            cell = contest.cell_for(("net", name, ratio), problem, lasso_peers.ours, {})
            yield cell._replace(peers=elastic_net_peers(problem, with_adelie))


def against_the_plain_solve():
    rows, ratios = [], {"intercept": [], "net": []}
    for name, A, y in lasso_datasets():
        for ratio in RATIOS:
            variants = {"plain": {}, "intercept": {"intercept": True}, "net": elastic_net(A)}
            lams = {key: contest.posed(A, y, ratio, **given).lam for key, given in variants.items()}
            calls = {
                key: lambda A=A, y=y, lam=lams[key], given=given: sb.lasso(A, y, lam, **given)
                for key, given in variants.items()
            }
            times = race(calls, 0.4)
            rows.append([name, ratio, int(np.count_nonzero(calls["plain"]().x))])
            for key, found in ratios.items():
                found.append(times[key] / times["plain"])
                rows[-1] += [int(np.count_nonzero(calls[key]().x)), f"{found[-1]:.2f}"]
    means = [f"{statistics.geometric_mean(found):.2f}" for found in ratios.values()]
    columns = ["data", "λ ratio", "non-zeros", "with an intercept", "time", "elastic net", "time"]
    show("Time over the plain solve's", columns, rows, f"Geometric means {' and '.join(means)}.")


def non_negative():
    rng, rows = np.random.default_rng(11), []
    for kind, A in (
        ("normal", rng.standard_normal((2000, 500))),
        ("uniform", rng.random((2000, 500))),
    ):
        for share in 0.1, 0.5, 1.0:
            y = A @ (rng.random(500) * (rng.random(500) < share)) + rng.standard_normal(2000)
            calls = {
                "ours": lambda A=A, y=y: sb.lasso(A, y, 0, positive=True).objective,
                "nnls": lambda A=A, y=y: 0.5 * nnls(A, y)[1] ** 2,
            }
            assert calls["ours"]() <= (1 + contest.TARGET) * calls["nnls"]()
            rows.append([kind, share, *versus(*race(calls).values())])
    columns = ["entries", "share of x that is positive", "ours", "SciPy's nnls", "ratio"]
    show("Non-negative least squares, 2,000 × 500", columns, rows)


def main():
    outcomes, columns = contest.against_all("benchmarks.options", cells), ["data", "λ ratio"]
    contest.show_table("With an intercept", columns, outcomes, "intercept")
    contest.show_table("An elastic net with both kinds of weight", columns, outcomes, "net")
    against_the_plain_solve()
    non_negative()


if __name__ == "__main__":
    main()
