"""An axis keeps its identity only where its positions keep their meaning."""

from math import prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from ndviz.tracing.axes import name_of
from ndviz.tracing.numpy.run import trace


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x.T", "c b a"),
        ("np.rot90(x)", "b a c"),
        ("x[0, :, None]", "b - c"),
        ("x[:, [0, 1]]", "a b c"),
        ("x[0, :, [0, 1]]", "c b"),
        ("x[[0], :, [0]]", "- b"),
        ("x.reshape(2, 12)", "a -"),
        ("x.reshape(6, 4).reshape(2, 3, 4)", "a b c"),
        ("x.reshape(4, 3, 2)", "- - -"),
        ("x[:1].transpose(1, 0, 2).squeeze()", "b c"),
        ("x.sum(1, keepdims=True)", "a b c"),
        ("x @ x.mT", "a b b"),
        ("x[:, :, :3] + x[:, :, :3].mT", "a - -"),
        ("np.stack([x, x], 1)", "a - b c"),
        ("np.einsum('abc,abd->dca', x, x)", "c c a"),
    ],
)
def test_names_follow_their_axes(code, expected):
    record = trace(eval(f"lambda x: {code}"), [np.zeros((2, 3, 4))], ["abc"])
    assert " ".join(name_of(axis) or "-" for axis in record.steps[-1].effect.axes) == expected


@given(npst.array_shapes(max_dims=4, max_side=6), st.sampled_from("CF"), st.data())
def test_the_parts_of_a_reshaped_axis_predict_its_coordinates(shape, order, data):
    sizes, left = [], prod(shape)
    while left > 1 and len(sizes) < 4:
        sizes.append(data.draw(st.sampled_from([n for n in range(1, left + 1) if left % n == 0])))
        left //= sizes[-1]
    sizes.append(left)
    step = trace(lambda x: x.reshape(sizes, order=order), [np.zeros(shape)]).steps[0]
    coordinates = [own.reshape(sizes, order=order) for own in np.indices(shape)]
    for axis, positions in zip(step.effect.axes, np.indices(sizes), strict=True):
        digits = np.unravel_index(positions, [part.size for part in axis]) if axis else []
        for part, digit in zip(axis, digits, strict=True):
            np.testing.assert_array_equal(coordinates[part.origin] // part.pitch % part.size, digit)
