"""`jupyter nbconvert --to ndviz-pdf`: nbconvert's PDF, with pictures in place of their text.

LaTeX cannot take HTML. Drawing it here, and not in the kernel, costs a notebook no time or room.
"""

from base64 import b64encode
from copy import deepcopy
from typing import Any

from nbconvert.exporters.pdf import PDFExporter
from nbformat import NotebookNode

from ndviz.display.saving import renderer
from ndviz.scene.checks import Style


class PicturePDFExporter(PDFExporter):
    export_from_notebook = "PDF with ndviz pictures"

    def from_notebook_node(self, nb: NotebookNode, resources: Any = None, **more: Any) -> Any:
        return super().from_notebook_node(_with_pictures(nb), resources, **more)  # type: ignore[no-untyped-call]


def _with_pictures(notebook: NotebookNode) -> NotebookNode:
    notebook = deepcopy(notebook)
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            data = output.get("data", {})
            html = data.get("text/html", "")
            if 'class="ndviz' in html:
                pdf = renderer(".pdf").pdf_of(html, Style().width, "")
                data["application/pdf"] = b64encode(pdf).decode()
    return notebook
