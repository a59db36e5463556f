"""Large means and nearly dependent columns, checked in 60 digits."""

import warnings

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import sparsebench as sb

mp = mpmath.mp.clone()
mp.dps = 60
stores = st.sampled_from([np.asfortranarray, np.ascontiguousarray, sparse.csc_matrix])


def exact_residual(A, y, x):
    return mp.matrix(y.tolist()) - mp.matrix(A.tolist()) * mp.matrix(list(x))


def exact_objective(A, y, lam, x):
    return mp.norm(exact_residual(A, y, x)) ** 2 / 2 + lam * mp.fsum(abs(value) for value in x)


def exact_lasso(A, y, lam, start):
    """Lee et al.'s feature-sign search, which ends at the optimum from any start."""
    M = mp.matrix(A.tolist())
    G, h, x = M.T * M, M.T * mp.matrix(y.tolist()), [mp.mpf(value) for value in start]
    signs = {j: mp.sign(value) for j, value in enumerate(x) if value}
    while True:
        while signs:
            block = mp.matrix([[G[i, j] for j in signs] for i in signs])
            goal = mp.lu_solve(block, mp.matrix([h[j] - lam * s for j, s in signs.items()]))
            goal = dict(zip(signs, goal, strict=True))
            crossing = {j: x[j] / (x[j] - z) for j, z in goal.items() if lam and z * signs[j] < 0}
            step = min(crossing.values(), default=1)
            for j, z in goal.items():
                x[j] += step * (z - x[j])
            if not crossing:
                break
            leaving = min(crossing, key=crossing.get)
            x[leaving] = 0
            del signs[leaving]
        c = h - G * mp.matrix(x)
        j = max((j for j in range(len(x)) if j not in signs), key=lambda j: abs(c[j]), default=None)
        if j is None or abs(c[j]) <= lam + 1e-40 * mp.sqrt(G[j, j]) * np.linalg.norm(y):
            return x
        signs[j] = mp.sign(c[j])


def rounding(A, y, x):
    """How far rounding x and A to doubles can move the residual."""
    return 1e-15 * (np.linalg.norm(y) + np.abs(np.array(x, float)) @ np.linalg.norm(A, axis=0))


def assert_optimal(A, y, lam, x):
    best = exact_lasso(A, y, lam, x)
    least, noise = exact_objective(A, y, lam, best), rounding(A, y, best)
    allowed = 1e-8 * least + 10 * noise * (mp.norm(exact_residual(A, y, best)) + 100 * noise)
    assert exact_objective(A, y, lam, x) - least <= allowed


