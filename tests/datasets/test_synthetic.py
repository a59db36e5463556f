import numpy as np
import pytest
from scipy import sparse

from sparsebench.core.data import Data
from sparsebench.datasets import sources, synthetic
from sparsebench.datasets.preprocess import preprocess


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.parametrize("name", synthetic.GENERATORS)
def test_a_seed_fixes_the_data(name):
    prints = [
        sources.fingerprint(synthetic.GENERATORS[name](rng(s)), rounded=True) for s in (0, 0, 1)
    ]
    assert prints[0] == prints[1] != prints[2]


def test_correlated_columns():
    data = synthetic.correlated(rng(), n=20_000, p=4, rho=0.7, snr=2)
    np.testing.assert_allclose(
        np.cov(data.A.T), 0.7 ** abs(np.subtract.outer(range(4), range(4))), atol=0.04
    )
    signal = data.A @ data.truth
    assert np.linalg.norm(signal) / np.linalg.norm(data.y - signal) == pytest.approx(2, rel=0.02)


def test_sparse_signal():
    data = synthetic.sparse_signal(rng(), n=40, p=60, k=7, sigma=0)
    np.testing.assert_allclose(np.linalg.norm(data.A, axis=0), 1)
    np.testing.assert_allclose(data.y, data.A @ data.truth, atol=1e-14)
    sizes = np.abs(data.truth[data.truth != 0])
    assert len(sizes) == 7
    assert 1 <= sizes.min() <= sizes.max() <= 2


@pytest.mark.parametrize("store", [np.asfortranarray, sparse.csc_matrix])
def test_preprocessing(store):
    raw = np.column_stack(
        [1e9 + rng().random(50), np.full(50, 0.1), np.zeros(50), rng(1).random(50)]
    )

    def after(method):
        return preprocess(Data(store(raw.copy()), np.arange(50.0)), method)

    standard = after("standardize")
    np.testing.assert_allclose(standard.A.std(axis=0), [1, 0, 0, 1])
    np.testing.assert_allclose([*standard.A.mean(axis=0), standard.y.mean()], 0, atol=1e-14)
    for method, axis, norms in ("normalize", 0, [1, 1, 0, 1]), ("normalize-rows", 1, 1):
        A = after(method).A
        assert sparse.issparse(A) == (store is sparse.csc_matrix)
        np.testing.assert_allclose(np.linalg.norm(sparse.csc_matrix(A).toarray(), axis=axis), norms)
