import dask.array as da
import numpy as np
import pytest

import ndviz as nv
from tests.pages import text_of

LABELS = np.arange(16).reshape(4, 4).repeat(16, 0).repeat(16, 1)


@pytest.mark.parametrize(
    "convert", [np.asarray, np.float32, np.asfortranarray, lambda x: da.from_array(x, 24)]
)
def test_renumbered_regions_are_called_that(convert):
    found = nv.compare(convert(LABELS * 7 % 16), convert(LABELS))
    (hint,) = found.hints
    assert not found and hint.kind == "renumbered"
    assert "The regions are the same" in hint.text and "1 → 7, 2 → 14, 3 → 5" in hint.text
    assert "digit" not in repr(found) and "16 labels match one to one" in text_of(found)


def test_one_wrong_element_or_two_merged_regions_withdraw_the_hint():
    spoiled = LABELS * 7 % 16
    spoiled[40, 40] += 1
    assert not nv.compare(spoiled, LABELS).hints
    assert not nv.compare(np.maximum(LABELS * 7 % 16, 1), LABELS).hints


@pytest.mark.parametrize("convert", [np.asarray, np.float32, lambda x: np.uint8(x) * 255])
def test_two_masks_get_dice_and_what_is_missing_or_extra(convert):
    actual, expected = np.zeros((2, 30, 30), bool)
    expected[10:20, 10:20] = True
    actual[12:23, 10:20] = True
    words = (
        "Dice score of 0.761, where 1 is a full overlap. "
        "Actual is missing 20 of expected's 100 elements, and has 30 extra."
    )
    found = nv.compare(convert(actual), convert(expected))
    assert words in repr(found) and words in text_of(found)


def test_masks_that_differ_never_have_a_dice_of_one():
    expected = np.ones((300, 300), bool)
    actual = expected.copy()
    actual[5, 5] = False
    assert "Dice score of 0.999," in repr(nv.compare(actual, expected))


def test_an_inverted_mask_is_called_that():
    assert "inverted" in nv.compare(LABELS != 5, LABELS == 5).hints[0].text


def test_label_images_name_the_lost_the_new_and_the_worst_label():
    actual = np.where(LABELS == 5, 20, LABELS)
    actual[48:52, 48:] = 0
    report = repr(nv.compare(actual, LABELS))
    assert "Only expected has label 5. Only actual has label 20." in report
    assert "Label 15 has a score of 0.857: actual is missing 64 of expected's 256" in report


def test_quantities_keep_their_relative_error():
    first, second = np.random.default_rng(0).integers(0, 256, (2, 40, 40))
    distinct = np.arange(30)
    for pair in ((first, second), (distinct**2, distinct), (LABELS * 2.0, LABELS)):
        report = repr(nv.compare(*pair))
        assert "relative error" in report and "Dice" not in report and "labels" not in report
