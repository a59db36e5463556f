"""Solve for several λ on one working set in one compiled call, and certify them with one product.

This is for the ℓ₁ penalty on every column. A *stop* is a row holding λ, l2, and the violation of the
optimality conditions that may remain there.
"""

from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array, read_only
from sparsebench.kernels import logistic_path
from sparsebench.kernels.descent import L1 as Terms
from sparsebench.problems.regression.certificate import certify_many
from sparsebench.problems.regression.compiled import DenseDesign
from sparsebench.problems.regression.evaluators import ByPasses
from sparsebench.problems.regression.subsolvers.quadratic import Quadratic
from sparsebench.problems.regression.working_set import WorkingSet


class Batch(NamedTuple):
    """Each has a row per stop. X is scaled, and is given over the working set."""

    X: Array
    intercepts: Array
    certificates: Array
    pressures: Array


def of_squared_loss(work: WorkingSet, stops: Array) -> Batch | None:
    """None if the set's Gram matrix was not definite."""
    problem, members = work.problem, work.members
    assert isinstance(work.subsolver, Quadratic)
    work.subsolver.hessian.cover(members.columns)
    X = work.subsolver.follow(members, work.x, work.evaluator.c[members.columns], stops)
    if X is None:
        work.evaluator.move(members, work.x)
        return None
    losses, C = work.evaluator.visit(members, X)
    found = certify_many(
        losses, lambda shrinks: losses * (1 - shrinks) ** 2, work.penalty, stops, members, X, C
    )
    intercepts = np.zeros(len(X))
    if problem.intercept:
        in_units = problem.in_data_units(X.T, members.columns)
        intercepts = problem.intercept_at(in_units, None, members.columns)
    return Batch(X, intercepts, *found)


def of_logistic_loss(
    work: WorkingSet, stops: Array, last_two: Array, last_intercepts: Array
) -> Batch | None:
    """The first two stops are already solved, by `last_two` in the data's units.

    The batch may end short of the last stop, and is None if it has not reached a new one.
    """
    problem, members, penalty = work.problem, work.members, work.penalty
    design = problem.design
    size = len(members.columns)
    assert isinstance(design, DenseDesign) and isinstance(work.evaluator, ByPasses)
    means = design.means_under(design.weights, members.columns)
    columns = np.empty((size, design.n))
    design.gather(members.columns, means, None, columns)
    weights = read_only(np.ones(design.n)) if design.weights is None else design.weights
    X = np.empty((len(stops), size + 1))  # each row ends with the centred columns' intercept
    X[:2, :size] = problem.scaled(last_two.T, members.columns).T
    X[:2, size] = last_intercepts + last_two @ means
    thresholds = np.ones(size) * penalty.weights_of(members)
    at_one = Terms(thresholds, 0.0, not penalty.positive, thresholds)
    losses, R = np.empty((2, len(stops) - 2, design.n))
    rows = logistic_path.Rows(columns, problem.y, weights, problem.intercept)
    if not (count := logistic_path.follow(rows, at_one, stops, X, losses, R)):
        return None
    reached = slice(2, 2 + count)
    stops = stops[reached]
    X, centred_intercepts = X[reached, :size], X[reached, size]
    losses, R = read_only(losses[:count]), read_only(R[:count])
    work.x = X[-1].copy()
    C = work.evaluator.arrive(problem.fit_at(members, work.x), R.T)

    def loss_gaps(shrinks: Array) -> Array:
        return logistic_path.divergences(weights, losses, R, shrinks)

    found = certify_many(losses.sum(axis=1), loss_gaps, penalty, stops, members, X, C)
    intercepts = centred_intercepts - means @ problem.in_data_units(X.T, members.columns)
    return Batch(X, intercepts, *found)
