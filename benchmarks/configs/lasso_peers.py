"""Lasso solvers as their users call them: once, cold, at a tolerance of 10^-budget."""

import os
import warnings

import numpy as np
from scipy import sparse

import sparsebench as sb
from sparsebench.problems.regression.peers import fit, writable

ladder = sb.restarts(growth=1)


def threads():
    return int(os.environ["OMP_NUM_THREADS"])


def dense(problem):
    """For peers that need a dense matrix; the conversion is on their clock."""
    if not sparse.issparse(problem.A):
        return writable(problem.A)
    if problem.A.shape[1] > 5000:
        raise sb.Skip("needs dense data")
    return problem.A.toarray(order="F")


@ladder
def ours(problem, budget):
    return sb.lasso(problem.A, problem.y, problem.lam, tol=10.0**-budget).x


@sb.requires("celer")
@ladder
def celer(problem, budget):
    from celer import Lasso

    return fit(Lasso, problem, tol=10.0**-budget, max_iter=1000)


@sb.requires("skglm")
@ladder
def skglm(problem, budget):
    from skglm import Lasso

    return fit(Lasso, problem, tol=10.0**-budget * problem.lam / len(problem.y), max_iter=1000)


@sb.requires("sklearn.linear_model")
@ladder
def sklearn_cd(problem, budget):
    from sklearn.linear_model import Lasso

    return fit(Lasso, problem, tol=10.0**-budget, max_iter=10**6)


@sb.requires("sklearn.linear_model")
@ladder
def sklearn_gram(problem, budget):
    from sklearn.linear_model import Lasso

    if problem.A.shape[0] < problem.A.shape[1]:
        raise sb.Skip("a Gram matrix is for tall data")
    problem_A, problem.A = problem.A, dense(problem)
    try:
        return fit(Lasso, problem, tol=10.0**-budget, max_iter=10**6, precompute=True)
    finally:
        problem.A = problem_A


@sb.requires("sklearn.linear_model")
def sklearn_lars(problem):
    from sklearn.linear_model import lars_path

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield lars_path(
            dense(problem), problem.y, Gram="auto", alpha_min=problem.lam / len(problem.y),
            method="lasso", max_iter=10**6, return_path=False,
        )[2]  # fmt: skip


@sb.requires("spams")
def spams(problem):
    import spams

    y = np.asfortranarray(problem.y[:, None].copy())
    x = spams.lasso(y, D=dense(problem), lambda1=problem.lam, mode=2, numThreads=threads())
    yield x.toarray().ravel()


def glmnet_path(A, y, lams, tol):
    from glmnet import ElasticNet

    model = ElasticNet(
        alpha=1, lambda_path=np.asarray(lams) / len(y), standardize=False, fit_intercept=False,
        n_splits=0, tol=tol, max_iter=10**7,
    )  # fmt: skip
    return np.reshape(model.fit(writable(A), writable(y)).coef_path_, (A.shape[1], -1)).T


@sb.requires("glmnet")
@ladder
def glmnet(problem, budget):
    return glmnet_path(problem.A, problem.y, [problem.lam], 10.0**-budget)[-1]


def adelie_path(A, y, lams, tol):
    import adelie as ad

    wrap = ad.matrix.sparse if sparse.issparse(A) else ad.matrix.dense
    state = ad.grpnet(
        wrap(writable(A), n_threads=threads()), ad.glm.gaussian(y.copy()),
        lmda_path=np.asarray(lams) / len(y), intercept=False, tol=tol, early_exit=False,
        progress_bar=False, n_threads=threads(), max_iters=10**7,
    )  # fmt: skip
    return state.betas.toarray()


@sb.requires("adelie")
@ladder
def adelie(problem, budget):
    return adelie_path(problem.A, problem.y, [problem.lam], 10.0**-budget)[-1]
