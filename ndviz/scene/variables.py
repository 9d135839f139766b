"""The name that the user has for an array."""

import sys
from collections.abc import Mapping
from inspect import CO_OPTIMIZED
from types import FrameType
from typing import Any

_PLUMBING = ("ndviz", "traitlets", "ipywidgets", "anywidget")


def variable_name(array: Any) -> str | None:
    """A variable of the calling code that holds this very object: the newest, if several do."""
    frame = users_frame()
    return name_among({**frame.f_globals, **dict(locals_of(frame))}, array) if frame else None


def name_among(variables: Mapping[str, Any], value: Any) -> str | None:
    """The newest variable that holds this very object. IPython's `_` and `_3` do not count."""
    names = (name for name, held in reversed(list(variables.items())) if held is value)
    return next((name for name in names if name.isidentifier() and name[0] != "_"), None)


def users_frame() -> FrameType | None:
    """The frame of the code that called ndviz, or that set a trait of one of its widgets."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _PLUMBING:
        frame = frame.f_back
    return frame


def locals_of(frame: FrameType) -> list[tuple[str, Any]]:
    """Before Python 3.13, a look leaves a copy in the frame, which would keep arrays alive."""
    copy = frame.f_locals
    variables, is_ours = list(copy.items()), sys.getrefcount(copy) <= 3
    if sys.version_info < (3, 13) and frame.f_code.co_flags & CO_OPTIMIZED and is_ours:
        copy.clear()
    return variables
