import re
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ndviz as nv
from ndviz.scene.palettes import LEVELS, palette
from tests.pages import cells_of, image_of, parsed, text_of, where_marked
from tests.zoo import CASES, noise, put, ramp

MARKUP = "<img src=x onerror=alert(1)>\x1b[2J"


@pytest.mark.parametrize("name", CASES)
def test_every_kind_shows_within_the_limit_and_is_left_unchanged(name):
    x = CASES[name]()
    x.flags.writeable = False
    with np.errstate(all="raise"):
        picture = nv.show(x)
    assert len(picture._repr_html_().encode()) <= 400_000
    assert not parsed(picture).select("script")
    assert str(x.dtype)[:20] in text_of(picture) and str(x.dtype)[:20] in repr(picture)


REPEATABLE = [
    name
    for name, make in CASES.items()
    if not re.search("1e12|sliding|str_very_long", name) and make().size
]


@pytest.mark.parametrize("name", REPEATABLE)
@pytest.mark.parametrize("shape", [(700,), (30, 40)])
def test_every_kind_also_shows_when_there_is_much_of_it(name, shape):
    x = CASES[name]().reshape(-1)[:2] if name != "matrix" else CASES[name]().A1
    x = x[np.arange(np.prod(shape)).reshape(shape) % x.size]
    assert nv.show(x).summary.size == x.size


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from([1, 2, 3, 5, 17, 64, 300, 1001]), min_size=1, max_size=6), st.data()
)
def test_one_nan_is_visible_in_any_shape(shape, data):
    while np.prod(shape) > 1e6:
        shape.pop()
    index = tuple(data.draw(st.integers(0, size - 1)) for size in shape)
    picture = nv.show(put(noise(*shape, dtype="f4"), index, np.nan), cmap="vik")
    assert f"1 NaN at {list(index)}" in text_of(picture)
    assert len(picture._repr_html_().encode()) <= 400_000
    if cells := cells_of(picture):
        assert cells[f"{list(index)} = nan"] == "nan"
    else:
        assert where_marked(image_of(picture), "nan").any()


def test_a_lone_nan_is_ringed_where_it_is():
    marked = where_marked(image_of(nv.show(CASES["one_nan_in_millions"]())), "nan")
    assert marked.sum() > 50
    assert np.argwhere(marked).mean(axis=0) / len(marked) == pytest.approx((0.617, 0.283), abs=0.01)


def test_facets_lie_in_reading_order_with_the_right_colours():
    x = np.broadcast_to(np.arange(20.0)[:, None, None], (20, 30, 30))
    pixels = np.asarray(nv.show(x).to_image())
    opaque = pixels[..., 3] == 255
    corners = opaque & ~np.pad(opaque, 1)[:-2, 1:-1] & ~np.pad(opaque, 1)[1:-1, :-2]
    expected = palette("viridis").rgb[np.round(np.arange(20) / 19 * (LEVELS - 1)).astype(int)]
    assert np.array_equal(pixels[corners][:, :3], expected)


def test_rows_and_cols_choose_the_plane_by_name():
    x = noise(40, 50)
    swapped = nv.show(x, names=["y", "x"], rows="x", cols="y")
    assert np.array_equal(image_of(swapped), image_of(nv.show(x.T)))
    assert list(cells_of(nv.show(ramp(2, 3), rows=1)).values()) == list("031425")


def test_downsampling_gives_a_constant_array_one_colour():
    pixels = image_of(nv.show(np.full((1001, 1003), 0.1, "f4")))
    assert len(np.unique(pixels.reshape(-1, 4), axis=0)) == 1


def test_downsampled_labels_keep_their_own_colours():
    labels = np.repeat([0, 7, 2], 333)[:, None] * np.ones(999, int)
    assert len(np.unique(image_of(nv.show(labels[1:])).reshape(-1, 4), axis=0)) == 3


def test_elements_print_what_is_stored():
    assert cells_of(nv.show([2**53 + 1])) == {"[0] = 9007199254740993": "9007199254740993"}
    cells = cells_of(nv.show([1 / 3, 1e-9, 2.5]))
    assert cells == {"[0] = 0.3333333333333333": "0.33", "[1] = 1e-09": "1e-9", "[2] = 2.5": "2.50"}
    assert len(set(cells_of(nv.show(CASES["near_constant"]()[0, :4])).values())) == 4


def test_a_masked_value_is_neither_shown_nor_counted():
    picture = nv.show(np.ma.masked_equal([1, -9999, 3], -9999))
    assert "9999" not in text_of(picture) + repr(picture)
    assert (picture.summary.min, picture.summary.masked) == (1, 1)


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("one_nan_in_millions", "Each pixel shows the mean of 4×4 elements."),
        ("one_huge_outlier", "1 value is beyond the scale, and is clipped."),
        ("many_decades", "log scale"),
        ("uint8_rgb", "The RGB colours come from axis 2. That is a guess"),
        ("complex128", "shows the magnitude"),
        ("long_1d", "the min, mean and max of"),
        ("broadcast_1e12", "sampled"),
        ("empty_middle_axis", "empty"),
    ],
)
def test_the_caption_says_what_was_done(name, phrase):
    assert phrase in text_of(nv.show(CASES[name]()))


