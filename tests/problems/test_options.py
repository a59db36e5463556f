"""The Lasso's options, in every combination, against cvxpy, glmnet, SciPy and their meanings."""

import sys
import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import nnls

import sparsebench as sb
from sparsebench.problems.regression.default import working_set
from sparsebench.problems.regression.problem import plain_lasso
from sparsebench.testing import check_solver
from tests.helpers import ISTA, lasso_config, write
from tests.problems.regressions import (
    STORES,
    assert_optimal,
    objective,
    optimum,
    random_data,
    random_options,
)

seeds = st.integers(0, 2**32)


def draw(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(8, 60), rng.integers(2, 50)
    (A, y), options = random_data(rng, n, p), random_options(rng, n, p)
    top = sb.lasso_path(A, y, **options).lams[0]
    return rng, A, y, top, options


@given(seeds)
def test_random_combinations_agree_with_cvxpy(seed):
    rng, A, y, top, options = draw(seed)
    lam = top * rng.choice([0, 0.003, 0.05, 0.5])
    for store in STORES:
        result = sb.lasso(store(A), y, lam, **options)
        assert_optimal(A, y, lam, result.x, result.intercept, result.objective, options)


@given(seeds)
def test_paths_with_random_combinations(seed):
    rng, A, y, top, options = draw(seed)
    path = sb.lasso_path(STORES[seed % 3](A), y, **options)
    assert path.lams == pytest.approx(
        top * np.geomspace(1, 0.01 if len(A) < len(A.T) else 0.001, 100)
    )
    penalised = (
        slice(None) if options["penalty_weights"] is None else options["penalty_weights"] > 0
    )
    if options["x0"] is None and top > 0:
        assert not path.x[0, penalised].any()
        assert path.x[1, penalised].any()
    i = rng.integers(100)
    assert_optimal(A, y, path.lams[i], path.x[i], path.intercept[i], path.objective[i], options)


@given(seeds)
def test_the_gap_bounds_the_distance_to_the_optimum(seed):
    rng, A, y, top, options = draw(seed)
    lam = 0.1 * top or 1.0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        early = sb.lasso(A, y, lam, solver="fista", max_iterations=rng.integers(1, 200), **options)
    assert early.objective == pytest.approx(objective(A, y, lam, early.x, early.intercept, options))
    assert early.objective - early.gap <= optimum(A, y, lam, options) * (1 + 1e-9)


@pytest.mark.parametrize(
    "solver", ["fista", "bilevel", "celer", "skglm", "sklearn", "lars", "irls"]
)
def test_other_solvers_honour_an_option_or_are_skipped(solver):
    rng = np.random.default_rng(0)
    A, y = random_data(rng, 50, 12)
    every = {
        "intercept": True, "weights": rng.uniform(0.5, 2, 50), "l2": 3.0, "positive": True,
        "penalty_weights": rng.uniform(0.5, 2, 12), "standardize": True, "x0": rng.random(12),
    }  # fmt: skip
    honoured = set()
    for names in [[name] for name in every] + [rng.choice(list(every), 3) for _ in range(5)]:
        options = {"positive": False, **{name: every[name] for name in names}}
        for stored in np.asfortranarray(A), sparse.csc_matrix(A):
            try:
                result = sb.lasso(stored, y, 5.0, solver=solver, **options)
            except sb.Skip as reason:
                assert "does not support" in str(reason)
                continue
            assert_optimal(A, y, 5.0, result.x, result.intercept, result.objective, options)
            assert (stored == A).all()
            honoured |= set(names)
    lacking = {
        "fista": [], "bilevel": ["positive"], "celer": ["weights"], "skglm": ["x0"],
        "sklearn": ["penalty_weights", "standardize"],
    }  # fmt: skip
    assert set(every) - honoured == set(lacking.get(solver, every))


def test_the_values_of_glmnet(public_data):
    table = np.genfromtxt(
        public_data / "tables/glmnet-quickstart.csv", delimiter=",", skip_header=1
    )
    A, y = table[:, :-1], table[:, -1]
    result = sb.lasso(A, y, 0.1 * len(y), intercept=True, standardize=True)
    assert result.intercept == pytest.approx(0.150932, abs=1e-6)
    expected = [1.320587, 0, 0.675097, 0, -0.817382, 0.521438, 0.004840]
    assert result.x[:7] == pytest.approx(expected, abs=1e-6)
    assert np.count_nonzero(result.x) == 9


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("shape", [(40, 10), (40, 90), (900, 700)])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_weight_is_a_number_of_copies_of_the_row(store, shape, standardize):
    rng = np.random.default_rng(0)
    (A, y), copies = random_data(rng, *shape), rng.integers(0, 3, shape[0])
    A[copies > 0, 4], A[copies == 0] = 0.3, 1e7  # constant where it counts; wild where it does not
    options = {"intercept": True, "standardize": standardize, "l2": 0.5, "tol": 1e-11}
    weighted = sb.lasso(store(A), y, 0.1 * len(y), weights=copies, **options)
    repeated = sb.lasso(store(A.repeat(copies, 0)), y.repeat(copies), 0.1 * len(y), **options)
    assert weighted.x == pytest.approx(repeated.x, abs=1e-7)
    assert weighted.intercept == pytest.approx(repeated.intercept, abs=1e-6)
    assert weighted.x[4] == 0


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("shape", [(200, 10), (3000, 60), (40, 90), (500, 1000)])
@pytest.mark.parametrize("solver", ["working-set", "bilevel", "fista", "path"])
def test_a_shift_changes_only_the_intercept(store, shape, solver):
    rng = np.random.default_rng(0)
    A, y = (np.round(1024 * part) / 1024 for part in random_data(rng, *shape))  # exact beside 1e9
    options = {"intercept": True, "standardize": shape[0] < 1000, "weights": rng.random(len(y))}
    moved = A + 1e9 * (np.arange(shape[1]) < 2)
    lam = 0.05 * len(y)
    plain = sb.lasso(A, y, lam, **options)
    if solver == "path":
        path = sb.lasso_path(store(moved), y + 1e9, lam * np.geomspace(5, 1, 20), **options)
        x, b, value = path.x[-1], path.intercept[-1], path.objective[-1]
    else:
        result = sb.lasso(store(moved), y + 1e9, lam, solver=solver, **options)
        x, b, value = result.x, result.intercept, result.objective
    assert plain.x[:2].any()
    assert x == pytest.approx(plain.x, abs=1e-6)
    assert value == pytest.approx(plain.objective, rel=1e-8)
    assert b - 1e9 + 1e9 * x[:2].sum() == pytest.approx(plain.intercept, abs=1e-4)


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("shape", [(600, 150), (30, 200), (100, 100)])
def test_non_negative_least_squares(store, shape):
    A, y = random_data(np.random.default_rng(0), *shape)
    result = sb.lasso(store(A), y, 0, positive=True)
    assert result.objective == pytest.approx(0.5 * nnls(A, y)[1] ** 2, rel=1e-9, abs=1e-15)
    assert result.x.min() >= 0


@pytest.mark.parametrize("noise", [1e-2, 1e-6, 1e-9])
def test_non_negative_least_squares_on_nearly_dependent_columns(noise):
    t, rng = np.linspace(0, 5, 200), np.random.default_rng(0)
    A = np.exp(-np.outer(t, np.geomspace(0.1, 10, 60)))
    y = A[:, [5, 30, 50]].sum(axis=1) + noise * rng.standard_normal(200)
    least = 0.5 * nnls(A, y, maxiter=10_000)[1] ** 2
    assert sb.lasso(A, y, 0, positive=True).objective == pytest.approx(least, rel=1e-5)


def test_unpenalised_columns_that_are_nearly_dependent():
    rng, year = np.random.default_rng(0), np.arange(2015, 2025, 1 / 12)
    u, rest = (year - 2020) / 5, rng.standard_normal((120, 300))
    y = u**3 + rest[:, 0] + 0.1 * rng.standard_normal(120)
    options = {"penalty_weights": np.r_[0, 0, 0, np.ones(300)], "intercept": True}
    raw, tidy = (sb.lasso(np.c_[np.vander(v, 4)[:, :3], rest], y, 3, **options) for v in (year, u))
    assert raw.x[3:] == pytest.approx(tidy.x[3:], abs=1e-6)


@pytest.mark.parametrize("lam", [0, 2])
def test_too_many_unpenalised_sparse_columns_to_factorise(lam, monkeypatch):
    rng = np.random.default_rng(0)
    A, y = random_data(rng, 80, 30)
    options = {"penalty_weights": np.arange(30) % 2, "intercept": True, "standardize": True}
    options["weights"] = rng.random(80)
    expected, top = sb.lasso(A, y, lam, **options), sb.lasso_path(A, y, **options).lams[0]
    monkeypatch.setattr("sparsebench.problems.regression.span._LARGEST_DENSIFIED", 10)
    assert sb.lasso(sparse.csc_matrix(A), y, lam, **options).x == pytest.approx(
        expected.x, abs=1e-6
    )
    assert sb.lasso_path(sparse.csc_matrix(A), y, **options).lams[0] == pytest.approx(top)


def test_a_start_at_the_solution_ends_at_once():
    A, y = random_data(np.random.default_rng(0), 100, 400)
    cold = sb.lasso(A, y, 2, intercept=True, standardize=True)
    warm = sb.lasso(A, y, 2, intercept=True, standardize=True, x0=cold.x)
    assert warm.iterations == 1 < cold.iterations
    assert warm.x == pytest.approx(cold.x)


@pytest.mark.parametrize("store", STORES)
def test_the_data_is_not_copied_to_centre_it(store):
    rng = np.random.default_rng(0)
    A = rng.standard_normal((4000, 1500)) + 3
    A = store(A * (rng.random(A.shape) < 0.05) if store is sparse.csc_matrix else A)
    y, size = A[:, :5] @ np.ones(5), 12 * A.nnz if sparse.issparse(A) else A.nbytes
    options = {"intercept": True, "standardize": True, "weights": rng.random(4000)}
    sb.lasso(A, y, 100, **options)
    tracemalloc.start()
    assert sb.lasso(A, y, 100, **options).x.any()
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert used < 0.7 * size


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, -1, 1]}, "weights must not be negative, but entry 1 is -1"),
        ({"weights": [1, np.nan, 1]}, "weights contains NaN"),
        ({"weights": [1, 1]}, "each row of A, 3 in all, but has 2"),
        ({"weights": [0, 0, 0]}, "all zero"),
        ({"penalty_weights": [1, np.inf]}, "penalty_weights contains NaN or infinity"),
        ({"penalty_weights": [1, -2]}, "must not be negative"),
        ({"penalty_weights": [1, 1, 1]}, "each column of A, 2 in all"),
        ({"l2": -1}, "l2 must be"),
        ({"intercept": "no"}, "True or False"),
        ({"x0": [1, 2, 3]}, "x0 must have"),
        ({"x0": [1, np.nan]}, "x0 contains NaN"),
    ],
)
def test_bad_options(options, message):
    for call in sb.lasso, sb.lasso_path:
        with pytest.raises(sb.InputError, match=message):
            call(np.eye(3)[:, :2], [1, 2, 3], 0.1, **options)


