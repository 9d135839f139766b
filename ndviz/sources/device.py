"""Arrays on a device. Kernels run there, through the array API, and only their results leave."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ndviz.sources.source import Array, Block, HostArray, Source, host_block
from ndviz.sources.windows import Window, origin_of

# Each block costs a dozen waits for the device, and a float64 copy of itself (256 MiB).
DEVICE_BLOCK_VALUES = 2**25
# These are the bits of the smallest value whose distance to the next float is not subnormal.
# bfloat16 is computed as float32, so it has the same limit.
_MIN_SAFE_BITS = {"bfloat16": 24 << 7, "float32": 24 << 23, "float64": 53 << 52}


class DeviceSource(Source):
    """An array on a device. `xp` is the array namespace that computes on it.

    `xp` is None if the device cannot compute on this type. Blocks are then copied to the host.
    """

    in_memory = True
    flushes = False
    """True if the device treats a subnormal float as zero. Its arrays must have NumPy's `view`."""

    def __init__(
        self, array: Array, dtype: np.dtype[Any], xp: Any, to_host: Callable[[Array], HostArray]
    ) -> None:
        self._array = array
        self._xp = xp
        self._to_host = to_host
        self.shape = tuple(array.shape)
        self.dtype = dtype

    def _take(self, window: Window) -> Array:
        return self._array[window]

    def block(self, window: Window) -> Block:
        values = self._take(window)
        if self._xp is None or (self.flushes and self._has_tiny_values(values)):
            return host_block(self._to_host(values), window)
        return Block(values, origin_of(window), self._xp, self._to_host)

    def _has_tiny_values(self, values: Array) -> bool:
        """Return whether a value, or its distance to the next float, is subnormal.

        The device would compare such a value as zero, so its bits are tested as an integer.
        """
        if values.dtype.kind == "c":
            return self._has_tiny_values(values.real) or self._has_tiny_values(values.imag)
        if values.dtype.name not in _MIN_SAFE_BITS:
            return False
        width = values.dtype.itemsize
        all_but_sign = 2 ** (8 * width - 1) - 1
        bits = values.view(f"i{width}") & all_but_sign
        return bool(self._xp.any((bits > 0) & (bits < _MIN_SAFE_BITS[values.dtype.name])))

    def block_size(self) -> int:
        if self._xp is None:
            return super().block_size()
        return DEVICE_BLOCK_VALUES
