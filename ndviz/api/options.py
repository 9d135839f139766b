"""The function `options`, which sets defaults for every picture and for the scans behind them."""

from contextlib import AbstractContextManager
from dataclasses import replace
from numbers import Integral
from threading import Lock
from types import EllipsisType
from typing import Any

from ndviz.scene.checks import Style, is_several
from ndviz.sources import threads as scan_threads

_current = Style()
_open_blocks: list["_OptionsBlock"] = []
_lock = Lock()


def current_style(cmap: str | None, precision: int | None, width: int | None) -> Style:
    """Return the style of one call. Each argument that is None takes the user's default."""
    return _current.with_given(cmap=cmap, precision=precision, width=width)


def style_keywords(cmap: Any, precision: int | None, width: int | None) -> dict[str, Any]:
    """Return the same as keywords of a view, which may have a colour map for each channel."""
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
    """Set defaults for all later pictures, or only for those inside a `with` block.

    An option that is left out stays as it is. None gives back ndviz's own choice.

    Parameters
    ----------
    cmap : str or None, optional
        The name of a colour map.
    precision : int or None, optional
        The number of digits after the point in printed values.
    width : int or None, optional
        The room for a picture, in pixels.
    threads : int or None, optional
        How many threads a scan may use. By default, it uses as many as the process may. The
        statistics are the same for any number of threads.

    Returns
    -------
    context manager
        If it is used in a `with` statement, it restores the earlier options at the end.

    Examples
    --------
    >>> import ndviz as nv
    >>> with nv.options(precision=1):
    ...     ">3.1<" in nv.show([3.14159])._repr_html_()
    True
    """
    global _current
    asked = {"cmap": cmap, "precision": precision, "width": width}
    given = {name: value for name, value in asked.items() if value is not ...}
    own_choices = {name: getattr(Style(), name) for name in given}
    style = replace(_current, **own_choices).with_given(**given)
    previous = (_current, scan_threads.limit)
    if threads is not ...:
        scan_threads.limit = _checked_threads(threads)
    _current = style
    return _OptionsBlock(previous)


def _checked_threads(threads: object) -> int | None:
    if threads is None:
        return None
    if not isinstance(threads, Integral) or isinstance(threads, bool):
        raise TypeError(f"threads must be a whole number or None, not {type(threads).__name__}.")
    if int(threads) < 1:
        raise ValueError(f"threads must be at least 1, but it is {threads}.")
    return int(threads)


class _OptionsBlock(AbstractContextManager[None]):
    """Restores the earlier options when its `with` block ends."""

    def __init__(self, previous: tuple[Style, int | None]) -> None:
        self._previous = previous
        self._text = (
            f"options(cmap={_current.cmap!r}, precision={_current.precision}, "
            f"width={_current.width}, threads={scan_threads.limit})"
        )

    def __enter__(self) -> Any:
        _open_blocks.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        global _current
        with _lock:
            later_blocks = []
            # `ExitStack.push` calls this without having entered the block.
            if self in _open_blocks:
                later_blocks = _open_blocks[_open_blocks.index(self) + 1 :]
                _open_blocks.remove(self)
            if later_blocks:
                # Blocks on two threads can end out of order. The later one then restores for both.
                later_blocks[0]._previous = self._previous
            else:
                _current, scan_threads.limit = self._previous

    def __repr__(self) -> str:
        return self._text
