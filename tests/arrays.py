"""Hypothesis strategies for arrays as they really lie in memory."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays


@st.composite
def any_layout(draw, dtypes, shapes=None, elements=None):
    """Transposed, flipped, and sometimes masked."""
    shape = draw(array_shapes(min_dims=0, max_dims=4, max_side=5) if shapes is None else shapes)
    x = draw(arrays(draw(st.sampled_from(dtypes)), shape, elements=elements))
    if draw(st.booleans()):
        x = np.ma.array(x, mask=draw(arrays(bool, shape)))
    x = x.transpose(draw(st.permutations(range(x.ndim))))
    return x[::-1] if x.ndim and draw(st.booleans()) else x
