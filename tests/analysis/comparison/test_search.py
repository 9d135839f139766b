import ml_dtypes
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import ndviz as nv
from tests.pages import text_of

RANDOM = np.random.default_rng(0)
A = RANDOM.standard_normal((48, 48), "f4")
NOISY = A + np.float32(1e-6) * RANDOM.standard_normal(A.shape, "f4")
X = RANDOM.standard_normal((2, 6, 32), "f4")
KERNEL = RANDOM.standard_normal((8, 4, 3, 3), "f4")
RGBA = RANDOM.integers(0, 256, (16, 24, 4), "u1")
IMAGE, FLOATS = RGBA[..., :3], (RGBA[..., :3] / 255).astype("f4")
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
PLANAR = ((FLOATS - MEAN) / STD).transpose(2, 0, 1)
HEADS = X.reshape(2, 6, 4, 8).swapaxes(1, 2).reshape(X.shape)
PATCHES = IMAGE.reshape(2, 8, 3, 8, 3).swapaxes(1, 2).reshape(6, 192)
HALVES = np.concatenate([X[..., ::2], X[..., 1::2]], -1)
# Actual, expected, the hint's kind, and words in it.
MISTAKES = {
    "heads": (HEADS, X, "permuted", ".reshape((2, 6, 4, 8)).swapaxes(1, 2)"),
    "patches": (PATCHES, IMAGE, "permuted", "in a different order"),
    "halves": (HALVES, X, "permuted", "halves along axis 2"),
    "pairs": (X, HALVES, "permuted", "interleaved along axis 2"),
    "shuffled": (X[..., RANDOM.permutation(32)], X, "permuted", "along axis 2"),
    "shuffled, with noise": (NOISY[RANDOM.permutation(48)], A, "permuted", "noise of up to"),
    "sorted": (np.sort(A[0]), A[0], "permuted", "along axis 0"),
    "rolled": (np.roll(A, -5, 1), A, "permuted", "np.roll(expected, -5, 1)"),
    "BGRA": (RGBA[..., [2, 1, 0, 3]], RGBA, "permuted", "BGRA"),
    "kernel": (KERNEL[..., ::-1, ::-1].transpose(2, 3, 1, 0), KERNEL, "transposed", "np.flip"),
    "flip and scale": (A[::-1] * 2, A, "flipped", "0) * 2"),
    "negated transpose": (-NOISY.T / 3, A, "transposed", "/ -3"),
    "shuffle and scale": (X[:, [4, 0, 3, 1, 5, 2]] / 8, X, "permuted", "/ 8"),
    "BGR, planar, 0 to 1": (IMAGE[..., ::-1].transpose(2, 0, 1) / 255, IMAGE, "transposed", "255"),
    "normalised": ((FLOATS - MEAN) / STD, FLOATS, "scaled", "[0.485, 0.456, 0.406]"),
    "planar and normalised": (PLANAR, IMAGE, "transposed", "for each index of axis 0"),
    "a batch of them": (IMAGE[None], PLANAR[None], "transposed", ".transpose(0, 2, 3, 1)"),
    "centred": (FLOATS - MEAN, FLOATS, "offset", "-0.456"),
    "gains": (X * np.float32([2, 0.5, 1, 3, 1, 7])[:, None], X, "scaled", "index of axis 1"),
    "-1 to 1": (FLOATS * 2 - 1, FLOATS, "scaled", "* 2 - 1"),
    "noisy offset": (NOISY + 0.5, A, "offset", "+ 0.5"),
    "noisy shift": (np.pad(NOISY[1:], [(0, 1), (0, 0)]), A, "shifted", "noise of up to"),
    "signed": (IMAGE.astype("i2") - 128, IMAGE, "offset", "- 128"),
    "unsigned": ((IMAGE // 8 + 200), (IMAGE // 8).astype("i1"), "offset", "+ 200"),
    "16 bits": (IMAGE.astype("u2") * 257, IMAGE, "scaled", "* 257"),
    "doubled": (IMAGE * 2.0, IMAGE, "scaled", "* 2"),
    "doubled and offset": (IMAGE.astype("i2") * 2 - 255, IMAGE, "scaled", "* 2 - 255"),
    "halved": ((IMAGE * 0.5).astype("u1"), IMAGE, "scaled", "truncated"),
    "percent": (np.round(FLOATS * 100).astype("u1"), FLOATS, "scaled", "rounded"),
    "beyond float32": (A.astype("f8") * 1e40, A, "scaled", "* 1e+40"),
    "beyond float16": (A.astype("f2").astype("f4") * 1e5, A.astype("f2"), "scaled", "* 100000"),
}


def sides(code, actual, expected):
    names = {"actual": actual, "expected": expected, "np": np}
    return [eval(side, names) for side in code.split(" is ")]


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named_and_its_expression_gives_actual(name):
    actual, expected, kind, words = MISTAKES[name]
    hint = nv.compare(actual, expected).hints[0]
    assert hint.kind == kind and words in hint.text
    assert hint.text.endswith(f": {hint.subject} is {hint.expression}")
    np.testing.assert_allclose(
        *sides(f"{hint.subject} is {hint.expression}", actual, expected), 1e-6, 1e-5
    )


@pytest.mark.parametrize("name", MISTAKES)
def test_one_wrong_value_withdraws_the_hint(name):
    actual, expected, *_ = MISTAKES[name]
    spoiled = actual.copy()
    spoiled.flat[actual.size // 3] += np.array(3 + actual.std() / 9).astype(actual.dtype)
    assert nv.compare(spoiled, expected).hints == ()


def test_a_value_beyond_the_sample_withdraws_it_too():
    x = RANDOM.standard_normal((40, 60, 96), "f4")
    for actual in (x.reshape(40, 60, 4, 24).swapaxes(1, 2).reshape(x.shape), x * np.arange(1, 97)):
        assert nv.compare(actual, x).hints
        actual[21, 33, 45] += 9
        assert nv.compare(actual, x).hints == ()


@pytest.mark.parametrize("actual", [NOISY.T, NOISY / 8, NOISY[::-1]])
def test_a_hint_says_how_closely_it_holds(actual):
    assert ", within the tolerance: " in nv.compare(actual, A, atol=1e-4).hints[0].text
    words, _, code = nv.compare(actual, A).hints[0].text.rpartition(": ")
    left, right = sides(code, actual, A)
    noise = float(words.partition("noise of up to ")[2])
    assert noise / 2 < np.abs(left - right).max() <= noise


def test_a_scramble_and_its_undoing_run_on_tensors():
    actual, expected = torch.from_numpy(HEADS), torch.from_numpy(X)
    comparison = nv.compare(actual, expected)
    hint = comparison.hints[0]
    assert torch.equal(*sides(f"actual is {hint.expression}", actual, expected))
    assert torch.equal(*sides(f"expected is {hint.undo}", actual, expected))
    assert f"To undo it, use {hint.undo}" in repr(comparison)
    assert f"To undo it, use {hint.undo}" in text_of(comparison)


@settings(max_examples=40)
@given(st.data(), st.lists(st.integers(2, 5), min_size=3, max_size=6), st.sampled_from([0, 1e-5]))
def test_any_split_transpose_and_merge_is_found(data, split, noise):
    x = np.random.default_rng(1).standard_normal(split)
    turned = x.transpose(data.draw(st.permutations(range(x.ndim)))).reshape(-1, split[-1])
    actual = turned + noise * np.random.default_rng(2).standard_normal(turned.shape)
    expected = x.reshape(split[0], -1)
    c = nv.compare(actual, expected, atol=10 * noise)
    if not c:
        code = c.hints[0].text.rpartition(": ")[2]
        np.testing.assert_allclose(*sides(code, actual, expected), atol=1e-4)


UNRELATED = {
    "normal": lambda random, shape: random.standard_normal(shape, "f4"),
    "bfloat16": lambda random, shape: random.random(shape).astype(ml_dtypes.bfloat16),
    "far from 0": lambda random, shape: random.normal(random.integers(100, 900), 0.01, shape),
    "bytes": lambda random, shape: random.integers(0, 256, shape, "u1"),
    "labels": lambda random, shape: random.integers(0, 4, shape),
    "sparse": lambda random, shape: random.random(shape) * (random.random(shape) < 0.3),
}


@pytest.mark.parametrize("make", UNRELATED.values(), ids=UNRELATED)
def test_unrelated_arrays_get_no_hint(make):
    random = np.random.default_rng(3)
    for shape in [(24,), (5000,), (5, 6), (200, 2), (3, 4, 4), (4, 6, 3, 3)] * 6:
        for atol in (0, 1):
            assert nv.compare(make(random, shape), make(random, shape), atol=atol).hints == ()


def test_one_large_value_that_is_off_is_no_factor():
    expected = A.copy()
    expected[3, 3] = 1e4
    assert nv.compare(np.where(expected > 99, 10005, expected), expected).hints == ()


def test_only_an_axis_of_channels_is_called_colour():
    def words(x, axis):
        return nv.compare(np.flip(x, axis), x).hints[0].text

    assert "BGR" in words(IMAGE, 2) and "BGR" in words(IMAGE.transpose(2, 0, 1)[None], 1)
    assert "BGR" not in words(IMAGE.transpose(2, 0, 1), 0) + words(KERNEL, 3)
