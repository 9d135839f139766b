"""What it costs to read a view: all its planes, and the overlays on each of them."""

from collections.abc import Iterator

from ndviz.scene.layers import overlay_views
from ndviz.scene.layout import page_window
from ndviz.scene.pyramid import has_pyramid
from ndviz.scene.reader import Reader
from ndviz.scene.reading import overlay_reader
from ndviz.scene.view import View


def is_quick(reader: Reader, view: View) -> bool:
    """Return whether a view can be read while the user waits, if need be from a pyramid."""
    if has_pyramid(view):
        # Its overlays are then sampled, so their size does not matter.
        return not is_lazy(view)
    return all(
        has_pyramid(layer_view) or layer_reader.is_quick(layer_view, page_window(layer_view))
        for layer_reader, layer_view in _reads(reader, view)
    )


def cost_of(reader: Reader, view: View) -> int:
    """Return how many elements of the array must be read. Overlays are not counted."""
    return sum(
        layer_reader.cost(layer_view, page_window(layer_view))
        for layer_reader, layer_view in _reads(reader, view)
        if not layer_view.layer.is_overlay
    )


def is_lazy(view: View) -> bool:
    """Return whether drawing a view would start a computation or a download."""
    views = (view, *overlay_views(view))
    return any(one.layer.source.lazy and not has_pyramid(one) for one in views)


def _reads(reader: Reader, view: View) -> Iterator[tuple[Reader, View]]:
    """Yield a reader and a view for each layer of each plane."""
    for plane_number, plane in enumerate(view.kind.planes(view)):
        plane_reader = reader.for_plane(plane_number)
        yield plane_reader, plane
        for number, overlay in enumerate(overlay_views(plane)):
            yield overlay_reader(plane_reader, number, overlay), overlay
