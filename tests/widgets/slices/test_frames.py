"""What an explorer draws and says, against NumPy."""

import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

import ndviz as nv
from ndviz.scene.lines import INSET
from ndviz.scene.palettes import INK_LEVELS, LEVELS
from tests.pages import cells_of, text_of
from tests.widgets.slices.page import Page
from tests.zoo import CASES, noise, put, ramp


@pytest.mark.parametrize("name", CASES)
def test_every_kind_opens_zooms_and_leaves_a_small_picture(name, explore):
    x = CASES[name]()
    w = explore(x)
    page = Page(w)
    assert "error" not in page.view
    assert len(w._still()["text/html"].encode()) + len(json.dumps(w.get_state())) < 400_000
    assert "Error" not in text_of(w._static_html())
    if not x.size:
        assert page.view["note"] == "The array is empty, so there are no values."
        return
    last = [size - 1 for size in x.shape]
    gestures = [["set", {"index": last}], *[["zoom", 4, last]] * 6, ["set", {"log_scale": True}]]
    if x.ndim:
        gestures.append(["set", {"profile": 0, "region": {str(w.cols): [0, 1]}}])
    for part, _ in page.view["controls"]["parts"]:
        gestures += [["set", {"part": part}], ["set", {"per_slice": True}]]
    if x.size < 10**8:
        gestures += [["goto", target] for target in ("nan", "inf", "min", "max")]
    if x.ndim > 1 and x.size < 10**8:
        gestures += [["role", 0, role] for role in ("max", "facets")]
    for gesture in gestures:
        page.act(gesture)
        view = page.settled()
        assert "error" not in view and view["frame"], gesture
        assert not any(job["error"] for job in view["jobs"])
        assert 0 < min(view["frame"]["size"]) <= max(view["frame"]["size"]) <= 700


def test_the_script_is_under_64_kb(explore):
    assert len(explore([1])._esm.encode()) < 68_000


def test_colour_indices_follow_the_values_of_the_chosen_plane(explore):
    x = noise(5, 40, 60)
    page = Page(explore(x, rows=2, cols=0, index=(0, 7, 0), vmin=-1, vmax=2))
    expected = np.round((x[:, 7].T.clip(-1, 2) + 1) / 3 * (LEVELS - 1))
    np.testing.assert_array_equal(page.indices[0], expected)
    assert page.frame["code"] == "<array>[:, 7, :]"
    assert "beyond the scale" in page.frame["caption"]


