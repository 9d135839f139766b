import re

import numpy as np
import pytest

import ndviz as nv


def test_repr_is_numpys_text_and_a_footer():
    x = np.arange(12).reshape(3, 4)
    assert repr(nv.array(x)) == str(nv.array(x)) == f"{x}\n<NDArray 3x4 @cpu(0)>"
    assert repr(nv.array(1.5)) == "1.5\n<NDArray () @cpu(0)>"


def test_the_nested_form():
    assert nv.nd.array([[[1, 2, 3, 4]] * 2]).to_string().splitlines() == [
        "[",
        " [",
        "  [1.0,2.0,3.0,4.0]",
        "  [1.0,2.0,3.0,4.0]",
        " ]",
        "]",
        "<NDArray (1,2,4) cpu(0)>",
    ]


@pytest.mark.parametrize(
    ("values", "text"),
    [
        (np.array(7), "7"),
        (np.zeros(0), "[]"),
        (np.zeros((2, 0)), "[\n []\n []\n]"),
        (np.array([2**63 - 1]), "[9223372036854775807]"),
        (np.array([0.1, np.nan], "float32"), "[0.1,nan]"),
        (np.array(["a,b", "c"]), "['a,b','c']"),
        (np.arange(1001), "[0,1,2,...,998,999,1000]"),
    ],
)
def test_values_print_as_they_are_stored(values, text):
    assert nv.asarray(values).to_string().rpartition("\n")[0] == text


@pytest.mark.parametrize("shape", [(12,), (3, 4), (2, 2, 3)])
def test_elision_starts_just_past_the_threshold(shape):
    a = nv.arange(12).reshape(shape)
    assert "..." not in a.to_string(12)
    assert "..." in a.to_string(11)


@pytest.mark.parametrize("shape", [(2,) * 30, (10**6, 10**6), (10**9, 0)])
def test_no_shape_prints_more_than_the_threshold(shape):
    text = nv.asarray(np.broadcast_to(0.5, shape)).to_string(100)
    assert 0 < len(re.findall(r"0\.5|\[\]", text)) <= 100
