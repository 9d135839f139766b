"""The explorer's names for arrays are true, and the code that it gives draws the view."""

import datetime
import gc
import weakref
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from IPython.core.interactiveshell import InteractiveShell

import ndviz as nv
from ndviz.sources.numpy_source import NumpySource
from ndviz.tracing.sites import named_source
from tests.pages import text_of
from tests.widgets.slices.page import Page
from tests.zoo import noise


class Notebook:
    """Runs cells that share their variables, and whose source can be found."""

    def __init__(self):
        x = noise(9, 20, 30)
        self.variables = {"np": np, "pd": pd, "nv": nv, "x": x, "m": x[::-1].copy(), "i": 2}
        self.variables |= {"overlay": None, "rng": np.random.default_rng(0)}
        self.count = 0

    def run(self, code):
        self.count += 1
        file = named_source(f"<naming {id(self)} {self.count}>", code)
        exec(compile(code, file, "exec"), self.variables)
        return Page(self.variables["w"])

    def evaluate(self, code):
        return eval(code, self.variables)

    def assert_true(self, page):
        """The readout's code has the readout's value, and the copied call draws the view."""
        code, value = page.act()["readout"].split(" · ")[0].rsplit(" = ", 1)
        assert self.evaluate(code) == float(value)
        copied, shown = self.evaluate(page.view["call"]), page.explorer.show()
        assert copied.to_image() == shown.to_image()


@pytest.fixture
def notebook():
    yield (made := Notebook())
    if "w" in made.variables:  # A test that was skipped has made none.
        made.variables["w"].close()


@pytest.mark.parametrize(
    ("argument", "name"),
    [
        ("x", "x"),
        ("x[4:]", "x[4:]"),
        ("x=x[i]", "x[i]"),
        ("x * 2", "(x * 2)"),
        ("-x.T", "(-x.T)"),
        ("np.abs(x).mean(\n0)", "np.abs(x).mean(0)"),
        ("*[x]", "x"),
        ("x[0].tolist()", "np.asarray(x[0].tolist())"),
    ],
)
def test_an_array_is_called_by_the_expression_that_was_passed(argument, name, notebook):
    page = notebook.run(f"w = nv.explore({argument})\nw.index = [3] * len(w.index)")
    assert page.view["readout"].startswith(f"{name}[3, 3")
    notebook.assert_true(page)
    page.act(["type", page.view["readout"].split(" = ")[0].replace("3", "1")])
    assert set(page.explorer.index) == {1}
    selected = page.act(["set", {"region": {"1": [2, 5]}}])["selected"]["code"]
    np.testing.assert_array_equal(notebook.evaluate(selected), page.explorer.values)


def test_a_data_frame_is_indexed_by_position(notebook):
    page = notebook.run("df = pd.DataFrame(x[0])\nw = nv.explore(df)")
    assert page.view["readout"].startswith("df.iloc[0, 0]")
    notebook.assert_true(page)


@pytest.mark.parametrize(
    "code",
    [
        "w = nv.explore(rng.random((9, 20, 30)))",
        "w = nv.explore(x + np.random.randn(30))",
        "batches = iter([x[1:], x])\nw = nv.explore(next(batches))",
        "(w,) = map(nv.explore, [x[4:]])",
        "def look(x): return nv.explore(x)\nw = look(x[4:])",
        "def look(a): return nv.explore(a * 2)\nw = look(x)",
        "w = [nv.explore(x) for x in [x[4:]]][0]",
        "w = nv.explore(x)\nx = x + 1",
        "w = nv.explore(x[i:])\ni += 1",
        "w = nv.explore(x.T)\ndel x",
        "b = {'i': x + 1}\nw = nv.explore(b['i'])\nb['i'] = m",
        "import types\no = types.SimpleNamespace(a=x + 1)\nw = nv.explore(o.a)\no.a = m",
        "class D:\n    __getitem__ = lambda *_: x + 1\nd = D()\nw = nv.explore(d[0])",
        "class D:\n    batch = property(lambda _: x + 1)\nd = D()\nw = nv.explore(d.batch)",
        "class D:\n    def mean(self): return x + 1\nd = D()\nw = nv.explore(d.mean())",
        "w = nv.explore(x)\nw.update(rng.random(x.shape))",
    ],
)
def test_code_that_would_give_another_array_is_replaced_by_a_placeholder(code, notebook):
    view = notebook.run(code).view
    assert view["readout"].startswith("<array>[0, 0, 0] = ")
    assert view["call"].startswith("nv.show(<array>, ")


