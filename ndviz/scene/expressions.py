"""A view as Python: the index expression for its cells, and the call that draws it."""

from collections.abc import Iterable, Mapping
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from ndviz.core.formatting import printable
from ndviz.scene.cost import is_lazy
from ndviz.scene.layout import facet_pages
from ndviz.scene.pyramid import has_pyramid
from ndviz.scene.reader import is_sampled
from ndviz.scene.view import WIDTH, Spaced, Spans, View, parts_of
from ndviz.sources.windows import Window

Expression = tuple[int | slice, ...]
_MAX_LABELS = 100


class Spelling(NamedTuple):
    """The code for each argument that has no literal, or else a placeholder."""

    array: str
    overlay: str
    labels: str
    module: str | None
    """The name under which ndviz was imported, if it was."""


def selection(view: View, spans: Spans | None = None) -> Expression:
    """These spans, or else the region's; a position on each other fixed axis; all of the rest."""
    spans, fixed = view.region if spans is None else spans, view.fixed

    def part(axis: int, size: int) -> int | slice:
        if axis in fixed and size and axis not in spans:
            return view.index[axis]
        span = spans.get(axis, (0, size))
        return slice(None) if span == (0, size) else slice(*span)

    return tuple(part(axis, size) for axis, size in enumerate(view.shape))


def selected_window(view: View) -> Window:
    return tuple(
        slice(part, part + 1) if isinstance(part, int) else slice(*part.indices(size)[:2])
        for part, size in zip(selection(view), view.shape, strict=True)
    )


def index_code(view: View, expression: Iterable[int | slice]) -> str:
    def text(part: Any) -> str:
        if isinstance(part, int):
            return str(part)
        return ":" if part.start is None else f"{part.start}:{part.stop}"

    return f"{view.layer.name}[{', '.join(map(text, expression)) or '()'}]"


def window_code(view: View, window: Window) -> str:
    """What a picture of this window shows: `x[37, :, 96:112]`, or `max over z of x[:, :, :]`."""
    spans = {
        axis: (window[axis].start, window[axis].stop) for axis in (*view.spatial, *view.facets)
    }
    folds = [f"{fold} over {view.name(axis)}" for axis, fold in view.collapse.items()]
    return " of ".join((*folds, index_code(view, selection(view, spans))))


def part_words(view: View) -> list[str]:
    """The name of the part that is drawn, unless that is the value itself."""
    quantity = view.layer.quantity
    return [printable(quantity.name, 40)] if quantity.convert else []


def show_call(view: View, spelling: Spelling, *, is_scanned: bool) -> str:
    """The call of `show` that draws this view. `is_scanned` says whether all values were read."""
    source, layer = view.layer.source, view.layer
    spans_view = is_lazy(view) and not is_scanned
    would_sample = is_scanned and is_sampled(source) and not has_pyramid(view)
    labels = _literal_labels(view)

    def named(axis: int | None) -> int | str | None:
        return axis if axis is None or not view.names else view.names[axis] or axis

    def by_name(by_axis: Mapping[int, Any]) -> dict[Any, Any]:
        return {named(axis): value for axis, value in by_axis.items()}

    pages = facet_pages(view)
    placed = [*view.fixed, *(axis for axis in pages if view.index[axis] >= pages[axis])]
    placed += view.spatial if view.mode == "ortho" else ()
    if view.profile is not None:  # It runs through the cursor.
        placed = list(range(len(view.shape)))
    keywords: dict[str, Any] = {
        "names": list(view.names) if view.names and view.names != source.names else None,
        "labels": _Code(spelling.labels) if labels is None else by_name(labels),
        "index": by_name({axis: view.index[axis] for axis in sorted(placed)}),
        "rows": named(view.rows),
        "cols": named(view.cols),
        "channel_axis": named(layer.channel_axis),
        "collapse": by_name(view.collapse),
        "facets": [named(axis) for axis in view.facets],
        "viewport": by_name({a: span for a, span in view.viewport.items() if a in view.spatial}),
        "region": by_name(view.region),
        "profile": named(view.profile),
        "part": layer.part if len(parts_of(source.dtype)) > 1 or source.dtype.names else None,
        **{name: view.get(name) for name in ("cmap", "vmin", "vmax", "log_scale", "precision")},
        "per_slice": layer.per_slice or spans_view or None,
        "pool": None if layer.pool == "auto" else layer.pool,
        "missing": layer.missing,
        "scale_by": named(layer.scale_by),
        "channels": layer.channels,
        "overlay": _Code(spelling.overlay) if view.layers[1:] else None,
        "opacity": view.opacity,
        "spacing": by_name(view.spacing),
        "origin": None if view.origin == "auto" else view.origin,
        "view": None if view.mode == "slice" else view.mode,
        "depth": named(view.depth),
        "turn": view.turn if view.mode == "volume" else None,
        "translucent": (view.mode == "volume" and view.translucent) or None,
        "width": None if view.width == WIDTH else view.width,
        "title": view.title,
        "exact": is_lazy(view) or would_sample or None,
    }
    given = {name: value for name, value in keywords.items() if not _is_unset(value)}
    if view.mode != "slice" and view.fixed and layer.channel_axis is None:
        given["channel_axis"] = None  # Otherwise `show` may take a slider's axis for colours.
    arguments = [spelling.array, *(f"{name}={_literal(value)}" for name, value in given.items())]
    call = f"show({', '.join(arguments)})"
    return f"{spelling.module}.{call}" if spelling.module else f"import ndviz as nv\nnv.{call}"


class _Code(str):
    __repr__ = str.__str__


def _literal_labels(view: View) -> dict[int, list[Any]] | None:
    """The labels that the array does not bring itself. None if they are many, or are not plain."""
    own = view.layer.source.labels
    literals = {}
    for axis, ticks in view.labels.items():
        if ticks is own.get(axis) or isinstance(ticks, Spaced):
            continue
        if len(ticks) > _MAX_LABELS:
            return None
        literals[axis] = [_plain(tick) for tick in ticks]
        if not all(map(_has_literal, literals[axis])):
            return None
    return literals


def _plain(value: Any) -> Any:
    """NumPy writes its scalars as `np.float32(1)`, which runs only where `np` was imported."""
    is_plain = isinstance(value, np.generic) and value.dtype.kind in "biufU"
    return value.item() if is_plain else value


def _has_literal(value: Any) -> bool:
    return type(value) in (bool, int, str) or (type(value) is float and isfinite(value))


def _literal(value: Any) -> str:
    value = _plain(value)
    return f"float('{value}')" if isinstance(value, float) and not isfinite(value) else repr(value)


def _is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, dict | list) and not value)
