"""The same block of two arrays, and their difference, with no integer wrapped or rounded.

Both blocks are turned into floats. A 64-bit integer that a float cannot hold is split into a float
and a small remainder, so that the difference of two such integers is still exact.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.analysis.elements import Elements
from ndviz.analysis.widening import as_floats, fits_float64, masked_elements, numeric_elements
from ndviz.core.kinds import NUMBER_KINDS, kind_of
from ndviz.sources.numpy_source import memory_order
from ndviz.sources.source import Array, Block

Types = tuple[np.dtype[Any], np.dtype[Any]]


class Pair:
    """`actual` and `expected` are flat arrays of one float type, in the order of `elements`."""

    def __init__(self, types: Types, first: Block, second: Block) -> None:
        self._blocks, self._sides = _on_one_device(types, first, second)
        self.elements = self._sides[0]
        self.xp = self.elements.xp
        self.masks = list(map(masked_elements, self._blocks, self._sides))
        self.is_numeric = kind_of(types[0]) in NUMBER_KINDS
        self.are_integers = all(side.kind in ("bool", "int") for side in self._sides)
        self.is_exact = self.is_numeric and all(map(fits_float64, self._sides))
        """Whether `actual` and `expected` are the values themselves, with no remainder."""
        self._remainder: Array | None = None
        if not self.is_numeric:
            return
        if self.is_exact:
            actual, expected = map(as_floats, self._sides, types)
            if self.are_integers and max(dtype.itemsize for dtype in types) == 8:
                # The values fit a float, but their difference may still exceed 2**53.
                self._remainder = self.xp.zeros_like(self.elements.widen(actual))
        else:
            actual, actual_remainder = _split(self._sides[0])
            expected, expected_remainder = _split(self._sides[1])
            self._remainder = actual_remainder - expected_remainder
        common = self.xp.result_type(actual.dtype, expected.dtype)
        self.actual = self.xp.astype(actual, common, copy=False)
        self.expected = self.xp.astype(expected, common, copy=False)

    @cached_property
    def difference(self) -> Array:
        """actual - expected, rounded once. It is zero only if they are equal."""
        rough = self.actual - self.expected
        if self._remainder is None:
            return rough
        return rough + self._remainder

    @cached_property
    def residue(self) -> Array | None:
        """What rounding took from the difference of large integers."""
        if self._remainder is None or not self.are_integers:
            return None
        rough = self.actual - self.expected
        # Knuth's two-sum recovers the error of the first subtraction.
        shadow = rough - self.actual
        lost = (self.actual - (rough - shadow)) - (self.expected + shadow)
        return (rough - self.difference) + self._remainder + lost

    @cached_property
    def errors(self) -> Array:
        """The absolute differences, with zero where a pair is not `measurable`."""
        return self._zero_if_unmeasurable(self._raw_errors)

    @cached_property
    def _raw_errors(self) -> Array:
        return self.xp.abs(self.difference)

    @cached_property
    def measurable(self) -> Array | None:
        """Where both values are finite and unmasked, or None if that is everywhere."""
        xp = self.xp
        if all(mask is None for mask in self.masks) and xp.isfinite(xp.max(self._raw_errors)):
            return None
        return xp.isfinite(self.actual) & xp.isfinite(self.expected) & ~self.masked

    def measurable_values(self) -> tuple[Array, Array]:
        """Return actual and expected, with zero where a pair is not `measurable`."""
        return self._zero_if_unmeasurable(self.actual), self._zero_if_unmeasurable(self.expected)

    def _zero_if_unmeasurable(self, values: Array) -> Array:
        if self.measurable is None:
            return values
        return self.xp.where(self.measurable, values, 0)

    @cached_property
    def masked(self) -> Array:
        """Where either value is masked."""
        return self._mask(0) | self._mask(1)

    def _mask(self, side: int) -> Array:
        if self.masks[side] is None:
            return self.xp.zeros_like(self.elements.flat, dtype=self.xp.bool)
        return self.masks[side]

    def unmatched(self, equal_nan: bool) -> Array | None:
        """Return where the values differ by no measurable amount, or None if that is nowhere.

        Such a pair has a NaN, an infinity or a mask, or it holds unequal text or times.
        """
        if not self.is_numeric:
            is_same = self._are_same_without_numbers(equal_nan)
        elif self.measurable is None:
            return None
        else:
            both_nan = self.xp.isnan(self.actual) & self.xp.isnan(self.expected)
            is_same = self.measurable | (self.actual == self.expected) | (both_nan & equal_nan)
        is_masked_on_one_side = self._mask(0) ^ self._mask(1)
        return is_masked_on_one_side | ~(is_same | self.masked)

    def _are_same_without_numbers(self, equal_nan: bool) -> Array:
        order = self.elements.axis_order
        flats = [np.asarray(block.values).transpose(order).reshape(-1) for block in self._blocks]
        first_nan, second_nan = (side.specials.get("nan", np.False_) for side in self._sides)
        return np.where(first_nan | second_nan, first_nan & second_nan & equal_nan, _equal(*flats))

    def mismatched(self, tolerance: Tolerance) -> Array:
        is_unmatched = self.unmatched(tolerance.equal_nan)
        if not self.is_numeric:
            return is_unmatched
        allowed = self._allowed_errors(tolerance)
        is_beyond = self.errors > allowed
        if self.residue is not None:
            was_rounded_down = self.residue * self.difference > 0
            is_beyond = is_beyond | ((self.errors == allowed) & was_rounded_down)
        if is_unmatched is None:
            return is_beyond
        return is_beyond | is_unmatched

    def _allowed_errors(self, tolerance: Tolerance) -> Array:
        atol = tolerance.atol_of(self.elements)
        if not tolerance.rtol:
            return atol
        sizes = self.xp.abs(self.expected)
        if self.are_integers:
            sizes = self.elements.widen(sizes)
        if not tolerance.atol:
            return tolerance.rtol * sizes
        return tolerance.rtol * sizes + atol


def _on_one_device(
    types: Types, first: Block, second: Block
) -> tuple[tuple[Block, Block], tuple[Elements, Elements]]:
    """Return both blocks and their elements, moved to the host unless one device can hold both."""
    devices = [getattr(block.values, "device", None) for block in (first, second)]
    if first.xp is not second.xp or devices[0] != devices[1]:
        first = first.on_host()
        second = second.on_host()
    actual = numeric_elements(first, types[0])
    expected = numeric_elements(_in_memory_order_of(first, second), types[1])
    if actual.xp is not expected.xp:
        return _on_one_device(types, first.on_host(), second.on_host())
    return (first, second), (actual, expected)


def _equal(a: Array, b: Array) -> Array:
    if a.dtype.kind not in "mM" or a.dtype == b.dtype:
        return a == b
    # NumPy compares times in the finer unit, in which a distant time wraps around.
    return (a == b) & (a.astype(b.dtype) == b) & (b.astype(a.dtype) == a)


def _in_memory_order_of(model: Block, block: Block) -> Block:
    """Return the block with its axes in the model's memory order, so that both flatten alike."""
    if block.xp is not np:
        return block
    axis_order = memory_order(model.values)
    if axis_order == memory_order(block.values):
        return block
    copy = block.values.transpose(axis_order).copy(order="C")
    return replace(block, values=copy.transpose(np.argsort(axis_order)))


def _split(elements: Elements) -> tuple[Array, Array]:
    """Return the values as a float and a small remainder, both of which are exact."""
    values = elements.flat
    if elements.kind != "int" or values.itemsize < 8:
        return elements.wide, np.zeros(elements.size)
    # Without its lowest 11 bits, a 64-bit integer fits the 53 bits of a float.
    remainder = np.where((values > 2**53) | (values < -(2**53)), values & 2047, 0)
    return (values - remainder).astype(np.float64), remainder.astype(np.float64)
