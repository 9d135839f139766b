"""Where the elements of an array lie in memory.

A *buffer* is a block of memory that views share. A *slot* is the place of one element in it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]


def address_of(array: Array) -> int:
    """Return the address of an array's first element."""
    return int(array.__array_interface__["data"][0])


@dataclass(frozen=True, slots=True)
class MemoryLayout:
    """Where the elements lie in one buffer. `offset` and `strides` count bytes."""

    buffer: int
    """This is the number of the step that first had the buffer."""
    offset: int
    shape: Shape
    strides: Shape
    itemsize: int
    unit: int = 1
    """The array's library counts strides in so many bytes. It is 0 if it shows no memory."""

    @classmethod
    def opaque(cls, buffer: int, shape: Shape) -> MemoryLayout:
        """Return the layout of an array whose library does not show its memory."""
        return cls(buffer, 0, shape, (1,) * len(shape), 1, unit=0)

    @property
    def span(self) -> tuple[int, int]:
        """The first byte of the array, and the byte after its last."""
        if 0 in self.shape:
            return self.offset, self.offset
        reaches = [(size - 1) * stride for size, stride in self._long_axes]
        low = self.offset + sum(reach for reach in reaches if reach < 0)
        high = self.offset + sum(reach for reach in reaches if reach > 0)
        return low, high + self.itemsize

    @property
    def may_overlap(self) -> bool:
        """Whether two elements can be the same bytes, as in a broadcast or in sliding windows."""
        if 0 in self.shape:
            return False
        reach = self.itemsize
        for stride, size in sorted((abs(stride), size) for size, stride in self._long_axes):
            if stride < reach:
                return True
            reach += stride * (size - 1)
        return False

    def touches(self, other: MemoryLayout) -> bool:
        """Return whether the spans of two arrays in one buffer have a byte in common."""
        low, high = self.span
        other_low, other_high = other.span
        return max(low, other_low) < min(high, other_high)

    def shares_slots_with(self, other: MemoryLayout) -> bool:
        """Return whether both cut the buffer into the same slots, so no elements half overlap."""
        if self.itemsize != other.itemsize or self.itemsize == 0:
            return False
        strides = [stride for _, stride in self._long_axes + other._long_axes]
        distances = [self.offset - other.offset, *strides]
        return all(distance % self.itemsize == 0 for distance in distances)

    def view_of(self, slots: Array, start: int) -> Array:
        """Return this array's part of `slots`, which has an entry per slot from byte `start` on."""
        strides = [stride // self.itemsize * slots.itemsize for stride in self.strides]
        first_slot = (self.offset - start) // self.itemsize
        return as_strided(slots[first_slot:], self.shape, strides)

    @property
    def _long_axes(self) -> list[tuple[int, int]]:
        """The size and the stride of each axis whose stride matters."""
        axes = zip(self.shape, self.strides, strict=True)
        return [(size, stride) for size, stride in axes if size > 1]
