"""Layers, ortho views and volumes on the real canvas, against NumPy."""

import numpy as np
import pytest
from playwright.sync_api import expect

import ndviz as nv
from ndviz.scene import kinds
from tests.browser.lab import pixels
from tests.browser.test_explorer import View
from tests.pages import decoded, where_marked
from tests.scene.test_layers import LABELS

DATA = """import time, numpy as np, ndviz as nv
cells = np.random.default_rng(0).random((4, 3, 16, 16))
cells[0, :, 0, 0], cells[0, :, 0, 1] = 0, 1
ids = np.zeros((4, 16, 16), int)
ids[1, 4:8, 4:8] = 3
cube = np.random.default_rng(1).random((8, 8, 8)) ** 4
stack = np.random.default_rng(2).random((10, 12, 14))
grey = {"cmap": "gray", "vmin": 0, "vmax": 1}
"""
exec(DATA, data := {})
CELLS, IDS, CUBE, STACK, GREY = (data[name] for name in ("cells", "ids", "cube", "stack", "grey"))


def painted(view):
    return np.asarray(decoded(view.canvas.evaluate("c => c.toDataURL()")))[..., :3].astype(int)


def comes_to(view, expected, places, tolerance=3):
    """Waits until the canvas has these colours at the pixels that `places(shape)` gives."""
    for _ in range(150):
        drawn = (canvas := painted(view))[places(canvas.shape)]
        drawn = drawn if drawn.ndim == expected.ndim else drawn[..., 0]
        if abs(drawn - expected).max() <= tolerance:
            return
        view.page.wait_for_timeout(100)
    np.testing.assert_allclose(drawn, expected, atol=tolerance)


def middles(shape):
    return np.ix_(*(((np.arange(16) + 0.5) * side / 16).astype(int) for side in shape[:2]))


def voxels(shape):
    """The middles of the cube's cells, when it is seen along an axis."""
    along = (shape[0] * (0.5 + (np.arange(8) - 3.5) * 0.94 / 3**0.5 / 8)).astype(int)
    return np.ix_(along, along)


def press_handle(view, label):
    """Takes hold of a handle at the right end, and gives the point for a share of its track."""
    view[label].scroll_into_view_if_needed()
    box, mouse = view[label].bounding_box(), view.page.mouse

    def at(share):
        return box["x"] + 5 + share * (box["width"] - 10), box["y"] + box["height"] / 2

    mouse.move(*at(1))
    view.page.wait_for_timeout(1500)  # The values are fetched as the pointer comes near.
    return at


