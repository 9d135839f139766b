"""CuPy arrays."""

import sys
from collections.abc import Callable
from typing import Any

from array_api_compat import array_namespace

from ndviz.sources.device import DeviceSource
from ndviz.sources.source import Array, Block, HostArray, Partial, Progress, Source, host_block
from ndviz.sources.windows import Window


class CupySource(DeviceSource):
    """CuPy computes on the current device, which need not be the array's."""

    library = "cupy"
    flushes = True  # CuPy compiles its kernels with -ftz=true.

    def _take(self, window: Window) -> Array:
        with self._array.device:
            return self._array[window]

    def block(self, window: Window) -> Block:
        """Outside a scan another device may be current, and a kernel would run on that."""
        if sys.modules["cupy"].cuda.runtime.getDevice() == self._array.device.id:
            return super().block(window)
        return host_block(_to_host(self._take(window)), window)

    def reduce(
        self,
        kernel: Callable[..., Partial],
        *others: Source,
        window: Window | None = None,
        progress: Progress | None = None,
    ) -> Partial:
        with self._array.device:
            return super().reduce(kernel, *others, window=window, progress=progress)


def _to_host(array: Array) -> HostArray:
    with array.device:
        values: HostArray = array.get()
    return values


def adapt(array: Any) -> Source:
    source = CupySource(array, array.dtype, array_namespace(array), _to_host)
    source.device = f"gpu({array.device.id})"
    return source