@pytest.mark.parametrize("lam", [None, 0, 1])
@pytest.mark.parametrize("store", STORES)
def test_a_nan_is_found_with_options_too(store, lam):
    A = np.arange(12.0).reshape(4, 3)
    A[2, 1] = np.nan
    with pytest.raises(sb.InputError, match="A contains NaN"):
        sb.lasso_path(
            store(A), [1, 2, 3, 5], lam, intercept=True, penalty_weights=[1, 0, 1], x0=[1, 1, 1]
        )


def test_options_in_a_config(run, here):
    write(here / "mine.py", ISTA)
    grid = {"intercept": [False, True], "l2": [0, 1]}
    solvers = ["working-set", "fista", "celer", "mine.py:ista"]
    results = run(lasso_config(solvers=solvers, grid=grid))
    summary = results.summary
    is_plain = ~summary.intercept & (summary.l2 == 0)
    runs = is_plain | (summary.solver != "mine.py:ista")
    assert set(summary.status[runs]) == {"converged"}
    assert set(summary.reason[~runs]) == {
        f"this solver does not support {lacking}"
        for lacking in ("l2", "intercept", "intercept or l2")
    }
    assert summary.optimum.nunique() == 4
    assert summary.fitted_intercept[runs & summary.intercept].notna().all()


