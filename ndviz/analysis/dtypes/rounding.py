"""What a cast does to each value of a block, worked out by arithmetic rather than by casting."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial, reduce
from operator import and_, or_
from typing import Any

import numpy as np

from ndviz.analysis.cells import Cells
from ndviz.analysis.dtypes.formats import Fate, FloatFormat, Format, IntFormat, format_of
from ndviz.analysis.moments import nearest_float
from ndviz.analysis.specials import with_mask_of
from ndviz.analysis.widening import as_floats, fits_float64, has_float64, number_cells
from ndviz.core.kinds import kind_of, working_dtype
from ndviz.sources.derived import Derived
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import Array, Block, Source
from ndviz.sources.sparse import SparseSource, Stored

MASKED = -1
"""The fate code of a masked cell."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """Flat arrays that lie as the block's cells do."""

    fates: Array
    errors: Array
    """How far each rounded or underflowed value moves; zero for the others."""
    stored: tuple[Array, ...]
    """Each part's new value, meaningless if the cell overflowed or is invalid."""


def spacing(xp: Any, sizes: Array, form: FloatFormat) -> Array:
    """The step between a format's values around each of these magnitudes."""
    limits = xp.finfo(sizes.dtype)
    if xp is not np:
        # Any step serves for zero, and a device may flush its true one.
        sizes = xp.where(sizes == 0, 1, xp.clip(sizes, None, float(limits.max) * 0.75))
        powers = (xp.nextafter(sizes, xp.full_like(sizes, xp.inf)) - sizes) / float(limits.eps)
    elif sizes.itemsize > 8:
        powers = np.ldexp(np.sign(sizes) / 2, np.frexp(sizes)[1])
    else:  # Clearing the mantissa leaves the power of two below.
        powers = (sizes.view(f"i{sizes.itemsize}") & -(1 << limits.nmant)).view(sizes.dtype)
    return xp.clip(powers * float(form.eps), nearest_float(form.smallest), None)


def outcome_of(cells: Cells, dtype: np.dtype[Any], target: np.dtype[Any]) -> Outcome:
    xp, form = cells.xp, format_of(target)
    if not fits_float64(cells):
        return _large_integers(cells.flat, form)
    values = as_floats(cells, dtype)
    if cells.kind != "complex":
        return _real(xp, values, form)
    if target.kind == "b":
        truth = _ones(xp, values != 0, values)
        errors = xp.where(xp.isfinite(values), xp.abs(values - 1), 0) * truth
        fates = xp.where(xp.isfinite(values), _codes(xp, errors != 0), int(Fate.invalid))
        return Outcome(fates, errors, (truth,))
    real, imaginary = _real(xp, xp.real(values), form), xp.imag(values)
    if kind_of(target) == "complex":
        other = _real(xp, imaginary, form)
    else:
        lost = xp.where(xp.isnan(imaginary), 0, xp.abs(imaginary))
        other = Outcome(_codes(xp, imaginary != 0), lost, ())
    fates, stored = xp.maximum(real.fates, other.fates), real.stored + other.stored
    vanished = reduce(and_, (part == 0 for part in stored))
    fates = xp.where((fates == int(Fate.underflowed)) & ~vanished, int(Fate.rounded), fates)
    errors = xp.hypot(real.errors, other.errors)
    return Outcome(fates, xp.where(fates < int(Fate.overflowed), errors, 0), stored)


def _codes(xp: Any, where: Array) -> Array:
    return xp.astype(where, xp.int8)


def _ones(xp: Any, where: Array, like: Array) -> Array:
    return xp.astype(where, xp.real(like).dtype)


def _real(xp: Any, values: Array, form: Format) -> Outcome:
    finite, limits = xp.isfinite(values), xp.finfo(values.dtype)
    if isinstance(form, IntFormat):
        stored = _ones(xp, values != 0, values) if form.dtype.kind == "b" else xp.trunc(values)
        # Both bounds are powers of two, which a float holds; the type's own maximum is not.
        beyond = (stored < float(form.min)) | (stored >= float(form.max + 1))
        return _judged(xp, values, stored, finite, beyond, ~finite)
    if float(form.eps) <= float(limits.eps):  # No type with as many digits has less range.
        none = xp.zeros_like(finite)
        return _judged(xp, values, values, finite, none, none)

    step = spacing(xp, xp.abs(values), form)
    stored = xp.round(values / step) * step
    if not form.has_zero:
        stored = xp.clip(stored, float(form.min), None)
    lacks = [xp.zeros_like(finite)]
    lacks += [] if form.has_inf else [xp.isinf(values)]
    lacks += [xp.isnan(values)] if form.nan_pattern is None else []
    lacks += [] if form.signed else [values < 0 if form.has_zero else values <= 0]
    beyond = xp.abs(stored) > float(form.max)
    return _judged(xp, values, stored, finite, beyond, reduce(or_, lacks), flushes=True)


def _judged(
    xp: Any,
    values: Array,
    stored: Array,
    finite: Array,
    beyond: Array,
    invalid: Array,
    *,
    flushes: bool = False,
) -> Outcome:
    changed, errors = stored != values, xp.abs(stored - values)
    fates = _codes(xp, changed)
    if flushes:
        fates = fates + _codes(xp, changed & (stored == 0))
    if xp.any(unusual := ~finite | beyond | invalid):
        fates = xp.where(finite, xp.where(beyond, int(Fate.overflowed), fates), int(Fate.exact))
        fates = xp.where(invalid, int(Fate.invalid), fates)
        errors, stored = xp.where(unusual, 0, errors), xp.where(finite, stored, values)
    return Outcome(fates, errors, (stored,))


