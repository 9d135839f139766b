"""`picture.plot`, SVG files, and saved files that are better than what a notebook holds."""

import gc
import pickle
import sys
import weakref
from xml.etree import ElementTree

import numpy as np
import pytest
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import ndviz as nv
from tests.pages import image_of, text_of, where_marked


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def plotted(picture, count=1):
    figure = Figure()
    FigureCanvasAgg(figure)
    return picture.plot(figure.subplots(1, count))


def colour_at(ax, x, y):
    """The colour that matplotlib really paints at a place."""
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1]
    left, bottom = ax.transData.transform((x, y))
    return pixels[int(bottom), int(left), :3].astype(int)


def with_nan(x):
    x[25, 7] = np.nan
    return x


@pytest.mark.parametrize("origin", ["upper", "lower"])
@pytest.mark.parametrize(
    ("x", "keywords"),
    [
        (with_nan(noise(30, 40)), {}),
        (np.exp(3 * noise(30, 40)), {"log_scale": True, "cmap": "magma"}),
        (noise(30, 40), {"vmin": 0, "vmax": 1}),
        (noise(30, 40), {"overlay": noise(30, 40) > 0}),
        (np.indices((30, 40)).sum(0) // 12, {}),
        (np.random.default_rng(0).random((30, 40, 3)), {"channel_axis": 2}),
    ],
)
def test_each_element_has_the_same_colour_in_matplotlib(x, keywords, origin):
    picture = nv.show(x, origin=origin, **keywords)
    ax = plotted(picture)
    assert ax.yaxis_inverted() == (origin == "upper")
    pixels = np.asarray(picture.to_image())[..., :3]
    if origin == "lower":
        pixels = pixels[::-1]
    size = len(pixels) / 30
    for row, col in [(2, 3), (25, 7), (14, 36)]:
        own = pixels[int((row + 0.5) * size), int((col + 0.5) * size)]
        assert abs(colour_at(ax, col, row) - own).max() <= 6


def test_a_heat_map_keeps_its_values_and_coordinates():
    coordinates = {"lat": np.linspace(50, 48, 30), "lon": np.linspace(230, 238, 40)}
    x = xr.DataArray(noise(30, 40), coordinates, name="height", attrs={"units": "m"})
    ax = plotted(nv.show(x))
    (image,) = ax.images
    np.testing.assert_array_equal(image.get_array(), x)
    np.testing.assert_allclose(image.get_extent()[:2], [230 - 4 / 39, 238 + 4 / 39])
    assert ax.get_xlabel() == "lon"
    assert image.colorbar.ax.get_ylabel() == "height (m)"


def test_a_large_array_is_plotted_as_it_was_downsampled_and_is_not_kept():
    x = np.add.outer(np.arange(2048.0), np.arange(2048.0))
    picture = nv.show(x)
    expected = x.copy()
    reference = weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None
    values = plotted(picture).images[0].get_array()
    side = len(values)
    means = expected.reshape(side, 2048 // side, side, -1).mean((1, 3))
    np.testing.assert_allclose(values, means)


def test_a_line_keeps_its_dates_and_its_gap():
    days = np.r_[:400, 900:1300].astype("M8[D]")
    x = xr.DataArray(noise(800), {"time": days.astype("M8[ns]")})
    (line,) = plotted(nv.show(x, width=2000)).lines
    assert np.flatnonzero(np.isnan(line.get_ydata())).tolist() == [400]
    np.testing.assert_array_equal(np.delete(line.get_xdata(), 400), days.astype(float))
    np.testing.assert_array_equal(np.delete(line.get_ydata(), 400), x)


def test_a_long_line_keeps_its_peak():
    x = noise(100_000)
    x[777] = 9
    (band,) = plotted(nv.show(x)).collections
    assert band.get_paths()[0].vertices[:, 1].max() == 9


def test_charts_keep_their_points_and_counts():
    points = noise(300, 2)
    np.testing.assert_array_equal(plotted(nv.show(points)).collections[0].get_offsets(), points)
    bars = plotted(nv.show(points, view="histogram")).patches
    assert sum(bar.get_height() for bar in bars) == 600


def test_each_facet_needs_its_own_axes():
    x = noise(3, 30, 40)
    picture = nv.show(x, names=["z", "y", "x"])
    axes = plotted(picture, 3)
    assert [ax.get_title() for ax in axes] == ["z: 0", "z: 1", "z: 2"]
    np.testing.assert_array_equal(axes[2].images[0].get_array(), x[2])
    with pytest.raises(ValueError, match="needs 3 Axes, but ax has 1"):
        plotted(picture)
    with pytest.raises(TypeError, match="not str"):
        picture.plot("left")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("x", "keywords"),
    [
        (np.float64(3), {}),
        (np.arange(3), {}),
        (np.full((30, 30), np.nan), {}),
        (np.full(900, np.nan), {}),
        (np.zeros((30, 30)), {}),
        (np.array([["a", "b"]]), {}),
        (noise(900, 3) * [1, 100, 1e4], {}),
        (noise(40, 40), {"scale_by": 0}),
        (noise(20, 20, 20), {"view": "ortho"}),
        (noise(20, 20, 20), {"view": "volume"}),
        (noise(9000, 2), {}),
        (noise(2, 2), {"labels": {0: ["$", r"$\oops$"]}}),
    ],
)
def test_any_picture_saves_as_svg(x, keywords, tmp_path):
    title = r"<b> $\oops$"
    nv.show(x, title=title, **keywords).save(tmp_path / "a.svg")
    assert title in "".join(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())


def test_what_cannot_be_plotted_says_why(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="Only a picture from show"):
        nv.summarize([1]).save(tmp_path / "a.svg")
    with pytest.raises(ValueError, match="no values"):
        nv.show(np.zeros(0)).plot()
    monkeypatch.delitem(sys.modules, "ndviz.display.plotting", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        nv.show([1, 2]).plot()
    assert not list(tmp_path.iterdir())


def test_an_unpickled_picture_plots_the_same_values():
    x = noise(30, 40)
    back = pickle.loads(pickle.dumps(nv.show(x)))
    np.testing.assert_array_equal(plotted(back).images[0].get_array(), x)
    del back.data["plots"]
    np.testing.assert_array_equal(plotted(back).images[0].get_array(), back.to_image())


@pytest.mark.slow
def test_a_notebook_gets_400_kb_in_many_colours_and_a_file_gets_every_pixel(tmp_path):
    x = np.random.default_rng(0).uniform(-1, 1, (1200, 1400))
    x[601, 703] = np.nan
    picture = nv.show(x, width=2000)
    assert len(picture._repr_html_()) + len(repr(picture)) <= 400_000
    assert len(np.unique(image_of(picture).view(np.uint32))) >= 128
    assert where_marked(image_of(picture), "nan").any()
    assert "To keep the notebook small" in text_of(picture)

    for one in (picture, pickle.loads(pickle.dumps(picture))):
        one.save(tmp_path / "a.html")
        saved = (tmp_path / "a.html").read_text("utf-8")
        assert image_of(saved).shape[:2] == x.shape
        np.testing.assert_array_equal(image_of(saved), picture.to_image())
        assert "To keep the notebook small" not in saved


@pytest.mark.slow
def test_a_saved_table_has_every_row(tmp_path):
    names = ["".join(letters) for letters in np.random.default_rng(0).choice([*"abcdef"], (400, 9))]
    picture = nv.show({name: noise(size + 1) for size, name in enumerate(names)})
    picture.save(tmp_path / "a.html")
    saved = (tmp_path / "a.html").read_text("utf-8")
    assert not all(name in picture._repr_html_() for name in names)
    assert all(name in saved for name in names)


def test_uneven_and_logarithmic_coordinates_place_the_colours():
    x = noise(30, 40)
    frequencies = np.geomspace(1, 1000, 30)
    times = np.r_[:20, 60:80].astype(float)
    ax = plotted(nv.show(x, coords={0: frequencies, 1: times}, log_axis=0, vmin=-3, vmax=3))
    assert ax.get_yscale() == "log"
    (mesh, *_) = ax.collections
    for row, col in [(2, 3), (25, 30)]:
        expected = mesh.to_rgba(x[row, col], bytes=True)[:3]
        assert abs(colour_at(ax, times[col], frequencies[row]) - expected).max() <= 2
    assert colour_at(ax, 40, 30).tolist() == [255, 255, 255]


def test_a_symmetric_log_scale_keeps_its_colours():
    x = noise(30, 40) ** 7
    picture = nv.show(x, log_scale=True)
    pixels = np.asarray(plotted(picture).images[0].to_rgba(x, bytes=True), int)
    own = np.asarray(picture.to_image().resize((40, 30), 0))
    assert abs(pixels - own).max() <= 1
