"""The two lines above every picture: what the array is, and what is in it."""

from dataclasses import dataclass
from typing import Any

from ndviz.analysis.kinds import kind_of
from ndviz.analysis.statistics import Statistics
from ndviz.display.histogram import as_float
from ndviz.display.legend import special_texts
from ndviz.scene.text import (
    Names,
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
from ndviz.sources.source import UNKNOWN, Source


@dataclass(frozen=True, slots=True)
class Header:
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
    dtype = printable(source.dtype_name, 80)
    return Header(dtype, source.shape, names, tuple(map(printable, facts)))


@dataclass(frozen=True, slots=True)
class Figure:
    """A rounded statistic, and all its digits for hovering."""

    text: str
    exact: str


def rounded_statistics(figures: Statistics) -> dict[str, Figure]:
    """Those of min, max, mean and std that are defined, with digits enough to differ."""
    rounded = brief
    if figures.min is not None and kind_of(figures.dtype) != "time":
        rounded = range_format(as_float(figures.min), as_float(figures.max))

    def figure(name: str, value: Any) -> Figure:
        return Figure((brief if name == "std" else rounded)(value), exact(value))

    values = {name: getattr(figures, name) for name in ("min", "max", "mean", "std")}
    return {name: figure(name, value) for name, value in values.items() if value is not None}


def zero_text(figures: Statistics) -> str:
    if kind_of(figures.dtype) == "bool":
        trues = figures.size - figures.zeros - figures.masked
        return f"{count_text(trues)} True, {count_text(figures.zeros)} False"
    if not figures.zeros or figures.dtype.kind == "M":
        return ""
    if figures.zeros == figures.size:
        return "all zero"
    return counted(figures.zeros, "zero")


def statistics_text(figures: Statistics, rounded: dict[str, Figure] | None = None) -> str:
    """The statistics on one line of a terminal."""
    parts = [f"{name} {it.text}" for name, it in (rounded or rounded_statistics(figures)).items()]
    return "  ".join(filter(None, (*parts, zero_text(figures), *special_texts(figures).values())))
