import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparsebench as sb
from sparsebench.datasets import synthetic
from sparsebench.problems.ellipsoid.geometry import elimination_level

seeds = st.integers(0, 2**32)


def cloud(m, d, seed=0):
    return np.random.default_rng(seed).standard_normal((m, d))


def reach(points, result):
    centred = np.asarray(points) - result.center
    return ((centred @ result.shape) * centred).sum(axis=1)


def excess(points, weights):
    """ε₊, from its definition."""
    X = np.column_stack([points, np.ones(len(points))])
    return (X.T * np.linalg.solve(X.T * weights @ X, X.T)).sum(axis=0).max() / X.shape[1] - 1


@pytest.mark.parametrize(
    ("m", "d", "expected", "digit"),
    [(1000, 2, 2.6417398, 1e-7), (100_000, 10, 17.669006, 1e-6), (20_000, 50, 107.97364, 1e-5)],
)
def test_reference_volumes(m, d, expected, digit):
    points = cloud(m, d)
    result = sb.mvee(points, tol=1e-9)
    assert result.objective == pytest.approx(expected, abs=digit)
    assert -0.5 * np.linalg.slogdet(result.shape)[1] == pytest.approx(result.objective, abs=1e-10)
    assert reach(points, result).max() <= 1
    assert reach(points, result)[result.core_set].min() > 1 - 1e-8


@pytest.mark.parametrize(("m", "d"), [(15, 2), (30, 4)])
def test_agreement_with_a_conic_solver(m, d):
    import cvxpy as cp

    points, root, shift = cloud(m, d), cp.Variable((d, d), PSD=True), cp.Variable((1, d))
    inside = cp.norm(points @ root + np.ones((m, 1)) @ shift, axis=1) <= 1
    cp.Problem(cp.Maximize(cp.log_det(root)), [inside]).solve(solver="CLARABEL")
    np.testing.assert_allclose(sb.mvee(points).shape, root.value @ root.value, atol=1e-4)


@pytest.mark.parametrize("solver", ["frank-wolfe", "wolfe-atwood"])
@pytest.mark.parametrize("start", ["uniform", "kumar-yildirim"])
@pytest.mark.parametrize("update", ["refactor", "rank-one"])
@pytest.mark.parametrize("elimination", [False, True])
def test_every_variant(solver, start, update, elimination):
    points, tol = cloud(300, 4), 2e-3 if solver == "frank-wolfe" else 1e-8
    result = sb.mvee(
        points, tol=tol, solver=solver, start=start, update=update, elimination=elimination
    )
    assert excess(points, result.weights) <= tol
    assert reach(points, result).max() <= 1
    assert -1e-10 <= result.objective - sb.mvee(points, tol=1e-12).objective <= result.gap + 1e-10


@pytest.mark.parametrize("solver", ["active-set", "frank-wolfe", "wolfe-atwood"])
def test_every_point_is_inside_when_the_budget_ends_the_run(solver):
    points = cloud(5000, 12)
    with pytest.warns(sb.ConvergenceWarning):
        result = sb.mvee(points, solver=solver, max_iterations=1)
    assert 1 - 1e-9 < reach(points, result).max() <= 1
    assert 1 < result.volume / sb.mvee(points).volume <= result.volume_bound


@given(seeds, st.integers(1, 6), st.integers(0, 200), st.sampled_from([0, 8]))
def test_affine_equivariance(seed, d, extra, decades):
    rng = np.random.default_rng(seed)
    points = rng.standard_normal((d + 2 + extra, d))
    units = 10.0 ** rng.uniform(-decades, decades, d)
    matrix = np.linalg.qr(rng.standard_normal((d, d)))[0] * rng.uniform(0.1, 10, (d, 1)) * units
    shift = 100 * rng.standard_normal(d) * units
    plain, mapped = sb.mvee(points, tol=1e-9), sb.mvee(points @ matrix + shift, tol=1e-9)
    assert reach(points @ matrix + shift, mapped).max() <= 1
    np.testing.assert_allclose(
        (mapped.center - shift - plain.center @ matrix) / units, 0, atol=1e-5
    )
    np.testing.assert_allclose(
        matrix @ mapped.shape @ matrix.T, plain.shape, atol=1e-5 * plain.shape.max()
    )