def test_a_wrong_length_in_a_config(run):
    with pytest.raises(sb.InputError, match="20 in all, but has 2"):
        run(lasso_config(weights=[1, 2]))


@pytest.mark.parametrize("kind", ["lasso", "logistic"])
def test_check_solver_tries_the_options_that_a_solver_claims(kind):
    check_solver(working_set, kind)

    @sb.supports("l2")
    def forgets_the_ridge_term(problem):
        yield getattr(sb, kind)(problem.A, problem.y, problem.lam).x

    with pytest.raises(AssertionError, match=r"^l2: stalled[^\n]*$"):
        check_solver(forgets_the_ridge_term, kind)


def test_a_program_names_the_options_that_it_supports(run, here):
    program = """
        import sys
        import numpy as np
        import sparsebench

        given = {}
        for line in sys.stdin:
            word, *rest = line.split()
            if word == "set":
                given[rest[0]] = rest[1]
            elif word == "array":
                given[rest[0]] = np.fromfile(rest[4]).reshape(int(rest[3]), -1).T
            elif word == "load":
                print("ready tasks l2", flush=True)
            elif word == "run":
                x = sparsebench.lasso(given["A"], given["y"], float(given["lam"]), l2=float(given["l2"])).x
                print("result 0.001", *x.T.ravel(), flush=True)
    """
    solvers = [{"command": [sys.executable, str(write(here / "program.py", program))]}]
    dataset = {"synthetic": "multitask", "n": 10, "p": 8, "tasks": 3}
    config = lasso_config(dataset=dataset, solvers=solvers, l2=1, grid={"intercept": [False, True]})
    assert list(run({**config, "stop": {"tol": 1e-7}}).summary.status) == ["converged", "skipped"]


def test_a_reference_that_stalls_is_not_used_as_a_bound(monkeypatch):
    A, y = random_data(np.random.default_rng(0), 30, 10)
    problem = plain_lasso(A, y, 1.0, 1e-8)
    assert problem.optimum().is_certified
    monkeypatch.setattr("sparsebench.problems.regression.problem.last", lambda _: np.zeros(10))
    assert not problem.optimum().is_certified
