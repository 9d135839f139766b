"""What both kinds of NDArray hold: their values, their axis names and their context.

An NDArray in main memory is a subclass of NumPy's array (`ndarray.py`). One on a GPU, or one whose
memory is not allocated yet, cannot be that, so it is a `WrappedArray` (`wrapped.py`). The classes
`Storage`, `Protocols`, `Methods` and `Extensions` hold what the two have in common.
"""

from __future__ import annotations

import sys
import threading
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from ndviz.core.axes import Names
from ndviz.core.buffers import Buffer
from ndviz.core.context import Context, library_for, working_on
from ndviz.core.reshape import integer_sizes
from ndviz.core.type_flags import TypeFlag, type_flag_of


class Reservation:
    """Memory that is allocated at its first use, and shared by an array and its reshaped views."""

    def __init__(self, shape: Any, dtype: Any, ctx: Context) -> None:
        library_for(ctx)  # A missing GPU is reported now, not at some later read.
        self.context = ctx
        self.buffer: Buffer = None
        self._lock = threading.Lock()
        # The stand-in repeats one value, so NumPy can answer questions about its shape.
        value = np.zeros((), dtype)  # A subarray dtype adds axes here.
        sizes = integer_sizes(shape) + value.shape
        if min(sizes, default=0) < 0:
            raise ValueError(f"sizes cannot be negative, but the shape is {sizes}")
        if prod(size or 1 for size in sizes) * value.itemsize > sys.maxsize:
            raise ValueError(f"shape {sizes} is too big: its bytes cannot be counted in 64 bits")
        self.stand_in = np.broadcast_to(value, sizes)

    def claim(self) -> Buffer:
        with self._lock:
            if self.buffer is None:
                with working_on(self.context) as library:
                    self.buffer = library.empty(self.stand_in.shape, self.stand_in.dtype)
        return self.buffer


class Storage:
    """The state of an NDArray, and the properties that read no values."""

    __slots__ = ()

    _context: Context
    _reservation: Reservation | None
    """The memory that is still to be allocated, if any."""

    if TYPE_CHECKING:
        shape: tuple[int, ...]
        ndim: int
        size: int
        dtype: np.dtype[Any]

    @property
    def _buffer(self) -> Buffer:
        """The plain NumPy or CuPy array that holds the values, allocated now if it was delayed."""
        raise NotImplementedError

    @property
    def _layout(self) -> Buffer:
        """The buffer or, while its allocation is delayed, a stand-in with its shape and dtype."""
        raise NotImplementedError

    @staticmethod
    def _of(
        buffer: Buffer, names: Names | None, ctx: Context, reservation: Reservation | None = None
    ) -> Any:
        """Make an NDArray of the right kind from parts that have already been checked."""
        raise NotImplementedError

    def _derived(self, buffer: Buffer, names: Names | None) -> Any:
        """Wrap the result of an operation on this array. It may be a view of this one."""
        return self._of(buffer, names, self._context)

    @property
    def _allocated(self) -> bool:
        return self._reservation is None or self._reservation.buffer is not None

    @property
    def names(self) -> Names | None:
        """A name or None for each axis. It is None itself if no axis has a name."""
        raise NotImplementedError

    @property
    def context(self) -> Context:
        """The device that holds the values."""
        return self._context

    @property
    def writable(self) -> bool:
        """Whether values can be assigned. CuPy has no read-only arrays."""
        if self._reservation is not None or self._context.device_type == "gpu":
            return True
        return bool(self._layout.flags.writeable)

    @property
    def type_flag(self) -> TypeFlag | None:
        """MXNet's number for the dtype, or None if it has none."""
        return type_flag_of(self.dtype)


def names_of(value: Any) -> Names:
    """Return a name or None for each axis of any operand."""
    if isinstance(value, Storage):
        return value.names or (None,) * value.ndim
    if isinstance(value, np.ndarray):
        return (None,) * value.ndim
    return (None,) * np.ndim(value)
