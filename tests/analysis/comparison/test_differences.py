import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from ndviz.api.compare import compare
from tests.analysis.dtypes.elsewhere import Elsewhere

INTEGERS = st.sampled_from(["i1", "u1", "i4", "u4", "i8", "u8"])


@given(st.data(), array_shapes(min_dims=0), INTEGERS, INTEGERS, st.sampled_from([0, 3, 2**60]))
def test_integers_neither_wrap_nor_round(data, shape, first, second, atol):
    a, b = data.draw(arrays(first, shape)), data.draw(arrays(second, shape))
    gaps = [abs(x - y) for x, y in zip(a.ravel().tolist(), b.ravel().tolist(), strict=True)]
    c = compare(a.copy(order="F"), b, atol=atol)
    assert (c.mismatches, c.max_abs) == (sum(gap > atol for gap in gaps), max(gaps))
    assert c.worst == np.unravel_index(gaps.index(max(gaps)), shape)


def test_large_integers_that_one_float_would_merge():
    assert compare([2**53 + 1], [2.0**53], rtol=0).max_abs == 1
    c = compare(np.array([2**64 - 2, 2**64 - 1], "u8"), [-(2**63), -(2**63)])
    assert (c.max_abs, c.worst) == (2**64 - 1 + 2**63, (1,))


@given(st.data(), st.sampled_from(["f4", "f8"]), st.booleans())
def test_mismatches_are_those_of_isclose(data, dtype, equal_nan):
    a, b = data.draw(arrays(dtype, (2, 6)))
    with np.errstate(all="ignore"):
        close = np.isclose(a, b, 0.25, 0.5, equal_nan)
    assert compare(a, b, rtol=0.25, atol=0.5, equal_nan=equal_nan).mismatches == (~close).sum()


@given(st.data(), st.sampled_from(["f2", "f4", "f8", ml_dtypes.bfloat16]))
def test_ulps_count_the_values_between(data, dtype):
    size = np.dtype(dtype).itemsize
    top = int(np.array(ml_dtypes.finfo(dtype).max).view(f"u{size}"))
    ranks = data.draw(arrays("i8", (2, 4), elements=st.integers(-top, top)))
    signs = (ranks < 0).astype("u8") << np.uint64(8 * size - 1)
    a, b = (np.abs(ranks).astype("u8") | signs).astype(f"u{size}").view(dtype)
    assert compare(a, b).max_ulp == max(abs(x - y) for x, y in zip(*ranks.tolist(), strict=True))


def test_the_default_tolerance_follows_the_coarser_type():
    one = np.ones(1)
    assert compare(one.astype("f4"), one + 4e-7) and not compare(one.astype("f4"), one + 6e-7)
    assert compare(one, one + 1e-13) and not compare(one, one + 2e-13)
    assert not compare([10**9], [10**9 + 1])


def test_a_nan_without_a_match_is_the_worst():
    c = compare([5, np.nan, np.nan], [1, 1, np.nan])
    assert (c.mismatches, c.max_abs, c.worst) == (2, np.inf, (1,))


def test_a_mask_on_one_side_differs_and_on_both_is_left_out():
    c = compare(np.ma.array([1, 2, 3], mask=[1, 1, 0]), np.ma.array([9, 2, 3], mask=[1, 0, 0]))
    assert (c.mismatches, c.worst) == (1, (1,))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "i8", "c8"])
def test_another_namespace_gives_the_same_result(dtype):
    x = (np.random.default_rng(0).standard_normal((6, 6)) * 100).astype(dtype)
    for a in (x.T, x * 2, x + 3, x[::-1]):
        there, here = compare(Elsewhere(a), Elsewhere(x)), compare(a, x)
        assert repr(there) == repr(here) and there.hints
        assert "<img" in there._repr_html_()


@pytest.mark.parametrize(
    ("where", "phrase"),
    [
        (np.s_[7], "All of the mismatches are at index 7 of axis 0."),
        (np.s_[..., 2], "All of the mismatches are at index 2 of axis 2."),
        (np.s_[:, [0, -1]], "All of the mismatches are on the edge of axis 0 and axis 1"),
        (np.s_[:, 280:], "All of the mismatches are at indices 280 to 299 of axis 1."),
    ],
)
def test_gatherings_are_named(where, phrase):
    a = np.zeros((300, 300, 3))
    a[where] = 1
    assert phrase in repr(compare(a, np.zeros_like(a)))


def test_scattered_mismatches_are_not_said_to_gather():
    a = np.random.default_rng(0).random((300, 300)) < 0.01
    assert "of the mismatches are" not in repr(compare(a, np.zeros_like(a)))


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2", "float4_e2m1fn"])
def test_zeros_are_not_close_to_everything_in_a_coarse_type(dtype):
    x = np.linspace(1, 6, 50)
    narrow = x.astype(dtype)
    assert compare(x, narrow) and compare(np.zeros(50, dtype), narrow).mismatches == 50


@pytest.mark.parametrize("wrap", [np.asarray, Elsewhere, np.ma.array])
@pytest.mark.parametrize(
    ("dtype", "scale"), [("f4", 1), ("f4", 1e-30), ("f4", 1e30), ("f8", 1e-300), ("c16", 1e307)]
)
def test_the_relative_error_and_the_cosine_are_over_the_finite_cells(dtype, scale, wrap):
    a, b = np.random.default_rng(0).standard_normal((2, 50, 2)) @ [1, 1j if "c" in dtype else 0]
    ours, theirs = (
        np.append(x * scale, [np.nan, y]).astype(dtype) for x, y in ((a, np.inf), (b, 1))
    )
    c, norm = compare(wrap(ours), wrap(theirs)), np.linalg.norm
    assert c.rel_error == pytest.approx(norm(a - b) / norm(b))
    assert c.cosine == pytest.approx(np.vdot(a, b).real / norm(a) / norm(b), abs=1e-6)


def test_a_relative_error_that_is_undefined():
    assert (compare([0.0], [0.0]).rel_error, compare([1.0], [0.0]).rel_error) == (0, np.inf)
    assert compare([1.0], [0.0]).cosine is compare([np.nan], [np.nan]).rel_error is None
    assert compare(["a"], ["b"]).rel_error is compare([1], [1, 2]).rel_error is None
    assert compare({"a": [3], "b": [0]}, {"a": [3], "b": [4]}).rel_error == 0.8


def test_matching_nans_are_counted_in_the_verdict():
    nans, some = np.full(4, np.nan), np.array([1, np.nan, np.nan])
    assert repr(compare(nans, nans)).startswith("All 4 values are equal, but every value is NaN")
    assert repr(compare({"a": some}, {"a": some})).startswith(
        "The only key is equal, but 2 values are NaN in both"
    )
    assert "2 values are NaN in both" in repr(compare(some * 2, some))


def test_a_date_that_wraps_in_the_finer_unit_is_a_mismatch():
    days = np.array(["9999-12-31", "2020-01-01", "NaT"], "M8[D]")
    fine = days.astype("M8[ns]")
    assert compare(days, fine).mismatches == compare(fine, days).mismatches == 1
