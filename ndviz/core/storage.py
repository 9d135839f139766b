"""What an NDArray holds: a buffer or the promise of one, axis names and a context."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterable
from math import prod
from typing import Any, Self

import numpy as np

from ndviz.core.axes import Names, checked_names
from ndviz.core.buffers import Buffer, is_buffer, refuse_masked
from ndviz.core.context import HOST, Context, gpu_in_use, library_for, working_on
from ndviz.core.einops_backend import admit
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

    __slots__ = ("__weakref__", "_context", "_layout", "_names", "_reservation")

    # This is the buffer or, while its allocation is delayed, a stand-in with its shape and dtype.
    _layout: Buffer
    _reservation: Reservation | None
    _names: Names | None
    _context: Context

    def __init__(self, buffer: Buffer, names: Iterable[str | None] | None = None) -> None:
        if not is_buffer(buffer):
            raise TypeError(
                f"NDArray wraps a NumPy or CuPy array, not {type(buffer).__name__}. "
                "Make one with nv.array(data) or nv.zeros(shape)."
            )
        refuse_masked(buffer)
        self._hold(buffer, checked_names(names, buffer.ndim), HOST, None)

    @classmethod
    def _of(
        cls,
        layout: Buffer,
        names: Names | None,
        ctx: Context,
        reservation: Reservation | None = None,
    ) -> Self:
        """Make an array from parts that have already been checked."""
        array = cls.__new__(cls)
        array._hold(layout, names, ctx, reservation)
        return array

    def _hold(
        self, layout: Buffer, names: Names | None, ctx: Context, reservation: Reservation | None
    ) -> None:
        # einops is told here, and not at import, so that importing ndviz changes nothing.
        admit(type(self))
        if isinstance(layout, np.ndarray):
            layout = np.asarray(layout)  # A subclass such as np.matrix redefines operators.
            if reservation is None and ctx.device_type != "cpu":
                ctx = HOST
        else:
            ctx = gpu_in_use(layout.device.id)
        self._layout = layout
        self._reservation = reservation
        self._names = names
        self._context = ctx

    @property
    def _buffer(self) -> Buffer:
        """The NumPy or CuPy array that holds the values, allocated now if it was delayed."""
        reservation = self._reservation
        if reservation is not None:
            buffer = reservation.claim()
            if buffer.shape != self.shape:
                buffer = buffer.reshape(self.shape)
            self._hold(buffer, self._names, self._context, None)
        return self._layout

    @property
    def _allocated(self) -> bool:
        reservation = self._reservation
        return reservation is None or reservation.buffer is not None

    @property
    def names(self) -> Names | None:
        """A name or None for each axis. It is None itself if no axis has a name."""
        return self._names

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

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the values."""
        dtype: np.dtype[Any] = self._layout.dtype
        return dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        return tuple(self._layout.shape)

    @property
    def strides(self) -> tuple[int, ...]:
        """The number of bytes between neighbouring elements along each axis."""
        if self._reservation is None or self.size == 0:
            return tuple(self._layout.strides)
        return tuple(self.itemsize * prod(self.shape[axis + 1 :]) for axis in range(self.ndim))

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return int(self._layout.ndim)

    @property
    def size(self) -> int:
        """The number of elements."""
        return int(self._layout.size)

    @property
    def itemsize(self) -> int:
        """The size of one element in bytes."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The size of all the elements in bytes."""
        return self.size * self.itemsize


def names_of(value: Any) -> Names:
    """Return a name or None for each axis of any operand."""
    if isinstance(value, Storage):
        return value.names or (None,) * value.ndim
    return (None,) * np.ndim(value)
