"""Exact counts, extremes, mean and standard deviation, in one pass."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from ndviz.analysis.fused import statistics_kernel
from ndviz.analysis.moments import Moments, nearest_float
from ndviz.analysis.partial import PartialStatistics
from ndviz.analysis.sparse import sparse_statistics
from ndviz.analysis.specials import SPECIALS
from ndviz.core.kinds import kind_of
from ndviz.sources.source import Progress, Source
from ndviz.sources.sparse import SparseSource
from ndviz.sources.windows import Index, Window, shape_of, whole


@dataclass(frozen=True, slots=True)
class Statistics:
    """The min, max, mean and std cover the finite, unmasked values, and are None if undefined."""

    shape: Index
    dtype: np.dtype[Any]
    size: int
    min: Any = None
    max: Any = None
    mean: Any = None
    std: Any = None
    nan: int = 0
    posinf: int = 0
    neginf: int = 0
    zeros: int = 0
    masked: int = 0
    argmin: Index | None = None
    argmax: Index | None = None
    first_nan: Index | None = None
    first_inf: Index | None = None


_FINER_UNITS = {"Y": ("M", 12), "W": ("D", 7), "D": ("h", 24), "h": ("m", 60), "m": ("s", 60)} | {
    unit: (finer, 1000) for unit, finer in pairwise(("s", "ms", "us", "ns", "ps", "fs", "as"))
}


def finish_statistics(total: PartialStatistics, shape: Index, dtype: np.dtype[Any]) -> Statistics:
    fields: dict[str, Any] = {name: total.counts[name] for name in (*SPECIALS, "zeros")}
    for name, extreme in (("min", total.low), ("max", total.high)):
        if extreme:
            fields[name] = np.asarray(extreme.value).astype(dtype)[()]
            fields[f"arg{name}"] = extreme.index
    if total.moments and dtype.kind != "M":
        fields["mean"], fields["std"] = mean_and_std(total.moments, dtype)
    infinities = [total.firsts[name] for name in ("posinf", "neginf") if name in total.firsts]
    return Statistics(
        shape,
        dtype,
        prod(shape),
        first_nan=total.firsts.get("nan"),
        first_inf=min(infinities, default=None),
        **fields,
    )


def compute_statistics(
    source: Source, window: Window | None = None, progress: Progress | None = None
) -> Statistics:
    """Read every value of a source, or of a window of it, once."""
    shape = source.shape if window is None else shape_of(window)
    dtype = source.dtype
    if source.absent:
        raise ValueError(f"This array has no values to read: {source.absent}")
    if 0 in shape:
        return finish_statistics(PartialStatistics(), shape, dtype)
    if isinstance(source, SparseSource):
        within = whole(shape) if window is None else window
        return finish_statistics(sparse_statistics(source.stored, within), shape, dtype)
    total = source.reduce(statistics_kernel(dtype), window=window, progress=progress)
    return finish_statistics(total, shape, dtype)


def mean_and_std(parts: tuple[Moments, ...], dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """Return the mean and the std, from the moments of the real and perhaps the imaginary part."""
    variance = sum((part.variance for part in parts[1:]), parts[0].variance)
    mean = nearest_float(parts[0].mean)
    std = nearest_float(variance, root=True)
    if kind_of(dtype) == "complex":
        return mean + 1j * nearest_float(parts[1].mean), std
    if kind_of(dtype) == "time":
        return _duration(parts[0].mean, dtype), _duration(Fraction(std), dtype)
    return mean, std


def _duration(ticks: Fraction, dtype: np.dtype[Any]) -> Any:
    """Return a duration, in a finer unit if that is needed so that half a day is not 0 days."""
    unit, count = np.datetime_data(dtype)
    while unit in _FINER_UNITS and ticks.denominator > 1 and abs(ticks) < 10:
        unit, ratio = _FINER_UNITS[unit]
        ticks = ticks * ratio
        dtype = np.dtype(f"m8[{count}{unit}]")
    return np.array(min(round(ticks), np.iinfo(np.int64).max)).astype(dtype)[()]
