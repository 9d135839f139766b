"""What every static result can do."""

from abc import ABC, abstractmethod
from os import PathLike
from pathlib import Path

from ndviz.api.options import current_style
from ndviz.display.markup import page
from ndviz.display.saving import PAGE_SUFFIXES, checked_suffix, renderer, write_safely
from ndviz.display.terminal import encodable


class Result(ABC):
    """Shows as a picture in a notebook and as text in a terminal, and saves as a file."""

    _width = 0
    """The room that the view was made for, in pixels. 0 stands for the default."""

    @abstractmethod
    def _repr_html_(self) -> str: ...

    @abstractmethod
    def __repr__(self) -> str: ...

    def __str__(self) -> str:
        return encodable(repr(self))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a page that needs no other file (`.html`), an image (`.png`) or a `.pdf`.

        The last two need the extra `export`. If saving fails, an existing file stays as it was.
        """
        suffix, title = checked_suffix(path), Path(path).stem
        if suffix in PAGE_SUFFIXES:
            write_safely(path, page(self._repr_html_(), title))
            return
        draw, html, width = renderer(suffix), self._repr_html_(), self._page_width
        is_png = suffix == ".png"
        write_safely(path, draw.png_of(html, width) if is_png else draw.pdf_of(html, width, title))

    @property
    def _page_width(self) -> int:
        return self._width or current_style(None, None, None).width
