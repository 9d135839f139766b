import copy
import pickle
from pathlib import Path

import numpy as np
import pytest

import ndviz as nv


def test_a_stored_pickle_still_loads():
    a = pickle.loads(Path(__file__).with_name("stored.pickle").read_bytes())
    assert type(a) is nv.NDArray
    assert a.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert (a.dtype, a.names, a.context, a.writable) == (np.int16, ("y", None), nv.cpu(0), False)


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("writable", [True, False])
@pytest.mark.parametrize("dtype", ["bfloat16", ">i4", "U3", object, "M8[D]"])
def test_a_round_trip_keeps_everything(protocol, writable, dtype):
    values = np.arange(6).reshape(2, 3).T.astype(dtype)
    values.flags.writeable = writable
    back = pickle.loads(pickle.dumps(nv.asarray(values, names=("x", "y")), protocol))
    assert (back.dtype, back.names, back.writable) == (values.dtype, ("x", "y"), writable)
    assert np.array_equal(back, values)


def test_a_delayed_array_stays_delayed():
    a = nv.empty(2**40, "int8", ctx=nv.cpu(1), delay_alloc=True)
    back = pickle.loads(pickle.dumps(a))
    assert (back.shape, back.dtype, back.context) == (a.shape, a.dtype, a.context)
    assert not back._allocated


def test_copies_are_as_deep_as_numpys():
    a = nv.array([{}, {}], names="item")
    shallow, deep = copy.copy(a), copy.deepcopy(a)
    assert not np.shares_memory(shallow, a)
    assert shallow[0] is a[0] is not deep[0]
    assert shallow.names == deep.names == ("item",)
