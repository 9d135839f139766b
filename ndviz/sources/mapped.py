"""Arrays that stay in a large file, and notice when it changes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ndviz.sources.archive import blaming
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import Block, HostArray
from ndviz.sources.windows import Window


class Stamp:
    """A file as it was when it was opened."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._state = self._current_state()

    def _current_state(self) -> tuple[int, int, int] | None:
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def check(self) -> None:
        if (state := self._current_state()) != self._state:
            with blaming(repr(str(self._path))):
                fate = "changed" if state else "been moved or deleted"
                raise ValueError(f"it has {fate} since it was opened. Load it again")


class Mapped(np.memmap[Any, Any]):
    """A map of a file. Touching one whose file has shrunk would kill the process."""

    _stamp: Stamp | None = None

    @classmethod
    def guarding(cls, values: HostArray, stamp: Stamp) -> Mapped:
        mapped = values.view(cls)
        mapped._stamp, mapped.flags.writeable = stamp, False
        return mapped

    def __array_finalize__(self, parent: Any) -> None:
        super().__array_finalize__(parent)
        is_view = parent is not None and np.may_share_memory(self, parent)
        self._stamp = getattr(parent, "_stamp", None) if is_view else None

    def _check(self) -> None:
        if self._stamp:
            self._stamp.check()

    def __getitem__(self, key: Any) -> Any:
        self._check()
        return np.ndarray.__getitem__(self, key)  # memmap's own may give an unguarded view.

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        if "out" in options:
            options["out"] = tuple(map(_checked, options["out"]))
        options = {name: _checked(option) for name, option in options.items()}
        return getattr(ufunc, method)(*map(_checked, inputs), **options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        self._check()
        return super().__array_function__(function, types, args, kwargs)


def _checked(operand: Any) -> Any:
    if not isinstance(operand, Mapped):
        return operand
    operand._check()
    return np.asarray(operand)


class MappedSource(NumpySource):
    def __init__(self, array: Mapped) -> None:
        super().__init__(array)
        self._check = array._check

    def block(self, window: Window) -> Block:
        self._check()
        return super().block(window)