@pytest.mark.parametrize(
    "code",
    [
        "def look(a): return nv.explore(a)\nw = look(m)",
        "w = nv.explore(x)\nm = x\nx = None",
        "w = nv.explore(m := rng.random(x.shape))",
        "w = nv.explore(x)\nw.update(m)",
    ],
)
def test_another_variable_that_holds_the_array_is_used(code, notebook):
    page = notebook.run(code)
    assert page.view["readout"].startswith("m[0, 0, 0] = ")
    notebook.assert_true(page)


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("w = nv.explore(x, overlay=m > 0)", ["m > 0"]),
        ("w = nv.explore(x, overlay={'lesion': m, 2: m > 1})", ["lesion", "2"]),
        ("w = nv.explore(x, overlay=(m, m[0] > 1))", ["m", "m[0] > 1"]),
        ("ms = [m > 0, m > 1]\nw = nv.explore(x, overlay=ms)", ["ms[0]", "ms[1]"]),
        ("ms = {'a': m > 0}\nw = nv.explore(x, overlay=ms)", ["a"]),
        ("w = nv.explore(x, overlay=dict(a=m))", ["a"]),
        ("w = nv.explore(x, overlay=m)\nw.overlay = m < 0", ["m < 0"]),
        ("w = nv.explore(x, overlay=m > 0)\nw.update(x * 2, overlay=m > 0)", ["m > 0"]),
        ("w = nv.explore(x, overlay=m)\nm[:] = 0\nw.update(x)", ["m"]),
        ("w = nv.explore(x, overlay=m > 0)\nw.update(x[1:], overlay=[m[1:]])", ["m[1:]"]),
        ("w = nv.explore(x, overlay=m > 0)\nw.overlay = None", []),
    ],
)
def test_each_overlay_has_a_true_name_and_is_copied(code, names, notebook):
    page = notebook.run(code)
    assert [name for name, _ in page.view["controls"]["overlays"]] == names
    notebook.assert_true(page)


def test_an_item_or_an_attribute_is_a_name_while_it_holds_the_array(notebook):
    code = "import types\no = types.SimpleNamespace(b={'i': x})\nw = nv.explore(o.b['i'][1:])"
    page = notebook.run(code)
    assert page.view["readout"].startswith("o.b['i'][1:][0, 0, 0]")
    notebook.assert_true(page)


def test_a_computed_overlay_loses_its_name_when_arrays_may_have_changed_in_place(notebook):
    view = notebook.run("w = nv.explore(x, overlay=m > -9)\nm[:] = -99\nw.update(x)").view
    assert view["readout"].endswith(" · <overlay> = True")


def test_a_local_variable_that_is_given_another_value_is_noticed(notebook):
    notebook.variables["Page"] = Page
    notebook.run(
        "def look(a):\n    w = nv.explore(a)\n    a = a + 1\n    return w, Page(w).view\n"
        "w, view = look(x * 2)"
    )
    assert notebook.variables["view"]["readout"].startswith("<array>")


def test_an_image_that_takes_no_index_gets_code_that_runs(notebook):
    nibabel = pytest.importorskip("nibabel")
    notebook.variables["image"] = nibabel.Nifti1Image(np.arange(120.0).reshape(4, 5, 6), np.eye(4))
    readout = notebook.run("w = nv.explore(image)").view["readout"]
    code, value = readout.split(" · ")[0].rsplit(" = ", 1)
    assert notebook.evaluate(code) == float(value)


