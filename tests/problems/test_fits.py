"""Honest statuses, hard models, and what lab users need: sigma, bounds, losses and errors."""

import pickle
import warnings

import lmfit
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import exp
from scipy import optimize

import sparsebench as sb
from sparsebench.problems.least_squares import SOLVERS
from tests.helpers import write
from tests.problems import curves

seeds = st.integers(0, 2**32)
TIGHT = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15, "jac": "3-point"}
T = np.linspace(0, 4, 21)


def decay(t, a, k, c):
    return a * exp(-k * t) + c


def gaussian(x, a, centre, width):
    return a * exp(-0.5 * ((x - centre) / width) ** 2)


def readings(seed=0, m=40):
    rng = np.random.default_rng(seed)
    t, sigma = np.linspace(0, 5, m), rng.uniform(0.02, 0.2, m)
    return t, decay(t, 5, 1.2, 0.5) + sigma * rng.standard_normal(m), sigma


def test_everyday_curves():
    solved = []
    for seed in range(1, 320, 2):
        made = curves.curve(seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            solved.append(made.is_solved_by(sb.least_squares(made.residual, made.start).objective))
    assert np.mean(solved) >= 0.97


def test_a_valley_to_infinity_is_left():
    fit = sb.fit_curve(lambda t, a, b, c: a - b * exp(-c * t), T, 10 - 5 * exp(-3 * T), [1, 1, 1])
    np.testing.assert_allclose(fit.x, [10, 5, 3])


@pytest.mark.parametrize(
    ("model", "y", "names"),
    [
        (lambda t, top, half: top * t / (half + t), 2 * T + 0.1 * T**2, None),
        (lambda t, top, rate: top * (1 - exp(-(rate**2) * t)), 2 * T + 0.1 * T**2, "top, rate"),
        (
            lambda t, top, rate: top * (1 - exp(-rate * t)),
            np.r_[0, 3.3, 3 + 0.01 * np.sin(T[2:])],
            "rate",
        ),
        (lambda t, edge: 1.0 * (t > edge + 1e9), np.ones(21), "no slope in edge"),
    ],
)
def test_a_fit_with_no_minimum_names_its_parameters(model, y, names):
    start = np.ones(model.__code__.co_argcount - 1)
    if names is None:  # a negative half-point does fit a convex curve
        assert sb.fit_curve(model, T, y, start).parameters["half"] < -4
        return
    with pytest.warns(sb.ConvergenceWarning, match=f"{names} here.*start"):
        assert not sb.fit_curve(model, T, y, start).converged


@pytest.mark.parametrize("sigma", [None, 1e-4])
@pytest.mark.parametrize(
    "model",
    [
        lambda t, top, rate: top * (1 - exp(-(rate**2) * t)),
        lambda t, top, rate: top * np.log(1 + rate**2 * t),
        lambda t, top, rate: top * (np.sqrt(1 + rate**2 * t) - 1),
        lambda t, top, rate, level: level + top * (1 - 1 / (1 + rate**2 * t)),
    ],
)
def test_a_dip_in_the_rounding_of_a_valley_is_no_minimum(model, sigma):
    """Each model is concave and the data convex, so the best fit is a line, at an infinite top."""
    rng = np.random.default_rng(7)
    for _ in range(5):
        y = 2 * T + rng.uniform(0.02, 0.3) * T**2
        start = rng.uniform(0.5, 2, model.__code__.co_argcount - 1)
        with pytest.warns(sb.ConvergenceWarning):
            assert not sb.fit_curve(model, T, y, start, sigma=sigma).converged


@pytest.mark.parametrize("solver", ["levenberg-marquardt", "gauss-newton", "scipy"])
@pytest.mark.parametrize("level", [False, True])
def test_a_start_with_no_slope_is_solved_or_not_converged(solver, level):
    x = np.linspace(400, 700, 31)
    model = (lambda x, a, m, s, c: gaussian(x, a, m, s) + c) if level else gaussian
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = sb.fit_curve(model, x, gaussian(x, 5, 550, 20), np.ones(3 + level), solver=solver)
    if fit.converged:
        np.testing.assert_allclose(np.abs(fit.x[:3]), [5, 550, 20])
    else:
        assert "start" in str(caught[0].message)


@pytest.mark.parametrize(
    "model",
    [
        lambda t, a, b, k: a * b * exp(-k * t),
        lambda t, a, b, k: a * exp(b - k * t),
        lambda t, a, b, k: a * exp(-(b + k) * t),
        lambda t, a, unused, k: a * exp(-k * t),
    ],
)
def test_a_redundant_model_converges(model):
    t, y, _ = readings()
    fit = sb.fit_curve(model, t, y, [1, 1, 1])
    plain = sb.fit_curve(lambda t, a, k: a * exp(-k * t), t, y, [1, 1])
    assert fit.objective == pytest.approx(plain.objective)
    assert np.isnan(fit.stderr[1])
    assert np.isclose(fit.stderr[[0, 2]], plain.stderr, rtol=1e-4).sum() >= 1


def test_a_model_in_single_precision():
    t = pd.Series(np.arange(8), dtype="float32")
    y = 3 * exp(-0.5 * t) + 100
    fit = sb.least_squares(lambda p: p[0] * exp(-p[1] * t) + p[2] - y, [1, 1, 100])
    np.testing.assert_allclose(fit.x, [3, 0.5, 100], rtol=1e-4)


@given(seeds, st.sampled_from(["single", "rounded", "noisy"]))
def test_a_rough_model_gets_the_smooth_ones_answer(seed, kind):
    t, y, _ = readings(seed)
    rng = np.random.default_rng(seed)
    spoil = {
        "single": lambda p: decay(t.astype("f4"), *p.astype("f4")),
        "rounded": lambda p: decay(t, *p).round(4),
        "noisy": lambda p: decay(t, *p) + 1e-6 * rng.standard_normal(len(t)),
    }[kind]
    fit, smooth = (
        sb.least_squares(lambda p: spoil(p) - y, [1, 1, 1]),
        sb.fit_curve(decay, t, y, [1, 1, 1]),
    )
    assert (np.abs(fit.x - smooth.x) < 0.1 * smooth.stderr).all()
    np.testing.assert_allclose(fit.stderr, smooth.stderr, rtol=0.05)


def test_a_complex_trial_value_is_a_bad_step():
    xs = [1, 2, 3, 5, 8]

    def residual(p):
        a, b = map(float, p)
        return [a * (x - b) ** 0.5 - 2 * (x - 0.95) ** 0.5 for x in xs]

    np.testing.assert_allclose(sb.least_squares(residual, [1, 1]).x, [2, 0.95])


@pytest.mark.parametrize("solver", ["levenberg-marquardt", "gauss-newton"])
def test_the_error_of_an_estimate_near_zero(solver):
    x = np.linspace(-3, 3, 21)
    fit = sb.fit_curve(
        lambda x, a, b: a * x + b, x, 2 * x + 1e-6 * np.sin(9 * x), [1, 1], solver=solver
    )
    expected = np.polyfit(x, 2 * x + 1e-6 * np.sin(9 * x), 1, cov=True)[1]
    np.testing.assert_allclose(fit.stderr, np.sqrt(expected.diagonal()), rtol=1e-5)


def counted(residual, start):
    calls = []
    fit = sb.least_squares(lambda p: (calls.append(1), residual(p))[1], start)
    return 2 * fit.objective, len(calls)


def test_large_residuals():
    t = np.arange(1, 21) / 5

    def brown_dennis(p):
        return (p[0] + t * p[1] - exp(t)) ** 2 + (p[2] + p[3] * np.sin(t) - np.cos(t)) ** 2

    def bdqrtic(p):
        q = p**2
        return np.r_[3 - 4 * p[:-4], q[:-4] + 2 * q[1:-3] + 3 * q[2:-2] + 4 * q[3:-1] + 5 * q[-1]]

    squares, calls = counted(brown_dennis, [25, 5, -5, -1])
    assert (squares, calls < 140) == (pytest.approx(85822.2), True)
    assert counted(bdqrtic, np.ones(8))[0] == pytest.approx(10.238973)
    assert counted(bdqrtic, np.ones(12))[0] == pytest.approx(26.272766)


def test_watson_with_12_unknowns_converges():
    powers = np.vander(np.arange(1, 30) / 29, 12, increasing=True)

    def watson(p):
        slopes = powers[:, :-1] @ (np.arange(1, 12) * p[1:])
        return np.r_[slopes - (powers @ p) ** 2 - 1, p[0], p[1] - p[0] ** 2 - 1]

    for start in (0, 0.5, 5):
        assert counted(watson, np.full(12, start))[0] == pytest.approx(4.72238e-10, rel=1e-5)


def test_a_weak_direction_of_a_nonlinear_model_is_not_taken_for_redundancy():
    t = 1.7e12 + np.arange(100.0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = sb.least_squares(
            lambda p: np.arcsinh(p[0] * t + p[1]) - np.arcsinh(0.2 * (t - 1.7e12)), [0, 1]
        )
    assert not fit.converged or fit.x[0] == pytest.approx(0.2, rel=1e-2)


@given(seeds, st.booleans())
def test_errors_agree_with_scipy(seed, absolute):
    t, y, sigma = readings(seed)
    sigma = sigma if absolute else None
    fit = sb.fit_curve(decay, t, y, [1, 1, 1], sigma=sigma)
    x, covariance = optimize.curve_fit(
        decay, t, y, fit.x * 1.1, sigma, absolute, method="trf", **TIGHT
    )
    np.testing.assert_allclose(fit.x, x, rtol=1e-6)
    np.testing.assert_allclose(fit.covariance, covariance, rtol=1e-4, atol=1e-9)
    assert fit.chi2 == pytest.approx(
        np.sum(((decay(t, *x) - y) / (1 if sigma is None else sigma)) ** 2)
    )
    assert (pickle.loads(pickle.dumps(fit)).stderr == fit.stderr).all()


def test_fixed_and_bounded_parameters_agree_with_lmfit():
    t, y, sigma = readings()
    start = {"c": {"value": 0.4, "fixed": True}, "a": 1, "k": {"value": 1, "min": 0, "max": 9}}
    fit = sb.fit_curve(decay, t, y, start, sigma=sigma)
    settings = lmfit.create_params(a=1, k=start["k"], c={"value": 0.4, "vary": False})
    theirs = lmfit.Model(decay).fit(y, settings, t=t, weights=1 / sigma, scale_covar=False)
    assert fit.parameters == pytest.approx(theirs.best_values, rel=1e-5)
    assert list(fit.stderr) == pytest.approx(
        [theirs.params[name].stderr for name in "akc"], rel=1e-3
    )
    assert fit.correlation[0, 1] == pytest.approx(theirs.params["a"].correl["k"], rel=1e-3)
    assert (fit.chi2, fit.reduced_chi2) == pytest.approx((theirs.chisqr, theirs.redchi))


@given(
    seeds,
    st.sampled_from(["linear", "huber", "soft_l1", "cauchy"]),
    st.sampled_from(["levenberg-marquardt", "scipy"]),
)
def test_bounds_and_losses_agree_with_scipy(seed, loss, solver):
    rng = np.random.default_rng(seed)
    t, y, _ = readings(seed)
    y[rng.choice(40, 3)] += 3
    lower = np.where(rng.random(3) < 0.6, [5, 1.2, 0.5] * rng.uniform(0.5, 1.2, 3), -np.inf)
    upper = np.where(
        rng.random(3) < 0.6, np.maximum(lower, [3, 0.6, 0.3]) * rng.uniform(1.1, 2, 3), np.inf
    )
    start = np.clip([1, 1, 1], lower, upper)

    def residual(p):
        assert (lower <= p).all()
        assert (p <= upper).all()
        return decay(t, *p) - y

    scale = None if loss == "linear" else 0.2
    fit = sb.least_squares(
        residual, start, bounds=(lower, upper), loss=loss, loss_scale=scale, solver=solver
    )
    theirs = optimize.least_squares(
        residual, fit.x, bounds=(lower, upper), loss=loss, f_scale=0.2, **TIGHT
    )
    assert fit.objective == pytest.approx(theirs.cost, rel=1e-8)


@given(seeds, st.sampled_from(["huber", "soft_l1", "cauchy"]), st.integers(-9, 9))
def test_the_loss_finds_its_own_scale_in_any_unit(seed, loss, exponent):
    rng, unit = np.random.default_rng(seed), 10.0**exponent
    t = np.linspace(0, 5, 60)
    y, strays = (
        decay(t, 5, 1.2, 0.5) + 0.02 * rng.standard_normal(60),
        rng.choice(np.arange(8, 60), 5, replace=False),
    )
    y[strays] += rng.uniform(2, 50, 5)
    fit = sb.fit_curve(decay, t, unit * y, [1, 1, 1], loss=loss)
    np.testing.assert_allclose(fit.x / [unit, 1, unit], [5, 1.2, 0.5], atol=0.08)
    assert set(np.flatnonzero(fit.weights < 0.1)) == set(strays)
    assert 0.01 < fit.loss_scale / unit < 0.1


@given(seeds, st.sampled_from([90, 360]), st.sampled_from([4, 18]), st.sampled_from([0, 0.01]))
def test_a_robust_circle_ignores_strays(seed, degrees, strays, noise):
    rng = np.random.default_rng(seed)
    angles = np.radians(rng.uniform(0, degrees, 50))
    points = [2, -1] + (3 + noise * rng.standard_normal((50, 1))) * np.c_[
        np.cos(angles), np.sin(angles)
    ]
    points[:strays] = 40 + 5 * rng.standard_normal((strays, 2))
    np.testing.assert_allclose(
        sb.fit_circle(points, loss="cauchy").x, [2, -1, 3], atol=10 * noise + 1e-6
    )


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_solver_honours_a_bound_and_a_loss_or_is_skipped(solver):
    t, y, _ = readings()
    robust = {"loss": "soft_l1", "loss_scale": 0.1}
    expected = sb.fit_curve(decay, t, y, [5, 1, 0.5], **robust).x
    np.testing.assert_allclose(
        sb.fit_curve(decay, t, y, [5, 1, 0.5], solver=solver, **robust).x, expected, rtol=1e-4
    )
    start = [5, {"value": 0.5, "max": 1}, 0.5]
    if solver in ("levenberg-marquardt", "scipy"):
        assert sb.fit_curve(decay, t, y, start, solver=solver).x[1] == 1
    else:
        with pytest.raises(sb.Skip, match="bounds"):
            sb.fit_curve(decay, t, y, start, solver=solver)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sigma": [1, 2]}, "one per point"),
        ({"sigma": 0}, "positive"),
        ({"loss": "hubr"}, "did you mean 'huber'"),
        ({"loss_scale": 1}, "robust"),
        ({"loss": "huber", "loss_scale": 0}, "positive"),
        ({"start": {"a": 1, "k": {"value": 1, "min": 2}, "c": 0}}, "k starts at 1, outside"),
        ({"start": {"a": 1, "k": {"valeu": 1}, "c": 0}}, "did you mean 'value'"),
        ({"start": [{"value": 1, "fixed": True}] * 3}, "free"),
        ({"start": [1, 1]}, "does not match"),
        ({"x": T}, "shapes do not match"),
    ],
)
def test_bad_curve_input(changes, message):
    t, y, _ = readings()
    with pytest.raises(sb.InputError, match=message):
        sb.fit_curve(decay, **{"x": t, "y": y, "start": [1, 1, 1], **changes})


