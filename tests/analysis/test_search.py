import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ndviz.analysis.search import is_special, next_match
from tests.analysis.chunked import SHAPES, in_chunks


@pytest.fixture(scope="module", autouse=True)
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ndviz.sources.source.BLOCK_VALUES", 3)
        patch.setattr("ndviz.analysis.search.BLOCK_VALUES", 3)
        yield


@given(arrays("f4", SHAPES, elements=st.sampled_from([0, 0, 0, np.nan])), st.data())
def test_the_next_match_is_the_next_in_row_order(x, data):
    start = data.draw(st.integers(0, x.size - 1))
    places = np.flatnonzero(np.isnan(x))
    later = [*places[places > start], *places]
    after = tuple(map(int, np.unravel_index(start, x.shape)))
    found = next_match(in_chunks(np.asfortranarray(x)), is_special("nan"), after)
    assert found == (np.unravel_index(later[0], x.shape) if later else None)
