import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

import sparsebench as sb
from sparsebench.problems.least_squares import SOLVERS
from sparsebench.problems.least_squares.circle import Circle
from sparsebench.problems.least_squares.gradient_descent import gradient_descent
from tests.problems import nist_models

FOUR = np.array([(3, 4), (3.982, 2.279), (5, 6), (6.275, 5.541)])
START = np.array([5.5, 4.3, 1.9])


def test_the_worked_example():
    problem = Circle(FOUR, START, 1e-8)
    r, point = problem.residual(START), problem.at(START)
    np.testing.assert_allclose(r, [-0.61794, -0.62760, 0.12800, 0.43688], atol=5e-6)
    for gradient in (problem.jacobian(START).T @ r, point.R.T @ point.z):
        np.testing.assert_allclose(gradient, [1.18575, 1.06879, -0.68066], atol=5e-6)
    first = next(gradient_descent(problem, step=0.1))
    np.testing.assert_allclose(first, [5.381425, 4.193121, 1.968066], atol=5e-7)


@pytest.mark.parametrize("solver", SOLVERS)
def test_every_solver_fits_the_four_points(solver):
    result = sb.fit_circle(FOUR, start=START, solver=solver)
    np.testing.assert_allclose(result.x, [4.999900, 4.000307, 1.999813], atol=5e-7)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("analytic", [False, True])
def test_every_solver_fits_a_decay(solver, analytic):
    t = np.linspace(0, 2, 30)
    y = 2 * np.exp(-t) + 0.01 * np.random.default_rng(0).standard_normal(30)

    def jacobian(p):
        return np.column_stack([np.exp(-p[1] * t), -p[0] * t * np.exp(-p[1] * t)])

    result = sb.least_squares(
        lambda p: p[0] * np.exp(-p[1] * t) - y,
        [1, 0.5],
        jac=jacobian if analytic else None,
        solver=solver,
    )
    expected, covariance = optimize.curve_fit(
        lambda t, a, b: a * np.exp(-b * t), t, y, xtol=1e-14, ftol=1e-14
    )
    np.testing.assert_allclose(result.x, expected, rtol=1e-7)
    np.testing.assert_allclose(result.stderr, np.sqrt(covariance.diagonal()), rtol=1e-4)


@pytest.mark.parametrize("name", nist_models.MODELS)
@pytest.mark.parametrize("start", [0, 1])
def test_nist_regressions(public_data, name, start):
    residual, starts, certified, errors = nist_models.read(public_data / "nist-strd", name)
    result = sb.least_squares(residual, starts[start])
    np.testing.assert_allclose(result.x, certified, rtol=1e-6)
    if name != "Lanczos1":  # its residual is rounding noise
        np.testing.assert_allclose(result.stderr, errors, rtol=1e-4)


@pytest.mark.parametrize("number", range(1, 31))
def test_nist_circles(public_data, number):
    points = np.loadtxt(public_data / f"circles/cir2d{number}.ds", skiprows=1)
    reference = np.loadtxt(public_data / f"circles/cir2d{number}.fit")
    plane = np.ptp(points, axis=0) > 0
    result = sb.fit_circle(points[:, plane])
    np.testing.assert_allclose(result.center, reference[:3][plane], rtol=0, atol=1e-7)
    assert 2 * result.radius == pytest.approx(reference[6], rel=0, abs=1e-7)


def test_survey_coordinates():
    result = sb.fit_circle(np.array([(5, 0), (3, 4), (0, 5), (-4, 3)]) + np.array([5e5, 6e6]))
    np.testing.assert_allclose(result.x, [5e5, 6e6, 5], rtol=0, atol=1e-8)


@pytest.mark.parametrize("solver", ["levenberg-marquardt", "gradient-descent", "scipy"])
def test_a_start_on_a_data_point(solver):
    result = sb.fit_circle([(1, 0), (-1, 0), (0, 1), (0, -1), (0, 0)], solver=solver)
    assert (result.radius, 2 * result.objective) == pytest.approx((0.8706, 0.58888), abs=5e-5)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([(1, 3), (2, 5), (4, 9), (7, 15)], "collinear"),
        (np.outer([0.1, 0.2, 0.4, 0.7], [1, 3]) + np.array([5e5, 6e6]), "collinear"),
        ([(1, 1)] * 4, "collinear"),
        ([(0, 0), (1, 1)], "at least 3"),
        (np.ones((5, 3)), "two columns"),
        ([(0, 0), (1, np.nan), (2, 1)], "NaN"),
        ([(0, 0), (1, np.inf), (2, 1)], "infinity"),
    ],
)
def test_points_that_fit_no_circle(points, message):
    with pytest.raises(ValueError, match=message):
        sb.fit_circle(points)


def least_cost(points):
    """A search over signed curvature, which passes through the straight line."""
    x, y = (points - points.mean(axis=0)).T

    def distances(q):
        curvature, angle, offset = q
        along, across = (
            x * np.cos(angle) + y * np.sin(angle),
            y * np.cos(angle) - x * np.sin(angle) - offset,
        )
        power = curvature * (along**2 + across**2) - 2 * across
        return power / (1 + np.sqrt(np.abs(1 + curvature * power)))

    starts = [(k / x.std(), a, 0) for k in (-0.3, 0.01, 0.3) for a in (0, 1)]
    return min(optimize.least_squares(distances, q, x_scale="jac").cost for q in starts)


