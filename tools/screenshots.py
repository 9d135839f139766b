"""Runs the notebooks and the gallery in JupyterLab, and saves their pictures to docs/images.

`python -m tools.screenshots`, or with `--dark FOLDER` to check the dark theme.
"""

import argparse
import re
import tempfile
from pathlib import Path
from typing import Any

import nbformat
from PIL import Image

from tests.browser.lab import chromium, jupyterlab, pixels
from tools.site.notebooks import read

ROOT = Path(__file__).resolve().parents[1]
_TAG = "screenshot:"
_EXAMPLE = re.compile(r"```python\n(.*?)```\s*(?:!\[.*?\]\(images/(.*?)\))?", re.DOTALL)


def take_cells(lab: Any, path: Path, folder: Path, dark: bool) -> None:
    """The cells of a notebook that are tagged `screenshot:NAME`."""
    content = read(path)
    notebook = lab.open(content, dark=dark, width=940, height=1700, density=2)
    notebook.run_all()
    notebook.page.wait_for_timeout(3000)  # For the explorers' scans.
    notebook.page.add_style_tag(content=".jp-OutputPrompt, .jp-InputPrompt {display: none}")
    for number, cell in enumerate(cell for cell in content.cells if cell.cell_type == "code"):
        for tag in cell.metadata.get("tags", ()):
            if tag.startswith(_TAG):
                shot = Image.fromarray(pixels(notebook.cells.nth(number)))
                shot.save(folder / f"{tag.removeprefix(_TAG)}.png", optimize=True)


def take_gallery(lab: Any, folder: Path, dark: bool) -> None:
    """The output of each example that an image follows."""
    examples = _EXAMPLE.findall((ROOT / "docs" / "gallery.md").read_text(encoding="utf-8"))
    cells = [nbformat.v4.new_code_cell(code) for code, _ in examples]
    notebook = lab.open(nbformat.v4.new_notebook(cells=cells), dark=dark, width=940, height=1400)
    notebook.run_all()
    for number, (_, name) in enumerate(examples):
        if name:
            shot = Image.fromarray(pixels(notebook.output(number).locator(".ndviz")))
            shot.save(folder / name, optimize=True)


def take(folder: Path, dark: bool) -> None:
    (folder / "gallery").mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        chromium() as browser,
        jupyterlab(browser, scratch) as lab,
    ):
        for path in sorted((ROOT / "notebooks").glob("*.ipynb")):
            if _TAG in path.read_text(encoding="utf-8"):
                take_cells(lab, path, folder, dark)
        take_gallery(lab, folder, dark)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dark", type=Path, metavar="FOLDER")
    elsewhere = parser.parse_args().dark
    take(elsewhere or ROOT / "docs" / "images", dark=bool(elsewhere))
