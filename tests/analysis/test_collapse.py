import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ndviz.analysis.collapse import FOLDS, Collapsed
from ndviz.sources.adapters import as_source
from tests.analysis.chunked import SHAPES, in_chunks


@pytest.fixture(scope="module", autouse=True)
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ndviz.sources.source.BLOCK_VALUES", 3)
        yield


@given(
    arrays(st.sampled_from(["?", "i1", "u8", "f2", "f4"]), SHAPES),
    st.sampled_from(FOLDS),
    st.data(),
)
def test_a_collapsed_axis_is_numpys(x, fold, data):
    axis = data.draw(st.integers(0, x.ndim - 1))
    mask = data.draw(st.just(False) | arrays(bool, x.shape))
    found = Collapsed(in_chunks(np.ma.array(x, mask=mask)), axis, fold).read()
    wide = np.ma.array(x.astype("f8") if x.dtype.kind == "f" else x, mask=mask)
    for index in np.ndindex(found.shape):
        lane = wide[(*index[:axis], slice(None), *index[axis + 1 :])].compressed()
        if not lane.size:
            assert found[index] is np.ma.masked
            continue
        with np.errstate(all="ignore"):
            expected = getattr(lane, fold)()
        if expected.dtype.kind == "f":
            slack = 1e-14 * abs(lane[np.isfinite(lane)].astype("f8")).max(initial=0)
            np.testing.assert_allclose(found[index], expected, rtol=0, atol=slack)
        else:
            assert found[index] == expected


@pytest.mark.parametrize("fold", FOLDS)
def test_uneven_dask_chunks_are_folded_where_they_are(fold, monkeypatch):
    x = np.arange(5 * 4 * 3).reshape(5, 4, 3) ** 2 % 17
    source = as_source(da.from_array(x, ((2, 1, 2), (3, 1), 3)))
    monkeypatch.setattr(source, "block", None)  # It would bring a chunk here.
    window = (slice(0, 1), slice(1, 4), slice(0, 3, 2))
    expected = getattr(x, fold)(0, keepdims=True)[window]
    np.testing.assert_allclose(Collapsed(source, 0, fold).read(window), expected, rtol=1e-15)


def test_a_mean_near_the_limit_does_not_overflow():
    top = np.finfo(float).max
    assert Collapsed(as_source(np.full(4, top)), 0, "mean").read() == [top]
