"""JAX arrays, and the tracers that stand for them under a transformation."""

from typing import Any

import jax
import numpy as np

from ndviz.sources.absent import AbsentSource
from ndviz.sources.device import DeviceSource
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import Array, Block, Source, host_block
from ndviz.sources.windows import Window


class OnDevice(DeviceSource):
    flushes = True

    def __init__(self, array: Array) -> None:
        # JAX has few kernels for integers of under eight bits.
        is_tiny = array.dtype.kind == "V" and "int" in array.dtype.name
        super().__init__(array, array.dtype, None if is_tiny else jax.numpy, np.asarray)
        self._first = min(array.devices(), key=lambda device: device.id)

    def _take(self, window: Window) -> Array:
        """A block of a sharded array is gathered on one device."""
        with jax.ensure_compile_time_eval():
            return jax.device_put(self._array[window], self._first)

    def block(self, window: Window) -> Block:
        """Under `jit`, work on a concrete array would be traced, so NumPy has to do it."""
        if isinstance(jax.numpy.zeros(()), jax.core.Tracer):
            return host_block(self._take(window), window)
        return super().block(window)


def adapt(array: Any) -> Source:
    is_key = jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)
    dtype = np.dtype(np.uint32) if is_key else array.dtype
    source: Source
    if absent := _absence(array):
        source = AbsentSource(array.shape, dtype, absent[1])
        source.device = absent[0]
    else:
        with jax.ensure_compile_time_eval():
            values = jax.random.key_data(array) if is_key else array
        first, *others = sorted(values.devices(), key=lambda device: device.id)
        on_host = first.platform == "cpu" and not others
        source = NumpySource(np.asarray(values)) if on_host else OnDevice(values)
        source.device = f"{len(others) + 1} {first.platform} devices" if others else str(first)
        source.remarks = ("key data",) * is_key
    source.library, source.own_dtype = "jax", str(array.dtype)
    return source


def _absence(array: Any) -> tuple[str, str] | None:
    """A word for the header, and a sentence, if the values cannot be had."""
    if isinstance(array, jax.core.Tracer):
        return "traced", "a tracer has only a shape and a type: jax.debug.callback gets its values"
    if isinstance(array, jax.ShapeDtypeStruct):
        return "abstract", "a ShapeDtypeStruct has only a shape and a type"
    if array.is_deleted():
        return "deleted", "its buffer has been deleted or donated"
    if not array.is_fully_addressable:
        return "sharded", "some of its shards are on other hosts"
    return None
