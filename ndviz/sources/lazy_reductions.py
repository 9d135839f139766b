"""NumPy's reductions of a source, one block at a time. Masked values are left out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ndviz.sources.elementwise import Elementwise
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import HostArray, Source
from ndviz.sources.windows import Index, Window, ravel, shape_of, whole

# Each name has the method that reduces a block, and the ufunc that merges two such results.
_MERGEABLE: dict[str, tuple[str, np.ufunc]] = {
    "sum": ("sum", np.add),
    "prod": ("prod", np.multiply),
    "min": ("min", np.minimum),
    "amin": ("min", np.minimum),
    "max": ("max", np.maximum),
    "amax": ("max", np.maximum),
    "any": ("any", np.logical_or),
    "all": ("all", np.logical_and),
}
_PLAIN_NAMES = (*_MERGEABLE, "mean", "var", "std", "argmin", "argmax", "count_nonzero")
_NAN_NAMES = ("nansum", "nanmin", "nanmax", "nanmean", "nanvar", "nanstd")
REDUCTIONS = frozenset((*_PLAIN_NAMES, *_NAN_NAMES))
"""The names of NumPy's functions that `reduced` computes."""


def reduced(source: Source, name: str, axes: Index, dtype: Any = None, ddof: float = 0) -> Any:
    """Return what `np.<name>` gives with `keepdims=True`, for a source that is not empty."""
    typed = {} if dtype is None else {"dtype": dtype}
    result_type = np.asarray(getattr(np, name)(np.ones(1, source.dtype), **typed)).dtype
    if name in _NAN_NAMES:
        numbers = Elementwise(_masking_nan, [source])
        result = reduced(numbers, name.removeprefix("nan"), axes, dtype, ddof)
        if name == "nansum":
            return np.ma.filled(result, 0)
        return np.ma.filled(result, _nan_of(result_type))
    reduction = _Reduction(source, axes)
    if name in ("argmin", "argmax"):
        return reduction.position_of_extreme(name)
    if name == "count_nonzero":
        result = reduction.total(lambda values, _: values.astype(bool), np.intp)
    elif name == "sum":
        result = reduction.total(lambda values, _: values, _widened(result_type))
    elif name == "mean":
        result = reduction.mean(_widened(result_type))[0]
    elif name == "var":
        result = reduction.variance(ddof)
    elif name == "std":
        result = reduction.variance(ddof) ** 0.5
    else:
        method, merge = _MERGEABLE[name]
        result = reduction.merge_blocks(
            lambda values, _: getattr(values, method)(axes, keepdims=True, **typed), merge
        )
    return result.astype(result_type)


def histogram(source: Source, bins: Any, limits: Any) -> tuple[HostArray, HostArray]:
    """Return what `np.histogram` gives, for a number of bins or their edges."""
    every = tuple(range(len(source.shape)))
    if limits is None and np.ndim(bins) == 0:
        limits = [reduced(source, name, every).ravel()[0] for name in ("min", "max")]
    counts, edges = np.histogram(np.empty(0, source.dtype), bins, limits)
    for window in source.windows(whole(source.shape)):
        counts += np.histogram(np.ma.compressed(source.read(window)), bins, limits)[0]
    return counts, edges


def _masking_nan(values: HostArray) -> HostArray:
    is_nan = values != values
    if not is_nan.any():
        return values
    return np.ma.masked_where(is_nan, values, copy=False)


def _nan_of(dtype: np.dtype[Any]) -> Any:
    if dtype.kind in "biu":
        return 0
    if dtype.kind in "mM":
        return np.array("NaT", dtype)
    return np.array(np.nan, dtype)


