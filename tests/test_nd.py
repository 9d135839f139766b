import json
import math
from pathlib import Path

import numpy as np
import pytest

import ndviz as nv
from ndviz import nd

LINES = Path(__file__).with_name("mxnet-cases.jsonl").read_text().splitlines()


@pytest.mark.parametrize("case", [json.loads(line) for line in LINES], ids=lambda case: case["op"])
def test_agrees_with_mxnet(case):
    size = math.prod(case["input"])
    data = nd.array(np.arange(size).reshape(case["input"]))
    operation = getattr(nd, case["op"])
    if case.get("error"):
        with pytest.raises(ValueError):
            operation(data, **case["kwargs"])
        return
    result = operation(data, **case["kwargs"])
    outputs = result if isinstance(result, list) else [result]
    assert all(type(output) is nv.NDArray for output in outputs)
    assert [list(output.shape) for output in outputs] == case["shapes"]
    values = [value for output in outputs for value in output.ravel().tolist()]
    assert values == case.get("order", list(range(size)))


def test_the_default_type_is_float32():
    made = [nd.zeros(2), nd.ones(2), nd.empty(2), nd.full(2, 1), nd.arange(2), nd.array([1])]
    assert {array.dtype for array in [*made, nd.array(np.arange(2))]} == {np.dtype("float32")}


def test_an_ndarray_source_keeps_its_type_and_is_copied():
    source = nv.arange(3, dtype="int8")
    assert nd.array(source).dtype == np.int8
    assert not np.shares_memory(nd.array(source), source)
    assert nd.array(source, dtype=nv.TypeFlag.float32).dtype == np.float32


def test_the_context_comes_before_the_type():
    array = nd.zeros(2, nv.cpu(1), "int32")
    assert (array.context, array.dtype) == (nv.cpu(1), np.int32)
    with pytest.raises(TypeError, match="ctx must be a context"):
        nd.zeros(2, "int32")


def test_arange():
    assert nd.arange(2, 6, 1.5, 2).tolist() == [2, 2, 3.5, 3.5, 5, 5]
    assert nd.arange(2, 6, 1.5, dtype="int32").tolist() == [2, 3, 5]
    assert nd.arange(2**60, 2**60 + 2, dtype="int64").tolist() == [2**60, 2**60 + 1]
    with pytest.raises(ValueError, match="repeat"):
        nd.arange(3, repeat=0)
    with pytest.raises(ValueError, match="step"):
        nd.arange(0, 3, 0)


def test_reshape_like_reads_no_codes_in_the_other_shape():
    assert nd.reshape_like(nd.zeros((3, 0)), nd.zeros((0, 5))).shape == (0, 5)
    with pytest.raises(ValueError, match="6 values cannot become 0"):
        nd.reshape_like(nd.zeros((2, 3)), nd.zeros((0, 3)))


def test_flatten_takes_an_empty_array():
    assert nd.flatten(nd.zeros((0, 3, 4))).shape == (0, 12)


def test_a_split_in_one_gives_the_part_itself():
    assert nd.split(nd.zeros((2, 3)), 1).shape == (2, 3)


def test_names_choose_axes_and_follow_them():
    x = nv.zeros((2, 1, 4), names=("n", "c", "t"))
    assert nd.squeeze(x, "c").names == ("n", "t")
    assert nd.swapaxes(x, "n", "t").names == nd.transpose(x).names == ("t", "c", "n")
    assert nd.split(x, 2, "n", squeeze_axis=True)[0].names == ("c", "t")


def test_plain_arrays_and_lists_come_back_as_ndarrays():
    x = np.zeros((2, 3))
    assert type(nd.flatten([[1, 2]])) is type(nd.transpose(x)) is nv.NDArray
    assert np.shares_memory(nd.transpose(x), x)


def test_another_kind_of_array_is_left_to_dispatch():
    class Spy:
        shape = (2, 3, 4)

        def __array_function__(self, func, types, args, kwargs):
            return func.__name__, args[1]

    assert nd.reshape(Spy(), (-3, 0)) == ("reshape", (6, 4))
    assert nd.flatten(Spy()) == ("reshape", (2, 12))
    assert nd.split(Spy(), 3) == ("split", 3)
