"""An array that lies uncompressed in a file, read with ordinary reads.

A memory map would be simpler. But touching a map whose file has shrunk kills the process, and a
slice of a map is lost when a writer empties the file. No file stays open between reads.
"""

from io import FileIO
from math import prod
from typing import Any

import numpy as np

from ndviz.sources.archive import blaming
from ndviz.sources.reading_speeds import UNCOMPRESSED
from ndviz.sources.source import Block, HostArray, Source, host_block
from ndviz.sources.stamp import Stamp
from ndviz.sources.windows import Index, Window, shape_of

_BYTES_PER_CALL = 2**13  # One more call of `read` takes as long as copying this many more bytes.
_MAX_BUFFERED = 2**22  # This many bytes are held at a time while scattered values are picked out.


def packed_strides(shape: Index, itemsize: int, order: str = "C") -> Index:
    """Return the strides of values that follow each other with no gaps, in C or Fortran order."""
    if order == "F":
        return packed_strides(shape[::-1], itemsize)[::-1]
    return tuple(itemsize * prod(shape[axis + 1 :]) for axis in range(len(shape)))


class RawSource(Source):
    """The first value is `offset` bytes into the file. `strides` are in bytes, and not negative."""

    device = "on disk"
    reads_on_any_thread = True

    def __init__(
        self, stamp: Stamp, offset: int, shape: Index, dtype: Any, strides: Index | None = None
    ) -> None:
        self._stamp = stamp
        self._offset = int(offset)
        self.shape = tuple(map(int, shape))
        self.dtype = np.dtype(dtype)
        self.quick_size = UNCOMPRESSED.size_for(self.dtype)
        self._strides = strides or packed_strides(self.shape, self.dtype.itemsize)

    def axis_order(self) -> Index:
        return tuple(sorted(range(len(self.shape)), key=lambda axis: -self._strides[axis]))

    def layout(self) -> dict[str, str]:
        return {
            "strides": f"{self._strides} bytes, at {self.dtype.itemsize} per value",
            "buffer": f"none: the values are read from {self._stamp.path.name} when needed",
        }

    def reshaped(self, shape: Index) -> Source | None:
        """Return the same values in another shape, if they are stored in row-major order."""
        if self._strides != packed_strides(self.shape, self.dtype.itemsize):
            return None
        return RawSource(self._stamp, self._offset, shape, self.dtype)

    def block(self, window: Window) -> Block:
        order = self.axis_order()
        counts = shape_of(window)
        start = self._offset + sum(window[axis].start * self._strides[axis] for axis in order)
        strides = tuple(self._strides[axis] * (window[axis].step or 1) for axis in order)
        values = np.empty([counts[axis] for axis in order], self.dtype)
        path = self._stamp.path
        with blaming(repr(str(path))), self._stamp.unchanged(), FileIO(path) as file:
            if values.nbytes:
                _fill(values, file, start, strides)
        return host_block(values.transpose([order.index(axis) for axis in sorted(order)]), window)


def _fill(values: HostArray, file: FileIO, start: int, strides: Index) -> None:
    """Read into a contiguous array, whose axes are in the file's order."""
    shape = values.shape
    if _is_packed(shape, strides, values.itemsize):
        _read_into(values.reshape(-1).view(np.uint8).data, file, start)
        return
    outer, run_bytes = _cheapest_runs(shape, strides, values.itemsize)
    total_bytes = prod(shape[:outer]) * run_bytes
    if total_bytes <= _MAX_BUFFERED:
        values[...] = _gathered(values, file, start, strides, outer, run_bytes)
    elif len(values) == 1:
        _fill(values[0, ...], file, start, strides[1:])
    else:
        rows = max(1, len(values) * _MAX_BUFFERED // total_bytes)
        for first in range(0, len(values), rows):
            _fill(values[first : first + rows], file, start + first * strides[0], strides)


def _is_packed(shape: Index, strides: Index, itemsize: int) -> bool:
    wanted = packed_strides(shape, itemsize)
    return all(strides[axis] == wanted[axis] for axis, size in enumerate(shape) if size > 1)


def _cheapest_runs(shape: Index, strides: Index, itemsize: int) -> tuple[int, int]:
    """Return how many leading axes to loop over, and how many bytes to read in each iteration.

    One long read copies the gaps between the values too, and many short ones cost a call each.
    """

    def run_bytes(outer: int) -> int:
        inner = zip(shape[outer:], strides[outer:], strict=True)
        return itemsize + sum((size - 1) * stride for size, stride in inner)

    def cost(outer: int) -> int:
        return prod(shape[:outer]) * (_BYTES_PER_CALL + run_bytes(outer))

    best = min(range(len(shape) + 1), key=cost)
    return best, run_bytes(best)


def _gathered(
    like: HostArray, file: FileIO, start: int, strides: Index, outer: int, run_bytes: int
) -> HostArray:
    """Read one run for each position along the outer axes, and pick the values out of the runs."""
    starts = np.array(start, np.int64)
    for size, stride in zip(like.shape[:outer], strides, strict=False):
        starts = np.add.outer(starts, np.arange(size, dtype=np.int64) * stride)
    runs = np.empty(starts.size * run_bytes, np.uint8)
    memory = runs.data
    for number, position in enumerate(starts.ravel().tolist()):
        _read_into(memory[number * run_bytes : (number + 1) * run_bytes], file, position)
    in_runs = (*packed_strides(like.shape[:outer], run_bytes), *strides[outer:])
    return np.ndarray(like.shape, like.dtype, runs, strides=in_runs)


def _read_into(memory: memoryview, file: FileIO, position: int) -> None:
    file.seek(position)
    # One call may give fewer bytes than were asked for: on Linux, never more than 2 GiB.
    while (count := file.readinto(memory)) != len(memory):
        if not count:
            raise ValueError("it is cut short")
        memory = memory[count:]
