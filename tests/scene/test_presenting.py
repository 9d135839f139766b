"""Points on a picture, and a figure that is fit for a slide."""

import numpy as np
import pytest
from PIL import Image

import ndviz as nv
from tests.pages import parsed, text_of
from tests.widgets.slices.page import Page
from tests.zoo import noise, put


def places(picture):
    """Where each dot lies, as shares of the picture's height and width."""
    raster = picture._raster
    return np.array([ring[:2] for plane in raster.planes for ring in plane.rings]) / raster.size


def test_a_point_is_drawn_on_its_element():
    x = noise(100, 100)
    picture = nv.show(x, points=[[24.5, 74.5]])
    assert places(picture).tolist() == [[0.25, 0.75]] and "Red dots mark 1 point." in picture.notes
    assert picture.to_image().getpixel((375, 125))[:3] == (0xD8, 0x1B, 0x1B)
    assert places(nv.show(x, points=[[24.5, 74.5]], origin="lower")).tolist() == [[0.75, 0.75]]
    cropped = nv.show(x, points=[[24.5, 74.5], [90, 9]], viewport={0: (0, 50)})
    assert places(cropped).tolist() == [[0.5, 0.75]] and "1 of 2" in text_of(cropped)


@pytest.mark.parametrize(
    ("keywords", "count"),
    [
        ({}, 3),
        ({"index": {0: 2}}, 2),
        ({"index": {0: 1}}, 0),
        ({"collapse": {0: "max"}}, 3),
        ({"view": "ortho", "index": (2, 5, 6)}, 4),
        ({"view": "volume"}, 3),
    ],
)
def test_points_lie_in_their_own_slices(keywords, count):
    picture = nv.show(noise(5, 30, 30), points=[[2, 5, 6], [2, 20, 9], [4, 11, 22]], **keywords)
    assert sum(len(plane.rings) for plane in picture._raster.planes) == count


def test_a_point_in_a_volume_lies_where_a_nan_in_its_place_does():
    x = noise(10, 20, 30)
    marked = nv.show(x, view="volume", points=[[2, 5, 25]], origin="lower")
    ringed = nv.show(put(x, (2, 5, 25), np.nan), view="volume", origin="lower")
    np.testing.assert_allclose(places(marked), places(ringed))


@pytest.mark.parametrize("keywords", [{}, {"log_axis": 0}])
def test_a_point_on_a_line_has_the_height_of_its_own_value(keywords):
    y = put(put(np.zeros(50_000), 30_000, 10), 30_001, 5)
    picture = nv.show(y, points=np.array([30_001]), **keywords)
    peak = np.asarray(picture.to_image())[8, :, 3].argmax()
    np.testing.assert_allclose(places(picture), [[0.5, peak / picture._raster.size[1]]], atol=0.005)


@pytest.mark.parametrize(
    ("keywords", "error", "cause"),
    [
        ({"points": [[1, 2, 3]]}, ValueError, r"has shape \(1, 3\)"),
        ({"points": [[1, 2], [35, 2]]}, IndexError, "Point 1 is at 35 along axis 0"),
        ({"points": [[np.nan, 2]]}, IndexError, "Point 0 is at nan"),
        ({"points": np.ones((30, 40), bool)}, TypeError, "np.argwhere"),
        ({"magnify": 0}, ValueError, "from 0.5 to 4"),
        ({"magnify": "2"}, TypeError, "must be a number"),
    ],
)
def test_bad_input_names_its_cause(keywords, error, cause):
    with pytest.raises(error, match=cause):
        nv.show(noise(30, 40), **keywords)


def test_without_details_only_the_figure_and_its_warnings_stay():
    x = put(noise(800, 4), (5, 1), np.nan)
    picture = nv.show(x, details=False, title="EEG")
    text = text_of(picture)
    assert text.startswith("EEG") and "1 NaN at [5, 1]" in text
    assert not any(word in text for word in ("float", "std", "KiB", "Use rows="))
    assert not parsed(picture).select("details") and "Use rows=" in text_of(nv.show(x))


def test_the_explorer_has_them_too_and_copies_them():
    x = noise(3, 30, 30)
    spots = np.array([[0, 4, 5], [1, 6, 7]])
    w = nv.explore(x, points=spots, magnify=2, channel_axis=None)
    w.details = False
    page = Page(w)
    assert len(page.frame["rings"]) == 1
    copied = eval(page.view["call"], {"nv": nv, "x": x, "spots": spots})
    assert copied._repr_html_() == w.show()._repr_html_()
    assert 'style="zoom:2.0"' in copied._repr_html_() and "float" not in text_of(copied)
    w.close()


def test_magnify_enlarges_a_saved_picture(tmp_path):
    sizes = []
    for magnify in (1, 1.5):
        nv.show(noise(30, 30), magnify=magnify).save(tmp_path / "a.png")
        with Image.open(tmp_path / "a.png") as image:
            sizes.append(image.size)
    assert np.divide(sizes[1], sizes[0]) == pytest.approx([1.5, 1.5], rel=0.01)
