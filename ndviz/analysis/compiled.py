"""The way in to the compiled loops: whether they are there, and which blocks they can read."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from operator import add
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from ndviz.sources.numpy_source import in_small_blocks, memory_order
from ndviz.sources.source import Block, HostArray, Partial, Streaming
from ndviz.sources.windows import Index, unravel

INSTRUCTION_SETS = ("baseline", "avx2", "avx512")
_TYPES = ("?", "i1", "u1", "i2", "u2", "f2", ml_dtypes.bfloat16, "f4", "i4", "u4", "f8", "i8", "u8")
_TYPE_NUMBERS = {np.dtype(name): number for number, name in enumerate(_TYPES)}

try:
    from ndviz.analysis import _kernel
except ImportError:
    IS_BUILT = False
else:
    IS_BUILT = True
    loops = _kernel

_in_use = "numpy"


def use(widest: str) -> str:
    """Use "numpy", or the best instruction set up to this one. Gives what is now in use."""
    global _in_use
    if widest not in ("numpy", *INSTRUCTION_SETS):
        raise ValueError(
            f"NDVIZ_KERNEL must be numpy or one of {', '.join(INSTRUCTION_SETS)}, not {widest!r}"
        )
    if IS_BUILT and widest != "numpy":
        _in_use = INSTRUCTION_SETS[loops.limit_instructions(INSTRUCTION_SETS.index(widest))]
    else:
        _in_use = "numpy"
    return _in_use


def in_use() -> str:
    return _in_use


def description() -> str:
    if _in_use != "numpy":
        return f"compiled scan, {_in_use}"
    return "NumPy scan: the compiled one is " + ("switched off" if IS_BUILT else "not built")


class Operand(NamedTuple):
    """A block as the compiled loops take it."""

    values: HostArray
    type_number: int
    axis_order: Index


def operand_of(block: Block) -> Operand | None:
    """None for a masked block, one on a device, or a type that the loops do not have."""
    return array_operand(block.values)


def array_operand(values: Any) -> Operand | None:
    if _in_use == "numpy" or type(values) is not np.ndarray or not values.size:
        return None
    number = _TYPE_NUMBERS.get(values.dtype)
    return None if number is None else Operand(values, number, memory_order(values))


def operands_of(first: Block, second: Block) -> tuple[Operand, Operand] | None:
    """Two blocks of one shape, both to be read in the order that suits the first."""
    lead, other = operand_of(first), operand_of(second)
    return (lead, other._replace(axis_order=lead.axis_order)) if lead and other else None


def index_at(block: Block, place: int) -> Index:
    """The index in the whole array of a block's cell, from its place in row order."""
    return tuple(map(add, block.origin, unravel(place, block.values.shape)))


def laid_out(memory: bytearray, dtype: type, shape: Sequence[int], axis_order: Index) -> HostArray:
    """What the loops wrote in a block's axis order, as an array with the axes in their own."""
    if list(axis_order) == sorted(axis_order):
        return np.ndarray(shape, dtype, memory)
    stored: HostArray = np.ndarray([shape[axis] for axis in axis_order], dtype, memory)
    return stored.transpose([axis_order.index(axis) for axis in range(len(shape))])


def with_fallback(
    fused: Callable[..., Partial | None],
    twin: Callable[..., Partial],
    *dtypes: np.dtype[Any],
    needs_memory: bool = False,
) -> Callable[..., Partial]:
    """A kernel for blocks of these types. Where `fused` gives None, its NumPy `twin` takes over."""
    if _in_use == "numpy" or not _TYPE_NUMBERS.keys() >= set(dtypes):
        return twin
    return Streaming(partial(_either, fused, twin), needs_memory)


def _either(
    fused: Callable[..., Partial | None], twin: Callable[..., Partial], *blocks: Block
) -> Partial:
    result = fused(*blocks)
    return in_small_blocks(twin, *blocks) if result is None else result


use(os.environ.get("NDVIZ_KERNEL") or INSTRUCTION_SETS[-1])
