"""A picture as numbers on a pair of axes, before it becomes pixels.

The kinds that draw charts describe them as a `Plot`, which `plot_painting.py` turns into a raster.
`picture.plot` gives the same description to matplotlib. A plot never refers to the user's array.
"""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from ndviz.sources.source import HostArray

_GAP_RATIO = 5
"""A step along x that is this many times the usual one is a gap in the data."""
_PADDING = 0.03
"""This share of an axis stays free at each end, so that no point is cut by the edge."""


@dataclass(frozen=True, slots=True)
class PlotAxis:
    """An axis from `start`, at the left or the bottom, to `stop`."""

    title: str
    start: float
    stop: float
    log: bool = False
    linear_width: float = 0
    """This makes a log axis symmetric, as it does for a `Mesh`."""
    is_date: bool = False
    """If this is true, a place on the axis is a number of days since 1970."""
    is_whole: bool = False
    """If this is true, only whole numbers get ticks."""
    words: dict[int, str] = field(default_factory=dict)
    """If the positions have texts as labels, these are the ticks."""

    @np.errstate(all="ignore")
    def share(self, values: Any) -> HostArray:
        """Return how far along the axis the values lie, from 0 to 1."""
        places = np.asarray(values, float)
        limits = np.array([self.start, self.stop])
        if self.linear_width:
            places = np.arcsinh(places / self.linear_width)
            limits = np.arcsinh(limits / self.linear_width)
        elif self.log:
            places = np.log(places)
            limits = np.log(limits)
        # The differences of halves cannot overflow.
        start, stop = limits / 2
        return np.asarray((places / 2 - start) / (stop - start))


@dataclass(frozen=True, slots=True)
class Series:
    """A curve, some points, or the bars of a histogram."""

    style: str
    """This is "line", "points" or "bars". Bars have one more `x` than `y`, for their edges."""
    x: HostArray
    y: HostArray
    """A NaN is a gap in a line."""
    colour: str
    name: str = ""
    band: HostArray | None = None
    """If each point of a line stands for many elements, these two rows are their min and max."""


@dataclass(frozen=True, slots=True)
class Mesh:
    """Coloured rectangles. Row 0 and column 0 lie at the first of their edges."""

    x_edges: HostArray
    y_edges: HostArray
    values: HostArray | None = None
    """These get their colours from the scale below. A NaN is left clear."""
    colours: HostArray | None = None
    """These RGB bytes are spread evenly over the scale."""
    low: float = 0
    high: float = 1
    log: bool = False
    linear_width: float = 0
    """If a log scale has this, it is symmetric: it takes both signs, and is linear near 0."""
    title: str = ""
    covers: tuple[HostArray, ...] = ()
    """These RGB or RGBA images lie on top: photographs, labels, special values and overlays."""


@dataclass(frozen=True, slots=True)
class Plot:
    x: PlotAxis
    y: PlotAxis
    series: tuple[Series, ...] = ()
    mesh: Mesh | None = None
    title: str = ""
    swatches: tuple[tuple[str, str], ...] = ()
    """Each is a colour and what it stands for."""
    rings: tuple[tuple[float, float, str], ...] = ()
    """Each is the x, the y and the colour of a ring around a rare value."""
    gaps: tuple[tuple[float, str], ...] = ()
    """Each is the x of a special value in a line, such as a NaN, and the colour that marks it."""
    aspect: float | None = None
    """This is the height of the axes divided by their width, if that matters."""

    def as_data(self) -> dict[str, Any]:
        """Return the plot as dicts, tuples, numbers and arrays, for a pickle."""
        return asdict(self)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Plot":
        parts: dict[str, Any] = {
            "x": PlotAxis(**data["x"]),
            "y": PlotAxis(**data["y"]),
            "series": tuple(Series(**series) for series in data["series"]),
            "mesh": data["mesh"] and Mesh(**data["mesh"]),
        }
        return cls(**(data | parts))


def padded_axis(title: str, low: float, high: float, log: bool = False) -> PlotAxis:
    """Return an axis that has a little room around the values from `low` to `high`."""
    low = float(low)
    high = float(high)
    largest = float(np.finfo(float).max)
    if log:
        ratio = max(high**_PADDING / low**_PADDING, 1.05)
        return PlotAxis(title, low / ratio or low, min(high * ratio, largest), log=True)
    room = _PADDING * high - _PADDING * low
    if room == 0:
        room = max(0.5, abs(low) / 100)
    return PlotAxis(title, max(low - room, -largest), min(high + room, largest))


def days_of(counts: Any, dtype: np.dtype[Any]) -> Any:
    """Return days since 1970, for dates that are counted as floats in the unit of `dtype`."""
    whole = np.floor(counts).astype(np.int64)
    before, after = as_places(np.array([whole, whole + 1]).astype(dtype))
    return before + (after - before) * (counts - whole)


def as_places(values: Any) -> HostArray:
    """Return numbers or dates as floats. A masked element or a NaT becomes NaN."""
    data = np.ma.getdata(values)
    if data.dtype.kind == "M":
        data = (data - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
    elif data.dtype.kind == "m":
        data = np.where(np.isnat(data), np.nan, data.astype(np.int64))
    with np.errstate(all="ignore"):
        places = np.asarray(data, float)
    if np.ma.is_masked(values):
        return np.where(np.ma.getmaskarray(values), np.nan, places)
    return places


def with_gaps(line: Series) -> Series:
    """Return a line that is broken wherever its x jumps much further than it usually does."""
    steps = abs(np.diff(line.x))
    if steps.size < 4:
        return line
    padded = np.pad(steps, 1, "reflect")
    is_rare = steps > _GAP_RATIO * np.quantile(steps, 0.9, method="lower")
    # Steps that grow steadily, as on a log axis, are no gaps.
    is_sudden = steps > _GAP_RATIO * np.minimum(padded[:-2], padded[2:])
    after = np.flatnonzero(is_rare & is_sudden) + 1
    band = line.band
    if band is not None:
        band = np.insert(band, after, np.nan, axis=1)
    x = np.insert(line.x, after, line.x[after])
    return replace(line, x=x, y=np.insert(line.y, after, np.nan), band=band)
