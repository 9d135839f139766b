"""The one colour scale: from values to the codes of a palette."""

from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np

from ndviz.analysis import compiled
from ndviz.core.kinds import kind_of
from ndviz.scene.palettes import DIVERGING, LEVELS, SEQUENTIAL, Codes
from ndviz.sources.source import Array, HostArray

Fences = tuple[Any, Any]
"""A value beyond one of these is an outlier."""
NO_FENCES = (-np.inf, np.inf)

FENCE = 3  # An outlier lies at most this many times the bulk's own spread away from it.
_FILL_FENCE = 100  # And a fill value, however common, this many.
_MIN_FILL = 999  # The ones of an identity matrix with rounding noise are no fill.
_MIN_SIGNED = 0.1  # Of the larger side. Less than that on the other side of 0 is taken for noise.
_ROUNDING = 1e12  # Values so far apart are a signal and its rounding errors, not a long tail.
_CODED_AT_ONCE = 2**15  # So many stay in the cache from one step to the next.


@dataclass(frozen=True, slots=True)
class Scale:
    low: Any
    high: Any
    cmap: str = SEQUENTIAL
    log: bool = False
    fences: Fences = NO_FENCES
    clears_zero: bool = False
    """For an overlay that is mostly 0, such as a thresholded map, which would veil the array."""

    def position(self, values: Any) -> HostArray:
        """Where values lie on the scale, from 0 to 1. Those beyond an end lie at that end."""
        low, high = self.low, self.high
        with np.errstate(all="ignore"):
            if low == high:
                return np.asarray(0.5 + np.sign(np.subtract(values, low)) / 2)
            values = np.asarray(values).clip(low, high)
            if self.log:
                values, low, high = np.log(values), np.log(low), np.log(high)
            if not np.isfinite(high - low):
                values, low, high = values / 2, low / 2, high / 2
            places = np.asarray(values, np.result_type(values, low, 0.0))  # `clip` made a copy.
            places -= low
            places /= high - low
            return places

    def is_outlier(self, values: Array) -> Array:
        return (values < self.fences[0]) | (values > self.fences[1])

    def codes(self, values: HostArray) -> Codes:
        return self.levels(values, LEVELS - 1, 0.5)

    def levels(self, values: HostArray, top: int, offset: float = 0) -> Codes:
        """Each position times `top`, plus `offset`, rounded down. `top` is at most 255."""
        flat, low, high = values.ravel(), self.low, self.high
        codes = np.empty(flat.size, np.uint8)
        is_plain = type(flat) is np.ndarray and flat.dtype == np.float64 and not self.log
        is_plain = is_plain and isinstance(low, float) and isinstance(high, float)
        if is_plain and 0 < float(high) - float(low) < inf and compiled.in_use() != "numpy":
            compiled.loops.levels(flat, low, high, top, offset, codes)
            return codes.reshape(values.shape)
        with np.errstate(all="ignore"):
            for start in range(0, flat.size, _CODED_AT_ONCE):
                places = self.position(flat[start : start + _CODED_AT_ONCE])
                places *= top
                places += offset
                codes[start : start + _CODED_AT_ONCE] = places
        return codes.reshape(values.shape)


def as_float(value: Any) -> Any:
    """Where a value of any real type, a date included, lies on a scale."""
    if isinstance(value, (np.datetime64, np.timedelta64)):
        value = value.astype(np.int64)
    return value if isinstance(value, np.longdouble) else np.float64(value)


