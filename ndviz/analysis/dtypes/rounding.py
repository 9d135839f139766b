"""What a cast does to each value of a block, worked out by arithmetic rather than by casting."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial, reduce
from operator import and_
from typing import Any

import numpy as np

from ndviz.analysis.dtypes.formats import Fate, FloatFormat, Format, IntFormat, format_of
from ndviz.analysis.elements import Elements
from ndviz.analysis.moments import nearest_float
from ndviz.analysis.specials import with_mask_of
from ndviz.analysis.widening import as_floats, fits_float64, has_float64, numeric_elements
from ndviz.core.kinds import kind_of, working_dtype
from ndviz.sources.derived import Derived
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import Array, Block, Source
from ndviz.sources.sparse import SparseSource, Stored

MASKED = -1
"""This stands in place of a fate for a masked element."""


@dataclass(frozen=True, slots=True)
class CastOutcome:
    """What a cast does to each element of a block, as flat arrays in the order of its elements."""

    fates: Array
    errors: Array
    """How far each rounded or underflowed value moves. It is zero for the others."""
    stored: tuple[Array, ...]
    """The new value of each part. It means nothing if the element overflowed or is invalid."""


def spacing(xp: Any, sizes: Array, form: FloatFormat) -> Array:
    """Return the step between a format's values around each of these magnitudes."""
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


def outcome_of(elements: Elements, dtype: np.dtype[Any], target: np.dtype[Any]) -> CastOutcome:
    xp = elements.xp
    form = format_of(target)
    if not fits_float64(elements):
        return _large_integer_outcome(elements.flat, form)
    values = as_floats(elements, dtype)
    if elements.kind != "complex":
        return _real_outcome(xp, values, form)
    if target.kind == "b":
        truth = _as_floats_like(xp, values != 0, values)
        errors = xp.where(xp.isfinite(values), xp.abs(values - 1), 0) * truth
        fates = xp.where(xp.isfinite(values), _as_int8(xp, errors != 0), int(Fate.invalid))
        return CastOutcome(fates, errors, (truth,))
    real = _real_outcome(xp, xp.real(values), form)
    imaginary = xp.imag(values)
    if kind_of(target) == "complex":
        other = _real_outcome(xp, imaginary, form)
    else:
        lost = xp.where(xp.isnan(imaginary), 0, xp.abs(imaginary))
        other = CastOutcome(_as_int8(xp, imaginary != 0), lost, ())
    fates = xp.maximum(real.fates, other.fates)
    stored = real.stored + other.stored
    vanished = reduce(and_, (part == 0 for part in stored))
    fates = xp.where((fates == int(Fate.underflowed)) & ~vanished, int(Fate.rounded), fates)
    errors = xp.hypot(real.errors, other.errors)
    return CastOutcome(fates, xp.where(fates < int(Fate.overflowed), errors, 0), stored)


def _as_int8(xp: Any, where: Array) -> Array:
    return xp.astype(where, xp.int8)


def _as_floats_like(xp: Any, where: Array, like: Array) -> Array:
    return xp.astype(where, xp.real(like).dtype)


def _real_outcome(xp: Any, values: Array, form: Format) -> CastOutcome:
    finite = xp.isfinite(values)
    limits = xp.finfo(values.dtype)
    if isinstance(form, IntFormat):
        stored = (
            _as_floats_like(xp, values != 0, values) if form.dtype.kind == "b" else xp.trunc(values)
        )
        # Both bounds are powers of two, which a float holds; the type's own maximum is not.
        is_out_of_range = (stored < float(form.min)) | (stored >= float(form.max + 1))
        return _outcome(xp, values, stored, finite, is_out_of_range, ~finite)
    if float(form.eps) <= float(limits.eps):  # No type with as many digits has less range.
        none = xp.zeros_like(finite)
        return _outcome(xp, values, values, finite, none, none)

    step = spacing(xp, xp.abs(values), form)
    stored = xp.round(values / step) * step
    if not form.has_zero:
        stored = xp.clip(stored, float(form.min), None)
    invalid = xp.zeros_like(finite)
    if not form.has_inf:
        invalid = invalid | xp.isinf(values)
    if form.nan_pattern is None:
        invalid = invalid | xp.isnan(values)
    if not form.signed:
        invalid = invalid | (values < 0)
    if not form.has_zero:
        invalid = invalid | (values == 0)
    is_out_of_range = xp.abs(stored) > float(form.max)
    return _outcome(xp, values, stored, finite, is_out_of_range, invalid, can_underflow=True)


def _outcome(
    xp: Any,
    values: Array,
    stored: Array,
    finite: Array,
    is_out_of_range: Array,
    invalid: Array,
    *,
    can_underflow: bool = False,
) -> CastOutcome:
    changed = stored != values
    errors = xp.abs(stored - values)
    fates = _as_int8(xp, changed)
    if can_underflow:
        fates = fates + _as_int8(xp, changed & (stored == 0))
    unusual = ~finite | is_out_of_range | invalid
    if xp.any(unusual):
        fates = xp.where(is_out_of_range, int(Fate.overflowed), fates)
        fates = xp.where(finite, fates, int(Fate.exact))
        fates = xp.where(invalid, int(Fate.invalid), fates)
        errors = xp.where(unusual, 0, errors)
        stored = xp.where(finite, stored, values)
    return CastOutcome(fates, errors, (stored,))


