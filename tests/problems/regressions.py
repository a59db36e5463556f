"""Random regressions with every option, and their objective and optimum found independently."""

import warnings

import cvxpy as cp
import numpy as np
from scipy import sparse

STORES = [np.asfortranarray, np.ascontiguousarray, sparse.csc_matrix]


def random_data(rng, n, p):
    A = rng.standard_normal((n, p)) + rng.uniform(-2, 2, p) + rng.standard_normal((n, 1))
    A *= (rng.random((n, p)) < 0.7) * 10 ** rng.uniform(-0.5, 0.5, p)
    return A, A[:, :3] @ rng.standard_normal(min(p, 3)) + 2 + rng.standard_normal(n)


def random_options(rng, n, p):
    def sometimes(value, otherwise=None):
        return value if rng.random() < 0.5 else otherwise

    def weights(count, zeros):
        drawn = rng.uniform(0.2, 3, count)
        drawn[rng.permutation(count)[: sometimes(zeros, 0)]] = 0
        return sometimes(drawn)

    return {
        "intercept": sometimes(True, False),
        "weights": weights(n, n // 5),
        "penalty_weights": weights(p, min(2, p - 1)),
        "l2": sometimes(10 ** rng.uniform(-3, 1), 0.0),
        "positive": sometimes(True, False),
        "standardize": sometimes(True, False),
        "x0": sometimes(rng.standard_normal(p) * (rng.random(p) < 0.3)),
    }


def model(A, y, lam, x, b, options):
    """The objective as a cvxpy expression, of variables or of constants."""
    (n, p), given = A.shape, options.get
    w = np.ones(n) if given("weights") is None else given("weights")
    f = np.ones(p) if given("penalty_weights") is None else given("penalty_weights")
    scales = np.ones(p)
    if given("standardize"):
        scales = np.sqrt(np.average((A - np.average(A, 0, w)) ** 2, 0, w))
        scales[scales < 1e-12] = 1
    scaled = cp.multiply(scales, x)
    loss = 0.5 * cp.sum_squares(cp.multiply(np.sqrt(w), y - A @ x - b))
    return loss + lam * f @ cp.abs(scaled) + 0.5 * given("l2", 0) * cp.sum_squares(scaled)


def objective(A, y, lam, x, b, options):
    return model(A, y, lam, cp.Constant(x), cp.Constant(b), options).value


def optimum(A, y, lam, options):
    x = cp.Variable(A.shape[1], nonneg=bool(options.get("positive")))
    b = cp.Variable() if options.get("intercept") else cp.Constant(0.0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cp.Problem(cp.Minimize(model(A, y, lam, x, b, options))).solve(
            "CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11
        )
    best = np.maximum(x.value, 0) if options.get("positive") else x.value
    return objective(A, y, lam, best, b.value, options)