def test_a_config_with_sigma_bounds_and_a_loss(run, here):
    t, y, sigma = readings()
    y[20] += 4
    pd.DataFrame({"t": t, "counts": y, "error": sigma}).to_csv(here / "d.csv", index=False)
    write(here / "m.py", """
        import numpy as np

        def decay(t, a, k, c):
            return a * np.exp(-k * t) + c

        def plain(problem):
            yield problem.initial()
    """)  # fmt: skip
    start = {"a": 1, "k": {"value": 1, "min": 0}, "c": {"value": 0.5, "fixed": True}}
    config = {
        "problem": "least-squares", "dataset": {"file": "d.csv", "sigma": "error"},
        "model": "m.py:decay", "start": start, "loss": "cauchy",
        "solvers": ["levenberg-marquardt", "scipy", "gauss-newton", "m.py:plain"],
    }  # fmt: skip
    results = run(config, plot=True)
    assert list(results.summary.status) == ["converged", "converged", "skipped", "skipped"]
    direct = sb.fit_curve(decay, t, y, start, sigma=sigma, loss="cauchy")
    tables = sb.compare(results).tables
    rows = tables["fits"].records()
    assert {row["parameter"]: row["estimate"] for row in rows} == pytest.approx(direct.parameters)
    assert [row["standard error"] for row in rows] == pytest.approx(list(direct.stderr), rel=1e-4)
    assert tables["goodness"].records()[0]["χ²"] == pytest.approx(direct.chi2)
    assert tables["correlations"].records()[0]["correlation"] == pytest.approx(
        direct.correlation[0, 1], rel=1e-4
    )
    drawing = sb.plot(results, kinds="fit", format="svg")[0].read_text(encoding="utf-8")
    assert all(words in drawing for words in ("95% confidence", "down-weighted"))
    in_config = run(
        {
            **config,
            "dataset": {"file": "d.csv", "sigma": None, "columns": ["t"], "target": "counts"},
            "sigma": sigma.tolist(),
        },
        out="b",
    )
    by_name = run({**config, "dataset": {"file": "d.csv"}, "sigma": "Error"}, out="c")
    for other in (in_config, by_name):
        assert other.runs[0].values["chi2"] == pytest.approx(direct.chi2)