@st.composite
def ill_conditioned(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, p = draw(st.integers(12, 30)), draw(st.integers(2, 8))
    kind = draw(st.sampled_from(["polynomial", "years", "blur", "near copies", "offsets"]))
    t, A = np.linspace(0, 1, n), rng.standard_normal((n, p))
    if kind == "polynomial":
        A = np.vander(1 + t, p)
    elif kind == "years":
        A = np.vander(2015 + 10 * t, min(p, 4))
    elif kind == "blur":
        A = np.exp(-((t[:, None] - np.linspace(0.3, 0.7, p)) ** 2) / rng.uniform(0.05, 0.5))
    elif kind == "near copies":
        A[:, p // 2 :] = (A[:, : p - p // 2] * 0.3 + A[:, [0]]).astype(np.float32)
        A[:, -1] = A[:, 0].astype(np.float32)
    else:
        A += 10.0 ** rng.integers(0, 10, p)
        A[:, 0] = 1
    centred = A - A.mean(axis=0)
    y = centred @ (rng.standard_normal(A.shape[1]) / np.maximum(centred.std(axis=0), 0.1))
    y += draw(st.sampled_from([0, 1e3, 1e9])) + 0.05 * rng.standard_normal(n) + np.sin(3 * t)
    return A, y


@given(ill_conditioned(), stores)
def test_the_ends_of_lars_and_omp_are_least_squares(problem, store):
    A, y = problem
    assert_optimal(A, y, 0, sb.lars_path(store(A), y).x[-1])
    assert_optimal(A, y, 0, sb.omp(store(A), y, k=A.shape[1]).x)
    assert_optimal(A, y, 0, sb.omp(store(A), np.column_stack([y] * 3), k=A.shape[1]).x[:, 2])
    assert_optimal(A, y, 0, sb.lasso(store(A), y, 0).x)


@given(ill_conditioned(), stores)
def test_the_knots_of_lars_are_optimal(problem, store):
    A, y = problem
    path = sb.lars_path(store(A), y)
    assert (np.diff(path.objective) <= 1e-9 * path.objective[1:] + rounding(A, y, path.x[-1])).all()
    for i in np.linspace(0, len(path.lams) - 1, 4).astype(int):
        assert_optimal(A, y, path.lams[i], path.x[i])


@given(
    ill_conditioned(), st.sampled_from([10, 0.1, 1e-3]), st.sampled_from(["working-set", "lars"])
)
def test_exact_solvers_converge_to_the_optimum(problem, lam, solver):
    assert_optimal(*problem, lam, sb.lasso(*problem, lam, solver=solver).x)


@given(ill_conditioned(), stores)
def test_every_point_of_a_path_is_optimal(problem, store):
    A, y = problem
    path = sb.lasso_path(store(A), y, np.geomspace(10, 0.1, 6))
    for lam, x, objective in zip(path.lams, path.x, path.objective, strict=True):
        assert_optimal(A, y, lam, x)
        error = rounding(A, y, x) * np.sqrt(objective)
        assert objective == pytest.approx(float(exact_objective(A, y, lam, x)), 1e-8, 10 * error)


@given(ill_conditioned(), st.sampled_from([1, 0]), st.sampled_from(["bilevel", "irls", "fista"]))
def test_no_solver_is_certified_at_a_wrong_point(problem, lam, solver):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = sb.lasso(*problem, lam, solver=solver, max_iterations=200)
    if result.converged:
        assert_optimal(*problem, lam, result.x)


@given(ill_conditioned(), st.sampled_from([sb.basis_pursuit, sb.omp]))
def test_a_problem_is_infeasible_only_when_it_is(problem, call):
    A, y = problem
    best = exact_lasso(A, y, 0, np.zeros(A.shape[1]))
    least, noise = float(mp.norm(exact_residual(A, y, best))), 30 * rounding(A, y, best)
    eps = 1.01 * least + noise
    assert mp.norm(exact_residual(A, y, call(A, y, eps=eps).x)) <= eps + noise
    if least > 20 * noise:
        with pytest.raises(sb.InputError, match="no x meets eps"):
            call(A, y, eps=0.9 * least)


def with_a_large_mean(mean, n=200, p=2000):
    rng = np.random.default_rng(0)
    A = np.column_stack([np.ones(n), rng.standard_normal((n, p))])
    return A, mean + A[:, 1:6] @ [3, -2, 2, 1, -1] + 0.5 * rng.standard_normal(n)


@pytest.mark.parametrize("mean", [1e5, 1e9, 1e12])
def test_a_large_mean_hides_nothing(mean):
    A, y = with_a_large_mean(mean)
    solutions = [
        sb.lasso(A, y, 20).x,
        sb.lasso(sparse.csc_matrix(A), y, 20).x,
        sb.lasso(A, y, 20, solver="lars").x,
        sb.lasso_path(A, y, np.geomspace(2000, 20, 30)).x[-1],
        sb.lars_path(A, y, lam_min=20).x[-1],
    ]
    for x in solutions:
        np.testing.assert_allclose(x[1:6], [2.84, -1.97, 1.89, 0.83, -0.87], atol=0.006)
    assert list(np.flatnonzero(sb.omp(A, y, k=6).x)) == list(range(6))
    assert np.linalg.norm(y - A @ sb.basis_pursuit(A, y, eps=7).x) == pytest.approx(7, rel=1e-3)


@pytest.mark.parametrize("lam", [20, 0])
@pytest.mark.parametrize("mean", [1e5, 1e9])
def test_fitting_the_mean_alone_has_not_converged(mean, lam):
    A, y = with_a_large_mean(mean, p=20)

    def mean_only(problem):
        yield np.r_[y.mean() - 3, np.zeros(20)] if lam else np.r_[y.mean(), np.zeros(20)]

    with pytest.warns(sb.ConvergenceWarning):
        assert not sb.lasso(A, y, lam, solver=mean_only).converged


def test_a_cubic_in_calendar_years():
    year = np.arange(2015, 2025, 1 / 12)
    A, u = np.vander(year, 4), (year - 2020) / 5
    y = u**3 + u**2 + 0.02 * np.random.default_rng(0).standard_normal(len(u))
    least = 0.5 * np.linalg.lstsq(np.vander(u, 4), y, rcond=None)[1][0]
    assert least == pytest.approx(0.0215, abs=1e-4)
    assert sb.lars_path(A, y).objective[-1] == pytest.approx(least, rel=1e-5)
    assert sb.omp(A, y, k=4).objective == pytest.approx(least, rel=1e-5)


def test_a_blur():
    rng, i = np.random.default_rng(1), np.arange(100)
    A = np.exp(-((i[:, None] - i) ** 2) / 8)
    y = A[:, rng.choice(100, 5, replace=False)].sum(axis=1) + 0.01 * rng.standard_normal(100)
    assert sb.basis_pursuit(A, y, eps=0.01).residual == pytest.approx(0.01, rel=1e-6)
    path = sb.lars_path(A, y)
    true = 0.5 * ((path.x @ A.T - y) ** 2).sum(axis=1) + path.lams * np.abs(path.x).sum(axis=1)
    assert (np.diff(true) <= 1e-10).all()
    np.testing.assert_allclose(path.objective, true, atol=1e-10)


@pytest.mark.parametrize("shape", [(40, 30), (30, 60), (60, 3000)])
def test_an_exact_fit_with_single_precision_copies(shape):
    rng = np.random.default_rng(0)
    A = rng.standard_normal(shape)
    A[:, 10:20] = A[:, :10].astype(np.float32)
    truth = np.r_[rng.standard_normal(20), np.zeros(shape[1] - 20)]
    result = sb.basis_pursuit(A, A @ truth)
    assert result.residual < 1e-12
    assert result.objective <= np.abs(truth).sum() * (1 + 1e-6)


def test_a_path_on_an_overcomplete_dictionary_descends_to_the_numerical_rank():
    t = np.arange(200) / 200
    angles = 2 * np.pi * np.outer(t, np.arange(1, 400) / 8)
    A = np.hstack([np.cos(angles), np.sin(angles)])
    y = np.sin(2 * np.pi * 5.3 * t) + 0.1 * np.random.default_rng(0).standard_normal(200)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A has no clear rank, so its least squares are ill-defined
        path = sb.lars_path(A, y)
    assert path.lams[-1] == 0
    assert (np.diff(path.objective) <= 1e-16 * np.abs(path.x[1:]).sum(axis=1)).all()
    fit = np.linalg.lstsq(A, y, rcond=1e-11)[0]
    assert path.objective[-1] <= 0.5 * np.sum((y - A @ fit) ** 2)


def test_a_large_mean_does_not_hide_coefficients_that_are_too_large():
    A, y = with_a_large_mean(1e9, n=60, p=12)
    smooth = sb.lasso(A, y, 20, solver="irls", step_tol=0, smoothing=1e-22)
    np.testing.assert_allclose(smooth.x[1:], sb.lasso(A, y, 20).x[1:], atol=1e-3)

    def only_the_mean_penalised(problem):
        yield np.linalg.solve(A.T @ A, A.T @ y - 20 * np.eye(13)[0])

    with pytest.warns(sb.ConvergenceWarning):
        sb.lasso(A, y, 20, solver=only_the_mean_penalised, tol=1e-6)


@pytest.mark.parametrize("solver", ["working-set", "lars"])
def test_least_squares_on_calendar_years_in_a_large_sparse_matrix(solver, monkeypatch):
    monkeypatch.setattr("sparsebench.problems.regression.span._LARGEST_DENSIFIED", 1000)
    rng = np.random.default_rng(0)
    u, rest = rng.random(5000), sparse.random(5000, 40, density=0.01, random_state=0)
    y = (2 * u - 1) ** 3 + 0.01 * rng.standard_normal(5000)
    least = 0.5 * np.linalg.lstsq(np.c_[np.vander(u, 4), rest.toarray()], y, rcond=None)[1][0]
    A = sparse.hstack([np.vander(2015 + 10 * u, 4), rest])
    assert sb.lasso(A, y, 0, solver=solver).objective == pytest.approx(least, rel=1e-5)
