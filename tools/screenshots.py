"""Runs the tour in JupyterLab, and saves the cells tagged `screenshot:NAME` to docs/images.

`python -m tools.screenshots`, or with `--dark FOLDER` to check the dark theme.
"""

import argparse
import tempfile
from pathlib import Path

from PIL import Image

from tests.browser.lab import chromium, jupyterlab, pixels
from tools.site.notebooks import read

ROOT = Path(__file__).resolve().parents[1]
_TAG = "screenshot:"


def take(folder: Path, dark: bool) -> None:
    tour = read(ROOT / "notebooks" / "tour.ipynb")
    code = [cell for cell in tour.cells if cell.cell_type == "code"]
    folder.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        chromium() as browser,
        jupyterlab(browser, scratch) as lab,
    ):
        notebook = lab.open(tour, dark=dark, width=940, height=1400, density=2)
        notebook.run_all()
        notebook.page.wait_for_timeout(3000)  # For the explorers' scans.
        notebook.page.add_style_tag(content=".jp-OutputPrompt, .jp-InputPrompt {display: none}")
        for number, cell in enumerate(code):
            for tag in cell.metadata.get("tags", ()):
                if tag.startswith(_TAG):
                    shot = Image.fromarray(pixels(notebook.cells.nth(number)))
                    shot.save(folder / f"{tag.removeprefix(_TAG)}.png", optimize=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dark", type=Path, metavar="FOLDER")
    elsewhere = parser.parse_args().dark
    take(elsewhere or ROOT / "docs" / "images", dark=bool(elsewhere))
