"""Test rows: their error at each iterate, and that nothing leaks from them or is read differently."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import linear_model, metrics, pipeline, preprocessing

import sparsebench as sb
from sparsebench.datasets.splits import fold_numbers, hold_out
from tests.helpers import lasso_config, write


@pytest.fixture
def tables(here):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(5 + 3 * rng.standard_normal((90, 3)), columns=["a", "b", "c"])
    table["colour"] = rng.choice(["blue", "green", "red"], 90)
    table["y"] = table.a - table.b + 4 * (table.colour == "red") + rng.standard_normal(90)
    table["kind"] = np.where(table.y > 1, "yes", "no")
    train, test = table[:60], table[60:].query("colour != 'blue'")
    train.to_csv(here / "train.csv", index=False)
    # Another order, separator and letter case, and without the baseline level.
    saved = test.assign(colour=test.colour.str.upper())
    saved[saved.columns[::-1]].to_csv(here / "test.csv", index=False, sep=";", decimal=",")
    return train, test


def encoded(table):
    return np.column_stack([table[["a", "b", "c"]], table.colour == "green", table.colour == "red"])


def dataset(target, **more):
    columns = ["a", "b", "c", "colour"]
    return {"file": "train.csv", "target": target, "columns": columns, "test": "test.csv", **more}


def test_a_test_file_is_read_and_scaled_as_the_rows_to_fit(run, tables):
    train, test = tables
    config = lasso_config(
        dataset=dataset("y", preprocess="standardize"), lam=6, lam_ratio=None, groups=1
    )
    results = run({**config, "solvers": ["fista", "celer"]})
    model = pipeline.make_pipeline(
        preprocessing.StandardScaler(), linear_model.Lasso(0.1, tol=1e-12)
    )
    predicted = model.fit(encoded(train), train.y).predict(encoded(test))
    expected = metrics.mean_squared_error(test.y, predicted)
    assert list(results.summary.test_error) == pytest.approx([expected] * 2, rel=1e-4)
    assert results.traces.test_error.notna().all()
    assert results.traces.test_error[0] > 1.2 * expected
    assert sb.figure(results, "test_error").axes[0].get_ylabel() == "test error"


def test_classes(run, tables):
    _, test = tables
    config = {"problem": "logistic", "dataset": dataset("kind"), "lam": 2, "intercept": True}
    results = run(config)
    (row,) = results.summary.itertuples()
    z = encoded(test) @ results.solutions[0] + row.fitted_intercept
    assert row.solver == "working-set"
    assert row.test_error == pytest.approx(np.mean((z > 0) != (test.kind == "yes")))
    assert row.test_loss == pytest.approx(metrics.log_loss(test.kind, 1 / (1 + np.exp(-z))))


def test_an_edited_test_file_is_noticed(run, tables, here):
    config = lasso_config(dataset=dataset("y"), solvers=None)
    before = run(config).summary.test_error[0]
    tables[1].assign(y=0.5).to_csv(here / "test.csv", index=False)
    assert run(config).summary.test_error[0] != before
    tables[1].assign(colour="pink").to_csv(here / "test.csv", index=False)
    with pytest.raises(sb.InputError, match=r"test\.csv.*no level 'pink'"):
        run(config)


@pytest.mark.parametrize(("test", "error"), [("3 1:1\n", 1), ("1 0:1 7:5\n", 0)])
def test_libsvm_indices_mean_the_same_in_both_files(run, here, test, error):
    write(here / "train.svm", "1 0:1\n2 1:1\n4 2:1\n")
    write(here / "test.svm", test)
    files = {"file": "train.svm", "test": "test.svm"}
    results = run(lasso_config(dataset=files, solvers=None, lam_ratio=0))
    assert results.summary.test_error[0] == pytest.approx(error)


def test_each_trial_has_its_own_split_and_all_solvers_share_it(run):
    data = {"builtin": "diabetes", "test": 0.25}
    results = run(lasso_config(dataset=data, solvers=["working-set", "lars"], trials=3))
    errors = results.summary.pivot(index="trial", columns="solver", values="test_error")
    assert list(errors.lars) == pytest.approx(list(errors["working-set"]))
    assert errors.lars.nunique() == 3
    about = results.manifest["data"][0]
    assert (about["shape"], about["test_rows"]) == ([332, 10], 110)


def test_a_model_has_a_test_error_too(run, here):
    write(here / "m.py", "line = lambda x, a, b: a * x + b")
    write(here / "test.csv", "10,23\n")
    data = {"points": [[0, 1], [1, 3], [2, 5]], "test": "test.csv"}
    config = {"problem": "least-squares", "dataset": data, "model": "m.py:line", "start": [1, 0]}
    assert run(config).summary.test_error[0] == pytest.approx(4)


@given(st.integers(0, 10**6), st.integers(10, 200), st.floats(0.1, 0.9), st.booleans())
def test_a_split_keeps_every_row_once_and_each_class_in_proportion(seed, n, share, is_sparse):
    rng = np.random.default_rng(seed)
    A, y = np.c_[np.arange(1.0, n + 1), np.ones(n)], np.sort(rng.random(n) < 0.2) * 1.0
    data = sb.Data(sparse.csc_matrix(A) if is_sparse else A, y, aside={"weights": A[:, 0]})
    split = hold_out(data, share, rng)
    numbers = [part.A @ np.array([1, 0]) for part in (split, split.test)]
    assert sorted(np.concatenate(numbers)) == list(A[:, 0])
    assert list(split.test.y) == list(y[numbers[1].astype(int) - 1])
    assert list(split.test.aside["weights"]) == list(numbers[1])
    assert abs(split.test.y.sum() - len(split.test.y) * y.mean()) <= 1
    assert np.ptp(np.bincount(fold_numbers(y, 5, rng), y)) <= 1


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"test": 20}, "between 0 and 1"),
        ({"test": 0.0001}, "no row to test"),
        ({"test": "absent.csv"}, "no file"),
        ({"test": "narrow.csv"}, "have 1 features, but the rows to fit have 10"),
    ],
)
def test_mistakes(run, here, changes, words):
    write(here / "narrow.csv", "1.5,2\n3.5,4\n")
    with pytest.raises(sb.InputError, match=words):
        run(lasso_config(dataset={"builtin": "diabetes", **changes}))
