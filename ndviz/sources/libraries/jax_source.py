"""JAX arrays, and the tracers that stand for them under a transformation."""

from bisect import bisect_left
from typing import Any

import jax
import numpy as np

from ndviz.sources.absent import AbsentSource
from ndviz.sources.device import DeviceSource
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import Array, Block, Source, host_block
from ndviz.sources.windows import Window, shape_of


class OnDevice(DeviceSource):
    flushes = True

    def __init__(self, array: Array) -> None:
        # JAX has few kernels for integers of under eight bits.
        is_tiny = array.dtype.kind == "V" and "int" in array.dtype.name
        super().__init__(array, array.dtype, None if is_tiny else jax.numpy, np.asarray)

    def _take(self, window: Window) -> Array:
        with jax.ensure_compile_time_eval():
            return self._array[window]

    def block(self, window: Window) -> Block:
        """Under `jit`, work on a concrete array would be traced, so NumPy has to do it."""
        if isinstance(jax.numpy.zeros(()), jax.core.Tracer):
            return host_block(self._take(window), window)
        return super().block(window)


class InShards(Source):
    """An array on several devices. Each shard is copied alone, so no device waits for another."""

    def __init__(self, array: Array) -> None:
        self.shape = array.shape
        self.dtype = array.dtype
        self._shards = [shard for shard in array.addressable_shards if shard.replica_id == 0]

    def block(self, window: Window) -> Block:
        values = np.empty(shape_of(window), self.dtype)
        for shard in self._shards:
            pairs = list(map(_overlap, window, shard.index, self.shape))
            in_window = tuple(part for part, _ in pairs)
            in_shard = tuple(part for _, part in pairs)
            if all(part.start < part.stop for part in in_window):
                values[in_window] = _part_of(shard.data, in_shard)
        return host_block(values, window)


def _overlap(wanted: slice, held: slice, size: int) -> tuple[slice, slice]:
    """Return where the wanted positions that a shard holds lie: in the window, and in the shard."""
    positions = range(size)[wanted]
    start, stop, _ = held.indices(size)
    in_window = slice(bisect_left(positions, start), bisect_left(positions, stop))
    shared = positions[in_window]
    return in_window, slice(shared.start - start, shared.stop - start, shared.step)


def _part_of(shard: Array, part: Window) -> Array:
    if shard.device.platform == "cpu" or shard.sharding.memory_kind != "device":
        return np.asarray(shard)[part]
    with jax.set_mesh(None), jax.ensure_compile_time_eval():
        return np.asarray(shard[part])


def adapt(array: Any) -> Source:
    is_key = jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)
    absence = _absence(array)
    source: Source
    if absence:
        header_word, reason = absence
        source = AbsentSource(array.shape, np.dtype(np.uint32) if is_key else array.dtype, reason)
        source.device = header_word
    elif is_key:
        with jax.ensure_compile_time_eval():
            key_data = jax.random.key_data(array)
        source = _concrete_source(key_data)
        source.remarks = ("key data",)
    else:
        source = _concrete_source(array)
    source.library = "jax"
    source.own_dtype = str(array.dtype)
    return source


def _concrete_source(array: Array) -> Source:
    devices = sorted(array.devices(), key=lambda device: device.id)
    source: Source
    if len(devices) > 1:
        source = InShards(array)
        source.device = f"{len(devices)} {devices[0].platform} devices"
        return source
    if devices[0].platform == "cpu":
        source = NumpySource(np.asarray(array))
    elif array.sharding.memory_kind != "device":
        source = InShards(array)
    else:
        source = OnDevice(array)
    source.device = str(devices[0])
    return source


def _absence(array: Any) -> tuple[str, str] | None:
    """Return a word for the header and a sentence, if the array has no values to read."""
    if isinstance(array, jax.core.Tracer):
        return "traced", "a tracer has only a shape and a type: jax.debug.callback gets its values"
    if isinstance(array, jax.ShapeDtypeStruct):
        return "abstract", "a ShapeDtypeStruct has only a shape and a type"
    if array.is_deleted():
        return "deleted", "its buffer has been deleted or donated"
    if not array.is_fully_addressable:
        return "sharded", "some of its shards are on other hosts"
    return None
