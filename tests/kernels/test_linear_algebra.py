import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from sparsebench.kernels import columns, sparse_gram
from sparsebench.kernels.select import largest, peak

seeds = st.integers(0, 2**32)


@given(seeds, st.integers(1, 3000), st.integers(1, 40), st.floats(0, 1))
def test_extending_a_sparse_gram_matrix(seed, n, p, density):
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((n, p)) * (rng.random((n, p)) < density * rng.random((n, 1)))
    start, G = rng.integers(p), np.full((p + 2, p + 5), np.nan)
    G[:start, :start] = A[:, :start].T @ A[:, :start]
    sparse_gram.extend(columns.columns_of(sparse.csc_matrix(A)), n, start, G)
    np.testing.assert_allclose(G[:p, :p], A.T @ A, atol=1e-9)


@given(st.lists(st.integers(-9, 9) | st.floats(-9, 9), min_size=1), st.integers(1, 20))
def test_largest_takes_from_the_top(numbers, count):
    values = np.array(numbers, float)
    chosen, sizes = largest(values, count, 1.0), np.abs(values)
    assert 0.9 * min(count, np.sum(sizes > 1)) <= len(chosen) <= count
    assert sizes[chosen].min(initial=9) >= np.delete(sizes, chosen).max(initial=0) - 1e-14
    assert peak(values) == sizes.max()