@np.errstate(all="ignore")
def fit_scale(
    values: HostArray,
    *,
    cmap: str | None = None,
    vmin: float | None = None,
    vmax: float | None = None,
    log: bool | None = None,
) -> Scale:
    """A scale for finite floats: diverging about zero if they are signed, and deaf to outliers.

    With `log=None`, values that are not negative and spread over decades get a log scale.
    """
    if log:
        values, vmin, vmax = _positive(values, vmin, vmax)
    if not values.size:
        values = np.array([1.0, 10.0] if log else [0.0, 1.0])
    if log:
        return Scale(*_pinned(values.min(), values.max(), vmin, vmax), cmap or SEQUENTIAL, True)
    bulk = np.sort(values[:: values.size // 4096 | 1])
    if (fill := _fill_value(bulk)) is not None:
        values, bulk = values[~_is_near(values, fill)], bulk[~_is_near(bulk, fill)]
    low, high = (bulk[0], bulk[-1]) if bulk.size == values.size else (values.min(), values.max())
    is_free = vmin is None and vmax is None
    if log is None and is_free and (floor := _log_floor(bulk, low, high)) is not None:
        return Scale(floor, high, cmap or SEQUENTIAL, True)
    low, high, fences = _without_outliers(values, bulk, low, high)
    is_signed = min(-low, high) > _MIN_SIGNED * max(-low, high)
    if is_free and ((is_signed and cmap is None) or (low < 0 < high and cmap == DIVERGING)):
        high = max(-low, high)
        low = -high
    low, high = _pinned(low, high, vmin, vmax)
    return Scale(low, high, cmap or (DIVERGING if low == -high != 0 else SEQUENTIAL), False, fences)


@np.errstate(all="ignore")
def fit_line_scale(
    values: HostArray, *, vmin: float | None, vmax: float | None, log: bool | None
) -> Scale:
    """From the least value to the greatest, so no peak is cut. `values` are in their order."""
    if log is None:
        log = vmin is None and vmax is None and _is_pressed_flat(values)
    if log:
        values, vmin, vmax = _positive(values, vmin, vmax)
    low, high = (values.min(), values.max()) if values.size else (np.float64(1), np.float64(1))
    fences = NO_FENCES if log else fit_scale(values, log=False).fences
    return Scale(*_pinned(low, high, vmin, vmax), log=log, fences=fences)


def fit_exposure(
    values: HostArray, dtype: np.dtype[Any], vmin: float | None, vmax: float | None
) -> Scale:
    """From black to full brightness: 0 to 255 or 0 to 1, if the values are within that."""
    is_bytes = dtype == np.uint8 or (kind_of(dtype) == "int" and (values > 1).any())
    top = 255.0 if is_bytes else 1.0
    if not values.size or (values.min() >= 0 and values.max() <= top):
        values = np.array([0, top])
    return fit_scale(values, cmap="gray", vmin=vmin, vmax=vmax, log=False)


@np.errstate(all="ignore")
def fit_brightness(values: HostArray, log: bool) -> Scale:
    """From the least value to the greatest: small bright spots are the signal, not outliers.

    Only a hot pixel or two, far from all else, are fenced off. A constant 0 is black.
    """
    if log or not values.size:
        return fit_scale(values, log=log)
    values = np.sort(values)
    low, high, fences = values[0], values[-1], NO_FENCES
    if values.size > 1000 and (first := values[3]) < (last := values[-4]):
        fences = (first - FENCE * (last - first), last + FENCE * (last - first))
        low, high = values[values >= fences[0]][0], values[values <= fences[1]][-1]
    if low == high:
        low, high = (np.float64(0), high) if high > 0 else (low, low + max(1, -low))
    return Scale(low, high, fences=fences)


def with_ends(scale: Scale, vmin: float | None, vmax: float | None) -> Scale:
    if scale.log:
        _, vmin, vmax = _positive(np.zeros(0), vmin, vmax)
    low, high = _pinned(scale.low, scale.high, vmin, vmax)
    return replace(scale, low=low, high=high)


def _positive(values: HostArray, vmin: Any, vmax: Any) -> tuple[HostArray, Any, Any]:
    """What a log scale can place of some values and of the ends that were given."""
    vmin, vmax = (None if end is None or end <= 0 else end for end in (vmin, vmax))
    return values[values > 0], vmin, vmax


def _pinned(low: Any, high: Any, vmin: float | None, vmax: float | None) -> tuple[Any, Any]:
    """A range with the ends that were given. The other end gives way if it would cross."""
    if vmin is not None:
        low, high = np.float64(vmin), max(high, np.float64(vmin))
    if vmax is not None:
        low, high = min(low, np.float64(vmax)), np.float64(vmax)
    return low, high


def _log_floor(bulk: HostArray, low: Any, high: Any) -> Any:
    """The low end of a log scale, if a linear one would give most values one colour."""
    if low < 0 or bulk.size < 8:
        return None
    if low > 0 and bulk[3 * bulk.size // 4] > 1e4 * bulk[bulk.size // 4]:
        return low
    positive = bulk[bulk > 0]
    if positive.size < 200 or (high <= 255 and (positive == np.rint(positive)).all()):
        return None
    floor, median, upper, top = positive[np.array([5, 50, 90, 99]) * positive.size // 100]
    is_long = 30 * median < top < _ROUNDING * median
    is_peaked = top > 10 * median and 1000 * median < high < _ROUNDING * median
    if low == 0 and floor == positive[0]:  # A count of 1 must not have the colour of 0.
        floor /= 2
    return floor if upper > 3 * median and (is_long or is_peaked) else None


def _is_pressed_flat(values: HostArray) -> bool:
    """Whether a smooth positive curve, such as a loss, lies mostly at the foot of its range.

    Separate peaks on a rough floor, as in a spectrum, are best left at their true heights.
    """
    if values.size < 16 or (low := values.min()) <= 0:
        return False
    high, (median, upper) = values.max(), np.quantile(values, [0.5, 0.9])
    is_flat = upper - low < (high - low) / 10 or high > 1e3 * median
    roughness = np.median(abs(np.diff(np.log(values))))
    return bool(is_flat and 3 * low < high < 1e3 * _ROUNDING * median and roughness < 0.3)


def _fill_value(bulk: HostArray) -> Any:
    """A value that repeats far from all others, such as an attention mask's -1e9, or None."""
    fill, beside = (bulk[0], 1) if -bulk[0] > bulk[-1] else (bulk[-1], -2)
    if bulk.size < 8 or abs(fill) < _MIN_FILL or not _is_near(bulk[beside], fill):
        return None
    rest = bulk[~_is_near(bulk, fill)]
    # A few labels, such as 0, 1 and 255, are all alike data.
    if np.count_nonzero(rest[1:] != rest[:-1]) < 4:
        return None
    gap = min(abs(fill - rest[0]), abs(fill - rest[-1]))
    return fill if gap > _FILL_FENCE * (rest[-1] - rest[0]) else None


def _is_near(values: Any, fill: Any) -> Any:
    """A mask is often added to the values, and so leaves a trace of them."""
    return abs(values - fill) <= 1e-6 * abs(fill)


def _without_outliers(
    values: HostArray, bulk: HostArray, low: Any, high: Any
) -> tuple[Any, Any, Fences]:
    """The range of the values that are no outliers, and the fences."""
    if bulk.size < 8:
        return low, high, NO_FENCES
    trim = max(1, bulk.size // 100)
    first, last = bulk[trim], bulk[-1 - trim]
    if first == last:  # Any other value is the exception, and is judged among its like.
        others = np.sort(values[values != first])
        if others.size >= 8 and others[1] != others[-2]:
            inner = min(first, others[1]), max(last, others[-2])
            low, high, _ = _fenced(values, low, high, inner, (np.inf, np.inf))
        return low, high, (first, last)
    # Where the tail is short, as a normal one is, a value need not lie as far out to stand alone.
    tails = (first - bulk[trim // 10], bulk[-1 - trim // 10] - last)
    return _fenced(values, low, high, (first, last), tails if trim >= 20 else (np.inf, np.inf))


def _fenced(
    values: HostArray, low: Any, high: Any, inner: tuple[Any, Any], tails: tuple[Any, Any]
) -> tuple[Any, Any, Fences]:
    first, last = inner
    spread = last - first
    below, above = (min(max(8 * tail, spread), FENCE * spread) for tail in tails)
    if low < first - below:
        low = values[values >= first - spread].min()
    if high > last + above:
        high = values[values <= last + spread].max()
    return low, high, (first - below, last + above)
