from playwright.sync_api import expect

from tests.browser.lab import pixels

SETUP = """import numpy as np
from ndviz.api.compare import compare
x = np.zeros((900, 900))
y = x.copy()
y[400, 500] = 1
"""


def test_a_lone_mismatch_shows_in_an_untrusted_dark_notebook(lab):
    notebook = lab.open(lab.run(SETUP + "compare(y, x)").save(), dark=True)
    expect(notebook.output(0)).to_contain_text("1 of 810,000 values differs")
    where = pixels(notebook.output(0).locator(".ndviz-panel td img").last)
    assert (where == (0xEE, 0x6F, 0x5C)).all(axis=-1).sum() > 20


def test_explore_opens_three_linked_views(lab):
    notebook = lab.run(SETUP + "views = compare(y, x).explore()\nviews")
    expect(notebook.page.locator(".ndviz-explorer")).to_have_count(3)
    expect(notebook.output(0).get_by_text("values differs")).to_be_hidden()
    assert notebook.python("print({v.index for v in views.children})") == "{(400, 500)}"
    assert not notebook.errors