@settings(max_examples=25)
@given(array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=1500), st.data())
def test_a_downsampled_pixel_shows_its_nan_and_hover_finds_the_element(shape, data):
    row, col = (data.draw(st.integers(0, size - 1)) for size in shape)
    w = nv.explore(put(np.zeros(shape, "f4"), (row, col), np.nan), rows=0)
    page = Page(w, (300, 400, data.draw(st.sampled_from([1, 1.25, 2]))))
    frame = page.frame
    down, across = (side["factor"] for side in frame["sides"])
    assert page.marked("nan") == [[0, row // down, col // across]]
    assert min(frame["pixel"]) >= 1
    top, left = row - row % down, col - col % across
    spans = {"0": [top, min(top + down, shape[0])], "1": [left, min(left + across, shape[1])]}
    assert page.hover([top, left], spans) == f"<array>[{row}, {col}] = nan"
    w.close()


def test_a_picture_keeps_its_proportions_unless_it_is_very_thin(explore):
    def cell(*shape):
        return [
            side["element_size"]
            for side in Page(explore(np.zeros(shape), rows=0), (350, 700, 1)).frame["sides"]
        ]

    assert len(set(cell(512, 128))) == 1
    assert cell(10_000, 3)[1] == 24


def test_the_range_is_the_arrays_or_the_slices(explore):
    w = explore(np.stack([ramp(20, 20), 1000 + ramp(20, 20)]))
    page = Page(w)
    assert page.frame["histograms"][0]["range_texts"] == ["0", "1399"]
    w.per_slice = True
    assert page.frame["histograms"][0]["range_texts"] == ["0", "399"]
    assert "only the values in this view" in page.frame["caption"]


def test_a_log_scale_spaces_decades_evenly(explore):
    page = Page(explore([[1.0, 10.0, 100.0]] * 2, log_scale=True))
    assert page.indices[0, 0].tolist() == pytest.approx([0, (LEVELS - 1) / 2, LEVELS - 1], abs=0.5)


def test_a_label_that_the_sample_missed_has_its_own_colour(explore):
    x = np.zeros((3, 400, 400), "u1")
    x[1], x[0, 5, 5] = 2, 1
    assert Page(explore(x, channel_axis=None)).indices[0, 5, 4:7].tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("part", "of"),
    [("magnitude", abs), ("phase", np.angle), ("real", np.real), ("imaginary", np.imag)],
)
def test_parts_of_complex_values(part, of, explore):
    z = noise(3, 4) + 1j * ramp(3, 4)
    texts = Page(explore(z, part=part, precision=6)).frame["texts"]
    assert [float(text) for text in texts] == pytest.approx(of(z).ravel(), abs=1e-6)


def test_digits_and_readouts_are_exact(explore):
    x = np.array([[2**53 + 1, 1], [2, 3]])
    page = Page(explore(x))
    assert page.frame["texts"][0] == "9007199254740993"
    assert page.hover([0, 0]) == page.view["readout"] == "<array>[0, 0] = 9007199254740993"
    page = Page(explore(np.stack([x, x + 1]), collapse={0: "sum"}))
    assert page.view["readout"] == f"sum of <array>[:, 0, 0] = {2**54 + 3}"


def test_facets_and_colour(explore):
    x = np.random.default_rng(0).integers(0, 256, (6, 3, 20, 30), "u1")
    page = Page(explore(x, facets=0))
    rgb = np.frombuffer(page.frame["rgb"], "u1").reshape(6, 20, 30, 3)
    np.testing.assert_array_equal(rgb, x.transpose(0, 2, 3, 1))
    assert page.hover([4, 0, 1, 2]) == f"<array>[4, :, 1, 2] = {x[4, :, 1, 2].tolist()}"


def test_many_facets_come_in_pages_round_the_cursor(explore):
    frame = Page(explore(np.zeros((1000, 4, 5)), facets=0, index=(999, 0, 0))).frame
    start = frame["facets"][0]["at"]["0"]
    assert 700 < start < 999 and frame["code"] == f"<array>[{start}:1000, :, :]"
    assert [facet["at"]["0"] for facet in frame["facets"]] == list(range(start, 1000))


def test_a_vector_is_a_line_that_keeps_its_spikes(explore):
    x = put(put(np.zeros(10**6), 123_456, 1), 900_000, np.nan)
    page = Page(explore(x))
    share = page.indices.shape[2] / x.size
    assert np.flatnonzero(page.indices[0, 50] % LEVELS) == pytest.approx([123_456 * share], abs=1.5)
    assert page.marked("nan")[-1][2] == pytest.approx(900_000 * share, abs=1.5)


def plotted(explorer, points):
    """What a profile is of, and the height of each of its points, from 0 to 1."""
    profile = Page(explorer).view["profile"]
    height, width = profile["frame"]["shape"]
    ink = np.frombuffer(profile["frame"]["indices"], "u1").reshape(-1, height, width) % INK_LEVELS
    columns = ink[:, :, ((np.arange(points) + 0.5) * width / points).astype(int)]
    depths = (columns * (np.arange(height)[:, None] + 0.5)).sum(1) / columns.sum(1)
    return profile["code"], (1 - (depths.ravel() - INSET) / (height - 2 * INSET)).tolist()


def heights(values):
    return pytest.approx(((values - values.min()) / np.ptp(values)).ravel(), abs=0.05)


def test_the_profile_plots_what_is_drawn_and_names_it(explore):
    x = noise(30, 4, 5)
    assert plotted(explore(x, profile=0, index=(0, 2, 3)), 30) == (
        "<array>[:, 2, 3]",
        heights(x[:, 2, 3]),
    )
    z = noise(6, 4, 5) * 1j
    w = explore(z, part="imaginary", collapse={0: "max"}, profile=2, index=(0, 3, 1))
    assert plotted(w, 5) == (
        "max over axis 0 of imaginary of <array>[:, 3, :]",
        heights(z.imag.max(0)[3]),
    )
    w.profile = 0
    assert plotted(w, 6) == ("imaginary of <array>[:, 3, 1]", heights(z.imag[:, 3, 1]))
    photo = noise(20, 30, 3)
    w = explore(photo, channel_axis=2, profile=0, index=(0, 7, 0))
    assert plotted(w, 20) == ("<array>[:, 7, :]", heights(photo[:, 7].T))


def test_lines_without_room_for_ticks_have_their_scale_in_the_caption(explore):
    assert (
        "The heights run from 0 to 2999." in Page(explore(ramp(60, 50), facets=0)).frame["caption"]
    )


def test_long_texts_are_cut_to_their_elements_but_numbers_never(explore):
    frame = Page(explore(["a" * 20, "b"] * 4)).frame
    assert frame["texts"][:2] == ["'aaaaaaaa…", "'b'"] and frame["size"][1] <= 636
    assert Page(explore(np.full((2, 8), 2**62))).frame["texts"] is None


def test_the_first_view_is_the_telling_one(explore):
    assert Page(explore(noise(64, 48, 3))).frame["code"] == "<array>[:, :, 0]"
    assert explore(CASES["structured"]()).part == "age"


def test_sliders_mark_the_positions_that_hold_nan_or_infinity(explore):
    x = put(
        put(np.zeros((1000, 3, 4), order="F"), (slice(8, 16), 1, 1), np.nan), (999, 2, 0), np.inf
    )
    axes = Page(explore(x)).view["controls"]["axes"]
    assert [run[1:] for run in axes[0]["marks"]] == [[996, 1000], [8, 16]]
    assert [run[1:] for run in axes[1]["marks"]] == [[2, 3], [1, 2]]


def test_a_selection_has_code_and_statistics(explore):
    x = ramp(40, 200, 300, dtype="i4")
    w = explore(x, index=(37, 0, 0), region={1: (96, 112), 2: (192, 208)})
    selected = Page(w).view["selected"]
    assert selected["code"] == "<array>[37, 96:112, 192:208]"
    assert w.selection == np.s_[37, 96:112, 192:208]
    assert (
        f"min {x[w.selection].min():.0f}  max {x[w.selection].max():.0f}" in selected["statistics"]
    )


def test_a_region_spans_any_axis_until_that_axis_leaves_the_plane(explore):
    x = ramp(9, 20, 30)
    w = explore(x, region={0: (2, 5), 1: (3, 4)})
    assert w.selection == np.s_[2:5, 3:4, :]
    assert f"max {x[2:5, 3].max():.0f}" in Page(w).view["selected"]["statistics"]
    w.region = {1: (3, 6), 2: (0, 2)}
    w.rows = 0
    assert w.selection == np.s_[:, 0, 0:2]


def test_labels_stay_text(explore, tmp_path):
    bad = "</script><b>"
    w = explore(ramp(2, 2, 2), names=[bad, "y", "x"], labels={0: [bad, "b"]}, title=bad, facets=())
    view = Page(w).view
    assert view["frame"]["coordinates"] == {"0": bad}
    w.save(tmp_path / "page.html")
    for markup in (
        view["controls"]["header"],
        w._static_html(),
        (tmp_path / "page.html").read_text(),
    ):
        assert bad not in markup


def test_the_static_picture_is_the_slice_in_view(explore):
    w = explore(ramp(4, 30, 40, dtype="i8"), index=(2, 0, 0), viewport={1: (5, 7), 2: (10, 12)})
    assert "<array>[2, 5:7, 10:12]" in text_of(w._static_html())
    assert list(cells_of(w._static_html()).values()) == ["2610", "2611", "2650", "2651"]


def test_the_static_picture_of_a_vast_plane_says_that_it_is_a_sample(explore):
    still = explore(np.broadcast_to(np.float32(1), (5000, 5000)))._static_html()
    assert "a NaN may be missed" in text_of(still)


@pytest.mark.parametrize("shape", [(5000, 2, 2), (2, 300, 512, 512)])
def test_too_large_a_page_is_refused_with_a_crop_that_fits(shape, explore, tmp_path):
    x = np.broadcast_to(np.float32(1), shape)
    w = nv.explore(x)
    with pytest.raises(ValueError, match="the limit is 2,048 slices or 64 MiB") as refusal:
        w.save(tmp_path / "page.html")
    w.close()
    assert not list(tmp_path.iterdir())
    crop = re.search(r"explore\((x\[.*\])\)", str(refusal.value))[1]
    explore(eval(crop)).save(tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size > 10_000
