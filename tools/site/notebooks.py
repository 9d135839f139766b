"""Runs a notebook, and picks what a page without a kernel can show of each cell."""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import nbformat
from markupsafe import Markup
from nbclient import NotebookClient
from nbformat import NotebookNode
from traitlets.config import Config

from tools.site.prose import Prose, highlighted

_WIDGET = "application/vnd.jupyter.widget-view+json"
_STILL = Markup(
    '<p class="note">This is a still picture. In a running notebook it is an explorer, '
    "with controls that move.</p>"
)
_COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True, slots=True)
class Cell:
    """`html` is prose, or else code. A `predict` tag folds the outputs, and `folded` the code."""

    html: Markup
    is_code: bool = False
    tags: tuple[str, ...] = ()
    outputs: tuple[Markup, ...] = ()


def read(path: Path) -> NotebookNode:
    notebook: NotebookNode = nbformat.read(path, as_version=4)
    return notebook


def executed(notebook: NotebookNode, folder: Path) -> NotebookNode:
    """Run every cell in a new kernel, in `folder`. An error in a cell is raised."""
    with tempfile.TemporaryDirectory() as private:
        # Over TCP, each kernel prints a warning that it is not encrypted.
        sockets = {"transport": "ipc", "ip": f"{private}/kernel"} if os.name == "posix" else {}
        client = NotebookClient(
            notebook,
            timeout=600,
            store_widget_state=False,
            resources={"metadata": {"path": folder}},
            config=Config({"KernelManager": sockets}),
        )
        return client.execute()


def cells_of(notebook: NotebookNode, prose: Prose) -> list[Cell]:
    return [
        Cell(prose(cell.source))
        if cell.cell_type == "markdown"
        else Cell(
            highlighted(cell.source, "ipython3"),
            True,
            tuple(cell.metadata.get("tags", ())),
            tuple(filter(None, map(_output_html, cell.outputs))),
        )
        for cell in notebook.cells
        if cell.cell_type != "raw" and cell.source
    ]


def _output_html(output: NotebookNode) -> Markup:
    data = output.get("data", {})
    if _WIDGET in data:  # An explorer leaves its still picture as an output of its own.
        return _STILL
    if "text/html" in data:
        return Markup(data["text/html"])
    if png := data.get("image/png"):
        return Markup('<img src="data:image/png;base64,{}" alt="output">').format(png)
    text = output.get("text") or data.get("text/plain") or "\n".join(output.get("traceback", ()))
    return Markup("<pre>{}</pre>").format(_COLOUR_CODES.sub("", text)) if text else Markup()
