"""What every static result can do."""

from abc import ABC, abstractmethod
from os import PathLike
from pathlib import Path

from ndviz.display.markup import page


class Result(ABC):
    """Shows as a picture in a notebook and as text in a terminal, and saves as a page."""

    @abstractmethod
    def _repr_html_(self) -> str: ...

    @abstractmethod
    def __repr__(self) -> str: ...

    def save(self, path: str | PathLike[str]) -> None:
        """Write one HTML page that needs no other file and no network."""
        file = Path(path)
        file.write_text(page(self._repr_html_(), file.stem), encoding="utf-8")
