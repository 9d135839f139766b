"""Arrays that stay in a large file, and notice when it changes."""

from __future__ import annotations

import mmap
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ndviz.sources.archive import blaming
from ndviz.sources.numpy_source import NumpySource, memory_order
from ndviz.sources.source import Block, HostArray
from ndviz.sources.windows import Window

_MOST_RESIDENT = 2**24  # Bytes of a file that a sample keeps mapped.
_SAVERS = (np.save, np.savez, np.savez_compressed, np.savetxt)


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

    def is_of(self, path: Path) -> bool:
        return path.exists() and self._path.exists() and path.samefile(self._path)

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
        if function in _SAVERS:
            target = args[0] if args else kwargs.get("file", kwargs.get("fname"))
            args = tuple(_spared(value, target) for value in args)
            kwargs = {name: _spared(value, target) for name, value in kwargs.items()}
        return super().__array_function__(function, types, args, kwargs)

    def copy(self, order: Any = "C") -> Any:
        return _checked(self).copy(order)


def _spared(value: Any, target: Any) -> Any:
    """NumPy empties a file before it reads what it is to save, so that is copied out of it."""
    if isinstance(value, Mapped) and value._stamp and isinstance(target, str | os.PathLike):
        name = os.fspath(target)
        if value._stamp.is_of(Path(name)) or value._stamp.is_of(Path(f"{name}.npy")):
            return value.copy("K")
    return value


def _checked(operand: Any) -> Any:
    if not isinstance(operand, Mapped):
        return operand
    operand._check()
    return np.asarray(operand)


class MappedSource(NumpySource):
    def __init__(self, array: Mapped) -> None:
        super().__init__(array)
        self._check = array._check
        owner: Any = array
        while isinstance(owner, np.ndarray):
            owner = owner.base
        self._map = getattr(owner, "obj", owner)  # Perhaps behind a memoryview.

    def block(self, window: Window) -> Block:
        self._check()
        block = super().block(window)
        is_sample = any((part.step or 1) > 1 for part in window) and block.values.size
        if is_sample and isinstance(self._map, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            return replace(block, values=self._gathered(block.values))
        return block

    def _gathered(self, view: HostArray) -> HostArray:
        """A sample touches pages all over the file. They are let go as it is copied."""
        sample, axis = np.empty_like(view), memory_order(view)[0]
        count = max(1, _MOST_RESIDENT // max(1, abs(view.strides[axis])))
        for start in range(0, view.shape[axis], count):
            slab = (*[slice(None)] * axis, slice(start, start + count))
            sample[slab] = view[slab]
            self._map.madvise(mmap.MADV_DONTNEED)
        return sample
