"""Random regressions with every option, and their objective and optimum found independently."""

import warnings

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

STORES = [np.asfortranarray, np.ascontiguousarray, sparse.csc_matrix]


def random_data(rng, n, p):
    A = rng.standard_normal((n, p)) + rng.uniform(-2, 2, p) + rng.standard_normal((n, 1))
    A *= (rng.random((n, p)) < 0.7) * 10 ** rng.uniform(-0.5, 0.5, p)
    return A, A[:, :3] @ rng.standard_normal(min(p, 3)) + 2 + rng.standard_normal(n)


def random_options(rng, n, p, groups=None, tasks=()):
    def sometimes(value, otherwise=None):
        return value if rng.random() < 0.5 else otherwise

    def weights(count, zeros):
        drawn = rng.uniform(0.2, 3, count)
        drawn[rng.permutation(count)[: sometimes(zeros, 0)]] = 0
        return sometimes(drawn)

    count = p if groups is None else len(set(groups))
    return {
        "groups": groups,
        "intercept": sometimes(True, False),
        "weights": weights(n, n // 5),
        "penalty_weights": weights(count, min(2 if groups is None else 1, count - 1)),
        "l2": sometimes(10 ** rng.uniform(-3, 1), 0.0),
        "positive": sometimes(True, False),
        "standardize": sometimes(True, False),
        "x0": sometimes(rng.standard_normal((p, *tasks)) * (rng.random((p, *tasks)) < 0.3)),
    }


def model(A, y, lam, x, b, options, logistic):
    """The objective as a cvxpy expression, of variables or of constants with a column per task."""
    (n, p), given = A.shape, options.get
    w = np.ones(n) if given("weights") is None else given("weights")
    labels = np.arange(p) if given("groups") is None else np.asarray(given("groups"))
    groups = [np.flatnonzero(labels == label) for label in dict.fromkeys(labels.tolist())]
    f = (
        [len(g) ** 0.5 for g in groups]
        if given("penalty_weights") is None
        else given("penalty_weights")
    )
    scales = np.ones(p)
    if given("standardize"):
        scales = np.sqrt(np.average((A - np.average(A, 0, w)) ** 2, 0, w))
        scales[scales < 1e-12] = 1
    scaled, Y = np.diag(scales) @ x, y.reshape(n, -1)
    fitted = A @ x + np.ones((n, 1)) @ b
    loss = 0.5 * cp.sum_squares(np.diag(np.sqrt(w)) @ (Y - fitted))
    if logistic:
        loss = cp.sum(w @ cp.logistic(-cp.multiply(Y, fitted)))
    norms = cp.norm(scaled, 2, axis=1)
    if len(groups) < p:
        norms = cp.hstack([cp.norm(scaled[g], "fro") for g in groups])
    return loss + lam * np.asarray(f) @ norms + 0.5 * given("l2", 0) * cp.sum_squares(scaled)


def objective(A, y, lam, x, b, options, logistic=False):
    x, b = cp.Constant(x.reshape(len(x), -1)), cp.Constant(np.reshape(b, (1, -1)))
    return model(A, y, lam, x, b, options, logistic).value


def optimum(A, y, lam, options, logistic=False):
    tasks = y.size // len(y)
    x = cp.Variable((A.shape[1], tasks), nonneg=bool(options.get("positive")))
    b = cp.Variable((1, tasks)) if options.get("intercept") else cp.Constant(np.zeros((1, tasks)))
    program = cp.Problem(cp.Minimize(model(A, y, lam, x, b, options, logistic)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            program.solve("CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
        except cp.SolverError:
            program.solve("SCS", eps=1e-9)
    best = np.maximum(x.value, 0) if options.get("positive") else x.value
    return objective(A, y, lam, best, b.value, options, logistic)


def assert_optimal(A, y, lam, x, b, reported, options, logistic=False):
    found = objective(A, y, lam, x, b, options, logistic)
    assert found == pytest.approx(reported, rel=1e-9, abs=1e-15)
    assert found <= optimum(A, y, lam, options, logistic) * (1 + 2e-8) + 1e-15
    assert not options.get("positive") or x.min() >= 0
