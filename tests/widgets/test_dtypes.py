import gc
import json
import weakref

import numpy as np
import pytest

from ndviz.analysis.dtypes.formats import number_types
from ndviz.api.explore_dtype import explore_dtype
from tests.zoo import CASES


def act(widget, action, value):
    widget._on_request(widget, {"action": action, "value": value}, [])
    return json.loads(json.dumps(widget._frame | {"error": widget._error}, allow_nan=False))


@pytest.mark.parametrize("dtype", number_types(), ids=str)
def test_every_type_takes_extreme_numbers_and_flips(dtype):
    w = explore_dtype(dtype)
    for text in ("nan", "-inf", "-0", "1e4900", "-1e-4940", "1+2j", "1"):
        assert not act(w, "type", text)["error"]
    before = w.bits
    act(w, "flip", 0)
    assert int(w.bits, 2) == int(before, 2) ^ 1
    w.close()


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"sliding_window", "long_1d"}))
def test_every_odd_array_opens_or_is_clearly_refused(name):
    x = CASES[name]()
    if not 0 < x.size < 10**9 or np.dtype(x.dtype.type) not in number_types():
        with pytest.raises((TypeError, ValueError), match=r"empty|broadcast|number types"):
            explore_dtype(x)
        return
    w = explore_dtype(x, "int8")
    assert not act(w, "point", {"at": [0.01, 0.99], "after": True})["error"]
    w.close()


def test_a_click_on_a_picture_finds_the_overflow_under_it():
    x = np.zeros((1000, 1000))
    x[999, 1] = 1e9
    w = explore_dtype(x, "float16")
    assert act(w, "point", {"at": [1, 0], "after": True})["cells"]["index"] == "999, 1"
    assert w.stored == "inf"
    assert "not an index" in act(w, "cell", {"index": "1000, 0", "after": True})["error"]


@pytest.mark.parametrize(
    ("change", "result", "note"),
    [
        ({}, "uint8 44", "true answer is 300"),
        ({"right_type": "int8"}, "int16 300", ""),
        ({"right_type": "Python int", "right": "300"}, "", "OverflowError"),
        ({"left_type": "float16", "right_type": "Python float"}, "float16 300", "Python number"),
        ({"left": "256"}, "", "cannot hold"),
    ],
)
def test_promotion_is_numpys(change, result, note):
    frame = act(explore_dtype(), "promote", change)["promotion"]
    assert frame["result"] == result and note in frame["note"]


def test_a_cells_error_has_its_sign_and_wrapped_integers_are_drawn_as_stored():
    cells = explore_dtype([2.75, -2.75], "int8")._frame["cells"]["cells"]
    assert [cell["texts"][2] for cell in cells] == ["-0.75", "0.75"]
    assert "NaN" not in str(explore_dtype(np.arange(300), "uint8")._overview)


def test_it_opens_on_the_most_harmed_cell():
    assert explore_dtype([1, 0.1, 1e9], "float16").stored == "inf"


def test_close_frees_the_array():
    x = np.arange(100.0)
    w, held = explore_dtype(x), weakref.ref(x)
    del x
    w.close()
    gc.collect()
    assert held() is None


def tick_labels(dtype, text):
    line = act(explore_dtype(dtype), "type", text)["number"]["line"]
    return [tick["label"] for tick in line["ticks"]] if line else []


@pytest.mark.parametrize("dtype", number_types(), ids=str)
def test_neighbours_on_the_number_line_never_share_a_label(dtype):
    for text in ("0.1", "1", "0", "1e20", "inf", "-inf"):
        labels = tick_labels(dtype, text)
        assert len(set(labels)) == len(labels), text


@pytest.mark.parametrize(
    ("dtype", "text", "labels"),
    [
        ("float64", "0.1", ["-2.78e-17", "-1.39e-17", "stored", "+1.39e-17", "+2.78e-17"]),
        ("float64", "inf", ["-2.00e292", "max"]),
        ("float16", "2048", ["2046", "2047", "2048", "2050", "2052"]),
    ],
)
def test_long_neighbours_are_labelled_by_their_distance(dtype, text, labels):
    assert tick_labels(dtype, text) == labels


def test_the_cursor_goes_to_the_worst_cell_of_each_target():
    x = np.arange(1, 257, dtype="i2").reshape(16, 16)[::-1].copy()
    x[9, 4], x[3, 3] = 30000, 4097
    w = explore_dtype(x, "uint8")
    assert w._frame["cells"]["index"] == "9, 4"
    assert act(w, "target", "float16")["cells"]["index"] == "3, 3"
    w.close()


@pytest.mark.parametrize(
    ("value", "dtype"), [(-9.6, "uint8"), (741.6, "uint8"), (65520.0, "float8_e4m3fn")]
)
def test_no_bits_are_shown_where_no_standard_says_what_is_stored(value, dtype):
    w = explore_dtype(value, dtype)
    assert (w.bits, w.stored) == ("", "undefined") and "undefined" in w._static_html()
    w.close()
