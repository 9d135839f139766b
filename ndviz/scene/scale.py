"""The one colour scale: from values to the codes of a palette."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ndviz.analysis.kinds import kind_of
from ndviz.scene.palettes import DIVERGING, LEVELS, SEQUENTIAL, Codes, Palette, palette
from ndviz.sources.source import HostArray

_FENCE = 3  # An outlier lies this many times the bulk's own spread away from it.
_FILL_FENCE = 100  # And a fill value, however common, this many.
_LEAST_FILL = 999  # The ones of an identity matrix with rounding noise are no fill.
_BLOW_UP = 1e3


@dataclass(frozen=True, slots=True)
class Scale:
    low: Any
    high: Any
    cmap: str = SEQUENTIAL
    log: bool = False

    @property
    def palette(self) -> Palette:
        return palette(self.cmap)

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
            places = np.asarray(values - low, np.result_type(values, 0.0))
            places /= high - low
            return places

    def codes(self, values: HostArray) -> Codes:
        with np.errstate(all="ignore"):
            places = self.position(values)
            places *= LEVELS - 1
            places += 0.5
            return places.astype(np.uint8)


def as_float(value: Any) -> Any:
    """Where a value of any real type, a date included, lies on a scale."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(np.int64)
    return value if isinstance(value, np.longdouble) else np.float64(value)


def fit_scale(
    values: HostArray,
    *,
    cmap: str | None = None,
    vmin: float | None = None,
    vmax: float | None = None,
    log: bool | None = None,
) -> Scale:
    """A scale for finite floats: diverging about zero if they are signed, and deaf to outliers.

    With `log=None`, positive values that spread evenly over many decades get a log scale.
    """
    if log:
        values = values[values > 0]
        vmin, vmax = (None if end is None or end <= 0 else end for end in (vmin, vmax))
    if not values.size:
        values = np.array([1.0, 10.0] if log else [0.0, 1.0])
    bulk = np.sort(values[:: values.size // 4096 | 1])
    with np.errstate(all="ignore"):
        low, high = values.min(), values.max()
        if log is None:
            quartiles = bulk[bulk.size // 4], bulk[(3 * bulk.size) // 4]
            automatic = vmin is None and vmax is None and bulk.size >= 8
            log = bool(automatic and low > 0 and quartiles[1] > 1e4 * quartiles[0])
        if not log:
            if (fill := _fill_value(bulk)) is not None:
                values, bulk = values[~_is_near(values, fill)], bulk[~_is_near(bulk, fill)]
                low, high = values.min(), values.max()
            low, high = _without_outliers(values, bulk, low, high)
    if low < 0 < high and vmin is None and vmax is None and cmap in (None, DIVERGING):
        high = max(-low, high)
        low = -high
    low, high = _pinned(low, high, vmin, vmax)
    return Scale(low, high, cmap or (DIVERGING if low == -high != 0 else SEQUENTIAL), log)


def _pinned(low: Any, high: Any, vmin: float | None, vmax: float | None) -> tuple[Any, Any]:
    """A range with the ends that were given. The other end gives way if it would cross."""
    if vmin is not None:
        low, high = np.float64(vmin), max(high, np.float64(vmin))
    if vmax is not None:
        low, high = min(low, np.float64(vmax)), np.float64(vmax)
    return low, high


def _fill_value(bulk: HostArray) -> Any:
    """A value that repeats far from all others, such as an attention mask's -1e9, or None."""
    fill, beside = (bulk[0], 1) if -bulk[0] > bulk[-1] else (bulk[-1], -2)
    if bulk.size < 8 or abs(fill) < _LEAST_FILL or not _is_near(bulk[beside], fill):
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


def _without_outliers(values: HostArray, bulk: HostArray, low: Any, high: Any) -> tuple[Any, Any]:
    if bulk.size < 8:
        return low, high
    trim = max(1, bulk.size // 100)
    first, last = bulk[trim], bulk[-1 - trim]
    if first == last:  # A sparse array: judge the few other values among themselves.
        rest = np.sort(values[values != first])
        if rest.size < 8 or rest[1] == rest[-2]:
            return low, high
        first, last = min(first, rest[1]), max(last, rest[-2])
    reach = _FENCE * (last - first)
    if low < first - reach:
        low = values[values >= first - reach / _FENCE].min()
    if high > last + reach:
        high = values[values <= last + reach / _FENCE].max()
    return low, high


def fit_line_scale(
    values: HostArray, *, vmin: float | None, vmax: float | None, log: bool | None
) -> Scale:
    """From the least value to the greatest. A blow-up, as of a diverging loss, gets a log scale."""
    if log is None and vmin is None and vmax is None and values.size:
        log = bool(values.min() > 0 and values.max() / _BLOW_UP > np.median(values))
    if log:
        values = values[values > 0]
        vmin, vmax = (None if end is None or end <= 0 else end for end in (vmin, vmax))
    low, high = (values.min(), values.max()) if values.size else (np.float64(1), np.float64(1))
    return Scale(*_pinned(low, high, vmin, vmax), log=bool(log))


def fit_exposure(
    values: HostArray, dtype: np.dtype[Any], vmin: float | None, vmax: float | None
) -> Scale:
    """From black to full brightness: 0 to 255 or 0 to 1, if the values are within that."""
    is_bytes = dtype == np.uint8 or (kind_of(dtype) == "int" and (values > 1).any())
    top = 255.0 if is_bytes else 1.0
    if not values.size or (values.min() >= 0 and values.max() <= top):
        values = np.array([0, top])
    return fit_scale(values, cmap="gray", vmin=vmin, vmax=vmax, log=False)
