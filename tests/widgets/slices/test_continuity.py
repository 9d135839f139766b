"""The view stays what it was: after an update, a visit to 3-D, or a save."""

import json
import re
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import ndviz as nv
from tests.pages import colours_of, text_of, where_marked
from tests.widgets.slices.page import Page
from tests.zoo import noise, put


@pytest.fixture
def scan(tmp_path):
    nibabel = pytest.importorskip("nibabel")
    image = nibabel.Nifti1Image(noise(40, 48, 20), np.diag([1, 1.5, 3, 1]))
    image.header.set_xyzt_units("mm")
    nibabel.save(image, tmp_path / "scan.nii")
    return nv.load(tmp_path / "scan.nii")


def lazy(values, chunks):
    return pytest.importorskip("dask.array").from_array(values, chunks)


@pytest.mark.parametrize("view", ["slice", "ortho"])
@pytest.mark.parametrize("doubled", [lambda scan: scan * 2, lambda scan: np.array(scan) * 2])
def test_an_update_keeps_the_way_up_and_the_shape(doubled, view, scan, explore):
    w = explore(scan, view=view)
    before = w.show().to_image()
    w.update(doubled(scan))
    assert w.show().to_image() == before


@pytest.mark.parametrize("modes", [["volume"], ["ortho"], ["ortho", "volume", "ortho"]])
@pytest.mark.parametrize("keywords", [{}, {"index": (0, 0, 0)}, {"facets": 2}, {"rows": 0}])
def test_slice_returns_to_the_same_slice(modes, keywords, scan, explore):
    page = Page(explore(scan, **keywords))
    before = page.frame
    for mode in (*modes, "slice"):
        assert "error" not in page.act(["set", {"view": mode}])
    assert page.frame == before
    for mode in (*modes, "slice"):
        page.explorer.view = mode
    assert page.frame == before


def test_a_cursor_that_was_moved_in_ortho_chooses_the_slice(scan, explore):
    w = explore(scan)
    plane = (w.rows, w.cols)
    w.view = "ortho"
    w.index = (3, 4, 5)
    w.view = "slice"
    assert (w.rows, w.cols, w.index) == (*plane, (3, 4, 5))


def test_a_scan_that_opened_in_3d_is_sliced_in_its_middle(scan, explore):
    w = explore(scan, view="volume")
    w.view = "slice"
    assert w.selection == np.s_[:, 24, :]


def test_zoom_goes_to_the_centre_until_the_cursor_is_placed(explore):
    w = explore(np.zeros((3, 100, 100)), index={0: 1})
    page = Page(w, (500, 500, 1))
    page.act(["zoom", 2, None])
    assert all(abs(sum(span) - 100) <= 1 for span in w.viewport.values()) and len(w.viewport) == 2
    assert w.index[0] == 1 and all(49 <= at <= 50 for at in w.index[1:])
    page.act(["set", {"viewport": {}}], ["point", [1, 0, 0], {}], ["zoom", 2, None])
    assert [start for start, _ in w.viewport.values()] == [0, 0]


def test_zoom_in_3d_keeps_a_cursor_that_was_placed(explore):
    w = explore(np.zeros((40, 40, 40)), index=(35, 35, 35), view="volume")
    Page(w).act(["zoom", 2, None], ["zoom", 2, None])
    assert [start <= 35 < stop < start + 40 for start, stop in w.viewport.values()] == [True] * 3


def test_zoom_goes_to_a_nan_in_the_corner(explore):
    w = explore(put(np.zeros((100, 100)), (0, 0), np.nan))
    w.goto("nan")
    Page(w).act(["zoom", 4, None])
    assert [start for start, _ in w.viewport.values()] == [0, 0]


def stills_of(w):
    """The static pictures that a notebook is given from now on, with no delay."""
    stills = []
    w._static_output = SimpleNamespace(update=lambda still, raw: stills.append(still["text/html"]))
    w._refresh_still._rest = 0
    return stills