@given(st.integers(0, 2**32), st.sampled_from([0.2, 2, 10, 45, 360]), st.sampled_from([1e-4, 0.02]))
def test_short_arcs_get_the_geometric_optimum(seed, degrees, noise):
    rng = np.random.default_rng(seed)
    angles = np.radians(degrees) * rng.uniform(-0.5, 0.5, 15)
    points = np.column_stack([np.sin(angles), np.cos(angles)])
    points += noise * points[:, 0].std() * rng.standard_normal((15, 2))
    assert sb.fit_circle(points).objective <= least_cost(points) * (1 + 1e-6)


@given(st.integers(-30, 30), st.floats(0, 7))
def test_the_fit_follows_scaling_and_rotation(exponent, angle):
    turn = 10.0**exponent * np.array(
        [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    )
    result = sb.fit_circle(FOUR @ turn)
    np.testing.assert_allclose(result.center @ np.linalg.inv(turn), [4.9999, 4.000307], atol=1e-6)


def test_no_jacobian_is_stored():
    angles = np.linspace(0, 3, 200_000)
    points = np.column_stack([np.cos(angles), np.sin(angles) + 1e-3 * np.cos(999 * angles)])
    sb.fit_circle(points[::100])
    tracemalloc.start()
    sb.fit_circle(points)
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert used < 0.05 * points.nbytes


def test_a_step_that_blows_up_names_a_remedy():
    with pytest.warns(sb.ConvergenceWarning, match="diverged.*smaller `step`"):
        assert not sb.fit_circle(FOUR, start=START, solver="gradient-descent", step=1).converged


def test_a_parameter_much_larger_than_its_scale():
    t = 1.7e9 + np.arange(100.0)
    y = 3 * np.exp(-(((t - 1.7e9 - 40) / 10) ** 2))
    result = sb.least_squares(
        lambda p: p[0] * np.exp(-(((t - p[1]) / p[2]) ** 2)) - y, [1, 1.7e9 + 45, 5]
    )
    np.testing.assert_allclose(result.x, [3, 1.7e9 + 40, 10], rtol=0, atol=1e-5)


@pytest.mark.parametrize("unit", [1e-15, 1e15])
def test_a_start_at_zero_in_any_unit(unit):
    result = sb.least_squares(
        lambda p: np.exp(p[0] / unit * np.arange(4)) - 2.0 ** np.arange(4), [0]
    )
    assert result.x[0] == pytest.approx(math.log(2) * unit, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("residual", "start", "cost"),
    [
        (lambda p: [10 * (p[1] - p[0] ** 2), 1 - p[0]], [-1.2, 1], 0),  # Rosenbrock
        (lambda p: [p[0] + p[1] - 1, p[0] + p[1] - 3], [0, 0], 1),  # redundant parameters
        (lambda p: [p[0] * p[1] - 2], [1, 1], 0),  # fewer residuals than parameters
        (lambda p: [p[0] - 1, p[0] - 3], [5, 7], 1),  # an unused parameter
        (lambda p: [math.log(p[0]) + 5], [10], 0),  # steps that leave the domain
        (lambda p: p**2, [1, -2], 0),  # singular at the solution
        (lambda p: p - 1, [1], 0),  # a start at the solution
    ],
)
def test_degenerate_problems(residual, start, cost):
    assert sb.least_squares(residual, start).objective == pytest.approx(cost, abs=1e-14)


def test_bad_least_squares_input():
    with pytest.raises(ValueError, match="residual at the start"):
        sb.least_squares(lambda p: p * np.nan, [1])
    with pytest.raises(ValueError, match=r"shape \(3, 2\)"):
        sb.least_squares(lambda p: [*p, 1], [1, 2], jac=lambda p: np.ones((2, 3)))


@pytest.mark.parametrize(("m", "distance", "cost"), [(100, 5, 7.761), (1000, 10, 40.38)])
def test_an_outlier_does_not_lead_to_a_worse_minimum(m, distance, cost):
    angles = 2 * np.pi * np.arange(m) / m
    points = np.vstack([np.column_stack([np.cos(angles), np.sin(angles)]), [distance, 0]])
    result = sb.fit_circle(points)
    errors = result.stderr
    points *= 9
    assert result.objective <= cost
    assert (result.stderr == errors).all()


def test_a_line_against_timestamps():
    t = 1.7e9 + np.arange(100.0)
    J = np.column_stack([t, np.ones(100)])
    result = sb.least_squares(lambda p: J @ p - 0.2 * (t - 1.7e9), [0, 0], jac=lambda p: J)
    assert result.x[0] == pytest.approx(0.2)


def test_a_minimum_where_the_jacobian_is_singular():
    def freudenstein_roth(p):
        return p[0] + np.array(
            [((5 - p[1]) * p[1] - 2) * p[1] - 13, ((p[1] + 1) * p[1] - 14) * p[1] - 29]
        )

    assert 2 * sb.least_squares(freudenstein_roth, [0.5, -2]).objective == pytest.approx(48.98425)


def test_a_line_against_millisecond_timestamps_with_no_jacobian():
    t = 1.7e12 + np.arange(100.0)
    result = sb.least_squares(lambda p: p[0] * t + p[1] - 0.2 * (t - 1.7e12), [1, 1])
    assert result.x[0] == pytest.approx(0.2, rel=1e-3)