@pytest.mark.parametrize("shape", [(100_000,), (400, 500)])
def test_past_the_limit_a_mapped_file_is_sampled_unless_exact(shape, monkeypatch, tmp_path):
    monkeypatch.setattr("ndviz.analysis.scan.EXACT_LIMIT", 1000)
    monkeypatch.setattr("ndviz.sources.reading_speeds.Quick.size_for", lambda *_: 1000)
    np.save(tmp_path / "x.npy", put(noise(*shape), (1,) * len(shape), np.nan))
    x = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert nv.show(np.array(x)).summary.nan == 1
    assert nv.show(x).summary is None and "sampled" in repr(nv.show(x))
    assert nv.show(x, exact=True).summary.nan == 1


def test_a_long_exact_read_shows_progress(capsys, monkeypatch):
    monkeypatch.setattr("ndviz.display.progress.DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    x = np.broadcast_to(np.ones(2**14, "u1"), (2**13 + 1, 2**14))
    assert nv.show(x, exact=True).summary.size == x.size
    assert "reading" in capsys.readouterr().err


@pytest.mark.parametrize("change", [lambda x: x, lambda x: x.transpose(2, 0, 1), lambda x: x / 255])
def test_a_colour_image_keeps_its_colours(change):
    x = np.random.default_rng(0).integers(0, 256, (20, 30, 3), "u1")
    pixels = image_of(nv.show(change(x)))
    zoom = len(pixels) // 20
    assert np.array_equal(pixels[::zoom, ::zoom, :3], x)


def test_floats_are_colour_when_they_lie_in_0_to_1_or_when_asked():
    x = np.random.default_rng(0).random((200, 200, 3))
    assert "RGB" in text_of(nv.show(x)) and "RGB" not in text_of(nv.show(2 * x))
    assert "RGB" not in text_of(nv.show(x.clip(0, 1), channel_axis=None))
    normalised = x[..., :1] + x / 9 - 0.5
    assert "is black" in text_of(nv.show(normalised, channel_axis=-1))


@pytest.mark.parametrize("shape", [(340, 580, 3), (16, 3, 224, 224), (150, 300, 4)])
@pytest.mark.parametrize("value", [0, np.nan])
def test_colour_noise_fits_the_limit_and_keeps_its_nan(shape, value):
    x = put(np.random.default_rng(0).random(shape), (1,) * len(shape), value)
    picture = nv.show(x)
    assert len(picture._repr_html_()) <= 400_000
    assert not value or where_marked(image_of(picture), "nan", "viridis").any()


def test_users_text_stays_text():
    results = [
        nv.show(np.array([MARKUP]), names=[MARKUP], labels={0: [MARKUP]}, title=MARKUP),
        nv.show(noise(30, 30), names=[MARKUP, None], labels={0: [MARKUP] * 30}),
        nv.show(np.zeros(2, [(MARKUP, "f4")])),
        nv.show({MARKUP: np.ones(2)}, title=MARKUP),
    ]
    for result in results:
        assert not parsed(result).select("[onerror]") and "<img src" in text_of(result)
        assert "\x1b" not in repr(result)


def test_wordy_elements_cannot_pass_the_size_limit():
    assert len(nv.show(np.full((20, 20), "<" * 500))._repr_html_()) <= 400_000


def test_a_collection_is_one_table_with_unhealthy_rows_marked():
    weights = {
        "conv": {"w": noise(4, 4), "b": np.array([1, np.inf])},
        "steps": [noise(2)],
        "x": None,
    }
    picture = nv.show(weights)
    names = [next(row.td.stripped_strings) for row in parsed(picture).select("tbody tr")]
    assert names == ["conv.w", "⚠ conv.b", "steps[0]", "x"]
    assert picture.summaries["conv.b"].posinf == 1
    assert re.search(r"^! +conv\.b", repr(picture), re.MULTILINE)


def test_a_huge_collection_keeps_its_unhealthy_rows():
    picture = nv.show([*map(np.arange, range(1, 601)), np.array([np.nan])])
    assert len(picture._repr_html_().encode()) <= 400_000
    assert "⚠ [600]" in text_of(picture) and "more rows are not listed" in text_of(picture)


def test_a_list_of_lists_or_of_scalars_is_one_array():
    assert nv.show([[1, 2], [3, 4]]).summary.shape == (2, 2)
    assert nv.show([np.float32(1), np.array(2.0)]).summary.shape == (2,)


@pytest.mark.parametrize(
    ("keywords", "error", "cause"),
    [
        ({"cmap": "nope"}, ValueError, "no colour map named 'nope'"),
        ({"rows": "z"}, ValueError, "no axis named 'z'"),
        ({"rows": 0, "cols": -2}, ValueError, "two roles"),
        (
            {"channel_axis": 1, "vmax": [1, 2]},
            ValueError,
            "2 values, one for each channel, but.* 5",
        ),
        ({"labels": {0: "ab"}}, ValueError, "is 4, but 2 labels"),
        ({"vmin": 2, "vmax": 1}, ValueError, "less than vmax"),
        ({"vmin": "low"}, TypeError, "must be a number"),
        ({"width": 5}, ValueError, "width must be from 200"),
    ],
)
def test_bad_keywords_name_their_cause(keywords, error, cause):
    with pytest.raises(error, match=cause):
        nv.show(noise(4, 5), **keywords)


def test_options_last_for_a_block_or_until_changed():
    def third():
        return next(iter(cells_of(nv.show([1 / 3])).values()))

    with nv.options(precision=1):
        nv.options(precision=5)
        assert third() == "0.33333"
        nv.options(precision=None)
        assert third() == "0.33"
        nv.options(precision=4)
    assert third() == "0.33"


def test_an_ndarray_shows_its_names_context_and_ownership():
    x = nv.ones((2, 3), names=["y", "x"])
    assert "(y 2, x 3) 48 B" in text_of(x._repr_html_())
    assert "memorystored cpu(0), owner" in text_of(x._repr_html_())
    assert "cpu(0), view" in text_of(x.T._repr_html_())
    assert "cpu(1)" in text_of(x.as_in_context(nv.cpu(1))._repr_html_())


def test_a_small_picture_is_small():
    assert len(nv.show(CASES["float32"]())._repr_html_().encode()) < 10_000


def test_importing_loads_no_display_library():
    heavy = "{'IPython', 'ipywidgets', 'anywidget', 'matplotlib', 'cmap'}"
    code = f"import sys, ndviz; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("shape", "facet"),
    [
        ((64, 48, 3), "axis 0 down and axis 1 across"),
        ((2, 200, 200, 9), "axis 1 down and axis 2 across"),
        ((32, 32, 10), "axis 1 down and axis 2 across"),
        ((200, 8, 3), "axis 1 down and axis 2 across"),
    ],
)
def test_a_few_bands_behind_an_image_become_facets(shape, facet):
    assert f"Each facet has {facet}." in nv.show(noise(*shape)).notes


