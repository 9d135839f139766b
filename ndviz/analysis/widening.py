"""A block's numbers as floats that hold them exactly, on its device where that can be done."""

from typing import Any

import numpy as np

from ndviz.analysis.cells import Cells
from ndviz.analysis.specials import mask_of
from ndviz.core.kinds import kind_of
from ndviz.sources.source import Array, Block


def has_float64(block: Block) -> bool:
    if block.xp is np:
        return True
    return "float64" in block.xp.__array_namespace_info__().dtypes(device=block.values.device)


def number_cells(block: Block, dtype: np.dtype[Any]) -> Cells:
    """Integers stay on a device only if a float there can hold them."""
    if block.xp is not np and kind_of(dtype) == "int" and dtype.itemsize > 2:
        cells = Cells(block, dtype)
        if dtype.kind == "i" and has_float64(block) and fits_float64(cells):
            return cells
        block = block.on_host()
    return Cells(block, dtype)


def fits_float64(cells: Cells) -> bool:
    if cells.kind != "int":
        return True
    return all(abs(int(cells.value_at(place))) <= 2**53 for place in cells.extremes)


def masked_cells(block: Block, cells: Cells) -> Array | None:
    return None if mask_of(block.values) is None else cells.specials.get("masked")


def as_floats(cells: Cells, dtype: np.dtype[Any]) -> Array:
    """The cells in a float type that holds them exactly, if `fits_float64`."""
    if cells.kind in ("float", "complex"):
        return cells.flat
    return cells.xp.astype(cells.flat, cells.xp.float32) if dtype.itemsize <= 2 else cells.wide
