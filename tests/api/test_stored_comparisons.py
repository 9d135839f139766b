"""Comparisons that were pickled before metadata could fail one still open, with their verdicts."""

import pickle
from pathlib import Path

import pytest

from tests.pages import text_of

STORED = pickle.loads(Path(__file__).with_name("comparisons.pickle").read_bytes())
CONTENTS = {
    "noise": (False, "only rounding"),
    "tree": (False, "kernel is weight.T"),
    "shown tree": (False, "by more than rounding is 'b'"),
    "units": (True, "m against km"),
    "masks": (False, "4 of 40 values differ"),
}


@pytest.mark.parametrize("name", CONTENTS)
def test_a_stored_comparison_says_what_it_said(name):
    comparison = pickle.loads(STORED[name])
    is_close, words = CONTENTS[name]
    assert comparison.close == is_close
    assert words in repr(comparison) and words in text_of(comparison)
