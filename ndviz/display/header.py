"""The two lines above every picture: what the array is, and what is in it."""

from collections.abc import Mapping
from typing import NamedTuple

from ndviz.analysis.quantities import NO_QUANTITY, Quantity
from ndviz.analysis.scan import Scan
from ndviz.analysis.statistics import Statistics
from ndviz.core.formatting import (
    Names,
    axis_name,
    axis_texts,
    brief,
    byte_size,
    count_text,
    counted,
    exact,
    printable,
    range_format,
    shape_text,
)
from ndviz.core.kinds import kind_of
from ndviz.display.histogram import bar_heights, histogram_image, sparkline
from ndviz.scene.legend import special_texts
from ndviz.scene.scale import as_float
from ndviz.sources.source import UNKNOWN, Source


class Header(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    names: Names
    facts: tuple[str, ...]

    @property
    def axes(self) -> list[str]:
        return axis_texts(self.shape, self.names)

    def __str__(self) -> str:
        return "  ".join((self.dtype, shape_text(self.shape, self.names), *self.facts))


def header_of(source: Source, names: Names) -> Header:
    facts = [source.device, *source.tags()]
    if not any(size is UNKNOWN for size in source.shape):
        facts.insert(0, byte_size(source.nbytes))
    if source.library:
        facts.insert(0, source.library)
    if source.chunks:
        facts.append(f"chunks {shape_text(source.chunks)}")
    facts = [*_quantity_facts(source), *facts, *_axis_facts(source, names), *source.reading_notes]
    dtype = printable(source.dtype_name, 80)
    return Header(dtype, source.shape, names, tuple(map(printable, facts)))


def _quantity_facts(source: Source) -> list[str]:
    """The variable's name and unit, as in "t [K]"."""
    words = [source.name, source.unit and f"[{source.unit}]"]
    return [" ".join(filter(None, words))] if any(words) else []


def _axis_facts(source: Source, names: Names) -> list[str]:
    """What the coordinates are measured in. Axes with one unit are listed together."""
    by_unit: dict[str, list[str]] = {}
    for axis, unit in source.axis_units.items():
        by_unit.setdefault(unit, []).append(axis_name(names, axis))
    return [f"{', '.join(axes)} in {unit}" for unit, axes in by_unit.items()]


class Rounded(NamedTuple):
    """A rounded statistic, and all its digits for hovering."""

    text: str
    exact: str


def rounded_statistics(statistics: Statistics) -> dict[str, Rounded]:
    """Those of min, max, mean and std that are defined, with digits enough to differ."""
    rounded = brief
    if statistics.min is not None and kind_of(statistics.dtype) != "time":
        rounded = range_format(as_float(statistics.min), as_float(statistics.max))

    return {
        name: Rounded(text(value), exact(value))
        for name, text in (("min", rounded), ("max", rounded), ("mean", rounded), ("std", brief))
        if (value := getattr(statistics, name)) is not None
    }


def zero_text(statistics: Statistics) -> str:
    if kind_of(statistics.dtype) == "bool":
        trues = statistics.size - statistics.zeros - statistics.masked
        return f"{count_text(trues)} True, {count_text(statistics.zeros)} False"
    if not statistics.zeros or statistics.dtype.kind == "M":
        return ""
    if statistics.zeros == statistics.size:
        return "all zero"
    return counted(statistics.zeros, "zero")


def statistics_text(statistics: Statistics) -> str:
    """The statistics on one line of a terminal."""
    return _joined(rounded_statistics(statistics), zero_text(statistics), special_texts(statistics))


def _joined(rounded: Mapping[str, Rounded], zeros: str, specials: Mapping[str, str]) -> str:
    figures = [f"{name} {value.text}" for name, value in rounded.items()]
    return "  ".join(filter(None, (*figures, zeros, *specials.values())))


class StatisticsLine(NamedTuple):
    range: tuple[Rounded, str, Rounded] | None
    """The least value, the histogram's URL, and the greatest value."""
    of: str
    """What the range is of, if not the values themselves."""
    moments: list[tuple[str, Rounded]]
    zeros: str
    specials: dict[str, str]
    sampled: str
    text: str


def statistics_line(scan: Scan, quantity: Quantity, size: int) -> StatisticsLine:
    statistics, stored = scan.statistics, rounded_statistics(scan.statistics)
    drawn = stored if scan.drawn is statistics else rounded_statistics(scan.drawn)
    zeros, specials = zero_text(statistics), special_texts(statistics, scan.firsts)
    ends, text, sampled = None, _joined(stored, zeros, specials), ""
    if "min" in drawn and quantity.name != NO_QUANTITY and quantity.dtype.kind != "b":
        heights = bar_heights(scan)
        ends = (drawn["min"], histogram_image(heights), drawn["max"])
        if drawn is stored:
            text = f"{sparkline(heights)}  {text}"
    if scan.steps:
        missed = "an extreme" if statistics.dtype.kind in "biu" else "an extreme or a NaN"
        sampled = (
            f"sampled: {count_text(statistics.size)} of {count_text(size)} values, "
            f"so {missed} may be missed. exact=True reads them all."
        )
    moments: list[tuple[str, Rounded]] = [
        (name, stored[name]) for name in ("mean", "std") if name in stored
    ]
    of = "" if quantity.name == "value" else quantity.name
    return StatisticsLine(ends, of, moments, zeros, specials, sampled, text)
