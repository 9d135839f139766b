"""Tells a bug in ndviz from an error in the user's code.

ndviz runs in the middle of the user's function, so both come out of the same call. An error is
the user's if the last frame of ndviz that it passed through was only making a call for the user.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from traceback import walk_tb
from types import CodeType
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_FOLDERS = tuple(f"{_PACKAGE / name}{os.sep}" for name in ("tracing", "watching", "diagnosis"))
_passing_errors_on: set[CodeType] = set()


class InternalError(RuntimeError):
    """ndviz itself failed. Raise this from the original error, which keeps the traceback."""

    def __init__(self, cause: object) -> None:
        if isinstance(cause, BaseException):
            cause = (
                f"ndviz failed while it followed your function ({type(cause).__name__}: {cause}). "
                "This is a bug in ndviz, and not in your code. "
                "Please report it with this traceback."
            )
        super().__init__(cause)


def passes_errors_on(function: F) -> F:
    """Mark a function whose errors are the user's, because it only makes a call for the user."""
    _passing_errors_on.add(function.__code__)
    return function


@passes_errors_on
def call_for_user(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Make a call that the user's code asked for, so that its errors count as the user's."""
    return function(*args, **kwargs)


def is_internal(error: BaseException) -> bool:
    """Return whether an error came from ndviz's own work."""
    codes = [frame.f_code for frame, _ in walk_tb(error.__traceback__)]
    in_ndviz = [code for code in codes if code.co_filename.startswith(_FOLDERS)]
    return bool(in_ndviz) and in_ndviz[-1] not in _passing_errors_on