def _large_integer_outcome(values: Array, form: Format) -> CastOutcome:
    """Round integers that a float64 cannot hold. This is done in uint64, on the host."""
    negative = values < 0
    sizes = np.where(negative, -values.astype(np.uint64), values.astype(np.uint64))
    errors = np.zeros_like(sizes)
    invalid = np.zeros_like(negative)
    stored = values
    if form.dtype.kind == "b":
        errors = np.where(negative, sizes + 1, sizes - (sizes > 0))
        stored = values != 0
        is_out_of_range = invalid
    elif isinstance(form, IntFormat):
        is_out_of_range = (values < form.min) | (values > form.max)
    else:
        # A float64 holds the top 53 bits exactly, so `frexp` gives their true length.
        top = sizes >> 11
        lengths = np.where(top, np.frexp(top)[1] + 11, np.frexp(sizes)[1])
        step = np.uint64(1) << np.maximum(lengths - 1 - form.mantissa_bits, 0).astype(np.uint64)
        rest = sizes & (step - 1)
        is_tie_with_odd = (rest == step - rest) & (sizes & step > 0)
        up = (rest > step - rest) | is_tie_with_odd
        errors = np.where(up, step - rest, rest)
        wide = np.promote_types(working_dtype(form.dtype), "f8")
        nearest = (sizes - rest).astype(wide) + up * step
        stored = np.where(negative, -nearest, nearest)
        is_out_of_range = nearest > float(min(int(form.max), 2**65))
        invalid = (negative & (not form.signed)) | ((sizes == 0) & (not form.has_zero))
    fates = np.select(
        [invalid, is_out_of_range, errors > 0], [Fate.invalid, Fate.overflowed, Fate.rounded]
    )
    return CastOutcome(
        fates.astype(np.int8), np.where(invalid | is_out_of_range, 0, errors), (stored,)
    )


def after_cast(source: Source, target: np.dtype[Any]) -> Source:
    """Return the values after a cast, in a wide type. They are NaN where the cast is undefined."""
    dtype = source.dtype
    form = format_of(target)
    if source.is_sparse and form.min <= 0:  # The elements that it leaves out stay zero.
        elements = source.stored_elements()
        cast = after_cast(NumpySource(np.append(elements.values, np.zeros(1, dtype))), target)
        stored = Stored(elements.places, cast.read()[:-1])
        return SparseSource(source.shape, cast.dtype, "coo", elements.values.size, lambda: stored)
    if kind_of(dtype) == kind_of(target) == "int":
        return _after_integer_cast(source, target)
    return Derived(source, partial(_cast_values, dtype, target), _wide_type(dtype, target))


def _wide_type(dtype: np.dtype[Any], target: np.dtype[Any]) -> np.dtype[Any]:
    """Return a type that holds the values exactly after the cast."""
    is_64_bit_integer = kind_of(dtype) == "int" and dtype.itemsize == 8
    if is_64_bit_integer and format_of(target).max_exact_integer > 2**53:
        return np.dtype(np.longdouble)  # A float64 would add a rounding of its own.
    part_type = working_dtype(format_of(dtype).dtype)
    if kind_of(dtype) == kind_of(target) == "complex":
        return np.promote_types(part_type, np.complex128)
    return np.promote_types(part_type, np.float64)


def _cast_values(dtype: np.dtype[Any], target: np.dtype[Any], block: Block) -> Array:
    form = format_of(target)
    wide = _wide_type(dtype, target)
    is_long_double = wide.char == "g"
    if is_long_double or not has_float64(block):
        elements = numeric_elements(block.on_host(), dtype)
    else:
        elements = numeric_elements(block, dtype)
    xp = elements.xp
    outcome = outcome_of(elements, dtype, target)
    overflows_to_inf = isinstance(form, FloatFormat) and form.has_inf
    is_undefined = outcome.fates == int(Fate.invalid)
    if not overflows_to_inf:
        is_undefined = is_undefined | (outcome.fates == int(Fate.overflowed))
    parts = []
    for stored in outcome.stored:
        if is_long_double:
            part = stored.astype(wide)
        else:
            part = elements.widen(stored)
        if overflows_to_inf:
            part = xp.where(xp.abs(part) > nearest_float(Fraction(form.max)), part * np.inf, part)
        parts.append(xp.where(is_undefined, xp.nan, part))

    values = parts[0]
    if len(parts) > 1:
        # The parts are joined in memory, because an infinity times 1j would make a NaN.
        values = np.stack([elements.to_host(part) for part in parts], axis=-1).view(wide)[:, 0]
        if xp is not np:
            values = xp.asarray(values, device=elements.flat.device)
    values = elements.unflatten(values)
    if block.xp is np:
        return with_mask_of(block.values, values)
    return values


def cast_block(block: Block, dtype: np.dtype[Any], target: np.dtype[Any]) -> Block:
    """Return one block of `after_cast`, for a float or complex target."""
    values = _cast_values(dtype, target, block)
    if isinstance(values, np.ndarray):
        return Block(values, block.origin)
    return replace(block, values=values)


def _after_integer_cast(source: Source, target: np.dtype[Any]) -> Source:
    """Return integers after a cast to another integer type, which keeps their low bits."""
    wide = np.dtype(np.uint64 if format_of(target).max >= 2**63 else np.int64)

    def convert(block: Block) -> Array:
        values = block.on_host().values.astype(wide).astype(target).astype(wide)
        if block.xp is np:
            return values
        return block.xp.asarray(values, device=block.values.device)

    return Derived(source, convert, wide)
