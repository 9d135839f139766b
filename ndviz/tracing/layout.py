"""Where an array's cells lie in memory."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]


def address_of(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


@dataclass(frozen=True, slots=True)
class MemoryLayout:
    """Where the cells lie in one buffer. `offset` and `strides` count bytes."""

    buffer: int
    offset: int
    shape: Shape
    strides: Shape
    itemsize: int
    unit: int = 1
    """The bytes in which the array's own library counts strides; 0 if it shows no memory."""

    @classmethod
    def opaque(cls, buffer: int, shape: Shape) -> MemoryLayout:
        return cls(buffer, 0, shape, (1,) * len(shape), 1, unit=0)

    @property
    def span(self) -> tuple[int, int]:
        """The first byte touched, and the byte after the last."""
        if 0 in self.shape:
            return self.offset, self.offset
        reaches = [(size - 1) * stride for size, stride in self._moving_axes]
        low = self.offset + sum(reach for reach in reaches if reach < 0)
        return low, self.offset + sum(reach for reach in reaches if reach > 0) + self.itemsize

    @property
    def may_overlap(self) -> bool:
        """Whether two cells can be the same bytes, as in a broadcast or sliding windows."""
        reach = self.itemsize
        for stride, size in sorted((abs(stride), size) for size, stride in self._moving_axes):
            if stride < reach:
                return 0 not in self.shape
            reach += stride * (size - 1)
        return False

    def shares_slots_with(self, other: MemoryLayout) -> bool:
        """Whether both cut the buffer into the same slots, so no two cells overlap in part."""
        strides = [stride for _, stride in self._moving_axes + other._moving_axes]
        return self.itemsize == other.itemsize > 0 and not any(
            distance % self.itemsize for distance in (self.offset - other.offset, *strides)
        )

    def window(self, slots: Array, start: int) -> Array:
        """These cells of `slots`, which has one entry per slot from byte `start` on."""
        strides = [stride // self.itemsize * slots.itemsize for stride in self.strides]
        return as_strided(slots[(self.offset - start) // self.itemsize :], self.shape, strides)

    @property
    def _moving_axes(self) -> list[tuple[int, int]]:
        return [axis for axis in zip(self.shape, self.strides, strict=True) if axis[0] > 1]
