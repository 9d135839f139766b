"""What it takes to read a view: all its planes, and its overlays in each."""

from collections.abc import Iterator

from ndviz.scene.layers import overlay_views
from ndviz.scene.layout import page_window
from ndviz.scene.ortho import plane_reader, planes_of
from ndviz.scene.pyramid import has_pyramid
from ndviz.scene.reader import Reader
from ndviz.scene.reading import overlay_reader
from ndviz.scene.view import View


def _reads(reader: Reader, view: View) -> Iterator[tuple[Reader, View]]:
    for number, plane in enumerate(planes_of(view) if view.mode == "ortho" else [view]):
        yield (own := plane_reader(reader, number)), plane
        for count, over in enumerate(overlay_views(plane)):
            yield overlay_reader(own, count, over), over


def is_quick(reader: Reader, view: View) -> bool:
    """Whether it can be read while a person waits, if need be from a pyramid."""
    if has_pyramid(view):  # Its overlays are then sampled.
        return not is_lazy(view)
    reads = _reads(reader, view)
    return all(has_pyramid(one) or own.is_quick(one, page_window(one)) for own, one in reads)


def cost_of(reader: Reader, view: View) -> int:
    """How many of the array's own values must be read."""
    reads = ((own, one) for own, one in _reads(reader, view) if not one.layer.is_overlay)
    return sum(own.cost(one, page_window(one)) for own, one in reads)


def is_lazy(view: View) -> bool:
    """Whether drawing it would start a computation or a download."""
    views = (view, *overlay_views(view))
    return any(one.layer.source.lazy and not has_pyramid(one) for one in views)
