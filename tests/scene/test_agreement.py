"""The same view has the same colours in `show`, on the live canvas and in the saved picture."""

import numpy as np
import pytest
from hypothesis import example, given

import ndviz as nv
from tests.pages import colours_of
from tests.scene.views import KNOWN_DISAGREEMENTS, arrays_and_views
from tests.widgets.slices.page import Page


@pytest.mark.xfail(strict=True, raises=TypeError, reason="show lacks some keywords of explore")
@given(arrays_and_views())
@example(KNOWN_DISAGREEMENTS[0])
@example(KNOWN_DISAGREEMENTS[1])
@example(KNOWN_DISAGREEMENTS[2])
def test_show_the_live_frame_and_the_still_agree(case):
    x, keywords = case
    w = nv.explore(x, **keywords)
    live = np.unique(Page(w).colours.reshape(-1, 3), axis=0)
    np.testing.assert_array_equal(colours_of(nv.show(x, **keywords)), live)
    np.testing.assert_array_equal(colours_of(w._still_html()), live)
    w.close()
