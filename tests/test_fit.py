"""`sparsebench fit`, as it is typed."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from sklearn import linear_model, model_selection, pipeline, preprocessing

from sparsebench.datasets.splits import fold_numbers
from tests.helpers import cli, write


def fit(*words):
    result = cli("fit", *words, "--format", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def table(here):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((100, 8)) * np.logspace(-2, 3, 8) + 50).add_prefix("v")
    table.insert(2, "y", 7 + 300 * table.v0 - 0.004 * table.v7 + rng.standard_normal(100))
    table.to_csv(here / "d.csv", index=False)
    return table


def test_the_lasso_is_scikit_learns_pipeline(table, here):
    found = fit("lasso", "d.csv", "--target", "Y")
    assert [path.name for path in here.iterdir()] == ["d.csv"]
    X, y = table.drop(columns="y"), table.y
    lasso = linear_model.Lasso(found["lam"] / 100, tol=1e-13)
    model = pipeline.make_pipeline(scaler := preprocessing.StandardScaler(), lasso)
    folds = model_selection.PredefinedSplit(fold_numbers(y.to_numpy(), 5, np.random.default_rng(0)))
    scores = model_selection.cross_val_score(
        model, X, y, cv=folds, scoring="neg_mean_squared_error"
    )
    assert found["held_out_error"] == pytest.approx(-scores.mean(), rel=1e-4)
    model.fit(X, y)
    expected = {
        name: value for name, value in zip(X, lasso.coef_ / scaler.scale_, strict=True) if value
    }
    assert found["coefficients"] == pytest.approx(expected, rel=1e-4)
    assert list(found["coefficients"])[:2] == ["v7", "v0"]
    predicted = found["intercept"] + X[list(expected)] @ pd.Series(found["coefficients"])
    np.testing.assert_allclose(predicted, model.predict(X), atol=1e-4)
    sparser = fit("lasso", "d.csv", "--target", "3", "--set", "rule=1se")
    assert sparser["lam"] > found["lam"]
    table.to_csv(here / "e.txt", index=False, sep=";", decimal=",")
    assert fit("lasso", "e.txt", "--target", "y", "--set", "decimal=,") == found


def test_a_set_lambda_a_plot_and_a_csv(table, here):
    table.rename(columns={"v0": "=v0", "v1": "v7"}).to_csv(here / "d.csv", index=False)
    words = "lasso", "d.csv", "--target", "y", "--set", "lam=0.01"
    printed = cli("fit", *words, "--format", "csv", "--plot", "new/fit.svg").stdout
    names = [row[0] for row in csv.reader(io.StringIO(printed))]
    assert names[:4] == ["feature", "(intercept)", "v7 (column 9)", "'=v0"]
    assert "λ = 0.01" in (here / "new/fit.svg").read_text(encoding="utf-8")
    assert fit(*words)["lam"] == 0.01


def test_logistic_on_a_file_sorted_by_class(table, here):
    table["y"] = np.where(table.y > table.y.quantile(0.8), "sick", "healthy")
    table.sort_values("y").to_csv(here / "d.csv", index=False)
    found = fit("logistic", "d.csv", "--target", "y", "--set", "test=0.2", "--plot", "f.png")
    assert found["coefficients"]["v0"] > 0 > found["coefficients"]["v7"]
    assert max(found["held_out_misclassified"], found["test_error"]) < 0.16
    assert "held-out logistic loss" in cli("fit", "logistic", "d.csv", "--target", "y").stdout


@pytest.mark.parametrize("rows", ["1,2\n2,2\n4,2\n", "1,2\n3,5\n"])
def test_tiny_and_constant_files(here, rows):
    write(here / "d.csv", "x,y\n" + rows)
    assert fit("lasso", "d.csv", "--plot", "f.png")["coefficients"] == {}


def test_shapes(here):
    write(here / "p.csv", "x,y\n3,2\n3,0\n-1,2\n-1,0\n")
    circle = fit("circle", "p.csv", "--plot", "c.pdf")
    assert [*circle["center"], circle["radius"]] == pytest.approx([1, 1, 5**0.5])
    ellipse = fit("ellipsoid", "p.csv", "--plot", "e.png")
    assert [*ellipse["semi_axes"], ellipse["volume"]] == pytest.approx([8**0.5, 2**0.5, 4 * np.pi])
    np.testing.assert_allclose(ellipse["axes"], np.eye(2), atol=1e-9)
    assert {path.name for path in here.iterdir()} == {"p.csv", "c.pdf", "e.png"}


def test_a_model_with_its_errors_and_one_that_does_not_converge(here):
    x = np.linspace(0, 3, 30)
    y = 3 * np.exp(-x) + 0.02 * np.random.default_rng(0).standard_normal(30)
    pd.DataFrame({"t": x, "signal": y}).to_csv(here / "d.csv", index=False)
    write(here / "m.py", "import numpy as np\ndef decay(t, a, k):\n    return a * np.exp(-k * t)")
    words = "least-squares", "d.csv", "--set", "model=m.py:decay", "--set", "start=[1, 2]"
    found = fit(*words, "--plot", "f.png")
    values, covariance = optimize.curve_fit(lambda t, a, k: a * np.exp(-k * t), x, y, [1, 2])
    assert found["parameters"] == pytest.approx(dict(zip("ak", values, strict=True)))
    assert list(found["stderr"].values()) == pytest.approx(np.diag(covariance) ** 0.5, rel=1e-4)
    result = cli("fit", *words, "--set", "stop.iterations=1")
    assert (result.returncode, "did not converge" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["laso", "d.csv"], "did you mean 'lasso'"),
        (["lasso", "e.csv"], "there is no file"),
        (["lasso", "d.csv", "--target", "z"], "unknown column 'z'"),
        (["lasso", "d.csv", "--set", "fold=3"], "did you mean 'folds'"),
        (["lasso", "d.csv", "--set", "folds=1"], "--set folds=1: folds should be"),
        (["lasso", "d.csv", "--set", "lam=-1"], "--set lam=-1: lam should be"),
        (["lasso", "d.csv", "--plot", "d.csv"], "must end in .png"),
        (["logistic", "d.csv"], "needs two classes"),
        (["least-squares", "d.csv"], "'model' is required"),
    ],
)
def test_mistakes(table, words, message):
    result = cli("fit", *words)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
