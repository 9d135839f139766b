"""The default tolerance passes rounding, and nothing that only hides behind a large value."""

import dask.array as da
import ml_dtypes
import numpy as np
import pytest

import ndviz as nv

TYPES = ["float64", "float32", "float16", "bfloat16"]
RANDOM = np.random.default_rng(0)
X, OTHER = RANDOM.standard_normal((2, 200, 96))


def passes(actual, expected):
    try:
        nv.assert_close(actual, expected)
    except AssertionError:
        return False
    return True


def eps_of(dtype):
    return float(ml_dtypes.finfo(dtype).eps)


def noisy(x, dtype, spread=1.0):
    """With the noise of a long calculation, beyond what one rounding gives."""
    noise = np.random.default_rng(1).standard_normal(x.shape)
    return (x + noise * spread * eps_of(dtype)).astype(dtype)


@pytest.mark.parametrize(
    ("dtype", "offset"), [("bfloat16", 80), ("float16", 800), ("float32", 1e6), ("float64", 1e13)]
)
@pytest.mark.parametrize("by_row", [False, True])
def test_an_offset_excuses_no_error(dtype, offset, by_row):
    offsets = offset * (np.linspace(0.5, 1, len(X))[:, None] if by_row else 1)
    expected = 0.8 * X - offsets
    assert passes(expected.astype(dtype), expected)
    assert not passes((0.8 * OTHER - offsets).astype(dtype), expected.astype(dtype))


def test_logits_may_shift_by_row_but_not_within_one():
    expected = (3 * X - 80).astype("f4")
    shifts = 0.5 * OTHER[:, :1]
    assert passes((expected + shifts).astype("bfloat16"), expected)
    assert not passes((expected + shifts + 0.2 * OTHER).astype("bfloat16"), expected)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("rows", [10, 200])
@pytest.mark.parametrize(
    "arrange",
    [np.asarray, np.transpose, lambda x: x.reshape(2, -1, 5), lambda x: da.from_array(x, (3, 2))],
    ids=["columns", "rows", "batched", "lazy"],
)
def test_a_large_column_excuses_no_error_in_a_small_one(dtype, rows, arrange):
    spreads = np.array([200, 200, 200, 200, eps_of(dtype) * 200])
    expected = X[:rows, :5] * spreads
    actual = noisy(expected, dtype, spreads)
    assert passes(arrange(actual), arrange(expected))
    actual[np.abs(expected[:, 4]).argmax(), 4] = 0
    assert not passes(arrange(actual), arrange(expected))


def test_small_columns_are_found_in_an_array_that_is_only_sampled():
    expected = np.random.default_rng(2).standard_normal((300, 5000))
    expected[:, 4321] *= 1e-3
    actual = noisy(expected, "float16", np.abs(expected).mean(0))
    assert passes(actual, expected)
    actual[123, 4321] += 1e-3
    assert not passes(actual, expected)


def test_a_tensor_on_a_device_gets_the_same_local_tolerance():
    strict = pytest.importorskip("array_api_strict")
    spreads = np.array([200, 200, 200, 200, 1e-5])
    expected = (X[:, :5] * spreads).astype("f4")
    actual = noisy(expected, "float32", 20 * spreads)
    assert passes(strict.asarray(actual), strict.asarray(expected))
    actual[7, 4] += 2e-6
    assert not passes(strict.asarray(actual), strict.asarray(expected))


@pytest.mark.parametrize("rows", [(), (1,), (50,)])
def test_zeroed_scores_beside_pixels_are_not_called_rounding(rows):
    boxes = np.tile(np.float16([120, 80, 640, 480, 0.9]), (*rows, 1))
    zeroed = boxes * np.float16([1, 1, 1, 1, 0])
    assert not passes(zeroed, boxes)
    assert "only rounding" not in repr(nv.compare(zeroed, boxes))
    assert "rounding" not in repr(nv.compare({"a": zeroed}, {"a": boxes})).splitlines()[0]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_an_error_of_the_size_of_noise_fails_if_it_is_not_like_noise(dtype):
    size = 2 * eps_of(dtype)
    assert passes((X + size * OTHER).astype(dtype), X)
    assert not passes((X + size).astype(dtype), X)
    in_one_column = X + size * OTHER * (np.arange(96) == 5)
    assert not passes(in_one_column.astype(dtype), X)
    in_one_value = X.copy()
    in_one_value.flat[np.abs(X).argmin()] += size
    assert not passes(in_one_value.astype(dtype), X)


@pytest.mark.parametrize("dtype", TYPES[1:])
def test_noise_before_a_relu_passes_and_a_leak_does_not(dtype):
    expected = np.maximum(X, 0)
    assert passes(np.maximum(noisy(X, dtype), 0), expected)
    assert not passes(np.maximum(noisy(X, dtype), (X / 100).astype(dtype)), expected)


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2"])
def test_float8_is_allowed_for_only_if_it_is_expected(dtype):
    narrow = X.astype(dtype)
    assert passes(X, narrow) and passes(narrow, narrow)
    assert not passes(narrow, X) and not nv.compare(narrow, X)
    assert not passes(narrow.astype("bfloat16"), X.astype("bfloat16"))


@pytest.mark.parametrize("dtype", TYPES[:2])
@pytest.mark.parametrize("size", [3, 8, 90])
def test_everyday_linear_algebra_passes(dtype, size):
    matrix = X[:size, :size].astype(dtype)
    q, r = np.linalg.qr(matrix)
    assert passes(q.T @ q, np.eye(size, dtype=dtype)) and passes(q.T @ matrix, r)
    assert passes(np.fft.ifft(np.fft.fft(matrix)), matrix)
