import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ndviz as nv
from ndviz import nd4j


def test_a_flat_list_is_a_row_and_rows_stay_rows():
    assert nd4j.to_ndarray([1, 2, 3]).tolist() == [[1, 2, 3]]
    assert nd4j.to_ndarray([[1, 2, 3], [4, 5, 6]]).tolist() == [[1, 2, 3], [4, 5, 6]]
    assert nd4j.to_ndarray([]).shape == (1, 0)
    with pytest.raises(ValueError, match=r"row \[1\]"):
        nd4j.to_ndarray([[1, 2], [3]])


def test_the_data_type_can_be_float64():
    assert nd4j.to_ndarray([1]).dtype == nd4j.data_type() == np.float32
    nd4j.set_data_type(nv.TypeFlag.float64)
    try:
        assert nd4j.to_ndarray([2**24 + 1]).item() == 2**24 + 1
    finally:
        nd4j.set_data_type("float32")


@pytest.mark.parametrize("dtype", ["int32", "float16", None])
def test_other_data_types_are_refused(dtype):
    with pytest.raises(ValueError, match="float32 or float64"):
        nd4j.set_data_type(dtype)


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.floats(-1e18, 1e18)))
def test_longs_are_truncated_exactly(values):
    longs = nd4j.to_longs(values)
    assert longs.dtype == np.int64
    assert longs.tolist() == [math.trunc(value) for value in values]


def test_values_come_in_row_order_as_a_numpy_copy():
    x = nv.arange(6, dtype="int32").reshape(2, 3)
    assert nd4j.to_ints(x.T).tolist() == [0, 3, 1, 4, 2, 5]
    assert type(nd4j.to_ints(x)) is np.ndarray
    assert not np.shares_memory(nd4j.to_ints(x), x)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e5m2", "longdouble", ">f4"])
def test_every_float_type_converts(dtype):
    assert nd4j.to_ints(np.array([-1.5, 2.5]).astype(dtype)).tolist() == [-1, 2]
    with pytest.raises(ValueError, match=r"at \[1\] to int32: NaN"):
        nd4j.to_ints(np.array([1, np.nan, 2]).astype(dtype))


def test_the_ends_of_the_range_fit():
    assert nd4j.to_ints(np.array([2**31 - 0.5, -(2**31) - 0.5])).tolist() == [2**31 - 1, -(2**31)]
    assert nd4j.to_longs(np.array([-(2.0**63)])).tolist() == [-(2**63)]
    assert nd4j.to_longs(np.array([2**63 - 1], "uint64")).tolist() == [2**63 - 1]
    assert nd4j.to_ints(np.array([True, False])).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("convert", "values"),
    [
        (nd4j.to_ints, [2**31]),
        (nd4j.to_ints, [0, -(2**31) - 1]),
        (nd4j.to_ints, np.array([2**31], "float32")),
        (nd4j.to_longs, np.array([2.0**63])),
        (nd4j.to_longs, np.array([2**63], "uint64")),
        (nd4j.to_longs, [10**400]),
        (nd4j.to_longs, [2**63, -1]),
        (nd4j.to_longs, np.array([0, -np.inf])),
    ],
)
def test_a_value_out_of_range_is_an_error(convert, values):
    with pytest.raises(ValueError, match="out of the range"):
        convert(values)


@pytest.mark.parametrize("values", [[1j], ["1"], [None], np.zeros(1, "m8[s]")])
def test_only_real_numbers_convert(values):
    with pytest.raises(TypeError, match="not a real number"):
        nd4j.to_ints(values)


def test_too_many_elements_are_refused_before_any_is_read():
    huge = nv.empty(2**31, "int8", delay_alloc=True)
    with pytest.raises(ValueError, match="2147483648 elements"):
        nd4j.to_longs(huge)
    assert not huge._allocated
