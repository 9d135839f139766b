"""Defaults for every picture, and for the scans behind them."""

from contextlib import AbstractContextManager
from dataclasses import replace
from numbers import Integral
from threading import Lock
from types import EllipsisType
from typing import Any

from ndviz.scene.checks import Style, is_several
from ndviz.sources import threads as scan_threads

_current = Style()
_open_blocks: list["_Restorer"] = []
_lock = Lock()


def current_style(cmap: str | None, precision: int | None, width: int | None) -> Style:
    """The defaults, under whatever one call asked for."""
    return _current.with_given(cmap=cmap, precision=precision, width=width)


class _Restorer(AbstractContextManager[None]):
    def __init__(self, style: Style, threads: int | None) -> None:
        self._previous = style, threads
        self._text = (
            f"options(cmap={_current.cmap!r}, precision={_current.precision}, "
            f"width={_current.width}, threads={scan_threads.limit})"
        )

    def __enter__(self) -> Any:
        _open_blocks.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        """Blocks on two threads can end out of turn. The later one then restores for both."""
        global _current
        with _lock:
            at = [*_open_blocks, self].index(self)  # `ExitStack.push` exits without entering.
            del _open_blocks[at : at + 1]
            if at < len(_open_blocks):
                _open_blocks[at]._previous = self._previous
            else:
                _current, scan_threads.limit = self._previous

    def __repr__(self) -> str:
        return self._text


def _checked_threads(threads: object) -> int | None:
    if threads is None:
        return None
    if not isinstance(threads, Integral) or isinstance(threads, bool):
        raise TypeError(f"threads must be a whole number or None, not {type(threads).__name__}")
    if int(threads) < 1:
        raise ValueError(f"threads must be at least 1, but it is {threads}")
    return int(threads)


def style_keywords(cmap: Any, precision: int | None, width: int | None) -> dict[str, Any]:
    """The same as keywords of a view, which may have a colour map for each channel."""
    if is_several(cmap):
        return current_style(None, precision, width).keywords | {"cmap": cmap}
    return current_style(cmap, precision, width).keywords


def options(
    *,
    cmap: str | EllipsisType | None = ...,
    precision: int | EllipsisType | None = ...,
    width: int | EllipsisType | None = ...,
    threads: int | EllipsisType | None = ...,
) -> AbstractContextManager[None]:
    """Set defaults; as a `with` block, for that block only. `None` restores ndviz's own choice.

    `cmap` names a colour map, `precision` is the number of digits after the point in a cell,
    and `width` is in pixels. `threads` is how many a scan may use: by default, as many as the
    process may. The figures are the same for any number.

    >>> import ndviz as nv
    >>> with nv.options(precision=1):
    ...     ">3.1<" in nv.show([3.14159])._repr_html_()
    True
    """
    global _current
    asked = {"cmap": cmap, "precision": precision, "width": width}
    given = {name: value for name, value in asked.items() if value is not ...}
    unset = {name: getattr(Style(), name) for name in given}
    style = replace(_current, **unset).with_given(**given)
    previous = _current, scan_threads.limit
    if threads is not ...:
        scan_threads.limit = _checked_threads(threads)
    _current = style
    return _Restorer(*previous)
