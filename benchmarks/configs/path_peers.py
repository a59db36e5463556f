"""Plug-ins for `lasso-path` and `logistic-path`: the path functions that have no built-in adapter."""

import numpy as np
from lasso_peers import adelie_path, glmnet_path, ladder, spams_knots
from scipy import sparse

import sparsebench as sb
from sparsebench.problems.regression.peers import writable


def completed(X, problem):
    """A peer that gives up early is left with zeros for the remaining values of λ."""
    return np.vstack([X, np.zeros((len(problem.lams) - len(X), X.shape[1]))])


@sb.requires("glmnet")
@ladder
def glmnet(problem, budget):
    return completed(glmnet_path(problem.single, problem.lams, 10.0**-budget), problem)


@sb.requires("adelie")
@sb.supports("groups")
@ladder
def adelie(problem, budget):
    return completed(adelie_path(problem.single, problem.lams, 10.0**-budget), problem)


@sb.requires("spams")
def spams(problem):
    """SPAMS gives knots without their λ, which one active column's correlation recovers."""
    if sparse.issparse(problem.A):
        raise sb.Skip("needs dense data")
    A, y, lams = writable(problem.A), problem.y.copy(), problem.lams
    knots = spams_knots(A, y, lams[-1])
    used = np.flatnonzero(knots.any(axis=0))
    block, values = A[:, used], knots[:, used]
    at = np.abs(y @ block - values @ (block.T @ block)).max(axis=1)
    X = np.zeros((len(lams), A.shape[1]))
    for j, column in zip(used, values.T, strict=True):
        X[:, j] = np.interp(-lams, -at, column)
    yield X
