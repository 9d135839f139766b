import re

import ml_dtypes
import numpy as np
import pytest

import ndviz as nv
from tests.memory import memory_below


def test_array_copies_and_asarray_shares():
    x = np.arange(3)
    assert not np.shares_memory(nv.array(x), x)
    assert not np.shares_memory(nv.array(x, x.dtype), x)
    assert np.shares_memory(nv.asarray(x), x)
    assert np.shares_memory(nv.asarray(memoryview(x)), x)
    assert nv.asarray(a := nv.zeros(2)) is a


def test_an_array_that_offers_only_dlpack_is_shared():
    x = np.arange(3)

    class Tensor:
        __dlpack_device__ = x.__dlpack_device__

        def __dlpack__(self, **options):
            return x.__dlpack__(**options)

    assert np.shares_memory(nv.asarray(Tensor()), x)


def test_another_librarys_array_on_a_gpu_is_asked_for_a_copy_on_the_host():
    class Tensor:
        __cuda_array_interface__ = None

        def __dlpack__(self, dl_device=None, **options):
            assert dl_device == (1, 0)
            return np.arange(3).__dlpack__(**options)

    assert nv.array(Tensor()).tolist() == [0, 1, 2]


@pytest.mark.parametrize("data", [1, [], [[1, 2.5]], [True], ["ab"], [2**70], range(3), [1j]])
def test_the_dtype_is_inferred_as_in_numpy(data):
    np.testing.assert_array_equal(nv.array(data).asnumpy(), np.array(data), strict=True)


@pytest.mark.parametrize("dtype", ["bool", "bfloat16", "U2", "M8[D]"])
def test_a_list_may_hold_ndarrays_without_axes(dtype):
    one = np.array(1).astype(dtype)
    assert nv.array([[nv.array(one)]]).tobytes() == one.tobytes()


def test_new_arrays_own_their_memory():
    made = [nv.zeros(2), nv.ones(2), nv.full(2, [1, 2]), nv.arange(2), nv.array([[1]])]
    made += [nv.empty(2, delay_alloc=True), made[0] + 1, made[0].copy(), nv.nd4j.to_ndarray([1])]
    assert all(array.base is None for array in made)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([[1, 2], [3, 4], [5], []], "row [2] has length 1, but row [0] has length 2"),
        ([[[1], [2]], [[3], [4, 5]]], "row [1][1] has length 2, but row [0][0] has length 1"),
        ([[1, 2], 3], "row [1] is a single value, but row [0] has length 2"),
        (["ab", ["a", "b"]], "row [1] has length 2, but row [0] is a single value"),
        ([nv.zeros((2, 3)), np.zeros((2, 4))], "row [1][0] has length 4"),
    ],
)
def test_a_ragged_list_names_the_first_row_that_does_not_fit(data, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        nv.array(data)


def test_other_errors_are_not_blamed_on_the_rows():
    with pytest.raises(ValueError, match="could not convert"):
        nv.array([["a"], ["b"]], float)
    with pytest.raises(TypeError, match=r"nv\.array"):
        nv.NDArray([1, 2])


def test_type_flags():
    assert [int(flag) for flag in nv.TypeFlag] == [0, 1, 2, 3, 4, 5, 6, 7, 12]
    for flag in nv.TypeFlag:
        assert flag
        assert np.zeros(1, flag).dtype.name == flag.name
        assert nv.ones(1, flag).type_flag is nv.array([1]).astype(flag).type_flag is flag
    assert nv.zeros(1, "uint16").type_flag is None
    assert nv.zeros(1, ml_dtypes.bfloat16).type_flag == 12


def test_a_delayed_array_is_described_and_reshaped_without_memory():
    with memory_below(2**20):
        a = nv.empty((2**20, 2**20), "float32", names=("y", "x"), delay_alloc=True)
        assert (a.nbytes, a.strides, a.writable, len(a)) == (2**42, (2**22, 4), True, 2**20)
        assert (np.shape(a), np.result_type(a, a.expand_dims(0))) == (a.shape, np.float32)
        assert nv.nd.reshape(a.expand_dims(0).squeeze(), -3).shape == (2**40,)
        assert "not allocated" in repr(a)
        assert "not allocated" in a.to_string()
    assert not a._allocated


def test_a_delayed_array_and_its_views_share_the_memory_once_it_is_taken():
    a = nv.empty((2, 3), int, delay_alloc=True)
    view, renamed = a.reshape(-1), nv.asarray(a, names=("y", "x"))
    view.set(range(6))
    assert a._allocated
    assert a.tolist() == renamed.tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(("shape", "message"), [(-1, "negative"), ((2**40, 2**40), "too big")])
def test_a_delayed_array_checks_its_shape_at_once(shape, message):
    with pytest.raises(ValueError, match=message):
        nv.empty(shape, delay_alloc=True)


def test_set_fills_in_place_unless_read_only():
    a = nv.zeros((2, 2))
    column = a[:, 0]
    a.set(3)
    assert column.tolist() == [3, 3]
    with pytest.raises(ValueError, match="read-only"):
        np.broadcast_to(a, (2, 2)).set(1)
    with pytest.raises(ValueError, match="read-only"):
        np.add.at(np.broadcast_to(column, 2), [0], 1)