def test_a_run_that_ends_in_a_valley_says_so(run, here):
    write(
        here / "m.py",
        "import numpy as np\nf = lambda t, top, rate: top * (1 - np.exp(-rate**2 * t))",
    )
    dataset = {"points": np.c_[T, 2 * T + 0.1 * T**2].tolist()}
    config = {"problem": "least-squares", "dataset": dataset, "model": "m.py:f", "start": [1, 1]}
    results = run({**config, "solvers": ["levenberg-marquardt", "scipy"]})
    assert list(results.summary.status) == ["stalled", "stalled"]
    assert "do not determine top, rate" in sb.compare(results).render()


@pytest.mark.parametrize(
    ("x_unit", "y_unit"), [(1e-6, 1), (1e-9, 1), (1e7, 1), (1, 1e19), (1, 1e-34)]
)
def test_a_decay_from_ones_in_any_units(x_unit, y_unit):
    t, y, _ = readings()
    a, k, c = sb.fit_curve(decay, t, y, [1, 1, 1]).x
    fit = sb.fit_curve(
        lambda t, a, tau, c: decay(t, a, 1 / tau, c), x_unit * t, y_unit * y, [1, 1, 1]
    )
    np.testing.assert_allclose(fit.x, [a * y_unit, x_unit / k, c * y_unit], rtol=1e-5)


