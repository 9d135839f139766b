"""The function `options`, which sets defaults for every picture and for the scans behind them."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from numbers import Integral
from threading import Lock
from types import EllipsisType
from typing import Any

from ndviz.scene.checks import Style, is_several
from ndviz.sources import threads as scan_threads


@dataclass(frozen=True, slots=True)
class CellOptions:
    """What `%load_ext ndviz` does in ordinary cells."""

    explain_errors: bool = True
    rich_print: bool = False


cell_listeners: list[Callable[[], None]] = []
"""Each of these is called when the cell options have been set."""
_cell_options = CellOptions()
_current = Style()
_open_blocks: list["_OptionsBlock"] = []
_lock = Lock()


def cell_options() -> CellOptions:
    """Return the options for ordinary cells that are in force."""
    return _cell_options


def _set_cell_options(chosen: CellOptions) -> None:
    global _cell_options
    _cell_options = chosen
    for listener in cell_listeners:
        listener()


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
    explain_errors: bool | EllipsisType | None = ...,
    rich_print: bool | EllipsisType | None = ...,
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
    explain_errors : bool or None, optional
        Whether a card follows the traceback of an array error. It acts only after
        `%load_ext ndviz`, and is on by default.
    rich_print : bool or None, optional
        Whether `print` in a cell shows each array as a picture. It acts only after
        `%load_ext ndviz`, and is off by default, since programs read printed text.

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
    for_cells = _checked_switches(explain_errors=explain_errors, rich_print=rich_print)
    previous = (_current, scan_threads.limit, _cell_options)
    if threads is not ...:
        scan_threads.limit = _checked_threads(threads)
    _current = style
    _set_cell_options(for_cells)
    return _OptionsBlock(previous)


def _checked_switches(**asked: Any) -> CellOptions:
    chosen = _cell_options
    for name, value in asked.items():
        if value is ...:
            continue
        if value is None:
            value = getattr(CellOptions(), name)
        if not isinstance(value, bool):
            raise TypeError(f"{name} must be True, False or None, not {type(value).__name__}.")
        chosen = replace(chosen, **{name: value})
    return chosen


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

    def __init__(self, previous: tuple[Style, int | None, CellOptions]) -> None:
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
                _current, scan_threads.limit, for_cells = self._previous
                _set_cell_options(for_cells)

    def __repr__(self) -> str:
        return self._text
