"""Defaults for every picture."""

from contextlib import AbstractContextManager
from dataclasses import replace
from types import EllipsisType

from ndviz.scene.checks import Style

_current = Style()


def current_style(cmap: str | None, precision: int | None, width: int | None) -> Style:
    """The defaults, under whatever one call asked for."""
    return _current.with_given(cmap=cmap, precision=precision, width=width)


class _Restorer(AbstractContextManager[None]):
    def __init__(self, previous: Style) -> None:
        self._previous, self._made = previous, _current

    def __exit__(self, *_: object) -> None:
        global _current
        _current = self._previous

    def __repr__(self) -> str:
        made = self._made
        return f"options(cmap={made.cmap!r}, precision={made.precision}, width={made.width})"


def options(
    *,
    cmap: str | EllipsisType | None = ...,
    precision: int | EllipsisType | None = ...,
    width: int | EllipsisType | None = ...,
) -> AbstractContextManager[None]:
    """Set defaults; as a `with` block, for that block only. `None` restores ndviz's own choice.

    `cmap` names a colour map, `precision` is the number of digits after the point in a cell,
    and `width` is in pixels.

    >>> import ndviz as nv
    >>> with nv.options(precision=1):
    ...     ">3.1<" in nv.show([3.14159])._repr_html_()
    True
    """
    global _current
    asked = {"cmap": cmap, "precision": precision, "width": width}
    given = {name: value for name, value in asked.items() if value is not ...}
    unset = {name: getattr(Style(), name) for name in given}
    previous, _current = _current, replace(_current, **unset).with_given(**given)
    return _Restorer(previous)
