"""What the user asked of a picture, checked against the array, and the defaults for the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isfinite
from numbers import Integral
from typing import Any

import numpy as np

from ndviz.core.axes import axis_number, checked_names
from ndviz.scene.palettes import palette
from ndviz.scene.text import Names, axis_name, exact, printable
from ndviz.sources.source import Source

LONG_SIDE = 16
"""A shorter side is more likely that of a table than of an image."""


@dataclass(frozen=True, slots=True)
class Style:
    cmap: str | None = None
    precision: int | None = None
    width: int = 700

    def __post_init__(self) -> None:
        if self.cmap is not None:
            if not isinstance(self.cmap, str):
                raise TypeError(f"cmap is the name of a colour map, not {self.cmap!r}")
            palette(self.cmap)
        if self.precision is not None:
            _check_whole("precision", self.precision, 0, 20)
        _check_whole("width", self.width, 200, 4000)

    def with_given(self, **changes: Any) -> "Style":
        return replace(self, **{k: value for k, value in changes.items() if value is not None})


def _check_whole(name: str, value: Any, least: int, most: int) -> None:
    if not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {value}")


@dataclass(frozen=True, slots=True)
class Settings:
    style: Style = Style()
    names: Names = None
    labels: Mapping[int, Sequence[Any]] = field(default_factory=dict)
    rows: int | None = None
    cols: int | None = None
    channel: int | None = None
    guess_channel: bool = True
    vmin: float | None = None
    vmax: float | None = None
    title: str | None = None
    log: bool | None = None
    """Whether colours are spaced by ratios. None leaves that to the values."""
    depth: int | None = None
    """A short last axis behind two long ones, such as an image's bands."""

    def label(self, axis: int, position: int, limit: int = 16) -> str:
        """A position's tick label, which is its number unless the axis has labels."""
        if axis not in self.labels:
            return str(position)
        label = self.labels[axis][position]
        return printable(label, limit) if isinstance(label, str) else exact(label, limit)

    def plane(self, axes: Sequence[int]) -> tuple[int | None, int | None]:
        """The rows and the columns: those asked for, or else the last of `axes` but a depth."""
        spare = [axis for axis in axes if axis not in (self.rows, self.cols, self.channel)]
        if self.rows is None and self.cols is None and len(spare) > 2 and spare[-1] == self.depth:
            spare.pop()
        cols = spare.pop() if self.cols is None and spare else self.cols
        rows = spare.pop() if self.rows is None and spare else self.rows
        return rows, cols


def settings_for(
    source: Source,
    style: Style,
    *,
    names: Names = None,
    labels: Mapping[Any, Sequence[Any]] | None = None,
    rows: int | str | None = None,
    cols: int | str | None = None,
    channel_axis: int | str | None = "auto",
    vmin: float | None = None,
    vmax: float | None = None,
    title: str | None = None,
) -> Settings:
    rank = len(source.shape)
    names = source.names if names is None else checked_names(names, rank)
    guess = isinstance(channel_axis, str) and channel_axis == "auto"
    asked = {"rows": rows, "cols": cols, "channel_axis": None if guess else channel_axis}
    axes = {role: axis_number(a, names, rank) for role, a in asked.items() if a is not None}
    if len(set(axes.values())) < len(axes):
        given = ", ".join(f"{role}={asked[role]!r}" for role in axes)
        raise ValueError(f"one axis cannot have two roles: {given}")
    low, high = range_end("vmin", vmin, source.dtype), range_end("vmax", vmax, source.dtype)
    check_range(low, high)
    return Settings(
        style,
        names,
        {**source.labels, **_checked_labels(labels, names, source.shape)},
        axes.get("rows"),
        axes.get("cols"),
        axes.get("channel_axis"),
        guess,
        low,
        high,
        title,
        depth=_depth_of(source.shape),
    )


def _depth_of(shape: Sequence[int]) -> int | None:
    if len(shape) < 3:
        return None
    side, last = min(shape[-3:-1]), shape[-1]
    is_short = last <= 4 or (last < LONG_SIDE and last * LONG_SIDE <= side)
    return len(shape) - 1 if side >= LONG_SIDE and is_short else None


def range_end(name: str, end: Any, dtype: np.dtype[Any]) -> float | None:
    """Where a given vmin or vmax lies among values of this type. A time counts in their unit."""
    if end is None:
        return None
    if isinstance(end, np.datetime64 | np.timedelta64):
        if end.dtype.kind != dtype.kind:
            raise TypeError(f"{name} is a {end.dtype}, but the array holds {dtype}")
        number = np.nan if np.isnat(end) else float(end.astype(dtype).astype(np.int64))
    elif not hasattr(end, "__float__") or np.ndim(end) or isinstance(end, complex | str):
        raise TypeError(f"{name} must be a number, not {end!r}")
    else:
        number = float(end)
    if not isfinite(number):
        raise ValueError(f"{name} must be finite, not {end}")
    return number


def check_range(vmin: float | None, vmax: float | None) -> None:
    if vmin is not None and vmax is not None and vmin >= vmax:
        raise ValueError(f"vmin must be less than vmax, but they are {vmin} and {vmax}")


def _checked_labels(
    labels: Mapping[Any, Sequence[Any]] | None, names: Names, shape: Sequence[int]
) -> dict[int, Sequence[Any]]:
    if labels is None:
        return {}
    if not isinstance(labels, Mapping):
        raise TypeError("labels maps an axis to its tick labels, as in labels={0: ['a', 'b']}")
    checked: dict[int, Sequence[Any]] = {}
    for key, ticks in labels.items():
        axis = axis_number(key, names, len(shape))
        if not np.iterable(ticks):
            raise TypeError(
                f"the labels of {axis_name(names, axis)} must be a sequence, not {ticks!r}"
            )
        checked[axis] = list(ticks)
        if len(checked[axis]) != shape[axis]:
            raise ValueError(
                f"{axis_name(names, axis)} has size {shape[axis]}, "
                f"but {len(checked[axis])} labels were given for it"
            )
    return checked