def test_a_line_says_at_its_scale_that_a_spike_goes_beyond():
    shown = text_of(nv.show(put(noise(5000), 2500, 80), vmax=5))
    assert "≥ 5" in shown and "≤" not in shown


def test_a_loss_that_blows_up_keeps_the_shape_of_its_descent():
    loss = np.r_[np.geomspace(3, 0.03, 280), np.geomspace(1, 1e12, 20)]
    picture = nv.show(loss)
    inked = image_of(picture)[..., 3] > 128
    assert "log scale" in text_of(picture)
    assert inked[:, 580].argmax() - inked[:, 0].argmax() > 10
    assert "log scale" not in text_of(nv.show(loss, vmax=3)) + text_of(nv.show(loss[:280]))


def test_a_plateau_stays_clear_of_the_axis_line():
    assert image_of(nv.show(np.arange(500).clip(0, 100)))[:3, :, 3].max() < 32


@pytest.mark.parametrize("shape", [(16, 1, 3, 3), (12, 8, 8), (6, 300, 451)])
def test_facets_fill_their_sheet_where_that_costs_little(shape):
    drawn = image_of(nv.show(noise(*shape)))[..., 3] > 0
    assert drawn[-1, -1]


def test_the_range_of_dates_is_given_in_dates():
    days = np.arange(5).astype("M8[D]").astype("M8[s]")
    assert "≤ 1970-01-03T00:00:00" in text_of(
        nv.show(np.tile(days, (30, 6)), vmin=np.datetime64("1970-01-03"))
    )
    with pytest.raises(TypeError, match=r"vmin is a datetime64\[D\], but the array holds float64"):
        nv.show([1.0], vmin=np.datetime64("1970-01-03"))


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"vmin": np.ones((2, 2))}, "vmin must be a number"),
        ({"labels": {0: 5}}, "labels of axis 0 must be a sequence"),
        ({"channel_axis": 2}, "real numbers, not complex64"),
    ],
)
def test_a_refusal_names_its_cause(keywords, words):
    with pytest.raises((TypeError, ValueError), match=words):
        nv.show(np.ones((5, 5, 3), "c8"), **keywords)


def test_blocks_of_options_that_end_out_of_turn_leave_no_setting_changed():
    before = repr(nv.options())
    first, second = ExitStack(), ExitStack()
    first.enter_context(nv.options(precision=1))
    second.enter_context(nv.options(width=400))
    first.close()
    assert "width=400" in repr(nv.options())
    second.close()
    assert repr(nv.options()) == before
