"""Overlays and channels, against pictures worked out in NumPy."""

import dask.array as da
import numpy as np
import pytest
import xarray as xr

import ndviz as nv
from ndviz.scene.palettes import SPECIAL_INDICES, palette
from tests.pages import text_of
from tests.scene.views import cell_colours
from tests.zoo import noise

LABELS = palette(None).rgb.astype(int)
GREY = {"cmap": "gray", "vmin": 0, "vmax": 1}


def image(*args, **keywords):
    return np.asarray(nv.show(*args, **keywords).to_image())[..., :3].astype(int)


def close(drawn, expected):
    np.testing.assert_allclose(drawn, np.broadcast_to(expected, drawn.shape), atol=2)


def test_a_label_is_an_outline_with_a_tint_and_0_is_clear():
    x, ids = np.full((512, 512), 0.4), np.zeros((512, 512), int)
    ids[100:200, 100:200], ids[100:200, 200:300] = 3, 7
    drawn = image(x, overlay=ids, **GREY)
    close(drawn[ids == 0], 102)
    close(drawn[101:199, 101:199], 0.75 * 102 + 0.25 * LABELS[3])
    close(drawn[100:200, [100, 199]], LABELS[3])
    close(drawn[100:200, [200, 299]], LABELS[7])
    close(image(x, overlay=ids, opacity=1, **GREY)[ids == 7], LABELS[7])
    close(image(x, overlay=ids, opacity=0, **GREY), 102)
    assert "ids ■ 3 ■ 7 The picture is grey" in text_of(nv.show(x, overlay=ids))


def test_downsampling_keeps_a_lone_label_and_blends_none():
    x, ids = np.zeros((3000, 3000), "f4"), np.zeros((3000, 3000), "u2")
    ids[:1501, :1501], ids[1501:, :1501], ids[2000, 2500] = 2, 1000, 5
    colours = np.unique(image(x, overlay=ids, opacity=1, **GREY).reshape(-1, 3), axis=0)
    assert set(map(tuple, colours)) == {(0, 0, 0), *map(tuple, LABELS[[2, 5, 1000 % 245]])}


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"index": {0: 2}},
        {"index": {0: 1}, "rows": 2, "cols": 1},
        {"index": {0: 1}, "viewport": {1: (5, 20), 2: (3, 9)}, "origin": "lower"},
        {"collapse": {0: "max"}},
        {"view": "ortho", "index": (1, 7, 9)},
    ],
)
def test_an_overlay_is_in_step_with_every_view(keywords):
    ids = np.random.default_rng(0).integers(1, 6, (4, 30, 40))
    over = image(noise(4, 30, 40), overlay=ids, opacity=1, **keywords)
    alone = nv.show(ids, **keywords).to_image()
    is_drawn = np.asarray(alone)[..., 3] == 255
    np.testing.assert_array_equal(over[is_drawn], np.asarray(alone)[is_drawn, :3])


def test_a_coarse_heat_map_is_stretched_over_each_photograph_on_one_scale():
    photos, heat = np.full((2, 3, 28, 28), 0.2), np.linspace(0, 1, 98).reshape(2, 7, 7)
    picture = nv.show(photos, channel_axis=1, overlay=heat)
    codes = np.round(heat * 247).astype(int).repeat(4, 1).repeat(4, 2)
    close(cell_colours(picture), (51 + palette("inferno").rgb[codes].astype(int)) / 2)
    assert "For heat, the values are stretched from 7×7 elements." in picture.notes
    second = nv.show(photos, channel_axis=1, overlay=heat, index={0: 1})
    close(cell_colours(second)[0], cell_colours(picture)[1])


@pytest.mark.parametrize("low", [-5, 5])
def test_a_thresholded_heat_map_does_not_veil_the_array(low):
    x, heat = np.full((40, 40), 0.4), np.zeros((40, 40))
    heat[:5], heat[5:10] = low, 4
    picture = nv.show(x, overlay=heat, **GREY)
    drawn = cell_colours(picture)[0].astype(int)
    close(drawn[10:], 102)
    assert (abs(drawn[:10] - 102).max(-1) > 20).all()
    assert "For heat, values near 0 are transparent." in picture.notes


