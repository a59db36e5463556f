"""Groups and tasks under the squared loss."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import sparsebench as sb
from sparsebench.datasets import synthetic
from tests.problems.regressions import STORES, assert_optimal, random_data, random_options

seeds = st.integers(0, 2**32)


def draw(seed):
    """Groups that are unequal and not contiguous, several tasks, or both."""
    rng = np.random.default_rng(seed)
    n, p, kind = rng.integers(6, 50), rng.integers(3, 40), rng.integers(3)
    A, y = random_data(rng, n, p)
    tasks = (rng.choice([2, 3, 6, 17]),) if kind else ()
    if tasks:
        y = y[:, None] * rng.standard_normal(tasks) + rng.standard_normal((n, *tasks))
    groups = None if kind == 1 else rng.integers(rng.integers(2, p), size=p)
    options = random_options(rng, n, p, groups, tasks)
    return rng, A, y, sb.lasso_path(A, y, **options), options


def relative_gap(A, y, lam, x, labels):
    def norms(values):
        return np.sqrt(np.bincount(labels, (values.reshape(len(labels), -1) ** 2).sum(axis=1)))

    r, f = y - A @ x, np.sqrt(np.bincount(labels))
    theta = r / max(1, (norms(A.T @ r) / f).max() / lam)
    primal = 0.5 * np.vdot(r, r) + lam * f @ norms(x)
    return (primal - np.vdot(theta, y - 0.5 * theta)) / primal


@given(seeds)
def test_random_combinations_agree_with_cvxpy(seed):
    rng, A, y, path, options = draw(seed)
    i = rng.integers(100)
    assert_optimal(A, y, path.lams[i], path.x[i], path.intercept[i], path.objective[i], options)
    for j, store in enumerate(STORES):
        result = sb.lasso(store(A), y, path.lams[i], **options)
        assert result.objective == pytest.approx(path.objective[i], rel=2e-8, abs=1e-15)
        if j == seed % 3:
            lam = path.lams[0] * rng.choice([0, 1e-4])
            result = sb.lasso(store(A), y, lam, **options)
            assert_optimal(A, y, lam, result.x, result.intercept, result.objective, options)


@pytest.mark.parametrize("solver", ["fista", "bilevel"])
@given(seeds)
def test_our_other_solvers_on_random_combinations(solver, seed):
    _, A, y, path, options = draw(seed)
    if path.lams[0] and not (solver == "bilevel" and options["positive"]):
        result = sb.lasso(STORES[seed % 3](A), y, path.lams[30], solver=solver, **options)
        assert result.objective == pytest.approx(path.objective[30], rel=2e-8)


@pytest.mark.parametrize(
    ("solver", "options"),
    [(name, {}) for name in ("celer", "skglm", "sklearn", "ista", "bilevel-gd")]
    + [("bilevel", {"screening": False, "form": form}) for form in ("p-by-p", "n-by-n")],
)
@pytest.mark.parametrize("tasks", [False, True])
@pytest.mark.parametrize("store", [np.asfortranarray, sparse.csc_matrix])
def test_peers_and_textbook_methods(solver, options, tasks, store):
    rng = np.random.default_rng(0)
    A, y = rng.standard_normal((30, 12)), rng.standard_normal((30, 3) if tasks else 30)
    labels = np.arange(12) if tasks else np.array([0, 1, 0, 2, 2, 1, 0, 3, 3, 3, 3, 2])
    try:
        x = sb.lasso(store(A), y, 2.0, groups=labels, solver=solver, **options).x
    except sb.Skip:
        assert solver == "sklearn" or (solver == "celer" and tasks and store is sparse.csc_matrix)
        return
    assert relative_gap(A, y, 2.0, x, labels) <= 1.01e-8


@pytest.mark.parametrize(
    ("n", "p", "size", "tasks", "rho"),
    [(60, 3000, 10, 1, 0.9), (3000, 200, 5, 1, 0.95), (500, 1500, 7, 1, 0.5), (20, 400, 50, 1, 0.5),
     (450, 1200, 300, 1, 0.5), (50, 1200, 1, 20, 0), (2000, 100, 1, 30, 0.9), (500, 900, 3, 4, 0.5)],
)  # fmt: skip
@pytest.mark.parametrize("ratio", [0.1, 0.003])
def test_every_regime(n, p, size, tasks, rho, ratio):
    data = synthetic.multitask(np.random.default_rng(0), n=n, p=p, tasks=tasks, rho=rho)
    A, y, labels = data.A.copy(), data.y.squeeze(), np.arange(p) // size
    A[:, 1], A[:, 2] = A[:, 0], 0  # rank-deficient
    if tasks > 1:
        y[:, 0] = 0
    lam = ratio * sb.lasso_path(A, y, groups=size, tol=1e9).lams[0]
    for stored in A, sparse.csc_matrix(A * (np.abs(A) > 1.5)):
        x = sb.lasso(stored, y, lam, groups=size).x
        assert relative_gap(stored, y, lam, x, labels) <= 1.01e-8
        assert tasks == 1 or not x[:, 0].any()


@pytest.mark.parametrize("tasks", [1, 4])
def test_bilevel_without_a_penalty_is_group_basis_pursuit(tasks):
    rng = np.random.default_rng(0)
    A, truth = rng.standard_normal((30, 80)), np.zeros((80, tasks))
    truth[8:16] = rng.standard_normal((8, tasks))
    x = sb.lasso(A, (A @ truth).squeeze(), 0, groups=4, solver="bilevel").x
    np.testing.assert_allclose(x, truth.squeeze(), atol=1e-6)


def test_labels_of_any_kind_take_their_weights_in_order_of_first_appearance():
    A, y = np.eye(4), np.array([3.0, 1.0, 4.0, 0.0])
    x = sb.lasso(A, y, 1.0, groups=["z", "a", "z", "a"], penalty_weights=[2.5, 0.5]).x
    assert x == pytest.approx([1.5, 0.5, 2, 0])
    assert sb.lasso(A, y, 1.0, groups=3).x[:3] == pytest.approx(y[:3] * (1 - (3 / 26) ** 0.5))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": 0}, "at least 1"),
        ({"groups": 1.5}, "whole number"),
        ({"groups": [1, 2]}, "label for each column of A, 4 in all"),
        ({"groups": [[0, 1], [2, 3]]}, "label for each column"),
        ({"groups": [[0], [1, 2, 3]]}, "flat list"),
        ({"groups": [1, np.nan, 2, 2]}, "NaN"),
        ({"groups": ["a", None, "b", "b"]}, "missing"),
        ({"groups": 2, "penalty_weights": [1, 1, 1, 1]}, "each group, 2 in all"),
    ],
)
def test_bad_groups(options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.lasso(np.eye(4), np.ones(4), 0.1, **options)


def test_tasks_in_a_config(run):
    dataset = {"synthetic": "multitask", "n": 20, "p": 30, "tasks": 4, "preprocess": "standardize"}
    config = {"problem": "lasso", "dataset": dataset, "lam_ratio": 0.2}
    results = run({**config, "solvers": ["working-set", "fista", "celer", "lars"]}, plot=True)
    assert list(results.summary.status) == ["converged"] * 3 + ["skipped"]
    assert sb.load(results.folder).solutions[1].shape == (30, 4)
    np.testing.assert_allclose(results.solutions[2], results.solutions[0], atol=1e-4)
    assert sb.plot(results, kinds=["solution", "trajectories"])
    with pytest.raises(sb.InputError, match="one target"):
        run({**config, "problem": "recovery", "solvers": ["lars"]})


def in_raw_units(seed, n, p):
    """Columns of very different sizes, with large means, and some that depend on others."""
    rng = np.random.default_rng(seed)
    A = (rng.standard_normal((n, p)) + 5) * (rng.random((n, p)) < rng.choice([0.05, 1], p))
    A[:, 1], A[:, 4] = A[:, 0], A[:, 2] + A[:, 3]
    y = A[:, :8] @ rng.standard_normal(8) + rng.standard_normal((2, n))
    return A * 10 ** rng.uniform(-2, 2, p), y.T.copy()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [(200, 12), (450, 90), (30, 100)])
@pytest.mark.parametrize("positive", [False, True])
def test_raw_units_and_a_small_penalty(seed, shape, positive):
    A, Y = in_raw_units(seed, *shape)
    for y, groups in (Y[:, 0], 4), (Y, 1), (Y, 3):
        options = {
            "groups": np.arange(shape[1]) // groups,
            "positive": positive,
            "intercept": seed > 0,
        }
        result = sb.lasso(A, y, 0.01, **options)
        assert result.objective <= sb.lasso(A, y, 0.011, **options).objective
    if shape[1] < 50:
        assert_optimal(A, y, 0.01, result.x, result.intercept, result.objective, options)


def test_an_unpenalised_group_that_is_nearly_dependent():
    rng = np.random.default_rng(0)
    A, y = rng.standard_normal((30, 100)), rng.standard_normal(30)
    tidy = sb.lasso(A, y, 0.01, groups=5, penalty_weights=np.arange(20) > 0)
    A[:, 1] = A[:, 0] + 1e-8 * A[:, 1]
    raw = sb.lasso(A, y, 0.01, groups=5, penalty_weights=np.arange(20) > 0)
    assert raw.x[5:] == pytest.approx(tidy.x[5:], abs=1e-5)


def test_one_row_with_several_tasks():
    assert sb.lasso([[1.0, 0.0]], [[3.0, 4.0]], 2.5).x == pytest.approx(
        np.array([[1.5, 2], [0, 0]])
    )


def test_repeated_rare_columns_in_single_precision():
    rng = np.random.default_rng(0)
    A = (rng.random((3000, 60)) < 0.004).astype(float).repeat(2, axis=1)
    Y, weights = rng.standard_normal((3000, 2)), np.arange(60) % 7 > 0
    result = sb.lasso(
        np.c_[A, A], Y, 0.1, groups=2, penalty_weights=np.tile(weights, 2), intercept=True
    )
    assert result.objective < 0.5 * np.sum(Y**2)
