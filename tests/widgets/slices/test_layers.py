"""Layers and geometry as traits and gestures."""

import weakref

import nibabel
import numpy as np
import pytest

import ndviz as nv
from tests.scene.views import cell_colours
from tests.widgets.slices.page import Page
from tests.zoo import noise


def test_hover_reads_every_layer_by_the_users_names(explore):
    scan, ids, heat = noise(4, 6, 8), np.arange(192).reshape(4, 6, 8), np.eye(3, 4)
    w = nv.explore(scan, overlay=[ids, heat], spacing={2: "0.5 mm"})
    expected = f"scan[1, 2, 3] = {scan[1, 2, 3]} · ids = 67 · heat = 1.0 · axis 2: 1.5 mm"
    assert Page(w).hover([1, 2, 3]) == expected
    w.close()


@pytest.mark.parametrize(
    "keywords",
    [
        {"channel_axis": 0, "cmap": ["cyan", None], "channels": [0], "vmax": [1, None]},
        {"view": "ortho", "spacing": {1: 3}, "origin": "lower", "opacity": 0.6},
        {"view": "volume", "turn": (50, -10), "translucent": True, "depth": 2},
    ],
)
def test_the_copied_call_draws_the_view(keywords):
    cells, ids = noise(2, 9, 10, 11), noise(9, 10, 11) > 1
    w = nv.explore(cells, overlay=ids, **keywords)
    assert eval(Page(w).view["call"]).to_image() == w.show().to_image()
    w.close()


def test_gestures_set_one_channel_or_overlay(explore):
    w = explore(noise(5, 20, 20), channel_axis=0, overlay=[np.eye(20), np.eye(20) > 0])
    page = Page(w)
    page.act(["range", 1, 0, 2, False], ["switch", 3, False], ["colour", 0, "#ff8000"])
    page.act(["opacity", 1, 0])
    assert (w.vmax, w.channels, w.cmap[:2]) == (
        (None, 2, None, None, None),
        (0, 1, 2, 4),
        ("#ff8000", None),
    )
    assert w.opacity == (0.5, 0)
    w.opacity = 0
    np.testing.assert_array_equal(page.colours, cell_colours(w.show()))
    page.act(["role", 0, "slider"])
    assert (w.vmax, w.channels, w.cmap) == (None, None, None)


def test_values_are_as_on_the_screen(explore):
    x = noise(3, 4, 5)
    np.testing.assert_array_equal(
        explore(x, origin="lower", region={1: (0, 2)}).values, x[0, 1::-1]
    )
    np.testing.assert_array_equal(
        explore(x, view="ortho", rows=0, cols=1).values, x.transpose(2, 0, 1)
    )


def test_an_update_keeps_or_replaces_the_overlay_and_close_frees_it():
    ids = np.zeros((6, 8), int)
    w = nv.explore(noise(6, 8), overlay=ids)
    ids[0, 0] = 5
    w.update(noise(6, 8))
    assert "ids = 5" in Page(w).view["readout"]
    with pytest.raises(ValueError, match="does not fit"):
        w.update(noise(7, 8))
    ids = np.ones((7, 8), int)
    w.update(noise(7, 8), overlay=ids)
    assert "ids = 1" in Page(w).view["readout"] and w.overlay is ids
    alive = weakref.ref(ids)
    del ids
    w.close()
    assert alive() is None


def test_a_page_with_webgl_turns_a_volume_without_a_new_frame(explore):
    w = explore(noise(9, 10, 11), view="volume")
    for has_webgl in (True, False):
        page = Page(w, (512, 700, 1, has_webgl))
        reply = page.act(
            ["set", {"turn": [w.turn[0] + 10, 0]}], epoch=page.view["epoch"], kept=page.view["key"]
        )
        assert reply["kept"] == has_webgl and ("volume" in page.frame) == has_webgl


def test_a_typed_index_selects_just_its_elements(explore):
    w = explore(np.zeros((3, 2, 10, 20, 30)))
    Page(w).act(["type", "2,1,6:9,13,-1"])
    assert w.selection == np.s_[2, 1, 6:9, 13:14, 29:30]


def test_none_gives_the_default(explore):
    w = explore(noise(3, 4, 5) * 1j, index=(1, 2, 3), width=300, part="phase", pool="max")
    w.index = w.width = w.part = w.pool = None
    assert (w.index, w.width, w.part, w.pool) == ((0, 0, 0), 700, "magnitude", "auto")


def test_updates_of_a_large_projection_bring_their_frames(explore):
    x = np.zeros((80, 512, 512), "u1")
    w = explore(x, collapse={0: "max"})
    w.update(x)
    assert Page(w).view["final"]


def test_what_a_projection_or_a_log_scale_cannot_do_is_said(explore):
    page = Page(explore(abs(noise(3, 20, 20)), collapse={0: "max"}, log_scale=True, vmin=0))
    assert "vmin is ignored" in page.frame["caption"]
    assert "not of the projection" in page.act(["goto", "min"])["note"]


def test_a_path_is_not_explored():
    with pytest.raises(TypeError, match=r"nv.load\('scan.nii'\)"):
        nv.explore("scan.nii")


def test_the_crop_that_is_offered_can_be_saved(explore, tmp_path):
    x = np.zeros((3000, 3000, 2, 2), "u1")
    w = nv.explore(x, rows=2, cols=3)
    with pytest.raises(ValueError, match=r"nv.explore\(x\[:1, :2048\]\)"):
        w.save(tmp_path / "page.html")
    w.close()


def test_the_static_picture_mentions_a_nan_in_another_slice(explore):
    x = noise(5, 30, 40)
    x[3, 4, 5] = np.nan
    assert "1 NaN at [3, 4, 5]" in explore(x)._static_html()


@pytest.mark.parametrize("first", ["slice", "volume"])
def test_ortho_opens_in_the_middle_of_a_scan_unless_the_cursor_was_placed(explore, first):
    w = explore(nibabel.Nifti1Image(noise(10, 12, 14), np.eye(4)))
    w.view = first
    w.view = "ortho"
    assert w.index == (5, 6, 7)
    w.view = first
    w.index = (0, 3, 4)
    w.view = "ortho"
    assert w.index == (0, 3, 4)
