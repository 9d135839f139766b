from bisect import bisect_left
from collections import Counter
from fractions import Fraction
from functools import cache
from math import isfinite, isnan, trunc

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ndviz.analysis.dtypes.candidates import candidates_for
from ndviz.analysis.dtypes.casts import count_cast
from ndviz.analysis.dtypes.formats import Fate, number_types
from ndviz.analysis.dtypes.rounding import after_cast
from ndviz.api.cast_report import cast_report
from ndviz.core.kinds import kind_of
from ndviz.sources.adapters import as_source
from tests.analysis.dtypes.elsewhere import Elsewhere
from tests.analysis.dtypes.test_formats import every_value

TARGETS = [t for t in number_types() if kind_of(t) == "int" or (t.itemsize <= 2 and t.kind != "b")]


@cache
def table(dtype):
    """A float type's magnitudes, one step past the last included, and all its values."""
    values = every_value(dtype)
    sizes = [Fraction(v) for v in np.unique(np.abs(values[np.isfinite(values)])).tolist()]
    return [*sizes, 2 * sizes[-1] - sizes[-2] if sizes[0] == 0 else 2 * sizes[-1]], values


def by_fractions(value, target):
    """A value's fate and error, by looking for the nearest in a list of all values."""
    if kind_of(target) == "int":
        if not isfinite(value):
            return "invalid", 0
        info = ml_dtypes.iinfo(target)
        if not info.min <= trunc(value) <= info.max:
            return "overflowed", 0
        return "exact" if trunc(value) == value else "rounded", abs(Fraction(value) - trunc(value))
    sizes, values = table(target)
    if not isfinite(value):
        return "exact" if (np.isnan if isnan(value) else np.isinf)(values).any() else "invalid", 0
    if (value < 0 and np.nanmin(values) >= 0) or (value == 0 and sizes[0]):
        return "invalid", 0
    size = abs(Fraction(value))
    above = min(bisect_left(sizes, size), len(sizes) - 1)
    tie = (lambda i: i % 2) if sizes[0] == 0 else (lambda i: -i)
    best = min({max(0, above - 1), above}, key=lambda i: (abs(sizes[i] - size), tie(i)))
    if best == len(sizes) - 1:
        return "overflowed", 0
    fate = "exact" if sizes[best] == size else "rounded" if sizes[best] else "underflowed"
    return fate, abs(sizes[best] - size)


FEW_BITS = st.builds(lambda m, e: m * 2.0**e, st.integers(-4096, 4096), st.integers(-30, 66))
NEAR_POWERS = st.builds(
    lambda a, b, c: 2**a + 2**b + c, *[st.integers(1, 61)] * 2, st.integers(-2, 1)
)
ARRAYS = st.one_of(
    st.lists(st.floats() | FEW_BITS, min_size=1).map(np.array),
    st.lists(st.floats(width=32) | FEW_BITS, min_size=1).map(lambda v: np.array(v, "f4")),
    st.lists(st.integers(-(2**63), 2**63 - 1) | NEAR_POWERS, min_size=1).map(np.array),
    st.lists(st.integers(0, 2**64 - 1), min_size=1).map(lambda v: np.array(v, "u8")),
    st.lists(st.integers(-(2**15), 2**15 - 1), min_size=1).map(lambda v: np.array(v, "i2")),
)


@pytest.mark.parametrize("target", TARGETS, ids=str)
@settings(max_examples=30)
@given(ARRAYS)
def test_fates_and_the_worst_error_agree_with_fractions(target, x):
    fates, errors = zip(*(by_fractions(value, target) for value in x.tolist()), strict=True)
    counts = count_cast(as_source(x), target)
    assert {Fate(fate).name: n for fate, n in counts.counts.items()} == Counter(fates)
    if max(errors):
        assert counts.worst.value == pytest.approx(float(max(errors)), rel=1e-6, abs=0)
        assert errors[counts.worst.index[0]] >= max(errors) * Fraction(999_999, 10**6)


@pytest.mark.parametrize(
    ("value", "target", "fate"),
    [
        (2.0**63, "int64", "overflowed"),
        (-(2.0**63), "int64", "exact"),
        (2**63 - 1, "float64", "rounded"),
        (2**63, "float32", "exact"),
        (65519.99, "float16", "rounded"),
        (65520.0, "float16", "overflowed"),
        (2.0**-25, "float16", "underflowed"),
        (464.0, "float8_e4m3fn", "rounded"),
        (465.0, "float8_e4m3fn", "overflowed"),
        (np.inf, "float8_e4m3fn", "invalid"),
        (-0.9, "uint8", "rounded"),
        (2, "bool", "rounded"),
        (1 + 1j, "float64", "rounded"),
        (1 + 1e-60j, "complex64", "rounded"),
        (1e60j, "complex64", "overflowed"),
        (np.finfo("g").max, "longdouble", "exact"),
        (np.longdouble(1) / 3, "float32", "rounded"),
    ],
)
def test_edges(value, target, fate):
    assert getattr(cast_report(np.array([value]), target), fate) == 1


@pytest.mark.parametrize("target", ["float16", "bfloat16", "float8_e5m2"])
def test_stored_values_are_those_of_a_defined_cast(target):
    x = (np.random.default_rng(0).standard_normal(5000) * np.logspace(-12, 8, 5000)).astype("f4")
    with np.errstate(all="ignore"):
        expected = x.astype(target).astype("f8")
    np.testing.assert_array_equal(after_cast(as_source(x), np.dtype(target)).read(), expected)


@pytest.mark.parametrize("target", ["float16", "int8", "float8_e4m3fn"])
def test_another_namespace_gives_the_same_tally(target):
    x = np.array([[0.1, 7e4, np.nan], [1e-9, -np.inf, 3]], "f4")
    assert count_cast(Elsewhere(x), np.dtype(target)) == count_cast(as_source(x), np.dtype(target))


def test_the_worst_is_the_first_in_row_order_and_masked_values_are_left_out():
    x = np.ma.masked_greater(np.zeros((600, 600), order="F"), 1)
    x[500, 1] = x[2, 590] = 0.5
    x[0, 0], x[0, 0] = 0.9, np.ma.masked
    r = cast_report(x, "int8")
    assert (r.exact, r.rounded, r.worst, r.max_abs_error) == (x.size - 3, 2, (2, 590), 0.5)


def test_one_value_outside_the_sample_rules_out_a_candidate():
    x = np.full(300_000, 100.0)
    x[1] = 257
    assert [row.dtype for row in candidates_for(as_source(x)) if row.smallest] == [np.uint16]


def test_large_integers_are_not_rounded_on_the_way_to_a_type_that_holds_them():
    after = after_cast(as_source(np.array([2**62 + 1])), np.dtype("u8")).read()
    assert int(after[0]) == 2**62 + 1
