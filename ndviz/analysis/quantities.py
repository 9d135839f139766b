"""The real number that is drawn for a value that is not one, such as a magnitude or a length."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ndviz.analysis.elements import Elements
from ndviz.analysis.specials import stand_ins, with_mask_of
from ndviz.core.kinds import kind_of, working_dtype
from ndviz.sources.derived import Derived
from ndviz.sources.source import Array, Block, Source

_FLOAT = np.dtype(np.float64)


@dataclass(frozen=True, slots=True)
class Quantity:
    """A real number for each element. An element that is NaN, infinite or masked stays so."""

    name: str
    dtype: np.dtype[Any]
    convert: Callable[[Block], Array] | None = None
    """This is None if the values are real numbers already."""

    def of(self, source: Source) -> Source:
        if self.convert is None:
            return source
        return Derived(source, self.convert, self.dtype)

    def cells(self, block: Block) -> Elements:
        if self.convert:
            block = replace(block, values=self.convert(block))
        return Elements(block, self.dtype)


NO_QUANTITY = "present"


def quantities(dtype: np.dtype[Any]) -> Iterator[Quantity]:
    """Yield the quantities that can be drawn for this type. The first is the usual choice."""
    kind = kind_of(dtype)
    if kind == "complex":
        real = np.finfo(working_dtype(dtype)).dtype
        for name in ("magnitude", "phase", "real", "imaginary"):
            yield Quantity(name, real, partial(_complex_part, name))
    elif kind == "text":
        yield Quantity("length", _FLOAT, _length)
    elif kind == "record":
        for name in dtype.names or ():
            for index in np.ndindex(dtype[name].shape):
                yield from _field_quantities(name, index, dtype[name].base)
    elif kind == "object":
        yield Quantity(NO_QUANTITY, _FLOAT, lambda block: stand_ins(block.values))
    else:
        yield Quantity("value", dtype)


@lru_cache(maxsize=64)
def overall_quantity(dtype: np.dtype[Any]) -> Quantity:
    """Return the quantity for a single picture. One field of a record would hide others' NaNs."""
    return next(quantities(np.dtype(object) if dtype.names else dtype))


def _complex_part(name: str, block: Block) -> Array:
    xp = block.xp
    z = block.values
    if xp is np:
        z = np.asarray(z, working_dtype(z.dtype))
    real = xp.real(z)
    imaginary = xp.imag(z)
    if name == "magnitude":  # Finite parts can have a magnitude that overflows.
        part = xp.clip(xp.abs(z), None, xp.finfo(real.dtype).max)
    elif name == "phase":
        part = xp.atan2(imaginary, real)
    else:
        part = real if name == "real" else imaginary
    part = xp.where(xp.isnan(z), xp.nan, xp.where(xp.isinf(z), xp.inf, part))
    if xp is np:
        return with_mask_of(block.values, part)
    return part


def _length(block: Block) -> Array:
    missing = np.asarray(stand_ins(block.values))
    texts = np.asarray(block.values)
    if np.isnan(missing).any():
        texts = np.where(np.isnan(missing), np.array("", texts.dtype), texts)
    return with_mask_of(block.values, np.strings.str_len(texts) + missing)


def _field_quantities(
    field: str, index: tuple[int, ...], dtype: np.dtype[Any]
) -> Iterator[Quantity]:
    def convert(inner: Quantity, block: Block) -> Array:
        values = block.values[field][(..., *index)]
        if inner.convert is None:
            return values
        return inner.convert(replace(block, values=values))

    path = field
    if index:
        path += str(list(index))
    for inner in quantities(dtype):
        name = path
        if inner.name not in ("value", NO_QUANTITY):
            name += f".{inner.name}"
        yield Quantity(name, inner.dtype, partial(convert, inner))
