import subprocess
import sys

import dask.array as da
import jax
import ml_dtypes
import numpy as np
import pytest
import scipy.sparse
import torch

import ndviz as nv
from tests.zoo import CASES

RANDOM = np.random.default_rng(0)
X, W = RANDOM.standard_normal((64, 512), "f4"), RANDOM.standard_normal((512, 64), "f4")
TYPES = ["float32", "float16", "bfloat16"]
SIZES = [np.s_[:4, :5], np.s_[:]]


def passes(*arrays, **bounds):
    try:
        nv.assert_close(*arrays, **bounds)
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize("dtype", TYPES)
def test_a_correct_port_passes_and_a_small_error_does_not(dtype):
    x, w = (torch.from_numpy(one).to(getattr(torch, dtype)) for one in (X, W / 20))
    expected = torch.nn.functional.gelu(x @ w)
    product = jax.numpy.asarray(X, dtype) @ jax.numpy.asarray(W / 20, dtype)
    actual = jax.nn.gelu(product, approximate=False)
    assert passes(actual, expected) and not passes(actual.astype("f4") * 1.02, expected)
    if dtype != "bfloat16":
        assert not passes(jax.nn.gelu(product), expected)


@pytest.mark.parametrize("part", SIZES)
@pytest.mark.parametrize("values", [X, 1 + X / 99, np.ones_like(X)], ids=["normal", "flat", "ones"])
def test_two_percent_in_bfloat16_fails_and_the_cast_passes(values, part):
    x = values[part]
    assert passes(x.astype(ml_dtypes.bfloat16), x)
    assert not passes((x * 1.02).astype(ml_dtypes.bfloat16), x)


@pytest.mark.parametrize("part", SIZES)
@pytest.mark.parametrize("scale", [1e-30, 1e-6, 1, 1e6, 1e30])
def test_the_verdict_is_the_same_at_any_scale(scale, part):
    x, noise = (X[part] * np.float32(scale), X[::-1][part] * np.float32(scale))
    assert passes(x + noise / 1e6, x) and not passes(x + noise / 1e4, x)
    x[0, 0] = 0
    assert not passes(np.where(x, x, noise / 1e3), x) and not passes(0 * x, x)


@pytest.mark.parametrize("part", SIZES)
@pytest.mark.parametrize("dtype", TYPES[::2])
@pytest.mark.parametrize("share", [0.05, 0.5, 0.8])
def test_a_mask_excuses_no_error_beside_it(dtype, share, part):
    mask = (np.random.default_rng(1).random(X.shape) < share)[part]
    mask[0, :2] = True, False
    right, wrong = (np.where(mask, -1e9, x[part]).astype(dtype) for x in (X, X * 1.03))
    assert passes(right, right) and not passes(wrong, right)


def test_zeros_take_the_scale_of_the_few_other_values():
    x = np.zeros((300, 300), "f4")
    x[7, 11] = 1
    assert passes(x + 1e-9, x) and not passes(x + 1e-3, x)


@pytest.mark.parametrize("size", [4, 4000])
def test_nans_match_only_if_asked(size):
    x = np.full(size, np.nan)
    assert passes(x, x, equal_nan=True) and passes(np.full(size, np.inf), np.full(size, np.inf))
    with pytest.raises(
        AssertionError, match=r"NaN in both arrays\. Two NaNs match only with equal_nan=True"
    ):
        nv.assert_close(x, x)


def test_integers_must_be_equal_and_shapes_too():
    x = np.array([10**15, 3])
    assert passes(x, x.copy()) and not passes(x + [1, 0], x) and passes(x + 1, x, atol=1)  # noqa: RUF005
    assert not passes(np.ones((3, 1)), np.ones(3))


