"""The real number that colours a value which is not one: a magnitude, a length, a field."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ndviz.analysis.cells import Cells
from ndviz.analysis.specials import stand_ins, with_mask_of
from ndviz.core.kinds import kind_of, working_dtype
from ndviz.sources.derived import Derived
from ndviz.sources.source import Array, Block, Source

_FLOAT = np.dtype(np.float64)


@dataclass(frozen=True, slots=True)
class Quantity:
    """A real number for each cell. It keeps the cell's special value, if it has one."""

    name: str
    dtype: np.dtype[Any]
    convert: Callable[[Block], Array] | None = None
    """None where the values are real numbers already."""

    def of(self, source: Source) -> Source:
        return Derived(source, self.convert, self.dtype) if self.convert else source

    def cells(self, block: Block) -> Cells:
        values = self.convert(block) if self.convert else block.values
        return Cells(replace(block, values=values), self.dtype)


NO_QUANTITY = "present"


def quantities(dtype: np.dtype[Any]) -> Iterator[Quantity]:
    """What can be drawn of this type. The first is the usual choice."""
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
    """The quantity for a single picture. One field of a record would hide the others' NaNs."""
    return next(quantities(np.dtype(object) if dtype.names else dtype))


def _complex_part(name: str, block: Block) -> Array:
    xp, z = block.xp, block.values
    if xp is np:
        z = np.asarray(z, working_dtype(z.dtype))
    real, imaginary = xp.real(z), xp.imag(z)
    if name == "magnitude":  # Finite parts can have a magnitude that overflows.
        part = xp.clip(xp.abs(z), None, xp.finfo(real.dtype).max)
    elif name == "phase":
        part = xp.atan2(imaginary, real)
    else:
        part = real if name == "real" else imaginary
    part = xp.where(xp.isnan(z), xp.nan, xp.where(xp.isinf(z), xp.inf, part))
    return with_mask_of(block.values, part) if xp is np else part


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
        return inner.convert(replace(block, values=values)) if inner.convert else values

    path = f"{field}{list(index)}" if index else field
    for inner in quantities(dtype):
        plain = inner.name in ("value", NO_QUANTITY)
        name = path if plain else f"{path}.{inner.name}"
        yield Quantity(name, inner.dtype, partial(convert, inner))
