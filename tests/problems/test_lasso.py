"""The contract that every Lasso solver meets, checked by a gap computed here."""

import tracemalloc
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

import sparsebench as sb
from sparsebench.core.iterate_log import Status, temporary_log
from sparsebench.core.recorder import Budget, Recorder, Surroundings
from sparsebench.problems.regression import SOLVERS, peers
from sparsebench.problems.regression.penalties import L1
from sparsebench.problems.regression.problem import plain_lasso
from sparsebench.problems.regression.textbook.bilevel import Objective
from sparsebench.problems.regression.textbook.ridge import Ridge

PEERS = ["celer", "skglm", "sklearn"]
VARIANTS = [(name, {}) for name in SOLVERS] + [
    ("bilevel", {"screening": False}),
    ("irls", {"method": "cg"}),
    ("sklearn", {"precompute": True}),
]
EXACT = ["working-set", "lars", "bilevel"]
EYE = np.eye(2)
CASES = {
    "ties on entry": (EYE, [-1, -1], 0.1, [-0.9, -0.9]),
    "a tied column stays out": ([[-1, -1], [1, 0]], [2, 0], 0.2, [0, -1.8]),
    "small units": (EYE, [3e-5, -1e-5], 2e-6, [2.8e-5, -0.8e-5]),
    "a zero column": ([[1, 0, 0], [0, 0, 1]], [3, -1], 0.2, [2.8, 0, -0.8]),
    "no penalty": ([[1, 0], [1, 1], [1, 2]], [1, 2, 4], 0, [5 / 6, 1.5]),
    "y is zero": (EYE, [0, 0], 0.1, [0, 0]),
    "at lam_max": (EYE, [3, -1], 3, [0, 0]),
    "past lam_max": (EYE, [3, -1], 4, [0, 0]),
    "no intercept": (np.ones((4, 1)), [1, 2, 2, 3], 2, [1.5]),
    "integers": (np.eye(2, dtype=int), [3, -1], 0.2, [2.8, -0.8]),
}


def relative_gap(A, y, lam, x):
    r = y - A @ x
    theta = r / max(1, np.abs(A.T @ r).max() / lam)
    primal = 0.5 * r @ r + lam * np.abs(x).sum()
    return (primal - theta @ (y - 0.5 * theta)) / (primal or 1)


