"""A file's coarser copies of an image, which stand in for it in a view that is zoomed out."""

from math import prod
from typing import NamedTuple

from ndviz.analysis.scan import Scan, even_steps, scan_sample
from ndviz.scene.colouring import without_places
from ndviz.scene.reader import QUICK_SIZE, SAMPLE_SIZE, Reader
from ndviz.scene.view import View
from ndviz.sources.derived import masking
from ndviz.sources.source import Source
from ndviz.sources.stretched import Stretched
from ndviz.sources.windows import Index, Window, shape_of


class Level(NamedTuple):
    source: Source
    """The level is stretched to the shape of the array."""
    note: str


def has_pyramid(view: View) -> bool:
    """Return whether the view can be drawn at once from the levels of a file on this machine."""
    source = view.layer.source
    if not source.levels or source.device == "remote":
        return False
    if view.collapse or view.is_profile or not view.kind.can_sample:
        return False
    coarsest = _stretched(source.levels[-1], view)
    is_large = source.lazy or prod(shape_of(view.window)) > QUICK_SIZE
    return is_large and _cost(coarsest, view.window) <= QUICK_SIZE


def level_for(view: View, window: Window, factors: Index) -> Level | None:
    """Return the coarsest level that has a value for each pixel, or None for the array itself.

    If that level would be slow to read, a coarser one is taken.
    """
    if not has_pyramid(view):
        return None
    source = view.layer.source
    levels = [_stretched(level, view) for level in (source, *source.levels)]
    number = 0
    for candidate, level in enumerate(levels):
        if all(_shrinkage(level, axis) <= factors[axis] for axis in view.spatial):
            number = candidate
    while _cost(levels[number], window) > QUICK_SIZE:
        number += 1
    if number == 0:
        return None
    shrinkage = max(_shrinkage(levels[number], axis) for axis in view.spatial)
    note = (
        f"The picture comes from level {number} of the file's pyramid, at 1/{shrinkage} size, "
        "so it may lack a rare value."
    )
    return Level(masking(levels[number], view.layer.missing), note)


def overview(view: View) -> Source:
    """Return the coarsest level."""
    return masking(view.layer.source.levels[-1], view.layer.missing)


def overview_scan(reader: Reader, view: View) -> Scan:
    """Return the statistics of the coarsest level, so that the colours stay as the view moves."""

    def scan_overview() -> Scan:
        source = overview(view)
        steps = even_steps(source.shape, SAMPLE_SIZE)
        return without_places(scan_sample(source, view.layer.quantity, steps))

    return reader.remembered("overview", view.layer.part, scan_overview)


def _stretched(level: Source, view: View) -> Stretched:
    # The levels of an overlay are stretched already.
    if isinstance(level, Stretched):
        return level
    return Stretched(level, view.shape)


def _shrinkage(level: Stretched, axis: int) -> int:
    return round(level.shape[axis] / level.own_shape[axis])


def _cost(level: Stretched, window: Window) -> int:
    return prod(shape_of(level.own_window(window)))
