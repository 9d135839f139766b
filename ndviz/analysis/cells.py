"""One block made ready for arithmetic, so that several kernels share the work."""

from functools import cached_property
from typing import Any

import numpy as np

from ndviz.analysis.specials import mask_of, stand_ins
from ndviz.core.kinds import kind_of, working_dtype
from ndviz.sources.numpy_source import memory_order
from ndviz.sources.source import Array, Block
from ndviz.sources.windows import Index, unravel

NOT_A_TIME = np.iinfo(np.int64).min


class Cells:
    """A block's values as a flat array of numbers in memory order, on the block's own device."""

    def __init__(self, block: Block, dtype: np.dtype[Any]) -> None:
        self.xp, self.to_host, self.origin = block.xp, block.to_host, block.origin
        self.kind = kind_of(dtype)
        self.shape: Index = tuple(block.values.shape)
        self.axis_order: Index = tuple(range(len(self.shape)))
        self._mask: Array | None = None
        values = block.values
        if self.xp is np:
            self.axis_order = memory_order(values)
            if (mask := mask_of(values)) is not None:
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
        """Where the least and the greatest value are in `flat`; where a NaN is, if there is one."""
        return int(self.xp.argmin(self.flat)), int(self.xp.argmax(self.flat))

    @cached_property
    def specials(self) -> dict[str, Array]:
        """Where each special value is. A special value that does not occur is left out."""
        xp, flat = self.xp, self.flat
        masks = {}
        if self.kind == "time":
            masks = {"nan": flat == NOT_A_TIME}
        elif self.kind == "complex":
            masks = {"nan": xp.isnan(flat), "posinf": xp.isinf(flat) & ~xp.isnan(flat)}
        elif self.kind not in ("bool", "int") and not self._ends_are_finite():
            masks = {"nan": xp.isnan(flat)}
            if xp.any(xp.isinf(flat)):
                masks |= {"posinf": flat == xp.inf, "neginf": flat == -xp.inf}
        if self._mask is not None:
            masks = {name: where & ~self._mask for name, where in masks.items()}
            masks["masked"] = self._mask
        return {name: where for name, where in masks.items() if xp.any(where)}

    @cached_property
    def valid(self) -> Array | None:
        """Where the ordinary values are, or None if that is everywhere."""
        special = None
        for where in self.specials.values():
            special = where if special is None else special | where
        return None if special is None else ~special

    @cached_property
    def wide(self) -> Array:
        """`flat`, if it is real, in the widest float type at hand."""
        return self.widen(self.flat)

    @cached_property
    def summable(self) -> Array:
        """`flat` with 0 for every special value."""
        return self.filled(self.flat, 0)

    def widen(self, values: Array) -> Array:
        if self.xp is np:
            return values.astype(np.promote_types(values.dtype, np.float64), copy=False)
        info = self.xp.__array_namespace_info__()
        floats = info.dtypes(device=values.device, kind="real floating")
        return self.xp.astype(values, floats.get("float64", floats["float32"]), copy=False)

    def filled(self, values: Array, filler: Any) -> Array:
        """`values`, which lie as `flat` does, with every special one replaced."""
        if self.valid is None:
            return values
        if self.xp is not np:
            return self.xp.where(self.valid, values, filler)
        copy = values.copy()  # Several times as fast as `where`, when special values are few.
        copy[~self.valid] = filler
        return copy

    def value_at(self, position: int, values: Array | None = None) -> Any:
        values = self.flat if values is None else values
        return self.to_host(values[position : position + 1])[0]

    def count(self, where: Array) -> int:
        return int(self.xp.count_nonzero(where))

    def index_of(self, position: int) -> Index:
        """The index in the whole array of a position in `flat`."""
        index = list(self.origin)
        steps = unravel(position, [self.shape[axis] for axis in self.axis_order])
        for axis, step in zip(self.axis_order, steps, strict=True):
            index[axis] += step
        return tuple(index)

    def first(self, where: Array) -> Index:
        """The index in the whole array of the first true cell in row order. There is one."""
        if not self.in_row_order and self.count(where) > 1:
            steps = unravel(int(np.argmax(self.unflatten(where))), self.shape)
            return tuple(start + step for start, step in zip(self.origin, steps, strict=True))
        flags = where if self.xp is np else self.xp.astype(where, self.xp.uint8)
        return self.index_of(int(self.xp.argmax(flags)))

    @property
    def in_row_order(self) -> bool:
        return self.axis_order == tuple(range(len(self.axis_order)))

    def unflatten(self, values: Array) -> Array:
        """Values that lie as `flat` does, in the block's own shape."""
        stored = self.xp.reshape(values, tuple(self.shape[axis] for axis in self.axis_order))
        return self.xp.permute_dims(stored, tuple(np.argsort(self.axis_order).tolist()))

    def _ends_are_finite(self) -> bool:
        if self.xp is not np:  # The standard leaves open where argmax puts a NaN.
            return bool(self.xp.all(self.xp.isfinite(self.flat)))
        return not self.size or all(np.isfinite(self.value_at(end)) for end in self.extremes)


def cells_like(cells: Cells, values: Array, dtype: np.dtype[Any]) -> Cells:
    """Values that lie as a block's cells do, as cells of their own."""
    return Cells(Block(cells.unflatten(values), cells.origin, cells.xp, cells.to_host), dtype)