def _large_integers(values: Array, form: Format) -> Outcome:
    """Integers that float64 would round, so the rounding is done in uint64, on the host."""
    negative = values < 0
    sizes = np.where(negative, -values.astype(np.uint64), values.astype(np.uint64))
    errors, invalid, stored = np.zeros_like(sizes), np.zeros_like(negative), values
    if form.dtype.kind == "b":
        errors, stored = np.where(negative, sizes + 1, sizes - (sizes > 0)), values != 0
        beyond = invalid
    elif isinstance(form, IntFormat):
        beyond = (values < form.min) | (values > form.max)
    else:
        top = sizes >> 11
        lengths = np.where(top, np.frexp(top)[1] + 11, np.frexp(sizes)[1])
        step = np.uint64(1) << np.maximum(lengths - 1 - form.mantissa_bits, 0).astype(np.uint64)
        rest = sizes & (step - 1)
        up = (rest > step - rest) | ((rest == step - rest) & (sizes & step > 0))
        errors = np.where(up, step - rest, rest)
        wide = np.promote_types(working_dtype(form.dtype), "f8")
        nearest = (sizes - rest).astype(wide) + up * step
        stored = np.where(negative, -nearest, nearest)
        beyond = nearest > float(min(int(form.max), 2**65))
        invalid = (negative & (not form.signed)) | ((sizes == 0) & (not form.has_zero))
    fates = np.select([invalid, beyond, errors > 0], [Fate.invalid, Fate.overflowed, Fate.rounded])
    return Outcome(fates.astype(np.int8), np.where(invalid | beyond, 0, errors), (stored,))


def after_cast(source: Source, target: np.dtype[Any]) -> Source:
    """The values after a cast, in a wide type: NaN where no standard says what is stored."""
    dtype, form = source.dtype, format_of(target)
    if source.is_sparse and form.min <= 0:  # The cells that it leaves out stay zero.
        cells = source.stored_cells()
        cast = after_cast(NumpySource(np.append(cells.values, np.zeros(1, dtype))), target)
        stored = Stored(cells.places, cast.read()[:-1])
        return SparseSource(source.shape, cast.dtype, "coo", cells.values.size, lambda: stored)
    if kind_of(dtype) == kind_of(target) == "int":
        return _wrapped(source, target)
    return Derived(source, partial(_cast_values, dtype, target), _wide_type(dtype, target))


def _wide_type(dtype: np.dtype[Any], target: np.dtype[Any]) -> np.dtype[Any]:
    if kind_of(dtype) == "int" and dtype.itemsize == 8 and format_of(target).whole_limit > 2**53:
        return np.dtype(np.longdouble)  # Or float64 would add a rounding of its own.
    both_complex = kind_of(dtype) == kind_of(target) == "complex"
    return np.promote_types(working_dtype(format_of(dtype).dtype), "c16" if both_complex else "f8")


def _cast_values(dtype: np.dtype[Any], target: np.dtype[Any], block: Block) -> Array:
    form, wide = format_of(target), _wide_type(dtype, target)
    ceiling = np.inf if isinstance(form, FloatFormat) and form.has_inf else np.nan
    cells = number_cells(
        block if has_float64(block) and wide.char != "g" else block.on_host(), dtype
    )
    xp, outcome = cells.xp, outcome_of(cells, dtype, target)
    parts = [x.astype(wide) if wide.char == "g" else cells.widen(x) for x in outcome.stored]
    if ceiling == np.inf:
        top = nearest_float(Fraction(form.max))
        parts = [xp.where(xp.abs(part) > top, part * ceiling, part) for part in parts]
    least = Fate.invalid if ceiling == np.inf else Fate.overflowed
    parts = [xp.where(outcome.fates >= int(least), xp.nan, part) for part in parts]
    if len(parts) > 1:  # Multiplying an infinite part by 1j would make a NaN.
        joined = np.stack([cells.to_host(part) for part in parts], axis=-1).view(wide)[:, 0]
        parts = [joined if xp is np else xp.asarray(joined, device=cells.flat.device)]
    values = cells.unflatten(parts[0])
    if block.xp is np:
        return with_mask_of(block.values, values)
    return values


def cast_block(block: Block, dtype: np.dtype[Any], target: np.dtype[Any]) -> Block:
    """One block of `after_cast`, for a float or complex target."""
    values = _cast_values(dtype, target, block)
    return (
        Block(values, block.origin)
        if isinstance(values, np.ndarray)
        else replace(block, values=values)
    )


def _wrapped(source: Source, target: np.dtype[Any]) -> Source:
    """One integer type keeps the low bits of another."""
    wide = np.dtype(np.uint64 if format_of(target).max >= 2**63 else np.int64)

    def convert(block: Block) -> Array:
        values = block.on_host().values.astype(wide).astype(target).astype(wide)
        return values if block.xp is np else block.xp.asarray(values, device=block.values.device)

    return Derived(source, convert, wide)
