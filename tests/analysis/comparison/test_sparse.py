import numpy as np
import pytest
import scipy.sparse
import torch

import ndviz as nv
from ndviz.analysis.comparison.pooling import pooled_pair
from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.analysis.downsampling import Downsampling
from ndviz.sources.adapters import as_source

RANDOM = np.random.default_rng(0)
X = np.where(RANDOM.random((30, 30)) < 0.1, RANDOM.standard_normal((30, 30)), 0)
MISTAKES = {
    "none": lambda x: x,
    "all zero": np.zeros_like,
    "transposed": lambda x: x.T,
    "flipped": lambda x: x[::-1],
    "shifted": lambda x: np.roll(x, 1, 1),
    "reshaped": lambda x: x.reshape(20, 45),
    "scaled": lambda x: 3 * x,
    "offset": lambda x: x + 1,
    "rounded": lambda x: x.astype("f2").astype(float),
    "lost": lambda x: np.where(x > 1, np.nan, x),
    "one row": lambda x: x + (np.arange(30) == 7)[:, None],
}


@pytest.mark.parametrize("mistake", MISTAKES.values(), ids=MISTAKES)
def test_sparse_arrays_compare_as_their_dense_values_do(mistake):
    dense = nv.compare(mistake(X), X)
    sparse = nv.compare(scipy.sparse.csr_array(mistake(X)), scipy.sparse.coo_array(X))
    assert (repr(sparse), sparse.worst, sparse.hints) == (repr(dense), dense.worst, dense.hints)


def test_their_panels_are_those_of_the_dense_values():
    pooling = Downsampling((slice(3, 30), slice(5, 28)), (4, 3), extremes=True)
    pair = MISTAKES["lost"](X.T), X
    sparse, dense = (
        pooled_pair(*(as_source(form(x)) for x in pair), Tolerance(), pooling)
        for form in (scipy.sparse.csr_array, np.asarray)
    )
    assert sparse[0].first == dense[0].first
    for name, panel in dense[1].items():
        np.testing.assert_allclose(sparse[1][name].mean, panel.mean, atol=1e-12)
        np.testing.assert_equal(sparse[1][name].specials, panel.specials)
    np.testing.assert_equal(sparse[1]["difference"].high, dense[1]["difference"].high)


def test_only_the_stored_cells_are_visited():
    places, values = RANDOM.integers(0, 10**7, (2, 500)), RANDOM.random(500)
    x = scipy.sparse.coo_array((values, places), shape=(10**7, 10**7))
    assert nv.compare(x, x)
    turned = nv.compare(x.T, x)
    assert (turned.mismatches, turned.hints[0].kind) == (1000, "transposed")
    assert "<img" in turned._repr_html_()


def test_arrays_that_store_nothing_are_equal():
    nothing = torch.zeros(3, 4, 5).to_sparse()
    assert nv.compare(nothing, nothing).max_abs == 0
