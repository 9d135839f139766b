"""A view as Python: the index expression for its cells, and the call that draws it."""

from collections.abc import Iterable
from typing import Any

from ndviz.scene.text import printable
from ndviz.scene.view import Spans, View
from ndviz.sources.windows import Window

Expression = tuple[int | slice, ...]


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


def index_code(expression: Iterable[int | slice]) -> str:
    def text(part: Any) -> str:
        if isinstance(part, int):
            return str(part)
        return ":" if part.start is None else f"{part.start}:{part.stop}"

    return f"x[{', '.join(map(text, expression)) or '()'}]"


def window_code(view: View, window: Window) -> str:
    """What a picture of this window shows: `x[37, :, 96:112]`, or `max over z of x[:, :, :]`."""
    spans = {axis: (window[axis].start, window[axis].stop) for axis in (*view.plane, *view.facets)}
    folds = [f"{fold} over {view.name(axis)}" for axis, fold in view.collapse.items()]
    return " of ".join((*folds, index_code(selection(view, spans))))


def part_words(view: View) -> list[str]:
    """The name of the part that is drawn, unless that is the value itself."""
    quantity = view.layer.quantity
    return [printable(quantity.name, 40)] if quantity.convert else []