def test_channels_and_an_overlay_follow_the_slider_the_switches_and_a_handle(lab):
    code = "w = nv.explore(cells, channel_axis=1, cmap=['red', 'green', 'blue'], overlay=ids)\nw"
    notebook = lab.run(DATA + code)
    view, mouse = View(notebook.page), notebook.page.mouse

    def expected(gains, opacity=0.25):
        light = 255 * (np.moveaxis(CELLS[1], 0, -1) * gains).clip(0, 1)
        return np.where(IDS[1, ..., None], light + opacity * (LABELS[3] - light), light)

    view["axis 0"].press("ArrowRight")
    comes_to(view, expected([1, 1, 1]), middles)
    canvas = painted(view)
    assert (canvas[len(canvas) // 4 + 1, len(canvas) // 3] == LABELS[3]).all()
    mouse.move(*view.point(5, 5, (16, 16)))
    expect(view.readout).to_contain_text("cells[1, :, 5, 5] = [")
    expect(view.readout).to_contain_text("ids = 3")
    view["show channel 1"].press("Space")
    view["opacity of ids"].press("End")
    comes_to(view, expected([1, 0, 1], 1), middles)
    view["show ids"].uncheck()
    comes_to(view, expected([1, 0, 1], 0), middles)

    at = press_handle(view, "high end of the colour range of channel 0")
    notebook.start("time.sleep(60)")
    mouse.down()
    mouse.move(*at(0.5), steps=3)
    comes_to(view, expected([2, 0, 1], 0), middles)
    mouse.up()
    notebook.page.wait_for_timeout(700)
    expect(view.root.locator(".veil")).to_be_empty()
    notebook.command("notebook:interrupt-kernel")
    expect(view.root.locator(".caption")).to_contain_text("≥ 0.5")
    comes_to(view, expected([2, 0, 1], 0), middles)
    assert notebook.python("print(w.vmax)") == "(0.5, None, None)" and not notebook.errors


def test_one_channel_has_the_same_handles_and_lies_upside_down_if_asked(lab):
    notebook = lab.run(DATA + "nv.explore(cells[0, 0], cmap='gray', origin='lower')")
    view = View(notebook.page)
    view.canvas.click(position={"x": 3, "y": 3})
    view["picture"].press("ArrowDown")
    expect(view.readout).to_have_text(f"cells[0, 0][14, 0] = {CELLS[0, 0, 14, 0]}")
    view.unfold()
    at = press_handle(view, "high end of the colour range")
    notebook.start("time.sleep(60)")
    notebook.page.mouse.down()
    notebook.page.mouse.move(*at(0.25), steps=3)
    view.paints(CELLS[0, 0, ::-1], 0, 0.25)


def test_a_key_goes_on_from_a_click_that_is_not_yet_answered(lab):
    notebook = lab.run(DATA + "nv.explore(cells[0, 0])")
    view = View(notebook.page)
    notebook.start("time.sleep(3)")
    notebook.page.mouse.click(*view.point(5, 7, (16, 16)))
    view["picture"].press("ArrowDown")
    notebook.page.mouse.move(0, 0)
    expect(view.readout).to_have_text(f"cells[0, 0][6, 7] = {CELLS[0, 0, 6, 7]}")


def shows_planes(view, z, y, x):
    def corners(shape):
        cell = (shape[0] - 6) / 22
        rows, cols = (
            np.r_[np.arange(count) * cell, (count + np.arange(10)) * cell + 6] for count in (12, 14)
        )
        rows, cols = np.meshgrid(rows + cell / 2, cols + cell / 2, indexing="ij")
        return rows[is_drawn].astype(int), cols[is_drawn].astype(int)

    planes = np.block([[STACK[z], STACK[:, :, x].T], [STACK[:, y], np.full((10, 10), np.nan)]])
    is_drawn = ~np.isnan(planes)
    comes_to(view, 255 * planes[is_drawn], corners)


def clicks_through_planes(view):
    shows_planes(view, 5, 6, 7)
    cell = (view.canvas.bounding_box()["height"] - 6) / 22
    view.canvas.click(position={"x": 2.5 * cell, "y": 3.5 * cell})
    shows_planes(view, 5, 3, 2)
    view.canvas.click(position={"x": 22.5 * cell + 6, "y": 9.5 * cell})
    shows_planes(view, 8, 9, 2)
    view["picture"].press("PageUp")
    view["picture"].press("ArrowRight")
    shows_planes(view, 7, 9, 3)
    expect(view.root.locator(".hair")).to_have_count(6)


def turns(view):
    comes_to(view, 255 * CUBE.max(0), voxels)
    x, y = view.point(0, 0, (1, 1))
    view.page.mouse.move(x, y)
    view.page.mouse.down()
    view.page.mouse.move(x - 225, y, steps=3)
    view.page.mouse.up()
    comes_to(view, 255 * CUBE.max(2).T, voxels)
    for key in ["ArrowRight"] * 9 + ["ArrowDown"] * 9:
        view["picture"].press(key)
    comes_to(view, 255 * CUBE.max(1)[::-1], voxels)


def test_a_click_in_one_plane_moves_the_others(lab):
    notebook = lab.run(DATA + "nv.explore(stack, **grey)")
    view = View(notebook.page)
    view["three planes through the cursor"].click()
    clicks_through_planes(view)
    assert not notebook.errors


def test_a_volume_turns_while_the_kernel_is_busy(lab):
    notebook = lab.run(DATA + "w = nv.explore(cube, view='volume', turn=(0, 0), **grey)\nw")
    view = View(notebook.page)
    notebook.start("time.sleep(100)")
    turns(view)
    expect(view.root.locator(".veil")).to_be_empty()
    notebook.command("notebook:interrupt-kernel")
    expect(view.root).not_to_contain_text("busy")
    # The page sends the angle once the kernel is free again, so it is asked until it has it.
    assert any(notebook.python("print(w.turn)") == "(0.0, 90.0)" for _ in range(300))
    assert not notebook.errors


def test_without_webgl_the_kernel_turns_it(lab):
    notebook = lab.run(DATA + "w = nv.explore(cube, turn=(0, 0), **grey)\nw")
    notebook.page.evaluate(
        """() => {
            const real = HTMLCanvasElement.prototype.getContext;
            HTMLCanvasElement.prototype.getContext = function (kind, options) {
                return kind === "webgl2" ? null : real.call(this, kind, options);
            };
        }"""
    )
    view = View(notebook.page)
    view["the volume in 3-D"].click()
    turns(view)


@pytest.mark.parametrize("translucent", [False, True])
def test_the_rays_agree_with_the_static_picture(translucent, offline_page, tmp_path):
    z, y, x = np.ogrid[:20, :50, :60]
    blob = np.exp(-((3 * z - 20) ** 2 + (y - 30) ** 2 + (x - 20) ** 2) / 300)
    blob[15, 10, 50] = np.nan
    ids = 4 * ((z > 12) & (y > 30) & (x > 40))
    settings = {"spacing": (3, 1, 1), "origin": "lower", "translucent": translucent}
    w = nv.explore(blob, view="volume", overlay=[ids, blob[::-2] ** 4], **settings)
    w.save(tmp_path / "page.html")
    still = np.asarray(w.show().to_image())[..., :3].astype(int)
    w.close()
    offline_page.goto((tmp_path / "page.html").as_uri())
    live = painted(View(offline_page))
    assert still.std() > 20 and abs(live - still).mean() < 1.5
    rings = [np.argwhere(where_marked(one, "nan", "gray")).mean(0) for one in (live, still)]
    np.testing.assert_allclose(*rings, atol=1)


@pytest.mark.parametrize(
    ("x", "keywords", "use"),
    [(STACK, {"view": "ortho"}, clicks_through_planes), (CUBE, {"view": "volume"}, turns)],
)
def test_a_saved_page_moves_its_planes_and_turns(x, keywords, use, offline_page, tmp_path):
    w = nv.explore(x, turn=(0, 0), **keywords, **GREY)
    w.save(tmp_path / "page.html")
    w.close()
    offline_page.goto((tmp_path / "page.html").as_uri())
    use(View(offline_page))


def test_a_trial_kind_is_drawn_with_its_own_axes(offline_page, tmp_path, monkeypatch):
    row = ("spectrogram", "tests.scene.spectrogram:Spectrogram")
    monkeypatch.setattr(kinds, "KINDS", [*kinds.KINDS, row])
    tone = np.sin(2 * np.pi * 8 * np.arange(64 * 40) / 64)
    w = nv.explore(tone, view="spectrogram", cmap="gray", log_scale=False)
    w.save(tmp_path / "page.html")
    w.close()
    offline_page.goto((tmp_path / "page.html").as_uri())
    heading = offline_page.locator(".heading")
    expect(heading.get_by_text("frequency ↓ stretch →")).to_be_visible()
    expect(heading.get_by_text("axis 0")).to_be_hidden()
    brightness = pixels(offline_page.locator("canvas").first)[..., 0].mean(axis=1)
    assert int(brightness.argmax() / len(brightness) * 33) == 8
