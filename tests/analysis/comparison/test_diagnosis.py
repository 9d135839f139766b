import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from ndviz.api.compare import compare

X = np.random.default_rng(0).standard_normal((220, 220, 3)).astype("f4")
MISTAKES = {
    "transposed": (X.transpose(1, 0, 2), X),
    "transposed, other shape": (X.transpose(2, 0, 1), X),
    "flipped": (X[..., ::-1], X),
    "flipped twice": (X[::-1, ::-1], X),
    "reshaped": (X.reshape(3, 220, 220), X.transpose(2, 0, 1)),
    "reshaped, the other way": (X.transpose(2, 0, 1), X.reshape(3, 220, 220)),
    "reshaped flat": (X.ravel(), X),
    "shifted": (np.roll(X, 1, 1), X),
    "shifted back": (np.pad(X[1:], [(0, 1), (0, 0), (0, 0)]), X),
    "scaled": (X / 255, X),
    "scaled by a phase": (X * 1j, X),
    "offset": (X + np.float32(0.37), X),
    "rounded": (X.astype("f2").astype("f4"), X),
    "rounded reference": (X, X.astype(ml_dtypes.bfloat16).astype("f4")),
}


def claim_holds(hint, actual, expected):
    """A hint ends in Python: run it."""
    names = {"actual": actual, "expected": expected, "np": np}
    left, right = (eval(side, names) for side in (hint.subject, hint.expression))
    return left.shape == right.shape and np.allclose(left, right.astype(left.dtype), 1e-6, 1e-6)


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named_and_its_claim_runs(name):
    (hint,) = compare(*MISTAKES[name]).hints
    assert name.startswith(hint.kind)
    assert claim_holds(hint, *MISTAKES[name])


@pytest.mark.parametrize("name", MISTAKES)
def test_one_wrong_value_withdraws_the_hint(name):
    actual, expected = MISTAKES[name]
    spoiled = actual.copy()
    spoiled.flat[140_003] += 0.05
    assert compare(spoiled, expected).hints == ()


@settings(max_examples=60)
@given(st.data(), array_shapes(min_dims=2, max_dims=6, max_side=3), st.sampled_from([2, 1000]))
def test_any_permutation_is_found_and_no_hint_is_false(data, shape, levels):
    x = np.random.default_rng(1).integers(0, levels, shape)
    turned = x.transpose(data.draw(st.permutations(range(x.ndim))))
    c = compare(turned, x)
    assert c.close or c.hints[0].kind == "transposed"
    assert all(claim_holds(hint, turned, x) for hint in c.hints)


@pytest.mark.parametrize("density", [0.002, 0.5])
def test_a_permutation_of_many_equal_axes_is_found(density):
    random = np.random.default_rng(2)
    x = random.random((2,) * 14) < density
    assert compare(x.transpose(random.permutation(14)), x).hints[0].kind == "transposed"


def test_an_integer_offset_is_exact():
    x = np.array([5, 1, 90])
    assert compare(x + 2**62 + 1, x).hints[0].text.endswith(f"+ {2**62 + 1}")


def test_rounding_noise_is_no_reason():
    x = np.full(50, 1.0)
    c = compare(x + np.arange(50) % 3 * 2.0**-52, x + np.arange(50) % 2 * 2.0**-52, rtol=0)
    assert [hint.kind for hint in c.hints] == ["noise"]


@pytest.mark.parametrize("seed", range(40))
def test_the_noise_of_a_float32_product_is_no_offset_or_factor(seed):
    x = np.random.default_rng(seed).standard_normal((6, 6)).astype("f4")
    assert {hint.kind for hint in compare(x @ x @ x, x.astype("f8") @ x @ x).hints} <= {"noise"}


def test_one_round_number_is_not_blamed_on_a_coarse_type():
    assert compare([1.0, 2.0, 3.0], [1.0, 2.0, 3.1]).hints == ()


def test_a_negation_in_a_coarse_type_is_called_one():
    x = X[0, :12]
    assert compare((-x).astype(ml_dtypes.float4_e2m1fn), x).hints[0].text.endswith("* -1")


@pytest.mark.parametrize("kept_in", ["u1", "i8"])
def test_integers_that_wrapped_around_are_named(kept_in):
    true = np.arange(-20, 400, 7)
    (hint,) = compare(true.astype("u1").astype(kept_in), true).hints
    assert hint.text == "The values wrapped around in uint8: actual is expected.astype('uint8')"


@pytest.mark.parametrize("combine", [np.subtract, np.add, np.divide, np.multiply])
@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [
        ((3, 3), 1, "i8"),
        ((40, 40), 1, "f4"),
        ((6, 6, 6), (1, 2), "f8"),
        ((6, 6, 6), 2, "f8"),
        ((5, 5, 2), 1, "f4"),
        ((1, 9, 9), 2, "f4"),
    ],
)
def test_a_forgotten_keepdims_is_named_with_its_axes(shape, axis, dtype, combine):
    x = np.random.default_rng(3).uniform(1, 99, shape).astype(dtype)
    actual, expected = (combine(x, x.sum(axis, keepdims=keeps)) for keeps in (False, True))
    (hint,) = compare(actual, expected).hints
    assert hint.kind == "keepdims" and hint.expression == f"axis={axis}, keepdims=True"
    actual.flat[-shape[-1] - 1] *= 2
    assert compare(actual, expected).hints == ()


def test_a_lost_axis_of_length_one_is_put_down_to_keepdims_and_no_other_reshape_is():
    sums = X.sum(1, keepdims=True)
    assert "keepdims=True" in compare(X.sum(1), sums).hints[0].text
    assert "keepdims" not in compare(sums.ravel(), sums).hints[0].text
    assert "keepdims" not in compare(sums, X.sum(1)).hints[0].text
