"""The rules for decades, angles, oscillations, counts and tiny arrays."""

import dask.array as da
import numpy as np
import pytest

import ndviz as nv
from ndviz.scene.palettes import LEVELS
from tests.pages import parsed, text_of
from tests.widgets.slices.page import Page
from tests.zoo import noise, put

CHECKERBOARD = (-1.0) ** np.indices((1024, 1024)).sum(0)
STRIPES = np.sin(np.arange(2000) * 2.0) * np.ones((600, 1))


def says(picture, words):
    return any(words in note for note in picture.notes)


def test_an_outlier_is_ringed_and_named_on_a_log_scale():
    picture = nv.show(put(noise(1200, 1200) ** 2, (900, 700), 1e6))
    assert picture._raster.scale.log and picture._raster.scale.high < 100
    assert len(picture._raster.rings) == 1
    assert "There is an outlier of 1e6 at [900, 700]." in picture.notes


def test_a_spike_in_a_loss_is_named_but_its_first_fall_is_not():
    loss = 2 + 8 * np.exp(-np.arange(5000) / 300)
    assert not says(nv.show(loss), "peak")
    assert "There is a peak of 50 at [3111]." in nv.show(put(loss, 3111, 50)).notes


@pytest.mark.parametrize("x", [CHECKERBOARD, STRIPES, STRIPES.T + np.linspace(0, 2, 600)])
def test_an_oscillation_keeps_its_size(x):
    picture = nv.show(x)
    raster = picture._raster
    middle = raster.indices[0, 100:120, 100:120]
    shown = np.ptp(raster.scale.value_at(middle / (LEVELS - 1)))
    assert shown > 1.6 and says(picture, "oscillate")


def test_an_oscillation_is_kept_in_a_lazy_array_and_in_the_explorer():
    assert says(nv.show(da.from_array(CHECKERBOARD, 512), exact=True), "oscillate")
    w = nv.explore(CHECKERBOARD)
    assert "oscillate" in Page(w).frame["caption"]
    w.close()


@pytest.mark.parametrize("x", [noise(1024, 1024), np.sin(np.arange(2000) / 40) * np.ones((600, 1))])
def test_noise_and_slow_waves_are_averaged(x):
    assert not says(nv.show(x), "oscillate")


@pytest.mark.parametrize("rate", [1.5, 0.1])
def test_steady_growth_or_decay_is_a_straight_line(rate):
    values = rate ** np.arange(200.0)
    positions = nv.show(values)._raster.scale.position(values)
    np.testing.assert_allclose(abs(np.diff(positions)), 1 / 199)


def test_signed_decades_get_a_symmetric_log_scale():
    picture = nv.show(noise(12, 32, 32) * 10.0 ** np.arange(12)[:, None, None])
    from_zero = abs(picture._raster.indices.astype(int) - LEVELS // 2).mean(axis=(1, 2))
    assert (np.diff(from_zero) > 2).all() and says(picture, "symmetric log")


def test_rounding_errors_are_not_decades():
    x = noise(40, 40) * 1e-16 + np.kron(np.eye(5), noise(8, 8))
    assert not nv.show(x)._raster.scale.log


@pytest.mark.parametrize("shape", [(40, 40), (1600,)])
def test_a_log_scale_that_is_asked_for_keeps_both_signs(shape):
    picture = nv.show(noise(*shape), log_scale=True)
    low, zero, high = picture._raster.scale.position(np.array([-1.0, 0, 1]))
    assert 0 < low < zero < high < 1 and not says(picture, "clipped")


def test_own_log_ranges_say_that_they_clip_negative_values():
    assert says(nv.show(noise(3, 40, 40), scale_by=0, log_scale=True), "clipped")


def test_a_phase_has_no_false_edge_even_when_downsampled():
    z = np.exp(1j * np.linspace(2.9, 3.4, 1501)) * np.ones((700, 1))
    colours = np.asarray(nv.show(z, part="phase").to_image()).astype(int)
    assert abs(np.diff(colours, axis=1)).max() < 10
    assert says(nv.show(np.angle(np.exp(1j * np.arange(3600.0))).reshape(60, 60)), "cyclic")


@pytest.mark.parametrize("size", [50, 200])
def test_a_confusion_matrix_shows_its_diagonal_and_its_mistakes(size):
    rng = np.random.default_rng(0)
    x = np.diag(rng.integers(27, 46, size)) + rng.poisson(0.06, (size, size))
    indices = nv.show(x)._raster.indices[0]
    assert indices[x == 0].max() == 0 and indices[x == 1].min() > 25
    assert np.diag(indices).min() > 200


def test_scattered_counts_are_not_classes_but_scattered_classes_are():
    rng = np.random.default_rng(0)
    assert not says(nv.show(rng.poisson(0.5, (100, 100))), "labels")
    assert says(nv.show(rng.integers(0, 5, (100, 100))), "labels")


@pytest.mark.parametrize("x", [np.array([1, 2, 3]), np.zeros((3, 3)), np.linspace(0, 1, 5)])
def test_printed_numbers_get_little_else(x):
    page = parsed(nv.show(x))
    for fold in page.select("details"):
        fold.decompose()
    assert not page.select("img")
    assert not any(word in page.get_text() for word in ("mean", "view", "owner", "cpu"))


def test_a_printed_nan_is_still_counted_and_a_constant_gets_no_histogram():
    assert "1 NaN at [1]" in text_of(nv.show([1, np.nan]))
    constant = nv.show(np.full((50, 50), 7.0))
    assert "every finite value is 7.0" in text_of(constant)
    assert not parsed(constant).select("img[alt=histogram]")


def test_short_tables_and_tables_with_one_step_are_lines():
    assert nv.show(noise(150, 2) / 20 + [48.8, 2.3])._raster.is_plot
    picture = nv.show(noise(800, 4), spacing={0: "12.5 ms"})
    assert picture._raster.is_plot and "axis 0 (ms)" in text_of(picture)


def test_a_field_does_not_count_the_nans_of_another():
    records = np.zeros(500, [("a", float), ("b", float)])
    records["a"] = np.arange(500)
    records["b"] = np.nan
    assert "NaN" not in text_of(nv.show(records, part="a"))
    assert "500 NaN" in text_of(nv.show(records, part="b"))


def test_layers_by_heads_form_a_grid_even_with_words():
    words = [f"word{n}" for n in range(14)]
    raster = nv.show(noise(6, 12, 14, 14), labels={2: words, 3: words})._raster
    assert raster.layout.columns == 12 and raster.size[0] < 600
