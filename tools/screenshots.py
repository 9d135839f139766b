"""Runs the notebooks, the manual and the README in JupyterLab, and writes docs/images.

`python -m tools.screenshots`, or with `--dark FOLDER` to check the dark theme.
"""

import argparse
import re
import tempfile
from pathlib import Path
from typing import Any

from PIL import Image

from tests.browser.lab import chromium, jupyterlab, pixels
from tools.site.notebooks import read

ROOT = Path(__file__).resolve().parents[1]
_TAG = "screenshot:"
_EXAMPLE = re.compile(r"```python\n(.*?)```\s*(?:!\[.*?\]\(images/(.*?)\))?", re.DOTALL)
_PANEL_HEIGHT = 1100
_MARGIN = 16


def examples_in(page: Path) -> list[tuple[str, str]]:
    """Each one's code, and the image that follows it, if one does."""
    return _EXAMPLE.findall(page.read_text(encoding="utf-8"))


def settle(notebook: Any) -> None:
    notebook.page.add_style_tag(content=".jp-OutputPrompt, .jp-InputPrompt {display: none}")
    notebook.page.wait_for_timeout(3000)  # For the explorers' scans.


def take_cells(lab: Any, path: Path, folder: Path, dark: bool) -> None:
    """The cells of a notebook that are tagged `screenshot:NAME`."""
    content = read(path)
    notebook = lab.open(content, dark=dark, width=940, height=1700, density=2)
    notebook.run_all()
    settle(notebook)
    for number, cell in enumerate(cell for cell in content.cells if cell.cell_type == "code"):
        for tag in cell.metadata.get("tags", ()):
            if tag.startswith(_TAG):
                shot = Image.fromarray(pixels(notebook.cells.nth(number)))
                shot.save(folder / f"{tag.removeprefix(_TAG)}.png", optimize=True)


def outputs_of(lab: Any, codes: list[str], **window: Any) -> list[Any]:
    notebook = lab.run(*codes, **window)
    settle(notebook)
    return [notebook.output(number) for number in range(len(codes))]


def take_examples(lab: Any, page: Path, folder: Path, dark: bool) -> None:
    """The output of each example that an image of the gallery's folder follows."""
    codes, names = zip(*examples_in(page), strict=True)
    outputs = outputs_of(lab, list(codes), dark=dark, width=940, height=1400)
    for name, output in zip(names, outputs, strict=True):
        if name.startswith("gallery/"):
            whole = output.locator(".ndviz").first  # Each panel inside it has this class too.
            Image.fromarray(pixels(whole)).save(folder / name, optimize=True)


def take_readme(lab: Any, folder: Path, dark: bool) -> None:
    """The README's images are those of its examples, in order. They stand side by side."""
    readme = ROOT / "README.md"
    names = re.findall(r'src="docs/images/(.*?)"', readme.read_text(encoding="utf-8"))
    codes = ["import ndviz, torch; torch.manual_seed(0); ndviz.options(width=440);"]
    codes += [code for code, _ in examples_in(readme)]
    _, *outputs = outputs_of(lab, codes, dark=dark, width=600, height=1000, density=2)
    for name, output in zip(names, outputs, strict=True):
        shot = Image.fromarray(pixels(output))
        size, background = (shot.width + _MARGIN, _PANEL_HEIGHT), shot.getpixel((-1, 0))
        panel = Image.new("RGB", size, background)
        panel.paste(shot, (_MARGIN, _MARGIN))
        panel.save(folder / name, optimize=True)


def take(folder: Path, dark: bool) -> None:
    for name in ("gallery", "readme"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        chromium() as browser,
        jupyterlab(browser, scratch) as lab,
    ):
        for path in sorted((ROOT / "notebooks").glob("*.ipynb")):
            if _TAG in path.read_text(encoding="utf-8"):
                take_cells(lab, path, folder, dark)
                lab.close_notebooks()
        for page in sorted((ROOT / "docs").glob("*.md")):
            if "(images/gallery/" in page.read_text(encoding="utf-8"):
                take_examples(lab, page, folder, dark)
                lab.close_notebooks()
        take_readme(lab, folder, dark)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dark", type=Path, metavar="FOLDER")
    elsewhere = parser.parse_args().dark
    take(elsewhere or ROOT / "docs" / "images", dark=bool(elsewhere))
