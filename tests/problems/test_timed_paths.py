"""A whole path as the thing that is timed."""

import numpy as np
import pytest
from sklearn import linear_model

import sparsebench as sb
from sparsebench.config import registry
from sparsebench.core.imports import resolve
from sparsebench.testing import check_solver
from tests.helpers import write

SOLVERS = [
    (problem, solver)
    for problem in ("lasso-path", "logistic-path")
    for solver in registry.kinds()[problem].solvers
]


@pytest.mark.parametrize(("problem", "solver"), SOLVERS)
def test_each_solver_keeps_the_contract(problem, solver):
    check_solver(resolve(registry.kinds()[problem].solvers[solver]), problem)


def test_the_worst_lambda_counts(run, here):
    rng = np.random.default_rng(0)
    A, y = rng.standard_normal((30, 50)), rng.standard_normal(30)
    np.savez(here / "d.npz", A=A, y=y)
    write(
        here / "s.py",
        """
        import sparsebench

        def lazy(problem):
            X = sparsebench.lasso_path(problem.A, problem.y, problem.lams, tol=1e-12).x
            X[-1] = X[-2]
            yield X
        """,
    )
    config = {"problem": "lasso-path", "dataset": {"file": "d.npz"}, "lams": [0.5, 8, 2]}
    results = run(
        {**config, "solvers": ["working-set", "sklearn", "celer", "s.py:lazy"]}, plot=True
    )
    X = linear_model.lasso_path(A, y, alphas=np.array([8, 2, 0.5]) / 30, tol=1e-14, max_iter=10**5)[
        1
    ].T
    np.testing.assert_allclose(results.solutions[:3], [X] * 3, atol=1e-3)
    assert list(results.summary.status) == ["converged"] * 3 + ["stalled"]
    lazy, best = (0.5 * np.sum((y - A @ x) ** 2) + 0.5 * np.abs(x).sum() for x in X[1:])
    assert results.summary.suboptimality[3] == pytest.approx(lazy / best - 1, rel=1e-5)
    assert (results.folder / "figures/path.png").exists()
    assert sb.compare(run(results.config, out="b"), baseline=results).ok


def test_the_default_grid_is_the_librarys(run, here):
    rng = np.random.default_rng(0)
    A, y = rng.standard_normal((60, 8)), np.sign(rng.standard_normal(60))
    np.savez(here / "d.npz", A=A, y=y)
    results = run({"problem": "logistic-path", "dataset": {"file": "d.npz"}, "intercept": True})
    expected = sb.logistic_path(A, y, intercept=True)
    np.testing.assert_allclose(results.runs[0].exhibit("lams"), expected.lams)
    np.testing.assert_allclose(results.solutions[0], expected.x, atol=1e-4)
