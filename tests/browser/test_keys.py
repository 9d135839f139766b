"""Which keys a view keeps, and which it leaves to the notebook."""

import pytest
from playwright.sync_api import expect

SETUP = "import numpy as np, ndviz as nv\nx = np.arange(24).reshape(2, 3, 4)\n"
# Notebook 7 looks for shortcuts before an element hears the key; JupyterLab, after.
AS_NOTEBOOK_7 = """document.addEventListener(
    "keydown", event => jupyterapp.commands.processKeydownEvent(event), true)"""


@pytest.mark.parametrize("as_notebook_7", [False, True])
def test_plain_keys_stay_in_a_view_and_chords_reach_the_notebook(lab, as_notebook_7):
    calls = ["explore(x)", "explore_shape(x)", "explore_dtype(0.1)", "explain(np.flip, x)"]
    notebook = lab.run(*(f"{SETUP}nv.{call}" for call in calls))
    page, explorer = notebook.page, notebook.output(0).locator(".ndviz-explorer")
    if as_notebook_7:
        page.evaluate(AS_NOTEBOOK_7)
    slider = explorer.get_by_role("slider", name="axis 0", exact=True)
    slider.press("ArrowRight")
    expect(explorer).to_contain_text("<array>[1, :, :]")  # The later cells made a new x.

    first = notebook.output(3).locator("[data-from]").first
    first.press("ArrowRight")
    expect(notebook.output(3).locator("[data-from]").nth(1)).to_be_focused()

    for cell in range(3):
        notebook.output(cell).locator("button:enabled:visible").first.press("b")  # Adds a cell.
    assert notebook.cells.count() == 4

    with page.expect_request(lambda sent: sent.method == "PUT" and notebook.path.name in sent.url):
        slider.press("Control+s")
