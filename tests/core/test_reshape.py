import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import ndviz as nv
from ndviz.core.reshape import resolve_shape


@pytest.mark.parametrize(
    ("shape", "codes", "reverse", "expected"),
    [
        ((2, 3, 4), (4, 0, 2), False, (4, 3, 2)),
        ((2, 3, 4), (-2, 1, -1), False, (2, 3, 4, 1, 1)),
        ((2, 3, 4), (-4, 1, 2, -1), False, (1, 2, 12)),
        ((10, 5, 4), (-1, 0), False, (40, 5)),
        ((10, 5, 4), (-1, 0), True, (50, 4)),
        ((3, 0), (0, 7), False, (0, 7)),
        ((3, 0), (0, -2), False, (3, 0)),
        ((0, 3), (0, 0), True, (0, 3)),
        ((1, 1), (), False, ()),
        ((2**31, 2**31), (np.int32(-3),), False, (2**62,)),
    ],
)
def test_codes(shape, codes, reverse, expected):
    assert resolve_shape(shape, codes, reverse) == expected


@given(
    hnp.array_shapes(min_dims=0, min_side=0, max_side=4),
    st.lists(st.sampled_from([-1, 1, 2, 3, 4, 6]), max_size=3),
)
def test_plain_sizes_mean_what_they_mean_in_numpy(shape, sizes):
    try:
        expected = np.zeros(shape).reshape(sizes).shape
    except ValueError:
        with pytest.raises(ValueError, match="cannot reshape"):
            resolve_shape(shape, sizes)
    else:
        assert resolve_shape(shape, sizes) == expected


@pytest.mark.parametrize(
    ("shape", "codes", "message"),
    [
        ((2, 3, 4), (5, -1), "24 values do not divide by 5. The first size could be 4 or 6."),
        ((2, 3, 4), (5, 4), "24 values cannot become 20. The first size could be 6."),
        ((2, 3, 4), (5, 5), "24 values cannot become 25. (4, 6) would fit."),
        ((2, 3), (-1, -1), "only one size can be -1"),
        ((2, 3), (0, 0, 0), "0 keeps an axis, but no axis is left"),
        ((2, 3), (0, -3), "-3 merges two axes, but only one is left"),
        ((6,), (-4, 4, -1), "cannot split an axis of size 6 into 4 and -1"),
        ((6,), (-4, 2), "-4 needs two sizes"),
        ((6,), (-5,), "-5 is not a code"),
        ((0, 3), (0, -1), "-1 cannot be inferred beside a size of 0"),
        ((0,), (0, 2**63), "64 bits"),
        ((2**61 - 1,), (2, -1), f"could be 1 or {2**61 - 1}."),
    ],
)
def test_errors_teach(shape, codes, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        resolve_shape(shape, codes)


def test_sizes_are_integers():
    assert nv.zeros(6).reshape(nv.array([2, 3])).shape == (2, 3)
    with pytest.raises(TypeError, match="made of integers"):
        nv.zeros(6).reshape(2.0, 3)


def test_np_reshape_knows_no_codes():
    with pytest.raises(ValueError):
        np.reshape(nv.zeros((2, 3)), (0, 3))


def test_a_view_where_the_layout_allows_and_it_keeps_writable():
    values = np.arange(6).reshape(2, 3)
    values.flags.writeable = False
    x = nv.asarray(values)
    for view in (x.reshape(-3), x.reshape_like(values.T), x.expand_dims(0).squeeze(), x.T, x[0]):
        assert np.shares_memory(view, values)
        assert not view.writable
    for copy in (x.T.reshape(-1), x.reshape(-1, copy=True), x.flatten(), x.copy()):
        assert not np.shares_memory(copy, values)
        assert copy.writable
    with pytest.raises(ValueError, match="copy"):
        x.T.reshape(-1, copy=False)


def test_sizes_pass_32_bits():
    huge = nv.asarray(np.broadcast_to(np.int8(7), (2**20, 2**20))).reshape(-3)
    assert (huge.size, len(huge), huge[2**39]) == (2**40, 2**40, 7)


@pytest.mark.parametrize("squeeze", [nv.NDArray.squeeze, np.squeeze, nv.nd.squeeze])
def test_a_bad_squeeze_names_the_axis_and_its_size(squeeze):
    with pytest.raises(ValueError, match=r"axis 1 \('x'\) of \(1, 3\): its size is 3"):
        squeeze(nv.zeros((1, 3), names=("y", "x")), -1)
