import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog
from sklearn.linear_model import orthogonal_mp
from threadpoolctl import threadpool_limits

import sparsebench as sb

seeds = st.integers(0, 2**32)
stores = st.sampled_from([np.asarray, np.asfortranarray, sparse.csr_matrix])


def test_omp_on_unscaled_columns():
    np.testing.assert_allclose(sb.omp([[1, 10], [0, 10]], [1, 0], k=1).x, [1, 0])


def test_omp_eps_is_a_norm():
    np.testing.assert_allclose(sb.omp(np.eye(2), [3, 0.2], eps=0.1).x, [3, 0.2])
    np.testing.assert_allclose(sb.omp(np.eye(2), [3, 0.2], eps=0.3).x, [3, 0])
    assert not sb.omp(np.eye(2), [3, 0.2], eps=4).x.any()


def test_too_many_atoms():
    with pytest.raises(ValueError, match="k = 3 is more than the 2 columns"):
        sb.omp(np.eye(2), [1, 2], k=3)


@pytest.mark.parametrize("call", [sb.omp, sb.basis_pursuit])
def test_an_eps_that_no_x_meets(call):
    with pytest.raises(ValueError, match=r"smallest residual norm is 1\.41421"):
        call([[1.0], [1.0]], [1, 3], eps=0.5)


@given(seeds, st.integers(1, 12), st.sampled_from([1, 7, 300]), stores)
def test_omp_agrees_with_scikit_learn_whatever_the_column_norms(seed, k, signals, store):
    rng = np.random.default_rng(seed)
    A, Y = rng.standard_normal((20, 40)), rng.standard_normal((20, signals))
    A /= np.linalg.norm(A, axis=0)
    norms = 10.0 ** rng.uniform(-6, 6, 40)
    result = sb.omp(store(A * norms), Y, k=k)
    assert result.x.shape == (40, signals)
    expected = orthogonal_mp(A, Y, n_nonzero_coefs=k).reshape(40, signals)
    np.testing.assert_allclose(result.x * norms[:, None], expected, atol=1e-9)
    np.testing.assert_allclose(result.residual, np.linalg.norm(Y - A @ expected, axis=0))


@given(seeds, st.sampled_from([0, 1e-10, 1e-7]), st.sampled_from([1, 40]))
def test_omp_stops_at_an_exact_fit_despite_duplicate_and_zero_columns(seed, eps, signals):
    rng = np.random.default_rng(seed)
    basis = np.linalg.qr(rng.standard_normal((15, 15)))[0]
    A = np.hstack([np.zeros((15, 1)), basis, -2 * basis[:, :5]])
    result = sb.omp(A, basis[:, :3] @ rng.uniform(1, 2, (3, signals)), eps=eps)
    assert (np.count_nonzero(result.x, axis=0) == 3).all()


def test_omp_with_many_atoms():
    rng = np.random.default_rng(0)
    A, y = rng.standard_normal((200, 300)), rng.standard_normal(200)
    np.testing.assert_allclose(A @ sb.omp(A, y, eps=0).x, y, atol=1e-9)


def test_a_batch_is_the_same_on_two_threads():
    rng = np.random.default_rng(0)
    A, Y = rng.standard_normal((30, 60)), rng.standard_normal((30, 700))
    with threadpool_limits(1):
        alone = sb.omp(A, Y, k=5).x
    with threadpool_limits(2):
        np.testing.assert_allclose(sb.omp(A, Y, k=5).x, alone, atol=1e-12)


def test_a_batch_does_without_a_gram_matrix_that_would_not_fit():
    rng = np.random.default_rng(0)
    A, Y = np.asfortranarray(rng.standard_normal((8, 20_000))), rng.standard_normal((8, 300))
    tracemalloc.start()
    x = sb.omp(A, Y, k=3).x
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert used < 2 * x.nbytes
    np.testing.assert_allclose(x[:, 0], sb.omp(A, Y[:, 0], k=3).x)


@given(seeds, st.integers(1, 15), st.booleans(), stores)
def test_basis_pursuit_agrees_with_a_linear_program(seed, k, ties, store):
    rng = np.random.default_rng(seed)
    A = rng.integers(-1, 2, (12, 30)).astype(float) if ties else rng.standard_normal((12, 30))
    y = A[:, :k] @ (rng.integers(-2, 3, k) if ties else rng.standard_normal(k))
    result = sb.basis_pursuit(store(A), y)
    program = linprog(np.ones(60), A_eq=np.hstack([A, -A]), b_eq=y)
    np.testing.assert_allclose(A @ result.x, y, atol=1e-9)
    assert result.objective == pytest.approx(program.fun, rel=1e-8, abs=1e-12)


@given(seeds, st.sampled_from([1e-7, 1e-3, 0.3, 0.99]), st.integers(-12, 12))
def test_denoising_closes_its_duality_gap(seed, share, exponent):
    rng = np.random.default_rng(seed)
    A, y = rng.standard_normal((15, 40)), rng.standard_normal(15) * 10.0**exponent
    eps = share * np.linalg.norm(y)
    x = sb.basis_pursuit(A, y, eps=eps).x
    r = y - A @ x
    dual = (y @ r - eps * np.linalg.norm(r)) / np.abs(A.T @ r).max()
    assert np.linalg.norm(r) == pytest.approx(eps, rel=1e-6, abs=0)
    assert np.abs(x).sum() == pytest.approx(dual, rel=1e-6, abs=0)


def test_exact_recovery_has_the_exact_support():
    rng = np.random.default_rng(0)
    A, truth = rng.standard_normal((200, 1000)), np.zeros(1000)
    truth[:30] = rng.standard_normal(30)
    x = sb.basis_pursuit(A, A @ truth).x
    assert np.count_nonzero(x) == 30
    np.testing.assert_allclose(x, truth, atol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({}, "give k"), ({"k": -1}, "non-negative"), ({"k": 1.5}, "whole"), ({"eps": -1}, "eps")],
)
def test_bad_omp_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        sb.omp(np.eye(2), [1, 2], **arguments)


@pytest.mark.parametrize("call", [sb.omp, sb.basis_pursuit])
def test_an_exact_fit_on_uncentred_columns(call):
    rng = np.random.default_rng(0)
    A, y = rng.standard_normal((100, 150)) + 1000, rng.standard_normal(100)
    np.testing.assert_allclose(A @ call(A, y, eps=0).x, y, atol=1e-9)
