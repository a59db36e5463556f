"""The estimators against scikit-learn's and skglm's own."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn import exceptions, linear_model, model_selection, pipeline, preprocessing
from sklearn.utils.estimator_checks import check_estimator

from sparsebench import estimators

TIGHT = {"tol": 1e-13, "max_iter": 10**6}


def draw(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.standard_normal((n, p)) + rng.normal(0, 2, p)) * rng.uniform(0.5, 3, p)
    X *= rng.random((n, p)) < 0.7
    return X, X[:, :4] @ [1, -2, 0.5, 1] + 5 + rng.standard_normal(n), rng.uniform(0.2, 3, n)


def assert_same(ours, theirs, *more, atol=1e-6):
    for name in "coef_", "intercept_", *more:
        mine, other = getattr(ours, name), getattr(theirs, name)
        assert np.shape(mine) == np.shape(other), name
        np.testing.assert_allclose(mine, other, rtol=1e-6, atol=atol, err_msg=name)


@pytest.mark.parametrize("name", estimators.__all__)
def test_scikit_learns_own_checks(name):
    options = {"alphas": 10, "cv": 3} if name.endswith("CV") else {}
    results = check_estimator(getattr(estimators, name)(**options), on_fail=None, on_skip=None)
    failed = [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"]
    assert not failed


@pytest.mark.parametrize("name", [n for n in estimators.__all__ if hasattr(linear_model, n)])
def test_parameters_and_attributes_are_scikit_learns(name):
    ours, theirs = getattr(estimators, name), getattr(linear_model, name)
    assert theirs().get_params().items() <= ours().get_params().items()
    assert list(inspect.signature(theirs.fit).parameters) == list(
        inspect.signature(ours.fit).parameters
    )
    X, y, _ = draw(40, 6)
    X = pd.DataFrame(X).add_prefix("v")
    y = np.column_stack([y, -y]) if "Task" in name else y
    ours, theirs = ours().fit(X, y), theirs().fit(X, y)
    for attribute in dir(theirs):
        if not attribute.startswith("_") and attribute != "param":  # a stray loop variable
            assert np.shape(getattr(ours, attribute)) == np.shape(getattr(theirs, attribute))
    assert np.array_equal(pickle.loads(pickle.dumps(ours)).predict(X), ours.predict(X))


@pytest.mark.parametrize("shape", [(60, 8), (30, 70)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    ("name", "options", "targets"),
    [
        ("Lasso", {}, None),
        ("Lasso", {"positive": True, "fit_intercept": False}, None),
        ("Lasso", {"selection": "random"}, 1),
        ("ElasticNet", {"l1_ratio": 0.3}, 2),
        ("MultiTaskLasso", {}, 3),
    ],
)
def test_the_same_answers(name, options, targets, store, shape):
    X, y, weights = draw(*shape)
    y = y if targets is None else y[:, None] + X[:, -targets:]
    ours = getattr(estimators, name)(0.1, **options).fit(store(X), y, weights)
    theirs = getattr(linear_model, name)(0.1, **options, **TIGHT).fit(X, y, weights)
    assert_same(ours, theirs)
    assert ours.predict(store(X)).shape == theirs.predict(X).shape


@pytest.mark.parametrize("shape", [(90, 8), (40, 60), (30, 70)])
@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, sparse.csc_matrix])
@pytest.mark.parametrize(
    ("name", "options", "is_weighted"),
    [
        ("LassoCV", {}, False),
        ("LassoCV", {"cv": model_selection.KFold(4, shuffle=True, random_state=0)}, True),
        ("LassoCV", {"cv": model_selection.TimeSeriesSplit(3), "positive": True}, False),
        ("LassoCV", {"fit_intercept": False, "n_jobs": 2}, False),
        ("ElasticNetCV", {"l1_ratio": [0.3, 0.9]}, True),
    ],
)
def test_the_same_cross_validation(name, options, is_weighted, store, shape):
    X, y, weights = draw(*shape, seed=1)
    weights = weights if is_weighted else None
    options = {"alphas": 15, "eps": 0.01, **options, **TIGHT}
    ours = getattr(estimators, name)(**options).fit(store(X), y, weights)
    theirs = getattr(linear_model, name)(**options).fit(X, y, weights)
    assert_same(ours, theirs, "alpha_", "alphas_", "mse_path_")


def test_the_same_path():
    X, y, _ = draw(50, 12)
    for ours, theirs in (
        (estimators.Lasso, linear_model.Lasso),
        (estimators.LassoCV, linear_model.LassoCV),
    ):
        found, wanted = (each.path(X, y, alphas=8, **TIGHT) for each in (ours, theirs))
        np.testing.assert_allclose(found[0], wanted[0])
        np.testing.assert_allclose(found[1], wanted[1], atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"n_nonzero_coefs": 7}, {"tol": 40.0}, {"tol": 1e-3}])
@pytest.mark.parametrize("targets", [None, 2])
@pytest.mark.filterwarnings("ignore:Orthogonal matching pursuit ended")
def test_the_same_pursuit(options, targets):
    X, y, _ = draw(60, 25)
    y = y if targets is None else y[:, None] + X[:, -targets:]
    ours = estimators.OrthogonalMatchingPursuit(**options).fit(X, y)
    assert_same(ours, linear_model.OrthogonalMatchingPursuit(**options).fit(X, y))


@pytest.mark.parametrize(
    "options",
    [
        {"groups": 3},
        {"groups": [2, 4, 3]},
        {"groups": [[8, 1], [0, 2, 3], [7, 6, 5, 4]], "weights": np.array([3.0, 1, 2])},
    ],
)
def test_groups_are_skglms(options):
    import skglm

    X, y, _ = draw(50, 9)
    ours = estimators.GroupLasso(alpha=0.3, **options).fit(X, y)
    assert_same(ours, skglm.GroupLasso(alpha=0.3, tol=1e-10, **options).fit(X, y), atol=1e-5)


def test_logistic_regression_is_scikit_learns_at_the_matching_c():
    X, y, _ = draw(120, 6)
    X, labels = preprocessing.scale(X), np.where(y > np.median(y), "high", "low")
    ours = estimators.SparseLogisticRegression(0.02, 0.7).fit(X, labels)
    theirs = linear_model.LogisticRegression(
        C=1 / (120 * 0.02), l1_ratio=0.7, solver="saga", tol=1e-10, max_iter=10**5
    ).fit(X, labels)
    assert_same(ours, theirs, atol=1e-5)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    assert (ours.predict(X) == theirs.predict(X)).all()


@pytest.mark.parametrize("shape", [(80, 6), (40, 60), (30, 70)])
@pytest.mark.parametrize("name", ["Lasso", "GroupLasso", "SparseLogisticRegression"])
def test_cross_validation_is_a_search_over_a_scaling_pipeline(name, shape):
    X, y, _ = draw(*shape, seed=2)
    X[0, -1], X[1:, -2] = 1e9, 3.0  # columns that one fold sees quite differently
    has_classes, options = "Logistic" in name, {"groups": 2} if "Group" in name else {}
    y = y > np.quantile(y, 0.7) if has_classes else y
    ours = getattr(estimators, f"{name}CV")(
        alphas=6, eps=0.05, standardize=True, tol=1e-12, **options
    )
    losses = getattr(ours.fit(X, y), "loss_path_" if has_classes else "mse_path_")
    steps = pipeline.make_pipeline(
        preprocessing.StandardScaler(), getattr(estimators, name)(**options)
    )
    scores = model_selection.validation_curve(
        steps, X, y, param_name=f"{name.lower()}__alpha", param_range=ours.alphas_,
        scoring="neg_log_loss" if has_classes else "neg_mean_squared_error",
    )[1]  # fmt: skip
    is_unclipped = losses < 1 if has_classes else losses > 0
    np.testing.assert_allclose(losses[is_unclipped], -scores[is_unclipped], rtol=1e-4)
    assert is_unclipped.mean() > 0.7


def test_the_one_standard_error_rule():
    X, y, _ = draw(60, 30)
    least, sparser = (estimators.LassoCV(rule=rule).fit(X, y) for rule in ("min", "1se"))
    means, errors = least.mse_path_.mean(1), least.mse_path_.std(1, ddof=1) / np.sqrt(5)
    within = means <= means.min() + errors[means.argmin()]
    assert sparser.alpha_ == least.alphas_[within].max() > least.alpha_


@pytest.mark.parametrize("routes", [False, True])
def test_groups_reach_the_splitter(routes):
    X, y, _ = draw(60, 5)
    groups, model = np.arange(60) % 3, estimators.LassoCV(cv=model_selection.LeaveOneGroupOut())
    with sklearn.config_context(enable_metadata_routing=routes):
        (pipeline.make_pipeline(model) if routes else model).fit(X, y, groups=groups)
    assert model.mse_path_.shape == (100, 3)


def test_a_warm_start_is_used_and_too_few_rounds_warn():
    X, y, _ = draw(100, 400)
    model = estimators.Lasso(0.01, warm_start=True)
    assert model.fit(X, y).n_iter_ > model.fit(X, y).n_iter_ == 1
    with pytest.warns(exceptions.ConvergenceWarning, match="raise max_iter or"):
        estimators.Lasso(0.01, max_iter=1).fit(X, y)


def test_the_package_does_not_import_scikit_learn():
    code = "import sys, sparsebench as sb; sb.lasso([[1.0]], [1], 0.1); assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
