"""Converts a block's numbers to floats that hold them exactly, on its own device if possible."""

from typing import Any

import numpy as np

from ndviz.analysis.elements import Elements
from ndviz.analysis.specials import mask_of
from ndviz.core.kinds import kind_of
from ndviz.sources.source import Array, Block


def has_float64(block: Block) -> bool:
    if block.xp is np:
        return True
    return "float64" in block.xp.__array_namespace_info__().dtypes(device=block.values.device)


def numeric_elements(block: Block, dtype: np.dtype[Any]) -> Elements:
    """Return a block's elements. Integers stay on a device only if a float there can hold them."""
    if block.xp is not np and kind_of(dtype) == "int" and dtype.itemsize > 2:
        elements = Elements(block, dtype)
        if dtype.kind == "i" and has_float64(block) and fits_float64(elements):
            return elements
        block = block.on_host()
    return Elements(block, dtype)


def fits_float64(elements: Elements) -> bool:
    if elements.kind != "int":
        return True
    return all(abs(int(elements.value_at(position))) <= 2**53 for position in elements.extremes)


def masked_elements(block: Block, elements: Elements) -> Array | None:
    if mask_of(block.values) is None:
        return None
    return elements.specials.get("masked")


def as_floats(elements: Elements, dtype: np.dtype[Any]) -> Array:
    """Return the elements in a float type that holds them exactly, provided `fits_float64`."""
    if elements.kind in ("float", "complex"):
        return elements.flat
    if dtype.itemsize <= 2:
        return elements.xp.astype(elements.flat, elements.xp.float32)
    return elements.wide
