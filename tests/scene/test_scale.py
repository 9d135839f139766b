import numpy as np
import pytest

from ndviz.display.histogram import bin_counts
from ndviz.scene.palettes import LEVELS, SPECIAL_INDICES, palette
from ndviz.scene.scale import Scale, fit_scale
from tests.zoo import CASES, noise


def test_signed_values_diverge_about_zero():
    scale = fit_scale(np.array([-1.0, 0.0, 4.0]))
    assert (scale.low, scale.high, scale.cmap) == (-4, 4, "vik")


@pytest.mark.parametrize("size", [20, 10_000])
def test_one_outlier_does_not_wash_out_the_rest(size):
    values = np.append(noise(size), 1e30)
    assert 1 < fit_scale(values).high < 6


def test_a_lone_value_among_zeros_is_not_an_outlier():
    assert fit_scale(np.append(np.zeros(999), 5)).high == 5


@pytest.mark.parametrize("name", ["subnormals", "full_range_float64", "many_decades"])
def test_extreme_ranges_still_use_the_whole_scale(name):
    values = CASES[name]().ravel()
    codes = fit_scale(values).colour_indices(values)
    assert np.allclose(codes, np.linspace(0, LEVELS - 1, values.size), atol=1)


@pytest.mark.parametrize("cmap", [None, "vik", "viridis", "gray", "magma", "turbo", "hsv", "cool"])
def test_marks_are_clear_of_the_map_and_of_each_other(cmap):
    rgb = palette(cmap).rgb.astype(float)
    for code in SPECIAL_INDICES.values():
        assert np.linalg.norm(rgb[:code] - rgb[code], axis=1).min() > 35


@pytest.mark.parametrize("cmap", ["magma", "plasma"])
def test_nan_is_not_pink_on_a_pink_map(cmap):
    red, green, _ = palette(cmap).rgb[SPECIAL_INDICES["nan"]]
    assert green > red


def test_a_name_that_two_collections_share_is_taken_quietly(caplog):
    assert palette("RdBu").fills[0] == "#67001f"
    assert not caplog.records


@pytest.mark.parametrize("fill", [-1e9, np.finfo("f4").min, -9999, 1e20])
def test_a_common_fill_value_does_not_wash_out_the_rest(fill):
    scores = np.where(np.tri(12, dtype=bool), noise(12, 12), np.float64(fill))
    scale = fit_scale(scores.ravel())
    assert -scale.low == scale.high == abs(scores[scores != fill]).max()


def test_a_mask_that_was_added_is_a_fill_value_too():
    scores = noise(12, 12) + np.triu(np.full((12, 12), -1e9), 1)
    assert fit_scale(scores.ravel()).high == abs(np.tril(scores)).max()


def test_a_background_of_zeros_a_far_label_or_a_diagonal_is_not_a_fill_value():
    assert fit_scale(np.append(np.zeros(500), 1000 + noise(500))).low == 0
    assert fit_scale(np.resize([0.0, 1, 65535], 300)).high == 65535
    assert fit_scale((np.eye(9) + 1e-18 * noise(9, 9)).ravel()).high == 1


@pytest.mark.parametrize("count", [25, 30, 100, 256])
def test_evenly_spread_whole_numbers_have_a_flat_histogram(count):
    values = np.arange(float(count)).repeat(50)
    assert np.ptp(bin_counts(values, Scale(0.0, count - 1.0), 24)) == 0
