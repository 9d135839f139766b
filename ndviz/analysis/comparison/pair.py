"""The same cells of two arrays, and their difference with no integer wrapped or rounded."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ndviz.analysis.cells import Cells
from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.analysis.widening import as_floats, fits_float64, masked_cells, number_cells
from ndviz.core.kinds import NUMBER_KINDS, kind_of
from ndviz.sources.numpy_source import memory_order
from ndviz.sources.source import Array, Block

Types = tuple[np.dtype[Any], np.dtype[Any]]


class Pair:
    """`actual` and `expected` are flat floats of one type that lie as `cells` does."""

    def __init__(self, types: Types, first: Block, second: Block) -> None:
        self.is_numeric = kind_of(types[0]) in NUMBER_KINDS
        device = getattr(first.values, "device", None)
        if first.xp is not second.xp or device != getattr(second.values, "device", None):
            first, second = first.on_host(), second.on_host()
        both = number_cells(first, types[0]), number_cells(_laid_like(second, first), types[1])
        if both[0].xp is not both[1].xp:
            first, second = first.on_host(), second.on_host()
            both = Cells(first, types[0]), Cells(_laid_like(second, first), types[1])
        self.cells, self._both, self._blocks = both[0], both, (first, second)
        self.xp = xp = self.cells.xp
        self.masks = [masked_cells(*side) for side in zip(self._blocks, both, strict=True)]
        self.are_integers = all(cells.kind in ("bool", "int") for cells in both)
        self._rest: Array | None = None
        self.is_whole = self.is_numeric and all(map(fits_float64, both))
        """Whether `actual` and `expected` are the values themselves, with no rest."""
        if not self.is_numeric:
            return
        if self.is_whole:
            a, b = (as_floats(cells, dtype) for cells, dtype in zip(both, types, strict=True))
        else:
            (a, a_rest), (b, b_rest) = map(_split, both)
            self._rest = a_rest - b_rest
        if self._rest is None and self.are_integers and max(t.itemsize for t in types) == 8:
            self._rest = xp.zeros_like(self.cells.widen(a))  # The difference may pass 2**53.
        common = xp.result_type(a.dtype, b.dtype)
        self.actual, self.expected = (xp.astype(x, common, copy=False) for x in (a, b))

    @cached_property
    def difference(self) -> Array:
        """actual - expected, rounded once. It is zero only if they are equal."""
        rough = self.actual - self.expected
        return rough if self._rest is None else rough + self._rest

    @cached_property
    def residue(self) -> Array | None:
        """What rounding took from the difference of large integers."""
        if self._rest is None or not self.are_integers:
            return None
        rough = self.actual - self.expected
        # Knuth's two-sum recovers the error of the first subtraction.
        shadow = rough - self.actual
        lost = (self.actual - (rough - shadow)) - (self.expected + shadow)
        return (rough - self.difference) + self._rest + lost

    @cached_property
    def gaps(self) -> Array:
        """The size of each difference; zero where a pair cannot be `measured`."""
        gaps = self._raw_gaps
        return gaps if self.measured is None else self.xp.where(self.measured, gaps, 0)

    @cached_property
    def _raw_gaps(self) -> Array:
        return self.xp.abs(self.difference)

    @cached_property
    def measured(self) -> Array | None:
        """Where both values are finite and unmasked, or None if that is everywhere."""
        xp = self.xp
        if all(mask is None for mask in self.masks) and xp.isfinite(xp.max(self._raw_gaps)):
            return None
        return xp.isfinite(self.actual) & xp.isfinite(self.expected) & ~self.masked

    @cached_property
    def masked(self) -> Array:
        """Where either value is masked."""
        return self._mask(0) | self._mask(1)

    def _mask(self, side: int) -> Array:
        mask = self.masks[side]
        return self.xp.zeros_like(self.cells.flat, dtype=self.xp.bool) if mask is None else mask

    def unmatched(self, equal_nan: bool) -> Array | None:
        """Pairs that differ by no measurable amount: a NaN, an infinity, a mask, other text."""
        if self.is_numeric and self.measured is None:
            return None
        if self.is_numeric:
            a, b, missing = self.actual, self.expected, self.xp.isnan
            same = self.measured | (a == b) | (missing(a) & missing(b) & equal_nan)
        else:
            axis_order = self.cells.axis_order
            a, b = (np.asarray(x.values).transpose(axis_order).reshape(-1) for x in self._blocks)
            gone, also_gone = (cells.specials.get("nan", np.False_) for cells in self._both)
            same = np.where(gone | also_gone, gone & also_gone & equal_nan, _equal(a, b))
        return (self._mask(0) ^ self._mask(1)) | ~(same | self.masked)

    def mismatched(self, tolerance: Tolerance) -> Array:
        unmatched = self.unmatched(tolerance.equal_nan)
        if not self.is_numeric:
            return unmatched
        xp = self.xp
        allowed = atol = tolerance.atol_of(self.cells)
        if tolerance.rtol:
            sizes = xp.abs(self.expected)
            allowed = tolerance.rtol * (self.cells.widen(sizes) if self.are_integers else sizes)
            allowed = allowed + atol if tolerance.atol else allowed
        beyond = self.gaps > allowed
        if self.residue is not None:
            beyond = beyond | ((self.gaps == allowed) & (self.residue * self.difference > 0))
        return beyond if unmatched is None else beyond | unmatched


def _equal(a: Array, b: Array) -> Array:
    """NumPy compares times in the finer unit, where a distant one wraps around."""
    if a.dtype.kind not in "mM" or a.dtype == b.dtype:
        return a == b
    return (a == b) & (a.astype(b.dtype) == b) & (b.astype(a.dtype) == a)


def _laid_like(block: Block, model: Block) -> Block:
    """The block with its axes in the model's memory order, so that both flatten alike."""
    if block.xp is not np or (axis_order := memory_order(model.values)) == memory_order(
        block.values
    ):
        return block
    copy = block.values.transpose(axis_order).copy(order="C")
    return replace(block, values=copy.transpose(np.argsort(axis_order)))


def _split(cells: Cells) -> tuple[Array, Array]:
    """Values as a float and a small rest, both exact."""
    values = cells.flat
    if cells.kind != "int" or values.itemsize < 8:
        return cells.wide, np.zeros(cells.size)
    rest = np.where((values > 2**53) | (values < -(2**53)), values & 2047, 0)
    return (values - rest).astype(np.float64), rest.astype(np.float64)
