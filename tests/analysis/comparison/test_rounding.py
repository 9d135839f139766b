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
    assert passes(np.maximum(noisy(X, dtype), np.zeros((), dtype)), expected)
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


def f32(values):
    return np.asarray(values, "f4")


def bf16(values):
    return np.asarray(values).astype("bfloat16")


TIMES = 1.7e9 + 60 * np.arange(100)
NEAR_ONE = f32(np.linspace(0.985, 0.995, 64))
HIDDEN_BY_OWN_ROUNDING = {
    "off by one": (bf16(np.arange(101, 200)), np.arange(100, 199)),
    "ids off by one": (f32(np.arange(100) + 1_000_001), np.arange(100) + 1_000_000),
    "n - 1": (bf16(X[:, :32].std(1, ddof=1)), bf16(X[:, :32].std(1))),
    "half an hour late": (f32(TIMES + 1800), TIMES),
    "reversed": (bf16(NEAR_ONE[::-1]), NEAR_ONE),
    "constant": (bf16(np.full(64, 0.99)), NEAR_ONE),
    "underflowed": (np.zeros(X.shape, "f2"), f32(X * 1e-8)),
    "a tiny setting": (f32([0.9, 0.999, 1e-6, 0.1]), f32([0.9, 0.999, 1e-8, 0.1])),
}


@pytest.mark.parametrize("name", HIDDEN_BY_OWN_ROUNDING)
def test_a_mistake_within_the_rounding_of_each_value_fails(name):
    actual, expected = HIDDEN_BY_OWN_ROUNDING[name]
    assert not passes(actual, expected)
    report = repr(nv.compare(actual, expected))
    assert "only rounding" not in report and "no more than rounding" not in report
    if name != "underflowed":
        assert passes(expected.astype(actual.dtype), expected)


@pytest.mark.parametrize("factor", [0.1, 1 / 3, 1.0039, 0.7071])
def test_a_rounded_factor_passes_though_all_its_errors_go_one_way(factor):
    assert passes(bf16(X * float(bf16(factor))), X * factor)


def test_values_that_vary_only_by_rounding_pass():
    weights = f32(np.exp(X))
    sums = (weights / weights.sum(1, keepdims=True)).sum(1)
    assert passes(sums[::-1], sums) and passes(bf16(sums), sums)


def test_underflow_passes_beside_values_that_the_type_holds():
    weights = f32(np.exp(-30 * np.abs(X)))
    assert passes(weights.astype("f2"), weights)


@pytest.mark.parametrize("seed", range(4))
def test_a_long_sum_passes_and_a_small_bias_in_it_does_not(seed):
    values = np.random.default_rng(seed).random((20_000, 32), "f4")
    exact = f32(values.mean(0, dtype="f8"))
    assert passes(values.mean(0), exact)
    assert not passes(values.mean(0) + f32(4e-6), exact)


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (f32([0.9, 0.999, 1e-7, 0.1]), f32([0.9, 0.999, 1e-8, 0.1])),
        (f32(48.85 + X[:, 0] * 1e-5), f32(48.85 + X[:, 1] * 1e-5)),
        (f32(X * (1 + 4e-7 * np.abs(OTHER))), f32(X)),
        (bf16(np.round(X * 40) / 40), f32(X)),
    ],
)
def test_what_cannot_be_told_from_a_mistake_is_not_called_only_rounding(actual, expected):
    assert nv.compare(actual, expected).hints[0].text.startswith("The difference may be rounding")
    assert "only rounding" not in repr(nv.compare({"a": actual}, {"a": expected})).lower()


def test_the_report_admits_that_rounding_can_be_larger_than_usual():
    positions, i = f32(np.arange(512))[:, None], f32(np.arange(0, 64, 2))
    actual = np.sin(positions * np.exp(-i * f32(np.log(1e4)) / 64))
    report = repr(nv.compare(actual, np.sin(positions / f32(1e4) ** (i / 64))))
    assert "a large intermediate value can cause such an error" in report


def test_an_offset_beside_large_values_keeps_its_digits():
    assert nv.compare(f32(TIMES + 1800), TIMES).hints[0].text.endswith("expected + 1800")


@pytest.mark.parametrize("exact", [np.eye(32), np.zeros((32, 32)), np.diag(np.arange(32) % 5)])
@pytest.mark.parametrize("noise", [1e-7, 1e-9])
def test_round_numbers_are_no_sign_of_a_cast(exact, noise):
    hints = nv.compare(f32(exact + noise * X[:32, :32]), f32(exact)).hints
    assert "rounded" not in [hint.kind for hint in hints]


def test_many_factors_are_given_as_a_range():
    hint = nv.compare(X * np.arange(1, 201)[:, None], X).hints[0]
    assert hint.text.endswith("expected * factors[:, None], with 200 factors from 1 to 200")