def regression(n, p, seed=0, density=1.0, rho=0.0):
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((n, p)) + rho * rng.standard_normal((n, 1))
    A *= rng.random((n, p)) < density
    y = A[:, : 1 + p // 10] @ rng.standard_normal(1 + p // 10) + rng.standard_normal(n)
    return A, y, np.abs(A.T @ y).max()


@pytest.mark.parametrize(("solver", "options"), VARIANTS)
@pytest.mark.parametrize("shape", [(20, 50), (60, 15)])
@pytest.mark.parametrize("store", [np.asfortranarray, np.ascontiguousarray, sparse.csc_matrix])
def test_contract(solver, options, shape, store):
    dense, y, lam_max = regression(*shape, density=0.6)
    A, kept_y = store(dense.copy()), y.copy()
    result = sb.lasso(A, y, 0.1 * lam_max, solver=solver, **options)
    assert result.converged
    assert relative_gap(dense, y, 0.1 * lam_max, result.x) <= 1.001e-8
    assert result.gap / result.objective == pytest.approx(
        relative_gap(dense, y, 0.1 * lam_max, result.x), abs=1e-13
    )
    assert (dense == A).all()
    assert (y == kept_y).all()


@pytest.mark.parametrize(("solver", "options"), VARIANTS)
@pytest.mark.parametrize("case", CASES)
def test_cases(solver, options, case):
    A, y, lam, expected = CASES[case]
    if lam == 0 and solver in ("celer", "skglm"):
        with pytest.raises(sb.Skip, match="λ = 0"):
            sb.lasso(A, y, lam, solver=solver)
        return
    result = sb.lasso(A, y, lam, solver=solver, **options)
    assert result.converged
    # A gap of 1e-8 fixes x to about its square root only.
    accuracy = 1e-7 if solver in EXACT and not options else 1e-3
    np.testing.assert_allclose(result.x, expected, atol=accuracy * np.abs(expected).max())


@st.composite
def awkward_problems(draw):
    """Ties, duplicate, dependent and zero columns, any units and uneven column norms."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, p = draw(st.integers(1, 14)), draw(st.integers(1, 24))
    if draw(st.booleans()):
        A, y = rng.integers(-1, 2, (n, p)).astype(float), rng.integers(-2, 3, n).astype(float)
    else:
        A, y = rng.standard_normal((n, p)), rng.standard_normal(n)
    for _ in range(draw(st.integers(0, 4))):
        i, j, k = rng.integers(p, size=3)
        A[:, i] = rng.choice([-1, 0, 0.5, 1]) * A[:, j] + rng.choice([0, 0, 0.5, 1]) * A[:, k]
    A *= 10.0 ** (draw(st.sampled_from([0, 0, 1, 3])) * rng.uniform(-1, 1, p))
    A *= 10.0 ** draw(st.integers(-20, 20))
    y *= 10.0 ** draw(st.integers(-20, 20))
    # Where Aᵀy is only rounding noise, so is λ, and no gap can close.
    assume(np.abs(A.T @ y).max() >= 1e-7 * np.abs(A).max() * np.abs(y).max())
    lam = draw(st.sampled_from([1, 0.9, 0.5, 0.1, 1e-2, 1e-4])) * np.abs(A.T @ y).max()
    store = draw(st.sampled_from([np.asfortranarray, np.ascontiguousarray, sparse.csr_matrix]))
    return store(A), y, lam or 1.0


@pytest.mark.parametrize("solver", EXACT)
@given(awkward_problems())
def test_exact_solvers_on_awkward_problems(solver, problem):
    result = sb.lasso(*problem, solver=solver)
    assert relative_gap(*problem, result.x) <= 1.01e-8


@given(awkward_problems())
def test_every_knot_and_midpoint_of_lars_is_optimal(problem):
    A, y, lam = problem
    path = sb.lars_path(A, y, lam_min=lam)
    assert (np.diff(path.lams) < 0).all()
    lams = np.concatenate([path.lams, (path.lams[1:] + path.lams[:-1]) / 2])
    for at, x in zip(lams, np.vstack([path.x, (path.x[1:] + path.x[:-1]) / 2]), strict=True):
        assert at == 0 or relative_gap(A, y, at, x) <= 1e-8


@given(awkward_problems())
def test_path_on_awkward_problems(problem):
    A, y, lam = problem
    lams = lam * np.geomspace(30, 1, 25)
    for at, x in zip(lams, sb.lasso_path(A, y, lams).x, strict=True):
        assert relative_gap(A, y, at, x) <= 1.01e-8


@pytest.mark.parametrize(
    ("n", "p", "density", "rho"),
    [(150, 1500, 1, 1), (600, 600, 1, 0), (3000, 200, 1, 5), (800, 4000, 0.01, 0), (4000, 150, 0.1, 2)],
)  # fmt: skip
@pytest.mark.parametrize("ratio", [0.1, 0.001])
def test_every_regime_of_the_default_solver(n, p, density, rho, ratio):
    A, y, lam_max = regression(n, p, density=density, rho=rho)
    A[:, 1] = A[:, 0]
    for stored in [A, np.asfortranarray(A)] if density == 1 else [sparse.csc_matrix(A)]:
        x = sb.lasso(stored, y, ratio * lam_max, tol=1e-11).x
        assert relative_gap(A, y, ratio * lam_max, x) <= 1.1e-11


@pytest.mark.parametrize("tol", [0.3, 1e-2, 1e-4])
def test_loose_tolerances_are_met_at_small_lam(tol):
    A, y, lam_max = regression(4000, 150, density=0.1, rho=2)
    x = sb.lasso(sparse.csc_matrix(A), y, 1e-4 * lam_max, tol=tol).x
    assert relative_gap(A, y, 1e-4 * lam_max, x) <= tol


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_units_beyond_single_precision(unit):
    A, y, lam_max = regression(600, 80)
    x = sb.lasso(A * unit, y, 0.01 * lam_max * unit).x
    assert relative_gap(A, y, 0.01 * lam_max, x * unit) <= 1e-8


def test_nearly_collinear_tall_data():
    rng = np.random.default_rng(0)
    A = np.vander(rng.random(2000), 14)
    y = np.sin(9 * A[:, -2]) + 0.01 * rng.standard_normal(2000)
    lam = 1e-6 * np.abs(A.T @ y).max()
    assert relative_gap(A, y, lam, sb.lasso(A, y, lam).x) <= 1.01e-8


@pytest.mark.parametrize("order", ["C", "F"])
def test_extra_memory_stays_below_one_copy(order):
    A, y, lam_max = regression(10_000, 200)
    A = np.asarray(A, order=order)
    sb.lasso(A, y, 0.001 * lam_max)
    tracemalloc.start()
    sb.lasso(A, y, 0.001 * lam_max)
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert used < 0.7 * A.nbytes


@pytest.mark.parametrize("shape", [(60, 400), (500, 60), (200, 200)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csc_matrix])
def test_a_path_needs_no_cold_solve_and_keeps_the_given_order(shape, store, monkeypatch):
    A, y, lam_max = regression(*shape, rho=1)
    cold = sum(sb.lasso(store(A), y, lam).iterations for lam in np.geomspace(1, 0.01, 40) * lam_max)
    monkeypatch.delattr("sparsebench.problems.regression.api.solve_posed")
    lams = np.random.default_rng(0).permutation(np.geomspace(1, 0.01, 40)) * lam_max
    path = sb.lasso_path(store(A), y, lams)
    assert (path.lams == lams).all()
    assert path.iterations < 0.7 * cold
    for lam, x, objective in zip(lams, path.x, path.objective, strict=True):
        assert relative_gap(A, y, lam, x) <= 1.001e-8
        assert objective == pytest.approx(0.5 * np.sum((A @ x - y) ** 2) + lam * np.abs(x).sum())


def test_lars_reproduces_the_diabetes_path(public_data):
    table = np.loadtxt(public_data / "tables/diabetes.csv", delimiter=",", skiprows=1)
    path = sb.lars_path(table[:, :-1], table[:, -1] - table[:, -1].mean())
    active = (path.x[1:] + path.x[:-1]) != 0
    changes = np.diff(active.astype(int), axis=0, prepend=0)
    events = [int((j + 1) * changes[k, j]) for k, j in np.argwhere(changes)]
    assert events == [3, 9, 4, 7, 2, 10, 5, 8, 6, 1, -7, 7]
    assert np.abs(path.x[-1]).sum() == pytest.approx(3460.0, abs=0.05)


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_screening_misses_no_knot(ties, seed):
    A, y, lam_max = regression(60, 3000, seed, rho=seed)
    A, y = (np.round(A), np.round(y)) if ties else (A * np.geomspace(0.1, 1, 3000), y)
    A[:, :50] = -A[:, 50:100]
    path, plain = sb.lars_path(A, y), sb.lars_path(sparse.csc_matrix(A), y)
    np.testing.assert_allclose(path.lams, plain.lams, atol=1e-9 * lam_max)
    np.testing.assert_allclose(path.objective, plain.objective, atol=1e-9)
    assert max(map(partial(relative_gap, A, y), path.lams[:-1], path.x)) < 1e-10


def test_lars_goes_past_500_knots():
    A, y, _ = regression(700, 600)
    path = sb.lars_path(A, y)
    assert len(path.lams) > 600
    np.testing.assert_allclose(path.x[-1], np.linalg.lstsq(A, y, rcond=None)[0], atol=1e-9)


@pytest.mark.parametrize("form", ["p-by-p", "n-by-n"])
def test_bilevel_function_and_gradient(form):
    A, y, lam_max = regression(7, 11)
    lam, rng = 0.2 * lam_max, np.random.default_rng(1)

    def direct(v):
        return 0.5 * (v @ v + y @ np.linalg.solve((A * v**2) @ A.T + lam * np.eye(7), y))

    anchor, v = rng.standard_normal((2, 11))
    value, gradient = Objective(Ridge(A, y, lam, form), L1(11), anchor)(v)
    assert value == pytest.approx(direct(v) - direct(anchor))
    differences = [(direct(v + 1e-6 * e) - direct(v - 1e-6 * e)) / 2e-6 for e in np.eye(11)]
    np.testing.assert_allclose(gradient, differences, atol=1e-7)


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_matrix])
def test_bilevel_without_penalty_is_basis_pursuit(store):
    A, y, _ = regression(12, 30)
    x = sb.lasso(store(A), y, 0, solver="bilevel").x
    program = linprog(np.ones(60), A_eq=np.hstack([A, -A]), b_eq=y)
    assert np.abs(x).sum() == pytest.approx(program.fun, rel=1e-7)


def test_bilevel_gives_exact_zeros():
    A, y, lam_max = regression(80, 200)
    smooth, exact = (sb.lasso(A, y, 0.2 * lam_max, solver=name).x for name in ("bilevel", "lars"))
    assert ((smooth != 0) == (exact != 0)).all()


def test_a_call_that_does_not_converge_warns():
    A, y, lam_max = regression(20, 50)
    with pytest.warns(sb.ConvergenceWarning, match="max_iterations"):
        result = sb.lasso(A, y, 0.01 * lam_max, solver="ista", max_iterations=3)
    assert (result.converged, result.iterations) == (False, 3)


def test_an_unreachable_tolerance_ends():
    A, y, lam_max = regression(50, 200)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = sb.lasso(A, y, 0.01 * lam_max, tol=0)
    assert result.iterations < 50
    assert result.gap < 1e-13 * y @ y


def _wide_indices(A):
    matrix = sparse.csc_matrix(A)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def _repeated_entries(A):
    halves = sparse.csc_matrix(A / 2)
    parts = np.repeat(halves.data, 2), np.repeat(halves.indices, 2), 2 * halves.indptr
    return sparse.csc_matrix(parts, shape=A.shape)


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist, pd.DataFrame, lambda A: pd.DataFrame(A).convert_dtypes(),
        lambda A: A.astype(np.float32), lambda A: A.astype(np.int8), lambda A: A.astype(">f8"),
        lambda A: np.repeat(A, 2, axis=1)[:, ::2], lambda A: A[::-1].copy()[::-1],
        sparse.csr_array, sparse.coo_matrix, sparse.lil_matrix, sparse.dok_array,
        lambda A: sparse.csr_matrix(A.astype(np.int8)), _wide_indices, _repeated_entries,
    ],
)  # fmt: skip
@pytest.mark.parametrize("solver", [*EXACT, "celer"])
def test_any_array_type(convert, solver):
    rng = np.random.default_rng(0)
    A, y = rng.integers(-100, 100, (9, 5)).astype(float), rng.standard_normal(9)
    assert relative_gap(A, y, 20, sb.lasso(convert(A), pd.Series(y), 20, solver=solver).x) < 1e-8


@pytest.mark.parametrize(
    ("A", "y", "lam", "message"),
    [
        ([[1, np.nan], [0, 1]], [0, 1], 1, r"A contains NaN.*\[0, 1\]"),
        (sparse.csc_matrix([[1, 0], [np.inf, 1]]), [1, 0], 1, r"A contains NaN.*\[1, 0\]"),
        (EYE, [1, np.inf], 1, "y contains NaN or infinity"),
        (EYE, [1, 2, 3], 1, "2 rows but y has 3"),
        (np.empty((0, 2)), [], 1, "non-empty"),
        (EYE, [1, 2], -1, "non-negative"),
        (EYE, [1, 2], np.nan, "finite"),
        (EYE * 1j, [1, 2], 1, "real numbers"),
        ([[1, 2], [3]], [1, 2], 1, "rectangular"),
        ([["a", "b"]], [1], 1, "real numbers"),
    ],
)
@pytest.mark.parametrize(
    "call",
    [
        sb.lasso,
        lambda A, y, lam: sb.lasso(A, y, lam, solver="fista"),
        lambda A, y, lam: sb.lasso_path(A, y, [lam]),
        lambda A, y, lam: sb.lars_path(A, y, lam_min=lam),
    ],
)
def test_bad_input(call, A, y, lam, message):
    with pytest.raises(ValueError, match=message if lam == lam else "finite|NaN"):
        call(A, y, lam)


def test_unknown_names_get_a_suggestion():
    with pytest.raises(sb.InputError, match="did you mean 'fista'"):
        sb.lasso(EYE, [1, 2], 1, solver="fsta")
    with pytest.raises(sb.InputError, match="did you mean 'memory'"):
        sb.lasso(EYE, [1, 2], 1, solver="bilevel", memroy=3)


def test_a_huge_bilevel_system_is_refused():
    A = sparse.identity(40_000, format="csc")
    with pytest.raises(sb.LimitError, match="working-set"):
        sb.lasso(A, np.ones(40_000), 0.1, solver="bilevel", screening=False)


def test_a_path_on_tall_uncentred_data():
    A, y, _ = regression(1000, 100)
    lams = np.abs((A + 1e4).T @ y).max() * np.geomspace(1, 0.05, 20)
    assert sb.lasso_path(A + 1e4, y, lams).converged


@pytest.mark.parametrize("size", [1e-170, 1e160])
def test_units_whose_squares_do_not_exist_are_refused(size):
    with pytest.raises(ValueError, match="rescale"):
        sb.lasso(EYE, [size, 0], size / 10)


def test_lars_reaches_least_squares_on_nearly_dependent_columns():
    t = np.linspace(0, 1, 300)
    assert sb.lasso(np.vander(t, 20), np.sin(20 * t), 0, solver="lars").objective < 1e-5


@pytest.mark.parametrize(("solver", "options"), [("skglm", {}), ("celer", {"prune": False})])
def test_a_peer_is_given_no_tolerance_that_it_cannot_reach(solver, options, monkeypatch):
    A, y, lam_max = regression(400, 10, rho=2)
    problem, fit, asked = plain_lasso(A, y, 0.01 * lam_max, 1e-10), peers.fit, []

    def spy(model, *arguments):
        asked.append(getattr(model, "solver", model).tol)
        return fit(model, *arguments)

    monkeypatch.setattr(peers, "fit", spy)
    with temporary_log() as log:
        recorder = Recorder(problem, Budget(), problem.optimum(), Surroundings(log, Status()))
        assert recorder.run(getattr(peers, solver), problem, options).status == "converged"
    assert asked
    assert min(asked) > 1e-13


@pytest.mark.parametrize("solver", PEERS)
def test_no_peer_pays_for_a_copy_of_the_matrix(solver):
    A, y, lam_max = regression(4000, 300)
    A, kept = np.asfortranarray(A), A.copy()
    sb.lasso(A, y, 0.5 * lam_max, solver=solver)
    tracemalloc.start()
    sb.lasso(A, y, 0.5 * lam_max, solver=solver)
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert used < 0.5 * A.nbytes
    assert (kept == A).all()


def test_scores_do_not_depend_on_how_iterates_are_batched():
    A, y, lam_max = regression(5000, 900)
    problem, rng = (
        plain_lasso(np.asfortranarray(A), y, 0.1 * lam_max, 1e-8),
        np.random.default_rng(0),
    )
    iterates = [rng.standard_normal(900) * (rng.random(900) < d) for d in [0.01, 1] * 6]
    together = problem.score_many(iterates)
    for x, scores in zip(iterates, together, strict=True):
        assert problem.score_many([x])[0] == pytest.approx(scores, rel=1e-14)
        assert problem.score(x) == pytest.approx(scores, rel=1e-12)


@pytest.mark.parametrize("lam_min", [0.0, 5.0])
def test_every_knot_on_wide_data_has_its_own_objective_and_gap(lam_min):
    rng = np.random.default_rng(4)
    A = rng.standard_normal((50, 4000))  # so many columns that most are screened out
    y = A[:, :6].sum(axis=1) + rng.standard_normal(50)
    path = sb.lars_path(A, y, lam_min=lam_min)
    residuals = y - path.x @ A.T
    objectives = 0.5 * (residuals**2).sum(axis=1) + path.lams * np.abs(path.x).sum(axis=1)
    np.testing.assert_allclose(path.objective, objectives, rtol=1e-9, atol=1e-12)
    assert (np.abs(residuals @ A).max(axis=1) <= path.lams + 1e-8).all()
    assert path.gap.max() <= 1e-9 * objectives[0]


@pytest.mark.parametrize("copies", [0, 10])
def test_a_path_on_square_data_is_the_exact_one(copies):
    rng = np.random.default_rng(5)
    A = rng.standard_normal((90, 80))
    A[:, :copies] = A[:, 80 - copies :]
    y = A[:, 20:40].sum(axis=1) + rng.standard_normal(90)
    path, exact = sb.lasso_path(A, y), sb.lars_path(A, y)
    fitted = [np.interp(-path.lams, -exact.lams, row) for row in A @ exact.x.T]
    assert path.converged
    np.testing.assert_allclose(A @ path.x.T, fitted, atol=1e-6)
