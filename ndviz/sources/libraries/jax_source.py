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
    """Copies from each shard's own buffer, which needs no mesh and no word between devices."""

    def __init__(self, array: Array) -> None:
        self.shape, self.dtype = array.shape, array.dtype
        self._shards = [shard for shard in array.addressable_shards if shard.replica_id == 0]

    def block(self, window: Window) -> Block:
        values = np.empty(shape_of(window), self.dtype)
        for shard in self._shards:
            runs = [_shared(*axis) for axis in zip(window, shard.index, self.shape, strict=True)]
            target, part = (tuple(run[side] for run in runs) for side in (0, 1))
            if all(run.start < run.stop for run in target):
                values[target] = _part_of(shard.data, part)
        return host_block(values, window)


def _shared(wanted: slice, held: slice, size: int) -> tuple[slice, slice]:
    """The positions that a shard holds of those wanted: among the wanted, and in the shard."""
    positions, (start, stop, _) = range(size)[wanted], held.indices(size)
    among = slice(bisect_left(positions, start), bisect_left(positions, stop))
    run = positions[among]
    return among, slice(run.start - start, run.stop - start, run.step)


def _part_of(shard: Array, part: Window) -> Array:
    if shard.device.platform == "cpu" or shard.sharding.memory_kind != "device":
        return np.asarray(shard)[part]
    with jax.set_mesh(None), jax.ensure_compile_time_eval():
        return np.asarray(shard[part])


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
        if first.platform == "cpu" and not others:
            source = NumpySource(np.asarray(values))
        elif others or values.sharding.memory_kind != "device":
            source = InShards(values)
        else:
            source = OnDevice(values)
        source.device = f"{len(others) + 1} {first.platform} devices" if others else str(first)
        source.remarks = ("key data",) if is_key else ()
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
