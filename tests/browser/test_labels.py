"""Labels never overlap, however narrow the window is."""

from itertools import combinations

import numpy as np
import pytest
import xarray as xr

import ndviz as nv
from tests.zoo import noise

NAMES = [f"long class name {number}" for number in range(20)]
HOURS = xr.date_range("2020-03-01 05:00", periods=600, freq="5min")
PICTURES = {
    "words": lambda: nv.show(noise(20, 20), labels={0: NAMES, 1: NAMES}),
    "rows": lambda: nv.show(noise(30, 30)),
    "times": lambda: nv.show(xr.DataArray(np.arange(600.0), {"time": HOURS})),
}
TEXT_BOXES = """() => [...document.querySelectorAll("table div")]
  .flatMap((div) => [...div.childNodes])
  .filter((node) => node.nodeType === Node.TEXT_NODE && node.data.trim())
  .map((node) => {
    const range = new Range();
    range.selectNode(node);
    const { left, right, top, bottom } = range.getBoundingClientRect();
    return [left, right, top + 1.5, bottom - 1.5];
  })"""


@pytest.mark.parametrize("width", [300, 560])
@pytest.mark.parametrize("name", PICTURES)
def test_labels_keep_apart(browser, name, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.set_content(f"<!doctype html>{PICTURES[name]()._repr_html_()}")
    boxes = page.evaluate(TEXT_BOXES)
    page.close()
    assert len(boxes) > 6
    for one, other in combinations(boxes, 2):
        is_beside = one[1] <= other[0] or other[1] <= one[0]
        is_above = one[3] <= other[2] or other[3] <= one[2]
        assert is_beside or is_above