def test_an_overlay_with_no_code_has_a_placeholder(notebook):
    view = notebook.run("w = nv.explore(x, overlay=[m > 0, rng.random(30) > 2])").view
    assert view["readout"].endswith(" · <overlay 1> = False")
    assert "overlay=[m > 0, <overlay 1>]" in view["call"]


@pytest.mark.parametrize(
    "ticks", [np.arange(300) * 7, [datetime.date(2020, 1, day) for day in (1, 2, 3)], [1, "a"]]
)
def test_labels_are_copied_even_if_they_have_no_short_literal(ticks, notebook):
    notebook.variables |= {"ticks": ticks, "y": noise(len(ticks), 30)}
    page = notebook.run("w = nv.explore(y, labels={0: ticks}, missing=np.float32(2))")
    assert "np." not in page.view["call"]
    copied = notebook.evaluate(page.view["call"])
    assert (
        copied._repr_html_()
        == nv.show(
            notebook.variables["y"], labels={0: ticks}, missing=2.0, rows=0, cols=1
        )._repr_html_()
    )


def test_a_sliders_axis_does_not_become_colours_in_the_copy(notebook):
    notebook.variables["y"] = np.arange(192_000).reshape(40, 40, 40, 3).astype("u1")
    notebook.variables["names"] = ["z", "y", "x", "rgb"]
    code = "w = nv.explore(y, names=names, channel_axis=None, rows=1, cols=2, view='ortho')"
    notebook.assert_true(notebook.run(code))


def test_the_copy_reads_everything_if_the_explorer_has(notebook, monkeypatch):
    monkeypatch.setattr("ndviz.analysis.scan.needs_sampling", lambda _: True)
    monkeypatch.setattr("ndviz.scene.reader.needs_sampling", lambda _: True)
    monkeypatch.setattr(NumpySource, "quick_size", 0)
    assert "exact=True" in notebook.run("w = nv.explore(x)").view["call"]


def test_the_copy_runs_however_ndviz_was_imported(notebook):
    page = notebook.run("del nv\nfrom ndviz import explore\nw = explore(x)")
    exec(page.view["call"], dict(notebook.variables))
    assert notebook.run("import ndviz").view["call"].startswith("ndviz.show(x, ")


def test_a_name_does_not_keep_the_variables_of_its_expression_alive(notebook):
    notebook.run("big = x.copy()\nw = nv.explore(big.mean(0))")
    alive = weakref.ref(notebook.variables.pop("big"))
    gc.collect()
    assert alive() is None


def test_a_placeholder_stays_text_in_a_page(notebook):
    page = notebook.run("w = nv.explore(rng.random((2, 3, 4)))")
    assert "<array>[0, :, :]" in text_of(page.explorer._static_html())


def test_the_page_is_told_when_a_cell_gives_the_variable_another_value(monkeypatch):
    shell = InteractiveShell()
    monkeypatch.setattr("ndviz.widgets.slices.widget.get_ipython", lambda: shell)
    shell.run_cell("import numpy as np, ndviz as nv\nx = np.eye(3)\nw = nv.explore(x[1:])")
    w = shell.user_ns["w"]
    page = Page(w)
    assert page.view["readout"] == "x[1:][0, 0] = 0.0"
    shell.run_cell("x = x + 1")
    assert page.messages[-1]["readout"] == "<array>[0, 0] = 0.0"
    w.close()
    assert w._after_cell not in shell.events.callbacks["post_run_cell"]


def test_overlays_in_a_dataclass_are_named_by_their_fields():
    @dataclass
    class Masks:
        lesion: np.ndarray

    masks = Masks(np.eye(4, dtype=int))
    w = nv.explore(np.zeros((4, 4)), overlay=masks)
    view = Page(w).view
    w.close()
    assert "lesion = 1" in view["readout"]
    assert "overlay={'lesion': masks.lesion}" in view["call"]
