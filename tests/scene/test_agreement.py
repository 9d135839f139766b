"""The same view has the same colours in `show`, in the live frame and in the saved picture.

tests/browser/test_agreement.py holds the real canvas to the same.
"""

import numpy as np
import pytest
from hypothesis import example, given

import ndviz as nv
from tests.pages import colours_of
from tests.scene.views import KNOWN_DISAGREEMENTS, arrays_and_views, cell_colours
from tests.widgets.slices.page import Page

FRAME = (150, 150, 150)  # In a page's image, data of this grey cannot be told from a facet's frame.


@given(arrays_and_views())
@example(KNOWN_DISAGREEMENTS[0])
@example(KNOWN_DISAGREEMENTS[1])
@example(KNOWN_DISAGREEMENTS[2])
@pytest.mark.slow
def test_show_the_live_frame_and_the_static_picture_agree(case):
    x, keywords = case
    w = nv.explore(x, **keywords)
    page = Page(w)
    live, copied = page.colours, eval(page.view["call"], {"nv": nv, "x": x})
    pictures = (nv.show(x, **keywords), w.show(), copied)
    for picture in pictures:
        np.testing.assert_array_equal(cell_colours(picture), live)
    for html in (*pictures, w._static_html()):
        both = (np.vstack([one.reshape(-1, 3), FRAME]) for one in (colours_of(html), live))
        np.testing.assert_array_equal(*(np.unique(one, axis=0) for one in both))
    w.close()