@pytest.mark.parametrize("span", [60, 80, 120])
def test_growth_whose_start_is_astronomically_wrong(span):
    x = np.linspace(0, span, 50)
    fit = sb.fit_curve(lambda x, a, k: a * exp(k * x), x, 76 * exp(0.014 * x), [1, 1])
    np.testing.assert_allclose(fit.x, [76, 0.014])


def test_an_exact_fit_at_infinity_has_not_converged_with_a_jacobian_either():
    def jacobian(t, a, k, c):
        return np.c_[exp(-k * t), -a * t * exp(-k * t), np.ones(len(t))]

    with pytest.warns(sb.ConvergenceWarning, match="a, .*c here"):
        sb.fit_curve(decay, T, 2 * T + 1, [1, 1, 1], jac=jacobian)


def test_a_model_may_refuse_a_trial_value():
    def guarded(t, a, k, c):
        if k <= 0:
            raise ValueError("the rate must be positive")
        return decay(t, a, k, c)

    assert sb.fit_curve(guarded, T, decay(T, 5, 1.2, 0.5), [1, 5, 1]).x[1] == pytest.approx(1.2)


@pytest.mark.parametrize("loss", ["huber", "soft_l1", "cauchy"])
@pytest.mark.parametrize("wild", [1e2, 1e6])
def test_robust_errors_match_the_real_scatter_however_wild_a_reading_is(loss, wild):
    rng, t, fits = np.random.default_rng(0), np.linspace(0, 5, 40), []
    for _ in range(150):
        y = decay(t, 5, 1.2, 0.5) + 0.05 * rng.standard_normal(40)
        y[20] = wild
        fits.append(sb.fit_curve(decay, t, y, [5, 1, 1], loss=loss, loss_scale=0.08))
    reported = np.median([fit.stderr for fit in fits], axis=0)
    np.testing.assert_allclose(reported, np.std([fit.x for fit in fits], axis=0), rtol=0.3)