@pytest.mark.parametrize("density", [1, 2])
@pytest.mark.parametrize(
    ("make", "keywords"),
    [
        (lambda: np.zeros((6, 2304, 2304), "f2"), {"collapse": {0: "max"}}),
        (lambda: np.zeros((1, 4200, 4200), "f2"), {}),
        (lambda: lazy(np.zeros((40, 40, 40)), 10), {"view": "volume"}),
        (lambda: lazy(np.zeros((2, 2100, 2100), "f2"), 500), {"view": "ortho", "index": (0, 1, 1)}),
    ],
)
def test_the_static_picture_has_a_view_that_took_long_to_read(make, keywords, density, explore):
    x = make()
    x[0, 7, 9] = np.nan
    w = explore(x, **keywords)
    stills = stills_of(w)
    Page(w, (512, 700, density)).settled()
    assert "has not been read" not in stills[-1] and "may be missed" not in stills[-1]
    assert where_marked(colours_of(stills[-1]), "nan").any()
    assert len(stills[-1]) < 75_000


def test_the_static_picture_follows_a_read_that_ends_during_a_reply(explore, monkeypatch):
    w = explore(lazy(noise(40, 40, 40), 10), view="volume")
    stills = stills_of(w)
    monkeypatch.setattr("ndviz.widgets.slices.jobs.Jobs.has_news", lambda _: False)
    Page(w).settled()
    assert "has not been read" not in stills[-1]


def test_the_static_picture_keeps_the_selection_and_the_profile(explore):
    text = text_of(explore(noise(5, 40, 40), region={1: (2, 9)}, profile=0)._static_html())
    assert "<array>[0, 2:9, :]" in text and "<array>[:, 0, 0]" in text


def test_hover_reads_a_large_lazy_projection_and_its_overlay(explore):
    x = np.random.default_rng(0).random((12, 2100, 2100), "f4")
    x[5, 1001, 1501] = np.nan
    threads = []

    def read(block):
        threads.append(threading.current_thread())
        return block

    stack = lazy(x, (1, 700, 700)).map_blocks(read, meta=x[:0])
    page = Page(explore(stack, collapse={0: "max"}, overlay={"high": stack > 0.99}))
    assert page.settled()["readout"].startswith(f"max of <array>[:, 0, 0] = {x[:, 0, 0].max()!s}")
    lane = x[:, 900, 1700]
    expected = f"max of <array>[:, 900, 1700] = {lane.max()!s} · high = {lane.max() > 0.99}"
    assert page.hover([0, 900, 1700]) == expected
    threads.clear()
    assert page.hover([0, 901, 1701]).count(" = ") == 2 and not threads


def test_hover_finds_the_nan_in_a_pixel_of_a_large_lazy_projection(explore):
    x = put(np.zeros((12, 2100, 2100), "f2"), (5, 1001, 1501), np.nan)
    page = Page(explore(lazy(x, (1, 700, 700)), collapse={0: "max"}))
    page.settled()
    readout = page.hover([0, 1000, 1500], {1: [1000, 1005], 2: [1500, 1505]})
    assert readout == "max of <array>[:, 1001, 1501] = nan"


def test_the_legend_of_a_saved_ortho_page_covers_every_plane(explore, tmp_path):
    ids = np.zeros((20, 20, 20), int)
    ids[2, 10, 15], ids[18, 3, 4] = 7, 9
    x = put(noise(20, 20, 20), (17, 1, 1), np.nan)
    explore(x, view="ortho", overlay={"ids": ids}).save(tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text()
    frames = json.loads(re.search(r'id="saved"[^>]*>(.*?)</script>', html, re.S)[1])["frames"]
    captions = [frames[key]["content"]["caption"] for key in frames if key.startswith("0:")]
    assert len(captions) == 20
    for text in map(text_of, captions):
        assert re.search("ids.*■ 7.*■ 9.*NaN", text, re.S) and "none in view" not in text
