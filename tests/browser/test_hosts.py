"""JupyterLab, made to treat a widget as Colab, JupyterLite and VS Code do."""

import numpy as np
from playwright.sync_api import expect

from tests.browser.lab import IDLE, pixels
from tests.browser.test_explorer import OPEN, SETUP, View, X
from tests.pages import PICTURE

# As `ClassicComm.on_msg` does in googlecolab/colab-cdn-widget-manager.
AS_BYTES = """() => {
    window.converted = 0;
    const {kernel} = jupyterapp.shell.currentWidget.sessionContext.session;
    kernel.anyMessage.connect((_, {msg, direction}) => {
        if (direction !== "recv" || !msg.buffers?.length) return;
        msg.buffers = msg.buffers.map(({buffer, byteOffset, byteLength}) =>
            new Uint8Array(buffer.slice(byteOffset, byteOffset + byteLength)));
        converted++;
    });
}"""
# In JupyterLite a None becomes undefined, which JSON leaves out.
WITHOUT_NULLS = """() => {
    const {kernel} = jupyterapp.shell.currentWidget.sessionContext.session;
    kernel.anyMessage.connect((_, {msg, direction}) => {
        if (direction !== "recv" || !msg.header.msg_type.startsWith("comm_")) return;
        msg.content = JSON.parse(JSON.stringify(msg.content, (_, value) => value ?? undefined));
    });
}"""
KINDS = [
    "nv.explore(noise(5000))",
    "nv.explore(noise(40, 40, 3), channel_axis=2)",
    "nv.explore(noise(40, 40), overlay=noise(40, 40) > 1)",
    "nv.explore(noise(20, 20, 20), view='ortho')",
    "nv.explore(noise(20, 20, 20), view='volume')",
]
# Both dark themes leave JupyterLab's variables light, and VS Code's is white behind a widget.
DARK = {
    "colab": """:root {--colab-primary-text-color: #d5d5d5; --colab-primary-surface-color: #383838}
        .jp-OutputArea-output {background: #383838 !important}""",
    "vscode": """:root {--vscode-editor-foreground: #ccc; --vscode-editor-background: #1f1f1f}
        .jp-OutputArea-output {background: white !important}""",
}


def test_every_kind_of_view_paints_the_same_from_buffers_as_colab_gives_them(lab):
    notebook = lab.run(SETUP + OPEN, *KINDS)

    def canvases():
        for number in range(1 + len(KINDS)):
            view = View(notebook.page, number)
            expect(view.root).to_contain_text("mean")
            expect(view.root.locator(".veil")).to_be_empty()
            yield view.canvas.evaluate("canvas => canvas.toDataURL()")

    expected = list(canvases())
    notebook.page.wait_for_function(IDLE)
    notebook.page.evaluate(AS_BYTES)
    notebook.command("notebook:clear-all-cell-outputs")
    notebook.run_all()
    assert list(canvases()) == expected and len(set(expected)) == len(expected)
    view = View(notebook.page)
    view.enter("position on z", "6")
    view.paints(X[6])
    assert notebook.page.evaluate("converted") > len(KINDS) and not notebook.errors


def test_a_field_that_jupyterlite_leaves_out_is_taken_for_none(lab):
    notebook = lab.run(SETUP + "nv.explore_dtype(0.5)", "nv.explore(noise(9, 9), rows=None)")
    widgets = notebook.page.locator(".ndviz-widget")

    def controls():
        expect(widgets.first.locator(".stored")).to_have_text("0.5")
        expect(View(notebook.page).root).to_contain_text("mean")
        expect(widgets.last.locator(".veil")).to_be_empty()
        View(notebook.page).unfold()
        return [widget.aria_snapshot() for widget in widgets.all()]

    expected = controls()
    notebook.page.wait_for_function(IDLE)
    notebook.page.evaluate(WITHOUT_NULLS)
    notebook.command("notebook:clear-all-cell-outputs")
    notebook.run_all()
    assert controls() == expected and not notebook.errors


def test_the_explorers_are_light_on_dark_in_the_dark_themes_of_other_hosts(lab):
    notebook = lab.run(SETUP + OPEN, "nv.explore_shape(x)", "nv.explore_dtype(x)")
    widgets = notebook.page.locator(".ndviz-widget")
    expect(widgets).to_have_count(3)
    for host, css in DARK.items():
        style = notebook.page.add_style_tag(content=css)
        for widget in widgets.all():
            ink = widget.evaluate("root => +getComputedStyle(root).color.match(/\\d+/)[0]")
            assert np.median(pixels(widget)[:, :2]) < 64 and ink > 192, host
        style.evaluate("style => style.remove()")


def test_an_explorer_in_a_box_leaves_its_picture(lab):
    live = lab.run(SETUP + OPEN.removesuffix("w") + "ipywidgets.VBox([ipywidgets.Label('a'), w])")
    still = live.page.locator("[class^=ndviz-still]")
    View(live.page).enter("position on z", "6")
    expect(still).to_contain_text("x[6, :, :]")
    expect(still).to_be_hidden()
    page = lab.open(live.save()).page
    expect(page.get_by_text("x[6, :, :]")).to_be_visible()
    assert pixels(page.locator(PICTURE)).std() > 40
