import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from ndviz.sources.windows import split


@given(array_shapes(max_dims=4, max_side=8), st.integers(1, 200), st.data())
def test_blocks_cover_a_window_once_and_never_share_a_chunk(shape, limit, data):
    grain = tuple(data.draw(st.integers(1, size)) for size in shape)
    window = tuple(slice(data.draw(st.integers(0, size - 1)), size) for size in shape)
    axis_order = data.draw(st.permutations(range(len(shape))))
    chunk_of = np.ravel_multi_index(tuple((np.indices(shape).T // grain).T), shape)
    reads, seen = np.zeros(shape, int), set()
    for part in split(window, grain, axis_order, limit):
        reads[part] += 1
        assert reads[part].size <= max(limit, np.prod(grain))
        chunks = set(chunk_of[part].flat)
        assert seen.isdisjoint(chunks)
        seen |= chunks
    assert (reads[window] == 1).all() and reads.sum() == reads[window].size