def test_a_thresholded_heat_map_does_not_fill_a_volume():
    x, heat = np.zeros((20, 20, 20)), np.zeros((20, 20, 20))
    heat[9, 9, 9], heat[3, 3, 3] = 5, -5
    drawn, plain = (image(x, view="volume", overlay=over, **GREY) for over in (heat, None))
    assert 0 < np.mean((drawn != plain).any(-1)) < 0.02


def test_a_heat_map_with_a_long_tail_stays_linear():
    saliency = np.random.default_rng(0).lognormal(0, 3, (60, 60))
    assert "log scale" in text_of(nv.show(saliency))
    assert "log scale" not in text_of(nv.show(noise(60, 60), overlay=saliency))


def test_two_masks_have_two_colours():
    x, (truth, guess) = np.zeros((2, 40, 40)), np.zeros((2, 2, 40, 40), bool)
    truth[:, :10], guess[:, 30:] = True, True
    picture = nv.show(x, overlay=[truth, guess], opacity=1, index={0: 0}, **GREY)
    close(cell_colours(picture)[0, [5, 35], 20], LABELS[[1, 2]])
    keys = picture._raster.legend.others
    assert [key.swatches[0].colour for key in keys] == list(palette(None).fills[1:3])
    solid = image(x, view="volume", turn=(0, 0), overlay=[truth, guess], opacity=1, **GREY)
    bluer = solid[..., 2] - solid[..., 0]
    assert bluer.min() < -50 and bluer.max() > 50


def test_a_heat_map_in_bytes_is_told_how_to_be_one():
    x, ids = noise(80, 80), np.arange(100).reshape(10, 10).repeat(8, 0).repeat(8, 1)
    assert "Convert it to floats" in text_of(nv.show(x, overlay=(x * 40).astype("i1")))
    assert "Convert it to floats" not in text_of(nv.show(x, overlay=ids))


def test_a_nan_shows_through_and_in_an_overlay_and_a_masked_overlay_has_holes():
    x, heat = np.full((40, 40), 0.4), np.ma.masked_array(np.ones((40, 40)))
    x[5, 5], heat[9, 9], heat[20:] = np.nan, np.nan, np.ma.masked
    drawn = cell_colours(nv.show(x, overlay=heat, opacity=1, **GREY))[0]
    close(drawn[[5, 9], [5, 9]], palette("gray").rgb[SPECIAL_INDICES["nan"]])
    close(drawn[20:], 102)


@pytest.mark.parametrize(
    ("shape", "over", "channel"),
    [
        ((4, 30, 40), (30, 40), None),
        ((4, 30, 40), (4, 1, 40), None),
        ((4, 1, 30, 40), (4, 30, 40), None),
        ((4, 3, 30, 40), (4, 30, 40), 1),
        ((4, 3, 30, 40), (4, 1, 30, 40), 1),
        ((30, 40, 3), (30, 40), 2),
        ((3, 30, 40), (3, 30, 40), "auto"),
    ],
)
def test_shapes_that_fit(shape, over, channel):
    x = np.zeros(shape, "u1")
    close(
        cell_colours(nv.show(x, overlay=np.ones(over, bool), opacity=1, channel_axis=channel)),
        LABELS[1],
    )


def test_named_axes_fit_by_name_and_only_floats_may_be_coarser():
    x = xr.DataArray(noise(30, 30), dims=("y", "x"))
    ids = xr.DataArray(np.triu(np.ones((30, 30), int)), dims=("y", "x"))
    np.testing.assert_array_equal(image(x, overlay=ids), image(x, overlay=ids.T))
    with pytest.raises(ValueError, match=r"shape \(15, 15\).*shape \(30, 30\)"):
        nv.show(x, overlay=np.ones((15, 15), int))


