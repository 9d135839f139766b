"""Each setting of a view, from the forms that a user may give to the one that is kept."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import isfinite
from numbers import Integral, Real
from types import MappingProxyType
from typing import Any

import numpy as np

from ndviz.analysis.collapse import FOLDS
from ndviz.core.kinds import REAL_KINDS, kind_of
from ndviz.scene.geometry import parsed_step
from ndviz.scene.palettes import palette
from ndviz.scene.view import TURN, WIDTH, Spans, View, parts_of, usual_part
from ndviz.sources.derived import masking
from ndviz.sources.windows import Index

POOLS = ("auto", "mean", "max", "min")
ORIGINS = ("auto", "upper", "lower")
MODES = ("slice", "ortho", "volume")
Check = Callable[[View, Any], Any]


@dataclass(frozen=True, slots=True)
class Style:
    """The settings that suit any array, and so can have defaults of the user's own."""

    cmap: str | None = None
    precision: int | None = None
    width: int = WIDTH

    def __post_init__(self) -> None:
        if self.cmap is not None:
            if not isinstance(self.cmap, str):
                raise TypeError(f"cmap is the name of a colour map, not {self.cmap!r}")
            palette(self.cmap)
        if self.precision is not None:
            _check_whole("precision", self.precision, 0, 20)
        _check_whole("width", self.width, 200, 4000)

    @property
    def keywords(self) -> dict[str, Any]:
        return {"cmap": self.cmap, "precision": self.precision, "width": self.width}

    def with_given(self, **changes: Any) -> "Style":
        given = {name: value for name, value in changes.items() if value is not None}
        return replace(self, **given) if given else self


def _check_whole(name: str, value: Any, least: int, most: int) -> None:
    if not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {value}")


def _index(view: View, index: Any) -> Index:
    shape = view.shape
    if index is None:
        return (0,) * len(shape)
    if isinstance(index, Mapping):  # The other axes stay where they are.
        moves = {view.axis(axis): at for axis, at in index.items()}
        index = [moves.get(axis, at) for axis, at in enumerate(view.index)]
    try:
        positions = tuple(map(operator.index, index if np.iterable(index) else [index]))
    except TypeError:
        raise TypeError(f"index takes one whole number per axis, not {index!r}") from None
    if len(positions) != len(shape):
        raise IndexError(
            f"index {positions} does not fit shape {shape}: give one position per axis, "
            "or a mapping such as {0: 3}"
        )
    for axis, (at, size) in enumerate(zip(positions, shape, strict=True)):
        if not -size <= at < max(1, size):
            name = view.name(axis)
            raise IndexError(f"index {at} is out of bounds for {name}, which has size {size}")
    return tuple(at % max(1, size) for at, size in zip(positions, shape, strict=True))


def _axis_or_none(view: View, axis: Any) -> int | None:
    return None if axis is None else view.axis(axis)


def colour_obstacle(view: View, axis: int) -> str:
    """Why an axis cannot be the channel axis, or "" if it can."""
    if not view.shape[axis]:
        return "it is empty"
    if len(view.shape) < 2:
        return "an image needs another axis beside it"
    if kind_of(dtype := view.layer.source.dtype) not in REAL_KINDS:
        return f"colour needs real numbers, not {dtype}"
    return ""


def _channel(view: View, given: Any) -> int | None:
    axis = _axis_or_none(view, given)
    if axis is None or view.shape[axis] == 1:  # One channel is a grey image.
        return None
    if reason := colour_obstacle(view, axis):
        raise ValueError(f"{view.name(axis)} cannot be the channel_axis: {reason}")
    return axis


def _by_axis(view: View, given: Any, example: str) -> dict[int, Any]:
    if not isinstance(given, Mapping | None):
        raise TypeError(f"expected a mapping by axis, such as {example}, not {given!r}")
    by_number = {view.axis(axis): value for axis, value in (given or {}).items()}
    return dict(sorted(by_number.items()))


def _collapse(view: View, given: Any) -> Mapping[int, str]:
    folds = _by_axis(view, given, "{0: 'max'}")
    for fold in folds.values():
        if fold not in FOLDS:
            raise ValueError(f"an axis is collapsed by {', '.join(FOLDS)}; not by {fold!r}")
    return MappingProxyType(folds)


def _facets(view: View, given: Any) -> tuple[int, ...]:
    many = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(sorted({view.axis(a) for a in (given if many else [given]) if a is not None}))


def _spans(view: View, given: Any) -> Spans:
    spans = {}
    for axis, ends in _by_axis(view, given, "{1: (96, 112)}").items():
        if isinstance(ends, slice) and ends.step not in (None, 1):
            raise ValueError(f"a span has a start and a stop but no step, not {ends!r}")
        size = view.shape[axis]
        try:
            start, stop = (ends.start, ends.stop) if isinstance(ends, slice) else ends
            start, stop, _ = slice(start, stop).indices(size)
        except (TypeError, ValueError):
            raise TypeError(f"expected a start and a stop, not {ends!r}") from None
        if start >= stop:
            raise ValueError(f"{ends} holds nothing of {view.name(axis)}, which has size {size}")
        spans[axis] = (start, stop)
    return MappingProxyType(spans)


def _viewport(view: View, given: Any) -> Spans:
    spans = _spans(view, given).items()
    return MappingProxyType({a: span for a, span in spans if span != (0, view.shape[a])})


