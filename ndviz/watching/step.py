"""One operation of a watched run: where it was asked for, and a few figures of what it gave."""

from __future__ import annotations

import ast
import linecache
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from math import isfinite, isnan
from math import nan as NAN
from pathlib import PurePath
from types import CodeType, FrameType
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from ndviz.analysis.quantities import overall_quantity
from ndviz.analysis.statistics import compute_statistics
from ndviz.sources.adapters import as_source
from ndviz.sources.source import HostArray
from ndviz.tracing.sites import Place, Site, is_packaged, is_users, site_at, span_of

INPUT = "input"
"""The name of the step for an argument or a weight that has a NaN or an infinity."""
UNWATCHED = "unwatched"
"""The name of the step for a NaN or an infinity that no watched operation made."""

_USUAL_FILL = -1e9
_FRAMEWORKS = {"torch", "jax", "jaxlib", "flax", "numpy", "einops", "opt_einsum", "ndviz"}


class Figures(NamedTuple):
    """The extremes are of the finite values, and NaN if there are none."""

    min: float = NAN
    max: float = NAN
    nan: int = 0
    posinf: int = 0
    neginf: int = 0

    @property
    def inf(self) -> int:
        return self.posinf + self.neginf

    @property
    def is_finite(self) -> bool:
        return not (self.nan or self.posinf or self.neginf)


def figures_of(array: Any) -> Figures:
    """For complex numbers, the extremes are those of the magnitude."""
    if isinstance(array, float):
        return _figures_of_number(float(array))
    source = as_source(array)
    if source.absent or source.dtype.kind in "OSUTMm" or source.dtype.names:
        return Figures()
    found = compute_statistics(overall_quantity(source.dtype).of(source))
    low, high = (NAN if end is None else float(end) for end in (found.min, found.max))
    return Figures(low, high, found.nan, found.posinf, found.neginf)


def _figures_of_number(number: float) -> Figures:
    if isfinite(number):
        return Figures(number, number)
    return Figures(nan=int(isnan(number)), posinf=int(number > 0), neginf=int(number < 0))


@cache
def largest_of(dtype: np.dtype[Any]) -> float:
    return float(ml_dtypes.finfo(dtype).max)


def is_mask_fill(value: float, dtype: np.dtype[Any]) -> bool:
    """Whether a value is what masks use in place of -inf: the lowest of its type, or -1e9."""
    return value < -0.99 * largest_of(dtype) or abs(value / _USUAL_FILL - 1) < 1e-3


def host_copy(array: Any) -> HostArray:
    return np.array(as_source(array).read())


class Where(NamedTuple):
    scope: str = ""
    place: Place | None = None
    """The innermost call outside the framework, which may be in a library of models."""
    users: Place | None = None
    """The innermost one in the user's own code."""
    call: int = 1
    """Which call of the module that is the scope, counted from 1."""
    is_in_hook: bool = False
    """Whether the place is code that the backward pass called, and not a forward operation."""


def running_frames(top: CodeType) -> Iterator[FrameType]:
    """Innermost first, up to the call of `top`. To hold that frame would pin its arrays."""
    frame: FrameType | None = sys._getframe(1).f_back
    while frame is not None and frame.f_code is not top:
        yield frame
        frame = frame.f_back


def running_places(top: CodeType) -> Iterator[Place]:
    return ((frame.f_code, frame.f_lasti) for frame in running_frames(top))


def running_where(scope: str, top: CodeType) -> Where:
    """`where_of` the running calls. This runs for each operator, so it makes no generator."""
    first = None
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and (code := frame.f_code) is not top:
        if is_users(code.co_filename):
            place = (code, frame.f_lasti)
            return Where(scope, first or place, place)
        if first is None and _is_model(code.co_filename):
            first = (code, frame.f_lasti)
        frame = frame.f_back
    return Where(scope, first)


def where_of(scope: str, places: Iterable[Place]) -> Where:
    """`places` are the running calls, innermost first."""
    first = None
    for place in places:
        if is_users(place[0].co_filename):
            return Where(scope, first or place, place)
        first = first or (place if _is_model(place[0].co_filename) else None)
    return Where(scope, first)


@cache
def _is_model(filename: str) -> bool:
    return is_packaged(filename) and _FRAMEWORKS.isdisjoint(PurePath(filename).parts)


@dataclass(slots=True, eq=False, repr=False)
class Step:
    """`min` and `max` are of the finite values. `nan` and `inf` are counts.

    A step of the backward pass has the name, the `scope` and the `line` of its forward operation.
    Only the culprit has its `inputs` and its `output`, as NumPy arrays.
    """

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    figures: Figures = field(default_factory=Figures)
    where: Where = field(default_factory=Where)
    backward: bool = False
    operator: str = ""
    """What was computed, as a backward pass of `sqrt` computes a `div`."""
    inputs: tuple[HostArray, ...] = ()
    output: HostArray | None = None

    min = property(lambda self: self.figures.min)
    max = property(lambda self: self.figures.max)
    nan = property(lambda self: self.figures.nan)
    inf = property(lambda self: self.figures.inf)

    @property
    def scope(self) -> str:
        return self.where.scope

    @property
    def site(self) -> Site | None:
        return self.where.place and site_at(*self.where.place)

    @property
    def line(self) -> str:
        return code_at(self.where.place)

    @property
    def title(self) -> str:
        if self.backward and not self.where.is_in_hook:
            return f"backward of {self.name}"
        return self.name

    def __repr__(self) -> str:
        facts = filter(None, (f"{self.dtype} {self.shape}", specials_text(self.nan, self.inf)))
        return f"<{self.title}{self.scope and ' in '}{self.scope}: {', '.join(facts)}>"


def specials_text(nan: int, inf: int) -> str:
    return ", ".join(f"{count:,} {word}" for count, word in ((nan, "NaN"), (inf, "inf")) if count)


def line_number(place: Place) -> int:
    return span_of(site_at(*place).instruction)[0][0]


def code_at(place: Place | None) -> str:
    if place is None:
        return ""
    site = site_at(*place)
    if site.symbol == "[]=" and hasattr(site.node, "assigned"):
        return f"{site.text} = {ast.unparse(vars(site.node)['assigned'])}"
    return site.text or linecache.getline(place[0].co_filename, line_number(place)).strip()
