"""Regression solvers as their users call them: once, cold, at a tolerance of 10^-budget.

These are the ones that have no built-in adapter.
"""

import os
import warnings

import numpy as np
from scipy import sparse

import sparsebench as sb
from sparsebench.problems.regression import FEATURES
from sparsebench.problems.regression.losses import Logistic
from sparsebench.problems.regression.peers import fit, writable

ladder = sb.restarts(growth=1)


def threads():
    return int(os.environ["OMP_NUM_THREADS"])


def is_logistic(problem):
    return isinstance(problem.loss, Logistic)


def dense(problem):
    """For peers that need a dense matrix; the conversion is on their clock."""
    if not sparse.issparse(problem.A):
        return writable(problem.A)
    if problem.A.shape[1] > 5000:
        raise sb.Skip("needs dense data")
    return problem.A.toarray(order="F")


def centred(problem):
    """For peers that have no intercept; this too is on their clock."""
    A, y = dense(problem), problem.y
    return (A - A.mean(axis=0), y - y.mean()) if problem.intercept else (A, y)


def options_of(problem):
    return {name: getattr(problem, name) for name in problem.features() - {"tasks"}}


@sb.supports(*FEATURES)
@ladder
def ours(problem, budget):
    solve = sb.logistic if is_logistic(problem) else sb.lasso
    return solve(problem.A, problem.y, problem.lam, tol=10.0**-budget, **options_of(problem)).x


@sb.requires("sklearn.linear_model")
@sb.supports("intercept")
@ladder
def sklearn_gram(problem, budget):
    from sklearn.linear_model import Lasso

    if problem.A.shape[0] < problem.A.shape[1]:
        raise sb.Skip("a Gram matrix is for tall data")
    settings = {"tol": 10.0**-budget, "max_iter": 10**6, "precompute": True}
    model = Lasso(problem.lam / len(problem.y), fit_intercept=problem.intercept, **settings)
    problem_A, problem.A = problem.A, dense(problem)
    try:
        return fit(model, problem)
    finally:
        problem.A = problem_A


@sb.requires("sklearn.linear_model")
@sb.supports("intercept")
def sklearn_lars(problem):
    from sklearn.linear_model import lars_path

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield lars_path(
            *centred(problem), Gram="auto", alpha_min=problem.lam / len(problem.y),
            method="lasso", max_iter=10**6, return_path=False,
        )[2]  # fmt: skip


@sb.requires("spams")
@sb.supports("intercept")
def spams(problem):
    import spams

    A, y = centred(problem)
    y = np.asfortranarray(y[:, None].copy())
    yield spams.lasso(y, D=A, lambda1=problem.lam, mode=2, numThreads=threads()).toarray().ravel()


def spams_knots(A, y, lam):
    import spams

    signal = np.asfortranarray(y[:, None])
    most = 3 * min(A.shape) + 50
    path = spams.lasso(
        signal, D=A, lambda1=lam, mode=2, numThreads=1, return_reg_path=True, max_length_path=most
    )[1]
    return path[:, : np.flatnonzero(path.any(axis=0))[-1] + 1].T


def glmnet_path(problem, lams, tol, ridge=0.0, factors=None, with_intercepts=False):
    """glmnet's `factors` multiply the ridge term too, and it rescales them to a mean of 1."""
    from glmnet import ElasticNet, LogitNet

    A, y, lams = problem.A, problem.y, np.asarray(lams)
    # It divides y by its size, which changes the balance of the two penalties.
    ridge *= np.sqrt(np.mean(y**2))
    model = (LogitNet if is_logistic(problem) else ElasticNet)(
        alpha=lams[0] / (lams[0] + ridge),
        lambda_path=(lams + ridge) / len(y) * (1 if factors is None else factors.mean()),
        standardize=False, fit_intercept=problem.intercept, n_splits=0, tol=tol, max_iter=10**7,
    )  # fmt: skip
    model.fit(writable(A), writable(y), relative_penalties=factors)
    X = np.reshape(model.coef_path_, (A.shape[1], -1)).T
    return (X, np.ravel(model.intercept_path_)) if with_intercepts else X


@sb.requires("glmnet")
@sb.supports("intercept")
@ladder
def glmnet(problem, budget):
    return glmnet_path(problem, [problem.lam], 10.0**-budget)[-1]


def adelie_path(problem, lams, tol, ridge=0.0, factors=None, with_intercepts=False):
    """As for glmnet, `factors` multiply the ridge term too. Groups must be contiguous."""
    import adelie as ad

    A, y, lams = problem.A, problem.y.copy(), np.asarray(lams)
    if is_logistic(problem):
        loss, settings = ad.glm.binomial((y > 0) * 1.0), {"irls_tol": max(tol, 1e-13)}
    else:
        loss, settings = (ad.glm.gaussian if y.ndim == 1 else ad.glm.multigaussian)(y), {}
    if problem.groups is not None:
        settings["groups"], factors = (
            problem.penalty.everything.starts[:-1],
            problem.penalty_weights,
        )
    elif y.ndim > 1:
        factors = np.ones(A.shape[1])
    wrap = ad.matrix.sparse if sparse.issparse(A) else ad.matrix.dense
    state = ad.grpnet(
        wrap(writable(A), n_threads=threads()), loss, alpha=lams[0] / (lams[0] + ridge),
        penalty=factors, lmda_path=(lams + ridge) / y.size, intercept=problem.intercept, tol=tol,
        early_exit=False, progress_bar=False, n_threads=threads(), max_iters=10**7, **settings,
    )  # fmt: skip
    X = state.betas.toarray().reshape(-1, *problem.shape)
    return (X, state.intercepts) if with_intercepts else X


@sb.requires("adelie")
@sb.supports("intercept", "groups", "tasks")
@ladder
def adelie(problem, budget):
    path = adelie_path(problem, [problem.lam], 10.0**-budget)
    return path[-1] if len(path) else np.zeros(problem.shape)