def test_an_overlay_that_cannot_be_laid_says_what_to_do():
    with pytest.raises(ValueError, match=r"only along the axes that are drawn.*resample"):
        nv.show(noise(8, 30, 30), overlay=noise(4, 15, 15))
    with pytest.raises(TypeError, match=r"nv\.load\(path\)"):
        nv.show(noise(30, 30), overlay="mask.nii.gz")


def test_a_lazy_overlay_waits_to_be_asked():
    x, ids = noise(30, 40), da.ones((30, 40), dtype=int)
    assert "the overlay is lazy" in text_of(nv.show(x, overlay=ids))
    close(image(x, overlay=ids, opacity=1, exact=True), LABELS[1])


def test_channels_are_added_each_with_its_own_range():
    shares = np.random.default_rng(0).random((5, 20, 30))
    shares[:, 0, 0], shares[:, 0, 1] = 0, 1
    x = 7 + shares * np.array([1, 10, 100, 1e3, 1e4])[:, None, None]
    names = ["red", "green", "blue", "#402000", "gray"]
    colours = np.array([[255, 0, 0], [0, 255, 0], [0, 0, 255], [64, 32, 0], [255] * 3])

    def expected(shares, on):
        return np.einsum("cyx,ck->yxk", shares[on].clip(0, 1), colours[on]).clip(0, 255)

    close(cell_colours(nv.show(x, channel_axis=0, cmap=names))[0], expected(shares, range(5)))
    picture = nv.show(x, cmap=names, channels=[1, 3], vmax=[None, 12, None, None, None])
    shares[1] *= 2
    close(cell_colours(picture)[0], expected(shares, [1, 3]))
    assert "channel 1: 7" in text_of(picture) and "≥ 12" in text_of(picture)


def test_a_channel_keeps_its_range_from_slice_to_slice_and_a_hot_pixel_is_ringed():
    x = np.stack([np.full((2, 60, 60), level, "u2") for level in (0, 100, 400)])
    x[0, 0, 5, 5] = 60_000
    close(cell_colours(nv.show(x, channel_axis=1, index={0: 1})), 64)
    assert "outlier of 60000 at [0, 0, 5, 5]" in text_of(nv.show(x, channel_axis=1, index={0: 0}))


def test_many_channels_do_not_add_up_to_white_and_a_nan_in_one_shows():
    x = np.linspace(0, 1, 30)[:, None, None] * np.ones((30, 30, 120))
    x[3, 4, 77] = np.nan
    drawn = cell_colours(nv.show(x, channel_axis=-1))[0]
    np.testing.assert_allclose(drawn[15], 255 * 15 / 29, atol=3)
    close(drawn[3, 4], palette("viridis").rgb[SPECIAL_INDICES["nan"]])
    assert cell_colours(nv.show(x, channel_axis=-1, channels=[0]))[0, 3, 4, 0] == 0


def test_an_overlay_that_lies_elsewhere_is_refused():
    x = xr.DataArray(noise(30, 40), {"lat": np.arange(30), "lon": np.arange(40)})
    assert "stretched from 10×10" in text_of(nv.show(x, overlay=x.coarsen(lat=3, lon=4).mean()))
    with pytest.raises(
        ValueError, match="lat runs towards south, but the array's runs towards north"
    ):
        nv.show(x, overlay=x[::-1] > 0)
    with pytest.raises(
        ValueError, match="lon runs from 0 to 19, but the array's runs from 0 to 39"
    ):
        nv.show(x, overlay=x[:, :20])


def test_a_small_array_keeps_its_numbers_under_an_overlay():
    x = np.zeros((2, 3))
    html = nv.show(x, overlay=np.eye(2, 3) > 0, opacity=1, **GREY)._repr_html_()
    assert html.count("background:#f0e442") == 2 and html.count("background:#000000") == 4


def test_a_nan_has_a_colour_that_two_channels_cannot_mix():
    x = np.random.default_rng(0).random((2, 30, 30))
    x[0, 3, 4] = np.nan
    red, _, blue = cell_colours(nv.show(x, channel_axis=0)).astype(int).transpose(3, 0, 1, 2)
    assert np.argwhere(abs(red - blue) > 200).tolist() == [[0, 3, 4]]
