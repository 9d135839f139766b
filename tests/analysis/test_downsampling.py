import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from ndviz.analysis.downsampling import Downsampling
from ndviz.sources.adapters import as_source
from ndviz.sources.windows import whole
from tests.arrays import any_layout

pytestmark = pytest.mark.usefixtures("tiny_blocks")

VALUES = st.sampled_from([np.nan, np.inf, -np.inf]) | st.floats(-1024, 1024, width=16)


@given(any_layout(["f4", "f8"], array_shapes(max_dims=3, max_side=7), VALUES), st.data())
def test_each_pixel_describes_exactly_the_cells_under_it(x, data):
    factors = tuple(data.draw(st.integers(1, size + 1)) for size in x.shape)
    window = tuple(slice(data.draw(st.integers(0, size - 1)), size) for size in x.shape)
    tile = Downsampling(window, factors, extremes=True).run(as_source(x))
    for pixel in np.ndindex(tile.mean.shape):
        under = x[window][
            tuple(slice(p * f, (p + 1) * f) for p, f in zip(pixel, factors, strict=True))
        ]
        shown = np.ma.compressed(under)
        finite = shown[np.isfinite(shown)]
        expected = {
            "nan": np.isnan(shown).any(),
            "posinf": np.isposinf(shown).any(),
            "neginf": np.isneginf(shown).any(),
            "masked": shown.size < under.size,
        }
        assert {
            name: name in tile.specials and tile.specials[name][pixel] for name in expected
        } == expected
        assert tile.count[pixel] == finite.size
        if finite.size:
            assert tile.mean[pixel] == pytest.approx(finite.mean(dtype=float), abs=1e-3)
            assert (tile.low[pixel], tile.high[pixel]) == (finite.min(), finite.max())


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_mean_of_huge_values_does_not_overflow(dtype):
    x = np.full((4, 4), np.finfo(dtype).max / 2, dtype)
    tile = Downsampling(whole(x.shape), (4, 4)).run(as_source(x))
    assert tile.mean.item() == pytest.approx(float(x[0, 0]))
