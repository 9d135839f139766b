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

RANDOM = np.random.default_rng(0)
X, W = RANDOM.standard_normal((64, 512), "f4"), RANDOM.standard_normal((512, 64), "f4")
TYPES = ["float32", "float16", "bfloat16"]
SIZES = [np.s_[:4, :5], np.s_[:]]  # Small arrays take a short cut.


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
    assert passes(jax.nn.gelu(product), expected) == (dtype != "float32")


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
    with pytest.raises(AssertionError, match="NaN in both, which match only with equal_nan=True"):
        nv.assert_close(x, x)


def test_integers_must_be_equal_and_shapes_too():
    x = np.array([10**15, 3])
    assert passes(x, x.copy()) and not passes(x + [1, 0], x) and passes(x + 1, x, atol=1)  # noqa: RUF005
    assert not passes(np.ones((3, 1)), np.ones(3))


def test_a_given_bound_loosens_or_tightens():
    noisy = X + X[::-1] / 1e6
    assert passes(noisy, X, rtol=0.05) and passes(noisy, X, atol=1e-5)
    assert not passes(noisy, X, rtol=0) and not passes(noisy, X, atol=0)
    assert passes(X * 1.02, X, rtol=0.03) and not passes(X * 1.04, X, rtol=0.03)
    with pytest.raises(ValueError, match="atol"):
        nv.assert_close(X, X, atol=-1)


@pytest.mark.parametrize("convert", [torch.from_numpy, da.from_array, scipy.sparse.csr_array])
def test_trees_of_any_library(convert):
    def tree(x):
        return {"layers": [convert(X), {"out": convert(x)}]}

    nv.assert_close(tree(X + X[::-1] / 1e6), tree(X))
    with pytest.raises(AssertionError, match=r"(?s)first is 'layers\[1\].out'.*expected \* 2"):
        nv.assert_close(tree(X * 2), tree(X))
    assert not passes({"a": X}, {"a": X, "b": X})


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
