"""Each setting of a view, from the forms that a user may give to the one that is kept."""

import operator
from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from ndviz.analysis.collapse import FOLDS
from ndviz.display.colour import check_colour
from ndviz.display.settings import Style, range_end
from ndviz.scene.text import axis_name
from ndviz.sources.windows import Index
from ndviz.widgets.slices.subject import Subject

Spans = Mapping[int, tuple[int, int]]
"""A start and a stop, for those axes that are not taken whole."""


def _index(subject: Subject, index: Any) -> Index:
    shape = subject.shape
    try:
        positions = tuple(map(operator.index, index if np.iterable(index) else [index]))
    except TypeError:
        raise TypeError(f"index takes one whole number per axis, not {index!r}") from None
    if len(positions) != len(shape):
        raise IndexError(
            f"index {positions} does not fit shape {shape}: give one position per axis"
        )
    for axis, (at, size) in enumerate(zip(positions, shape, strict=True)):
        if not -size <= at < max(1, size):
            name = axis_name(subject.names, axis)
            raise IndexError(f"index {at} is out of bounds for {name}, which has size {size}")
    return tuple(at % max(1, size) for at, size in zip(positions, shape, strict=True))


def _axis_or_none(subject: Subject, axis: Any) -> int | None:
    return None if axis is None else subject.axis(axis)


def _channel(subject: Subject, given: Any) -> int | None:
    axis = _axis_or_none(subject, given)
    if axis is not None:
        check_colour(subject.shape, subject.dtype, axis, subject.names)
    return axis


def _by_axis(subject: Subject, given: Any, example: str) -> dict[int, Any]:
    if not isinstance(given, Mapping | None):
        raise TypeError(f"expected a mapping by axis, such as {example}, not {given!r}")
    return dict(sorted((subject.axis(axis), value) for axis, value in (given or {}).items()))


def _collapse(subject: Subject, given: Any) -> Mapping[int, str]:
    folds = _by_axis(subject, given, "{0: 'max'}")
    for fold in folds.values():
        if fold not in FOLDS:
            raise ValueError(f"an axis is collapsed by {', '.join(FOLDS)}; not by {fold!r}")
    return MappingProxyType(folds)


def _facets(subject: Subject, given: Any) -> tuple[int, ...]:
    many = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(sorted({subject.axis(a) for a in (given if many else [given]) if a is not None}))


def _spans(subject: Subject, given: Any) -> Spans:
    spans = {}
    for axis, ends in _by_axis(subject, given, "{1: (96, 112)}").items():
        if isinstance(ends, slice) and ends.step not in (None, 1):
            raise ValueError(f"a span has a start and a stop but no step, not {ends!r}")
        try:
            start, stop = (ends.start, ends.stop) if isinstance(ends, slice) else ends
            start, stop, _ = slice(start, stop).indices(subject.shape[axis])
        except (TypeError, ValueError):
            raise TypeError(f"expected a start and a stop, not {ends!r}") from None
        if start >= stop:
            name = axis_name(subject.names, axis)
            raise ValueError(
                f"{ends} holds nothing of {name}, which has size {subject.shape[axis]}"
            )
        spans[axis] = (start, stop)
    return MappingProxyType(spans)


def _viewport(subject: Subject, given: Any) -> Spans:
    spans = _spans(subject, given).items()
    return MappingProxyType({a: span for a, span in spans if span != (0, subject.shape[a])})


def _part(subject: Subject, given: Any) -> str:
    if not isinstance(given, str) or given not in subject.parts:
        parts = list(subject.parts)
        choices = ", ".join(map(repr, parts[:12])) + ", …" * (len(parts) > 12)
        raise ValueError(f"{subject.dtype} values have no part {given!r}: choose from {choices}")
    return str(given)


CHECKS: dict[str, Callable[[Subject, Any], Any]] = {
    "index": _index,
    "part": _part,
    **dict.fromkeys(("rows", "cols", "profile"), _axis_or_none),
    "channel_axis": _channel,
    "collapse": _collapse,
    "facets": _facets,
    "viewport": _viewport,
    "region": _spans,
    "cmap": lambda _, value: Style(cmap=value).cmap,
    "vmin": lambda subject, value: range_end("vmin", value, subject.dtype),
    "vmax": lambda subject, value: range_end("vmax", value, subject.dtype),
    **dict.fromkeys(("per_slice", "log_scale"), lambda _, value: bool(value)),
    "precision": lambda _, value: Style(precision=value).precision,
    "width": lambda _, value: int(Style(width=value).width),
    "title": lambda _, value: None if value is None else str(value),
}
