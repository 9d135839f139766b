"""Arrays on a device. Kernels run there, through the array API, and only their results leave."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ndviz.sources.source import Array, Block, HostArray, Source, host_block
from ndviz.sources.windows import Window, origin_of

# Each block costs a dozen waits for the device, and a float64 copy of itself (256 MiB).
DEVICE_BLOCK_VALUES = 2**25
# The bits of the least value whose step to the next is not subnormal. bfloat16 works as float32.
_MIN_SAFE = {"bfloat16": 24 << 7, "float32": 24 << 23, "float64": 53 << 52}


class DeviceSource(Source):
    """Without `xp`, the device cannot compute on this type, and blocks are copied to the host."""

    in_memory = True
    flushes = False
    """Its kernels take a subnormal float for zero. Its arrays have NumPy's `view`."""

    def __init__(
        self, array: Array, dtype: np.dtype[Any], xp: Any, to_host: Callable[[Array], HostArray]
    ) -> None:
        self._array, self._xp, self._to_host = array, xp, to_host
        self.shape, self.dtype = tuple(array.shape), dtype

    def _take(self, window: Window) -> Array:
        return self._array[window]

    def block(self, window: Window) -> Block:
        values = self._take(window)
        if self._xp is None or (self.flushes and self._has_tiny(values)):
            return host_block(self._to_host(values), window)
        return Block(values, origin_of(window), self._xp, self._to_host)

    def _has_tiny(self, values: Array) -> bool:
        """Whether a value, or its step to the next, is subnormal. Only the bits can tell."""
        if values.dtype.kind == "c":
            return self._has_tiny(values.real) or self._has_tiny(values.imag)
        if (least := _MIN_SAFE.get(values.dtype.name)) is None:
            return False
        width = values.dtype.itemsize
        bits = values.view(f"i{width}") & (2 ** (8 * width - 1) - 1)
        return bool(self._xp.any((bits > 0) & (bits < least)))

    def block_size(self) -> int:
        return super().block_size() if self._xp is None else DEVICE_BLOCK_VALUES