def _part(view: View, given: Any) -> str:
    dtype = view.layer.source.dtype
    parts = list(parts_of(dtype))
    if given is None:
        return usual_part(dtype)
    if not isinstance(given, str) or given not in parts:
        choices = ", ".join(map(repr, parts[:12])) + (", …" if len(parts) > 12 else "")
        raise ValueError(f"{dtype} values have no part {given!r}: choose from {choices}")
    return str(given)


def _range_end(name: str, view: View, end: Any) -> float | None:
    """Where vmin or vmax lies among the array's values. A time counts in their unit."""
    dtype = view.layer.source.dtype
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


def _choice(name: str, choices: Sequence[str], _: View, given: Any) -> str:
    if given is not None and not (isinstance(given, str) and given in choices):
        raise ValueError(f"{name} is one of {', '.join(map(repr, choices))}; not {given!r}")
    return given or choices[0]


def is_several(given: Any) -> bool:
    return isinstance(given, list | tuple) or (hasattr(given, "shape") and len(given.shape) == 1)


def _one_or_each(check: Check, view: View, given: Any) -> Any:
    return tuple(check(view, one) for one in given) if is_several(given) else check(view, given)


def _cmap(_: View, given: Any) -> str | None:
    return Style(cmap=given).cmap


def _channels(_: View, given: Any) -> tuple[int, ...] | None:
    try:
        several = given if np.iterable(given) else [given]
        return None if given is None else tuple(sorted(set(map(operator.index, several))))
    except TypeError:
        raise TypeError(f"channels are positions on the channel axis, not {given!r}") from None


def _opacity(_: View, given: Any) -> float:
    if not isinstance(given, Real):
        raise TypeError(f"opacity is a number from 0 to 1, or one for each overlay; not {given!r}")
    if not 0 <= float(given) <= 1:
        raise ValueError(f"opacity must be from 0 to 1, not {given}")
    return float(given)


def _spacing(view: View, given: Any) -> Mapping[int, float | str]:
    if is_several(given):  # For all axes, or for all but the channel axis.
        axes = range(len(view.shape))
        plain = [a for a in axes if len(given) == len(axes) or a != view.layer.channel_axis]
        if len(given) != len(plain):
            raise ValueError(
                f"spacing has {len(given)} steps, but shape {view.shape} needs one for each axis. "
                "A mapping such as {0: 5} gives some."
            )
        given = dict(zip(plain, given, strict=True))
    steps = _by_axis(view, given, "{0: 5}, or a step for each axis").items()
    parsed = {axis: (parsed_step(step), step) for axis, step in steps if step is not None}
    return MappingProxyType({a: text if s.unit else s.size for a, (s, text) in parsed.items()})


def _turn(_: View, given: Any) -> tuple[float, float]:
    try:
        azimuth, elevation = map(float, TURN if given is None else given)
    except (TypeError, ValueError):
        raise TypeError(f"turn is an azimuth and an elevation in degrees, not {given!r}") from None
    if not (isfinite(azimuth) and -90 <= elevation <= 90):
        raise ValueError(f"turn needs a finite azimuth, and an elevation of -90 to 90: not {given}")
    return azimuth, elevation


def _missing(view: View, given: Any) -> Any:
    masking(view.layer.source, given)  # It refuses what the array could not hold.
    return np.nan if isinstance(given, float | np.floating) and np.isnan(given) else given


def checked_labels(view: View, labels: Any) -> dict[int, Sequence[Any]]:
    if not isinstance(labels, Mapping):
        raise TypeError("labels maps an axis to its tick labels, as in labels={0: ['a', 'b']}")
    checked: dict[int, Sequence[Any]] = {}
    for key, ticks in labels.items():
        axis = view.axis(key)
        if not np.iterable(ticks):
            raise TypeError(f"the labels of {view.name(axis)} must be a sequence, not {ticks!r}")
        checked[axis] = list(ticks)
        if len(checked[axis]) != view.shape[axis]:
            raise ValueError(
                f"{view.name(axis)} has size {view.shape[axis]}, "
                f"but {len(checked[axis])} labels were given for it"
            )
    return checked


CHECKS: dict[str, Check] = {
    "index": _index,
    "rows": _axis_or_none,
    "cols": _axis_or_none,
    "channel_axis": _channel,
    "collapse": _collapse,
    "facets": _facets,
    "viewport": _viewport,
    "region": _spans,
    "profile": _axis_or_none,
    "part": _part,
    "cmap": partial(_one_or_each, _cmap),
    "vmin": partial(_one_or_each, partial(_range_end, "vmin")),
    "vmax": partial(_one_or_each, partial(_range_end, "vmax")),
    "log_scale": lambda _, value: None if value is None else bool(value),
    "per_slice": lambda _, value: bool(value),
    "pool": partial(_choice, "pool", POOLS),
    "missing": _missing,
    "scale_by": _axis_or_none,
    "precision": lambda _, value: Style(precision=value).precision,
    "width": lambda _, value: WIDTH if value is None else int(Style(width=value).width),
    "title": lambda _, value: None if value is None else str(value),
    "channels": _channels,
    "overlay": lambda _, value: value,  # `changed` fits it to the other settings.
    "opacity": lambda view, value: None if value is None else _one_or_each(_opacity, view, value),
    "spacing": _spacing,
    "origin": partial(_choice, "origin", ORIGINS),
    "view": partial(_choice, "view", MODES),
    "depth": _axis_or_none,
    "turn": _turn,
    "translucent": lambda _, value: bool(value),
}
SETTINGS = tuple(CHECKS)
"""The keywords that `show` and `explore` share, each also a trait of the explorer."""
