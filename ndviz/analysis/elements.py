"""One block's elements, made ready for arithmetic, so that several kernels can share the work."""

from functools import cached_property
from typing import Any

import numpy as np

from ndviz.analysis.specials import mask_of, stand_ins
from ndviz.core.kinds import kind_of, working_dtype
from ndviz.sources.numpy_source import memory_order
from ndviz.sources.source import Array, Block
from ndviz.sources.windows import Index, unravel

NOT_A_TIME = np.iinfo(np.int64).min


class Elements:
    """A block's elements as `flat`, an array of numbers in memory order, on the block's device.

    A position counts along `flat`. An index is a tuple that refers to the whole array. Any array
    that a method takes or returns is in the order of `flat`, unless it says otherwise.
    """

    def __init__(self, block: Block, dtype: np.dtype[Any]) -> None:
        self.xp = block.xp
        self.to_host = block.to_host
        self.origin = block.origin
        self.kind = kind_of(dtype)
        self.shape: Index = tuple(block.values.shape)
        self.axis_order: Index = tuple(range(len(self.shape)))
        self._mask: Array | None = None
        values = block.values
        if self.xp is np:
            self.axis_order = memory_order(values)
            mask = mask_of(values)
            if mask is not None:
                self._mask = mask.transpose(self.axis_order).reshape(-1)
            if self.kind in ("text", "record", "object"):
                values = stand_ins(values)
            values = np.asarray(values).transpose(self.axis_order)
            values = values.astype(working_dtype(values.dtype), order="C", copy=False)
        elif self.kind == "bool" or (self.kind == "float" and dtype.itemsize < 4):
            name = working_dtype(dtype).name
            values = self.xp.astype(values, getattr(self.xp, name, values.dtype))
        self.flat: Array = self.xp.reshape(values, (-1,))
        self.size = int(self.flat.shape[0])

    @cached_property
    def extremes(self) -> tuple[int, int]:
        """The positions of the min and the max, or of a NaN if there is one."""
        return int(self.xp.argmin(self.flat)), int(self.xp.argmax(self.flat))

    @cached_property
    def specials(self) -> dict[str, Array]:
        """Where each special value is. A special value that does not occur is left out."""
        masks = self._nonfinite_masks()
        if self._mask is not None:
            masks = {name: where & ~self._mask for name, where in masks.items()}
            masks["masked"] = self._mask
        return {name: where for name, where in masks.items() if self.xp.any(where)}

    def _nonfinite_masks(self) -> dict[str, Array]:
        xp = self.xp
        flat = self.flat
        if self.kind == "time":
            return {"nan": flat == NOT_A_TIME}
        if self.kind == "complex":
            return {"nan": xp.isnan(flat), "posinf": xp.isinf(flat) & ~xp.isnan(flat)}
        if self.kind in ("bool", "int") or self._is_all_finite():
            return {}
        masks = {"nan": xp.isnan(flat)}
        if xp.any(xp.isinf(flat)):
            masks |= {"posinf": flat == xp.inf, "neginf": flat == -xp.inf}
        return masks

    def _is_all_finite(self) -> bool:
        if self.xp is not np:  # The array API does not say what argmax does with a NaN.
            return bool(self.xp.all(self.xp.isfinite(self.flat)))
        return not self.size or all(np.isfinite(self.value_at(at)) for at in self.extremes)

    @cached_property
    def valid(self) -> Array | None:
        """Where the ordinary values are, or None if that is everywhere."""
        if not self.specials:
            return None
        is_special, *others = self.specials.values()
        for where in others:
            is_special = is_special | where
        return ~is_special

    @cached_property
    def wide(self) -> Array:
        """`flat`, which must be real, in the widest float type that its device has."""
        return self.widen(self.flat)

    @cached_property
    def summable(self) -> Array:
        """`flat`, with 0 in place of every special value."""
        return self.filled(self.flat, 0)

    def widen(self, values: Array) -> Array:
        if self.xp is np:
            return values.astype(np.promote_types(values.dtype, np.float64), copy=False)
        info = self.xp.__array_namespace_info__()
        floats = info.dtypes(device=values.device, kind="real floating")
        return self.xp.astype(values, floats.get("float64", floats["float32"]), copy=False)

    def filled(self, values: Array, filler: Any) -> Array:
        """Return `values`, with `filler` wherever the block has a special value."""
        if self.valid is None:
            return values
        if self.xp is not np:
            return self.xp.where(self.valid, values, filler)
        copy = values.copy()  # This is several times as fast as `where` if special values are few.
        copy[~self.valid] = filler
        return copy

    def value_at(self, position: int, values: Array | None = None) -> Any:
        if values is None:
            values = self.flat
        return self.to_host(values[position : position + 1])[0]

    def count(self, where: Array) -> int:
        return int(self.xp.count_nonzero(where))

    def index_of(self, position: int) -> Index:
        index = list(self.origin)
        offsets = unravel(position, [self.shape[axis] for axis in self.axis_order])
        for axis, offset in zip(self.axis_order, offsets, strict=True):
            index[axis] += offset
        return tuple(index)

    def first(self, where: Array) -> Index:
        """Return the index of the first true element in row order. There must be one."""
        if not self.in_row_order and self.count(where) > 1:
            offsets = unravel(int(np.argmax(self.unflatten(where))), self.shape)
            return tuple(start + offset for start, offset in zip(self.origin, offsets, strict=True))
        if self.xp is not np:
            where = self.xp.astype(where, self.xp.uint8)
        return self.index_of(int(self.xp.argmax(where)))

    @property
    def in_row_order(self) -> bool:
        return self.axis_order == tuple(range(len(self.axis_order)))

    def unflatten(self, values: Array) -> Array:
        """Return `values` in the block's own shape."""
        stored = self.xp.reshape(values, tuple(self.shape[axis] for axis in self.axis_order))
        return self.xp.permute_dims(stored, tuple(np.argsort(self.axis_order).tolist()))


def elements_like(model: Elements, values: Array, dtype: np.dtype[Any]) -> Elements:
    """Return the elements of a block that has the model's place and shape, but these values."""
    return Elements(Block(model.unflatten(values), model.origin, model.xp, model.to_host), dtype)
