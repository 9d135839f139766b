"""Access to the compiled loops: whether they are built, and which blocks they can read."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from operator import add
from typing import Any, NamedTuple

import numpy as np

from ndviz.core.extra_dtypes import is_extra
from ndviz.sources.numpy_source import in_small_blocks, memory_order
from ndviz.sources.source import Block, HostArray, Partial, Streaming
from ndviz.sources.windows import Index, unravel

INSTRUCTION_SETS = ("baseline", "avx2", "avx512")
_TYPES = ("?", "i1", "u1", "i2", "u2", "f2", "bfloat16", "f4", "i4", "u4", "f8", "i8", "u8")
_TYPE_NUMBERS = {np.dtype(name): number for number, name in enumerate(_TYPES) if name != "bfloat16"}

try:
    from ndviz.analysis import _kernel
except ImportError:
    IS_BUILT = False
else:
    IS_BUILT = True
    loops = _kernel

_in_use = "numpy"


def use(widest: str) -> str:
    """Use "numpy", or the best instruction set up to this one. Return what is now in use."""
    global _in_use
    if widest not in ("numpy", *INSTRUCTION_SETS):
        raise ValueError(
            f"NDVIZ_KERNEL must be numpy or one of {', '.join(INSTRUCTION_SETS)}, not {widest!r}."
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
    if IS_BUILT:
        return "NumPy scan: the compiled one is switched off"
    return "NumPy scan: the compiled one is not built"


class Operand(NamedTuple):
    """A block as the compiled loops take it."""

    values: HostArray
    type_number: int
    axis_order: Index


def operand_of(block: Block) -> Operand | None:
    """Return None for a masked block, a block on a device, or a type that the loops lack."""
    return array_operand(block.values)


def _type_number(dtype: np.dtype[Any]) -> int | None:
    """Return the number by which the compiled loops know a type, or None if they cannot read it."""
    if is_extra(dtype) and dtype.isnative and dtype.type.__name__ == "bfloat16":
        return _TYPES.index("bfloat16")
    return _TYPE_NUMBERS.get(dtype)


def array_operand(values: Any) -> Operand | None:
    if _in_use == "numpy" or type(values) is not np.ndarray or not values.size:
        return None
    number = _type_number(values.dtype)
    if number is None:
        return None
    return Operand(values, number, memory_order(values))


def operands_of(first: Block, second: Block) -> tuple[Operand, Operand] | None:
    """Return two blocks of one shape, both to be read in the order that suits the first."""
    first_operand = operand_of(first)
    second_operand = operand_of(second)
    if first_operand is None or second_operand is None:
        return None
    return first_operand, second_operand._replace(axis_order=first_operand.axis_order)


def index_at(block: Block, position: int) -> Index:
    """Return an element's index in the whole array, from its position in a block's row order."""
    return tuple(map(add, block.origin, unravel(position, block.values.shape)))


def as_array(memory: bytearray, dtype: type, shape: Sequence[int], axis_order: Index) -> HostArray:
    """Return what the loops wrote in `axis_order` as an array, with its axes in their own order."""
    if list(axis_order) == sorted(axis_order):
        return np.ndarray(shape, dtype, memory)
    stored: HostArray = np.ndarray([shape[axis] for axis in axis_order], dtype, memory)
    return stored.transpose([axis_order.index(axis) for axis in range(len(shape))])


def with_fallback(
    compiled_kernel: Callable[..., Partial | None],
    array_kernel: Callable[..., Partial],
    *dtypes: np.dtype[Any],
    needs_memory: bool = False,
) -> Callable[..., Partial]:
    """Return a kernel for blocks of these types.

    It uses `compiled_kernel` where it can, and `array_kernel` wherever that returns None.
    """
    if _in_use == "numpy" or None in map(_type_number, dtypes):
        return array_kernel
    return Streaming(partial(_compiled_or_fallback, compiled_kernel, array_kernel), needs_memory)


def _compiled_or_fallback(
    compiled_kernel: Callable[..., Partial | None],
    array_kernel: Callable[..., Partial],
    *blocks: Block,
) -> Partial:
    result = compiled_kernel(*blocks)
    if result is None:
        return in_small_blocks(array_kernel, *blocks)
    return result


use(os.environ.get("NDVIZ_KERNEL") or INSTRUCTION_SETS[-1])
