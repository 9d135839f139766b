"""Results that version 0.1.0 pickled, of `np.arange(12.0).reshape(3, 4)`, still open and draw."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from tests.pages import text_of

STORED = pickle.loads(Path(__file__).with_name("results.pickle").read_bytes())


def test_stored_results_keep_their_contents():
    results = {name: pickle.loads(stored) for name, stored in STORED.items()}
    assert results["show"].summary.max == results["table"].summaries["a"].max == 11
    assert "max 11" in repr(results["show"]) and results["summary"].mean == 5.5
    assert results["cast"].rounded == 12 and "float16" in text_of(results["info"])
    assert results["cmp"].mismatches == 8
    assert [hint.kind for hint in results["cmp"].hints] == [hint.kind for hint in results["hint"]]
    assert "axis 0 is reversed" in results["hint"][0].text
    assert "np.flip(expected, 0)" in text_of(results["cmp"])


def test_stored_results_have_the_figures_that_came_later():
    compared, cast = (pickle.loads(STORED[name]) for name in ("cmp", "cast"))
    x = np.arange(12.0).reshape(3, 4)
    assert compared.rel_error == pytest.approx(np.linalg.norm(x[::-1] - x) / np.linalg.norm(x))
    assert compared.diverges is None and "relative error" in repr(compared)
    assert np.isnan(cast.rel_error) and not cast.members  # It kept no array to measure.
