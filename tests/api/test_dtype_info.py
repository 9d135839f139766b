import ml_dtypes
import numpy as np
import pytest

from ndviz.analysis.dtypes.formats import number_types
from ndviz.api.dtype_info import dtype_info


@pytest.mark.parametrize("dtype", [t for t in number_types() if t.kind != "b"], ids=str)
def test_a_card_agrees_with_finfo_and_iinfo(dtype):
    d = dtype_info(dtype)
    info = (ml_dtypes.iinfo if "int" in dtype.name else ml_dtypes.finfo)(dtype)
    assert (d.min, d.max) == (info.min, info.max)
    assert (d.exponent_bits, d.eps) == (getattr(info, "nexp", None), getattr(info, "eps", None))
    assert len(d.bits_of(0 if "int" in dtype.name else 1)) == d.bits and dtype.name in repr(d)


def test_a_record_shows_offsets_and_padding():
    lines = repr(dtype_info(np.dtype([("a", "u1"), ("b", "f8")], align=True))).splitlines()
    assert [line.split()[:2] for line in lines[1:4]] == [["0", "a"], ["1", "padding"], ["8", "b"]]


def test_a_fields_name_stays_text():
    assert "&lt;u&gt;zoo" in (html := dtype_info([("<u>zoo</u>", "f4")])._repr_html_())
    assert "<u>" not in html


def test_a_long_doubles_range_is_finite():
    assert "inf to" not in repr(dtype_info(np.longdouble))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: dtype_info("float17"), TypeError, "not a dtype"),
        (lambda: dtype_info("uint8").bits_of(256), ValueError, "0 to 255"),
        (lambda: dtype_info("float4_e2m1fn").bits_of(np.nan), ValueError, "no bits for nan"),
    ],
)
def test_bad_input_names_its_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()
