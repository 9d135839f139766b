"""The NumPy or CuPy array behind an NDArray, and copies of it between devices."""

from __future__ import annotations

import sys
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray as HostArray

from ndviz.core.context import Context, working_on

# CuPy is optional, so there is no type that names both kinds of array.
Buffer: TypeAlias = Any
Order: TypeAlias = Literal["C", "F", "A", "K"]

_DLPACK_CPU = (1, 0)


def gpu_buffer_types() -> tuple[type, ...]:
    """Return CuPy's array type in a tuple, which is empty if CuPy has not been imported."""
    cupy_array = getattr(sys.modules.get("cupy"), "ndarray", None)
    if cupy_array is None:
        return ()
    return (cupy_array,)


def is_gpu_buffer(value: object) -> bool:
    """Return whether this is a CuPy array."""
    return isinstance(value, gpu_buffer_types())


def is_buffer(value: object) -> bool:
    """Return whether this is a NumPy or CuPy array."""
    return isinstance(value, np.ndarray) or is_gpu_buffer(value)


def holds(value: object, kind: type) -> bool:
    """Return whether a value is of this type, or is nested lists with such a value inside."""
    pending = [value]
    seen = set()
    while pending:
        item = pending.pop()
        if isinstance(item, kind):
            return True
        if isinstance(item, list | tuple) and id(item) not in seen:
            seen.add(id(item))
            # Looking at the types first keeps a long row of numbers out of this loop.
            if any(issubclass(inner, (list, tuple, kind)) for inner in set(map(type, item))):
                pending.extend(item)
    return False


def refuse_masked(value: object) -> None:
    """Raise for a masked array, or nested lists that hold one: its mask would be lost."""
    masked_array = getattr(sys.modules.get("numpy.ma"), "MaskedArray", None)
    if masked_array is not None and holds(value, masked_array):
        raise TypeError(
            "an NDArray holds no mask, so it cannot take a masked array. "
            "Use x.filled(value) or x.data; nv.show takes a masked array as it is."
        )


def on_host(buffer: Buffer) -> HostArray[Any]:
    """Return the values in main memory. They are copied only if they are on a GPU."""
    if is_gpu_buffer(buffer):
        buffer = buffer.get(order="A")
    host: HostArray[Any] = buffer
    return host


def copied_to(ctx: Context, buffer: Buffer, order: Order = "K") -> Buffer:
    """Return a copy on `ctx` that has the same dtype and owns its memory."""
    with working_on(ctx) as library:
        if library is np and is_gpu_buffer(buffer):
            # CuPy's `get` has no order "K", and "A" is the nearest to it.
            return buffer.get(order="A" if order == "K" else order)
        return library.array(buffer, order=order)


def moved_to(ctx: Context, buffer: Buffer) -> Buffer:
    """Return the buffer itself if it is already on the device of `ctx`, or else a copy there."""
    if is_gpu_buffer(buffer):
        is_there = ctx == Context("gpu", buffer.device.id)
    else:
        is_there = ctx.device_type == "cpu"
    if is_there:
        return buffer
    return copied_to(ctx, buffer)


def exported_to_host(x: Any) -> HostArray[Any]:
    """Do what `np.from_dlpack(x, device="cpu")` does. NumPy 2.0 lacks that keyword."""

    class OnHost:
        def __dlpack__(self, **options: Any) -> Any:
            options["dl_device"] = _DLPACK_CPU
            return x.__dlpack__(**options)

    return np.from_dlpack(OnHost())
