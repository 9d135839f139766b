"""`jupyter nbconvert --to ndviz-pdf`."""

import shutil
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import numpy as np
import pypdfium2
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

import ndviz as nv

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
EXPORTER = EntryPoint(
    "", PROJECT["project"]["entry-points"]["nbconvert.exporters"]["ndviz-pdf"], ""
)


@pytest.fixture
def notebook():
    picture, explorer = nv.show([[1.5, np.nan]], title="first"), nv.explore([[71, 72]])
    bundles = [
        {"text/html": picture._repr_html_(), "text/plain": "as text"},
        explorer._still(),
        {"text/html": "<b>not ours</b>", "text/plain": "left alone"},
    ]
    explorer.close()
    outputs = [new_output("display_data", data) for data in bundles]
    return new_notebook(cells=[new_code_cell("x", outputs=outputs)])


def text_of(pdf):
    with pypdfium2.PdfDocument(pdf) as document:
        return "".join(page.get_textpage().get_text_range() for page in document)


def test_latex_is_given_a_picture_of_each_view(notebook, monkeypatch):
    given = {}

    def in_place_of_latex(self, name):
        given.update((path.name, path.read_bytes()) for path in Path().iterdir())
        Path(name).with_suffix(".pdf").touch()

    monkeypatch.setattr(EXPORTER.load(), "run_latex", in_place_of_latex)
    monkeypatch.setattr(EXPORTER.load(), "run_bib", lambda *_: False)
    EXPORTER.load()().from_notebook_node(notebook)
    latex = given.pop("notebook.tex").decode()
    assert "left alone" in latex and "as text" not in latex and "needs a notebook" not in latex
    first, second = (text_of(given[name]) for name in sorted(given) if name in latex)
    assert "first" in first and "1 NaN" in first and "72" in second
    assert "application/pdf" not in notebook.cells[0].outputs[0].data


@pytest.mark.skipif(not shutil.which("xelatex"), reason="needs TeX")
def test_the_pdf_has_the_pictures(notebook):
    text = text_of(EXPORTER.load()(latex_count=1).from_notebook_node(notebook)[0])
    assert "1 NaN" in text and "72" in text and "as text" not in text
