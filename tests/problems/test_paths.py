"""Paths that are solved in batches, against the direct certificate; and cross-validation's folds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparsebench as sb
from sparsebench.problems.regression.api import default_grid
from sparsebench.problems.regression.losses import Logistic, Squared
from sparsebench.problems.regression.options import Options, pose
from sparsebench.problems.regression.path import Grid
from sparsebench.problems.regression.problem import certificate_in
from sparsebench.problems.regression.validation import CrossValidation, Fold


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, p = draw(st.sampled_from([(30, 3), (120, 12), (25, 90), (150, 70)]))
    A = (rng.standard_normal((n, p)) + rng.normal(0, 3, p)) * 10 ** rng.uniform(-1, 1, p)
    y = (A[:, 0] - A[:, 0].mean()) / A[:, 0].std() + rng.standard_normal(n)
    loss = draw(st.sampled_from([Squared, Logistic]))
    flags = {name: draw(st.booleans()) for name in ("intercept", "standardize", "positive")}
    extras = {
        "weights": rng.uniform(0.1, 2, n),
        "penalty_weights": rng.uniform(0.5, 2, p),
        "l2": 0.7,
    }
    options = {**flags, **{name: value for name, value in extras.items() if draw(st.booleans())}}
    return A, np.sign(y) if loss is Logistic else y, loss, options


@given(problems())
def test_each_point_of_a_path_has_the_certificate_that_it_reports(case):
    A, y, loss, options = case
    path = (sb.logistic_path if loss is Logistic else sb.lasso_path)(A, y, **options)
    problem = pose(A, y, loss, Options(**options), 1e-8)
    for i in range(0, 100, 9):
        problem.lam = path.lams[i]
        direct = certificate_in(problem.score(path.x[i]))
        assert direct.error <= 2e-8
        assert path.objective[i] == pytest.approx(direct.objective, rel=1e-9)
        assert path.intercept[i] == pytest.approx(problem.intercept_at(path.x[i]), abs=1e-6)


@given(problems())
def test_a_fold_is_a_fit_on_its_own_rows(case):
    A, y, loss, options = case
    whole, rows = pose(A, y, loss, Options(**options), 1e-12), np.arange(len(y))
    folds = [Fold(rows[rows % 3 != k], rows[rows % 3 == k]) for k in range(3)]
    lams = default_grid(whole)[:60:6] + 1e-3
    losses = CrossValidation(whole, folds).errors(Grid(lams, np.full(10, whole.l2)), 1e-12).loss
    (train, test), weights = folds[1], options.get("weights", np.ones(len(y)))
    share = weights[train].sum() / weights.sum()
    own = {**options, "weights": weights[train], "l2": share * whole.l2, "tol": 1e-11}
    fit = (sb.logistic if loss is Logistic else sb.lasso)(
        A[train], y[train], share * lams[7], **own
    )
    z = A[test] @ fit.x + fit.intercept
    errors = np.logaddexp(0, -y[test] * z) if loss is Logistic else (z - y[test]) ** 2
    assert losses[1, 7] == pytest.approx(np.average(errors, weights=weights[test]), rel=1e-4)


def test_a_fold_with_one_class_is_named():
    problem = pose(np.eye(4), [0, 0, 0, 1], Logistic, Options(), 1e-8)
    with pytest.raises(sb.InputError, match="fold 1 leaves only one class"):
        CrossValidation(problem, [Fold(np.arange(3), np.array([3]))])
