"""An NDArray whose values are on a GPU, or whose memory is not allocated yet."""

from __future__ import annotations

import operator
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike
from numpy.typing import NDArray as HostArray

from ndviz.core.axes import Names
from ndviz.core.buffers import Buffer, on_host
from ndviz.core.context import Context, gpu_in_use, working_on
from ndviz.core.einops_backend import admit
from ndviz.core.extensions import Extensions
from ndviz.core.storage import Reservation

# These members of NumPy's array deal with main memory itself.
_HOST_ONLY = frozenset(
    {"byteswap", "ctypes", "flat", "getfield", "setfield", "setflags", "to_device"}
)


class WrappedArray(Extensions, NDArrayOperatorsMixin):
    """Holds a CuPy array or a reservation, and passes operations on. It counts as an NDArray."""

    __slots__ = ("__weakref__", "_context", "_held", "_names", "_reservation", "_swap")

    def __init__(
        self, held: Buffer, names: Names | None, ctx: Context, reservation: Reservation | None
    ) -> None:
        # einops is told here, and not at import, so that importing ndviz changes nothing.
        admit(WrappedArray)
        self._held = held
        self._names = names
        self._context = ctx
        self._reservation = reservation
        self._swap: tuple[int, int, Buffer] | None = None
        self._note_gpu()

    def _note_gpu(self) -> None:
        if not isinstance(self._held, np.ndarray):
            self._context = gpu_in_use(self._held.device.id)

    @property
    def _layout(self) -> Buffer:
        return self._held

    @property
    def _buffer(self) -> Buffer:
        reservation = self._reservation
        if reservation is not None:
            buffer = reservation.claim()
            if buffer.shape != self.shape:
                buffer = buffer.reshape(self.shape)
            self._held = buffer
            self._reservation = None
            self._note_gpu()
        return self._held

    @property
    def names(self) -> Names | None:
        return self._names

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        dtype: np.dtype[Any] = self._held.dtype
        return dtype

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return tuple(self._held.shape)

    @property
    def strides(self) -> tuple[int, ...]:
        if self._reservation is None or self.size == 0:
            return tuple(self._held.strides)
        return tuple(self.itemsize * prod(self.shape[axis + 1 :]) for axis in range(self.ndim))

    @property
    def ndim(self) -> int:  # type: ignore[override]
        return int(self._held.ndim)

    @property
    def size(self) -> int:  # type: ignore[override]
        return int(self._held.size)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    def item(self, *index: Any) -> Any:
        return on_host(self._buffer).item(*index)

    def tolist(self) -> Any:
        return self._buffer.tolist()

    def tobytes(self, order: Any = "C") -> bytes:
        return on_host(self._buffer).tobytes(order)

    def to_numpy(self) -> HostArray[Any]:
        """Return the values for matplotlib, which would otherwise read this as a list of rows."""
        return np.asarray(self)

    # A type checker that saw `__getattr__` would accept any attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name):
            """Pass NumPy's remaining members, such as `flags` and `fill`, on to the buffer."""
            if name.startswith("_") or not hasattr(np.ndarray, name):
                raise AttributeError(f"'NDArray' object has no attribute {name!r}")
            if self.context.device_type == "gpu" and name in _HOST_ONLY:
                raise AttributeError(
                    f"{name} works only in main memory, and this array is on {self.context}. "
                    f"Use a.asnumpy().{name}."
                )
            return getattr(self._buffer, name)

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, self._row_for_swap(key, value))

    def _row_for_swap(self, key: Any, value: Any) -> Any:
        """Make `a[i], a[j] = a[j], a[i]` swap two rows, which is how NumPy's `shuffle` does it.

        A row is a view, so the first assignment would destroy the value of the second. NumPy
        avoids that for its own arrays, but not for a wrapper. Return the value to assign.
        """
        swap = self._swap
        self._swap = None
        if not isinstance(key, int | np.integer) or self.ndim < 2:
            return value
        source_row = self._row_number(value)
        if source_row is None:
            return value
        row = int(key) % len(self)
        if swap is not None and swap[:2] == (source_row, row):
            return swap[2]
        with working_on(self.context):
            self._swap = (row, source_row, self[row].copy())
        return value

    def _row_number(self, value: Any) -> int | None:
        """Return which row of this array `value` is a view of, or None if it is not one."""
        is_like_a_row = isinstance(value, Extensions) and value.shape == self.shape[1:]
        if not is_like_a_row or self.strides[0] == 0 or value.strides != self.strides[1:]:
            return None
        row, rest = divmod(_address(value._buffer) - _address(self._buffer), self.strides[0])
        if rest == 0 and 0 <= row < len(self):
            return row
        return None

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray[Any]:
        if self.context.device_type == "gpu":
            raise TypeError(
                f"NumPy cannot read an array on {self.context}. To copy it, call its asnumpy()."
            )
        return np.array(self._buffer, dtype=dtype, copy=copy)

    @property
    def __array_interface__(self) -> Any:
        # Pillow needs this. NumPy prefers it to __array__, but it cannot spell types like bfloat16.
        is_plain = self.dtype.kind in "biufc" and self.dtype.isbuiltin == 1
        if self.context.device_type == "gpu" or not is_plain or not self._allocated:
            raise AttributeError("__array_interface__")
        # Given strides, Pillow calls `tobytes`. Without them it needs the buffer protocol.
        return self._buffer.__array_interface__ | {"strides": self.strides}

    @property
    def __cuda_array_interface__(self) -> Any:
        if self.context.device_type == "cpu":
            raise AttributeError("__cuda_array_interface__")
        return self._buffer.__cuda_array_interface__

    def __dlpack__(self, **options: Any) -> Any:
        with working_on(self.context):
            return self._buffer.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._buffer.__dlpack_device__()

    def __len__(self) -> int:
        return len(self._held)

    def __bool__(self) -> bool:
        return bool(self._buffer)

    def __int__(self) -> int:
        return int(self._buffer)

    def __float__(self) -> float:
        return float(self._buffer)

    def __complex__(self) -> complex:
        return complex(self._buffer)

    def __index__(self) -> int:
        if self.ndim:
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return operator.index(on_host(self._buffer))


def _address(buffer: Buffer) -> int:
    if isinstance(buffer, np.ndarray):
        return int(buffer.ctypes.data)
    return int(buffer.data.ptr)