def _widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Floats are added in 64 bits, or rounding would build up over a billion of them."""
    if dtype.kind in "biumO":
        return dtype
    return np.promote_types(dtype, np.float64)


@dataclass(frozen=True, slots=True)
class _Reduction:
    source: Source
    axes: Index

    @property
    def result_shape(self) -> Index:
        return shape_of(self.place_of(whole(self.source.shape)))

    def place_of(self, window: Window) -> Window:
        """Return the part of the result to which a block contributes."""
        parts = enumerate(window)
        return tuple(slice(0, 1) if axis in self.axes else part for axis, part in parts)

    def merge_blocks(
        self, of_block: Callable[[HostArray, Window], Any], merge: Callable[[Any, Any], Any]
    ) -> Any:
        """Merge the blocks' results. An element that only masked values went into is masked."""
        shape = self.result_shape
        is_set = np.zeros(shape, bool)
        result = None
        for window in self.source.windows(whole(self.source.shape)):
            partial = of_block(self.source.read(window), window)
            values = np.ma.getdata(partial)
            is_valid = ~np.ma.getmaskarray(partial)
            if result is None:
                result = np.zeros(shape, values.dtype)
            place = self.place_of(window)
            merged = np.where(is_set[place], merge(result[place], values), values)
            np.copyto(result[place], merged, where=is_valid)
            is_set[place] |= is_valid
        if is_set.all():
            return result
        return np.ma.MaskedArray(result, ~is_set)

    def total(self, term: Callable[[HostArray, Window], Any], dtype: Any) -> Any:
        def of_block(values: HostArray, window: Window) -> Any:
            # A type of time may be named only by its kind.
            return term(values, window).sum(self.axes, np.dtype(dtype).type, keepdims=True)

        return self.merge_blocks(of_block, np.add)

    def mean(self, dtype: np.dtype[Any]) -> tuple[Any, HostArray]:
        """Return the means, and how many values went into each."""
        counts = np.zeros(self.result_shape, np.intp)

        def counting(values: HostArray, window: Window) -> HostArray:
            counts[self.place_of(window)] += np.ma.count(values, self.axes, keepdims=True)
            return values

        totals = self.total(counting, dtype)
        return _divided(totals, counts), counts

    def variance(self, ddof: float) -> Any:
        wide = np.promote_types(self.source.dtype, np.float64)
        means, counts = self.mean(wide)
        centres = np.ma.getdata(means)

        def squared_deviations(values: HostArray, window: Window) -> Any:
            deviations = np.abs(values - centres[self.place_of(window)])
            return deviations * deviations

        return _divided(self.total(squared_deviations, float), np.maximum(counts - ddof, 0))

    def position_of_extreme(self, name: str) -> Any:
        """Return the first position in row-major order that holds the min or the max, or a NaN."""
        extremes = NumpySource(reduced(self.source, name.removeprefix("arg"), self.axes))
        is_extreme = Elementwise(_is_same, [self.source, extremes])
        shape = self.source.shape

        def first_in(flags: HostArray, window: Window) -> Any:
            if len(self.axes) == 1:
                first = flags.argmax(self.axes[0], keepdims=True) + window[self.axes[0]].start
            else:
                inner = np.unravel_index(flags.argmax(), flags.shape)
                index = tuple(int(at) + part.start for at, part in zip(inner, window, strict=True))
                first = np.full((1,) * len(shape), ravel(index, shape))
            return np.ma.MaskedArray(first, ~flags.any(self.axes, keepdims=True))

        return np.ma.filled(_Reduction(is_extreme, self.axes).merge_blocks(first_in, np.minimum), 0)


def _divided(totals: Any, counts: HostArray) -> Any:
    """Divide by hand, since a masked array's own division would also mask every NaN it gives."""
    with np.errstate(invalid="ignore", divide="ignore"):
        quotients = np.ma.getdata(totals) / counts
    if np.ma.is_masked(totals):
        return np.ma.MaskedArray(quotients, totals.mask)
    return quotients


def _is_same(values: HostArray, extremes: HostArray) -> HostArray:
    flags: HostArray = np.ma.filled((values == extremes) | (values != values), False)
    return flags
