"""The logistic loss."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit, xlogy

import sparsebench as sb
from sparsebench.datasets import synthetic
from sparsebench.problems.regression import LOGISTIC_SOLVERS
from sparsebench.problems.regression.compiled_loss import CompiledLogistic
from sparsebench.problems.regression.losses import Logistic
from tests.problems.regressions import STORES, assert_optimal, optimum, random_data, random_options

seeds = st.integers(0, 2**32)


def draw(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(40, 90), rng.integers(2, 60)
    A, y = random_data(rng, n, p)
    y = np.where(
        y + y.std() * rng.standard_normal(n) > np.quantile(y, rng.uniform(0.3, 0.7)), 1.0, -1
    )
    groups = rng.integers(max(p // 3, 2), size=p) if seed % 2 else None
    return rng, A, y, random_options(rng, n, p, groups)


def relative_gap(A, y, lam, result):
    margins = y * (A @ result.x + result.intercept)
    wrong = expit(-margins)
    wrong /= max(1, np.abs(A.T @ (y * wrong)).max() / lam)
    primal = np.logaddexp(0, -margins).sum() + lam * np.abs(result.x).sum()
    return 1 + (xlogy(wrong, wrong) + (1 - wrong) * np.log1p(-wrong)).sum() / primal


@given(seeds)
def test_random_combinations_agree_with_cvxpy(seed):
    rng, A, y, options = draw(seed)
    try:
        path = sb.logistic_path(A, y, **options)
    except sb.InputError as error:  # the unpenalised columns happen to separate the classes
        assert "no minimum" in str(error)
        return
    i = rng.integers(100)
    lam, least = path.lams[i], path.objective[i]
    assert_optimal(A, y, lam, path.x[i], path.intercept[i], least, options, logistic=True)
    for store in STORES:
        assert sb.logistic(store(A), y, lam, **options).objective == pytest.approx(least, rel=2e-8)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        early = sb.logistic(
            A, y, lam, solver="fista", max_iterations=rng.integers(1, 60), **options
        )
    assert early.objective - early.gap <= least * (1 + 1e-12) <= early.objective * (1 + 2e-8)


@given(seeds, st.sampled_from([1e-3, 1, 30, 2000]))
def test_the_compiled_loss_is_the_plain_one(seed, size):
    rng = np.random.default_rng(seed)
    y, z = rng.choice([-1.0, 1.0], 50), size * rng.standard_normal(50)
    weights = [None, rng.integers(0, 3, 50).astype(float)][seed % 2]
    plain, quick = (kind(y, weights, True).at(z, 0.1) for kind in (Logistic, CompiledLogistic))
    for name in "losses", "r", "curvatures":
        np.testing.assert_allclose(getattr(quick, name), getattr(plain, name), 1e-12, 1e-300)
    assert quick.gap(0.7) == pytest.approx(plain.gap(0.7), rel=1e-10)
    assert abs(quick.loss.fit(z).r.sum()) < 1e-11


def test_the_values_of_glmnet(public_data):
    table = pd.read_csv(public_data / "tables/saheart.csv")
    y, A = table.pop("chd"), table.assign(famhist=table.famhist == "Present").astype(float)
    result = sb.logistic(A, y, 0.03 * len(y), intercept=True, standardize=True)
    expected = {
        "sbp": 0.000308949, "tobacco": 0.0548493, "ldl": 0.105604, "famhist": 0.625045,
        "typea": 0.0150315, "age": 0.0370086,
    }  # fmt: skip
    assert {name: v for name, v in zip(A, result.x, strict=True) if v} == pytest.approx(
        expected, rel=1e-5
    )
    assert result.intercept == pytest.approx(-4.14648, abs=1e-5)


@pytest.mark.parametrize("solver", LOGISTIC_SOLVERS)
@pytest.mark.parametrize("store", STORES)
def test_every_solver(solver, store):
    data = synthetic.two_classes(np.random.default_rng(0), n=60, p=15)
    result = sb.logistic(store(data.A), data.y, 2.0, solver=solver, tol=1e-7)
    gap = relative_gap(data.A, data.y, 2.0, result)
    assert gap <= 1.01e-7
    assert result.gap / result.objective == pytest.approx(gap, abs=1e-13)


@pytest.mark.parametrize(
    ("solver", "options"),
    [("skglm", {"intercept": True, "l2": 1.0}), ("skglm", {"groups": np.arange(15) % 4}),
     ("skglm", {"standardize": True}),
     ("sklearn", {"intercept": True, "l2": 1.0, "weights": np.arange(60) % 3}),
     ("liblinear", {"weights": np.arange(60) % 3})],
)  # fmt: skip
def test_peers_with_options(solver, options):
    data = synthetic.two_classes(np.random.default_rng(0), n=60, p=15)
    result = sb.logistic(data.A, data.y, 2.0, solver=solver, tol=1e-7, **options)
    assert result.objective == pytest.approx(optimum(data.A, data.y, 2.0, options, True), rel=2e-7)


@pytest.mark.parametrize(
    ("n", "p", "share", "snr"),
    [(50, 2000, 0.5, 3), (4000, 100, 0.5, 3), (600, 800, 0.3, 3), (5000, 30, 0.001, 3), (500, 20, 0.5, 1e9)],
)  # fmt: skip
@pytest.mark.parametrize("ratio", [0.1, 1e-3, 1e-6])
def test_every_regime(n, p, share, snr, ratio):
    data = synthetic.two_classes(np.random.default_rng(0), n=n, p=p, share=share, snr=snr)
    for A in data.A, np.ascontiguousarray(data.A), sparse.csc_matrix(data.A * (data.A > 1)):
        lam = ratio * np.abs(A.T @ (data.y - data.y.mean())).max() / 2
        result = sb.logistic(A, data.y, lam, intercept=True)
        assert relative_gap(A, data.y, lam, result) <= 1.1e-8


@pytest.mark.parametrize("solver", ["working-set", "fista"])
def test_margins_that_overflow(solver):
    rng = np.random.default_rng(0)
    A = rng.standard_normal((200, 5))
    y = np.sign(A[:, 0] + 0.3 * rng.standard_normal(200))
    A[:2, 0] = 400 * y[:2]
    with np.errstate(over="raise", invalid="raise"):
        result = sb.logistic(A, y, 0.5, intercept=True, solver=solver, x0=[-5, 0, 0, 0, 0])
    assert (y * (A @ result.x)).max() > 1000
    assert relative_gap(A, y, 0.5, result) <= 1.01e-8


def test_a_shift_changes_only_the_intercept():
    data = synthetic.two_classes(np.random.default_rng(0), n=300, p=20)
    A = np.round(1024 * data.A) / 1024
    plain = sb.logistic(A, data.y, 1.0, intercept=True)
    for store in STORES:
        moved = sb.logistic(store(A + 1e9), data.y, 1.0, intercept=True)
        assert moved.x == pytest.approx(plain.x, abs=1e-6)
        assert moved.intercept + 1e9 * moved.x.sum() == pytest.approx(plain.intercept, abs=1e-4)


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("positive", [False, True])
def test_no_penalty(store, positive):
    data = synthetic.two_classes(np.random.default_rng(0), n=300, p=10, snr=1)
    options = {"intercept": True, "positive": positive}
    result = sb.logistic(store(data.A), data.y, 0, **options)
    assert_optimal(data.A, data.y, 0, result.x, result.intercept, result.objective, options, True)


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("how", ["wholly", "in part", "in part, by two columns", "wide"])
def test_separated_classes_have_no_minimum_without_a_penalty(store, how):
    rng = np.random.default_rng(0)
    A, y = rng.standard_normal((200, 300 if how == "wide" else 4)), rng.choice([-1.0, 1.0], 200)
    if how == "wholly":
        y = np.sign(A @ [1, 2, 0, 0] + 0.5)
    elif how != "wide":
        A[:, 0] = (y > 0) * (np.arange(200) < 9) + A[:, 1] * (how != "in part")
    free = np.r_[0, 0, np.ones(A.shape[1] - 2)]
    for lam, weights in [(0, None)] + [(1, free)] * (how != "wide"):
        with pytest.raises(sb.InputError, match="no minimum"):
            sb.logistic(store(A), y, lam, intercept=True, penalty_weights=weights)
        assert sb.logistic(
            store(A), y, lam, intercept=True, penalty_weights=weights, l2=1e-3
        ).converged


@pytest.mark.parametrize(
    "labels", [(0, 1), (False, True), ("case", "control"), (-3.5, 2), np.array(["a", "b"], object)]
)
@pytest.mark.parametrize("wrap", [list, pd.Series, pd.Categorical, pd.DataFrame])
def test_the_label_that_sorts_last_is_positive(labels, wrap):
    y = wrap([labels[1], labels[0], labels[0], labels[1]])
    assert sb.logistic([[1], [-1], [-1], [1]], y, 1.0).x == pytest.approx([np.log(3)])


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, 1, 1], {}, "has 1 .*label:"),
        (["a", "b", "c"], {}, r"has 3 \(a, b, c\).*label:"),
        ([0, 1, np.nan], {}, "NaN"),
        (["a", "b", None], {}, "missing"),
        ([[0, 1], [1, 0], [0, 1]], {}, "vector"),
        ([0, 1], {}, "3 rows but y has 2"),
        ([0, 1, 1], {"weights": [0, 1, 1]}, "weight 0"),
    ],
)
def test_bad_labels(y, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.logistic(np.eye(3), y, 1.0, **options)


def test_in_a_config(run):
    config = {"problem": "logistic", "solvers": ["working-set", "liblinear"], "lam_ratio": 0.1}
    with pytest.raises(sb.InputError, match="label:"):
        run({**config, "dataset": {"builtin": "iris"}}, out="three")
    results = run({**config, "dataset": {"builtin": "iris", "label": 2}}, plot=True)
    assert list(results.summary.status) == ["converged"] * 2
    assert (results.folder / "figures/solution.png").exists()


@pytest.mark.parametrize("size", [0.3, 1e3, 1e8])
@pytest.mark.parametrize("groups", [1, 3])
def test_a_start_that_saturates_the_loss(size, groups):
    data = synthetic.two_classes(np.random.default_rng(0), n=200, p=9)
    A = 100 + 20 * data.A
    far = sb.logistic(A, data.y, 1.0, groups=groups, x0=np.full(9, size))
    assert far.objective == pytest.approx(sb.logistic(A, data.y, 1.0, groups=groups).objective)


def test_a_penalty_below_the_rounding_is_as_good_as_none():
    data = synthetic.two_classes(np.random.default_rng(0), n=100, p=10, snr=0.5)
    assert sb.logistic(data.A, data.y, 1e-15).x == pytest.approx(sb.logistic(data.A, data.y, 0).x)
