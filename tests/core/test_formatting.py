import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ndviz.core.formatting import NumberFormat, byte_size, exact, printable


@given(st.sampled_from([16, 32, 64]), st.data())
def test_exact_text_reads_back_as_the_stored_value(width, data):
    kind = np.dtype(f"float{width}").type
    value = kind(data.draw(st.floats(width=width, allow_nan=False)))
    with np.printoptions(legacy="1.13", precision=2):
        assert kind(exact(value)).tobytes() == value.tobytes()


@given(st.floats(allow_nan=False, min_value=-1e300, max_value=1e300), st.none() | st.integers(0, 6))
def test_rounding_stays_near_and_never_makes_a_zero(value, decimals):
    read = float(NumberFormat(decimals)(np.float64(value)))
    assert (read == 0) == (value == 0)
    assert read == pytest.approx(value, rel=0.006 if decimals is None else 0.51, abs=0)


def test_a_value_below_the_columns_last_digit_keeps_one_of_its_own():
    texts = [NumberFormat(1)(value) for value in (0.034, -0.0066, 0.0996, 0.00034)]
    assert texts == ["0.03", "-0.007", "0.1", "3e-4"]


def test_control_and_direction_characters_are_spelled_out():
    assert printable("a\x1b[2J\u202e\n👩\u200d🔬") == "a\\x1b[2J\\u202e\\n👩\u200d🔬"


def test_byte_sizes():
    assert [byte_size(n) for n in (0, 1023, 4_816_896)] == ["0 B", "1023 B", "4.6 MiB"]
