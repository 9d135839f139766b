"""Lays the pages out as they lie in the repository, so that relative links carry over."""

import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from nbformat import NotebookNode

from tools.site.notebooks import Cell, cells_of, executed, read
from tools.site.prose import Prose

_HERE = Path(__file__).resolve().parent
_TEMPLATES = Environment(loader=FileSystemLoader(_HERE), autoescape=True, undefined=StrictUndefined)
_SECTIONS = {
    "Start": ("README.md", "notebooks/tour.ipynb"),
    "Course": ("notebooks/[0-9]*.ipynb",),
    "Manual": ("docs/*.md", "CHANGELOG.md"),
}


@dataclass(frozen=True, slots=True)
class Page:
    source: Path
    target: Path
    section: str
    title: str


def run_notebook(path: Path) -> NotebookNode:
    print(f"Running {path.name}", flush=True)
    return executed(read(path), path.parent)


def build(root: Path, site: Path, run: Callable[[Path], NotebookNode] = run_notebook) -> None:
    """Write the site of the repository at `root`. `run` gives a notebook with its outputs."""
    readme = (root / "README.md").read_text(encoding="utf-8")

    def place(source: Path) -> tuple[int, Path]:
        """The manual goes in the order of the README's closing table."""
        listed = readme.rfind(f"](docs/{source.name})")
        return listed if listed >= 0 else len(readme), source

    pages = {
        source: Page(source, site / _name(source.relative_to(root)), section, _title(source))
        for section, patterns in _SECTIONS.items()
        for pattern in patterns
        for source in sorted(root.glob(pattern), key=place)
    }

    def relink(page: Page, address: str) -> str | None:
        url = urlsplit(address)
        if url.scheme or url.netloc or not url.path:
            return address
        linked = (page.source.parent / unquote(url.path)).resolve()
        if not linked.exists() or not linked.is_relative_to(root):
            raise FileNotFoundError(f"{page.source.name} links to {address}, which is not there")
        if linked.is_dir():  # The site has no listing, so its first page stands for a folder.
            inside = sorted(source for source in pages if source.parent == linked)
            return _address(page, pages[inside[0]].target) if inside else None
        if linked in pages:
            target = pages[linked].target
        else:
            target = site / linked.relative_to(root)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(linked, target)
        return url._replace(path=_address(page, target)).geturl()

    site.mkdir(parents=True, exist_ok=True)
    style = Path(shutil.copy(_HERE / "site.css", site))
    for page in pages.values():
        prose = Prose(partial(relink, page))
        if page.source.suffix == ".ipynb":
            cells = cells_of(run(page.source), prose)
        else:
            cells = [Cell(prose(page.source.read_text(encoding="utf-8")))]
        html = _TEMPLATES.get_template("page.html").render(
            page=page,
            pages=list(pages.values()),
            cells=cells,
            style=style,
            address=partial(_address, page),
        )
        page.target.parent.mkdir(exist_ok=True)
        page.target.write_text(html, encoding="utf-8")


def _name(source: Path) -> Path:
    return Path("index.html") if source == Path("README.md") else source.with_suffix(".html")


def _title(source: Path) -> str:
    is_notebook = source.suffix == ".ipynb"
    text = read(source).cells[0].source if is_notebook else source.read_text(encoding="utf-8")
    heading = re.search(r"^# (.+)", text, re.MULTILINE)
    return heading[1].replace("`", "") if heading else source.stem


def _address(page: Page, target: Path) -> str:
    return quote(Path(os.path.relpath(target, page.target.parent)).as_posix())