@given(seeds, st.integers(1, 5), st.sampled_from(["active-set", "wolfe-atwood"]))
def test_repeated_lattice_points(seed, d, solver):
    rng = np.random.default_rng(seed)
    points = np.vstack([rng.integers(-2, 3, (rng.integers(1, 400), d)), np.eye(d + 1, d)])
    tol = 1e-7 if solver == "active-set" else 1e-3
    assert excess(points, sb.mvee(points, tol=tol, solver=solver).weights) <= tol


@pytest.mark.parametrize("solver", ["active-set", "wolfe-atwood"])
@pytest.mark.parametrize("d", [1, 3, 8])
def test_a_cube_gets_its_circumscribed_ball(solver, d):
    corners = np.array(list(itertools.product([-1, 1], repeat=d)) * 3)
    np.testing.assert_allclose(sb.mvee(corners, solver=solver).semi_axes, np.sqrt(d), rtol=1e-5)


@pytest.mark.parametrize("solver", ["active-set", "wolfe-atwood"])
def test_far_from_the_origin(solver):
    points = np.array([(2, 1), (2, -1), (-2, 1), (-2, -1), (0.5, 0.25)]) + np.array([1e8, -1e8])
    result = sb.mvee(points, solver=solver)
    np.testing.assert_allclose(result.center, [1e8, -1e8], rtol=0, atol=1e-6)
    np.testing.assert_allclose(result.semi_axes, [8**0.5, 2**0.5], rtol=1e-6)
    assert result.volume == pytest.approx(4 * np.pi)
    assert reach(points, result).max() <= 1
    assert list(result.core_set) in ([0, 1, 2, 3],)


@pytest.mark.parametrize("make", [synthetic.heavy_tailed, synthetic.thin_shell])
def test_hard_clouds(make):
    points = make(np.random.default_rng(0), m=5000, d=10).A
    result = sb.mvee(points)
    assert excess(points, result.weights) <= 1e-7
    assert len(result.core_set) <= 66  # John's bound


def test_one_point_off_the_plane():
    points = np.column_stack([cloud(5000, 2), np.zeros(5000)])
    points[777, 2] = 1
    assert excess(points, sb.mvee(points).weights) <= 1e-7


def test_a_rotated_needle_keeps_every_point_inside():
    points = cloud(500, 3) * [1, 1e-3, 1e-6] @ np.linalg.qr(cloud(3, 3, 1))[0]
    assert reach(points, sb.mvee(points)).max() <= 1


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (cloud(50, 2) @ cloud(2, 3), "span 2 of 3"),
        (cloud(50, 2) @ cloud(2, 3) + 1e10, "span 2 of 3"),
        (cloud(3, 3), "span 2 of 3"),
        (np.full((9, 2), 0.1), "span 0 of 2"),
        ([[0, 0], [1, 0], [0, np.nan]], "NaN"),
        (np.empty((0, 2)), "non-empty"),
    ],
)
def test_bad_points(points, message):
    with pytest.raises(ValueError, match=message):
        sb.mvee(points)


@pytest.mark.parametrize(("delta", "n"), [(1e-4, 3), (0.3, 11), (5, 51)])
def test_the_elimination_level_is_harman_and_pronzatos(delta, n):
    expected = n * (1 + delta * n / 2 - np.sqrt(delta * n - delta + delta**2 * n**2 / 4))
    assert elimination_level(delta, n) == pytest.approx(expected)


def test_memory_stays_below_one_copy():
    points = cloud(100_000, 20)
    sb.mvee(points[:500])
    tracemalloc.start()
    sb.mvee(points)
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert used < 0.6 * points.nbytes


def test_an_outlier_that_makes_the_cloud_a_needle():
    points = cloud(300, 2)
    points[1] *= 1e10
    with pytest.raises(ValueError, match="span 1 of 2"):
        sb.mvee(points)
