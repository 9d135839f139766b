"""The name that the user has for an array."""

import sys
from inspect import CO_OPTIMIZED, currentframe
from traceback import walk_stack
from types import FrameType
from typing import Any

_PLUMBING = ("ndviz", "traitlets", "ipywidgets", "anywidget")


def variable_name(array: Any) -> str | None:
    """A variable of the calling code that holds this very object: the newest, if several do."""
    for frame, _ in walk_stack(currentframe()):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _PLUMBING:
            variables = [*frame.f_globals.items(), *_locals_of(frame)]
            names = (name for name, value in reversed(variables) if value is array)
            return next((name for name in names if name.isidentifier() and name[0] != "_"), None)
    return None


def _locals_of(frame: FrameType) -> list[tuple[str, Any]]:
    """Before Python 3.13, a look leaves a copy in the frame, which would keep arrays alive."""
    copy = frame.f_locals
    variables, is_ours = list(copy.items()), sys.getrefcount(copy) <= 3
    if sys.version_info < (3, 13) and frame.f_code.co_flags & CO_OPTIMIZED and is_ours:
        copy.clear()
    return variables
