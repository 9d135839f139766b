from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ndviz.analysis.dtypes.formats import Fate, format_of, holds, number_types, patterns_of
from ndviz.analysis.dtypes.numerals import in_full, parse, parts_of
from ndviz.core.kinds import kind_of

SMALL = [t for t in number_types() if t.itemsize <= 2]


def every_value(dtype):
    count = 2 if dtype.kind == "b" else 2 ** format_of(dtype).bits
    with np.errstate(all="ignore"):
        return np.arange(count).astype(f"u{dtype.itemsize}").view(dtype).astype(np.float64)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", SMALL, ids=str)
def test_every_pattern_decodes_to_the_value_numpy_reads_and_back(dtype):
    form = format_of(dtype)
    for pattern, value in enumerate(every_value(dtype).tolist()):
        decoded = form.decode(pattern)
        assert repr(float(decoded)) == repr(value)
        if value == value:
            assert form.store(decoded) == (Fate.exact, pattern)


@pytest.mark.parametrize("dtype", ["f4", "f8", "g"])
@given(st.floats(allow_nan=False))
def test_wide_floats_store_the_bits_that_numpy_does(dtype, value):
    with np.errstate(all="ignore"):
        scalar = np.float64(value).astype(dtype)
    form, (pattern,) = format_of(np.dtype(dtype)), patterns_of(scalar)
    assert form.store(parts_of(value)[0])[1] == pattern
    assert form.decode(pattern) == parts_of(scalar)[0]


def test_one_type_holds_another_just_if_it_has_all_its_values():
    narrow = [t for t in SMALL if t.itemsize == 1 or kind_of(t) == "float"]
    values = {t: {repr(v + 0.0) for v in every_value(t).tolist()} for t in narrow}
    for target in narrow:
        for source in narrow:
            assert holds(target, source) == (values[source] <= values[target]), (target, source)


def test_text_is_rounded_once_and_not_through_float64():
    text = "1.00390625000000000000000001"  # Just above halfway; float64 rounds it to halfway.
    form = format_of(np.dtype(ml_dtypes.bfloat16))
    assert form.decode(form.store(parse(text)[0])[1]) == Fraction(129, 128)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("2**53 + 1", (2**53 + 1,)),
        ("-1/3", (Fraction(-1, 3),)),
        ("0xff", (255,)),
        ("1_000", (1000,)),
        ("1e-2-2.5e+1j", (Fraction(1, 100), -25)),
        ("12j", (0, 12)),
        ("-inf", (-np.inf,)),
    ],
)
def test_typed_numbers_are_exact(text, parts):
    assert parse(text) == parts


@pytest.mark.parametrize("text", ["", "1e999999999", "2**99999999", "9" * 5000, "1/0", "print(1)"])
def test_absurd_text_is_refused(text):
    with pytest.raises(ValueError, match=r"number|exponent"):
        parse(text)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_all_digits_read_back_as_the_same_number(value):
    assert Fraction(in_full(parts_of(value)[0])) == Fraction(value)
