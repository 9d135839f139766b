"""The shape explorer in real JupyterLab."""

from playwright.sync_api import expect

CODE = """\
import numpy as np
from ndviz.api.explore_shape import explore_shape
cube = np.arange(24).reshape(2, 3, 4)
w = explore_shape(cube[:2], names=["<b>n</b>", None, None])
w"""


def result_values(root):
    return root.locator(".ndviz-card").last.locator("[data-from]")


def test_the_controls_build_an_expression(lab):
    notebook = lab.run(CODE)
    root = notebook.page.locator(".ndviz-shape")
    field = root.get_by_label("Expression")
    expect(root.get_by_role("group", name="axis 0")).to_contain_text("<b>n</b> 2")
    # Flights are short, so they are counted as they appear.
    root.evaluate(
        """root => new MutationObserver(() => {
            const count = root.querySelectorAll(".ndviz-flyer").length;
            window.flyers = Math.max(window.flyers ?? 0, count);
        }).observe(root, {childList: true, subtree: true})"""
    )
    code = "x"
    for gesture, added in [
        (lambda: root.get_by_label("Merge axis 0 with the next").click(), ".reshape(6, 4)"),
        (lambda: root.get_by_label("Move axis 1 earlier").press("Enter"), ".T"),
        (lambda: root.get_by_label("Split axis 1").select_option("3 × 2"), ".reshape(4, 3, 2)"),
        (lambda: root.get_by_label("Flip axis 0").click(), "[::-1]"),
        (lambda: notebook.page.keyboard.press("Space"), "[::-1]"),  # the focus has stayed
        (lambda: root.get_by_label("Slice axis 1").press_sequentially(":1\n"), "[:, :1]"),
        (lambda: root.get_by_label("Squeeze axis 1").click(), ".squeeze(1)"),
        (lambda: root.get_by_label("Reduce axis 1").select_option("sum"), ".sum(axis=1)"),
        (lambda: root.get_by_role("button", name="Add a last axis").click(), "[..., None]"),
    ]:
        gesture()
        code += added
        expect(field).to_have_value(code)
    expect(result_values(root)).to_have_text(["4", "6", "8", "10"])
    assert notebook.page.evaluate("window.flyers") == 24

    root.get_by_role("button", name="Undo").click()
    expect(field).to_have_value(code.removesuffix("[..., None]"))
    assert notebook.python("print(w.result.tolist())") == "[4, 6, 8, 10]"
    assert not notebook.errors


def test_typing_copying_pointing_and_the_saved_picture(lab):
    notebook = lab.run(CODE, width=520)
    root = notebook.page.locator(".ndviz-shape")
    field = root.get_by_label("Expression")
    field.fill("x.reshape(-1, 0, reverse=True).T")
    field.press("Enter")
    expect(root.locator(".numpy")).to_have_text("cube[:2].reshape(6, 4).T")
    expect(root).to_contain_text("NumPy")
    root.get_by_role("button", name="Copy").click()
    assert notebook.page.evaluate("navigator.clipboard.readText()") == "cube[:2].reshape(6, 4).T"
    result_values(root).nth(1).hover()
    expect(root.get_by_role("status")).to_contain_text("= x[0,1,0] = 4")
    assert root.evaluate("own => own.scrollWidth <= own.clientWidth")

    field.fill("x.reshape(5, -1)")
    field.press("Enter")
    expect(root.get_by_role("alert")).to_contain_text("do not divide by 5")
    expect(result_values(root)).to_have_count(24)

    notebook.python("w.expression = 'x[0, 0]'")
    expect(result_values(root)).to_have_text(["0", "1", "2", "3"])
    expect(root.get_by_role("alert")).to_be_empty()

    reopened = lab.open(notebook.save())
    expect(reopened.output(0).locator("td[title]")).to_have_count(24)