def test_a_given_bound_is_not_widened():
    assert not passes(np.float32([900, -1e-3]), np.float32([900, 1e-3]), rtol=1e-3)
    assert not passes(np.float32([1e6 + 0.125]), np.float32([1e6]), atol=0.1)
    noisy = X + X[::-1] / 1e6
    assert not passes(noisy, X, rtol=1e-4) and passes(noisy, X, atol=1e-5)
    assert not passes(noisy, X, rtol=0) and not passes(noisy, X, atol=0)
    assert passes(X * 1.02, X, rtol=0.03) and not passes(X * 1.04, X, rtol=0.03)
    with pytest.raises(ValueError, match="atol"):
        nv.assert_close(X, X, atol=-1)


def failure(*arrays, **keywords):
    with pytest.raises(AssertionError) as caught:
        nv.assert_close(*arrays, **keywords)
    return str(caught.value)


def advice_in(report):
    last_line = report.splitlines()[-1].removeprefix("If this difference is acceptable, ")
    return eval(f"dict({last_line.removesuffix(' would pass.')})")


@pytest.mark.parametrize("given", [{}, {"rtol": 1e-7}, {"atol": 1e-9}])
@pytest.mark.parametrize("dtype", [*TYPES, "float64", "complex64", "int32"])
def test_a_failure_names_a_tolerance_that_passes_and_is_tight(dtype, given):
    expected, actual = (X * 100).astype(dtype), (X * 100 + X[::-1] * 20).astype(dtype)
    for wrap in (lambda x: x, lambda x: {"same": expected, "other": x}):
        advice = advice_in(failure(wrap(actual), wrap(expected), **given))
        assert passes(wrap(actual), wrap(expected), **(given | advice))
        assert not passes(wrap(actual), wrap(expected), atol=advice["atol"] / 2.1)


def test_the_advice_does_not_let_a_large_value_excuse_the_small_ones():
    expected = np.array([1e9, 1, 2])
    actual = np.array([1e9 + 500, 1, 2.001])
    advice = advice_in(failure(actual, expected, rtol=1e-6))
    assert advice["atol"] < 0.01 and passes(actual, expected, **advice)


def test_no_tolerance_is_advised_where_none_would_pass():
    for actual in (np.array([1, np.nan]), np.ones(3), {"a": np.ones(2), "b": np.ones(2)}):
        expected = {"a": np.zeros(2)} if isinstance(actual, dict) else np.zeros(2)
        assert "would pass" not in failure(actual, expected)


def test_a_message_comes_before_the_report():
    assert failure([1], [2], msg="layer 3").startswith("layer 3\n1 of 1 value differs")
    with pytest.raises(TypeError, match="msg must be a string"):
        nv.assert_close([1], [1], msg=3)


@pytest.mark.parametrize("name", CASES)
def test_any_array_of_numbers_is_close_to_itself_and_can_be_told_from_another(name):
    x = CASES[name]()
    if x.dtype.kind in "fcV" and not x.dtype.names and x.size < 10**6:
        assert passes(x, x, equal_nan=True)
        if x.ndim and passes(x[::-1], x, equal_nan=True):
            assert nv.compare(x[::-1], x, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("convert", [torch.from_numpy, da.from_array, scipy.sparse.csr_array])
def test_trees_of_any_library(convert):
    def tree(x):
        return {"layers": [convert(X), {"out": convert(x)}]}

    nv.assert_close(tree(X + X[::-1] / 1e6), tree(X))
    with pytest.raises(AssertionError, match=r"(?s)first is 'layers\[1\].out'.*expected \* 2"):
        nv.assert_close(tree(X * 2), tree(X))
    assert not passes({"a": X}, {"a": X, "b": X})


@pytest.mark.slow
def test_under_pytest_the_whole_report_stands_at_the_users_line(tmp_path):
    (tmp_path / "test_port.py").write_text(
        "import numpy as np, ndviz as nv\n"
        "def test_port():\n"
        "    x = np.arange(9.0).reshape(3, 3)\n"
        "    nv.assert_close(x.T, x)\n"
    )
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", tmp_path]
    out = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    x = np.arange(9.0).reshape(3, 3)
    assert all(line in out for line in repr(nv.compare(x.T, x)).splitlines()[2:])
    assert "test_port.py:4: AssertionError" in out and "assert_close.py" not in out
