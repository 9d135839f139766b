"""Compares two blocks, and downsamples them for the pictures, in one pass of the compiled loops."""

from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ndviz.analysis import compiled
from ndviz.analysis.comparison.differences import Differences
from ndviz.analysis.comparison.locations import locations_from_flags
from ndviz.analysis.comparison.pair import Types
from ndviz.analysis.comparison.tolerance import Tolerance, coarser_float
from ndviz.analysis.downsampling import Downsampling
from ndviz.analysis.dtypes.formats import FloatFormat
from ndviz.analysis.norms import Norms
from ndviz.analysis.partial import Extreme
from ndviz.analysis.patch import Patch
from ndviz.core.kinds import kind_of
from ndviz.sources.source import Block
from ndviz.sources.windows import Index

_PANELS = ("mismatches", "actual", "expected", "difference")
_SIDE_NAMES = {0: "actual", 1: "expected"}
_NO_SIDE = -1


class _CoarserType(NamedTuple):
    """The coarser of two float types, as kernel/compare.h takes it."""

    eps: float
    smallest: float
    largest: float
    side_to_test_as_cast: int


def compare_blocks(
    actual: Block,
    expected: Block,
    tolerance: Tolerance,
    shape: Index | None = None,
    pooling: Downsampling | None = None,
) -> tuple[Differences, dict[str, Patch]] | None:
    """Return None if the compiled loops cannot compare these blocks exactly.

    The mismatches are located only if `shape`, that of the whole array, is given.
    """
    operands = compiled.operands_of(actual, expected)
    if operands is None:
        return None
    first, second = operands
    coarser = _coarser_type((first.values.dtype, second.values.dtype))
    (
        panels,
        is_done,
        flags,
        (mismatches, first_mismatch),
        (unmatched, first_unmatched),
        (error, error_position),
        (ulps, ulps_position),
        ulps_eps,
        rounded_side,
        nans,
        sums,
    ) = compiled.loops.compare(
        first,
        second,
        (tolerance.rtol, tolerance.min_atol, tolerance.equal_nan),
        coarser,
        pooling.grid(actual) if pooling else None,
        shape is not None,
    )
    if not is_done:
        return None
    if mismatches and tolerance.min_atol < tolerance.atol:
        return None  # The loops take one atol, and some of these elements may have a larger one.

    max_error = max_ulps = locations = None
    if error_position >= 0:
        max_error = Extreme(Fraction(error), compiled.index_at(actual, error_position))
    if ulps_position >= 0:
        if ulps_eps != coarser.eps:
            ulps *= ulps_eps / coarser.eps
        max_ulps = Extreme(ulps, compiled.index_at(actual, ulps_position))
    if flags and shape is not None:
        is_mismatch = compiled.as_array(flags, np.bool_, actual.values.shape, first.axis_order)
        locations = locations_from_flags(Block(is_mismatch, actual.origin), mismatches, shape)
    differences = Differences(
        mismatches=mismatches,
        first=_first_index(actual, mismatches, first_mismatch),
        unmatched=unmatched,
        first_unmatched=_first_index(actual, unmatched, first_unmatched),
        max_error=max_error,
        max_ulps=max_ulps,
        locations=locations,
        rounded_side=None if unmatched else _SIDE_NAMES.get(rounded_side),
        nans=nans,
        norms=Norms(*map(Fraction, sums)),
    )
    if pooling is None:
        return differences, {}
    patches = (pooling.patch_from(layers, actual, first.axis_order) for layers in panels)
    return differences, dict(zip(_PANELS, patches, strict=True))


def _first_index(block: Block, count: int, position: int) -> Index | None:
    if count:
        return compiled.index_at(block, position)
    return None


def is_cast(result: Block, origin: Block, form: FloatFormat) -> bool:
    """Return whether the loops confirm that `result` is a cast of `origin` to this format."""
    operands = compiled.operands_of(result, origin)
    if operands is None:
        return False
    any_error = (0, np.inf, True)
    _, is_done, _, _, (unmatched, _), *_, rounded_side, _, _ = compiled.loops.compare(
        *operands, any_error, _describe(form, side=0), None, False
    )
    return bool(is_done) and not unmatched and rounded_side == 0


@lru_cache(maxsize=256)
def _coarser_type(types: Types) -> _CoarserType:
    form = coarser_float(*types)
    if form is None:
        return _CoarserType(0, 0, 0, _NO_SIDE)
    may_be_cast = types[0] != types[1] and all(kind_of(dtype) == "float" for dtype in types)
    if may_be_cast:
        return _describe(form, types.index(form.dtype))
    return _describe(form, _NO_SIDE)


def _describe(form: FloatFormat, side: int) -> _CoarserType:
    return _CoarserType(float(form.eps), float(form.smallest), float(form.max), side)
